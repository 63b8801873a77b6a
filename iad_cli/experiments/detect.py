"""The detect stage: a detector's proposals for every pair, measured against the ground truth."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from iad_cli.core.arrays import Ints, take_groups
from iad_cli.core.records import Dataset, Proposals
from iad_cli.datasets.download import download_voc2007
from iad_cli.datasets.load import DatasetSettings, load_dataset
from iad_cli.detectors.base import Detector, DetectorSettings, Request
from iad_cli.detectors.chunks import ARRAYS
from iad_cli.experiments.settings import RunSettings
from iad_cli.experiments.shipped import find_shipped
from iad_cli.simulation.annotator import Truth
from iad_cli.simulation.misreading import misreading_warnings
from iad_cli.simulation.proposal_table import ProposalTable, read_table
from iad_cli.storage.cache import Cache
from iad_cli.storage.files import digest, digest_path
from iad_cli.storage.tensors import Tensors, read_tensors, write_tensors


@dataclass(frozen=True)
class Detection:
    """Proposals with their true IoU, and their origin.

    Attributes:
        inputs: A digest of the data and the detector.
        key: A digest of the inputs and the code.
        detector: The detector's name in the results.
        origin: A description of where the proposals come from.
    """

    inputs: str
    key: str
    table: ProposalTable
    detector: str
    origin: str
    image_folder: Path | None

    @property
    def about(self) -> str:
        return f"{self.detector} on {self.table.dataset}"

    def take(self, chosen: Ints) -> "Detection":
        """Return only the `chosen` pairs, which must be in ascending order."""
        table = self.table
        part = replace(
            table,
            pairs=table.pairs.take(chosen),
            proposals=table.proposals.take(chosen),
            iou=table.iou[take_groups(table.proposals.offsets, chosen)[1]],
        )
        return replace(self, key=digest(self.key, chosen), table=part)


def detect_shipped(data: DatasetSettings, detector: DetectorSettings) -> Detection:
    file = find_shipped(data, detector)
    table, key = read_table(file), digest_path(file)
    origin = f"shipped with iad, made with {table.recipe['model']}"
    return Detection(key, key, table, str(detector.name), origin, data.image_folder())


def detect(dataset: Dataset, detector: Detector) -> Detection:
    recipe = detector.settings.recipe()
    built: list[tuple[Tensors, dict[str, Any]]] = []

    def build(folder: Path) -> None:
        found = detector.propose()
        iou = Truth(dataset).proposal_iou(found.proposals)
        notes = *found.notes, *misreading_warnings(dataset, detector, found.proposals, iou)
        arrays = vars(found.proposals) | {"iou": iou}
        built.append((arrays, {"notes": notes, "unasked": found.ignored}))
        write_tensors(folder / ARRAYS, *built[0])

    inputs = digest(digest_dataset(dataset), detector.settings.kind, recipe, detector.fingerprint())
    about = f"{detector.name} on {dataset.name}"
    entry = detector.request.cache.fetch("detect", inputs, about, build, detector)
    arrays, header = built[0] if built else read_tensors(entry / ARRAYS)
    iou, notes = arrays.pop("iou"), (*dataset.notes, *header["notes"])
    proposals, pairs = Proposals(**arrays), dataset.pairs
    table = ProposalTable(dataset.name, pairs, proposals, iou, recipe, notes, header["unasked"])
    return Detection(inputs, entry.name, table, detector.name, detector.origin, pairs.images.folder)


def request_for(dataset: Dataset, settings: RunSettings) -> Request:
    """Return the detector's view of a dataset, which has no true boxes."""
    return Request(dataset.pairs, settings.cache, settings.device, numbering=dataset.numbering)


def open_dataset(
    settings: DatasetSettings, cache: Cache, prefers_trainval: bool = False
) -> Dataset | None:
    """Return the dataset, or None if the shipped proposals are to be used."""
    if settings.download:
        split = settings.split or "trainval"
        path = download_voc2007(cache.root / "downloads", split)
        settings = replace(settings, path=str(path), split=split, download=False)
    return None if settings.path is None else load_dataset(settings, prefers_trainval)


def digest_dataset(dataset: Dataset) -> str:
    images, objects = dataset.images, vars(dataset.objects).values()
    return digest(dataset.name, images.names, images.sizes, dataset.classes, *objects)
