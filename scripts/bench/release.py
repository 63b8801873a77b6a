"""Time the last commit beside an earlier one, installed alike, in turns and with nothing cached.

    .venv/bin/python -m scripts.bench.release COMMIT

The million pairs and the campaign's images are generated, and say nothing about annotation.
"""

import multiprocessing
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

from scripts.bench import campaign, scale
from scripts.bench.measure import machine, time_iad

ROOT = Path(__file__).parents[2]


def install(commit: str, folder: Path) -> str:
    """Install a commit in an environment that borrows this one's libraries; return its Python."""
    source, python = folder / "source", str(folder / "venv/bin/python")
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, source], check=True)
    subprocess.run(["git", "-C", source, "checkout", "--quiet", commit], check=True)
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    pip = python, "-m", "pip", "install", "--quiet", "--no-deps", str(source)
    subprocess.run(pip, check=True, capture_output=True)
    (site,) = folder.glob("venv/lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return python


def main(commit: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        data = Path(name)
        pythons = install(commit, data / "before"), install("HEAD", data / "now")
        with multiprocessing.Pool(1) as pool:  # a child's peak memory starts from its parent's
            pool.apply(scale.generate, (data, 1_000_000, 500))
            pool.apply(campaign.generate, (data,))
        output = "cache_dir={0}/cache hydra.run.dir={0}/run"
        files = f"dataset.path={data}/truth.json detector=file detector.path={data}/detections.json"
        inputs = f"--images={data}/images --labels={data}/labels.csv --detections={data}/found.csv"
        trials = {
            "the default run": (3, f"run {output}"),
            "strategies=all": (1, f"run strategies=all {output}"),
            "a million pairs": (3, f"run strategies=fixed {files} {output}"),
            "campaign init": (1, f"campaign init {{0}}/job {inputs} campaign.strategy=D"),
        }
        print(f"{machine()}; each figure is a median")
        print(f"trial, runs, seconds at {commit}, now, speed-up, GB at {commit}, now")
        for trial, (runs, command) in trials.items():
            figures = [[_measure(command, python) for python in pythons] for _ in range(runs)]
            (before, memory_before), (now, memory) = np.median(figures, axis=0)
            times = f"{before:.1f}, {now:.1f}, {before / now:.2f}"
            print(f"{trial}, {runs}, {times}, {memory_before:.2f}, {memory:.2f}", flush=True)


def _measure(command: str, python: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        return time_iad(*command.format(folder).split(), python=python)


if __name__ == "__main__":
    main(sys.argv[1])
