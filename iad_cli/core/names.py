"""When two spellings name one class, and when two paths name one image."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from iad_cli.core.arrays import Ints
from iad_cli.core.errors import IadError

SPLIT_FOLDER = re.compile(r"(?<![^/\\])(train|val|test)(?:ing|id|idation)?\d*[/\\]", re.IGNORECASE)
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
"""What Label Studio puts before the name of an uploaded file."""

_IMAGE_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")


def tidy(name: str) -> str:
    """Drop padding and compose accents."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def class_key(name: str) -> str:
    """Class names that differ only in case, padding or the width of letters share a key."""
    return unicodedata.normalize("NFKC", tidy(name)).casefold()


def has_image_suffix(name: str) -> bool:
    return name.lower().endswith(_IMAGE_SUFFIXES)


def without_suffix(name: str) -> str:
    """Return an image's name with forward slashes and without its extension."""
    name = unicodedata.normalize("NFC", name.replace("\\", "/"))
    return name.rpartition(".")[0] if has_image_suffix(name) else name


def stem(name: str) -> str:
    """Return an image's name without its folders and extension."""
    return without_suffix(name).rpartition("/")[2]


def match_images(queries: Sequence[str], names: Sequence[str]) -> Ints:
    """Return the index in `names` of the image that each query means, or -1.

    Tools write an image's path with any prefix and extension, so stems decide. Among equal
    stems the most folders in common do, and a tie is an error: two images are never merged.
    """
    by_stem, by_core = defaultdict(list), defaultdict(list)
    for index, own in enumerate(map(stem, names)):
        by_stem[own].append(index)
        by_core[_core(own)].append(index)
    claims = defaultdict(list)
    for number, query in enumerate(queries):
        own = stem(query)
        candidates = by_stem.get(own) or [
            index for index in by_core.get(_core(own), []) if _was_shortened(query, names[index])
        ]
        if candidates := [i for i in candidates if not _in_other_splits(query, names[i])]:
            claims[_closest(query, candidates, names)].append(number)
    found = np.full(len(queries), -1)
    for index, numbers in claims.items():
        found[_closest(names[index], numbers, queries)] = index
    return found


def _core(own_stem: str) -> str:
    return own_stem.lstrip("0") if own_stem.isdigit() else UPLOAD_PREFIX.sub("", own_stem)


def _was_shortened(a: str, b: str) -> bool:
    """Spreadsheets and COCO's ids make 12 of 000012.jpg; exports may drop an upload's prefix."""
    prefixed = [bool(UPLOAD_PREFIX.match(stem(name))) for name in (a, b)]
    return a.isdigit() or b.isdigit() or sum(prefixed) == 1


def _in_other_splits(a: str, b: str) -> bool:
    """Tell train/1.jpg from val/1.jpg, even when only one of them is there."""
    ours, theirs = SPLIT_FOLDER.findall(a), SPLIT_FOLDER.findall(b)
    return bool(ours and theirs) and ours[-1].lower() != theirs[-1].lower()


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
