"""`iad inspect`: describe a dataset, with a detector's proposals or its likely errors."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from iad_cli.cli import display
from iad_cli.config import load_settings
from iad_cli.core.arrays import ranks
from iad_cli.core.errors import require, some_of
from iad_cli.core.records import Dataset, Detections
from iad_cli.core.spreadsheet import to_csv
from iad_cli.datasets.images.files import check_images
from iad_cli.detectors.file import FileDetector
from iad_cli.experiments.detect import open_dataset
from iad_cli.experiments.every_object.label_errors import error_table, image_table, rank_errors
from iad_cli.experiments.table.experiment import Experiment
from iad_cli.jobs.objects.existing.suspects import KINDS
from iad_cli.simulation.detection_metrics import mean_average_precision
from iad_cli.simulation.proposal_table import ProposalTable
from iad_cli.storage.files import write_text

LIKELY = 0.5


def inspect_data(overrides: Sequence[str], sheet: Path | None) -> None:
    """Describe the dataset first: that is useful even if detection then fails."""
    settings = load_settings(overrides)
    experiment = Experiment(settings, open_dataset(settings.dataset, settings.cache))
    if sheet:
        from iad_cli.reporting.contact_sheet import write_contact_sheet

        _check_sheet(sheet)
        require(experiment.dataset, "--sheet", sheet, "unset without dataset.path")
    if (dataset := experiment.dataset) is None:
        table = experiment.detection.table
        display.show_pairs(table.dataset, table.pairs)
        display.show_proposals(experiment.detection, experiment.settings.alpha)
        display.warn(table.notes)
        return

    _describe(dataset)
    keys = {override.lstrip("+").partition("=")[0].partition(".")[0] for override in overrides}
    found = None
    if keys & {"detector", "scenario"}:
        display.show_proposals(experiment.detection, experiment.settings.alpha)
        if isinstance(experiment.detector, FileDetector):
            score = mean_average_precision(experiment.detector.everything(), dataset)
            display.say(f"mAP, as VOC 2007 defines it: {score:.4f}")
        display.warn(experiment.detection.table.notes[len(dataset.notes) :])
        found = _first_proposals(experiment.detection.table)
    if sheet:
        display.say(f"Wrote {write_contact_sheet(dataset, found, sheet)} images to {sheet}")


def inspect_errors(overrides: Sequence[str], to: Path, sheet: Path | None) -> None:
    from iad_cli.reporting.error_sheet import write_error_sheet

    settings = load_settings(overrides, "every_object")
    _check_sheet(sheet := sheet or to / "errors.jpg")
    dataset = open_dataset(settings.dataset, settings.cache)
    assert dataset
    _describe(dataset)
    found, notes = rank_errors(dataset, settings)
    display.warn(notes)
    write_text(to / "errors.csv", to_csv(table := error_table(found, dataset), decimals=3))
    write_text(to / "images.csv", to_csv(image_table(found, dataset), decimals=3))
    likely = Counter(table.error[table.score >= LIKELY])
    listed = ", ".join(f"{likely[kind]:,} {kind}" for kind in KINDS)
    display.say(f"Likely errors, with a score of {LIKELY} or more: {listed}.")
    if len(table):
        write_error_sheet(found, dataset, sheet)
    display.say(f"Wrote errors.csv and images.csv to {to}{f', and {sheet}' * bool(len(table))}")
    display.say("`iad campaign init --existing DATASET --check` has people correct them.")


def _check_sheet(sheet: Path) -> None:
    from iad_cli.reporting.contact_sheet import SUFFIXES

    require(sheet.suffix.lower() in SUFFIXES, "--sheet", sheet, "a .jpg or .png file")


def _describe(dataset: Dataset) -> None:
    objects, folder = dataset.objects, dataset.images.folder
    display.show_pairs(dataset.name, dataset.pairs)
    display.say(f"Objects: {len(objects.boxes):,}")
    counts = np.bincount(objects.label, minlength=len(dataset.classes))
    listed = (f"{dataset.classes[c]} {counts[c]:,}" for c in np.argsort(-counts, kind="stable"))
    display.say(f"Objects by class: {some_of(listed, 30)}")
    if splits := Counter(dataset.splits):
        sizes = (f"{name} {splits[name]:,}" for name in ("train", "val", "test") if splits[name])
        display.say(f"Images by split: {', '.join(sizes)}")
    display.say(f"Format: {dataset.origin}")
    display.say(
        f"Image files: {f'in {folder}' if folder else 'not found; dataset.images names them'}"
    )
    rows = np.c_[objects.image, objects.label, objects.boxes]
    doubles = len(rows) - len(np.unique(rows, axis=0))
    notes = [f"Boxes that repeat another of their image and class: {doubles:,}."] * bool(doubles)
    display.warn([*dataset.notes, *notes, *check_images(dataset.images)])


def _first_proposals(table: ProposalTable) -> Detections:
    return table.proposals.detections(table.pairs).take(ranks(table.proposals.offsets) == 0)
