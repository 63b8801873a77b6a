"""How a job's result differs from the labels that it started from."""

from collections import Counter

import numpy as np
import pandas as pd

from iad_cli.core.arrays import Ints
from iad_cli.engine.annotations import KEPT, NONE, Annotations, Rows
from iad_cli.jobs.objects.existing.labels import ExistingLabels

CORNERS = "x0", "y0", "x1", "y1"


def find_changes(labels: ExistingLabels, kept: Rows, images: Ints) -> pd.DataFrame:
    """Return a row for each box of some labelled `images` that differs from the `kept` ones.

    Its `row` is the existing label, or -1 for a box that was added.
    """
    old, images = labels.objects, np.intersect1d(images, labels.images)
    before = pd.DataFrame(old.boxes, columns=[f"old_{each}" for each in CORNERS])
    before = before.assign(row=before.index, image=old.image, old_label=old.label)
    kept = kept[np.isin(kept["item"], images)]
    after = pd.DataFrame(kept["box"], columns=list(CORNERS))
    after = after.assign(row=kept["candidate"], image=kept["item"], label=kept["label"])
    both = before[np.isin(old.image, images) & ~old.crowd].merge(after, "outer", ["image", "row"])
    places = (both[[f"{age}{each}" for each in CORNERS]].to_numpy() for age in ("old_", ""))
    is_moved, is_renamed = np.not_equal(*places).any(axis=1), both.old_label != both.label
    cases = {"added": both.row == NONE, "deleted": both.label.isna()}
    cases |= {"moved and relabelled": is_moved & is_renamed, "moved": is_moved}
    change = np.select([*cases.values(), is_renamed], [*cases, "relabelled"], "")
    return both.assign(change=change)[change != ""]


def count_changes(labels: ExistingLabels, annotations: Annotations) -> dict[str, int]:
    return dict(Counter(find_changes(labels, annotations.rows(*KEPT), labels.images).change))


def describe_changes(counts: dict[str, int], goes_on: bool) -> str:
    listed = ", ".join(f"{count:,} {change}" for change, count in sorted(counts.items()))
    state = "has rounds left" if goes_on else "has no more rounds"
    return f"The check of the existing labels {state}. Boxes changed: {listed or 'none'}."
