"""Detections whose numbers mean other classes, images or boxes than one would think."""

import json
from itertools import cycle

import numpy as np
import pytest

from iad_cli import IadError, load_dataset
from iad_cli.config import load_settings
from iad_cli.experiments.table.experiment import Experiment
from tests.generated import coco_text, write, write_image

CLASSES = ["hen", "cat", "dog"]
BOXES = np.array([[4, 30, 20, 40], [38, 10, 24, 30], [70, 44, 26, 20]])
STEMS = [3, 1, 2]


@pytest.fixture
def yolo(tmp_path):
    for stem in STEMS:
        write_image(tmp_path / f"set/images/{stem}.jpg")
        write(tmp_path / f"set/labels/{stem}.txt", lines())
    return write(tmp_path / "set/data.yaml", f"train: images\nnames: {CLASSES}")


def lines(end="", first=0):
    centred = np.c_[BOXES[:, :2] + BOXES[:, 2:] / 2, BOXES[:, 2:]] / [100, 80, 100, 80]
    rows = enumerate(centred.tolist(), start=first)
    return "".join(f"{label} {' '.join(map(str, box))} {end}\n" for label, box in rows)


def results(first=1, boxes=BOXES, image=lambda stem: {"image_id": stem}, labels=(0, 1, 2)):
    return [
        image(stem) | {"category_id": first + c, "bbox": boxes[c].tolist(), "score": 0.9}
        for stem in STEMS
        for c in labels
    ]


def coco(folder, first=1, root=(), annotations=None):
    content = {
        "images": [
            {"id": n, "file_name": f"{stem}.jpg", "width": 100, "height": 80}
            for n, stem in enumerate(STEMS, start=1)
        ],
        "categories": [
            *root,
            *({"id": n, "name": c, "supercategory": "dog"} for n, c in enumerate(CLASSES, first)),
        ],
        "annotations": annotations or results(first),
    }
    return write(folder / "coco.json", json.dumps(content))


@pytest.fixture
def accepted(detect):
    """Return the share of pairs whose first proposal fits, and the notes in one text."""

    def run(found, dataset, *keys, name="found.json", at=None):
        text = found if isinstance(found, str) else json.dumps(found)
        table = detect(name, text, *keys, dataset=dataset, at=at)
        return table.first_accepted(0.9).mean(), " ".join(table.notes)

    return run


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("truth", ["yolo", "names", "ids from 0", "ids from 1"])
def test_ultralytics_results_count_classes_from_0_or_from_1(accepted, yolo, tmp_path, truth, first):
    dataset = coco(tmp_path, int(truth[-1])) if "ids" in truth else yolo
    keys = [f"detector.names={yolo}"] * (truth == "names")
    share, notes = accepted(results(first), dataset, *keys)
    is_guessed = truth == "yolo" or first != (truth == "ids from 1")
    assert (share, f"assumed to count from {first}, which is hen" in notes) == (1, is_guessed)


def test_a_start_that_the_classes_leave_open_must_be_set_or_is_doubted(accepted, yolo):
    found = results(labels=[0, 1])
    with pytest.raises(IadError, match=r"from 0 or from 1\. Set detector\.first_class=0 or"):
        accepted(found, yolo)
    assert accepted(found, yolo, "detector.first_class=1") == (2 / 3, "")
    share, notes = accepted(found, yolo, f"detector.names={yolo}")
    assert (share, "shifted by one. Set detector.first_class=1." in notes) == (0, True)
    named = results(labels=[0, 1], image=lambda s: {"image_id": s, "file_name": f"{s}.jpg"})
    assert accepted(named, yolo)[0] == 2 / 3


def test_a_file_name_wins_over_an_image_id_that_is_a_stem(accepted, tmp_path):
    def one_each(image):
        rows = zip(STEMS, BOXES.tolist(), strict=True)
        return [image(stem) | {"category_id": 1, "bbox": box, "score": 1} for stem, box in rows]

    dataset = coco(tmp_path, annotations=one_each(lambda s: {"image_id": STEMS.index(s) + 1}))
    named = one_each(lambda stem: {"image_id": stem, "file_name": f"{stem}.jpg"})
    assert accepted(named, dataset) == (1, "")
    bare = one_each(lambda stem: {"image_id": stem})
    share, notes = accepted(bare, dataset)
    assert (share, notes.endswith("Set detector.image_ids=names.")) == (0, True)
    assert accepted(bare, dataset, "detector.image_ids=names") == (1, "")


