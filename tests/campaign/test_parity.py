"""A campaign asks what the simulator asks, for every strategy, learning and audits included."""

import json

import numpy as np
import pandas as pd
import pytest

from iad_cli import IadError
from iad_cli.agents.table import STRATEGIES
from iad_cli.campaign.campaign import open_campaign
from iad_cli.campaign.learning.process import learn
from iad_cli.campaign.log.events import Close
from iad_cli.campaign.queue.dispatcher import Dispatcher
from iad_cli.campaign.queue.history import History
from iad_cli.campaign.queue.replies import Reply
from iad_cli.config import load_settings
from iad_cli.engine.annotations import KEPT
from iad_cli.engine.dialogs.questions import ACCEPT, Transcript
from iad_cli.experiments.retraining.experiment import Retraining
from iad_cli.jobs.pairs.transcript import to_transcript
from tests.campaign.conftest import NO_CHECKS
from tests.generated import write_image, write_voc_case

SHARED = (
    "alpha=0.5 retrain.batches=[30,70] prob.layers=[2] prob.units=[8] plus.steps=100"
    " rl.min_iterations=20 rl.max_iterations=20"
)
FILES = "--images=images", "--labels=truth", "--detections=found"


@pytest.fixture
def job(iad_ok, tmp_path):
    """Make the campaign `job`, and return the simulation of the same job."""

    def make(strategy):
        is_auto = strategy == "IAD-Auto"
        count = 200 if is_auto else 60
        write_voc_case(tmp_path, count)
        for number in range(count):
            write_image(tmp_path / f"images/{number:06d}.jpg")
        shared = [*SHARED.split(), *["auto_accept.precision=0.7"] * is_auto]
        iad_ok(
            "campaign", "init", "job", *FILES, f"campaign.strategy={strategy}", NO_CHECKS, *shared
        )
        data = "dataset.path=truth", "detector=file", "detector.path=found"
        return Retraining(
            load_settings([*data, f"retrain.methods=[{strategy}]", *shared], "retrain")
        )

    return make


def annotate(folder, simulation, until=lambda campaign: False, is_strict=False):
    """Answer as the simulated annotator would. The campaign is opened afresh after learning."""
    with open_campaign(folder) as campaign:
        campaign.store.enrol("simulated")
        dispatcher = Dispatcher(campaign)
        while not until(campaign) and (question := dispatcher.next(1))["kind"] != "done":
            task = campaign.team.people[1].task
            pair = task.items[task.position]
            if question["kind"] == "draw":
                reply = "box", tuple(simulation.drawings.boxes[pair]), 7
            else:
                (overlap,) = simulation.truth.iou(np.array([pair]), np.array([question["box"]]))
                reply = "yes" if overlap >= 0.5 and not is_strict else "no", None, 1.8
            dispatcher.answer(1, question["id"], Reply(*reply))
        if campaign.team.people[1].task:
            campaign.record(Close(1, "expired"))  # it holds pairs of the next batch
        return campaign.annotations


def finish_first_batch(folder, simulation):
    annotate(folder, simulation, until=lambda campaign: campaign.job.stage_due > 0)
    learn(folder, "cpu")


@pytest.mark.parametrize("strategy", STRATEGIES.built_in)
def test_a_campaign_asks_the_simulators_questions(job, tmp_path, strategy):
    simulation = job(strategy)
    played = Transcript.join([batch.transcript for batch in simulation.annotate(strategy)])
    finish_first_batch(tmp_path / "job", simulation)
    rows = annotate(tmp_path / "job", simulation).rows(*KEPT, "rejected")

    def dialogs(transcript):
        ordered = transcript.take(np.argsort(transcript.dialog, kind="stable"))
        steps = ordered.dialog, ordered.shown, ordered.accepted, ordered.boxes.round(2)
        return [column.tolist() for column in steps]

    assert dialogs(to_transcript(rows)) == dialogs(played)
    has_unseen = (played.action == ACCEPT).any()
    assert (played.shown.any(), has_unseen) == (strategy != "D", strategy == "IAD-Auto")


def test_an_audit_survives_a_restart_and_its_boxes_are_exported_as_unasked(
    job, tmp_path, iad_ok, status
):
    simulation, folder = job("IAD-Auto"), tmp_path / "job"
    finish_first_batch(folder, simulation)
    annotate(folder, simulation, lambda c: len(c.job.state.audits[0].pending()) == 3)
    (audit,) = status()["audits"]
    assert (audit["passed"], status()["unasked"], status()["done"]) == (None, 0, False)
    assert audit["confidence"] == pytest.approx(1 - 0.05 * 0.7, abs=0.003)

    annotate(folder, simulation)
    (audit,) = status()["audits"]
    assert audit["bound"] >= 0.7
    assert status()["unasked"] == audit["selected"] - audit["audited"] > 0
    assert status()["boxes"] == status()["pairs"]
    assert "auto-accepted, with a precision of 0.7" in iad_ok("campaign", "status", "job")
    iad_ok("campaign", "export", "job", "--format=coco", "--to=out.json")
    boxes = pd.DataFrame(json.loads((tmp_path / "out.json").read_text())["annotations"])
    assert boxes.seconds[boxes.source == "unasked"].tolist() == [0] * status()["unasked"]


def test_after_a_failed_audit_every_box_is_asked_about(job, tmp_path, status):
    simulation = job("IAD-Auto")
    finish_first_batch(tmp_path / "job", simulation)
    annotate(tmp_path / "job", simulation, is_strict=True)
    assert [audit["passed"] for audit in status()["audits"]] == [False]
    assert (status()["unasked"], status()["drawn"]) == (0, status()["pairs"])


def test_an_answer_can_be_taken_back_only_until_an_audit_rests_on_it(job, tmp_path):
    simulation = job("IAD-Auto")
    finish_first_batch(tmp_path / "job", simulation)
    annotate(tmp_path / "job", simulation, lambda c: len(c.job.state.audits[0].pending()) == 2)
    with open_campaign(tmp_path / "job") as campaign:
        dispatcher, (audit,) = Dispatcher(campaign), campaign.job.state.audits

        def answer_until(pending):
            while len(audit.pending()) > pending:
                question = dispatcher.next(1)
                answer = "yes" if question["kind"] == "verify" else "skip"
                dispatcher.answer(1, question["id"], Reply(answer, None, 1))
            return dispatcher.next(1)

        answer_until(1)
        History(campaign, 1).undo("a")
        assert len(audit.pending()) == 2
        answer_until(0)
        assert audit.certificate.passed
        with pytest.raises(IadError, match="An audit has drawn a conclusion"):
            History(campaign, 1).undo("b")
