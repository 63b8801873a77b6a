"""Use of a second core: threads for blocks of arrays, and a process for long jobs."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from multiprocessing import current_process
from threading import Thread
from time import sleep
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from iad_cli.core.arrays import Ints

T = TypeVar("T")
R = TypeVar("R")

BLOCK_ROWS = 60_000
"""A block of this size fits in the CPU cache, and needs no new memory."""
THREADS = 2

_WORKER_ENV = "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "PYTHONSAFEPATH"


def for_blocks(work: Callable[[slice], object], count: int) -> None:
    """Call `work` for each block of `count` rows. It must write only to that block's results."""
    _in_threads(work, [slice(start, start + BLOCK_ROWS) for start in range(0, count, BLOCK_ROWS)])


def for_group_blocks(work: Callable[[slice, Ints], object], offsets: Ints) -> None:
    """Call `work` for each block of whole groups of a ragged array, with the block's offsets."""
    cuts = np.flatnonzero(np.diff(offsets[:-1] // BLOCK_ROWS)) + 1
    blocks = [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(offsets) - 1])]
    _in_threads(lambda groups: work(groups, offsets[groups.start : groups.stop + 1]), blocks)


def _in_threads(work: Callable[[slice], object], blocks: list[slice]) -> None:
    with ThreadPoolExecutor(THREADS) as threads:  # it starts no thread until it gets work
        list((threads.map if len(blocks) > 1 else map)(work, blocks))


def map_beside(function: Callable[[T], R], items: Sequence[T], wanted: bool) -> list[R]:
    """Return `function` of each item. If `wanted`, a second process takes every other item.

    The process comes from loky, because `multiprocessing` would run the user's script again.
    If it dies, for example from lack of memory, its items are done here.
    """
    if not wanted or len(items) < 2 or current_process().daemon:  # a daemon may have no children
        return list(map(function, items))
    from joblib.externals import loky

    if loky.cpu_count() == 1:
        return list(map(function, items))
    with ExitStack() as stack:
        with _worker_environment():
            worker = loky.ProcessPoolExecutor(1, initializer=_init_worker, initargs=[os.getpid()])
            stack.callback(worker.shutdown, kill_workers=True)
            futures = [worker.submit(function, item) for item in items[::2]]
        with threadpool_limits(1):  # idle BLAS threads would spin on the worker's core
            here = list(map(function, items[1::2]))
        try:
            there = [future.result() for future in futures]
        except BrokenExecutor:
            there = list(map(function, items[::2]))
    return [(here if index % 2 else there)[index // 2] for index in range(len(items))]


@contextmanager
def _worker_environment() -> Iterator[None]:
    """Make new processes use one thread, and import nothing from the current folder.

    loky's own `env` argument does not reach its resource trackers.
    """
    before = {name: os.environ[name] for name in _WORKER_ENV if name in os.environ}
    os.environ.update(dict.fromkeys(_WORKER_ENV, "1"))
    try:
        yield
    finally:
        for name in _WORKER_ENV:
            del os.environ[name]
        os.environ.update(before)


def _init_worker(parent: int) -> None:
    """Silence the worker, and make it exit when its `parent` process is killed."""

    def exit_with_parent() -> None:
        import psutil

        with suppress(psutil.NoSuchProcess):
            while psutil.Process(parent).status() != psutil.STATUS_ZOMBIE:
                sleep(0.2)
        os._exit(1)

    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    Thread(target=exit_with_parent, daemon=True).start()