@pytest.mark.parametrize("parent", [{"id": 0, "name": "dog", "supercategory": "none"}])
def test_roboflows_parent_category_is_no_class(accepted, tmp_path, parent):
    dataset = coco(tmp_path, root=[parent])
    assert load_dataset(dataset).classes == sorted(CLASSES)
    for stem in STEMS:
        write(tmp_path / f"found/{stem}.txt", lines("0.9"))
    assert accepted("", dataset, name="unused", at="found") == (1, "")


def test_a_tables_names_win_over_its_class_numbers(accepted, tmp_path):
    rows = [
        f"{stem}.jpg,{x},{y},{x + w},{y + h},0.9,{index},{CLASSES[index]}"
        for stem in STEMS
        for index, (x, y, w, h) in enumerate(BOXES)
    ]
    text = "\n".join(["image,xmin,ymin,xmax,ymax,confidence,class,name", *rows])
    assert accepted(text, coco(tmp_path), name="found.csv") == (1, "")


def shapes(kind, generator):
    """Return Ultralytics' numbers for each box, before the score."""
    for x, y, w, h in BOXES / [100, 80, 100, 80]:
        box, turn = [x + w / 2, y + h / 2, w, h], np.linspace(0, 2 * np.pi, 12, endpoint=False)
        points = generator.random((kind if isinstance(kind, int) else 0, 2)) * [w, h] + [x, y]
        if kind == "polygon":
            yield (box[:2] + np.c_[np.cos(turn), np.sin(turn)] * [w / 2, h / 2]).ravel()
        elif kind == "oriented":
            yield [x, y, x + w, y, x + w, y + h, x, y + h]
        elif kind == 5:
            yield [*box, *points.ravel()]
        else:
            yield [*box, *np.c_[points, generator.random(len(points))].ravel()]


@pytest.fixture(scope="module")
def found_settings():
    """Relative paths let all cases share these settings, which are slow to compose."""
    return load_settings(["dataset.path=set/data.yaml", "detector=file", "detector.path=found"])


@pytest.mark.parametrize("kind", ["box", "polygon", "oriented", 1, 4, 5, 17])
@pytest.mark.parametrize("end", ["0.75", "0.75 1", "0.75 {}", "1"])
def test_save_txt_gives_the_box_and_the_score_whatever_lies_between(
    yolo, tmp_path, monkeypatch, found_settings, kind, end
):
    generator = np.random.default_rng(0)
    for stem in STEMS:
        rows = enumerate(shapes(kind, generator))
        text = (f"{c} {' '.join(f'{v:g}' for v in row)} {end.format(c + 4)}" for c, row in rows)
        write(tmp_path / f"found/{stem}.txt", "\n".join(text))
    monkeypatch.chdir(tmp_path)
    table = Experiment(found_settings).detection.table
    assert table.iou == pytest.approx([1] * 9, abs=1e-3)
    assert set(table.proposals.scores) == {float(end.split()[0])}


def test_a_track_id_is_no_score(accepted, yolo):
    text = "".join(f"{line}{n}\n" for n, line in enumerate(lines().splitlines(), start=1))
    with pytest.raises(IadError, match=r"1\.txt, line 3: .* a track id.*save_conf=True"):
        accepted(text, yolo, "detector.format=yolo", name="1.txt")


X, Y, W, H = BOXES.T


@pytest.mark.parametrize(
    ("numbers", "key", "words"),
    [
        ((X, Y, X + W, Y + H), "xyxy", "the boxes read another way"),
        ((X + W / 2, Y + H / 2, W, H), "cxcywh", "the boxes read another way"),
        ((Y, X, H, W), "yxhw", "the axes swapped"),
        ((Y, X, Y + H, X + W), "yxyx", "the axes swapped"),
    ],
)
def test_boxes_of_another_form_name_the_key_that_mends_them(
    accepted, tmp_path, numbers, key, words
):
    found, dataset = results(boxes=np.column_stack(numbers)), coco(tmp_path)
    share, notes = accepted(found, dataset)
    assert share == 0
    assert f"would in 100% with {words}. Set detector.boxes={key}." in notes
    assert accepted(found, dataset, f"detector.boxes={key}") == (1, "")


def test_detections_that_fit_in_no_way_are_doubted(accepted, tmp_path):
    _, notes = accepted(results(boxes=BOXES / 4), coco(tmp_path))
    assert notes.startswith("The first proposal fits an object in only 0 of 9 pairs.")


