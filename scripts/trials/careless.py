"""Trials of the checks, with simulated people: who is paused, and whether the estimates hold.

    .venv/bin/python -m scripts.trials.careless TRUTH IMAGES JOB [RUNS] [HOURS] [PARTS]

RUNS is their number, or their seeds, as in 50-100.
IMAGES is empty if the dataset says where they are.
JOB is the folder of a run of `iad every-object` on that dataset, whose candidates are replayed;
`none`, for no detector; `learnt`, for one that learns from these people's answers; or `masks`.
Blood has no true masks, so those are model-labelled: the segmenter's first mask where that is
roughly the ellipse in the box, and else that ellipse. Nobody has controls.

PARTS is a list of these, by default all:

- `careless`: how soon each kind of careless person, working alone, is paused.
- `careful`: how many careful people are paused in HOURS. A job of boxes gains a class on the way.
- `estimates`: how often the intervals hold, for one person and for three, who work an hour in all.
- `cost`: what the checks add to a careful person's time, and whether a page can tell them.
"""

import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from iad_cli.api.campaign_options import CampaignOptions, init_campaign
from iad_cli.campaign.campaign import open_campaign
from iad_cli.campaign.log.store import FILE
from iad_cli.campaign.quality.estimates import estimate_quality
from iad_cli.campaign.quality.planting import still_hidden
from iad_cli.campaign.queue.dispatcher import Dispatcher
from iad_cli.campaign.review import steps
from iad_cli.core.masks import encode, mask_iou
from iad_cli.core.records import Dataset
from iad_cli.datasets.load import DatasetSettings, load_dataset
from iad_cli.engine.annotations import KEPT
from iad_cli.experiments.every_object.recording import RECORDING, Recording
from iad_cli.jobs.masks.certified import CertifiedJob
from iad_cli.jobs.masks.certifier import Certifier
from iad_cli.jobs.masks.job import MaskJob
from iad_cli.jobs.objects.job import ObjectJob
from iad_cli.jobs.objects.model_store import ModelStore
from iad_cli.simulation.object_metrics import matched_iou
from iad_cli.storage.tensors import read_tensors
from scripts.trials.simulated_client import Json, link_photos
from scripts.trials.simulated_people import (
    CAREFUL,
    CARELESS,
    BoxPerson,
    Habits,
    MaskPerson,
    Person,
    work,
)

WITHIN, HALF_HOUR = 15 * 60, 30 * 60
ROUGHLY = 0.6
TEAM = CAREFUL, Habits(0.08, 0.1, 0.05, 0.05, clustered=True), Habits(0.01, 0.02, 0.01, 0.02)
GEOMETRY = "box", "boxed", "outline", "window", "object"


