"""Splitting a campaign's images into train, val and test, with no copy on both sides."""

import re

import numpy as np

from iad_cli.campaign.spec.job_spec import JobSpec
from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError
from iad_cli.core.names import SPLITS, split_of
from iad_cli.datasets.images.near_copies import group_by_pairs

GAP = 0.03
"""This share of a lone clip is left out between two splits, and at least one frame."""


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


def choose_splits(spec: JobSpec, copies: Ints, shares: list[float]) -> np.ndarray:
    """Return the name of each image's split, or no name for a frame between two.

    A clip stays in one split, and an image keeps that of its existing labels. A lone clip that is
    too long for `train` is cut.
    """
    clips, names = list(spec.clips.frames.values()), spec.items.images.names
    count = len(names)
    is_cut = len(clips) == 1 and not spec.splits and len(clips[0]) > count * shares[0] / sum(shares)
    linked = [np.c_[frames[:-1], frames[1:]] for frames in clips]
    pairs = (
        copies[~np.isin(copies, clips[0]).any(axis=1)] if is_cut else np.vstack([copies, *linked])
    )
    splits = split_images(spec.image_order, pairs, shares)
    if is_cut:
        splits[clips[0]] = _stretches(len(clips[0]), shares)
        for photo, frame in (*copies, *copies[:, ::-1]):
            if frame in clips[0] and photo not in clips[0]:
                splits[photo] = splits[frame]
    if spec.splits:
        given = np.array(spec.splits + [""] * (count - len(spec.splits)), dtype=splits.dtype)
        group, by_folder = group_by_pairs(pairs, count), [split_of(name) or "" for name in names]
        for stated in (np.array(by_folder), given):  # the later one wins
            for split in SPLITS:
                splits[np.isin(group, group[stated == split])] = split
        splits[given != ""] = given[given != ""]
    return splits


def _stretches(frames: int, shares: list[float]) -> np.ndarray:
    """Return the splits of a clip's frames: one stretch each, with a gap between two."""
    used = np.flatnonzero(shares)
    gap = max(round(GAP * frames), 1) * (frames >= 2 * len(used))
    kept = frames - gap * (len(used) - 1)
    sizes = (
        (np.array(shares)[used] / sum(shares) * kept).round().astype(int).clip(kept >= len(used))
    )
    sizes[sizes.argmax()] += kept - sizes.sum()
    parts = ([""] * gap + [SPLITS[split]] * size for split, size in zip(used, sizes, strict=True))
    return np.array([name for part in parts for name in part][gap:])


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
