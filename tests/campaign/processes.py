"""Waiting for other processes."""

import time
from pathlib import Path


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


def learners_of(folder):
    """Return the processes that learn for a campaign."""
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            words = file.read_text().split("\0")
        except OSError:
            continue
        found += [int(file.parent.name)] * (
            {"iad_cli.campaign.learning.process", str(folder)} <= {*words}
        )
    return found
