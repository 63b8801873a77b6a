"""The segment stage gets a pool of masks from the package, a file, or a dataset's images."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from iad_cli.core.arrays import Floats
from iad_cli.core.errors import IadError
from iad_cli.core.records import Dataset
from iad_cli.datasets.source import existing
from iad_cli.datasets.true_masks import TrueMasks, load_true_masks
from iad_cli.detectors.file import FileDetector, FileSettings
from iad_cli.detectors.masks.file import MaskFiles
from iad_cli.detectors.masks.from_boxes import BoxSegmenter
from iad_cli.detectors.masks.segmenter import Segmenter
from iad_cli.experiments.detect import digest_dataset, request_for
from iad_cli.experiments.masks.settings import MaskSettings
from iad_cli.experiments.shipped import POOL
from iad_cli.simulation.misreading import FAR_MORE, FITS, NEXT_TO_NONE, find_better_reading
from iad_cli.simulation.pool import Pool
from iad_cli.simulation.pool_table import read_pool, write_pool
from iad_cli.storage.files import digest, digest_path

TABLE = "pool.parquet"


@dataclass(frozen=True)
class Segmentation:
    key: str
    file: Path
    pool: Pool
    origin: str
    """The origin says in words where the masks come from."""


def segment(settings: MaskSettings) -> Segmentation:
    if settings.dataset.path is None:
        given = settings.pool
        file = existing("pool", given, f"a {TABLE} from `iad segment`") if given else POOL
        pool = read_pool(file)
        pool = replace(pool, images=replace(pool.images, folder=settings.dataset.image_folder()))
        origin = f"read from {file}" if given else "shipped with iad"
        return Segmentation(digest_path(file), file, pool, origin)

    truth, cache = load_true_masks(settings.dataset), settings.cache
    dataset = truth.dataset
    source: MaskFiles | Segmenter | BoxSegmenter
    if settings.masks.path:
        known = dataset.images, dataset.classes, dataset.numbering
        source = MaskFiles(
            settings.masks, *known, settings.detector.classes, settings.segmenter.nms
        )
        origin = f"read from {settings.masks.path}"
    else:
        source = _segmenter(settings, truth)
        origin = f"made from the images with {settings.segmenter.model}"

    def build(folder: Path) -> None:
        masks = source.predict()
        own = masks.prompt
        overlap, match = (
            truth.measure(masks) if own is None else (truth.measure_own(masks, own), own)
        )
        measured = overlap, match, len(truth.masks.image)
        about = source.recipe, (*source.notes, *_mask_warnings(settings, dataset, overlap))
        pool = Pool(
            dataset.name, dataset.images, dataset.classes, masks, *measured, *about, truth.ids
        )
        write_pool(pool, folder / TABLE)

    true = digest(digest_dataset(dataset), *vars(truth.masks).values(), truth.valid)
    inputs = digest(true, source.key)
    entry = cache.fetch("segment", [inputs, vars(truth.ids)], dataset.name, build)
    pool = read_pool(entry / TABLE)
    images = replace(pool.images, folder=dataset.images.folder)
    pool = replace(pool, images=images, notes=dataset.notes + pool.notes)
    return Segmentation(inputs, entry / TABLE, pool, origin)


def _mask_warnings(settings: MaskSettings, dataset: Dataset, overlap: Floats) -> list[str]:
    """Return a note if a file's masks, of this (N,) `overlap` with the truth, hardly fit it."""
    given, fitting = settings.masks, np.count_nonzero(overlap >= FITS)
    if not given.path or FAR_MORE * fitting > len(overlap):
        return []
    as_boxes = FileSettings(
        path=given.path,
        format="coco",
        names=given.names,
        first_class=given.first_class,
        classes=settings.detector.classes,
    )
    detector = FileDetector(as_boxes, request_for(dataset, settings))
    note = f"Only {fitting:,} of {len(overlap):,} masks fit an object. Is masks.names right?"
    better = find_better_reading(dataset, detector, "masks", ("first_class",))
    return better or [note] * bool(fitting < NEXT_TO_NONE * len(overlap))


def segment_shard(settings: MaskSettings, shard: int) -> int:
    """Put a shard's masks in the cache; return how many chunks it has."""
    if settings.dataset.path is None or settings.masks.path:
        raise IadError("shard needs images to look at: dataset.path, and no masks.path.")
    run = _segmenter(settings, load_true_masks(settings.dataset))
    return len(run.process_all(shard, settings.shards))


def _segmenter(settings: MaskSettings, truth: TrueMasks) -> Segmenter | BoxSegmenter:
    """A class of which the dataset has no mask at all could not be judged, and is not sought."""
    dataset, cache = truth.dataset, settings.cache
    if settings.masks.prompts == "boxes":
        prompts = truth.masks.image, truth.masks.label, truth.boxes
        return BoxSegmenter(settings.segmenter, dataset.images, *prompts, cache, settings.device)
    sought = dataset.classes, np.unique(truth.masks.label)
    return Segmenter(
        settings.detector, settings.segmenter, dataset.images, *sought, cache, settings.device
    )
