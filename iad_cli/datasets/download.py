"""Download of VOC 2007 from its publishers, through torchvision."""

from pathlib import Path

from filelock import FileLock

from iad_cli.core.errors import IadError, require_choice

SPLITS = ("train", "val", "trainval", "test")


def download_voc2007(root: Path, split: str) -> Path:
    """Return the VOC2007 folder under `root`, downloading the archive of `split` if needed."""
    require_choice("dataset.split", split, SPLITS)
    archive = "test" if split == "test" else "trainval"
    unpacked = root / f"{archive}.unpacked"
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / "download.lock"):
        if not unpacked.exists():
            from torchvision.datasets import VOCDetection

            try:
                VOCDetection(root, year="2007", image_set=archive, download=True)
            except (OSError, RuntimeError) as error:
                raise IadError(
                    f"Cannot download VOC 2007 ({error})."
                    " Set dataset.path to a VOC2007 folder instead."
                ) from error
            unpacked.touch()
    return root / "VOCdevkit" / "VOC2007"
