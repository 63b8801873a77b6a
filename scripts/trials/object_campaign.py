"""Have a simulated annotator do an every-object campaign over HTTP, from a cold start.

    .venv/bin/python -m scripts.trials.object_campaign TRUTH IMAGES FOLDER PACE [key=value ...]

The annotator knows only the documented fields, and works at PACE times a person's speed, so
that learning has to keep up. With `auto_accept.precision`, the server is killed ten answers into
each audit, and with `auto_accept.recall` too, once during the first. FOLDER gets the campaign, the
export, and its own cache unless a key names one. `iad every-object` with the same keys gives the
figure to compare.
"""

import json
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from iad_cli.core.boxes import iou
from iad_cli.core.records import Dataset
from iad_cli.datasets.load import DatasetSettings, load_dataset
from scripts.trials.simulated_client import (
    Client,
    Json,
    Simulated,
    documented,
    link_photos,
    serving,
)

IAD = sys.executable, "-m", "iad_cli", "campaign"
INTO_AUDIT, BETWEEN_LOOKS = 10, 100


def status(job: Path) -> Json:
    return dict(json.loads(subprocess.check_output([*IAD, "status", job, "--json"])))


def is_in_audit(job: Path) -> bool:
    audits = status(job)["image_audits"]
    return any(each["delivered"] is None and each["audited"] >= INTO_AUDIT for each in audits)


def annotate(job: Path, annotator: Simulated, pace: float, has_target: bool = False) -> int:
    """Finish the job, and return how often the server was killed. Its question is then answered."""
    question: Json = {}
    kills = audited = answers = 0
    while question.get("kind") != "done":
        with serving(job) as port:
            client = Client.join(port, "simulated")
            question = question or client.post("question")
            annotator.preview = partial(client.post, "preview")
            while question["kind"] != "done":
                reply = annotator(question if audited else documented(question))
                time.sleep(reply["seconds"] / pace)
                question = client.post("answer", reply)
                audited = 0 if question.get("editable", True) else audited + 1
                answers += 1
                is_due = has_target and not kills and answers % BETWEEN_LOOKS == 0
                if audited == INTO_AUDIT or (is_due and is_in_audit(job)):
                    kills += 1
                    break
    return kills


def compare(truth: Dataset, found: Dataset, alpha: float) -> dict[str, int]:
    """Match boxes with objects one to one. A double is a further box that fits a matched object."""
    from scipy.optimize import linear_sum_assignment

    assert (sorted(truth.images.names), truth.classes) == (
        sorted(found.images.names),
        found.classes,
    )
    matched = doubles = 0
    for name in truth.images.names:
        ours, theirs = (
            d.objects.take(d.objects.image == d.images.names.index(name)) for d in (found, truth)
        )
        fits = iou(ours.boxes[:, None], theirs.boxes) >= alpha
        fits &= ours.label[:, None] == theirs.label
        pairs = int(fits[linear_sum_assignment(fits, maximize=True)].sum())
        matched, doubles = matched + pairs, doubles + int(fits.any(axis=1).sum()) - pairs
    boxes, objects = len(found.objects.image), len(truth.objects.image)
    return {"objects": objects, "boxes": boxes, "matched": matched, "doubles": doubles}


def main(truth: str, images: str, to: str, pace: str, *keys: str) -> None:
    dataset, folder = load_dataset(DatasetSettings(truth, images=images)), Path(to)
    values = dict(key.split("=") for key in keys)
    alpha, has_target = float(values.get("alpha", 0.7)), "auto_accept.recall" in values
    job, export = folder / "job", folder / "boxes.json"
    given = (
        f"--images={link_photos(dataset.images, folder / 'photos')}",
        f"--objects={','.join(dataset.classes)}",
        f"cache_dir={folder}/cache",
    )
    subprocess.run([*IAD, "init", job, *given, *keys], check=True)
    kills = annotate(job, Simulated(dataset, alpha), float(pace), has_target)
    subprocess.run(
        [*IAD, "export", job, "--format=coco", f"--to={export}", "--no-detector"], check=True
    )
    found = status(job)
    counts = compare(dataset, load_dataset(DatasetSettings(str(export))), alpha)
    each = found["hours"] * 3600 / counts["objects"]
    names = "drawn", "clicked", "reviewed", "unasked", "audits", "certificate", "learner"
    shown = {key: found.get(key) for key in names}
    print(json.dumps({"seconds_per_object": each, **counts, "kills": kills, **shown}, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
