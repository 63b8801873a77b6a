"""The files that a paper can cite: every episode, the folds, the comparisons and the curves."""

from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

LISTED = "strategies=[D,V1D,IAD-Plus]", "plus.steps=60"


def test_the_episodes_add_up_to_the_results_and_the_comparisons(iad_ok, case):
    printed = iad_ok("run", *case, *LISTED, "annotator=noisy", "hydra.run.dir=out")
    results, episodes = pd.read_csv("out/results.csv"), pd.read_parquet("out/episodes.parquet")
    assert results.strategy.tolist() == ["D", "V1D", "IAD-Plus"] * 3
    assert ",".join(episodes) == "fold,strategy,image,class,verifications,drawn,seconds,iou"

    groups, rows = episodes.groupby(["fold", "strategy"]), results.set_index(["fold", "strategy"])
    means = groups[["seconds", "verifications", "drawn", "iou"]].mean().loc[rows.index]
    assert means.to_numpy() == pytest.approx(rows.loc[:, "seconds_per_box":"mean_iou"], abs=1e-6)
    assert groups.size().loc[rows.index].tolist() == rows.episodes.tolist()

    folds = pd.read_csv("out/folds.csv", index_col="image").fold
    assert folds.value_counts().tolist() == [20] * 3
    assert (episodes.image.map(folds) != episodes.fold).all()

    (comparison,) = pd.read_csv("out/comparisons.csv").to_dict("records")
    seconds = episodes.groupby("strategy").seconds.mean()
    assert list(comparison) == ["strategy", "baseline", "difference", "low", "high"]
    assert (comparison["strategy"], comparison["baseline"]) == ("IAD-Plus", "V1D")
    assert comparison["difference"] == pytest.approx(seconds["IAD-Plus"] - seconds["V1D"], abs=1e-6)
    assert comparison["low"] < comparison["difference"] < comparison["high"]
    assert "against V1D" in printed
    assert "no error bar" in Path("out/table1.md").read_text()

    curves = pd.read_csv("out/learning_curves.csv")
    assert (set(curves.strategy), curves.step.max()) == ({"IAD-Plus"}, 60)
    assert Image.open("out/learning_curves.png").width > 300


def test_with_no_fixed_strategy_listed_the_baseline_is_the_best_of_all_five(iad_ok, case):
    iad_ok("simulate-dialogs", *case, "strategies=fixed", "hydra.run.dir=fixed")
    iad_ok("simulate-dialogs", *case, "strategies=[IAD-Prob]", "hydra.run.dir=out")
    fixed = pd.read_parquet("fixed/episodes.parquet").query("strategy != 'lower bound'")
    best = fixed.groupby("strategy").seconds.mean().idxmin()
    assert pd.read_csv("out/comparisons.csv").baseline.tolist() == [best]
    assert pd.read_csv("fixed/comparisons.csv").empty


@pytest.mark.parametrize(
    ("key", "written", "told"),
    [("null", False, True), ("false", False, False), ("true", True, False)],
)
def test_a_large_run_leaves_the_episodes_out_and_says_so(
    iad_ok, case, monkeypatch, key, written, told
):
    arguments = "simulate-dialogs", *case, "strategies=fixed", "hydra.run.dir=out"
    iad_ok(*arguments)
    monkeypatch.setattr("iad_cli.experiments.table.experiment.MAX_EPISODES", 100)
    assert ("episodes=true writes it" in iad_ok(*arguments, f"episodes={key}")) == told
    assert Path("out/episodes.parquet").exists() == written
