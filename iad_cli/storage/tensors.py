"""Named arrays, stored as safetensors, with a JSON header."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

from iad_cli.core.errors import IadError
from iad_cli.storage.files import atomic

Tensors = dict[str, np.ndarray]


def write_tensors(path: Path, tensors: Tensors, header: dict[str, Any] | None = None) -> None:
    contiguous = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
    with atomic(path) as partial:
        partial.touch()
        usual_mode = partial.stat().st_mode  # safetensors would let only its owner read it
        try:
            save_file(contiguous, partial, {"iad": json.dumps(header or {})})
        except SafetensorError as error:
            raise OSError(str(error)) from error
        partial.chmod(usual_mode)


def read_tensors(path: Path) -> tuple[Tensors, dict[str, Any]]:
    header = read_header(path)
    return load_file(path), header


def storable(arrays: object, origin: str) -> Tensors:
    """Return what a plug-in's method gave, if it can be stored and read back as it is."""
    rule = "It must return a dict from names to NumPy arrays of numbers."
    if not isinstance(arrays, Mapping):
        raise IadError(f"{origin} gave {arrays!r:.100}. {rule}")
    for name, array in arrays.items():
        is_array = isinstance(array, np.ndarray | np.generic)
        if not (isinstance(name, str) and is_array and array.dtype.char in "?bBhHiIlLqQefd"):
            raise IadError(f"{origin} gave {name!r}: {array!r:.100}. {rule}")
        if array.ndim == 0:
            raise IadError(
                f"{origin} gave {name!r}: {array}. Store a number as np.array([number])."
            )
    return dict(arrays)


def with_prefix(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}.{name}": array for name, array in tensors.items()}


def without_prefix(prefix: str, tensors: Tensors) -> Tensors:
    """Return the part that `with_prefix` added."""
    start = f"{prefix}."
    return {k.removeprefix(start): array for k, array in tensors.items() if k.startswith(start)}


def read_header(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, framework="numpy") as file:
            return dict(json.loads((file.metadata() or {})["iad"]))
    except (SafetensorError, OSError, KeyError, ValueError) as error:
        raise IadError(f"{path} is missing, damaged or not written by iad ({error}).") from error
