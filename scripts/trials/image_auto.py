"""Count IAD-Auto's false certificates over seeded audits of whole images.

    .venv/bin/python -m scripts.trials.image_auto

The boxes are generated, so that their true precision can be set at the target or just below it,
where an audit is likeliest to err. The model is overconfident: it is certain of every box, and all
its earlier ones were right. Each job is one batch, whose audit therefore takes the whole risk.
"""

import numpy as np

from iad_cli.agents.auto import RISK
from iad_cli.agents.images.auto import Outcomes
from iad_cli.core.randomness import Stream
from iad_cli.core.records import Dataset, Images, Objects
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.times import Times
from iad_cli.jobs.objects.batch_history import BatchHistory
from iad_cli.jobs.objects.job import ObjectJob, ObjectParts, whole_images
from iad_cli.simulation.annotator_models import AnnotatorModel
from iad_cli.simulation.driver import take_turn
from iad_cli.simulation.image_person import ImagePerson

PRECISION, ALPHA, TRIALS, IMAGES, OBJECTS = 0.9, 0.5, 250, 200, 4
TRUE_PRECISIONS = 0.8, 0.87, 0.895, 0.95
TIMES = Times(1.8, 7, 1.8)


def auto_accepted_correct(true_precision: float, seed: int) -> np.ndarray:
    """Play a job's audit, and tell which of its auto-accepted boxes are correct."""
    image, place = np.divmod(np.arange(IMAGES * OBJECTS), OBJECTS)
    boxes = np.array([0.0, 0, 20, 20]) + 25 * place[:, None] * [1, 0, 1, 0]
    labels, no = np.zeros_like(image), np.zeros(len(image), dtype=bool)
    images = Images([f"{n}.jpg" for n in range(IMAGES)], np.full((IMAGES, 2), 100.0))
    dataset = Dataset("generated", images, ["object"], Objects(image, labels, boxes, no, no))

    correct = np.random.default_rng(seed).permutation(len(image)) < true_precision * len(image)
    proposed = boxes + ~correct[:, None] * [0, 0, 0, 30]
    found = vars(Candidates.of_start(0, proposed, labels, np.full(len(image), 0.999)))
    history = BatchHistory(ALPHA, PRECISION, outcomes=[Outcomes(np.ones(500), np.ones(500, bool))])
    plan = history.design_audit(
        Candidates(**found | {"image": image}), 0, RISK, Stream.AUDIT.generator(seed, 0)
    )
    job = ObjectJob(
        whole_images(images, dataset.classes), ALPHA, TIMES, np.arange(IMAGES), ObjectParts()
    )
    job.store.update(audit=plan)
    person = ImagePerson(dataset, AnnotatorModel(), ALPHA, TIMES, seed)
    job.settle()
    while audit := job.state.open_audit:
        take_turn(job, person, np.unique(audit.items[audit.pending()]))
    job.settle()
    return job.state.annotations.rows("unasked")["box"][:, 3] == 20


def main() -> None:
    print("true precision, audits, certificates, false ones")
    for number, true_precision in enumerate(TRUE_PRECISIONS):
        seeds = range(number * TRIALS, (number + 1) * TRIALS)
        given = [
            found for seed in seeds if len(found := auto_accepted_correct(true_precision, seed))
        ]
        false = sum(found.mean() < PRECISION for found in given)
        print(true_precision, TRIALS, len(given), false, sep=", ", flush=True)


if __name__ == "__main__":
    main()
