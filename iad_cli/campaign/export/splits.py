"""Splitting a campaign's images into train, val and test, with no copy on both sides."""

import re

import numpy as np

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError
from iad_cli.datasets.images.near_copies import group_by_pairs

SPLITS = "train", "val", "test"


def parse_shares(text: str) -> list[float]:
    """Read the shares of the splits, as in `80,10,10` or `0.8,0.2`."""
    parts = [part.strip().removesuffix("%") for part in re.split(r"[,/:]", text)]
    shares = [float(part) for part in parts if re.fullmatch(r"\d+\.?\d*|\.\d+", part)]
    is_whole = np.isclose(sum(shares), [1, 100]).any()
    if not (len(shares) == len(parts) in (2, 3) and is_whole and shares[0]):
        raise IadError(
            f"--split {text} is not valid: give the percentages of train, val and test, which add"
            " up to 100, as in 80,10,10 or 80,20."
        )
    return shares


def split_images(order: Ints, copies: Ints, shares: list[float]) -> np.ndarray:
    """Return the name of each image's split. Each of the (K, 2) `copies` shares one.

    The splits take turns along the job's `order`, each as often as its share says. So any start of
    that order is split nearly exactly, and an image stays where it is as the job grows. Only
    copies that the turns would part are moved, in the steps in which the job gained its images.
    """
    count, used = len(order), np.flatnonzero(shares)
    wanted = np.array(shares)[used] / sum(shares)
    due = np.arange(count) / wanted[:, None]
    turns = np.argsort(due.round(6).ravel(), kind="stable")[:count] // count
    split = turns[np.argsort(order)]

    # Each update appends its images to the order, shuffled among themselves.
    sizes = np.r_[0, np.flatnonzero(np.maximum.accumulate(order) == np.arange(count)) + 1]
    step = sizes.searchsorted(copies.max(axis=1), side="right")
    for number in np.unique(step):
        group = group_by_pairs(copies[step <= number], sizes[number])
        _join_groups(split[: sizes[number]], group, sizes[number - 1], wanted)
    return np.array(SPLITS)[used[split]]


def _join_groups(split: Ints, group: Ints, old: int, wanted: Floats) -> None:
    """Put each `group` in one `split`. The first `old` images move only if they must."""
    counts, old_counts = np.zeros((2, len(group), len(wanted)), dtype=int)
    np.add.at(counts, (group, split), 1)
    np.add.at(old_counts, (group[:old], split[:old]), 1)
    size, chosen = counts.sum(axis=1), counts.argmax(axis=1)
    has_old = old_counts.any(axis=1)
    chosen[has_old] = old_counts[has_old].argmax(axis=1)
    is_open = (counts.max(axis=1) < size) & ~has_old
    filled = np.bincount(chosen, size * ~is_open, len(wanted))
    waiting = np.flatnonzero(is_open)[np.argsort(-size[is_open], kind="stable")]
    for left, each in zip(range(len(waiting), 0, -1), waiting, strict=True):
        fullness = (filled + size[each] / 2) / wanted  # the Sainte-Laguë method
        if left <= np.count_nonzero(filled == 0) and size[each] <= filled[0]:  # train comes first
            fullness[filled > 0] = np.inf
        chosen[each] = fullness.argmin()
        filled[chosen[each]] += size[each]
    split[:] = chosen[group]
