"""Time every-object jobs from pixels beside an earlier commit, in turns and with nothing cached.

    .venv/bin/python -m scripts.bench.every_object COMMIT SETS NAME...

SETS is the folder that `every_object_sets.py` wrote. A whole job is `methods=[IAD]`. Proposing is
`iad detect` with the job's detector, on a tenth of the images and on all. The difference between
those two gives the time for an image, without the time to start.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from iad_cli.datasets.formats.coco import write_coco
from iad_cli.datasets.load import DatasetSettings, load_dataset
from scripts.bench.measure import machine, time_iad
from scripts.bench.release import install


def measure(python: str, truth: Path, images: Path) -> list[float]:
    dataset = load_dataset(DatasetSettings(path=str(truth), images=str(images)))
    count = len(dataset.images.names)
    with tempfile.TemporaryDirectory() as folder:
        write_coco(dataset.take_images(np.arange(0, count, 10)), tenth := Path(folder, "part.json"))

        def run(name: str, command: str, data: Path, *keys: str) -> tuple[float, float]:
            places = f"cache_dir={folder}/{name}-cache", f"hydra.run.dir={folder}/{name}"
            inputs = f"dataset.path={data}", f"dataset.images={images}"
            return time_iad(command, *inputs, *places, *keys, python=python)

        job = run("job", "every-object", truth, "methods=[IAD]")
        trained = "detector=fewshot", f"detector.checkpoint={folder}/job/detector.safetensors"
        few, all_ = run("few", "detect", tenth, *trained), run("all", "detect", truth, *trained)
    return [*job, (all_[0] - few[0]) / (0.9 * count), few[1], all_[1]]


def main(commit: str, sets: str, *names: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        pythons = {each: install(each, Path(folder, each)) for each in (commit, "HEAD")}
        print(machine())
        print("set, commit, job's seconds, GB, seconds to propose, GB for a tenth, GB for all")
        for name in names:
            for each, python in pythons.items():
                figures = measure(python, Path(sets, f"{name}.json"), Path(sets, name))
                print(name, each, *(f"{figure:.2f}" for figure in figures), sep=", ", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
