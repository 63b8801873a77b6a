"""A dataset is exported in any format that has a writer."""

from pathlib import Path

from iad_cli.core.errors import IadError
from iad_cli.core.records import Dataset
from iad_cli.datasets.formats import find_format
from iad_cli.datasets.interface import Provenance


def export_dataset(
    dataset: Dataset, form: str, path: Path, provenance: Provenance | None = None
) -> list[str]:
    """Write `dataset` to a new `path` in the format called `form`, and return any warnings."""
    write = find_format("format", form, "write").write
    assert write
    require_new(path)
    warning = write(dataset, path, provenance)
    return [warning] if warning else []


def require_new(path: Path) -> None:
    """Refuse a `path` that exists."""
    if path.exists():
        raise IadError(f"{path} exists, and an export replaces nothing. Name a new path.")
