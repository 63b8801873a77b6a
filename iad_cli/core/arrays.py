"""Ragged arrays: flat rows in groups, where group i is rows offsets[i]:offsets[i + 1]."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_]
A = TypeVar("A", bound=np.ndarray)


@dataclass(frozen=True)
class Columns:
    """Base of dataclasses whose fields are arrays with the same number of rows."""

    def take(self, rows: Ints | Bools) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))


def read_only(array: A) -> A:
    """Return a read-only view, to pass to a plug-in."""
    view = array.view()
    view.flags.writeable = False
    return view


def protect(record: object) -> None:
    """Make a frozen dataclass's arrays read-only, because all strategies share them."""
    for name, value in vars(record).items():
        if isinstance(value, np.ndarray):
            object.__setattr__(record, name, read_only(value))


def offsets_from_lengths(lengths: Ints) -> Ints:
    """Return the (G + 1,) offsets of groups with these (G,) `lengths`."""
    offsets = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def offsets_from_owners(owners: Ints, groups: int) -> Ints:
    """Return the (groups + 1,) offsets that rows with these (N,) `owners` have, once sorted."""
    return offsets_from_lengths(np.bincount(owners, minlength=groups))


def rows_by_group(owners: Ints, groups: int) -> list[Ints]:
    """Return each group's row numbers, given the (N,) group of each row."""
    rows: Ints = np.argsort(owners, kind="stable")
    return np.split(rows, offsets_from_owners(owners, groups))[1:-1]


def distinct(values: Ints) -> Ints:
    """Return the sorted unique values. On a million values, this is faster than `np.unique`."""
    ordered = np.sort(values)
    return ordered[np.diff(ordered, prepend=ordered[:1] - 1) != 0]


def owners(offsets: Ints) -> Ints:
    """Return the (N,) group of each row, given the (G + 1,) `offsets`."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def ranks(offsets: Ints) -> Ints:
    """Return the (N,) position of each row in its group, from 0, given the (G + 1,) `offsets`."""
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))


def take_groups(offsets: Ints, groups: Ints) -> tuple[Ints, Ints]:
    """Return the offsets and the row numbers of the ragged array made of `groups`."""
    starts = offsets[groups]
    lengths = offsets[groups + 1] - starts
    taken = offsets_from_lengths(lengths)
    rows = np.repeat(starts - taken[:-1], lengths)
    rows += np.arange(len(rows))
    return taken, rows


def leading_false(offsets: Ints, flags: Bools) -> Ints:
    """Count each group's rows before its first true flag: all of them if it has none."""
    true_rows = np.append(np.flatnonzero(flags), offsets[-1])
    first = true_rows[np.searchsorted(true_rows, offsets[:-1])]
    return np.minimum(first, offsets[1:]) - offsets[:-1]


def best_in_groups(offsets: Ints, values: Floats) -> Ints:
    """Return each group's first row of the highest (N,) `values`. No group may be empty."""
    best = np.maximum.reduceat(values, offsets[:-1])[owners(offsets)]
    return offsets[:-1] + leading_false(offsets, values == best)


def split_groups(lengths: Ints, rows: int) -> list[Ints]:
    """Split the groups into consecutive blocks of about `rows` rows, to bound memory."""
    block = offsets_from_lengths(lengths)[:-1] // rows
    return np.split(np.arange(len(lengths)), np.flatnonzero(np.diff(block)) + 1)
