"""Rules for when two spellings are the same class, and two paths the same image."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import takewhile

import numpy as np

from iad_cli.core.arrays import Ints
from iad_cli.core.errors import IadError, some_of

SPLITS = "train", "val", "test"
SPLIT_FOLDER = re.compile(r"(?<![^/\\])(train|val|test)(?:ing|id|idation)?\d*[/\\]", re.IGNORECASE)
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
"""The prefix that Label Studio adds to the name of an uploaded file."""

_SPLIT_WORD = re.compile(r"(?<![a-z])(train|val|test)(?:ing|id|idation)?(?![a-z])", re.IGNORECASE)
_IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".avif", ".gif"),
    *(".tif", ".tiff", ".bmp", ".dib", ".jp2", ".j2k", ".jpf", ".jpx", ".pbm", ".pgm", ".ppm"),
    *(
        ".pnm",
        ".pfm",
        ".tga",
        ".pcx",
        ".qoi",
        ".psd",
        ".sgi",
        ".ras",
        ".dds",
        ".ico",
        ".heic",
        ".heif",
        ".hif",
    ),
)
"""The image types that Pillow opens, with pillow-heif."""


def tidy(name: str) -> str:
    """Remove extra whitespace, and normalise accents (NFC)."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def class_key(name: str) -> str:
    """Return a key that ignores case, extra whitespace and full-width letters."""
    return unicodedata.normalize("NFKC", tidy(name)).casefold()


def tell_alike(classes: Sequence[str]) -> list[str]:
    """Return a warning about classes that differ only in punctuation, spaces, accents or an s."""

    def letters(name: str) -> str:
        plain = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFD", class_key(name)))
        kept = "".join(c for c in plain if unicodedata.category(c)[0] not in "PZC")
        return re.sub(r"(?<=[a-z]{3})s$", "", kept) or name

    groups = [group for group in _indices_by_key(map(letters, classes)).values() if group[1:]]
    alike = [" and ".join(f"'{classes[index]}'" for index in group) for group in groups]
    return [f"Classes that look alike, and are kept apart: {some_of(alike)}."] * bool(alike)


def has_image_suffix(name: str) -> bool:
    """Return whether a name ends in the extension of an image, in any case."""
    return name.lower().endswith(_IMAGE_SUFFIXES)


def without_suffix(name: str) -> str:
    """Return an image's name with forward slashes and without its extension."""
    name = unicodedata.normalize("NFC", name.replace("\\", "/"))
    return name.rpartition(".")[0] if has_image_suffix(name) else name


def stem(name: str) -> str:
    """Return an image's name without its folders and extension."""
    return without_suffix(name).rpartition("/")[2]


def natural_key(name: str) -> str:
    """Pad the numbers in a name, so that frame 10 sorts after frame 9."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def match_images(queries: Sequence[str], names: Sequence[str]) -> Ints:
    """Return the (Q,) index in `names` of the image that each of Q queries means, or -1.

    Tools change a path's prefix and extension, so images are matched by stem. If several stems
    are equal, the path with the most folders in common wins. A tie is an error, so that two
    images are never merged.
    """
    position = dict(zip(names, range(len(names)), strict=True))
    if len(position) < len(names) or len(set(queries)) < len(queries):
        position = {}  # A repeated name may tie with itself, which the full search reports.
    found = np.array([position.get(query, -1) for query in queries], dtype=int)
    is_taken = np.zeros(len(names), dtype=bool)
    is_taken[found[found >= 0]] = True
    if inexact := np.flatnonzero(found < 0).tolist():
        for index, numbers in _claim_images(queries, inexact, names).items():
            if not is_taken[index]:
                found[_closest(names[index], numbers, queries)] = index
    return found


def _claim_images(
    queries: Sequence[str], numbers: list[int], names: Sequence[str]
) -> dict[int, list[int]]:
    """Return, for an index into `names`, those `numbers` whose query is closest to that image."""
    stems = list(map(stem, names))
    by_stem = _indices_by_key(stems)
    by_core = cache(lambda: _indices_by_key(map(_core, stems)))
    claims = defaultdict(list)
    for number in numbers:
        query = queries[number]
        query_stem = stem(query)
        # A name such as shot.webp may itself be the stem of shot.webp.jpg.
        candidates = (
            by_stem.get(stem(f"{query}.jpg"))
            or by_stem.get(query_stem)
            or [i for i in by_core().get(_core(query_stem), []) if _was_shortened(query, names[i])]
        )
        if split := split_of(query):
            candidates = [i for i in candidates if split_of(names[i]) in (split, None)]
        if candidates:
            claims[_closest(query, candidates, names)].append(number)
    return claims


def _indices_by_key(keys: Iterable[str]) -> dict[str, list[int]]:
    indices = defaultdict(list)
    for index, key in enumerate(keys):
        indices[key].append(index)
    return indices


def _core(image_stem: str) -> str:
    """Return a stem without what tools drop from it: leading zeros, or an upload's prefix."""
    return image_stem.lstrip("0") if image_stem.isdigit() else UPLOAD_PREFIX.sub("", image_stem)


def _was_shortened(a: str, b: str) -> bool:
    """Return whether a tool may have shortened a name: 000012.jpg to 12, or an upload's prefix."""
    if a.isdigit() or b.isdigit():
        return True
    return bool(UPLOAD_PREFIX.match(stem(a))) != bool(UPLOAD_PREFIX.match(stem(b)))


def split_of(name: str) -> str | None:
    """Return the split that an image's folders name, so that train/1.jpg is never val/1.jpg."""
    splits = SPLIT_FOLDER.findall(name)
    return splits[-1].lower() if splits else None


def split_named(text: str) -> str | None:
    """Return train, val or test if a text, such as instances_val2017, names exactly one."""
    splits = {word.lower() for word in _SPLIT_WORD.findall(text)}
    return splits.pop() if len(splits) == 1 else None


def _closest(name: str, candidates: list[int], names: Sequence[str]) -> int:
    """Return the one of the `candidates`, indices into `names`, that is most like `name`."""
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


def _likeness(a: str, b: str) -> tuple[bool, int, bool, bool, int]:
    """Rank by equal names, shared last folders, equal paths and extensions, and shared words."""
    parts_a, parts_b = (without_suffix(name).split("/")[::-1] for name in (a, b))
    shared = takewhile(lambda parts: parts[0] == parts[1], zip(parts_a, parts_b, strict=False))
    words_a, words_b = ({*re.findall(r"[^\W_]+", "/".join(p[1:]))} for p in (parts_a, parts_b))
    same_extension = a.rpartition(".")[2] == b.rpartition(".")[2]
    return a == b, len(list(shared)), parts_a == parts_b, same_extension, len(words_a & words_b)
