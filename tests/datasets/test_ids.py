"""Exports keep the source's ids and its order of classes."""

import json
from pathlib import Path

import pytest
import yaml

from iad_cli import load_dataset
from iad_cli.core.ids import unique_ids
from tests.generated import coco_text, write, write_image, write_mask_case

pytestmark = pytest.mark.filterwarnings("ignore:The dataset is not split")


def ids_of(path):
    content = json.loads(Path(path).read_text())
    return (
        {image["file_name"]: image["id"] for image in content["images"]},
        [(category["id"], category["name"]) for category in content["categories"]],
        [(each["id"], each["image_id"], each["category_id"]) for each in content["annotations"]],
    )


def test_coco_keeps_its_ids(tmp_path):
    source = write(tmp_path / "t.json", coco_text((139, "x7"), (90, 0), id=10**12))
    load_dataset(source).export(tmp_path / "out.json", "coco")
    assert ids_of(tmp_path / "out.json") == (
        {"000007.jpg": 139, "b.jpg": "x7"},
        [(0, "dog"), (90, "cat")],
        [(10**12, 139, 90), (10**12 + 1, "x7", 0)],
    )


def test_splits_that_use_the_same_ids_become_one_file_without_a_clash(tmp_path):
    for split in ("train", "valid"):
        write(tmp_path / "set" / split / "_annotations.coco.json", coco_text(id=5))
        for name in ("000007.jpg", "b.jpg"):
            write_image(tmp_path / "set" / split / name)
    with pytest.warns(UserWarning, match="that the source uses twice, replaced by new ones"):
        load_dataset(tmp_path / "set").export(tmp_path / "out.json", "coco")
    images, _, annotations = ids_of(tmp_path / "out.json")
    assert len(set(images.values())) == len({key for key, *_ in annotations}) == 4
    load_dataset(tmp_path / "set").export(tmp_path / "out", "roboflow")
    assert ids_of(tmp_path / "out/valid/_annotations.coco.json")[0] == {"000007.jpg": 1, "b.jpg": 2}


def test_new_ids_clash_with_none():
    assert unique_ids([2, None, "3", 2, "2"], 6) == [2, 4, "3", 5, 6, 7]


@pytest.mark.parametrize("through", ["yolo", "coco", "cvat", "voc"])
def test_the_order_of_classes_outlasts_a_conversion(tmp_path, through):
    names = ["plate", "10", "2", "no"]
    write(tmp_path / "set/data.yaml", f"train: images\nval: images\nnames: {names}")
    write(tmp_path / "set/labels/a.txt", "\n".join(f"{n} 0.5 0.5 0.2 0.2" for n in (3, 0, 1, 2)))
    write_image(tmp_path / "set/images/a.jpg")
    load_dataset(tmp_path / "set").export(tmp_path / "between", through)
    load_dataset(tmp_path / "between", format=through).export(tmp_path / "out", "yolo")
    assert yaml.safe_load((tmp_path / "out/data.yaml").read_text())["names"] == dict(
        enumerate(names)
    )
    assert [line[0] for line in (tmp_path / "out/labels/a.txt").read_text().splitlines()] == [
        *"3012"
    ]


def test_gaps_in_yolos_indices_stay(tmp_path):
    write(tmp_path / "set/data.yaml", "train: images\nnames: {1: cat, 5: ant}")
    write(tmp_path / "set/labels/a.txt", "5 0.5 0.5 0.2 0.2")
    write_image(tmp_path / "set/images/a.jpg")
    load_dataset(tmp_path / "set").export(tmp_path / "out", "yolo")
    assert (tmp_path / "out/labels/a.txt").read_text()[0] == "5"


def test_simulated_jobs_keep_the_ids_of_their_dataset(iad_ok, tmp_path):
    given = write_mask_case(tmp_path, images=30, classes=("zebra", "ant"))
    iad_ok("propagate", *given, "search.k_pa=0", "hydra.run.dir=masks")
    iad_ok("every-object", given[0], "methods=[draw-all]", "hydra.run.dir=boxes")
    for file in ("masks/accepted.json", "boxes/boxes/draw-all.json"):
        images, categories, annotations = ids_of(file)
        assert categories == [(0, "zebra"), (1, "ant")]
        assert annotations
        assert all(name == f"{key}.png" for name, key in images.items())
