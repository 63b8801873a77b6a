"""Kill a campaign's server at random moments, and look for lost and doubled answers.

    .venv/bin/python -m scripts.trials.kills [KILLS]

The data is generated. Three simulated annotators work, and send again what was not acknowledged, as
the page does. The kills go in turn to campaigns of pairs, of objects and of masks, and to one of
version 1 that is being migrated. Each server is forked, so that no time goes to imports (Linux).
"""

import json
import os
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, redirect_stdout, suppress
from dataclasses import dataclass, field
from http.client import HTTPException
from pathlib import Path
from select import select
from typing import TypeGuard

import numpy as np

from iad_cli.campaign.campaign import open_campaign, read_campaign
from iad_cli.campaign.log.store import FILE, open_store
from iad_cli.campaign.web.server import serve
from iad_cli.cli.campaign import app
from iad_cli.engine.log import Entry, Step
from scripts.trials.simulated_client import Client, Json
from tests.generated import write_mask_case

OLD = Path(__file__).parents[2] / "tests/fixtures/format-1-campaigns/boxes"
KINDS = {
    "pairs": "--labels=truth.json campaign.strategy=D",
    "objects": "--objects=cat,dog",
    "masks": "--masks --labels=truth.json --detections=masks.json",
}
NOBODY_PAUSED = "controls.failures=1000000"
LONGEST_RUN = 0.25
KILLS_A_CAMPAIGN = 10


@dataclass
class Annotator:
    """Remembers what was acknowledged, by question, and what is still to be sent."""

    name: str
    generator: np.random.Generator
    acknowledged: dict[str, str] = field(default_factory=dict)
    unsent: Json | None = None
    link: str | None = None

    def work(self, port: int) -> None:
        with suppress(OSError, HTTPException):
            client = Client(port, self.link) if self.link else Client.join(port, self.name)
            self.link = client.link
            while True:
                if self.unsent is None:
                    question = client.post("question")
                    if not (answers := [a for a in question["answers"] if a != "mend"]):
                        return
                    answer = str(self.generator.choice(answers))
                    self.unsent = {"question": question["id"], "answer": answer, "seconds": 1}
                    if answer == "reviewed":
                        self.unsent["boxes"] = [None] * len(question["proposals"])
                client.post("answer", self.unsent | {"box": [1, 1, 9, 9], "class": "cat"})
                self.acknowledged[self.unsent["question"]] = self.unsent["answer"]
                self.unsent = None


def kill(process: int) -> None:
    """Kill the learning process too, which would take its time to notice."""
    learners = [
        n for f in Path(f"/proc/{process}/task").glob("*/children") for n in f.read_text().split()
    ]
    for each in (process, *map(int, learners)):
        with suppress(ProcessLookupError):
            os.kill(each, signal.SIGKILL)
    os.waitpid(process, 0)


def serve_and_kill(folder: Path, team: list[Annotator], delay: float) -> None:
    reading, writing = os.pipe()
    if not (process := os.fork()):
        try:
            serve(
                folder,
                "127.0.0.1",
                0,
                [],
                "cpu",
                lambda said: print(said, file=os.fdopen(os.dup(writing), "w"), flush=True),
            )
        finally:
            os._exit(1)
    os.close(writing)
    with os.fdopen(reading) as said, ThreadPoolExecutor(len(team)) as pool:
        port = int(said.readline().rpartition(":")[2])
        jobs = [pool.submit(annotator.work, port) for annotator in team]
        known = sum(len(each.acknowledged) for each in team)
        while delay > LONGEST_RUN / 2 and not all(job.done() for job in jobs):
            if sum(len(each.acknowledged) for each in team) > known:
                break  # however slow the machine is, half of the kills come amid the work
            time.sleep(0.01)
        time.sleep(delay)
        kill(process)
    for job in jobs:
        job.result()


def is_answer(entry: Entry | None) -> TypeGuard[Step]:
    return isinstance(entry, Step) and entry.answer is not None


def faults(folder: Path, team: list[Annotator]) -> Counter[str]:
    """An answer is doubled if the log has more of somebody's than they have sent."""
    found = Counter[str]()
    with read_campaign(folder) as campaign:
        logged = Counter(e.annotator for e in campaign.store.entries() if is_answer(e))
        for each in team:
            sent = [*each.acknowledged, *([each.unsent["question"]] if each.unsent else [])]
            events = list(map(campaign.store.entry_of, sent))
            found["lost"] += events[: len(each.acknowledged)].count(None)
            number = campaign.store.find_annotator(each.name) or 0
            found["doubled"] += logged[number] - sum(map(is_answer, events))
    return found


def answers_in(file: Path) -> list[tuple[str, str]]:
    """Return each request that a log of any version has taken, with its time."""
    with closing(sqlite3.connect(file)) as database:
        return database.execute("SELECT question, time FROM log WHERE question NOTNULL").fetchall()


def migrate_and_kill(
    folder: Path, share: float, seconds: float | None
) -> tuple[Counter[str], float]:
    """Kill a migration after this share of the `seconds` that one takes. Return how long it ran."""
    shutil.rmtree(folder, ignore_errors=True)
    before = answers_in(shutil.copytree(OLD, folder) / FILE)
    reading, writing = os.pipe()
    if not (process := os.fork()):
        os.write(writing, b"1")
        with open_store(folder):
            os.write(writing, b"2")
        os._exit(0)
    os.read(reading, 1)
    began = time.perf_counter()
    ended = select([reading], [], [], None if seconds is None else share * seconds)[0]
    took = time.perf_counter() - began
    kill(process)
    os.close(reading)
    os.close(writing)
    with open_campaign(folder):
        pass
    logs = [answers_in(folder / name) for name in (FILE, "campaign.version-1.sqlite")]
    lost = sum((Counter(before) - Counter(log)).total() for log in logs)
    doubled = sum((Counter(log) - Counter(before)).total() for log in logs)
    return Counter(lost=lost, doubled=doubled, during_migration=int(not ended)), took


def main(kills: str = "1000") -> None:
    generator, totals = np.random.default_rng(0), Counter[str](lost=0, doubled=0)
    write_mask_case(Path(), images=400)
    for kind, flags in KINDS.items():
        with redirect_stdout(sys.stderr):
            given = "--images=images", NOBODY_PAUSED, *flags.split()
            app(["init", f"new-{kind}", *given], standalone_mode=False)
    migration = min(migrate_and_kill(Path("old"), 1, None)[1] for _ in range(3))
    teams: dict[str, list[Annotator]] = {}
    for number in range(int(kills)):
        turn, kind = number // 4, [*KINDS, "old"][number % 4]
        if kind == "old":
            totals.update(migrate_and_kill(Path(kind), generator.random(), migration)[0])
        else:
            if turn % KILLS_A_CAMPAIGN == 0:
                shutil.rmtree(kind, ignore_errors=True)
                shutil.copytree(f"new-{kind}", kind)
                teams[kind] = [
                    Annotator(n, g) for n, g in zip("abc", generator.spawn(3), strict=True)
                ]
            known = sum(len(each.acknowledged) for each in teams[kind])
            serve_and_kill(Path(kind), teams[kind], generator.uniform(0, LONGEST_RUN))
            totals.update(faults(Path(kind), teams[kind]))
            totals["acknowledged"] += sum(len(each.acknowledged) for each in teams[kind]) - known
        totals["kills"] += 1
    print(json.dumps(totals))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["IAD_CACHE_DIR"] = str(Path("cache").resolve())
        main(*sys.argv[1:])
