"""Encode a clip's frames as an mp4, and take that through a live campaign to a split export.

    .venv/bin/python -m scripts.trials.video_campaign TRUTH FOLDER PACE

TRUTH is a dataset of one clip's frames. A simulated annotator answers over HTTP, at PACE times a
person's speed. FOLDER gets the video, the campaign and the export.
"""

import json
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import av

from iad_cli.datasets.images.files import list_images
from iad_cli.datasets.images.reading import read_image
from iad_cli.datasets.load import DatasetSettings, load_dataset
from scripts.trials.object_campaign import IAD, annotate, compare, status
from scripts.trials.simulated_client import Simulated

RATE, ALPHA = 30, 0.7


def main(path: str, to: str, pace: str) -> None:
    truth, folder = load_dataset(DatasetSettings(path)), Path(to)
    video, job, export, images = folder / "clip.mp4", folder / "job", folder / "set", truth.images
    folder.mkdir(parents=True)
    with av.open(str(video), "w") as container:
        stream = container.add_stream("libx264", rate=RATE, options={"preset": "veryfast"})
        stream.width, stream.height = images.sizes[0].astype(int).tolist()
        for image, size in enumerate(images.sizes):
            frame = av.VideoFrame.from_image(read_image(images.file(image), size))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    given = f"--images={video}", f"--objects={','.join(truth.classes)}", "video.fps=null"
    subprocess.run([*IAD, "init", job, *given], check=True)
    truth = replace(truth, images=replace(images, names=list_images(job / "images")))
    annotate(job, Simulated(truth, ALPHA), float(pace))
    for form in (
        ["coco", f"--to={folder}/all.json"],
        ["yolo", f"--to={export}", "--split=80,10,10"],
    ):
        subprocess.run([*IAD, "export", job, "--no-detector", "--format", *form], check=True)
    counts = compare(truth, load_dataset(DatasetSettings(f"{folder}/all.json")), ALPHA)
    seconds = 3600 * status(job)["hours"]
    drawing = 7 * counts["objects"] + 1.8 * len(images.names)
    splits = Counter(load_dataset(DatasetSettings(str(export))).splits)
    print(json.dumps({"of drawing": seconds / drawing, **counts, **splits}))


if __name__ == "__main__":
    main(*sys.argv[1:])
