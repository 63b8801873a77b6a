"""Make pools of masks from true boxes, on the images of the shipped pool.

    .venv/bin/python -m scripts.publish.box_pools TO VOC2007 ALL_CLASSES.json ONE_PERSON.json

`TO` gets voc-test.parquet, on which settings are chosen; rest.parquet; voc.parquet; all.parquet.
Keys may follow.
"""

import sys
from pathlib import Path

from iad_cli.config import load_settings
from iad_cli.datasets.true_masks import load_true_masks
from iad_cli.experiments.masks.segment import segment
from iad_cli.simulation.pool_table import write_pool
from scripts.publish.join_pools import join_pools

PARTS = {
    "voc-test": ("VOC2007-test", slice(1)),
    "rest": ("VOC2007-trainval+COCO-val2017", slice(1, None)),
    "voc": ("VOC2007", slice(2)),
    "all": ("VOC2007+COCO-val2017", slice(None)),
}


def main(to: str, voc: str, all_classes: str, one_person: str, *keys: str) -> None:
    sources = [[f"dataset.path={voc}", f"dataset.split={split}"] for split in ("test", "trainval")]
    sources += [[f"dataset.path={path}"] for path in (all_classes, one_person)]
    settings = [
        load_settings([*each, "masks.prompts=boxes", *keys], "propagate") for each in sources
    ]
    pools = [segment(each).pool for each in settings]
    truths = [load_true_masks(each.dataset) for each in settings]
    for file, (name, part) in PARTS.items():
        pool = join_pools(f"{name}, from boxes", pools[part], truths[part])
        write_pool(pool, Path(to) / f"{file}.parquet")
        print(f"{file}: {pool.objects:,} objects, {len(pool.iou):,} masks")


if __name__ == "__main__":
    main(*sys.argv[1:])
