import shutil
from importlib import import_module

import pytest

from iad_cli.storage import source_digest
from tests.generated import write

FEATURES, TRAINING = "iad_cli.detectors.features", "iad_cli.agents.cached_training"


@pytest.fixture
def digest_after(tmp_path, monkeypatch):
    """Edit a file in a copy of the package, and tell whether a module's digest changes."""
    only_source = shutil.ignore_patterns("shipped", "__pycache__")
    package = shutil.copytree(source_digest.PACKAGE, tmp_path / "iad_cli", ignore=only_source)
    monkeypatch.setattr(source_digest, "PACKAGE", package)

    def forget():
        source_digest.digest_source.cache_clear()
        source_digest._identify.cache_clear()

    def changes(module, edit):
        forget()
        before = source_digest.digest_source(module)
        edit(package)
        forget()
        return source_digest.digest_source(module) != before

    yield changes
    forget()


@pytest.mark.parametrize(
    ("module", "file", "changes"),
    [
        (FEATURES, "detectors/backbone.py", True),  # which it imports late
        (FEATURES, "datasets/images/reading.py", True),
        (FEATURES, "detectors/weak/voting.py", False),
        (FEATURES, "agents/rl.py", False),
        (TRAINING, "agents/networks/stacked.py", True),
        ("iad_cli.detectors.checkpoint", "storage/versions.py", True),  # by its package
        (TRAINING, "reporting/figures.py", False),
    ],
)
def test_a_digest_follows_the_code_that_a_module_imports(digest_after, module, file, changes):
    def edit(package):
        (package / file).write_text((package / file).read_text() + "CHANGED = 1\n")

    assert digest_after(module, edit) == changes


def test_a_digest_follows_the_versions_of_the_libraries(digest_after, monkeypatch):
    real = source_digest.version

    def upgrade(_):
        monkeypatch.setattr(source_digest, "version", lambda n: real(n) + "1" * (n == "torch"))

    assert digest_after(FEATURES, upgrade)


def test_a_plug_ins_digest_follows_its_package_and_our_base_class(
    tmp_path, monkeypatch, digest_after
):
    write(tmp_path / "plug/__init__.py", "from iad_cli.extend import ImageDetector as Base")
    write(tmp_path / "plug/mine.py", "from . import Base\nclass Mine(Base): pass")
    monkeypatch.syspath_prepend(tmp_path)
    mine, digests = import_module("plug.mine").Mine, set()
    for file in ("none.py", "plug/weights.py", "iad_cli/detectors/image_detector.py"):
        digest_after(FEATURES, lambda _, file=file: write(tmp_path / file, "CHANGED = 1"))
        digests.add(source_digest.digest_class(mine))
    assert len(digests) == 3
