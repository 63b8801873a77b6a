"""Settings of the labels that a job starts from."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from iad_cli.core.errors import require
from iad_cli.core.records import Dataset
from iad_cli.datasets.load import DatasetSettings, load_dataset


@dataclass
class _Source(DatasetSettings):
    KEY: ClassVar[str] = "existing"


@dataclass
class ExistingSettings:
    path: str | None = None
    """Any dataset. Its labelled images count as finished."""
    split: str | None = None
    format: str | None = None
    check: bool = False
    """If true, people are asked about its likeliest errors."""
    empty: Literal["ask", "background"] = "ask"
    """What becomes of an image that it lists with no box. Many tools list unlabelled ones too."""

    def __post_init__(self) -> None:
        for key in ("split", "format", "check"):
            value = getattr(self, key)
            require(self.path or not value, f"existing.{key}", value, "given with existing.path")

    def load(self, images: Path | None = None) -> Dataset:
        """Read the dataset, whose images are in that folder, or else near its files."""
        source = _Source(self.path, self.split, str(images) if images else None, self.format)
        return load_dataset(source, as_existing=True)
