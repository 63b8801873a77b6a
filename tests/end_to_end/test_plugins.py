"""The package in docs/extending.md is installed, and its parts are used in every command."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import iad_cli
from iad_cli.core import registry
from iad_cli.datasets.load import DatasetSettings, load_dataset
from scripts.trials.simulated_client import Client, Simulated, serving
from tests.generated import write, write_image

PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text()
FROM_PYTHON, *MODULE = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = tmp_path_factory.mktemp("plugin")
    write(root / "source/pyproject.toml", re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1])
    write(root / "source/iad_mine.py", "\n\n".join(MODULE))
    install = (
        "install",
        "--quiet",
        "--no-index",
        "--no-build-isolation",
        f"--target={root / 'site'}",
    )
    subprocess.run([sys.executable, "-m", "pip", *install, root / "source"], check=True)
    return root / "site"


@pytest.fixture
def installed(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.setattr(registry, "_installed", registry._installed.__wrapped__)  # look afresh


@pytest.fixture
def photos(case, installed, iad_ok, tmp_path):
    """Give the generated dataset images, and write it in the plug-in's format."""
    for number in range(60):
        write_image(tmp_path / f"images/{number:06d}.jpg")
    iad_ok("export", "--format=jsonl", "--to=truth.jsonl", "dataset.path=truth")
    return "dataset.path=truth.jsonl", "dataset.images=images", "detector=grid", "alpha=0.4"


def seconds(folder):
    return pd.read_csv(f"{folder}/results.csv").groupby("strategy").seconds_per_box.mean()


def test_its_strategies_and_annotator_serve_a_run_and_a_plan(installed, iad, iad_ok, case):
    listed = "strategies=[D,V*D,IAD-Prob,mine,cutoff]"
    printed = iad_ok("run", *case, listed, "mine.score=0", "hydra.run.dir=a")
    assert seconds("a")["mine"] == seconds("a")["V*D"] > seconds("a")["cutoff"]
    assert pd.read_csv("a/comparisons.csv").strategy.tolist() == ["IAD-Prob", "mine", "cutoff"]
    assert "The agents of cutoff are not stored" in printed
    assert json.loads(Path("a/run.json").read_text())["settings"]["mine"] == {"score": 0}

    strict = "annotator=strict", "annotator.small_pixels=1e9"
    iad_ok("simulate-dialogs", *case, listed, *strict, "hydra.run.dir=b")
    iad_ok("simulate-dialogs", *case, listed, "alpha=0.8", "series.nms=0.7", "hydra.run.dir=c")
    assert seconds("b")["V*D"] == seconds("c")["V*D"] > seconds("a")["V*D"]

    assert "cutoff" in iad_ok("plan", *case, listed, "plan.pairs=100", "plan.alphas=[]")
    assert "IAD-Auto, cutoff, mine," in iad("run", "strategies=[D,yours]")[1]
    assert "mine.score=-1 is not valid" in iad("run", listed, "mine.score=-1")[1]


def test_its_keys_can_be_swept(installed, iad_ok, case):
    iad_ok("run", "-m", *case, "strategies=[D,mine]", "mine.score=0.2,2", "hydra.sweep.dir=out")
    table = pd.read_csv("out/table1.csv", index_col="strategy")
    assert table.loc["mine", "fast draw, found, alpha 0.7, mine.score=2.0"] == 7


def test_its_format_and_detector_serve_a_run_and_retraining(photos, iad_ok):
    ours, theirs = (iad_cli.load_dataset(path).to_frame() for path in ("truth.jsonl", "truth"))
    assert ours.equals(theirs)
    iad_ok("detect", *photos, "detector.steps=3", "hydra.run.dir=found")
    first = pd.read_parquet("found/proposals.parquet").iloc[0]
    assert (first.x0.tolist(), first.y1.tolist()) == ([0, 8, 16], [80, 73.6, 67.2])

    iad_ok("retrain", *photos, "retrain.methods=[mine,cutoff]", "hydra.run.dir=out")
    summary = pd.read_csv("out/retraining.csv").set_index("method")
    assert summary.index.tolist() == ["mine", "cutoff"]
    assert summary.drawn_fraction.between(0.01, 0.99).all()


