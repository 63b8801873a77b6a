"""A dataset is written as a folder here: whole or not at all, and never outside that folder."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from iad_cli.core.errors import IadError
from iad_cli.core.names import without_suffix
from iad_cli.core.progress import track
from iad_cli.core.records import Dataset
from iad_cli.core.spreadsheet import to_csv
from iad_cli.datasets.frames import to_frame
from iad_cli.datasets.images import locate_images
from iad_cli.datasets.interface import Provenance
from iad_cli.storage.files import atomic


@contextmanager
def export_folder(
    dataset: Dataset, path: Path, image_folder: str, provenance: Provenance | None
) -> Iterator[tuple[list[str], Callable[[str, str], None]]]:
    """Yield a safe name for each image, and a function that writes a text file into `path`.

    The images that are at hand are copied to `image_folder`, under those names. A `provenance`
    goes into provenance.csv, and into INCOMPLETE.md if objects are missing.
    """
    images = dataset.images
    names = safe_names(images.names)
    with atomic(path) as partial:

        def place(name: str) -> Path:
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            return partial / name

        def write(name: str, text: str) -> None:
            place(name).write_bytes(text.encode())

        yield names, write
        if provenance:
            boxes = to_frame(dataset).drop(columns=["difficult", "crowd"])
            write("provenance.csv", to_csv(boxes.assign(**provenance.columns)))
            if provenance.incomplete:
                write("INCOMPLETE.md", f"{provenance.incomplete}\n")
        files = zip(names, locate_images(images.names, images.folder), strict=True)
        for name, file in track([(name, file) for name, file in files if file], "Copying images"):
            shutil.copyfile(file, place(f"{image_folder}/{name}{file.suffix}"))


def safe_names(names: list[str]) -> list[str]:
    """Return relative paths without extension that cannot climb, hide or name a drive."""
    first_names: dict[str, str] = {}
    safe = []
    for name in names:
        parts = re.sub(r'[\x00-\x1f:*?"<>|]', "_", without_suffix(name)).split("/")
        cleaned = (part.lstrip(". ").rstrip() for part in parts)
        safe.append("/".join(filter(None, cleaned)) or "_")
        # Some file systems take upper and lower case for the same.
        if (other := first_names.setdefault(safe[-1].casefold(), name)) != name:
            raise IadError(f"The images {other} and {name} would share a file. Export COCO or CSV.")
    return safe
