"""What a release has stored must open in every later one. The fixtures are never made again."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import iad_cli
from iad_cli.campaign.campaign import open_campaign
from iad_cli.campaign.dispatcher import Dispatcher
from iad_cli.simulation.proposal_table import read_table
from tests.generated import copy_sample, experiment

FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1"


@pytest.mark.parametrize(
    ("name", "faint"), [("network", []), ("forest", [0, 1, 2]), ("q-network", []), ("plus", [])]
)
def test_agents_of_format_1_still_plan_as_they_did(name, faint):
    boxes = [[10, 10, 60, 50], [30, 30, 90, 70], [0, 0, 9, 9]]
    agent = iad_cli.load_agent(FORMAT_1 / f"{name}.safetensors")
    assert agent.plan(boxes, [0.9, 0.01, 0.0], "cat", (100, 80)) == [0]
    assert agent.plan(boxes, [0.02, 0.01, 0.0], "dog", (100, 80)) == faint


def test_a_run_and_a_table_of_format_1_still_open(iad_ok):
    iad_ok("report", FORMAT_1, "--to", "out")
    assert Path("out/table1.csv").read_text() == (FORMAT_1 / "table1.csv").read_text()
    assert len(read_table(FORMAT_1 / "proposals.parquet").pairs.images.names) == 60


def test_a_propagation_and_a_pool_of_format_1_still_open(iad_ok):
    stored = FORMAT_1.with_name("format-1-masks")
    iad_ok("report", stored, "--to", "out")
    assert Path("out/propagation.csv").read_text() == (stored / "propagation.csv").read_text()
    iad_ok("propagate", f"pool={stored / 'pool.parquet'}", "hydra.run.dir=again")
    assert set(pd.read_csv("again/results.csv").pool) == set(
        pd.read_csv(stored / "results.csv").pool
    )


def test_a_retraining_and_its_detector_of_format_1_still_open(iad_ok, voc2007, dinov2, tmp_path):
    stored = FORMAT_1.with_name("format-1-retraining")
    iad_ok("report", stored, "--to", "out")
    assert Path("out/retraining.csv").read_text() == (stored / "retraining.csv").read_text()
    copy_sample(voc2007, tmp_path / "data", 8)
    detector = "detector=light", f"detector.checkpoint={stored / 'detector.safetensors'}"
    accepted = experiment("dataset.path=data", *detector).detection.table.first_accepted(0.3)
    assert accepted.sum() == pytest.approx(6, abs=1)  # of 13; processors round differently


@pytest.mark.parametrize(
    ("kind", "figures"),
    [
        ("boxes", {"finished": 50, "drawn": 36, "verified": 13, "learnt_from_batches": 1}),
        ("masks", {"answered": 43, "accepted": 20, "waiting": 10}),
    ],
)
def test_campaigns_of_format_1_still_open_and_go_on(iad_ok, tmp_path, kind, figures):
    stored = FORMAT_1.with_name("format-1-campaigns")
    folder = shutil.copytree(stored / kind, tmp_path / kind)
    assert json.loads(iad_ok("campaign", "status", kind, "--json")).items() >= figures.items()
    iad_ok("campaign", "export", kind, "--format=coco", "--to=out.json")
    assert Path("out.json").read_text() == (stored / f"{kind}.json").read_text()
    with open_campaign(folder) as campaign:
        dispatcher = Dispatcher(campaign)
        question = dispatcher.next(1)
        dispatcher.answer(1, question["id"], "skip", None, 1)
        assert dispatcher.next(1)["picture"] == question["preload"]
