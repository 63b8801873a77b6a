"""List the runs of `scripts/publish/certificates` in FOLDER, with their bounds and forecasts.

.venv/bin/python -m scripts.publish.certificates_table FOLDER TO
"""

import json
import sys
from pathlib import Path
from typing import Any

import pandas as pd

from iad_cli.reporting.every_object import AUTO, IAD

DRAW_SECONDS, SCAN_SECONDS = 7, 1.8
"""Drawing's time is that of the exact annotator, whoever does the run."""


def describe(run: Path) -> dict[str, Any]:
    """The forecast is the last that was made in the first quarter of the hours."""
    results = pd.read_csv(run / "results.csv").set_index("method").to_dict("index")
    own, status = results[AUTO], json.loads((run / "certificate.json").read_text())
    drawing, hours = (
        DRAW_SECONDS * own["objects"] + SCAN_SECONDS * own["images"],
        own["seconds"] / 3600,
    )
    early = [each[1:] for each in status["forecasts"] if each[0] <= hours / 4]
    bounds = status["certificate"] or {}
    return {
        "runs": run.parent.name,
        "set": run.name.rpartition("-")[0],
        **{key: own[key] for key in ("seed", "images", "unseen", "precision", "recall")},
        **{f"{key}_bound": bounds.get(key) for key in ("precision", "recall")},
        "audits": len(status["image_audits"]),
        "of_drawing": own["seconds"] / drawing,
        "IAD_of_drawing": results[IAD]["seconds"] / drawing if IAD in results else None,
        "hours": hours,
        **dict(zip(("forecast", "from", "to"), early[-1] if early else (), strict=False)),
    }


def main(folder: Path, to: Path) -> None:
    table = pd.DataFrame(describe(file.parent) for file in sorted(folder.glob("*/*/results.csv")))
    table.round(4).to_csv(to / "results.csv", index=False)
    holds = table.hours.between(table["from"], table["to"])
    print(table.drop(columns="seed").groupby(["runs", "set"]).mean().round(3).to_string())
    print(f"The forecast's interval holds the hours in {holds.sum()} of {len(holds)} runs.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
