import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO

from iad_cli import IadError, load_dataset
from iad_cli.datasets.export.boxes import export_dataset
from iad_cli.datasets.formats.interface import Provenance
from iad_cli.datasets.load import DatasetSettings
from iad_cli.datasets.load import load_dataset as load_truth
from tests.generated import coco_text, write, write_image

NAMES = ["<b>x</b>", "=1+1", "'=1", "a_b & 50%", "[red]", "no", "007", 'é, "猫"; x', "NA", "null"]
FILES = ["a.png", "000012.png", "x/a.png", "=b c.png", "v1.2.png", "é.png"]
LOST = {"coco": [], "csv": [], "voc": ["crowd"], "yolo": ["crowd", "difficult"]}
LOST |= {"cvat": ["crowd"], "label-studio": ["crowd", "difficult"]}
SUFFIX = {"coco": ".json", "csv": ".csv", "cvat": ".xml", "label-studio": ".json"}


@st.composite
def coco_files(draw):
    files = draw(st.lists(st.sampled_from(FILES), min_size=1, unique=True))
    names = draw(st.lists(st.sampled_from(NAMES), min_size=1, unique=True))
    side, corner = st.integers(30, 300), st.floats(0, 20)
    annotation = {
        "image_id": st.sampled_from(files),
        "category_id": st.sampled_from(names),
        "bbox": st.tuples(corner, corner, st.floats(2, 400), st.floats(2, 400)),
        "iscrowd": st.booleans(),
        "difficult": st.booleans(),
    }
    annotations = draw(st.lists(st.fixed_dictionaries(annotation), min_size=1, max_size=8))
    annotations[0]["iscrowd"] = False
    return {
        "images": [
            {"id": f, "file_name": f, "width": draw(side), "height": draw(side)} for f in files
        ],
        "categories": [{"id": name, "name": name} for name in names],
        "annotations": annotations,
    }


def contents(path):
    files = [path] if path.is_file() else filter(Path.is_file, path.rglob("*"))
    return {file.relative_to(path): file.read_bytes() for file in files}


pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("form", LOST)
@settings(max_examples=30)
@given(coco_files())
def test_write_then_read_is_the_identity_and_a_second_export_is_identical(form, content):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for image in content["images"]:
            write_image(folder / "images" / image["id"], (image["width"], image["height"]), "1")
        original = load_dataset(write(folder / "t.json", json.dumps(content)))
        first, second = (folder / f"{name}{SUFFIX.get(form, '')}" for name in ("first", "second"))
        original.export(first, form)
        again = load_dataset(first)
        again.export(second, form)
        assert contents(first) == contents(second)

    before, after = original.to_frame(), again.to_frame()
    if "crowd" in LOST[form]:
        before = before[~before.crowd].reset_index(drop=True)
    corners = ["x0", "y0", "x1", "y1"]
    np.testing.assert_allclose(after[corners], before[corners], rtol=0, atol=0.001)
    others = before.columns.difference([*corners, *LOST[form]])
    assert after[others].equals(before[others])
    assert again.images == original.images
    if form in ("coco", "yolo", "cvat"):  # the others list no class without an object
        assert again.classes == original.classes


def test_pycocotools_loads_and_scores_our_coco(iad_ok, tmp_path):
    iad_ok(
        "export",
        f"dataset.path={write(tmp_path / 't.json', coco_text())}",
        "--format=coco",
        "--to=o",
    )
    coco = COCO("o")
    (cat,) = coco.loadAnns(coco.getAnnIds(catIds=coco.getCatIds(catNms=["cat"]), iscrowd=False))
    assert (cat["bbox"], cat["area"]) == ([10, 20, 30, 40], 1200)
    assert len(coco.loadRes([{**cat, "score": 1}]).anns) == 1


def test_a_formula_stays_text_in_csv(tmp_path):
    dataset = load_dataset(write(tmp_path / "t.json", coco_text().replace('"cat"', '"=1+1"')))
    dataset.export(tmp_path / "out.csv", "csv")
    assert ",'=1+1," in (tmp_path / "out.csv").read_text()


@pytest.mark.parametrize("form", ["voc", "yolo"])
@pytest.mark.parametrize(
    "name", ["../../../x.jpg", "{}/x.jpg", "..\\..\\x.jpg", "C:/x.jpg", "a/../../..", "x\0"]
)
def test_no_name_makes_an_export_write_outside_its_folder(tmp_path, form, name):
    text = coco_text().replace('"b.jpg"', json.dumps(name.format(tmp_path)))
    source, out = write(tmp_path / "t.json", text), tmp_path / "a/b/c/out"
    load_dataset(source).export(out, form)
    files = [file for file in tmp_path.rglob("*") if file.is_file() and file != source]
    assert [out in file.parents for file in files] == [True] * (3 + (form == "voc"))


def test_an_export_neither_replaces_files_nor_merges_images(tmp_path):
    source = write(tmp_path / "t.json", coco_text().replace("b.jpg", "000007.png"))
    with pytest.raises(IadError, match="replaces nothing"):
        load_dataset(source).export(source, "coco")
    with pytest.raises(IadError, match=r"000007\.jpg and 000007\.png would share a file"):
        load_dataset(source).export(tmp_path / "out", "yolo")
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("incomplete", [None, "Incomplete: one is missing."])
def test_each_format_holds_a_provenance_in_its_own_way(tmp_path, incomplete):
    dataset = load_truth(DatasetSettings(str(write(tmp_path / "t.json", coco_text()))))
    provenance = Provenance({"annotator": ["ann", "=bo"]}, incomplete)
    warnings = {form: export_dataset(dataset, form, tmp_path / form, provenance) for form in LOST}

    content = json.loads((tmp_path / "coco").read_text())
    assert content["info"] == {"complete": not incomplete, "description": incomplete or ""}
    assert [item["annotator"] for item in content["annotations"]] == ["ann", "=bo"]
    dog = "b.jpg,100,80,dog,10.0,20.0,40.0,60.0"
    assert (tmp_path / "csv").read_text().endswith(f"{dog},0,0,'=bo,{int(not incomplete)}\n")
    for form in ("voc", "yolo"):
        assert (tmp_path / form / "provenance.csv").read_text().endswith(f"{dog},'=bo,b.jpg\n")
        marks = [file.read_text() for file in (tmp_path / form).glob("INCOMPLETE.md")]
        assert marks == [f"{incomplete}\n"] * bool(incomplete)
    no_images = "No image was found to copy. YOLO needs them in yolo/images."
    alone = "Images that are missing, whose labels are written alone: 2 (000007.jpg, b.jpg)."
    last = {form: told[-1] for form, told in warnings.items() if told}
    assert last == {"voc": alone, "yolo": no_images}
    assert '<attribute name="annotator">=bo<' in (tmp_path / "cvat").read_text()
    assert (incomplete or "") in (tmp_path / "cvat").read_text()
    task = json.loads((tmp_path / "label-studio").read_text())[1]
    assert task["annotations"][0]["result"][0]["meta"] == {"text": ["annotator: =bo"]}
    assert task["meta"]["complete"] == (not incomplete)
