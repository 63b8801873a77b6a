"""The detect stage's result holds proposals with their measured IoU, and no true box.

It is stored as Parquet with a row a pair, whose list columns hold the proposals.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from iad_cli.core.arrays import Bools, Floats
from iad_cli.core.records import Images, Pairs, Proposals
from iad_cli.storage import versions
from iad_cli.storage.files import atomic

TABLE = "proposals.parquet"
CORNERS = ("x0", "y0", "x1", "y1")


@dataclass(frozen=True)
class ProposalTable:
    dataset: str
    pairs: Pairs
    proposals: Proposals
    iou: Floats
    """(N,) Ground truth, for the simulated annotator, training labels and metrics only."""
    recipe: dict[str, Any]
    """The recipe holds the detector's settings."""
    notes: tuple[str, ...]
    ignored: int
    """The number of boxes of a class that their image does not have."""

    def first_accepted(self, alpha: float) -> Bools:
        """Tell, for each pair, whether it has a first proposal that is accepted."""
        offsets = self.proposals.offsets
        return (np.append(self.iou, 0)[offsets[:-1]] >= alpha) & (np.diff(offsets) > 0)


def write_table(table: ProposalTable, path: Path, compression_level: int = 1) -> None:
    pairs, proposals = table.pairs, table.proposals
    width, height = pairs.sizes.T
    values = {
        **dict(zip(CORNERS, proposals.boxes.T, strict=True)),
        "score": proposals.scores,
        "iou": table.iou,
    }
    columns = {
        "image": pa.array(pairs.images.names).take(pairs.image),
        "class": pa.array(pairs.classes).take(pairs.label),
        "width": width,
        "height": height,
        **{k: pa.LargeListArray.from_arrays(proposals.offsets, v) for k, v in values.items()},
    }
    header = {
        "dataset": table.dataset,
        "classes": pairs.classes,
        "recipe": table.recipe,
        "notes": table.notes,
        "unasked": table.ignored,
    }
    with atomic(path) as partial:
        stored = pa.table(columns, metadata={"iad": json.dumps(versions.PROPOSALS.stamp(header))})
        pq.write_table(stored, partial, compression="zstd", compression_level=compression_level)


def read_table(path: Path) -> ProposalTable:
    """Read a table. Its images are only those that have a pair."""
    file = pq.ParquetFile(path)
    header = versions.PROPOSALS.upgrade(path, json.loads(file.schema_arrow.metadata[b"iad"]))

    def column(name: str) -> pa.Array:
        return file.read([name], use_threads=False)[name].combine_chunks()

    names = column("image").dictionary_encode()
    image = names.indices.to_numpy().astype(np.int64)
    sizes = np.zeros((len(names.dictionary), 2))
    sizes[image] = np.stack([column("width"), column("height")], axis=1)
    label = pc.index_in(column("class"), pa.array(header["classes"])).to_numpy().astype(np.int64)
    pairs = Pairs(Images(names.dictionary.to_pylist(), sizes), header["classes"], image, label)

    scores = column("score")
    boxes = np.empty((len(scores.values), 4))
    for index, corner in enumerate(CORNERS):
        boxes[:, index] = column(corner).values
    proposals = Proposals(scores.offsets.to_numpy(), boxes, scores.values.to_numpy())
    overlap = column("iou").values.to_numpy()
    about = header["recipe"], tuple(header["notes"]), header["unasked"]
    pa.default_memory_pool().release_unused()
    return ProposalTable(header["dataset"], pairs, proposals, overlap, *about)
