"""The segment stage's result is stored as Parquet with a row a mask. It holds no true mask."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from iad_cli.core.arrays import Floats
from iad_cli.core.errors import IadError
from iad_cli.core.ids import SourceIds
from iad_cli.core.masks import Predicted
from iad_cli.core.records import Images
from iad_cli.simulation.pool import Pool
from iad_cli.storage import versions
from iad_cli.storage.files import atomic


def write_pool(pool: Pool, path: Path, compression_level: int = 1) -> None:
    masks = pool.masks
    width, height = pool.images.sizes[masks.image].T
    columns = {
        "image": pa.array(pool.images.names, pa.string()).take(masks.image),
        "class": pa.array(pool.classes, pa.string()).take(masks.label),
        "width": width,
        "height": height,
        "score": masks.scores,
        "iou": pool.iou,
        "object": pool.match,
        "features": _to_lists(masks.features),
    }
    for name, rows in (("backbone", masks.backbone), ("cues", masks.cues)):
        columns |= {} if rows is None else {name: _to_lists(rows)}
    if masks.prompt is not None:
        columns["prompt"] = masks.prompt
    if pool.has_pixels:
        columns["counts"] = pa.array(masks.counts, pa.large_string())
    header = {
        "name": pool.name,
        "classes": pool.classes,
        "objects": pool.objects,
        "recipe": pool.recipe,
        "notes": pool.notes,
        "ids": vars(pool.ids)
        | {"images": dict(zip(pool.images.names, pool.ids.images, strict=False))},
    }
    with atomic(path) as partial:
        stored = pa.table(columns, metadata={"iad-pool": json.dumps(versions.POOL.stamp(header))})
        pq.write_table(stored, partial, compression="zstd", compression_level=compression_level)


def read_pool(path: Path) -> Pool:
    """Read a pool. Its images are only those that have a mask."""
    try:
        file = pq.ParquetFile(path)
        header = json.loads((file.schema_arrow.metadata or {})[b"iad-pool"])
        header = versions.POOL.upgrade(path, header)
        columns = {name: _column(file, name) for name in file.schema_arrow.names}
    except (pa.ArrowException, OSError, KeyError):
        raise IadError(f"{path} is damaged, or not a pool that `iad segment` wrote.") from None

    names = columns["image"].dictionary_encode()
    image = names.indices.to_numpy().astype(np.int64)
    sizes = np.zeros((len(names.dictionary), 2))
    sizes[image] = np.stack([columns["width"], columns["height"]], axis=1)
    label = pc.index_in(columns["class"], pa.array(header["classes"], pa.string()))
    masks = Predicted(
        image,
        label.to_numpy().astype(np.int64),
        columns["counts"].to_pylist() if "counts" in columns else [],
        columns["score"].to_numpy(),
        _from_lists(columns["features"]),
        _from_lists(columns["backbone"]) if "backbone" in columns else None,
        columns["prompt"].to_numpy() if "prompt" in columns else None,
        _from_lists(columns["cues"]) if "cues" in columns else None,
    )
    truth = columns["iou"].to_numpy(), columns["object"].to_numpy(), header["objects"]
    images, notes = Images(names.dictionary.to_pylist(), sizes), tuple(header["notes"])
    ids = header["ids"] | {"images": list(map(header["ids"]["images"].get, images.names))}
    about = header["recipe"], notes, SourceIds(**ids)
    return Pool(header["name"], images, header["classes"], masks, *truth, *about)


def _column(file: pq.ParquetFile, name: str) -> pa.Array:
    """Read in batches: at once, a column of lists takes several times its size."""
    batches = [batch[name] for batch in file.iter_batches(columns=[name])]
    return pa.chunked_array(batches, file.schema_arrow.field(name).type).combine_chunks()


def _to_lists(rows: Floats) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])


def _from_lists(column: pa.Array) -> Floats:
    return column.values.to_numpy().reshape(-1, column.type.list_size)
