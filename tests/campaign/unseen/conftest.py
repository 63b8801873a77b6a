"""Generated photos of blocks, and a campaign on them."""

import pytest

from iad_cli.core import registry
from iad_cli.datasets.load import DatasetSettings, load_dataset
from iad_cli.engine import annotations
from iad_cli.jobs.objects.unseen import delivery
from tests.campaign.unseen.blocks import IMAGES, Careless
from tests.generated import write_shapes


@pytest.fixture
def truth(tmp_path, monkeypatch):
    point = registry.EntryPoint("careless", f"{Careless.__module__}:Careless", "iad.detectors")
    found = {"careless": [point]}
    monkeypatch.setattr(registry, "_installed", lambda g: found if g == point.group else {})
    monkeypatch.setattr(Careless, "calls", 0, raising=False)
    monkeypatch.setattr(delivery, "AT_ONCE", 20)
    monkeypatch.setattr(annotations, "MOST_DECODED", 30)
    return load_dataset(DatasetSettings(str(write_shapes(tmp_path / "photos", IMAGES))))


@pytest.fixture
def begin(truth, objects, dispatcher_of):
    def make(*keys):
        classes = ",".join(truth.classes)
        return dispatcher_of(objects("detector=careless", *keys, classes=classes, questions=None))

    return make
