"""Time `iad retrain` with only the features cached: IAD-Prob, and V-hor as the baseline.

    .venv/bin/python -m scripts.bench.retrain VOC2007 NEW_CACHE

The features come from the usual cache, so run `iad retrain` once before. Each line reuses what the
ones above have put into the new cache.
"""

import sys
from pathlib import Path

from iad_cli.storage.cache import cache_root
from scripts.bench.measure import machine, time_iad

TRIALS = {
    "IAD-Prob, the weak detector included": ("retrain.methods=[IAD-Prob]", "retrain.map=false"),
    "its three mAPs": ("retrain.methods=[IAD-Prob]",),
    "V-hor": ("retrain.methods=[V-hor]", "retrain.map=false"),
}


def main(voc: Path, cache: Path) -> None:
    cache.mkdir()
    (cache / "features").symlink_to(cache_root(None).resolve() / "features")
    shared = f"dataset.path={voc}", f"cache_dir={cache}", f"hydra.run.dir={cache / 'run'}"
    print(machine())
    print("part, minutes, GB")
    for name, overrides in TRIALS.items():
        seconds, memory = time_iad("retrain", *shared, *overrides)
        print(f"{name}, {seconds / 60:.1f}, {memory:.1f}", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
