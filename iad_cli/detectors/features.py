"""Backbone features of a dataset's images, cached per chunk."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from iad_cli.core.arrays import Floats
from iad_cli.detectors.chunks import ARRAYS, Chunk, model_key
from iad_cli.storage.cache import Cache
from iad_cli.storage.tensors import read_tensors

if TYPE_CHECKING:
    from iad_cli.detectors.backbone import Backbone


class PatchFeatures:
    """The feature cache. It has its own module, so that editing a detector keeps it valid."""

    def __init__(self, model: str, grid: int, precision: str, device: str, cache: Cache) -> None:
        self._arguments, self._cache = (model, grid, precision, device), cache
        self._inputs = [model_key(model), grid, precision]

    @cached_property
    def _backbone(self) -> "Backbone":
        from iad_cli.detectors.backbone import Backbone

        return Backbone(*self._arguments)

    def file(self, chunk: Chunk) -> Path:
        """Return the file of a chunk's features, for `read_features`."""

        def build(folder: Path) -> None:
            chunk.write(folder, {str(at): self._backbone.embed(i) for at, i in chunk.read()})

        inputs = [*self._inputs, chunk.key]
        return self._cache.fetch("features", inputs, chunk.about, build) / ARRAYS


def read_features(chunk: Chunk, file: Path) -> dict[int, Floats]:
    """Return the (G, G, D) features of a chunk's readable images, by their index in the dataset."""
    stored, _ = read_tensors(file)
    return {int(chunk.images[int(place)]): stored[place] for place in sorted(stored, key=int)}
