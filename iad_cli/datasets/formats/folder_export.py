"""Output folder of the formats with one file per image. No image name can escape the folder."""

import re
from pathlib import Path

import numpy as np

from iad_cli.core.errors import IadError
from iad_cli.core.names import without_suffix
from iad_cli.core.records import Dataset
from iad_cli.core.spreadsheet import to_csv
from iad_cli.datasets.formats.frames import to_frame
from iad_cli.datasets.formats.interface import Provenance
from iad_cli.datasets.images.copying import plan_image_files, write_image_files
from iad_cli.storage.files import write_json


class FolderExport:
    """A new folder for a dataset, with a safe name for each image.

    Attributes:
        stems: Each image's path, without a suffix, from the folder of images or of labels.
        names: The same with the suffix of the exported image.
    """

    def __init__(
        self, dataset: Dataset, path: Path, wanted: list[str], any_size: bool = False
    ) -> None:
        self.dataset, self.path = dataset, path
        self.stems = safe_names(wanted)
        self._files = plan_image_files(dataset.images, any_size)
        self.names = [
            stem + (file.suffix or name[len(without_suffix(name)) :])
            for stem, file, name in zip(self.stems, self._files, wanted, strict=True)
        ]

    def write(self, name: str, content: str | bytes) -> None:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def write_images(self, folder: str) -> list[str]:
        """Write the available images into a `folder` of the export, and return warnings."""
        return write_image_files(self._files, [self.path / folder / name for name in self.names])

    def write_provenance(self, provenance: Provenance | None, by_split: bool) -> None:
        """Write provenance.csv and the .md files. `by_split` means each split has a folder."""
        if provenance is None:
            return
        names = [n.partition("/")[2] if by_split and provenance.splits else n for n in self.names]
        boxes = to_frame(self.dataset).drop(columns=["difficult", "crowd"])
        columns = {"image": names, "original": self.dataset.images.names}
        columns |= {"split": provenance.splits} if provenance.splits else {}
        by_box = {key: np.array(values)[boxes.index] for key, values in columns.items()}
        self.write("provenance.csv", to_csv(boxes.assign(**provenance.columns, **by_box)))
        write_statements(provenance, self.path)


def write_statements(provenance: Provenance, folder: Path) -> None:
    """Write what is missing, what is certified and what is estimated, each where there is any."""
    texts = {"INCOMPLETE": provenance.incomplete, "CERTIFIED": provenance.certificate_page}
    texts["QUALITY"] = (provenance.quality and str(provenance.quality["description"])) or None
    for name, text in texts.items():
        if text:
            (folder / f"{name}.md").write_bytes(f"{text.rstrip()}\n".encode())
    if provenance.certificate:
        write_json(folder / "certificate.json", provenance.certificate)


def safe_names(names: list[str]) -> list[str]:
    """Return relative paths without extension, and without `..`, hidden parts or a drive."""
    first: dict[str, int] = {}
    safe = []
    for index, name in enumerate(names):
        parts = re.sub(r'[\x00-\x1f:*?"<>|]', "_", without_suffix(name)).split("/")
        cleaned = (part.lstrip(". ").rstrip() for part in parts)
        safe.append("/".join(filter(None, cleaned)) or "_")
        # Some file systems ignore case.
        if (other := first.setdefault(safe[-1].casefold(), index)) != index:
            clash = " and ".join(each.lstrip("/") for each in (names[other], name))
            raise IadError(f"The images {clash} would share a file. Export COCO or CSV.")
    return safe
