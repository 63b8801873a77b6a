"""`iad propagate` on generated masks that a user brings, and on the shipped pool."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pycocotools.coco import COCO

from tests.generated import write, write_mask_case

HOSTILE = "</script><img src=x onerror=\"document.title='hacked'\">"


@pytest.fixture
def masks(tmp_path):
    return write_mask_case(tmp_path)


def results(folder="run"):
    return pd.read_csv(f"{folder}/results.csv").set_index("method")


def change_results(change):
    found = json.loads(Path("masks.json").read_text())
    write(Path("masks.json"), json.dumps(change(found)))


def test_the_default_needs_nothing_and_repeats_byte_for_byte(iad_ok):
    assert "shipped with iad" in iad_ok("propagate", "hydra.run.dir=run")
    iad_ok("propagate", "hydra.run.dir=again")
    text = Path("run/results.csv").read_text()
    assert text == Path("again/results.csv").read_text()
    assert text.startswith("method,seed,pool,questions,hours,accepted,quality,sq,precision,")
    rows = results()
    assert rows.accepted["propagation"] > rows.accepted["verify-each"] > rows.accepted["draw-each"]
    assert rows.questions["verify-each"] == rows.questions["propagation"]


def test_the_accepted_masks_are_the_users_own_and_marked(iad_ok, masks):
    small = ["search.n_s=4", "audit.size=5"]
    iad_ok("propagate", *masks, "masks.features=features.npy", *small, "hydra.run.dir=run")
    given = {
        (f"{own['image_id']}.png", own["category_id"]): own["segmentation"]
        for own in json.loads(Path("masks.json").read_text())
    }
    coco = COCO("run/accepted.json")
    for mask in coco.anns.values():
        name = coco.imgs[mask["image_id"]]["file_name"]
        assert mask["segmentation"] == given[name, mask["category_id"]]
        assert coco.annToMask(mask).sum() == mask["area"]
    sources = pd.Series([mask["source"] for mask in coco.anns.values()]).value_counts()
    audited = results().loc["propagation+audit"]
    assert sources["propagated"] + sources["verified"] == audited.accepted
    assert 5 < sources["verified"] <= audited.questions == results().questions["propagation"] + 5


@pytest.mark.parametrize(
    ("budget", "most"),
    [("budget.questions=41", 41), ("budget.questions=0", 0), ("budget.hours=0.22", 36)],
)
def test_the_budget_covers_the_audit_and_the_seed_set(iad_ok, masks, budget, most):
    iad_ok("propagate", *masks, budget, "drawn_masks=9", "ablations=true", "hydra.run.dir=run")
    rows = results().drop("draw-each")
    assert most - 24 < rows.questions.max() <= most
    assert rows.hours.tolist() == pytest.approx((0.2 + rows.questions / 1800).tolist(), abs=1e-6)
    assert {"search.order=flat", "search.k_pa=0", "tree.features=random"} < set(rows.index)


@pytest.mark.parametrize("count", [0, 1])
def test_a_pool_of_none_or_one(iad_ok, masks, count):
    change_results(lambda found: sorted(found, key=lambda own: -own["score"])[:count])
    iad_ok("propagate", *masks, "ablations=true", "hydra.run.dir=run")
    assert results().loc["propagation", "pool":"accepted"].drop("hours").tolist() == [count] * 3
    assert len(COCO("run/accepted.json").anns) == count
    iad_ok("report", "run")


def test_a_stored_pool_gives_the_same_and_a_changed_file_is_read_again(iad_ok, masks):
    assert "by their shapes" in iad_ok("segment", *masks, "hydra.run.dir=stored")
    iad_ok("propagate", *masks, "hydra.run.dir=run")
    iad_ok("propagate", "pool=stored/pool.parquet", "dataset.images=images", "hydra.run.dir=again")
    for name in ("results.csv", "accepted.json", "gallery.html", "tree.html"):
        assert Path("run", name).read_bytes() == Path("again", name).read_bytes()
    change_results(lambda found: found[:10])
    assert "10 masks of" in iad_ok("segment", *masks)


def test_a_sweep_pools_its_seeds_and_draws_the_grid(iad_ok, masks):
    iad_ok("propagate", "-m", *masks, "seed=0,1", "search.n_s=5,15", "hydra.sweep.dir=sweep")
    table = pd.read_csv("sweep/propagation.csv").query("method == 'propagation'")
    whole = table[table.classes.isna()].set_index("settings").loc["truth.json, search.n_s=5"]
    runs = pd.concat([results(f"sweep/{job}") for job in (0, 2)]).loc["propagation"]
    assert whole.accepted == runs.accepted.mean() == table.accepted.iloc[1:3].sum()
    assert whole.worst_precision == pytest.approx(runs.precision.min(), abs=1e-4)

    iad_ok("propagate", *masks, "grid=true", "search.keep_no=true", "hydra.run.dir=run")
    grid = pd.read_csv("run/grid.csv").set_index(["n_s", "k_a", "k_iou"])
    assert grid.accepted[15, 0.85, 0.75] == results().accepted["propagation"]
    assert (grid.precision[np.inf, 0.9] >= 0.9).all()
    assert Path("run/figure1.png").stat().st_size


def test_the_pages_work_without_a_server_and_names_stay_text(iad_ok, tmp_path, browser):
    iad_ok("propagate", *write_mask_case(tmp_path, classes=[HOSTILE, "dog"]), "hydra.run.dir=run")
    page, requests, faults = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", faults.append)

    page.goto((tmp_path / "run/gallery.html").as_uri())
    assert HOSTILE in page.locator("h2").first.inner_text()
    page.goto((tmp_path / "run/tree.html").as_uri())
    page.select_option("#class", page.locator("option", has_text=HOSTILE).get_attribute("value"))
    top = page.inner_text("#about")
    assert top.startswith("80 masks")
    assert page.locator("section").count() == 2
    assert page.locator("figure img").first.evaluate("image => image.naturalWidth") == 112
    page.locator("circle", has_text="accepted").first.click()
    assert ": accepted, as " in page.inner_text("#about")
    assert page.locator("figure[data-answer=yes]").count()
    while page.is_enabled("#up"):
        page.click("#up")
    assert (page.inner_text("#about"), faults) == (top, [])
    assert all(url.endswith(".html") for url in requests)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score": 90}, "result 2: its score is not from 0 to 1"),
        ({"segmentation": None, "bbox": [1, 1, 9, 9]}, "result 2 has no segmentation"),
        ({"segmentation": {"size": [8, 10], "counts": [9, 71]}}, "result 2: its mask's size"),
    ],
)
def test_a_faulty_result_is_named(iad, masks, change, message):
    change_results(lambda found: [found[0], found[1] | change])
    assert message in iad("propagate", *masks)[1]


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (np.zeros((3, 2)), "for each of the 160 results"),
        (np.full((160, 2), np.nan), "row 1: expected finite numbers"),
        (np.full((160, 2), None), "not an array of numbers"),
    ],
)
def test_faulty_features_are_named(iad, masks, features, message):
    np.save("features.npy", features)
    assert message in iad("propagate", *masks, "masks.features=features.npy")[1]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("search.ns=3", "Did you mean search.n_s?"),
        ("search.order=widest", "Choose from: best, breadth, depth, flat"),
        ("search.k_a=85", "above 0.5 and at most 1"),
        ("scenario=weak_fast", "There is no key 'scenario'"),
        ("detector=weak", "strong, to prompt"),
        ("segmenter.size=1024", "segmenter.size needs dataset.path"),
        ("masks.path=found.json", "masks.path needs dataset.path"),
        ("shard=0", "shard is for `iad segment`"),
        (f"pool={__file__}", "not a pool"),
    ],
)
def test_a_slip_gets_a_short_message(iad, override, message):
    code, output = iad("propagate", override)
    assert code == 1
    assert message in output