@dataclass
class Trial:
    path: Path
    images: str
    job: str
    scratch: Path

    @cached_property
    def truth(self) -> Dataset:
        return load_dataset(DatasetSettings(str(self.path), images=self.images or None))

    @cached_property
    def made(self) -> Path:
        photos = link_photos(self.truth.images, self.scratch / "photos")
        options = CampaignOptions(photos, objects=self.truth.classes)
        if self.job == "masks":
            options = CampaignOptions(photos, masks=True, boxes=self.path)
        init_campaign(self.scratch / "made", options, [])
        return self.scratch / "made"

    @cached_property
    def true_masks(self) -> list[str]:
        with open_campaign(self.made) as campaign:
            boxes, job = campaign.spec.arrays["boxes"], campaign.job
        assert isinstance(job, MaskJob)
        items, masks = job.items, []
        for item, box in enumerate(boxes):
            canvas = Image.new("1", tuple(items.size(item).astype(int)))
            ImageDraw.Draw(canvas).ellipse([*box[:2], *(box[2:] - 1).clip(box[:2])], fill=1)
            ellipse, first = encode(np.asarray(canvas)), job.first_offer(item)
            offered = job.mask(first) if first else ellipse
            is_round = mask_iou([offered], [ellipse], items.size(item)).item() >= ROUGHLY
            masks.append(offered if is_round else ellipse)
        return masks

    @cached_property
    def certifier(self) -> Certifier:
        """It keeps no state and is slow to make, so all runs share it."""
        with open_campaign(self.made) as campaign:
            assert isinstance(campaign.job, CertifiedJob)
            return campaign.job.certifier

    @contextmanager
    def start(self, seed: int, *habits: Habits) -> Iterator[tuple[Dispatcher, dict[int, Person]]]:
        """Yield a new campaign and its people. Its checks follow from the seed."""
        shutil.rmtree(folder := self.scratch / "job", ignore_errors=True)
        shutil.copytree(self.made, folder)
        with closing(sqlite3.connect(folder / FILE)) as database, database:
            database.execute("UPDATE owner SET token = ?", (f"seed {seed}",))
        with open_campaign(folder) as campaign:
            if isinstance(job := campaign.job, ObjectJob):
                self._replay(job, len(self.truth.classes))
            elif isinstance(job, CertifiedJob):
                job.certifier = self.certifier
            dispatcher, team = Dispatcher(campaign), dict[int, Person]()
            for number, own in enumerate(habits, 1):
                campaign.store.enrol(f"simulated {number}")
                rest = dispatcher, number, own, 3 * seed + number
                is_masks = self.job == "masks"
                team[number] = (
                    MaskPerson(self.true_masks, *rest) if is_masks else BoxPerson(self.truth, *rest)
                )
            yield dispatcher, team

    def _replay(self, job: ObjectJob, classes: int) -> None:
        """Give a job the recorded candidates of its first `classes`."""
        if self.job in ("none", "learnt"):
            return
        digest = read_tensors(Path(self.job, RECORDING))[1]["dataset"]
        recording = Recording.read(self.job, digest)
        place = np.array(list(map(job.items.images.names.index, self.truth.images.names)))
        found = replace(recording.candidates, image=place[recording.candidates.image])
        recording = Recording(place[recording.order], found.take(found.labels < classes))
        if job.parts.detector:
            job.store, job.parts = ModelStore(), replace(job.parts, detector=None)
            job.store.update(first=recording.order)
        for image in recording.order.tolist():
            job.store.put_candidates(image, recording.of(np.array([image])))

    def work(
        self, dispatcher: Dispatcher, team: dict[int, Person], seconds: float
    ) -> Iterator[tuple[int, Json, float]]:
        for turn in work(dispatcher, team, seconds):
            yield turn
            if self.job != "none":
                dispatcher.job.learn()

    def paused_after(self, seed: int, habits: Habits, seconds: float) -> tuple[bool, float]:
        """Tell whether somebody is paused, and how long they have worked."""
        with self.start(seed, habits) as (dispatcher, team):
            job, person, last = dispatcher.job, team[1], len(self.truth.classes) - 1
            if habits == CAREFUL and isinstance(person, BoxPerson) and isinstance(job, ObjectJob):
                objects = self.truth.objects  # the last class is left out at first
                person.truth = self.truth.with_objects(objects.take(objects.label < last))
                self._replay(job, classes=last)
                seconds -= max(worked for *_, worked in self.work(dispatcher, team, HALF_HOUR))
                dispatcher.campaign.record(steps.add_classes(job, last))
                person.truth = self.truth
                self._replay(job, classes=last + 1)
            *_, (_, view, _) = self.work(dispatcher, team, seconds)
            worked = dispatcher.team.person(1).time.total
        return view["kind"] == "stopped", worked

    def true_quality(self, dispatcher: Dispatcher, person: Person) -> dict[str, float]:
        job, annotations = dispatcher.job, dispatcher.campaign.annotations
        rows = annotations.rows(*KEPT)
        if isinstance(person, MaskPerson):
            kept = filter(None, map(annotations.get, rows["id"].tolist()))
            right = sum(person.fits(each.item, each.proposal) for each in kept)
            return {"precision": right / max(len(rows), 1), "recall": right / len(job.items)}
        place = np.array(list(map(self.truth.images.names.index, job.items.images.names)))
        rows["item"], finished = place[rows["item"]], place[annotations.ended_as("finished")]
        rows = rows[np.isin(rows["item"], finished)]
        right = int((matched_iou(rows, self.truth, job.threshold) > 0).sum())
        objects = int(np.isin(self.truth.objects.image, finished).sum())
        return {"precision": right / max(len(rows), 1), "recall": right / max(objects, 1)}


def careless(trial: Trial, seeds: range, hours: float) -> None:
    for name, habits in CARELESS.items():
        results = [trial.paused_after(seed, habits, 2 * WITHIN) for seed in seeds]
        minutes = np.array([worked / 60 if is_paused else np.inf for is_paused, worked in results])
        ended = sum(not is_paused and worked < WITHIN for is_paused, worked in results)
        print(
            f"Who {name}: {(minutes <= WITHIN / 60).sum()} of {len(seeds)} are paused within 15"
            f" minutes, and {(minutes < np.inf).sum()} within 30. Median: {np.median(minutes):.1f}."
            f" Jobs that ended first: {ended}."
        )


