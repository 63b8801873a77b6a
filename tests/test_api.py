import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import iad_cli
from iad_cli import extend
from iad_cli.agents.fixed import VerifyAtMost
from iad_cli.agents.table import PROB, RL
from iad_cli.config import load_settings
from iad_cli.engine.dialogs.replay import proposals_to_verify
from iad_cli.experiments.settings import to_keys
from iad_cli.reporting.groups import flatten
from tests.generated import experiment, write_shapes

ROOT = Path(__file__).parents[1]
FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"
PYTHON_PAGE = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)


def test_the_documented_example_runs(real_data, tmp_path, monkeypatch, capsys):
    voc100 = real_data / "formats" / "voc100"
    shutil.copy(voc100 / "truth/coco/instances_default.json", tmp_path / "truth.json")
    shutil.copy(voc100 / "detections/coco/coco_dets.json", tmp_path / "detections.json")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(PYTHON_PAGE[0], names)
    assert len(names["results"]) == 80
    assert names["to_verify"][0] == 1
    assert "IAD-Prob" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("strategy", "sort"), [(PROB, False), (PROB, True), (RL, False), ("IAD-Plus", False)]
)
def test_a_saved_agent_plans_what_the_simulator_plays(case, tmp_path, strategy, sort):
    overrides = [*case, f"prob.sort={sort}", f"strategies=[{strategy}]", "plus.steps=50"]
    with pytest.warns(UserWarning, match="no area"):
        iad_cli.run_experiment(*overrides, to=tmp_path / "run")
    agent = iad_cli.load_agent(tmp_path / f"run/agents/{strategy.lower()}-fold1.safetensors")
    run = experiment(*overrides)
    table, series = run.detection.table, run.task.series
    planned = series.rows[proposals_to_verify(run.trained[strategy].folds[1].strategy, series)]
    assert len(planned)

    for pair, label in enumerate(table.pairs.label):
        rows = np.arange(*table.proposals.offsets[pair : pair + 2])[::-1]  # in any order
        proposals = table.proposals.boxes[rows], table.proposals.scores[rows]
        asked = agent.plan(*proposals, table.pairs.classes[label].upper(), (100, 80))
        expected = planned[np.isin(planned, rows)]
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
    keys = {*iad_cli.__all__, *extend.__all__}
    for detector in (["detector=weak"], ["detector=strong"], ["detector=file", "detector.path=x"]):
        keys |= flatten(to_keys(experiment(*detector).settings), without=()).keys()
    for detector in ("light", "fasterrcnn"):
        keys |= flatten(to_keys(load_settings([f"detector={detector}"], "retrain")), ()).keys()
    keys |= flatten(to_keys(load_settings([], "propagate")), ()).keys()
    keys |= flatten(to_keys(load_settings(["plan.pairs=1"], "plan")), ()).keys()
    for name in ("campaign", "mask_campaign"):
        keys |= flatten(to_keys(load_settings([], name)), ()).keys()
    keys -= {"detector.kind", "annotator.kind"}  # the keys detector and annotator set these
    assert [key for key in keys if not re.search(rf"`{re.escape(key)}[`=(.]", docs)] == []


@pytest.mark.filterwarnings("ignore:Detections with no area")
def test_any_classifier_serves_iad_prob_and_is_seeded(case):
    from sklearn.ensemble import ExtraTreesClassifier
    from sklearn.linear_model import LogisticRegression

    def seconds(*overrides, **given):
        results = iad_cli.run_experiment(*case, "strategies=[IAD-Prob]", *overrides, **given)
        return results.seconds_per_box.tolist()

    logistic = seconds(classifier=LogisticRegression(max_iter=1000))
    assert logistic == seconds("prob.classifier=logistic")
    trees = ExtraTreesClassifier(3)
    assert seconds(classifier=trees) == seconds(classifier=trees) != logistic


@pytest.mark.filterwarnings("ignore:Detections with no area")
def test_a_mapping_names_strategy_objects_and_none_is_served_from_the_cache(case):
    def drawn(most):
        results = iad_cli.run_experiment(
            *case, strategies={"mine": VerifyAtMost(most), "V1D": "V1D"}
        )
        return results.groupby("strategy").drawn_fraction.mean()

    assert drawn(0)["mine"] == 1
    assert drawn(1)["mine"] == drawn(1)["V1D"] < 1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"strategies": "D"}, "a list of names"),
        ({"strategies": [3]}, "strategies=3 is not valid"),
        ({"strategies": ["best"]}, "Choose from: D, V1D"),
        ({"strategies": {"D": VerifyAtMost(1)}}, "Two strategies have the name D"),
        ({"classifier": "svm"}, "predict_proba"),
        ({"detections": pd.DataFrame({"image": []})}, "class"),
    ],
)
def test_a_bad_argument_is_named(given, message):
    with pytest.raises(iad_cli.IadError, match=message):
        iad_cli.run_experiment(**given)


def test_the_documented_campaign_runs_with_no_server(tmp_path, monkeypatch, capsys, iad):
    truth = iad_cli.load_dataset(write_shapes(tmp_path / "photos", 3)).to_frame()
    corners = ["x0", "y0", "x1", "y1"]

    def person(question):
        assert question["path"].is_file()
        left = truth[truth.image == question["image"]].iloc[len(question["boxed"]) :]
        return (
            ("box", left[corners].iloc[0].tolist(), left["class"].iloc[0])
            if len(left)
            else ("done", None, None)
        )

    code = PYTHON_PAGE[1].replace('"blue"]', '"blue"], learn=False')
    with pytest.warns(UserWarning, match="truth.json"):
        exec(code, {"iad_cli": iad_cli, "person": person})
    assert capsys.readouterr().out == "9\n"
    assert iad_cli.load_dataset("boxes.json").to_frame()[corners].equals(truth[corners])

    with iad_cli.Campaign.open("job", learn=False) as job:
        assert job.ask("second")["kind"] == "done"
        with pytest.raises(iad_cli.IadError, match="is being served, or is open"):
            iad_cli.Campaign.open("job")
        with pytest.raises(iad_cli.IadError, match="format=tiff is not valid"):
            job.export("out", "tiff")
    assert iad("campaign", "update", "job")[0] == 0
