"""Time the choice of each question in a crowded image, beside verifying and drawing alone.

    .venv/bin/python -m scripts.bench.questions

The image is generated: 250 objects, with two candidates on each. The annotator is simulated.
"""

from collections.abc import Sequence
from time import perf_counter
from typing import Any

import numpy as np

from iad_cli.core.records import Dataset, Images, Objects
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.question import Question
from iad_cli.engine.times import Times
from iad_cli.jobs.objects.job import ObjectJob, ObjectParts, whole_images
from iad_cli.questions.table import ALL
from iad_cli.simulation.annotator_models import AnnotatorModel
from iad_cli.simulation.image_person import ImagePerson
from scripts.bench.measure import machine

OBJECTS, TIMES = 250, Times(1.8, 7, 1.8)


def measure(questions: Sequence[str]) -> dict[str, list[float]]:
    generator, first = np.random.default_rng(0), np.zeros(OBJECTS, dtype=int)
    corners = generator.uniform(0, 1950, (OBJECTS, 2))
    boxes = np.c_[corners, corners + 50]
    objects = Objects(first, first, boxes, first > 0, first > 0)
    dataset = Dataset("generated", Images(["0"], np.full((1, 2), 2000.0), None), ["cell"], objects)
    found = boxes.repeat(2, axis=0) + generator.normal(0, 6, (2 * OBJECTS, 4))
    scores = np.sort(generator.random(2 * OBJECTS))[::-1]
    parts = ObjectParts(questions=questions)
    parts.store.put_candidates(
        0, Candidates.of_start(0, generator.permutation(found), first.repeat(2), scores)
    )
    job = ObjectJob(whole_images(dataset.images, dataset.classes), 0.7, TIMES, first[:1], parts)
    job.make_ready()
    taken: dict[str, list[float]] = {"a question": [], "an offer": []}

    def preview(question: Question, clicks: Any) -> Any:
        began, box = perf_counter(), job.preview(question, clicks)
        taken["an offer"].append(perf_counter() - began)
        return box

    person = ImagePerson(dataset, AnnotatorModel(), 0.7, TIMES, 0, preview)
    while job.pending().any():
        began, (asked,) = perf_counter(), job.next_questions(job.order)
        taken["a question"].append(perf_counter() - began)
        job.record(asked, *person.answer([asked], job.question_types))
    return taken


if __name__ == "__main__":
    print(machine())
    for questions in (("verify", "draw"), ALL):
        for what, seconds in measure(questions).items():
            if seconds:
                median, late, most = 1000 * np.quantile(seconds, [0.5, 0.95, 1])
                print(
                    f"{','.join(questions)}: {what} takes {median:.1f} ms, {late:.1f} at the 95th"
                    f" percentile and {most:.1f} at most, of {len(seconds)}"
                )