@pytest.mark.parametrize("strategy", ["mine", "cutoff"])
def test_its_strategies_serve_a_campaign_which_outlives_it(
    photos, iad_ok, tmp_path, monkeypatch, strategy
):
    files = "--images=images", "--labels=truth.jsonl", "retrain.batches=[50,50]", "series.nms=1"
    iad_ok("campaign", "init", "job", *files, *photos[2:], f"campaign.strategy={strategy}")
    reply, shown = Simulated(load_dataset(DatasetSettings("truth")), 0.4), set()
    with serving(tmp_path / "job") as port:
        client, deadline = Client.join(port, "simulated"), time.monotonic() + 120
        question = client.post("question")
        while question["kind"] == "draw":  # a trainer's first batch
            question = client.post("answer", reply(question))
        while strategy == "cutoff" and not Path("job/learnt.safetensors").exists():
            assert time.monotonic() < deadline
            time.sleep(0.1)
    with serving(tmp_path / "job") as port:
        client = Client.join(port, "simulated")
        question = client.post("question")
        while question["kind"] != "done":
            shown |= {question["box"][0]} if question["box"] else set()
            question = client.post("answer", reply(question))
    # Had it not learnt, the campaign would verify only the whole image, whose x0 is 0.
    assert (shown == {0, 8}) if strategy == "mine" else (shown > {0, 8})

    iad_ok("campaign", "export", "job", "--format=jsonl", "--to=out.jsonl")
    assert set(pd.read_json("out.jsonl", lines=True).source) >= {"drawn", "verified"}
    monkeypatch.setattr(registry, "_installed", lambda group: {})
    assert json.loads(iad_ok("campaign", "status", "job", "--json"))["done"]


def test_a_broken_plug_in_is_named_and_hinders_no_other_run(iad, iad_ok, case, monkeypatch):
    def points(group):
        return {
            "gone": [registry.EntryPoint("gone", "no_such_module:x", group)],
            "odd": [registry.EntryPoint("odd", "math:pi", group)],
        }

    monkeypatch.setattr(registry, "_installed", points)
    iad_ok("simulate-dialogs", *case, "strategies=fixed")
    assert "No module named 'no_such_module'" in iad("run", "strategies=[gone]")[1]
    assert "with a method choose" in iad("run", "strategies=[odd]")[1]
    assert "subclass of iad_cli.extend.ImageDetector" in iad("run", "detector=odd")[1]


@pytest.mark.filterwarnings("ignore:Detections")
def test_the_example_from_python_runs(real_data, tmp_path, monkeypatch):
    voc100 = real_data / "formats" / "voc100"
    truth = iad_cli.load_dataset(voc100 / "truth/coco/instances_default.json")
    monkeypatch.chdir(tmp_path)
    truth.export("truth.json", "coco")
    found = truth.to_frame().assign(score=lambda rows: rows.index % 2 / 2 + 0.25)
    found.assign(x1=found.x1.where(found.score > 0.5, found.x0 + 1)).to_csv("detections.csv")

    names = {}
    with pytest.warns(UserWarning, match="IAD-Prob are not stored"):
        exec(FROM_PYTHON, names)
    means = names["results"].groupby("strategy", sort=False).seconds_per_box.mean()
    assert means.index.tolist() == ["D", "V1D", "IAD-Prob", "LargeOnly"]
    assert means["V1D"] < means["LargeOnly"] < 7
    from_file = "dataset.path=truth.json", "detector=file", "detector.path=detections.csv"
    same = iad_cli.run_experiment(*from_file, "alpha=0.5", "strategies=[V1D]")
    assert same.seconds_per_box.mean() == pytest.approx(means["V1D"])
    record = json.loads(Path("run/run.json").read_text())["settings"]
    assert record["prob"]["classifier"] == "HistGradientBoostingClassifier(max_iter=20)"
