"""Using a second core: threads for blocks of arrays, and a process for long jobs."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np

from iad_cli.core.arrays import Ints

T = TypeVar("T")
R = TypeVar("R")

BLOCK_ROWS = 60_000
"""So many rows stay in the processor's cache, and need no fresh memory."""
THREADS = 2

_QUIET_AND_SERIAL = {"TTY_COMPATIBLE": "0", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def for_blocks(work: Callable[[slice], object], count: int) -> None:
    """Call `work` for each block of `count` rows. It must write only to that block's results."""
    _in_threads(work, [slice(start, start + BLOCK_ROWS) for start in range(0, count, BLOCK_ROWS)])


def for_group_blocks(work: Callable[[slice, Ints], object], offsets: Ints) -> None:
    """Like `for_blocks`, for whole groups of a ragged array. `work` gets them and their offsets."""
    cuts = np.flatnonzero(np.diff(offsets[:-1] // BLOCK_ROWS)) + 1
    blocks = [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(offsets) - 1])]
    _in_threads(lambda groups: work(groups, offsets[groups.start : groups.stop + 1]), blocks)


def _in_threads(work: Callable[[slice], object], blocks: list[slice]) -> None:
    if len(blocks) == 1:
        work(blocks[0])
    else:
        with ThreadPoolExecutor(THREADS) as threads:
            list(threads.map(work, blocks))


def map_beside(function: Callable[[T], R], items: Sequence[T], wanted: bool) -> list[R]:
    """Return `function` of each item. If it is `wanted`, a second process takes every other one.

    That process shows no progress. Unlike one from `multiprocessing`, it does not run the
    caller's script again.
    """
    if not wanted or len(items) < 2:
        return list(map(function, items))
    from joblib.externals.loky import ProcessPoolExecutor, cpu_count

    if cpu_count() < 2:
        return list(map(function, items))
    executor = ProcessPoolExecutor(1, env=_QUIET_AND_SERIAL)
    try:
        beside = [executor.submit(function, item) for item in items[::2]]
        here = list(map(function, items[1::2]))
        return [here[i // 2] if i % 2 else beside[i // 2].result() for i in range(len(items))]
    finally:
        executor.shutdown(kill_workers=True)
