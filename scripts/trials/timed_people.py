"""Have simulated people with set times do a campaign that compares methods, and read its report.

    .venv/bin/python -m scripts.trials.timed_people TRUTH IMAGES FOLDER

Three people take turns. Each answer takes its set time, multiplied by a log-normal factor. To see
how often the intervals hold, the same answers are then timed afresh many times.
"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from iad_cli import Campaign
from iad_cli.campaign.campaign import read_campaign
from iad_cli.campaign.export.log_table import log_table
from iad_cli.campaign.export.timing import fit_times, timing_sheets
from iad_cli.datasets.load import DatasetSettings, load_dataset
from iad_cli.engine.times import PRICED_BY, Times
from scripts.trials.simulated_client import Json, Simulated, link_photos

TIMES = Times(
    verify_seconds=2.4, draw_seconds=9, scan_seconds=1.2, glance_seconds=0.9, click_seconds=1.3
)
PEOPLE, METHODS = ("first", "second", "third"), ("draw-all", "editor", "IAD")
IMAGES, SPREAD, REPEATS = 90, 0.4, 400


def pace(generator: np.random.Generator, count: int | None = None) -> Any:
    return generator.lognormal(-(SPREAD**2) / 2, SPREAD, count)


def annotate(job: Campaign, person: Simulated, generator: np.random.Generator) -> None:
    def preview(name: str, body: Json) -> Json:
        return {"data": job.preview(name, {"id": body["question"]}, body["data"])}

    while job.ask(PEOPLE[0])["progress"]["done"] < IMAGES:
        for name in PEOPLE:
            person.preview = partial(preview, name)
            reply = person(question := job.ask(name))
            fields = {key: reply[key] for key in ("box", "boxes", "placed") if key in reply}
            seconds, label = reply["seconds"] * pace(generator), reply.get("class")
            job.answer(name, question, reply["answer"], seconds=seconds, label=label, **fields)


def main(truth: str, images: str, to: str) -> None:
    dataset, generator = (
        load_dataset(DatasetSettings(truth, images=images)),
        np.random.default_rng(0),
    )
    person = Simulated(dataset, 0.7)
    person.times = TIMES
    photos, folder = link_photos(dataset.images, Path(to, "photos")), Path(to, "job")
    with Campaign.create(folder, images=photos, objects=dataset.classes, compare=METHODS) as job:
        annotate(job, person, generator)
    with read_campaign(folder) as campaign:
        log = log_table(campaign)
        print(*(sheet.markdown() for sheet in timing_sheets(campaign).values()), sep="\n")
    log["set"] = TIMES.seconds({name: log[name] for name in PRICED_BY})
    work = log[~log.check]
    done = work[work.groupby(["annotator", "image"]).answer.transform("last") == "done"]
    totals = done.groupby("method")[["set", "boxes"]].sum()
    print("Set times:", TIMES, "which give", (totals.set / totals.boxes).round(2).to_dict())
    held = []
    for _ in range(REPEATS):
        seconds = log.set * pace(generator, log.step.max() + 1)[log.step]
        found = fit_times(log.assign(seconds=seconds)).frame.set_index("key")
        true = [getattr(TIMES, key) for key in found.index]
        held.append((found.low <= true) & (true <= found.high))
    print("Share of the intervals that hold the set time:", pd.DataFrame(held).mean().to_dict())


if __name__ == "__main__":
    main(*sys.argv[1:])
