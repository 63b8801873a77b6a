import os
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from iad_cli.core.errors import IadError
from iad_cli.reporting import markup
from iad_cli.reporting.columns import group_runs
from iad_cli.reporting.report import write_report
from iad_cli.reporting.runs import COMPARISON_COLUMNS, RESULT_COLUMNS, Run, read_run, write_run
from iad_cli.reporting.store import find_stored
from iad_cli.reporting.table1 import build_table

SECONDS = {"D": [7, 7], "V1D": [4, 6], "IAD-Prob": [4.5, 4.5], "lower bound": [3, 3]}


def made_up_run(folder="", seconds=SECONDS, settings=None, inputs="same", **stated):
    labels = {"dataset": "VOC2007-trainval", "detector": "weak", "scenario": "weak_fast"}
    labels |= {"alpha": 0.7, "verify_seconds": 1.8, "draw_seconds": 7.0, "seed": 0, **stated}
    rows = [
        [*labels.values(), fold, strategy, 90, float(time), 1.0, 0.4, 0.9, 1.0]
        for strategy, times in seconds.items()
        for fold, time in enumerate(times)
    ]
    return Run(
        Path(folder), settings or {}, inputs, "", pd.DataFrame(rows, columns=[*RESULT_COLUMNS])
    )


def write_plain_run(run):
    write_run(run, pd.DataFrame({"image": ["a"], "fold": [0]}), None, None)


def find_runs(folders):
    return [read_run(stored) for stored in find_stored(folders)]


def table_of(*runs):
    return build_table(group_runs(runs), [])


def test_markdown_marks_the_best_and_sets_the_paper_beside_ours():
    lines = markup.markdown(table_of(made_up_run())).splitlines()
    assert lines[2:8] == [
        "| D | 7.00 ± 0.00 (7.00) |",
        "| V1D | **5.00 ± 1.00** (7.62) |",
        "| IAD-Prob | <mark>4.50 ± 0.00</mark> ★ (6.81) |",
        "| lower bound | 3.00 ± 0.00 (5.99) |",
        "| first proposal accepted | 60% (17%) |",
        "| gap closed by IAD-Prob | 25% (19%) |",
    ]


def test_latex_marks_the_best_and_joins_equal_headings():
    text = markup.latex(table_of(made_up_run(), made_up_run(alpha=0.5)))
    assert r"Detector & \multicolumn{2}{c}{weak} \\" in text
    assert r"V1D & \textbf{5.00 $\pm$ 1.00} (7.62) & \textbf{5.00 $\pm$ 1.00} (6.05) \\" in text
    assert r"\cellcolor{yellow!50}4.50" in text


@pytest.mark.parametrize("stated", [{"dataset": "mine"}, {"verify_seconds": 2.0}, {"alpha": 0.6}])
def test_the_paper_is_quoted_only_for_its_own_experiment(stated):
    assert group_runs([made_up_run(**stated)])[0].paper == {}


def test_seeds_are_pooled_and_a_repeated_run_counts_once():
    other_seed = made_up_run(seconds={"V1D": [8, 8]}, seed=1)
    (column,) = group_runs([made_up_run(), made_up_run(), other_seed])
    assert column.seconds["V1D"] == 6.5


def test_a_strategy_that_lacks_a_seed_is_named():
    table = table_of(made_up_run(), made_up_run(seconds={"D": [7], "V1D": [8]}, seed=1))
    assert table.missing[0] == "Missing from fast draw, weak, alpha 0.7: IAD-Prob at seed 1."


def test_any_other_key_that_varies_gets_columns_of_its_own():
    runs = [
        made_up_run(settings={"prob": {"classifier": name, "sort": False}, "cache_dir": name})
        for name in ("mlp", "forest")
    ]
    header = table_of(*runs).header
    assert list(header) == ["Drawing", "Detector", "alpha", "prob.classifier"]
    assert header["prob.classifier"] == ["forest", "mlp"]


def test_two_detectors_own_settings_do_not_count_as_varying():
    runs = [
        made_up_run(settings={"detector": {"model": d}}, detector=d) for d in ("strong", "weak")
    ]
    assert table_of(*runs).header == {
        "Drawing": ["fast", "fast"],
        "Detector": ["weak", "strong"],
        "alpha": ["0.7", "0.7"],
    }


