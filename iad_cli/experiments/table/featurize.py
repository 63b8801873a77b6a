"""The featurize stage: each pair's series, with the paper's features."""

from dataclasses import dataclass
from pathlib import Path

from iad_cli.dialogs.series import Series, build_series
from iad_cli.experiments.detect import Detection
from iad_cli.storage.cache import Cache
from iad_cli.storage.tensors import read_tensors, write_tensors

SERIES = "series.safetensors"


@dataclass(frozen=True)
class Featurized:
    key: str
    series: Series


def featurize(detection: Detection, nms: float, cache: Cache) -> Featurized:
    """The entry leaves out what the table holds already."""
    pairs, proposals, built = detection.table.pairs, detection.table.proposals, []

    def build(folder: Path) -> None:
        built.append(series := build_series(proposals, pairs.sizes, pairs.label, nms))
        stored = {"offsets": series.offsets, "rows": series.rows, "features": series.features}
        write_tensors(folder / SERIES, stored)

    entry = cache.fetch("featurize", [detection.key, nms], f"{detection.about}, nms {nms}", build)
    if built:
        return Featurized(entry.name, built[0])
    stored = read_tensors(entry / SERIES)[0]
    boxes = proposals.boxes.take(stored["rows"], axis=0)
    return Featurized(
        entry.name, Series(labels=pairs.label, sizes=pairs.sizes, boxes=boxes, **stored)
    )
