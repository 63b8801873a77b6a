"""Migration of a campaign of pairs with `campaign.every_object=true` to an every-object job."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from iad_cli.campaign.log.events import Close, Lease, Release
from iad_cli.campaign.log.migration import LogMigration
from iad_cli.core.arrays import Ints, owners
from iad_cli.engine.annotations import NOBODY, OWNER, Annotation, Change
from iad_cli.engine.log import Entry, Step
from iad_cli.storage.tensors import Tensors

_KEYS = "seed", "alpha", "verify_seconds", "draw_seconds", "controls", "cache_dir", "device"
_TASK_KEYS = "task_size", "lease_seconds", "idle_seconds", "check_share"


def convert_job(header: dict[str, Any], tensors: Tensors) -> tuple[dict[str, Any], Tensors]:
    """Return the job on whole images. Its first proposals become the boxes that it starts from."""
    old, count = header["settings"], len(header["items"]["names"])
    settings = {key: old[key] for key in _KEYS if key in old} | {
        "scan_seconds": old["verify_seconds"],
        "detector": {"kind": "fewshot"},
        "campaign": {key: value for key, value in old["campaign"].items() if key in _TASK_KEYS},
    }
    pair = owners(tensors["work.proposals.offsets"])
    start = {f"work.start.{name}": tensors[f"items.{name}"][pair] for name in ("image", "label")}
    start |= {
        f"work.start.{name}": tensors[f"work.proposals.{name}"] for name in ("boxes", "scores")
    }
    kept = {name: a for name, a in tensors.items() if not name.startswith(("work.", "truth."))}
    kept |= {"items.image": np.arange(count), "items.label": np.zeros(count, dtype=int)}
    converted = {"kind": "objects", "settings": settings, "labelled": False}
    return header | converted, kept | (start if len(pair) else {})


def convert_entry(entry: Entry, image: Ints) -> Entry | None:
    """Move an entry's boxes from pairs to their images, and drop its tags and a task's items."""
    if isinstance(entry, Lease):
        return Lease(entry.annotator, entry.purpose, [])
    if not isinstance(entry, Step):
        return None if isinstance(entry, Release) else entry

    def moved(each: Annotation | None) -> Annotation | None:
        return each and replace(each, item=int(image[each.item]))

    boxes = [each for each in entry.changes if each.subject.box and not each.subject.layer]
    changes = tuple(Change(moved(each.before), moved(each.after)) for each in boxes)
    action = "upgrade" if entry.annotator == OWNER else entry.action
    return Step(action, entry.annotator, changes, entry.next_id, entry.seconds, answer=entry.answer)


def last_entries(migration: LogMigration) -> Iterator[Entry]:
    """End every task, and finish each image whose pairs are all finished and not skipped."""
    yield from (Close(key, "expired") for key, p in migration.team.people.items() if p.task)
    annotations, items = migration.state.annotations, migration.spec.items
    is_open = ~annotations.finished | annotations.ended_as("skipped")
    finishers = annotations.table["annotator"][annotations.ending]
    last = dict(zip(items.image.tolist(), finishers.tolist(), strict=True))
    done = np.setdiff1d(np.arange(len(items.images.names)), items.image[is_open])
    endings = (
        Annotation(id, image, "finished", annotator=last.get(image, NOBODY))
        for id, image in enumerate(done.tolist(), annotations.size)
    )
    yield Step("upgrade", OWNER, tuple(Change(None, each) for each in endings), annotations.size)
