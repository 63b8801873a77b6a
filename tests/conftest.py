"""Fixtures for all tests. Real data comes from ../shared, and the models from their hub."""

import gc
import os
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import settings

from iad_cli import load_dataset
from iad_cli.campaign.campaign import OpenCampaign
from tests.generated import coco_text, experiment, write, write_tiny_dinov2, write_voc_case

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# A full collection walks all of PyTorch and transformers, and Hydra's copies keep setting it off.
gc.set_threshold(50_000)
# A campaign learns at the lowest priority. Tests that ran above it would starve those that wait.
os.nice(19)


def unavailable(reason):
    """Skip a test that lacks what it needs; in CI nothing may be lacking."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("IAD_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture(autouse=True)
def seeded_checks(monkeypatch):
    """Have a campaign's checks follow from a seed, and not from its secret."""
    monkeypatch.setattr(OpenCampaign, "generator", lambda _, *about: np.random.default_rng(about))


@pytest.fixture(scope="session")
def real_data(tmp_path_factory):
    """The real data, unpacked once for all the processes of a run."""
    if not SHARED_DATA.is_dir():
        unavailable(f"the real data is not at {SHARED_DATA}")
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "real"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            partial = tmp_path_factory.mktemp("unpacking")
            for archive in sorted(SHARED_DATA.glob("*.tar*")):
                with tarfile.open(archive) as stream:
                    stream.extractall(partial, filter="data")
            partial.rename(folder)
    return folder


@pytest.fixture(scope="session")
def voc2007(real_data):
    """All of VOC 2007's annotations, with the 100 images of the split `sample`."""
    return real_data / "VOCdevkit" / "VOC2007"


def _model(name):
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(name, "model.safetensors")
    except Exception as error:  # the hub's client has many ways to say "no network"
        unavailable(f"{name} cannot be downloaded: {error}")
    return name


@pytest.fixture(scope="session")
def detr():
    return _model("facebook/detr-resnet-50")


@pytest.fixture(scope="session")
def dinov2():
    return _model("facebook/dinov2-small")


@pytest.fixture(scope="session")
def tiny_dinov2(tmp_path_factory):
    return write_tiny_dinov2(tmp_path_factory.mktemp("tiny-dinov2"))


@pytest.fixture(scope="session")
def resnet18():
    return _model("timm/resnet18.a1_in1k")


@pytest.fixture(scope="session")
def sam2():
    return _model("facebook/sam2.1-hiera-tiny")


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import Error, sync_playwright

    with sync_playwright() as playwright:
        try:
            chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        except Error as error:
            unavailable(f"Chromium does not start: {error}")
        yield chromium
        chromium.close()


@pytest.fixture
def case(tmp_path):
    """Overrides for a quick experiment on a small generated dataset with a detection file."""
    truth, detections = write_voc_case(tmp_path)
    quick = "folds=3 prob.layers=[2] prob.units=[8] prob.steps=60"
    quick += " rl.min_iterations=10 rl.max_iterations=10"
    return [f"dataset.path={truth}", "detector=file", f"detector.path={detections}", *quick.split()]


@pytest.fixture
def iad(tmp_path, monkeypatch, capsys):
    """Run the command in this process, from `tmp_path`; return its exit code and all it printed."""
    from iad_cli.cli.app import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["iad", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        code, output = ended.value.code, printed.out + printed.err
        return (1, output + code) if isinstance(code, str) else (code, output)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HYDRA_FULL_ERROR", "1")
    return run


@pytest.fixture
def iad_ok(iad):
    """Like `iad`, for a command that must succeed; return what it printed."""

    def run(*arguments):
        code, output = iad(*arguments)
        assert code == 0, output
        return output

    return run


@pytest.fixture
def truth(tmp_path):
    """Write a file and load it, or the folder `at`; return the dataset's boxes as lists."""

    def load(name, text, at=None, **arguments):
        file = write(tmp_path / name, text)
        frame = load_dataset(tmp_path / at if at else file, **arguments).to_frame()
        return frame[["image", "class", "x0", "y0", "x1", "y1"]].to_numpy().tolist()

    return load


@pytest.fixture
def detect(tmp_path):
    """Write detections and match them with a cat in 000007.jpg and a dog in b.jpg (100 x 80)."""
    default = write(tmp_path / "truth.json", coco_text())

    def run(name, text, *overrides, at=None, dataset=default):
        file = write(tmp_path / name, text)
        path = tmp_path / at if at else file
        settings = f"dataset.path={dataset}", "detector=file", f"detector.path={path}"
        return experiment(*settings, *overrides).detection.table

    return run
