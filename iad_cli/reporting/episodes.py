"""The writer of episodes.parquet, which has a row for each fold, strategy and scored pair."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from iad_cli.core.arrays import Ints
from iad_cli.core.records import Pairs
from iad_cli.simulation.episodes import Episodes
from iad_cli.storage import versions

SCHEMA = pa.schema(
    {
        "fold": pa.int64(),
        "strategy": pa.string(),
        "image": pa.string(),
        "class": pa.string(),
        "verifications": pa.int64(),
        "drawn": pa.bool_(),
        "seconds": pa.float64(),
        "iou": pa.float64(),
    },
    metadata={"iad": json.dumps(versions.EPISODES.stamp({"kind": "episodes"}))},
)
GROUP_ROWS = 200_000


class EpisodeWriter:
    """A writer that compresses rows as they arrive, so that they are never all in memory."""

    def __init__(self, pairs: Pairs) -> None:
        self._images = pa.array(pairs.images.names, pa.string()).take(pairs.image)
        self._classes = pa.array(pairs.classes, pa.string()).take(pairs.label)
        self._content = pa.BufferOutputStream()
        self._writer = pq.ParquetWriter(self._content, SCHEMA, compression="zstd")
        self._waiting: list[pa.Table] = []

    def add(self, fold: int, strategy: str, pairs: Ints, episodes: Episodes) -> None:
        columns = [
            np.full(len(pairs), fold),
            pa.repeat(strategy, len(pairs)),
            self._images.take(pairs),
            self._classes.take(pairs),
            *(episodes.verifications, episodes.drawn, episodes.seconds, episodes.iou),
        ]
        self._waiting.append(pa.table(columns, schema=SCHEMA))
        if sum(map(len, self._waiting)) >= GROUP_ROWS:
            self._flush()

    def close(self) -> bytes:
        """Return the file's content."""
        self._flush()
        self._writer.close()
        return bytes(self._content.getvalue())

    def _flush(self) -> None:
        if self._waiting:
            self._writer.write_table(pa.concat_tables(self._waiting))
        self._waiting = []
