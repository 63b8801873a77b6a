"""Settings of the labels that a job starts from."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Literal

from iad_cli.core.errors import IadError, require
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
    images: str | None = None
    """The folder of its own images. Default: search near its files."""
    format: str | None = None
    check: bool = False
    """If true, people are asked about its likeliest errors."""
    empty: Literal["ask", "background"] = "ask"
    """What becomes of an image that it lists with no box. Many tools list unlabelled ones too."""

    def __post_init__(self) -> None:
        for key in ("split", "images", "format", "check"):
            value = getattr(self, key)
            require(self.path or not value, f"existing.{key}", value, "given with existing.path")

    def load(self, others: Path | None = None) -> Dataset:
        """Read the dataset. If it has no images of its own, it may take its sizes from `others`."""
        source = _Source(self.path, self.split, self.images, self.format)
        try:
            return load_dataset(source, as_existing=True)
        except IadError:
            if self.images or not others:
                raise
        dataset = load_dataset(replace(source, images=str(others)), as_existing=True)
        return replace(dataset, images=replace(dataset.images, folder=None))
