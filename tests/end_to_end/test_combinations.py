"""Any strategy goes with any annotator and any detector."""

import json
from pathlib import Path

import pandas as pd
import pytest

from iad_cli import load_dataset
from iad_cli.agents.table import STRATEGIES

QUICK = "plus.steps=60", "retrain.batches=[25,25,50]"


@pytest.fixture
def retrain_case(case):
    return [override for override in case if not override.startswith("folds")]


def test_every_strategy_retrains_with_a_noisy_annotator_and_a_file(iad_ok, retrain_case):
    names = [*STRATEGIES.built_in, "V-hor"]
    keys = f"retrain.methods=[{','.join(names)}]", "auto_accept.precision=0.5", "annotator=noisy"
    printed = iad_ok("retrain", *retrain_case, *QUICK, *keys, "hydra.run.dir=out")
    assert "stays as it is" in printed
    pairs = len(load_dataset("truth").to_frame())
    results = pd.read_csv("out/results.csv")
    assert results.groupby("method").annotated.sum().to_dict() == dict.fromkeys(names, pairs)
    first = results[results.batch == 1].set_index("method").drawn_fraction
    assert (first["IAD-RL"], first["V1D"] < 1) == (1, True)

    summary = pd.read_csv("out/retraining.csv").set_index("method")
    assert summary.precision["V*D"] < 1
    assert 0.7 < summary.verified_iou["V1D"] < 0.95
    assert len(pd.read_csv("out/auto_accept.csv")) == 2
    drawn = load_dataset("out/boxes/d.json").to_frame()
    assert not drawn.x0.equals(load_dataset("truth").to_frame().x0)


def test_with_a_fixed_detector_a_fixed_strategy_takes_the_time_that_it_does_in_a_run(
    iad_ok, case, retrain_case
):
    iad_ok(
        "retrain",
        *retrain_case,
        "retrain.methods=[V2D,V-hor]",
        "retrain.rounds=2",
        "hydra.run.dir=a",
    )
    iad_ok("simulate-dialogs", *case, "strategies=[V2D]", "hydra.run.dir=b")
    expected = pd.read_parquet("b/episodes.parquet").seconds.mean()
    assert pd.read_csv("a/retraining.csv").seconds_per_box.tolist() == pytest.approx(
        [expected] * 2, abs=1e-4
    )
    rows = pd.read_csv("a/results.csv")
    dialogs = rows.loc[:, "X":].mul(rows.annotated, axis=0).groupby(rows.method).sum().round()
    assert dialogs.loc["V2D"].tolist() == dialogs.loc["V-hor"].tolist()


def test_a_plan_takes_a_list_and_its_advice_has_the_wider_interval(iad, iad_ok, case):
    job = "plan.pairs=36000", "plan.alphas=[]", "annotator=noisy", "hydra.run.dir=plan"
    iad_ok("plan", *case, *job, "strategies=[V1D,V2D,Adjust,IAD-Prob]")
    plan = json.loads(Path("plan/plan.json").read_text())
    rows, advice = pd.DataFrame(plan["estimates"]).set_index("strategy"), plan["recommendation"]
    assert rows.index.tolist() == ["V1D", "V2D", "Adjust", "IAD-Prob"]
    row = rows.loc[advice["strategy"]]
    assert advice["hours_low"] < row.hours_low < row.hours_high < advice["hours_high"]
    assert advice["hours_saved"] == pytest.approx(rows.hours[advice["best_fixed"]] - row.hours)
    assert "nobody can follow it" in iad("plan", *case, *job, "strategies=[D,lower bound]")[1]


def test_only_an_untrained_detector_can_be_trained(iad, retrain_case):
    assert "Use fewshot, light, fasterrcnn or a" in iad("train-detector", *retrain_case)[1]
    assert "a trainable detector" in iad("retrain", *retrain_case, "retrain.switch_to=weak")[1]
