"""A dataset is written as a folder here: whole or not at all, and never outside that folder."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from iad_cli.core.errors import IadError
from iad_cli.core.names import without_suffix
from iad_cli.core.progress import track
from iad_cli.core.records import Dataset, Images
from iad_cli.core.spreadsheet import to_csv
from iad_cli.datasets.frames import to_frame
from iad_cli.datasets.image_files import locate_images
from iad_cli.datasets.interface import Provenance
from iad_cli.storage.files import atomic


@contextmanager
def export_folder(
    dataset: Dataset, path: Path, folder: str, wanted: list[str], provenance: Provenance | None
) -> Iterator[tuple[list[str], Callable[[str, str | bytes], None]]]:
    """Yield a safe form of each image's `wanted` name, and a function that writes into `path`.

    Each image that is at hand is copied into the export's `folder`, under that name. A
    `provenance` goes into provenance.csv, and into `write_statements`' files.
    """
    names = safe_names(wanted)
    with atomic(path) as partial:

        def write(name: str, content: str | bytes) -> None:
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            (partial / name).write_bytes(content.encode() if isinstance(content, str) else content)

        yield names, write
        if provenance:
            boxes = to_frame(dataset).drop(columns=["difficult", "crowd"])
            write("provenance.csv", to_csv(boxes.assign(**provenance.columns)))
            write_statements(provenance, partial)
        copy_images(dataset.images, [partial / folder / name for name in names], add_suffix=True)


def write_statements(provenance: Provenance, folder: Path) -> None:
    """Write INCOMPLETE.md if objects are missing, and CERTIFIED.md if that is stated."""
    for name, text in (("INCOMPLETE", provenance.incomplete), ("CERTIFIED", provenance.certified)):
        if text:
            (folder / f"{name}.md").write_bytes(f"{text}\n".encode())


def copy_images(images: Images, places: Sequence[Path], add_suffix: bool = False) -> None:
    """Copy each image that is at hand to its place, which may still need the file's suffix."""
    files = zip(locate_images(images.names, images.folder), places, strict=True)
    for file, place in track([(file, place) for file, place in files if file], "Copying images"):
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, f"{place}{file.suffix if add_suffix else ''}")


def safe_names(names: list[str]) -> list[str]:
    """Return relative paths without extension that cannot climb, hide or name a drive."""
    first: dict[str, int] = {}
    safe = []
    for index, name in enumerate(names):
        parts = re.sub(r'[\x00-\x1f:*?"<>|]', "_", without_suffix(name)).split("/")
        cleaned = (part.lstrip(". ").rstrip() for part in parts)
        safe.append("/".join(filter(None, cleaned)) or "_")
        # Some file systems take upper and lower case for the same.
        if (other := first.setdefault(safe[-1].casefold(), index)) != index:
            clash = " and ".join(each.lstrip("/") for each in (names[other], name))
            raise IadError(f"The images {clash} would share a file. Export COCO or CSV.")
    return safe
