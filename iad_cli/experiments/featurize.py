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
    nms: float


def featurize(detection: Detection, nms: float, cache: Cache) -> Featurized:
    def build(folder: Path) -> None:
        pairs, proposals = detection.table.pairs, detection.table.proposals
        series = build_series(proposals, pairs.sizes, pairs.label, nms)
        write_tensors(folder / SERIES, vars(series))

    entry = cache.fetch("featurize", [detection.key, nms], f"{detection.about}, nms {nms}", build)
    return Featurized(entry.name, Series(**read_tensors(entry / SERIES)[0]), nms)
