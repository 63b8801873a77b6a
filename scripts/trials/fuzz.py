"""Fuzz every reader, under a cap on memory and on time. It needs Linux.

.venv/bin/python -m scripts.trials.fuzz [ROUNDS]
"""

import resource
import signal
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.fuzz import TARGETS, fuzz

MEMORY_BYTES = 4 * 2**30
BATCH, BATCH_SECONDS = 100, 20


def main(rounds: str = "5000") -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    total: Counter[str] = Counter()
    for target in TARGETS:
        outcomes: Counter[str] = Counter()
        for seed in range(int(rounds) // BATCH):
            signal.alarm(BATCH_SECONDS)
            try:
                with TemporaryDirectory() as folder:
                    outcomes += fuzz(target, Path(folder), BATCH, seed)
            except (Exception, KeyboardInterrupt) as error:
                outcomes["failed"] += 1
                print(repr(error)[:300], *getattr(error, "__notes__", []))
        print(target, dict(outcomes))
        total += outcomes
    print("All", dict(total))
    sys.exit(bool(total["failed"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
