"""These tests add formats as another package would, through stand-ins for its entry points."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from iad_cli import IadError, load_dataset
from iad_cli.datasets.formats.table_format import TableFormat
from tests.generated import coco_text, write, write_image

PARQUET = TableFormat(".parquet", pd.read_parquet, lambda rows, path: rows.to_parquet(path))
BOX = {"image": "b.jpg", "width": 100, "height": 80, "class": "dog"}
BOX |= {"x0": 10, "y0": 20, "x1": 40, "y1": 60}
READ = [["b.jpg", "dog", 10, 20, 40, 60]]


def read_json_lines(path):
    return pd.read_json(path, lines=True)


def fail(*_):
    raise ValueError("it is out of order")


def entry_point(name, plug_in):
    load = fail if plug_in is fail else lambda: plug_in
    return SimpleNamespace(value=f"other:{name}", module=__name__, load=load)


@pytest.fixture
def install(monkeypatch):
    """Return a function that installs plug-ins by name. `fail` stands for a failing import."""

    def install_plug_ins(**plug_ins):
        points = {name: [entry_point(name, plug_in)] for name, plug_in in plug_ins.items()}
        monkeypatch.setattr(
            "iad_cli.core.registry._installed", lambda group: points if "formats" in group else {}
        )

    install_plug_ins(parquet=PARQUET, lines=TableFormat(".jsonl", read_json_lines))
    return install_plug_ins


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("t.JSONL", {}), ("set/t.jsonl", {"at": "set"}), ("t.csv", {"format": "lines"})],
)
def test_ground_truth_is_read_by_suffix_or_by_name(install, truth, name, arguments):
    assert truth(name, json.dumps(BOX), **arguments) == READ


@pytest.mark.parametrize("label", ["dog", 2])
@pytest.mark.parametrize(("name", "keys"), [("d.jsonl", []), ("d.dat", ["detector.format=lines"])])
def test_a_table_with_scores_serves_as_detections(install, detect, name, keys, label):
    table = detect(name, json.dumps(BOX | {"class": label, "score": 0.5}), *keys)
    assert (table.proposals.scores.tolist(), table.iou.tolist()) == ([0.5], [1])
    with pytest.raises(IadError, match="has no column score"):
        detect(name, json.dumps(BOX), *keys)


def test_an_export_reads_back_with_its_flags_and_empty_images(install, iad_ok, tmp_path):
    content = json.loads(coco_text(difficult=1))
    content["images"].append({"id": 3, "file_name": "a.jpg", "width": 5, "height": 5})
    source = write(tmp_path / "t.json", json.dumps(content))
    iad_ok("export", f"dataset.path={source}", "--format=parquet", "--to=out/t.parquet")
    before, after = load_dataset(source), load_dataset("out")
    assert after.images == ["000007.jpg", "a.jpg", "b.jpg"]
    pd.testing.assert_frame_equal(after.to_frame(), before.to_frame())
    assert list(Path("out").iterdir()) == [Path("out/t.parquet")]


def test_a_campaign_is_exported_with_its_provenance(install, iad_ok, tmp_path):
    stored = Path(__file__).parents[1] / "fixtures" / "format-1-campaigns"
    shutil.copytree(stored / "boxes", tmp_path / "job")
    iad_ok("campaign", "export", "job", "--format=parquet", "--to=out.parquet")
    rows = pd.read_parquet("out.parquet")
    expected = pd.DataFrame(json.loads((stored / "boxes.json").read_text())["annotations"])
    columns = ["source", "annotator", "seconds"]
    assert rows.dropna()[columns].to_numpy().tolist() == expected[columns].to_numpy().tolist()
    assert set(rows.complete) == {0}


def test_a_campaign_takes_its_labels_from_a_named_plug_in(install, iad_ok, tmp_path):
    write_image(tmp_path / "images/b.jpg")
    write(tmp_path / "t.csv", json.dumps(BOX | {"score": 1}))
    files = "--images=images", "--labels=t.csv", "--detections=t.csv"
    keys = "dataset.format=lines", "detector.format=lines", "campaign.strategy=D"
    assert "pairs: 1." in iad_ok("campaign", "init", "job", *files, *keys)


def test_a_plug_in_never_takes_over_a_built_in_formats_files(install, truth, detect, tmp_path):
    suffixes = {"coco": ".own", "a": ".json", "b": ".xml", "c": ".boxes.json", "d": ".own"}
    install(**{name: TableFormat(suffix, fail) for name, suffix in suffixes.items()})
    write(tmp_path / "set/other.own", "")
    for arguments in ({}, {"at": "set"}, {"format": "coco"}):
        assert truth("set/t.boxes.json", coco_text(), **arguments)[1:] == READ
    with pytest.raises(IadError, match="is not valid XML"):
        detect("d.xml", "")


def test_two_plug_ins_of_one_suffix_are_not_guessed_between(install, truth):
    install(a=PARQUET, b=PARQUET)
    with pytest.raises(IadError, match=r"which fits a and b\. Set dataset\.format .*text, a, b"):
        truth("t.parquet", "")


@pytest.mark.parametrize(
    ("broken", "reason"), [(fail, "out of order"), (TableFormat, "must be an instance of")]
)
def test_a_broken_plug_in_stops_only_itself(install, truth, broken, reason):
    install(broken=broken, lines=TableFormat(".jsonl", read_json_lines))
    assert truth("t.json", coco_text())[1:] == truth("t.jsonl", json.dumps(BOX)) == READ
    for arguments in ({}, {"format": "broken"}):
        with pytest.raises(IadError, match=f"The plug-in broken .*{reason}"):
            truth("t.dat", "", **arguments)
    with pytest.raises(IadError, match=r"Choose from: .*corner-text, lines\.$"):
        truth("t.dat", "", format="unknown")


def test_a_failure_inside_a_plug_in_names_the_file_and_leaves_nothing(install, truth, tmp_path):
    def write_half(rows, path):
        fail(path.write_text("half"))

    install(
        half=TableFormat(".half", fail, write_half),
        idle=TableFormat(".idle", fail, lambda rows, path: None),
        reader=TableFormat(".in", fail),
    )
    with pytest.raises(IadError, match=r"Cannot read .*t\.half: ValueError: it is out of order"):
        truth("t.half", "")
    dataset = load_dataset(write(tmp_path / "t.json", coco_text()))
    for form, message in (
        ("half", r"Cannot write .*out/t: ValueError"),
        ("idle", "wrote no such file"),
        ("reader", r"Choose from: voc, coco, yolo, csv, .*, half, idle\."),
    ):
        with pytest.raises(IadError, match=message):
            dataset.export(tmp_path / "out/t", form)
    assert list((tmp_path / "out").iterdir()) == []


def test_a_suffix_needs_its_dot():
    with pytest.raises(TypeError, match=r"such as '\.parquet', not 'parquet'"):
        TableFormat("parquet", pd.read_parquet)
