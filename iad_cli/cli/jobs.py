"""What each command does, given its settings and its folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from iad_cli.agents.table import PROB, RL
from iad_cli.campaign.spec.settings import ProposeSettings
from iad_cli.cli import display
from iad_cli.config import load_settings
from iad_cli.core.errors import IadError
from iad_cli.datasets.export.boxes import export_dataset
from iad_cli.experiments.detect import open_dataset
from iad_cli.experiments.every_object.methods import Methods
from iad_cli.experiments.every_object.plan import ImagePlanSettings, open_pilot, plan_images
from iad_cli.experiments.every_object.settings import EveryObjectSettings
from iad_cli.experiments.masks.settings import MaskSettings
from iad_cli.experiments.plan import PlanSettings, make_plan
from iad_cli.experiments.retraining.settings import RetrainSettings
from iad_cli.experiments.table.experiment import Experiment
from iad_cli.experiments.table.settings import TableSettings
from iad_cli.reporting.every_object import AUTO
from iad_cli.reporting.plan import write_plan
from iad_cli.reporting.sheet import Sheet
from iad_cli.reporting.store import DIALOGS, EVERY_OBJECT, MASKS, RETRAINING
from iad_cli.simulation.proposal_table import TABLE, write_table
from iad_cli.storage.files import write_bytes


def run_stage(command: str, settings: TableSettings, folder: Path) -> None:
    strategy = {"train-prob": PROB, "train-rl": RL}.get(command)
    methods = [settings.method("strategies", strategy)] if strategy else None
    experiment = Experiment(settings, methods=methods)
    if settings.shard is not None:
        display.show_shard(settings, experiment.detect_shard(settings.shard))
        return
    display.show_detection(experiment.detection, settings.alpha)
    match command:
        case "detect":
            write_table(experiment.detection.table, folder / TABLE)
            display.say(f"Wrote {folder / TABLE}")
        case "featurize":
            kept = len(experiment.featurized.series.rows)
            display.say(f"The series keep {kept:,} proposals at series.nms={settings.nms:g}.")
        case "train-prob" | "train-rl":
            experiment.save_agents(folder)
            display.say(f"Wrote {settings.folds} agents to {folder / 'agents'}")
        case _:
            run = experiment.save(folder)
            if command == "run":
                from iad_cli.reporting.report import write_report

                write_report([run], [], folder)
            display.show_run(run)
            display.warn(experiment.left_out())
            display.say(f"Wrote {folder}")


def plan(settings: PlanSettings, folder: Path) -> None:
    detection = Experiment(settings, open_dataset(settings.dataset, settings.cache)).detection
    display.show_detection(detection, settings.alpha)
    display.show_sheet(write_plan(make_plan(detection, settings, folder), folder))
    display.say(f"Wrote {folder}")


def retrain(settings: RetrainSettings, folder: Path) -> None:
    from iad_cli.experiments.retraining.experiment import Retraining
    from iad_cli.reporting.report import write_retrain_report

    retraining = Retraining(settings)
    display.warn(retraining.dataset.notes)
    if settings.trainable is None:
        display.say(
            f"detector={settings.detector.kind} stays as it is, so only agents learn and there is"
            " no mAP. retrain.switch_to=light trains a detector after the first batch."
        )
    elif retraining.test is None and settings.retrain.map:
        display.warn(["There will be no mAP, as no test set is at hand. test.path names one."])
    run = retraining.run(folder, display.say)
    display.warn(retraining.notes)
    display.show_sheet(write_retrain_report([run], [], folder))
    display.say(f"Wrote {folder}")


def every_object(settings: EveryObjectSettings, folder: Path) -> None:
    from iad_cli.experiments.every_object.experiment import run_and_store
    from iad_cli.reporting.report import write_image_report

    is_scored = bool(settings.test.split or settings.test.path)  # and must not learn from `test`
    job = Methods(settings, open_dataset(settings.dataset, settings.cache, is_scored))
    display.show_objects(job.dataset)
    if job.existing:
        display.say(job.existing.describe(len(job.order)))
    if settings.shard is not None:
        cache_shard = job.label_shard if settings.goal else job.encode_shard
        images = cache_shard(settings.shard, settings.shards)
        display.warn(job.detector.note_images("which are left out"))
        display.say(f"Shard {settings.shard} of {settings.shards} is cached: {images:,} images.")
        return
    run = run_and_store(job, settings, folder, display.say)
    display.warn(job.notes)
    display.show_sheet(write_image_report([run], [], folder))
    if settings.goal and (auto := job.work(AUTO).job):
        display.say(f"{AUTO}: {auto.describe_certificate()}")
    display.say(f"Wrote {folder}")


def plan_every_object(settings: ImagePlanSettings, folder: Path) -> None:
    pilot = open_pilot(settings)
    display.show_objects(pilot.dataset)
    made = plan_images(pilot, settings)
    pilot.save_detector(folder)
    display.warn(pilot.notes)
    display.show_sheet(write_plan(made, folder))
    display.say(f"Wrote {folder}")


def train_detector(settings: RetrainSettings, folder: Path) -> None:
    from iad_cli.experiments.retraining.experiment import Retraining
    from iad_cli.experiments.retraining.held_out import score_detector

    retraining = Retraining(settings)
    dataset, test, training = retraining.dataset, retraining.test, retraining.detector.training
    if training is None:
        raise IadError(
            f"detector={settings.detector.kind} cannot be trained as it is set. Use fewshot,"
            " light, fasterrcnn or a trainable plug-in, with no detector.checkpoint: training"
            " starts afresh."
        )
    display.warn(dataset.notes)
    checkpoint = training.train(dataset.truth)
    write_bytes(folder / checkpoint.name, checkpoint.read_bytes())
    display.say(f"Wrote {folder / checkpoint.name}, trained on {len(dataset.truth.pair):,} boxes")
    if test:
        score = score_detector(training, dataset.truth, test)
        display.say(f"mAP on {len(test.images.names):,} images of {test.name}: {score:.3f}")


def segment(settings: MaskSettings, folder: Path) -> None:
    from iad_cli.experiments.masks import segment as stage

    if settings.shard is not None:
        display.show_shard(settings, stage.segment_shard(settings, settings.shard))
        return
    found = stage.segment(settings)
    display.show_pool(found.pool, found.origin, settings.k_iou)
    write_bytes(folder / stage.TABLE, found.file.read_bytes())
    display.say(f"Wrote {folder / stage.TABLE}")


def propagate(settings: MaskSettings, folder: Path) -> None:
    from iad_cli.experiments.masks import segment as stage
    from iad_cli.experiments.masks.propagate import Propagation
    from iad_cli.reporting.report import write_mask_report

    found = stage.segment(settings)
    display.show_pool(found.pool, found.origin, settings.k_iou)
    run = Propagation(settings, found).run(folder)
    display.show_sheet(write_mask_report([run], [], folder))
    if not found.pool.has_pixels:
        display.say("This pool holds no pixels. For the masks and their gallery, set dataset.path.")
    display.say(f"Wrote {folder}")


def propose(settings: ProposeSettings, folder: Path) -> None:
    from iad_cli.campaign.learning.shards import propose_shard

    images = propose_shard(settings)
    display.say(f"Shard {settings.shard or 0} of {settings.shards} is cached: {images:,} images.")


@dataclass(frozen=True)
class Command:
    """A command that takes overrides, and can be swept."""

    run: Callable[[Any, Path], None]
    config: str = "config"
    kind: str | None = None
    """The kind of its run, if it writes a results.csv."""
    reports: bool = False


COMMANDS = {
    **{
        stage: Command(partial(run_stage, stage))
        for stage in ("detect", "featurize", "train-prob", "train-rl")
    },
    "simulate-dialogs": Command(partial(run_stage, "simulate-dialogs"), kind=DIALOGS),
    "run": Command(partial(run_stage, "run"), kind=DIALOGS, reports=True),
    "plan": Command(plan, "plan"),
    "plan-images": Command(plan_every_object, "image_plan"),
    "every-object": Command(every_object, "every_object", EVERY_OBJECT, reports=True),
    "retrain": Command(retrain, "retrain", RETRAINING, reports=True),
    "train-detector": Command(train_detector, "retrain"),
    "segment": Command(segment, "propagate"),
    "propagate": Command(propagate, "propagate", MASKS, reports=True),
    "propose": Command(propose, "propose"),
}


def export(overrides: Sequence[str], form: str, to: Path) -> None:
    settings = load_settings(overrides)
    if (dataset := open_dataset(settings.dataset, settings.cache)) is None:
        raise IadError("Set dataset.path to the ground truth to export.")
    display.warn(dataset.notes)
    display.warn(export_dataset(dataset, form, to))
    display.say(f"Wrote {len(dataset.images.names):,} images' annotations to {to}")


def report_on(folders: Sequence[Path], to: Path, planned_only: bool = False) -> None:
    from iad_cli.reporting.report import report

    for table in report(folders, to, planned_only):
        if isinstance(table, Sheet):
            display.show_sheet(table)
        else:
            display.show_table(table)
    display.say(f"Wrote the tables and figures to {to}")
