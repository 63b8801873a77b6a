import re
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import iad_cli
from iad_cli.config import load_settings
from iad_cli.dialogs.plans import PLUS, PROB, RL
from iad_cli.reporting.groups import flatten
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
