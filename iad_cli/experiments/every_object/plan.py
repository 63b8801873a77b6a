"""`iad plan` for every object: a job's hours, judged by a pilot whose objects are all boxed."""

from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np
import pandas as pd
from annotated_types import Interval

from iad_cli.agents.images.order import KINDS
from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import require
from iad_cli.core.randomness import Stream
from iad_cli.core.settings import Count, Positive
from iad_cli.detectors.training import CHECKPOINT
from iad_cli.engine.annotations import KEPT, has_source
from iad_cli.experiments.advice import check_pilot, estimate_row, recommend
from iad_cli.experiments.detect import open_dataset
from iad_cli.experiments.every_object.methods import Methods
from iad_cli.experiments.every_object.settings import ImageJobSettings
from iad_cli.experiments.settings import to_keys
from iad_cli.reporting.every_object import AUTO, DRAW_ALL, IAD, PRE_LABEL
from iad_cli.reporting.plan import JobPlan
from iad_cli.simulation.forecast import forecast
from iad_cli.simulation.object_metrics import matched_iou


@dataclass
class ImageCountSettings:
    images: Annotated[int, Interval(ge=1, le=10**12)] = 1
    """The number of images to annotate, without the pilot's."""
    hourly_rate: Positive | None = None
    pilot_images: Count | None = None
    """The number of random images of the dataset that make the pilot. Unset, all do."""


@dataclass(kw_only=True)
class ImagePlanSettings(ImageJobSettings):
    plan: ImageCountSettings = field(default_factory=ImageCountSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(not self.replay, "replay", self.replay, "unset, as a plan trains its own detector")
        require(not self.budget.hours, "budget.hours", self.budget.hours, "unset in a plan")
        require(not self.existing.path, "existing.path", self.existing.path, "unset in a plan")
        require(
            not self.video.frames, "video.frames", True, "false, as a pilot is of random images"
        )
        recall, valid = self.auto_accept.recall, "set too, as a plan foresees no audit of boxes"
        require(not self.box_precision, "auto_accept.recall", recall, valid)
        valid = f"{DRAW_ALL}, {PRE_LABEL} or {IAD}, as a plan has no hindsight"
        for name in self.methods:
            require(name in (DRAW_ALL, PRE_LABEL, IAD), "methods", name, valid)


def open_pilot(settings: ImagePlanSettings) -> Methods:
    dataset = open_dataset(settings.dataset, settings.cache)
    assert dataset
    images = Stream.PILOT.generator(settings.seed).permutation(len(dataset.images.names))
    chosen = np.sort(images[: settings.plan.pilot_images])
    check_pilot(len(chosen))
    return Methods(settings, dataset.take_images(chosen))


def plan_images(pilot: Methods, settings: ImagePlanSettings) -> JobPlan:
    """Judge each method by the pilot's second half, when its detector has learnt from the first."""
    s, dataset, late = settings, pilot.dataset, np.sort(pilot.order[len(pilot.order) // 2 :])
    if IAD in s.methods:  # it moves some of them to the front, where it knows nothing yet
        first = np.concatenate(pilot.work(IAD).images)[: min(KINDS, len(late) // 2)]
        late = np.setdiff1d(late, first)
    objects = max(np.isin(dataset.objects.image[~dataset.objects.crowd], late).sum(), 1)

    def hours(seconds: list[Floats]) -> Floats:
        generator, count = Stream.INTERVALS.generator(s.seed), s.plan.images
        return forecast(np.array(seconds), late, count, generator) * count / 3600

    seconds, rows = {}, []
    for method in s.methods:
        seconds[method] = _seconds_an_image(pilot, method, late)
        done = pilot.work(method).all_rows
        boxed = done[has_source(done, *KEPT) & np.isin(done["item"], late)]
        overlap = matched_iou(boxed, dataset, s.alpha)
        figures = {
            "seconds_per_box": seconds[method].sum() / objects,
            "drawn_fraction": has_source(boxed, "drawn").sum() / objects,
            "mean_iou": overlap.sum() / max(np.count_nonzero(overlap), 1),
            "precision": np.mean(overlap > 0) if len(overlap) else 1,
        }
        rows.append(
            estimate_row(s.alpha, method, hours([seconds[method]]), s.plan.hourly_rate, figures)
        )

    drawing = _seconds_an_image(pilot, DRAW_ALL, late)
    simple = {DRAW_ALL: drawing} | {m: seconds[m] for m in seconds if m != IAD}
    baseline = min(simple, key=lambda method: simple[method].mean())
    chosen = recommend(s.alpha, s.methods, simple | seconds, list(simple), baseline, drawing, hours)
    about = {"dataset": dataset.name, "detector": s.detector.kind, "images": len(pilot.order)}
    assumption = (
        f"Each method goes on at its pace on {len(late):,} images of the pilot's second half: no"
        f" further learning is assumed. So start the job from this plan's {CHECKPOINT}. A detector"
        " that goes on learning makes it shorter."
    )
    if not {"verify", "draw"}.issuperset(s.questions):
        assumption += f" A glance takes {s.glance_seconds:g} s, and a click {s.click_seconds:g} s."
    alternative = ""
    if target := s.goal.target:
        total, objects = _hours_to_target(pilot, target, s), objects / len(late) * s.plan.images
        figures = {"seconds_per_box": 3600 * total[0] / objects}
        rows.append(estimate_row(s.alpha, AUTO, total[None], s.plan.hourly_rate, figures))
        alternative = (
            f"With a certified precision of {target[0]:g} and recall of {target[1]:g} in place of"
            f" that, use {AUTO}: {total[0]:,.1f} hours ({total[1]:,.1f} to"
            f" {total[2]:,.1f}). That forecast does assume further learning."
        )
    size = f"{s.plan.images:,} images"
    return JobPlan(to_keys(s), about, pd.DataFrame(rows), chosen, size, [assumption], alternative)


def _hours_to_target(pilot: Methods, target: tuple[float, float], s: ImagePlanSettings) -> Floats:
    """Forecast a job that starts from the pilot's detector. The pilot's boxes are not in it."""
    job = pilot.work(IAD).job
    assert job
    outlook = job.learner.outlook(target)
    outlook = replace(outlook, at=replace(outlook.at, left=s.plan.images, boxes=0))
    return outlook.forecast(target, Stream.INTERVALS.generator(s.seed)) / 3600


def _seconds_an_image(pilot: Methods, method: str, images: Ints) -> Floats:
    done = pilot.work(method).all_rows
    return np.bincount(done["item"], done["seconds"])[images].astype(float)
