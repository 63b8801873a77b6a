"""Have a simulated annotator do a whole campaign over HTTP, beside the simulator's IAD-Prob.

    .venv/bin/python -m scripts.trials.campaign VOC2007 DETECTIONS

The campaign is on VOC 2007 test, and starts cold. The annotator answers hundreds of times faster
than a person, so the agent lags further behind than it would in real use.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from iad_cli import run_experiment
from iad_cli.datasets.load import DatasetSettings, load_dataset
from scripts.trials.simulated_client import Client, Simulated, serving

IAD = sys.executable, "-m", "iad_cli", "campaign"


def main(voc: str, detections: str) -> None:
    dataset = load_dataset(DatasetSettings(voc, "test"))
    print("alpha, drawing, campaign's seconds a box, simulated IAD-Prob's, ratio")
    for alpha, draw in ((0.7, 7), (0.5, 7), (0.7, 25.5), (0.5, 25.5)):
        shared = f"alpha={alpha}", "dataset.split=test"
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            files = "--images", f"{voc}/JPEGImages", "--labels", voc, "--detections", detections
            subprocess.run(
                [*IAD, "init", folder, *files, *shared, "campaign.check_share=0"],
                check=True,
                capture_output=True,
            )
            with serving(Path(folder)) as port:
                client, reply = Client.join(port, "simulated"), Simulated(dataset, alpha, draw)
                question = client.post("question")
                while question["kind"] != "done":
                    question = client.post("answer", reply(question))
            status = json.loads(subprocess.check_output([*IAD, "status", folder, "--json"]))
        assert status["boxes"] == len(dataset.pairs)
        data = f"dataset.path={voc}", "detector=file", f"detector.path={detections}"
        results = run_experiment(*data, *shared, f"draw_seconds={draw}")
        ours = status["seconds_per_box"]
        simulated = results.seconds_per_box[results.strategy == "IAD-Prob"].mean()
        print(f"{alpha}, {draw}, {ours:.2f}, {simulated:.2f}, {ours / simulated:.3f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
