"""The file in which the server notes how its learning process fares."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from iad_cli.campaign.log.lock import is_served

REPORT = "learning.json"
NOT_RUNNING, FAILING = "not running", "waiting to start again"


@dataclass(frozen=True)
class LearnerReport:
    """What the learning process is doing, how often it has failed, and last why."""

    activity: str = NOT_RUNNING
    failures: int = 0
    failure: str | None = None

    @property
    def is_failing(self) -> bool:
        return self.activity == FAILING


def read_report(folder: Path) -> LearnerReport:
    try:
        report = LearnerReport(**json.loads((folder / REPORT).read_bytes()))
    except (OSError, ValueError, TypeError):
        return LearnerReport()
    return report if is_served(folder) else replace(report, activity=NOT_RUNNING)
