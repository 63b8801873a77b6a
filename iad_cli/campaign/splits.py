"""A campaign's images are split for training, validation and testing."""

import re

import numpy as np

from iad_cli.campaign.job import Job
from iad_cli.core.errors import IadError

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


def split_images(job: Job, shares: list[float]) -> np.ndarray:
    """Return the name of each image's split.

    The splits take turns along the job's order, each as often as its share says. So any start of
    that order is split nearly exactly, and an image stays where it is as the job grows.
    """
    count, used = len(job.image_order), np.flatnonzero(shares)
    due = np.arange(count) / (np.array(shares)[used, None] / sum(shares))
    turns = np.argsort(due.round(6).ravel(), kind="stable")[:count] // count
    return np.array(SPLITS)[used[turns]][np.argsort(job.image_order)]
