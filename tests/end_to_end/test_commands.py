import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from iad_cli.agents.agent_file import read_agent

HEADER = (
    "dataset,detector,scenario,alpha,verify_seconds,draw_seconds,seed,fold,strategy,"
    "episodes,seconds_per_box,verifications_per_box,drawn_fraction,mean_iou,precision"
)
ROWS = ["D", "V1D", "V2D", "V3D", "V*D", "IAD-Prob", "IAD-RL", "lower bound"]


def test_a_run_writes_results_agents_and_a_report(iad_ok, case):
    output = iad_ok("run", *case, "seed=3", "hydra.run.dir=out")
    assert all(row in output for row in ROWS)
    assert Path("out/results.csv").read_text().splitlines()[0] == HEADER
    results = pd.read_csv("out/results.csv")
    assert results.strategy.tolist() == ROWS * 3
    assert set(results.detector) == {"found"}
    spent = results.verifications_per_box * 1.8 + results.drawn_fraction * 7
    assert results.seconds_per_box.tolist() == pytest.approx(spent.tolist(), abs=1e-4)

    record = json.loads(Path("out/run.json").read_text())
    assert (record["kind"], record["format_version"]) == ("dialogs", 1)
    assert record["settings"]["seed"] == 3
    assert "torch" in record["versions"]
    assert read_agent(Path("out/agents/iad-rl-fold2.safetensors")).classes == ["cat", "dog"]
    assert Image.open("out/calibration.png").width > 300


def test_the_seed_alone_decides_the_results(iad_ok, case):
    def results(name, seed):
        iad_ok("simulate-dialogs", *case, f"seed={seed}", f"cache_dir={name}", "hydra.run.dir=out")
        return Path("out/results.csv").read_bytes(), pd.read_csv("out/results.csv").seconds_per_box

    first, again, other = results("a", 0), results("b", 0), results("c", 1)
    assert first[0] == again[0]
    assert not first[1].equals(other[1])


def test_each_stage_is_a_command_whose_work_a_run_reuses(iad_ok, case, tmp_path):
    def entries():
        manifests = (tmp_path / "cache").glob("*/*/manifest.json")
        return {(file.parts[-3], file.stat().st_mtime_ns) for file in manifests}

    made = set()
    for stage in ("detect", "featurize", "train-prob", "train-rl", "simulate-dialogs"):
        iad_ok(stage, *case)
        assert [name for name, _ in entries() - made] == [stage]
        made = entries()
    iad_ok("run", *case)
    assert entries() == made


def test_a_sweep_is_reported_as_one_table(iad_ok, case):
    sweep = ["alpha=0.5,0.7", "-m", "scenario=weak_fast,weak_slow", "hydra.sweep.dir=out"]
    iad_ok("simulate-dialogs", *case, "strategies=fixed", *sweep)
    iad_ok("report", "out", "--to", "report")
    table = pd.read_csv("report/table1.csv", index_col="strategy")
    names = [f"{d} draw, found, alpha {a}" for d in ("slow", "fast") for a in (0.7, 0.5)]
    assert table.columns[::3].tolist() == names
    assert table.loc["D", names].tolist() == [25.5, 25.5, 7, 7]


def test_a_sweep_goes_on_past_a_failed_job_and_names_it(iad, case):
    code, output = iad("run", "-m", *case, "strategies=fixed", "folds=99,3", "hydra.sweep.dir=out")
    assert code == 1
    assert "folds=99 is not valid: it must be at most the number of annotated images, 60" in output
    (missing,) = [s for s in Path("out/table1.md").read_text().splitlines() if "Missing" in s]
    assert "folds=99" in missing
    assert Path("out/1/results.csv").exists()


def test_a_sweeps_report_leaves_out_an_earlier_sweep_in_its_folder(iad_ok, case):
    for alphas in ("0.5,0.6,0.9", "0.7,0.8"):
        iad_ok("run", "-m", *case, "strategies=fixed", f"alpha={alphas}", "hydra.sweep.dir=out")
    assert [name[-3:] for name in pd.read_csv("out/table1.csv").columns[1::3]] == ["0.8", "0.7"]


def test_seeds_are_pooled_however_the_path_is_spelt(iad_ok, case):
    iad_ok("simulate-dialogs", *case, "strategies=fixed")
    paths = "dataset.path=./truth", "detector.path=found"
    iad_ok("simulate-dialogs", *case, *paths, "strategies=fixed", "seed=1")
    iad_ok("report", "outputs")
    assert "all seeds (0, 1)" in Path("outputs/table1.md").read_text()


def test_a_second_run_in_one_folder_leaves_nothing_of_the_first(iad_ok, case):
    iad_ok("run", *case, "hydra.run.dir=out")
    iad_ok("run", *case, "strategies=fixed", "hydra.run.dir=out")
    assert not [*Path("out").glob("calibration.*"), *Path("out/agents").iterdir()]


