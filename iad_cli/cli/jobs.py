"""What each command does, given its settings and its folder."""

from collections.abc import Sequence
from pathlib import Path

from iad_cli.cli import display
from iad_cli.cli.config import load_settings
from iad_cli.core.errors import IadError
from iad_cli.core.files import write_bytes
from iad_cli.datasets.export import export_dataset
from iad_cli.dialogs.plans import PROB, RL
from iad_cli.stages.detect import TABLE
from iad_cli.stages.experiment import Experiment, save_agents
from iad_cli.stages.settings import Settings


def run_job(command: str, settings: Settings, folder: Path) -> None:
    experiment = Experiment(settings)
    if settings.shard is not None:
        chunks = experiment.detect_shard(settings.shard)
        display.say(f"Shard {settings.shard} of {settings.shards} is cached: {chunks} chunks.")
        return
    display.show_detection(experiment.detection, settings.alpha)
    match command:
        case "detect":
            write_bytes(folder / TABLE, experiment.detection.file.read_bytes())
            display.say(f"Wrote {folder / TABLE}")
        case "featurize":
            entries = len(experiment.featurized.series.rows)
            display.say(f"The series keep {entries:,} proposals at series.nms={settings.nms:g}.")
        case "train-prob" | "train-rl":
            strategy = PROB if command == "train-prob" else RL
            save_agents(strategy, experiment.train(strategy), folder)
            display.say(f"Wrote {settings.folds} agents to {folder / 'agents'}")
        case _:
            run = experiment.save(folder)
            if command == "run":
                from iad_cli.stages.report import write_report

                write_report([run], [], folder)
            display.show_run(run)
            display.say(f"Wrote {folder}")


def inspect(overrides: Sequence[str]) -> None:
    """Describe the dataset first: that much is of use even if detection then fails."""
    experiment = Experiment(load_settings(overrides))
    dataset = experiment.dataset
    if dataset is None:
        display.show_pairs(experiment.detection.table.dataset, experiment.detection.table.pairs)
    else:
        display.show_pairs(dataset.name, dataset.pairs)
        display.say(f"Objects: {len(dataset.objects.boxes):,}")
        display.warn(dataset.notes)
    display.show_proposals(experiment.detection, experiment.settings.alpha)
    display.warn(experiment.detection.table.notes[len(dataset.notes) if dataset else 0 :])


def export(overrides: Sequence[str], form: str, to: Path) -> None:
    dataset = Experiment(load_settings(overrides)).dataset
    if dataset is None:
        raise IadError("Set dataset.path to the ground truth to export.")
    display.warn(dataset.notes)
    export_dataset(dataset, form, to)
    if form == "yolo" and not (to / "images").exists():
        display.warn([f"No image is at hand to copy. YOLO needs them in {to / 'images'}."])
    display.say(f"Wrote {len(dataset.images.names):,} images' annotations to {to}")


def report_on(folders: Sequence[Path], to: Path, planned_only: bool = False) -> None:
    from iad_cli.stages.report import report

    display.show_table(report(folders, to, planned_only))
    display.say(f"Wrote table1.md, table1.tex, table1.csv and the figures to {to}")
