"""When two spellings name one class, and when two paths name one image."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from iad_cli.core.arrays import Ints
from iad_cli.core.errors import IadError

IMAGE_SUFFIXES = ("bmp", "gif", "jpeg", "jpg", "png", "tif", "tiff", "webp")


def tidy(name: str) -> str:
    """Drop padding and compose accents."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def class_key(name: str) -> str:
    """Class names that differ only in case or padding share a key."""
    return tidy(name).casefold()


def without_suffix(name: str) -> str:
    """Return an image's name with forward slashes and without its extension."""
    name = unicodedata.normalize("NFC", name.replace("\\", "/"))
    body, dot, suffix = name.rpartition(".")
    return body if dot and suffix.lower() in IMAGE_SUFFIXES else name


def stem(name: str) -> str:
    """Return an image's name without its folders and extension."""
    return without_suffix(name).rpartition("/")[2]


def match_images(queries: Sequence[str], names: Sequence[str]) -> Ints:
    """Return the index in `names` of the image that each query means, or -1.

    Tools write an image's path with any prefix and extension, so stems decide. Among equal
    stems the most folders in common do, and a tie is an error: two images are never merged.
    """
    by_stem, by_number = defaultdict(list), defaultdict(list)
    for index, name in enumerate(names):
        own = stem(name)
        by_stem[own].append(index)
        if own.isdigit():
            by_number[own.lstrip("0")].append(index)
    claims = defaultdict(list)
    for number, query in enumerate(queries):
        own = stem(query)
        # Spreadsheets and COCO's integer ids drop the zeros of 000012, and have no extension.
        candidates = by_stem.get(own) or [
            index
            for index in by_number.get(own.lstrip("0"), [])
            if query.isdigit() or names[index].isdigit()
        ]
        if candidates:
            claims[_closest(query, candidates, names)].append(number)
    found = np.full(len(queries), -1)
    for index, numbers in claims.items():
        found[_closest(names[index], numbers, queries)] = index
    return found


def _closest(name: str, candidates: list[int], names: Sequence[str]) -> int:
    if len(candidates) == 1:
        return candidates[0]
    ranked = sorted((_likeness(name, names[index]), index) for index in candidates)
    (runner_up, other), (best, index) = ranked[-2:]
    if best == runner_up:
        raise IadError(
            f"The image {name} could be {names[other]} or {names[index]}."
            " Give it its folder and extension."
        )
    return index


def _likeness(a: str, b: str) -> tuple[bool, int, bool, bool]:
    ours, theirs = (without_suffix(name).split("/")[::-1] for name in (a, b))
    shared = takewhile(lambda parts: parts[0] == parts[1], zip(ours, theirs, strict=False))
    return a == b, len(list(shared)), ours == theirs, a.rpartition(".")[2] == b.rpartition(".")[2]
