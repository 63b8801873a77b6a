"""IAD-Plus, IAD-Auto, the annotator models and `iad plan`, as commands."""

import json

import numpy as np
import pandas as pd
import pytest

from iad_cli import load_agent, run_experiment

QUICK = "plus.steps=100"

pytestmark = pytest.mark.filterwarnings("ignore:Detections with no area")


def test_all_strategies_leave_the_papers_rows_as_they_are(case):
    paper, every = run_experiment(*case), run_experiment(*case, QUICK, "strategies=all")
    assert set(every.strategy) - set(paper.strategy) == {"Adjust", "IAD-Plus", "any-order oracle"}
    assert every[every.strategy.isin(paper.strategy)].reset_index(drop=True).equals(paper)
    seconds = every.pivot(index="fold", columns="strategy", values="seconds_per_box")
    assert seconds.min(axis=1).equals(seconds["any-order oracle"])


def test_a_noisy_annotator_with_every_fault_at_zero_gives_the_noiseless_rows(case, tmp_path):
    keys = "uncertainty draw_error time_spread action_switch_seconds class_switch_seconds"
    zeros = [f"annotator.{key}=0" for key in keys.split()]
    exact, noisy, zeroed = (
        run_experiment(*case, QUICK, "strategies=all", *own)
        for own in ([], ["annotator=noisy"], ["annotator=noisy", *zeros, f"cache_dir={tmp_path}/2"])
    )
    assert zeroed.equals(exact)
    assert (exact.precision == 1).all()
    assert noisy[noisy.strategy == "V*D"].precision.max() < 1


def test_auto_accept_on_real_proposals(iad_ok, tmp_path):
    settings = "scenario=strong_fast alpha=0.5 strategies=fixed folds=3 plus.steps=300"
    iad_ok("run", *settings.split(), "auto_accept.precision=0.95", "hydra.run.dir=run")
    results = pd.read_csv(tmp_path / "run/results.csv").set_index("strategy").loc["IAD-Auto"]
    audits = pd.read_csv(tmp_path / "run/auto_accept.csv")
    assert results.seconds_per_box.max() < 1
    assert (audits.precision >= 0.95).all()
    questions = (results.verifications_per_box * results.episodes).to_numpy()
    assert (questions > audits.audited).all()
    assert "precision of IAD-Auto" in (tmp_path / "run/table1.md").read_text()


def test_a_plan_scales_the_pilots_times_and_recommends_the_fastest(iad_ok, case, tmp_path):
    job = "plan.pairs=36000", "plan.hourly_rate=20", "plan.alphas=[0.5]", "hydra.run.dir=plan"
    output = iad_ok("plan", *case, QUICK, *job)
    plan = json.loads((tmp_path / "plan/plan.json").read_text())
    rows = pd.DataFrame(plan["estimates"]).set_index(["alpha", "strategy"])
    assert rows.loc[(0.7, "D"), ["hours_low", "hours_high", "cost"]].tolist() == [70, 70, 1400]
    v1d = run_experiment(*case, "strategies=fixed").query("strategy == 'V1D'")
    seconds = np.average(v1d.seconds_per_box, weights=v1d.episodes)
    assert rows.hours[0.7, "V1D"] == pytest.approx(10 * seconds)
    assert rows.hours.between(rows.hours_low, rows.hours_high).all()
    assert rows.hours[0.7, plan["recommendation"]["strategy"]] == pytest.approx(
        min(rows.hours[0.7])
    )
    assert plan["recommendation"]["text"] in output
    assert (tmp_path / "plan/plan.png").exists()
    agent = load_agent(tmp_path / "plan/agents/iad-plus.safetensors")
    assert agent.plan([[20, 20, 70, 60]], [0.99], "cat", (100, 80)) == [0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("plan", "plan.pairs=100000"),
        ("plan plan.pairs=10 plan.pilot_images=5", "The pilot has 5 annotated images"),
        ("plan plan.pairs=10 plan.alphas=[70]", "plan.alphas"),
        ("plan plan.pairs=10 auto_accept.precision=0.9", "cannot foresee an audit"),
        ("run auto_accept.precision=95", "above 0 and below 1"),
        ("plan plan.pairs=10 strategies=[IAD-Auto]", "cannot foresee an audit"),
        ("run annotator=nosy", "Did you mean noisy?"),
        ("run annotator.uncertainty=-1", "from 0 to 1"),
    ],
)
def test_bad_settings_are_named(iad, arguments, message):
    code, output = iad(*arguments.split())
    assert code == 1
    assert message in output
