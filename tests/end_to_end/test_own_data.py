"""One real dataset in five forms, and small or lopsided generated ones."""

import re
from pathlib import Path

import pandas as pd
import pytest

from iad_cli.datasets.formats.frames import to_frame
from tests.generated import coco_text, experiment, voc_object, voc_xml, write

MEASURES = ["episodes", "seconds_per_box", "verifications_per_box", "drawn_fraction", "mean_iou"]


@pytest.fixture(scope="module")
def voc100(real_data):
    root = real_data / "formats" / "voc100"
    yolo = [f"detector.path={root}/detections/yolo-score-second"]
    detections = {
        "coco": [f"detector.path={root}/detections/coco/coco_dets.json"],
        "yolo": [*yolo, f"detector.names={root}/voc.names"],
        "unnamed": yolo,
    }

    def overrides(truth, found):
        data = f"dataset.path={root}/truth/{truth}", f"dataset.images={root}/images"
        return [*data, "detector=file", *detections[found], "strategies=fixed", "alpha=0.5"]

    return overrides


@pytest.mark.parametrize("found", ["coco", "yolo"])
@pytest.mark.parametrize("truth", ["coco", "yolo", "cvat", "openimages", "voc"])
def test_every_form_of_a_dataset_gives_the_same_rows(voc100, truth, found):
    reference, other = experiment(*voc100("coco", "coco")), experiment(*voc100(truth, found))
    frames = [to_frame(run.dataset) for run in (reference, other)]
    pairs = [set(zip(frame.image, frame["class"], strict=True)) for frame in frames]
    assert (len(frames[1]), pairs[1]) == (273, pairs[0])
    if truth == "voc":  # the other forms were made from it without taking 1 from the minima
        frames[1][["x0", "y0"]] += 1
        corners = [sorted(frame[["x0", "y0", "x1", "y1"]].to_numpy().tolist()) for frame in frames]
        assert corners[0] == corners[1]
    tolerance = 0.15 if truth == "voc" else 1e-4
    pd.testing.assert_frame_equal(
        other.results[MEASURES], reference.results[MEASURES], atol=tolerance, rtol=0
    )


def test_a_wrong_class_order_draws_a_warning(iad_ok, voc100):
    wrong, right = (iad_ok("inspect", *voc100("yolo", found)) for found in ("unnamed", "yolo"))
    assert "Pairs with a proposal: 11\n" in wrong
    assert re.search(r"Warning: Only 11 of \d+ pairs .* class order .* detector\.names", wrong)
    assert "Warning" not in right


def test_inspect_counts_everything_and_keeps_names_as_text(iad_ok, tmp_path):
    write(tmp_path / "t.json", coco_text().replace('"dog"', '"[red]"'))
    write(tmp_path / "d.csv", "image,class,score,x,y,w,h\nb,[red],1,10,20,30,25\nzz,cat,1,1,1,9,9")
    output = iad_ok("inspect", "dataset.path=t.json", "detector=file", "detector.path=d.csv")
    for line in ("Images: 2 ", "Classes: 2", "Pairs: 2", "Pairs with a proposal: 1", "1 (zz)"):
        assert line in output
    assert "First proposal accepted: 50.0% at 0.5, 0.0% at 0.7" in output
    assert re.search(r"\[red\] +1 +1 +100% +0%", output)
    assert not Path("outputs").exists()


def test_with_an_empty_list_of_detections_every_box_is_drawn(iad_ok, tmp_path):
    write(tmp_path / "t.json", coco_text())
    write(tmp_path / "d.json", "[]")
    data = "dataset.path=t.json", "detector=file", "detector.path=d.json"
    assert "every box is drawn" in iad_ok("run", *data, "folds=2", "hydra.run.dir=out")
    results = pd.read_csv("out/results.csv")
    assert (len(results), set(results.seconds_per_box)) == (16, {7})


@pytest.mark.parametrize(("scale", "shift"), [(100, 0), (20, -10)])
def test_scores_on_any_scale_give_the_same_results(case, tmp_path, scale, shift):
    before = experiment(*case).results
    for file in (tmp_path / "found").iterdir():
        rows = pd.read_csv(file, sep=" ", header=None, dtype={0: str})
        rows[1] = rows[1] * scale + shift
        rows.to_csv(file, sep=" ", header=False, index=False)
    pd.testing.assert_frame_equal(experiment(*case).results, before, atol=0.05)


@pytest.mark.parametrize(("box", "seconds"), [("11 21 40 60", 1.8), ("70 1 90 9", 7)])
@pytest.mark.parametrize("classifier", ["mlp", "logistic", "forest"])
def test_folds_with_one_kind_of_answer_and_unseen_classes_give_the_best_plan(
    tmp_path, box, seconds, classifier
):
    for image in range(12):  # every image has a class of its own
        write(tmp_path / f"t/{image}.xml", voc_xml(voc_object(f"c{image}", [11, 21, 40, 60])))
        write(tmp_path / f"d/c{image}.txt", f"{image} 0.5 {box}")
    data = f"dataset.path={tmp_path}/t", "detector=file", f"detector.path={tmp_path}/d"
    quick = "rl.min_iterations=30", "rl.max_iterations=30", f"prob.classifier={classifier}"
    results = experiment(*data, *quick, "folds=3").results
    agents = results[results.strategy.str.startswith("IAD")]
    assert agents.seconds_per_box.tolist() == pytest.approx([seconds] * 6)


def test_one_image_a_fold_still_gives_every_row(case):
    results = experiment(*case, "folds=60").results
    assert len(results) == 60 * 8
    assert results.seconds_per_box.between(1.8, 4 * 1.8 + 7).all()
