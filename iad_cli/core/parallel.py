"""Using a second core: threads for blocks of arrays, and a process for long jobs."""

import os
import pickle
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryFile
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from iad_cli.core.arrays import Ints

T = TypeVar("T")
R = TypeVar("R")

BLOCK_ROWS = 60_000
"""So many rows stay in the processor's cache, and need no fresh memory."""
THREADS = 2

_SERIAL = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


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

    That process is silent. If it fails, its items are done here, where the error can be raised.
    A pool from `multiprocessing` would run the caller's script again, and start helper processes
    that take as much memory as the work.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if not wanted or len(items) < 2 or cores == 1:
        return list(map(function, items))
    environment = os.environ | _SERIAL | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with TemporaryFile() as request:
        pickle.dump((function, items[::2]), request)
        request.seek(0)
        command = sys.executable, "-P", "-m", __name__
        with Popen(command, stdin=request, stdout=PIPE, stderr=DEVNULL, env=environment) as process:
            try:
                with threadpool_limits(1):  # idle BLAS threads spin, on the other process's core
                    here = list(map(function, items[1::2]))
                beside = _receive(process) or list(map(function, items[::2]))
            finally:
                process.kill()
    return [(here if index % 2 else beside)[index // 2] for index in range(len(items))]


def _receive(process: Popen[bytes]) -> Any:
    assert process.stdout
    try:
        return pickle.load(process.stdout)
    except (EOFError, pickle.UnpicklingError):
        return None


if __name__ == "__main__":
    _function, _items = pickle.load(sys.stdin.buffer)
    pickle.dump(list(map(_function, _items)), sys.stdout.buffer, protocol=5)