def careful(trial: Trial, seeds: range, hours: float) -> None:
    paused, worked = np.array([trial.paused_after(s, CAREFUL, 3600 * hours) for s in seeds]).T
    print(f"Careful people: {paused.sum():.0f} of {len(seeds)} are paused.", end=" ")
    print(f"Each has worked {worked.mean() / 3600:.2f} hours.")


def estimates(trial: Trial, seeds: range, hours: float) -> None:
    for habits in (TEAM[:1], TEAM):
        rows = []
        for seed in seeds:
            with trial.start(seed, *habits) as (dispatcher, team):
                for _ in trial.work(dispatcher, team, 3600 / len(team)):
                    pass
                found = estimate_quality(dispatcher.campaign.records, {})
                for key, true in trial.true_quality(dispatcher, team[1]).items():
                    ends = found[key] or dict.fromkeys(("estimate", "low", "high"), np.nan)
                    holds = ends["low"] <= true <= ends["high"]
                    rows.append({"of": key, "true": true, **ends, "holds": holds})
        print(f"Means over {len(seeds)} runs with {len(habits)} people:")
        print(pd.DataFrame(rows).groupby("of").mean().round(3))


def cost(trial: Trial, seeds: range, hours: float) -> None:
    runs = len(seeds)
    paces, seen = np.zeros((2, runs)), list[Json]()
    for seed, has_checks in product(seeds, (0, 1)):
        with trial.start(seed, CAREFUL) as (dispatcher, team):
            dispatcher.campaign.spec.settings.campaign.check_share *= has_checks
            for _, view, worked in trial.work(dispatcher, team, 3600 * hours):
                if has_checks and "image" in view:
                    seen.append(_observe(dispatcher, view) | {"seed": seed, "worked": worked})
            paces[has_checks, seeds.index(seed)] = worked / dispatcher.job.progress().done
    extra = paces[1] / paces[0] - 1
    print(f"Checks add {extra.mean():.1%} ± {2 * extra.std() / runs**0.5:.1%} to the time.")
    table = pd.DataFrame(seen)
    for name, rows in (("All", table), ("After 15 minutes", table[table.worked > WITHIN])):
        for kind, own in rows.groupby("kind"):
            if own.is_check.sum() >= 2 * runs:
                counts = f"{own.is_check.sum()} checks in {len(own)} questions"
                sent = _tell_apart(own, own.drop(columns=["is_check", "seed", "worked"]))
                clock = _tell_apart(own, own[["worked"]])
                print(f"{name}, {kind}: {counts}, AUC {sent:.3f}; by the clock alone {clock:.3f}.")


def _observe(dispatcher: Dispatcher, view: Json) -> Json:
    """Return whether a question holds a check, and all of it but its geometry."""
    asked, task = dispatcher.current(1, view["id"]), dispatcher.team.person(1).task
    assert task
    is_hiding = asked.kind == "complete" and still_hidden(task, task.position, asked.hidden)
    found: Json = {"is_check": bool(asked.originals or is_hiding)}

    def add(key: str, value: object) -> None:
        if isinstance(value, dict):
            for name in value.keys() - GEOMETRY:
                add(f"{key}.{name}".lstrip("."), value[name])
        elif isinstance(value, list):
            found[f"{key}.length"] = len(value)
            for end in (0, -1) if value else ():
                add(f"{key}.{end}", value[end])
        else:
            found[key] = value

    add("", view)
    return found


def _tell_apart(rows: pd.DataFrame, fields: pd.DataFrame) -> float:
    """Return the area under the ROC curve of boosted trees, on runs that they have not seen."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import GroupKFold, cross_val_predict

    fields = fields.dropna(axis=1, how="all")
    texts = fields.select_dtypes(exclude="number").astype(str)
    coded = texts.apply(lambda column: pd.factorize(column, sort=True)[0])
    x = (
        pd.concat([fields.select_dtypes("number"), coded, texts.map(str).map(len)], axis=1)
        .fillna(-1)
        .to_numpy(float)
    )
    model, folds = HistGradientBoostingClassifier(max_depth=4, random_state=0), GroupKFold(2)
    scores = cross_val_predict(
        model, x, rows.is_check, groups=rows.seed, cv=folds, method="predict_proba"
    )
    return float(roc_auc_score(rows.is_check, scores[:, 1]))


PARTS = {part.__name__: part for part in (careless, careful, estimates, cost)}


def main(
    path: str, images: str, job: str, runs: str = "200", hours: str = "8", parts: str = ""
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        trial = Trial(Path(path), images, job, Path(scratch))
        for name in parts.split(",") if parts else PARTS:
            PARTS[name](trial, range(*map(int, runs.split("-"))), float(hours))


if __name__ == "__main__":
    main(*sys.argv[1:])
