"""The few-shot network's weights in files: the pretrained ones, and those of its first version."""

from pathlib import Path

import numpy as np

from iad_cli.storage.tensors import Tensors

PRETRAINED = Path(__file__).parents[2] / "shipped" / "fewshot.safetensors"
"""A checkpoint with one class, for any object. `scripts/pretrain/fewshot.py` makes it."""
NETWORK = "network"
"""The prefix of the network's tensors in a checkpoint."""
VERSION = 2
"""Version 1 is smaller, has one layer of the backbone as input, and takes its crops as they are."""


def upgraded(tensors: Tensors) -> Tensors:
    """Return a checkpoint's tensors as today's code names and shapes them. The boxes are the same.

    Version 1 gave the four cells of a patch the same features, so its weights are repeated.
    """
    if f"{NETWORK}.version" in tensors:
        return tensors
    repeated = {
        name: array.repeat(4, axis=0)
        for name, array in tensors.items()
        if name.startswith(f"{NETWORK}.dense.coarse.") and array.dtype.kind == "f"
    }
    return tensors | repeated | {f"{NETWORK}.version": np.array([1])}