def test_runs_on_a_file_that_changed_are_not_pooled():
    assert table_of(made_up_run(inputs="old"), made_up_run(inputs="new")).header["inputs"] == [
        "new",
        "old",
    ]


@pytest.mark.parametrize(
    ("name", "in_markdown", "in_latex", "in_csv"),
    [
        ("<b>x</b>", r"\<b\>x\</b\>", r"\textless{}b\textgreater{}x", ",<b>x</b>,"),
        ("=1+1", "=1+1", "=1+1", ",'=1+1,"),
        ("a_b & 50%", r"a\_b \& 50%", r"a\_b \& 50\%", ",a_b & 50%,"),
        ("[red]", r"\[red\]", "{[}red{]}", ",[red],"),
        (r"$\x|$", r"\$\\x\|\$", r"\$\textbackslash{}x\textbar{}\$", r",$\x|$,"),
        ("NA", "NA", "NA", ",NA,"),
    ],
)
def test_names_stay_text(tmp_path, iad_ok, name, in_markdown, in_latex, in_csv):
    write_plain_run(made_up_run(tmp_path, detector=name))
    assert name in iad_ok("report", tmp_path)
    assert in_markdown in (tmp_path / "table1.md").read_text()
    assert in_latex in (tmp_path / "table1.tex").read_text()
    assert in_csv in (tmp_path / "results.csv").read_text()
    assert find_runs([tmp_path])[0].results.detector[0] == name


def test_the_latest_of_two_equal_runs_counts(tmp_path):
    write_plain_run(made_up_run(tmp_path / "a", {"V1D": [1, 1]}))
    write_plain_run(made_up_run(tmp_path / "b", {"V1D": [2, 2]}))
    os.utime(tmp_path / "b" / "results.csv", (0, 0))
    assert group_runs(find_runs([tmp_path]))[0].seconds == {"V1D": 1}


def test_a_strategy_that_one_column_lacks_shows_as_missing(tmp_path):
    write_report([made_up_run(), made_up_run(seconds={"D": [7, 7]}, alpha=0.5)], [], tmp_path)
    assert "| V1D | **5.00 ± 1.00** (7.62) | n/a (6.05) |" in (tmp_path / "table1.md").read_text()


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("run.json", '"format_version": 1', '"format_version": 9', "format version 9"),
        ("run.json", "{", "", r"run\.json is damaged"),
        ("results.csv", "mean_iou", "iou", r"results\.csv .*mean_iou"),
    ],
)
def test_a_damaged_run_is_named(tmp_path, file, old, new, message):
    write_plain_run(made_up_run(tmp_path))
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    with pytest.raises(IadError, match=message):
        find_runs([tmp_path])


def compared(run, *rows):
    return replace(run, comparisons=pd.DataFrame(rows, columns=[*COMPARISON_COLUMNS]))


def test_a_lead_within_its_interval_is_marked():
    sure = compared(made_up_run(), ["IAD-Prob", "V1D", -0.5, -0.7, -0.3])
    unsure = compared(made_up_run(alpha=0.5), ["IAD-Prob", "V1D", -0.5, -1.1, 0.1])
    text = markup.markdown(table := table_of(sure, unsure))
    assert "| <mark>4.50 ± 0.00</mark> ★ (6.81) | <mark>4.50 ± 0.00 †</mark> ★ (5.86) |" in text
    assert "| seconds saved by IAD-Prob | 0.50 (0.30 to 0.70) | 0.50 (-0.10 to 1.10) † |" in text
    assert "seconds saved by IAD-Prob: low,0.3,,,-0.1,," in markup.csv(table)
    assert "†" not in markup.latex(table)


def test_a_comparison_with_a_strategy_that_is_not_the_columns_best_is_left_out():
    (column,) = group_runs([compared(made_up_run(), ["IAD-Prob", "D", -2.5, -3, -2])])
    assert column.comparisons == {}


def test_an_agent_that_asks_in_any_order_is_measured_against_the_oracle_alone():
    seconds = SECONDS | {"IAD-Plus": [4, 4], "any-order oracle": [1, 1]}
    shares = table_of(made_up_run(seconds=seconds)).sections[-1]
    assert {label: cells[0].value for label, cells in shares.items() if "gap" in label} == {
        "gap closed by IAD-Prob": 0.25,
        "gap to the oracle closed by IAD-Prob": 0.125,
        "gap to the oracle closed by IAD-Plus": 0.25,
    }
