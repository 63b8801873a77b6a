"""The featurize stage: each pair's series, with the paper's features."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from iad_cli.core.suppression import suppress_boxes
from iad_cli.engine.dialogs.series import Series, series_of_rows
from iad_cli.experiments.detect import Detection
from iad_cli.storage.cache import Cache
from iad_cli.storage.tensors import read_tensors, write_tensors

SERIES = "series.safetensors"


@dataclass(frozen=True)
class Featurized:
    key: str
    series: Series


def featurize(detection: Detection, nms: float, cache: Cache) -> Featurized:
    """Build the series. Only the NMS result is cached: features are faster to compute again."""
    pairs, proposals = detection.table.pairs, detection.table.proposals

    def build(folder: Path) -> None:
        kept = np.zeros(len(proposals.scores), dtype=bool)
        kept[suppress_boxes(proposals.offsets, proposals.boxes, nms)] = True
        write_tensors(folder / SERIES, {"kept": kept})

    entry = cache.fetch("featurize", [detection.key, nms], f"{detection.about}, nms {nms}", build)
    rows = np.flatnonzero(read_tensors(entry / SERIES)[0]["kept"])
    return Featurized(entry.name, series_of_rows(proposals, rows, pairs.sizes, pairs.label))
