import json
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from iad_cli.campaign.campaign import open_campaign
from iad_cli.campaign.queue.dispatcher import Dispatcher
from iad_cli.datasets.formats.frames import to_frame
from iad_cli.datasets.load import DatasetSettings, load_dataset
from iad_cli.engine.annotations import Proposal
from iad_cli.engine.log import AuditPlan
from iad_cli.jobs.objects.model_store import ModelStore
from scripts.trials.simulated_client import Simulated
from tests.generated import write_image, write_mask_case, write_shapes, write_voc_case

INIT_MASKS = (
    *("campaign", "init", "job", "--masks", "--images=images", "--labels=truth.json"),
    *("--detections=masks.json", "--controls=truth.json"),
)
NO_CHECKS = "campaign.check_share=0"
"""The fixtures' campaigns have checks only if a test gives this key again."""


@pytest.fixture
def truthful(tmp_path):
    """Write a generated dataset with images and detections; return its simulated annotator."""
    truth, _ = write_voc_case(tmp_path)
    for number in range(60):
        write_image(tmp_path / f"images/{number:06d}.jpg")
    return Simulated(load_dataset(DatasetSettings(str(truth))), 0.7)


@pytest.fixture
def boxes(truthful, iad_ok, tmp_path):
    """Make the campaign `job` of that dataset."""

    def make(*arguments, labels="--labels=truth"):
        files = "--images=images", labels, "--detections=found"
        iad_ok(
            "campaign",
            "init",
            "job",
            *files,
            "prob.layers=[2]",
            "prob.units=[8]",
            NO_CHECKS,
            *arguments,
        )
        return tmp_path / "job"

    return make


@pytest.fixture
def masks(iad_ok, tmp_path):
    """Make the campaign `job` of generated masks."""
    write_mask_case(tmp_path, images=200)

    def make(*arguments):
        iad_ok(*INIT_MASKS, "campaign.method=propagation", NO_CHECKS, *arguments)
        return tmp_path / "job"

    return make


@pytest.fixture
def status(iad_ok):
    return lambda folder="job": json.JSONDecoder().raw_decode(
        iad_ok("campaign", "status", folder, "--json")
    )[0]


@pytest.fixture
def right_answers():
    """Return the right answers to an annotator's task: known for a control, else by its score."""

    def look_up(folder, annotator=1):
        with open_campaign(folder) as campaign:
            spec, items = campaign.spec, campaign.team.people[annotator].task.items
        return [
            bool(spec.controls.correct[~i] if i < 0 else spec.arrays["scores"][i] > 0.8)
            for i in items
        ]

    return look_up


@pytest.fixture
def shapes(tmp_path):
    """Write generated photos of blocks; return their dataset."""
    return lambda count=4, **options: load_dataset(
        DatasetSettings(str(write_shapes(tmp_path / "photos", count, **options)))
    )


@pytest.fixture
def objects(iad_ok, tmp_path):
    """Make the campaign `job` of all objects in `photos`.

    With `found`, a dataset, it starts from detections that are that dataset's boxes. With
    `questions=None`, it asks all questions.
    """

    def make(*arguments, found=None, classes="red,blue", questions="verify,draw"):
        arguments = (f"questions=[{questions}]",) * bool(questions) + (NO_CHECKS, *arguments)
        if found:
            to_frame(found).assign(score=0.99).to_csv(tmp_path / "found.csv", index=False)
            arguments += ("--detections=found.csv",)
        iad_ok("campaign", "init", "job", "--images=photos", f"--objects={classes}", *arguments)
        return tmp_path / "job"

    return make


@pytest.fixture
def dispatcher_of():
    with ExitStack() as stack:

        def open_dispatcher(folder):
            campaign = stack.enter_context(open_campaign(folder))
            for name in ("first", "second"):
                campaign.store.find_annotator(name) or campaign.store.enrol(name)
            return Dispatcher(campaign)

        yield open_dispatcher


@pytest.fixture
def exported(iad_ok, tmp_path):
    """Export the campaign `job` as CSV, and return its boxes."""

    def export(folder="job"):
        file = tmp_path / "exported.csv"
        for old in tmp_path.glob("exported.*"):
            old.unlink()
        iad_ok("campaign", "export", folder, "--format=csv", f"--to={file}", "--no-detector")
        return pd.read_csv(file).dropna(subset="class")

    return export


@pytest.fixture
def tiny(tiny_dinov2):
    return (
        f"detector.model={tiny_dinov2}",
        "detector.query_model=null",
        "detector.precision=float32",
        "detector.effort=3",
    )


@pytest.fixture
def audited(shapes, objects):
    """Make a job with a proposed audit of all true boxes. Return the truth and the job."""
    truth = shapes(14)
    folder = objects("auto_accept.precision=0.5", classes=",".join(truth.classes))
    boxed = truth.objects
    boxed = boxed.take(np.random.default_rng(0).permutation(len(boxed.image)))
    shown = list(map(Proposal, map(tuple, boxed.boxes.tolist()), boxed.label.tolist()))
    ModelStore(folder).update(audit=AuditPlan(1, boxed.image.tolist(), shown, [8, 16], 0.95, 0.5))
    return truth, folder


@pytest.fixture
def blocks(objects, tmp_path):
    """Make the campaign `job` of photos with a row of red blocks, and return those boxes.

    The first `found` of them are proposed. With `loose`, the first proposal is too wide.
    """

    def make(*arguments, images=1, count=5, found=None, loose=0, questions=None):
        true = [(20 + 70 * n, 80 + 10 * n, 60 + 70 * n, 130 + 10 * n) for n in range(count)]
        picture, rows = Image.new("RGB", (400, 300), "grey"), []
        for box in true:
            picture.paste("red", box)
        (tmp_path / "photos").mkdir()
        for name in (f"{number:02d}.png" for number in range(images)):
            picture.save(tmp_path / "photos" / name)
            rows += [
                (name, "red", x0, y0, x1 + loose * (n == 0), y1, 0.99 - n / 100)
                for n, (x0, y0, x1, y1) in enumerate(true[:found])
            ]
        columns = ["image", "class", "x0", "y0", "x1", "y1", "score"]
        pd.DataFrame(rows, columns=columns).to_csv(tmp_path / "found.csv", index=False)
        objects("--detections=found.csv", *arguments, questions=questions)
        return true

    return make
