"""Record seeded transcripts of every job, to show that a change of design changes no question.

    .venv/bin/python -m scripts.trials.transcripts COMMIT FOLDER [CASE...]

Record two commits, and compare their folders with `diff -r`. A COMMIT of `.` is the checkout. The
cases use commands and routes alone. `run` and `propagate` use the shipped real data, and the others
generated data. `objects-real` needs a dataset of photos in IAD_TRANSCRIPT_DATA.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from zlib import crc32

import numpy as np

import iad_cli
from iad_cli.core.boxes import iou
from scripts.bench.release import install
from scripts.trials.simulated_client import Client, Json, serving
from tests.generated import write_mask_case, write_shapes, write_tiny_dinov2, write_voc_case

PAIRS = "dataset.path=truth detector=file detector.path=found prob.layers=[2] plus.steps=100"
PAIRS += " retrain.methods=[V2D,Adjust,IAD-Prob,IAD-Plus,V-hor,X] alpha=0.5"
SHAPES = "dataset.path=photos/truth.json detector.model=tiny detector.query_model=null"
SIMULATIONS = {
    "run": "run scenario=weak_fast strategies=[D,V1D,V2D,V3D,V*D,IAD-Prob,IAD-Plus] folds=3",
    "retrain": f"retrain {PAIRS} auto_accept.precision=0.7",
    "retrain-noisy": f"retrain {PAIRS} annotator=noisy auto_accept.precision=0.7",
    "objects": f"every-object {SHAPES} detector.effort=2 alpha=0.5 auto_accept.precision=0.6",
    "objects-noisy": f"every-object {SHAPES} detector.effort=2 annotator=noisy alpha=0.5",
    "objects-real": "every-object dataset.path=real.csv methods=[IAD] detector.effort=2",
    "propagate": "propagate certify.precision=0.9 seed=1",
}
MASKS = "--masks --images=images --labels=truth.json --detections=masks.json"
CAMPAIGNS = {
    "live-pairs": "--images=images --labels=truth.json --detections=found.csv"
    " campaign.strategy=V2D",
    "live-objects": "--images=photos --objects=red,blue --detections=boxes.csv",
    "live-certified": f"{MASKS} certify.precision=0.8",
    "live-propagation": f"{MASKS} campaign.method=propagation search.k_pa=0.5 audit.size=20",
}
SHOWN = "kind", "image", "class", "box", "boxed", "boxed_classes"
FILES = "results.csv", "batches.csv", "auto_accept.csv", "audit.csv", "coverage.csv", "quality.csv"


def generate() -> None:
    write_voc_case(Path(), 400)
    write_mask_case(Path(), 200)
    write_tiny_dinov2(Path("tiny"))
    generator = np.random.default_rng(0)
    for truth, name in ((write_shapes(Path("photos"), 90), "boxes"), ("truth.json", "found")):
        found = iad_cli.load_dataset(truth).to_frame().sample(frac=2, replace=True, random_state=0)
        found["score"] = generator.random(len(found))
        error = generator.normal(0, 6, (len(found), 4)) * (1 - found.score.to_numpy()[:, None])
        found[["x0", "y0", "x1", "y1"]] += error
        found.round(3).to_csv(f"{name}.csv", index=False)
    if real := os.environ.get("IAD_TRANSCRIPT_DATA"):
        frame = iad_cli.load_dataset(real).to_frame()
        frame[frame.image.isin(frame.image.unique()[:20])].to_csv("real.csv", index=False)
        images = next(Path(real).rglob(frame.image[0])).parent
        SIMULATIONS["objects-real"] += f" dataset.images={images}"


def answer(question: Json, objects: list[Json]) -> Json:
    """Judge and draw boxes by the true `objects` of the image, and masks by their digests."""
    if question["kind"] in ("mask", "submit"):
        is_yes = question["kind"] == "submit" or crc32(str(question["outline"]).encode()) % 100 < 92
        return {"answer": "yes" if is_yes else "no"}
    boxed = np.reshape(question["boxed"], (-1, 4))
    objects = [each for each in objects if iou(np.array(each["box"]), boxed).max(initial=0) < 0.7]
    objects = [each for each in objects if question.get("class") in (None, each["class"])]
    if question["kind"] == "verify":
        fits = any(iou(np.array(e["box"]), np.array(question["box"])) >= 0.7 for e in objects)
        return {"answer": "yes" if fits else "no"}
    return {"answer": "box", **objects[0]} if objects else {"answer": "done"}


def annotate(case: str, python: str, to: Path) -> None:
    """Do a campaign whose learner has no model to load, so that timing changes nothing."""
    iad = python, "-m", "iad_cli", "campaign"
    subprocess.run([*iad, "init", case, *CAMPAIGNS[case].split()], check=True)
    frame = iad_cli.load_dataset("photos/truth.json" if "objects" in case else "truth.json")
    rows = frame.to_frame().assign(box=lambda f: f[["x0", "y0", "x1", "y1"]].to_numpy().tolist())
    objects = {
        name: own[["class", "box"]].to_dict("records") for name, own in rows.groupby("image")
    }
    lines = []
    os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": "no-models"}
    with serving(Path(case), python=python) as port:
        client = Client.join(port, "simulated")
        question = client.post("question")
        while question["kind"] != "done":
            reply = answer(question, objects.get(question.get("image"), []))
            lines.append(json.dumps([{key: question.get(key) for key in SHOWN}, reply]))
            question = client.post("answer", {"question": question["id"], "seconds": 2, **reply})
    lines = sorted(lines) if "propagation" in case else lines  # its tasks are shuffled unseeded
    (to / "questions.jsonl").write_text("\n".join(lines))
    export = "export", case, "--format=coco", f"--to={to / 'export.json'}", "--no-detector"
    subprocess.run([*iad, *export], check=True)


def main(commit: str, folder: str, *cases: str) -> None:
    recorded = Path(folder).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["IAD_CACHE_DIR"] = f"{scratch}/cache"
        python = sys.executable if commit == "." else install(commit, Path(scratch, "installed"))
        generate()
        for case in cases or [*SIMULATIONS, *CAMPAIGNS]:
            shutil.rmtree(to := recorded / case, ignore_errors=True)
            to.mkdir(parents=True)
            if case in CAMPAIGNS:
                annotate(case, python, to)
                continue
            command = *SIMULATIONS[case].split(), f"hydra.run.dir={case}"
            subprocess.run([python, "-m", "iad_cli", *command], check=True)
            for file in (*map(Path(case).joinpath, FILES), *Path(case).glob("boxes/*.json")):
                if file.exists():
                    shutil.copy(file, to)


if __name__ == "__main__":
    main(*sys.argv[1:])
