"""The packages in the docs are installed, and their parts are used in every command."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import iad_cli
from iad_cli import testing
from iad_cli.core import registry
from iad_cli.datasets.load import DatasetSettings, load_dataset
from iad_cli.detectors.table import detector_settings
from scripts.trials.simulated_client import Client, Simulated, serving
from tests.campaign.conftest import NO_CHECKS
from tests.campaign.tabs import Tab, hosting
from tests.generated import write, write_image, write_shapes

DOCS = Path(__file__).parents[2] / "docs"
PAGE, QUESTION_PAGE = (
    (DOCS / f"{name}.md").read_text() for name in ("extending", "question-types")
)
PICK = dict(re.findall(r"`([\w/.]+)`:\n\n```\w+\n(.*?)```", QUESTION_PAGE, re.DOTALL))
FROM_PYTHON, *MODULE = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = tmp_path_factory.mktemp("plugin")
    write(root / "source/pyproject.toml", re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1])
    write(root / "source/iad_mine.py", "\n\n".join(MODULE))
    for name, text in PICK.items():
        write(root / "pick" / name, text)
    install = (
        "install",
        "--quiet",
        "--no-index",
        "--no-build-isolation",
        f"--target={root / 'site'}",
    )
    subprocess.run(
        [sys.executable, "-m", "pip", *install, root / "source", root / "pick"], check=True
    )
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
    assert "IAD-Auto, cutoff, large, mine," in iad("run", "strategies=[D,yours]")[1]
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
    iad_ok(
        "campaign", "init", "job", *files, *photos[2:], f"campaign.strategy={strategy}", NO_CHECKS
    )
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


@pytest.fixture
def blocks(installed, iad, tmp_path):
    """Write photos of blocks, and two loose detections on each. Return the dataset."""
    truth = iad_cli.load_dataset(write_shapes(tmp_path / "photos", 14)).to_frame()
    found = pd.concat([truth, truth], ignore_index=True).assign(score=0.6)
    found[["x0", "x1"]] += np.repeat([[3], [-3]], len(truth), axis=0)
    found.loc[::3, "y1"] += 14
    found.to_csv("found.csv", index=False)
    return load_dataset(DatasetSettings("photos/truth.json"))


def test_every_documented_part_passes_its_check(installed):
    import iad_mine
    from iad_pick.pick import Pick

    for agent in (iad_mine.Confident, iad_mine.BestCutoff, iad_mine.LargestFirst):
        testing.check_agent(agent)
    testing.check_detector(iad_mine.Grid, steps=2)
    testing.check_detector(iad_mine.Colours)
    testing.check_annotator(iad_mine.Strict)
    testing.check_format(iad_mine.JSON_LINES)
    testing.check_question_type(Pick)
    assert sum(text.count("\n") for text in PICK.values()) <= 100


def test_its_agents_detector_and_annotator_serve_every_object(blocks, iad, iad_ok):
    given = "every-object", "dataset.path=photos/truth.json", "detector=colours"
    methods = "methods=[draw-all,IAD,mine,cutoff,large]"
    iad_ok(*given, methods, "mine.score=2", "questions=[verify,draw]", "hydra.run.dir=a")
    rows = pd.read_csv("a/results.csv", index_col="method")
    assert (rows[["precision", "recall"]] == 1).all(axis=None)
    assert (
        rows.seconds["mine"]
        == rows.seconds["draw-all"]
        > 1.5 * rows.seconds[["IAD", "cutoff", "large"]].max()
    )
    assert "| large" in Path("a/every_object.md").read_text()
    assert "a strategy for image-class pairs" in iad("run", "strategies=[large]")[1]

    from iad_mine import Confident

    keys = "detector=colours", "annotator=strict", "alpha=0.95", "annotator.small_pixels=1e9"
    keys += ("questions=[verify,draw]",)
    truth = iad_cli.load_dataset("photos/truth.json")
    strict = iad_cli.run_every_object(*keys, dataset=truth, methods={"all": Confident(0)}, to="b")
    assert (strict.method.tolist(), strict.drawn[0], strict.verifications[0] > 20) == (
        ["all"],
        36,
        True,
    )
    assert Path("b/boxes/all.json").exists()


def test_its_annotator_judges_masks(installed, iad_ok):
    iad_ok(
        "propagate",
        "annotator=strict",
        "annotator.small_pixels=1e9",
        "budget.questions=300",
        "hydra.run.dir=a",
    )
    iad_ok("propagate", "k_iou=0.85", "budget.questions=300", "hydra.run.dir=b")
    strict, plain = (pd.read_csv(f"{run}/results.csv", index_col="method") for run in "ab")
    assert (
        strict.accepted["verify-each"]
        == plain.accepted["verify-each"]
        < strict.questions["verify-each"]
    )


@pytest.mark.filterwarnings("ignore:Files that")
def test_its_agent_and_detector_serve_a_campaign_from_python(blocks, iad, iad_ok, monkeypatch):
    keys = "detector=colours", "campaign.strategy=cutoff", NO_CHECKS
    person = Simulated(blocks, 0.7)
    with iad_cli.Campaign.create("job", *keys, images="photos", objects=["red", "blue"]) as job:
        question = job.ask("first")
        while question["kind"] != "done":
            reply = person(question)
            drawn = {"box": reply.get("box"), "label": reply.get("class")}
            question = job.answer(
                "first", question, reply["answer"], seconds=reply["seconds"], **drawn
            )
        assert (job.status()["boxes"], job.status()["verified"] > 24) == (36, True)
        job.export("out", "yolo", split=(50, 50))
    assert "Its mAP at IoU 0.5 on val is 1.000" in Path("out/DETECTOR.md").read_text()
    with pytest.raises(iad_cli.IadError, match="has been closed"):
        job.status()

    monkeypatch.setattr(registry, "_installed", lambda group: {})
    assert json.loads(iad_ok("campaign", "status", "job", "--json"))["boxes"] == 36
    iad_ok("campaign", "export", "job", "--format=csv", "--to=out.csv", "--no-detector")
    write_image(Path("photos/new.jpg"))
    assert "plug-in detector=colours, which is not installed" in iad("campaign", "update", "job")[1]


def test_two_detectors_of_one_package_share_no_cache_entry(blocks, iad_ok, monkeypatch):
    installed = registry._installed

    def points(group):
        twin = registry.EntryPoint("twin", "iad_mine:Colours", group)
        return installed(group) | ({"twin": [twin]} if group == "iad.detectors" else {})

    monkeypatch.setattr(registry, "_installed", points)
    for name in ("colours", "twin"):
        keys = "dataset.path=photos/truth.json", f"detector={name}", "methods=[IAD]"
        assert iad_cli.run_every_object(*keys).recall.item() == 1


def test_its_question_is_asked_in_the_simulator(blocks, iad_ok, monkeypatch):
    quick = detector_settings("colours")  # it learns in the place of the few-shot detector
    monkeypatch.setattr(
        "iad_cli.experiments.every_object.settings.detector_settings", lambda *_: quick
    )
    given = (
        "dataset.path=photos/truth.json",
        "detector=file",
        "detector.path=found.csv",
        "methods=[IAD]",
    )
    iad_ok("every-object", *given, "questions=[pick,draw]", "hydra.run.dir=run")
    row = pd.read_csv("run/results.csv").iloc[0]
    picks = (row.seconds - 7 * row.drawn - 1.8 * row.images) / (1.3 * 1.8)
    assert (picks, row.precision, row.recall) == (pytest.approx(round(picks)), 1, 1)
    assert picks >= row.objects - row.drawn > 5  # later, the detector has one box an object


def test_its_question_is_asked_in_a_browser(blocks, browser, iad_ok, monkeypatch, tmp_path):
    files = "--images=photos", "--objects=red,blue", "--detections=found.csv"
    iad_ok("campaign", "init", "job", *files, "questions=[verify,pick,draw]")
    with hosting(tmp_path / "job") as port:
        tab = Tab.join(browser, port)
        first, second = (each["box"] for each in tab.question()["proposals"])
        assert "Which box fits one" in tab.page.inner_text("#prompt")
        assert tab.page.locator("#stage rect.asked, #stage rect.unasked").count() == 2
        tab.press("d")
        assert tab.question()["boxed"] == [second]
        tab.press("u")
        tab.press("1")
        assert (tab.question()["boxed"], tab.faults) == ([first], [])
    monkeypatch.setattr(registry, "_installed", lambda group: {})
    assert json.loads(iad_ok("campaign", "status", "job", "--json"))["verified"] == 1
