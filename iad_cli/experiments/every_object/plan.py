"""`iad plan` for every object: a job's hours, judged by a pilot whose objects are all boxed."""

from dataclasses import dataclass, field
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
from iad_cli.reporting.every_object import DRAW_ALL, IAD, PRE_LABEL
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
        valid = (
            f"{DRAW_ALL}, {PRE_LABEL} or {IAD}, as a plan foresees no audit and has no hindsight"
        )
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
    return JobPlan(
        to_keys(s), about, pd.DataFrame(rows), chosen, f"{s.plan.images:,} images", [assumption]
    )


def _seconds_an_image(pilot: Methods, method: str, images: Ints) -> Floats:
    done = pilot.work(method).all_rows
    return np.bincount(done["item"], done["seconds"])[images].astype(float)
