"""Sharing a few long jobs with a second process."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_QUIET_AND_SERIAL = {"TTY_COMPATIBLE": "0", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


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
