"""The tables that go with an export: the changes to existing labels, and the frames' times."""

import numpy as np
import pandas as pd

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.core.arrays import Ints
from iad_cli.engine.annotations import KEPT
from iad_cli.jobs.objects.existing.changes import CORNERS, find_changes


def export_tables(campaign: OpenCampaign, images: Ints) -> dict[str, pd.DataFrame]:
    """Return those of the tables that a campaign has, about the exported `images`, by file name."""
    spec, tables = campaign.spec, {}
    if spec.existing:
        tables["changes.csv"] = _changes(campaign, images)
    frames = [
        (spec.items.images.names[image], clip, spec.clips.seconds(image))
        for clip, own in spec.clips.frames.items()
        for image in own[np.isin(own, images)].tolist()
    ]
    if any(seconds is not None for *_, seconds in frames):
        tables["frame_times.csv"] = pd.DataFrame(frames, columns=["image", "video", "seconds"])
    return tables


def _changes(campaign: OpenCampaign, images: Ints) -> pd.DataFrame:
    spec, classes = campaign.spec, dict(enumerate(campaign.spec.items.classes))
    found = find_changes(spec.existing, campaign.annotations.rows(*KEPT), images)
    ids = spec.ids.take(None, found.row.tolist()).objects or None
    named = {
        "image": [spec.items.images.names[image] for image in found.image],
        "id": pd.Series(ids, found.index, dtype=object),
        "class": found.label.map(classes),
        "old_class": found.old_label.map(classes),
    }
    old = (f"old_{name}" for name in ("class", *CORNERS))
    return found.assign(**named)[["image", "change", "id", "class", *CORNERS, *old]]
