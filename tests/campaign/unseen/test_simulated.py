"""Images go unseen under a certificate or a budget, in the simulator."""

import json
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from tests.campaign.unseen.blocks import IMAGES, TARGET, Careless
from tests.generated import write


@pytest.fixture
def simulate(truth, iad_ok):
    def run(*keys):
        given = "dataset.path=photos/truth.json", "detector=careless", "methods=[draw-all]"
        printed = iad_ok("every-object", *given, "hydra.run.dir=run", *keys)
        row = pd.read_csv("run/results.csv").set_index("method").loc["IAD-Auto"]
        return row, json.loads(Path("run/certificate.json").read_text()), printed

    return run


def test_a_simulated_job_stops_at_a_true_certificate_and_its_bill_adds_up(simulate):
    row, found, printed = simulate(*TARGET)
    certificate = found["certificate"]
    assert 0.7 <= certificate["precision"] <= row.precision
    assert 0.7 <= certificate["recall"] <= row.recall < 1
    assert row.unseen == certificate["unseen"] > IMAGES / 3
    singles = row.verifications + row.relabelled + row.images - row.unseen
    bill = 1.8 * singles + 7 * row.drawn + 0.7 * row.reviewed + 1.75 * row.clicks
    assert row.seconds == pytest.approx(bill)
    boxes = json.loads(Path("run/boxes/IAD-Auto.json").read_text())["annotations"]
    assert sum(each["source"] == "unasked" for each in boxes) == certificate["unseen_boxes"]
    assert certificate["classes"]["never seen"]["recall"] is None
    assert certificate["classes"]["red"]["recall"] <= found["true"]["red"]["recall"] < 1
    assert f"Nobody has seen {row.unseen} of the {IMAGES} images" in " ".join(printed.split())
    assert "## What is not covered" in Path("run/CERTIFIED.md").read_text()


def test_a_target_out_of_reach_has_next_to_every_image_seen(simulate):
    row, _, _ = simulate("alpha=0.5", "auto_accept.precision=0.9", "auto_accept.recall=0.999")
    assert (row.unseen, row.precision, row.recall) == (0, 1, 1)


@pytest.mark.parametrize("hours", [0.001, 0.02, 0.1])
def test_a_budget_is_kept_and_the_detector_labels_the_rest(simulate, hours):
    row, found, _ = simulate("alpha=0.5", f"budget.hours={hours}")
    assert row.seconds <= 3600 * hours
    if hours > 0.001:  # which pays for no box
        assert row.seconds > 3600 * hours - 40
        assert found["certificate"]["images"] >= IMAGES - 1
        assert found["certificate"]["recall"] <= row.recall
        assert row.recall > 0.4
    assert (hours == 0.1) == bool(found["certificate"] and found["certificate"]["recall"] > 0.5)


def test_the_images_of_a_class_that_is_not_found_go_to_people(simulate):
    content = json.loads(Path("photos/truth.json").read_text())
    content["categories"][2]["name"] = "rare"
    for image in range(6, IMAGES, 7):  # these were empty
        picture = Image.new("RGB", (160, 120), "darkgreen")
        picture.paste("white", (30, 30, 60, 60))
        picture.save(f"photos/{image:03d}.png")
        content["annotations"] += [{"image_id": image, "category_id": 2, "bbox": [30, 30, 30, 30]}]
    write(Path("photos/truth.json"), json.dumps(content))
    row, found, _ = simulate(*TARGET)
    assert found["true"]["rare"]["recall"] == 1
    assert row.unseen > IMAGES / 5


def test_shards_leave_a_simulated_run_few_images_to_look_at(simulate, iad_ok):
    keys = "dataset.path=photos/truth.json", "detector=careless", *TARGET
    printed = iad_ok("every-object", "-m", *keys, "shards=2", "shard=0,1")
    assert printed.count("of 2 is cached") == 2
    Careless.calls = 0
    row, _, _ = simulate(*TARGET)
    assert Careless.calls < IMAGES - row.unseen / 2


def test_a_plan_forecasts_the_hours_to_a_target(truth, iad_ok):
    keys = "dataset.path=photos/truth.json", "detector=careless", "plan.pilot_images=40"
    iad_ok("plan", *keys, "plan.images=5000", *TARGET, "hydra.run.dir=plan")
    rows = pd.read_csv("plan/plan.csv").set_index("strategy")
    assert (
        "use IAD-Auto" in json.loads(Path("plan/plan.json").read_text())["recommendation"]["text"]
    )
    assert 0 < rows.hours_low["IAD-Auto"] < rows.hours_high["IAD-Auto"] < rows.hours["IAD"] / 10