def test_awkward_paths_and_names_need_no_quotes(iad_ok, case, tmp_path):
    folder = (tmp_path / "truth").rename(tmp_path / "données (1), it's [new]")
    rest = ["detector.name=000012", "strategies=fixed", "hydra.run.dir=my runs/a (1)"]
    iad_ok("simulate-dialogs", *case, f"dataset.path={folder}", *rest)
    results = pd.read_csv("my runs/a (1)/results.csv", dtype=str)
    assert (results.dataset[0], results.detector[0]) == (folder.name, "000012")


def test_the_default_run_uses_the_shipped_proposals_and_says_so(iad_ok):
    output = iad_ok("run", "scenario=strong_fast", "strategies=fixed", "hydra.run.dir=out")
    assert "shipped with iad, made with facebook/detr-resnet-50" in output
    assert pd.read_csv("out/results.csv").query("strategy == 'D'").episodes.sum() == 9 * 7913
    assert "(3.45)" in Path("out/table1.md").read_text()


def test_dialogs_are_pictured_where_images_are_at_hand(iad_ok, voc2007):
    quick = ["prob.classifier=logistic", "rl.min_iterations=1", "rl.max_iterations=1"]
    iad_ok("run", *quick, f"dataset.images={voc2007 / 'JPEGImages'}", "hydra.run.dir=out")
    examples = json.loads(Path("out/examples.json").read_text())
    assert {(len(e["boxes"]), e["drawn"]) for e in examples} >= {(1, False), (1, True)}
    assert Image.open("out/dialogs.jpg").width > 700


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["run", "alpah=0.7"], ["'alpah'", "Did you mean alpha?", "alpha, verify_seconds"]),
        (["run", "+alpah=0.7"], ["'alpah'"]),
        (["run", "prob.clasifier=mlp"], ["Did you mean prob.classifier?", "prob.sort"]),
        (["run", "alpha=7"], ["alpha=7", "above 0 and at most 1"]),
        (["run", "alpha=nan"], ["alpha=nan"]),
        (["run", "alpha=high"], ["alpha=high", "valid number"]),
        (["run", "alpha"], ["key=value"]),
        (["run", "alpha=0.5,0.7"], ["Add -m"]),
        (["run", "-m", "alpha=0.5,7"], ["alpha=7"]),
        (["run", "scenario=fast"], ["scenario=fast", "strong_fast, strong_slow, weak_fast"]),
        (["run", "detector=yolo"], ["file, light, onnx, strong, weak"]),
        (["run", "strategies=best"], ["paper, fixed, all"]),
        (["run", "strategies=[D,best]"], ["strategies=best", "D, V1D", "IAD-Plus", "lower bound"]),
        (["run", "strategies=[D,D]"], ["without repeats"]),
        (["run", "strategies=[]"], ["one name or more"]),
        (["run", "strategies=[IAD-Auto]"], ["auto_accept.precision", "such as 0.95"]),
        (["run", "device=gpu"], ["cpu, cuda, cuda:N or mps"]),
        (["run", "detector.kind=strong"], ["no key 'detector.kind'"]),
        (["run", "prob.units=[5,0]"], ["prob.units=0", "1 or more"]),
        (["run", "prob.classifier=svm"], ["mlp, logistic, forest"]),
        (["run", "draw_seconds=0"], ["draw_seconds=0", "above 0"]),
        (["run", "dataset.path=nowhere"], ["dataset.path=nowhere does not exist", "VOC2007"]),
        (["run", "dataset.images=nowhere"], ["dataset.images=nowhere does not exist"]),
        (["run", "detector=file"], ["detector.path"]),
        (["run", "detector.path=x"], ["detector=file"]),
        (["run", "detector=file", "detector.path=."], ["needs dataset.path"]),
        (["run", "detector.grid=20"], ["detector.grid", "dataset.download=true"]),
        (["report", "nowhere"], ["nowhere is not a folder"]),
        (["report", "."], ["no results.csv"]),
    ],
)
def test_a_slip_gets_a_short_message(iad, arguments, named):
    code, output = iad(*arguments)
    assert code == 1
    assert [part for part in named if part not in output] == []
    assert len(output.splitlines()) == 1


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [(["--help"], ["numpy", "hydra", "torch"]), (["report", "out"], ["torch", "transformers"])],
)
def test_light_commands_load_no_heavy_library(iad_ok, case, arguments, absent):
    iad_ok("simulate-dialogs", *case, "strategies=fixed", "hydra.run.dir=out")
    command = [sys.executable, "-X", "importtime", "-m", "iad_cli", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in loaded
    assert not loaded & set(absent)