@pytest.mark.parametrize(
    "command",
    [
        ["detect"],
        ["retrain", "retrain.methods=[V1D]", "retrain.batches=[50,50]"],
    ],
)
def test_other_commands_tell_of_a_misreading_too(iad_ok, yolo, tmp_path, command):
    for stem in STEMS:
        write(tmp_path / f"found/{stem}.txt", lines("0.9", first=1))
    output = iad_ok(*command, f"dataset.path={yolo}", "detector=file", "detector.path=found")
    assert "Set detector.first_class=1." in output


def test_cvats_boxes_without_a_score_are_counted(detect):
    box = '<box label="dog" xtl="10" ytl="20" xbr="40" ybr="60"'
    shapes = f'{box}/>{box}><attribute name="Score">0.4</attribute></box>'
    table = detect("d.xml", f'<annotations><image name="b.jpg">{shapes}</image></annotations>')
    assert table.proposals.scores.tolist() == [1, 0.4]
    assert table.notes == ("Boxes without an attribute score or confidence, given the score 1: 1.",)


def test_a_box_that_lvis_may_lack_does_not_count_against_a_detector(iad_ok, tmp_path):
    def inspect(incomplete):
        content = json.loads(coco_text())
        for image in content["images"]:
            image["coco_url"] = f"http://example.invalid/val2017/{image.pop('file_name')}"
            image["not_exhaustive_category_ids"] = incomplete
        write(tmp_path / "t.json", json.dumps(content))
        found = [a | {"score": 0.5} for a in content["annotations"]]
        write(
            tmp_path / "d.json",
            json.dumps([*found, found[0] | {"bbox": [60, 1, 9, 9], "score": 1}]),
        )
        return iad_ok("inspect", "dataset.path=t.json", "detector=file", "detector.path=d.json")

    assert "defines it: 0.7500" in inspect([])
    assert "defines it: 1.0000" in (output := inspect([1]))
    assert "known not to have every box, where a right box may be rejected: 2." in output
    assert load_dataset(tmp_path / "t.json").images == ["val2017/000007.jpg", "val2017/b.jpg"]


def test_masks_of_shifted_classes_name_their_own_key(iad_ok, tmp_path):
    def with_masks(items):
        corners = ([x, y, x + w, y, x + w, y + h, x, y + h] for x, y, w, h in BOXES.tolist())
        return [item | {"segmentation": [ring]} for item, ring in zip(items, cycle(corners))]

    truth = coco(tmp_path, first=0, annotations=with_masks(results(0)))
    found = write(tmp_path / "m.json", json.dumps(with_masks(results(1))[:2]))
    given = f"dataset.path={truth}", f"masks.path={found}"
    assert "shifted by one. Set masks.first_class=1." in iad_ok("segment", *given)
    assert "2 are correct" in iad_ok("segment", *given, "masks.first_class=1")


def test_percentages_are_scores_though_some_are_low(accepted, yolo):
    text = "".join(f"{line}{n}\n" for n, line in zip((87, 2, 1), lines().splitlines(), strict=True))
    share, notes = accepted(text, yolo, "detector.format=yolo", name="1.txt")
    assert (share, "The scores are whole numbers." in notes) == (1 / 3, True)


def test_unsure_keypoints_may_lie_anywhere_and_a_missing_score_is_named(accepted, yolo):
    points = "0.99 0.01 0.1 " * 3
    rows = [f"{line}{' '.join(line.split()[1:3])} 0.9 {points}" for line in lines().splitlines()]
    assert accepted("0.8\n".join([*rows, ""]), yolo, name="1.txt")[0] == 1 / 3
    with pytest.raises(IadError, match="has keypoints and no scores"):
        accepted("\n".join(rows), yolo, name="1.txt")


def test_a_small_polygon_is_not_taken_for_keypoints(detect):
    turn = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    ring = (0.5 + 0.1 * np.c_[np.cos(turn), np.sin(turn)]).ravel()
    table = detect("b.txt", f"0 {' '.join(f'{value:g}' for value in ring)} 0.9")
    assert table.proposals.boxes.tolist() == [[40, 32, 60, 48]]


def test_ultralytics_oriented_results_give_the_box_round_their_corners(detect):
    result = {"image_id": 2, "category_id": 2, "score": 1, "poly": [10, 30, 30, 20, 40, 50, 20, 60]}
    assert detect("d.json", json.dumps([result])).iou.tolist() == [1]


def test_a_model_may_count_roboflows_parent_category(accepted, tmp_path):
    dataset = coco(tmp_path, root=[{"id": 0, "name": "dog", "supercategory": "none"}])
    share, notes = accepted(lines("0.9", first=1), dataset, name="1.txt")
    assert (share, "assumed to count from 1" in notes) == (1 / 3, True)
