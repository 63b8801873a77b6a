import pytest

from iad_cli.config import CONFIGS, load_settings
from iad_cli.detectors.strong.settings import StrongSettings
from iad_cli.detectors.weak.settings import WeakSettings
from iad_cli.experiments.settings import from_keys, to_keys
from tests.generated import coco_text, experiment, write, write_image


@pytest.mark.parametrize(
    ("scenario", "detector", "draw"),
    [
        ("weak_slow", WeakSettings, 25.5),
        ("weak_fast", WeakSettings, 7),
        ("strong_slow", StrongSettings, 25.5),
        ("strong_fast", StrongSettings, 7),
    ],
)
def test_a_scenario_sets_the_detector_and_the_drawing_time(scenario, detector, draw):
    settings = experiment(f"scenario={scenario}").settings
    assert (settings.scenario, settings.draw_seconds) == (scenario, draw)
    assert type(settings.detector) is detector


def test_overrides_win_over_the_scenario():
    settings = experiment("detector=strong", "draw_seconds=9", "scenario=weak_slow").settings
    assert (settings.detector.name, settings.draw_seconds) == ("strong", 9)


@pytest.mark.parametrize(("overrides", "nms"), [([], 0.5), (["series.nms=0"], 0)])
def test_suppression_follows_alpha_unless_set(overrides, nms):
    assert experiment("alpha=0.5", *overrides).settings.nms == nms


@pytest.mark.parametrize(
    "overrides",
    [
        ["detector.classes.no=cat", "detector.classes.auto=[car,bus]"],
        ["+detector.classes.no=cat", "+detector.classes.auto=[car,bus]"],
        ["detector.classes={no:cat,auto:[car,bus]}"],
    ],
)
def test_classes_can_be_mapped(overrides):
    settings = experiment("detector=strong", *overrides).settings
    assert settings.detector.classes == {"no": "cat", "auto": ["car", "bus"]}


def test_a_mapped_class_may_have_spaces():
    settings = experiment("detector=strong", "detector.classes.stop light=traffic light").settings
    assert settings.detector.classes == {"stop light": "traffic light"}


def test_the_config_can_be_shown(iad_ok):
    assert "draw_seconds: 25.5" in iad_ok("run", "--cfg", "job", "scenario=weak_slow")


@pytest.mark.parametrize("name", CONFIGS)
def test_every_config_composes_and_survives_being_stored_as_keys(name):
    needed = {"plan": ["plan.pairs=1"], "every_object": ["dataset.path=x"]}
    needed |= {"image_plan": ["dataset.path=x", "plan.images=1"], "propose": ["campaign=x"]}
    settings = load_settings(needed.get(name, []), name)
    assert from_keys(CONFIGS[name], to_keys(settings)) == settings


@pytest.mark.parametrize(
    ("overrides", "names"),
    [
        (["strategies=V2D"], ["V2D"]),
        (["strategies=[lower bound,IAD-RL,V*D]"], ["IAD-RL", "V*D", "lower bound"]),
        (["strategies=[D]", "auto_accept.precision=0.9"], ["D", "IAD-Auto"]),
    ],
)
def test_strategies_can_be_listed(overrides, names):
    assert [method.name for method in experiment(*overrides).methods] == names


@pytest.mark.parametrize("name", ["${x}", "a${seed}b", "${oc.env:HOME}", "$x {y}"])
def test_a_path_is_never_interpolated(iad_ok, tmp_path, name):
    truth = write(tmp_path / name / "t.json", coco_text())
    for image in ("000007.jpg", "b.jpg"):
        write_image(truth.with_name(image))
    keys = f"dataset.path={truth}", f"cache_dir={truth.parent}/cache"
    assert load_settings(keys).cache_dir == f"{truth.parent}/cache"
    iad_ok(
        "campaign",
        "init",
        "job",
        f"--images={truth.parent}",
        f"--labels={truth}",
        "campaign.strategy=D",
    )
    sweep = "-m", "seed=0,1", "methods=[draw-all]", f"hydra.sweep.dir={truth.parent}/runs"
    iad_ok("every-object", *keys, *sweep)
    assert len(list(truth.parent.glob("runs/*/results.csv"))) == 2


def test_a_resolver_still_fills_in_a_path(monkeypatch):
    monkeypatch.setenv("DATA", "somewhere")
    assert load_settings(["cache_dir=${oc.env:DATA}/cache"]).cache_dir == "somewhere/cache"
