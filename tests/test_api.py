import re
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import iad_cli
from iad_cli.cli.config import load_settings
from iad_cli.dialogs.plans import PLUS, PROB, RL
from iad_cli.reporting.groups import flatten
from iad_cli.stages.proposal_table import read_table
from tests.generated import experiment

ROOT = Path(__file__).parents[1]
FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"


def test_the_documented_example_runs(real_data, tmp_path, monkeypatch, capsys):
    voc100 = real_data / "formats" / "voc100"
    shutil.copy(voc100 / "truth/coco/instances_default.json", tmp_path / "truth.json")
    shutil.copy(voc100 / "detections/coco/coco_dets.json", tmp_path / "detections.json")
    monkeypatch.chdir(tmp_path)
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    names = {}
    exec(code, names)
    assert len(names["results"]) == 80
    assert names["to_verify"][0] == 1
    assert "IAD-Prob" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("strategy", "sort"), [(PROB, False), (PROB, True), (RL, False), (PLUS, False)]
)
def test_a_saved_agent_plans_what_the_simulator_plays(case, tmp_path, strategy, sort):
    overrides = [*case, f"prob.sort={sort}", "strategies=all", "plus.steps=50"]
    with pytest.warns(UserWarning, match="no area"):
        iad_cli.run_experiment(*overrides, to=tmp_path / "run")
    agent = iad_cli.load_agent(tmp_path / f"run/agents/{strategy.lower()}-fold1.safetensors")
    run = experiment(*overrides)
    table, series = run.detection.table, run.task.series
    plan = run.trained[strategy].agents[1].plan(series)
    assert plan.verifications.any()

    for pair, label in enumerate(table.pairs.label):
        rows = np.arange(*table.proposals.offsets[pair : pair + 2])[::-1]  # in any order
        proposals = table.proposals.boxes[rows], table.proposals.scores[rows]
        asked = agent.plan(*proposals, table.pairs.classes[label].upper(), (100, 80))
        expected = plan.rows(series)[series.offsets[pair] :][: plan.verifications[pair]]
        assert rows[asked].tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("boxes", "scores", "size", "message"),
    [
        ([[1, 2, 3, 4], [1]], [1, 1], (9, 9), r"\(N, 4\) boxes"),
        ([[1, 2, 3]], [1], (9, 9), r"\(N, 4\) boxes"),
        ([[1, 2, 3, 4]], [np.nan], (9, 9), "finite"),
        ([[1, 2, 3, 4]], [1], (0, 9), "image_size"),
    ],
)
def test_bad_proposals_are_refused(boxes, scores, size, message):
    agent = iad_cli.load_agent(FORMAT_1 / "network.safetensors")
    with pytest.raises(iad_cli.IadError, match=message):
        agent.plan(boxes, scores, "cat", size)


def test_a_file_that_is_no_agent_is_named():
    with pytest.raises(iad_cli.IadError, match=r"results\.csv is missing, damaged or not"):
        iad_cli.load_agent(FORMAT_1 / "results.csv")


@pytest.mark.parametrize(
    ("name", "faint"), [("network", []), ("forest", [0, 1, 2]), ("q-network", [])]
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


def test_the_docs_name_every_key_and_public_name():
    docs = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    keys = set(iad_cli.__all__)
    for detector in (["detector=weak"], ["detector=strong"], ["detector=file", "detector.path=x"]):
        keys |= flatten(asdict(experiment(*detector).settings), without=()).keys()
    for detector in ("light", "fasterrcnn"):
        keys |= flatten(asdict(load_settings([f"detector={detector}"], "retrain")), ()).keys()
    keys |= flatten(asdict(load_settings([], "propagate")), ()).keys()
    keys |= flatten(asdict(load_settings(["plan.pairs=1"], "plan")), ()).keys()
    for name in ("campaign", "mask_campaign"):
        keys |= flatten(asdict(load_settings([], name)), ()).keys()
    assert [key for key in keys if not re.search(rf"`{re.escape(key)}[`=(.]", docs)] == []
