"""The detect stage: a detector's proposals for every pair, measured against the ground truth."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from iad_cli.core.arrays import Ints, take_groups
from iad_cli.core.records import Dataset, Detected, Pairs
from iad_cli.core.version import VERSION
from iad_cli.datasets.download import download_voc2007
from iad_cli.datasets.load import DatasetSettings, load_dataset
from iad_cli.detectors.file import DetectionFiles
from iad_cli.detectors.pixels import PixelRun
from iad_cli.detectors.settings import (
    DetectorSettings,
    FasterRcnnSettings,
    FileSettings,
    LightSettings,
    StrongSettings,
    WeakSettings,
)
from iad_cli.detectors.strong_run import StrongRun
from iad_cli.detectors.weak_run import WeakRun
from iad_cli.dialogs.annotator import measure_iou
from iad_cli.experiments.proposal_table import ProposalTable, read_table, write_table
from iad_cli.experiments.shipped import find_shipped
from iad_cli.storage.cache import Cache
from iad_cli.storage.files import digest, digest_path

TABLE = "proposals.parquet"


@dataclass(frozen=True)
class Detection:
    key: str
    """A digest of everything that the table was made from."""
    file: Path
    table: ProposalTable
    detector: str
    """The name that labels the results."""
    origin: str
    """Where the proposals come from, in words."""
    image_folder: Path | None

    @property
    def about(self) -> str:
        return f"{self.detector} on {self.table.dataset}"

    def take(self, chosen: Ints) -> "Detection":
        """Return the detection of the `chosen` pairs alone, given in rising order."""
        table, pairs = self.table, self.table.pairs
        part = replace(
            table,
            pairs=replace(pairs, image=pairs.image[chosen], label=pairs.label[chosen]),
            proposals=table.proposals.take(chosen),
            iou=table.iou[take_groups(table.proposals.offsets, chosen)[1]],
        )
        return replace(self, key=digest(self.key, chosen), table=part)


def detect_shipped(data: DatasetSettings, detector: DetectorSettings) -> Detection:
    file = find_shipped(data, detector)
    table = read_table(file)
    origin = f"shipped with iad, made with {table.recipe['model']}"
    key = digest(VERSION, digest_path(file))
    return Detection(key, file, table, str(detector.name), origin, data.image_folder())


def detect(dataset: Dataset, detector: DetectorSettings, cache: Cache) -> Detection:
    run: Callable[[], Detected]
    if isinstance(detector, FileSettings):
        files = DetectionFiles(detector, dataset.pairs, dataset.numbering)
        key, run, name, origin = files.key, files.detect, files.name, f"read from {files.path}"
    else:
        pixels = pixel_run(detector, dataset.pairs, cache)
        key, run, name = pixels.key, pixels.detect, str(detector.name)
        model = getattr(detector, "checkpoint", None) or detector.recipe()["model"]
        origin = f"made from the images with {model}"

    def build(folder: Path) -> None:
        found = run()
        overlap = measure_iou(found.proposals, dataset)
        table = ProposalTable(
            dataset.name,
            dataset.pairs,
            found.proposals,
            overlap,
            detector.recipe(),
            found.notes,
            found.unasked,
        )
        write_table(table, folder / TABLE)

    inputs = [VERSION, digest_dataset(dataset), detector.recipe(), key]
    entry = cache.fetch("detect", inputs, f"{name} on {dataset.name}", build)
    table = read_table(entry / TABLE)
    table = replace(table, pairs=dataset.pairs, notes=dataset.notes + table.notes)
    return Detection(entry.name, entry / TABLE, table, name, origin, dataset.images.folder)


def open_dataset(settings: DatasetSettings, cache: Cache) -> Dataset | None:
    """Return the dataset, or None if the settings leave it to the shipped tables."""
    if settings.download:
        split = settings.split or "trainval"
        path = download_voc2007(cache.root / "downloads", split)
        settings = replace(settings, path=str(path), split=split, download=False)
    return None if settings.path is None else load_dataset(settings)


def pixel_run(
    detector: DetectorSettings, pairs: Pairs, cache: Cache, labelled: bool = True
) -> PixelRun:
    """Only a trained detector can take `pairs` that are not `labelled`, and may be absent."""
    if isinstance(detector, LightSettings):
        from iad_cli.detectors.light_run import LightRun

        return LightRun(detector, pairs, cache, labelled)
    if isinstance(detector, FasterRcnnSettings):
        from iad_cli.detectors.faster_rcnn_run import FasterRcnnRun

        return FasterRcnnRun(detector, pairs, cache, labelled)
    if isinstance(detector, WeakSettings):
        return WeakRun(detector, pairs, cache)
    assert isinstance(detector, StrongSettings)
    return StrongRun(detector, pairs, cache)


def digest_dataset(dataset: Dataset) -> str:
    images, objects = dataset.images, vars(dataset.objects).values()
    return digest(dataset.name, images.names, images.sizes, dataset.classes, *objects)
