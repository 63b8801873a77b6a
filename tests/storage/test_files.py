import shutil
from pathlib import Path

from iad_cli.storage.cache import Cache
from iad_cli.storage.files import write_text


def test_a_file_is_replaced_once_its_reader_lets_go(tmp_path, monkeypatch):
    """Windows refuses to replace a file that another process has open."""
    replace, refusals = Path.replace, [PermissionError(13, "Access is denied")] * 3

    def as_on_windows(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    write_text(tmp_path / "plan", "old")
    monkeypatch.setattr(Path, "replace", as_on_windows)
    write_text(tmp_path / "plan", "new")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("plan", "new")]


def test_an_entry_is_built_again_if_the_cache_is_deleted_meanwhile(tmp_path):
    cache, deletions = Cache(tmp_path / "cache"), [shutil.rmtree]

    def build(folder):
        if deletions:
            deletions.pop()(cache.root)
        (folder / "result").write_text("whole")

    assert (cache.fetch("map", 1, "", build) / "result").read_text() == "whole"
