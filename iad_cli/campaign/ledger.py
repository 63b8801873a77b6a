"""Who holds what, and which answers count: the state that the log's events add up to."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np

from iad_cli.campaign.events import Answer, Back, Close, Event, Lease, Purpose
from iad_cli.campaign.job import Job


@dataclass
class Task:
    number: int
    purpose: Purpose
    items: list[int] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    outcome: str | None = None

    @property
    def position(self) -> int:
        """Of the item that is being asked about."""
        return self.answers[-1].position + self.answers[-1].ends if self.answers else 0

    @property
    def left(self) -> int:
        return len(self.items) - self.position


@dataclass
class Person:
    task: Task | None = None
    closed: Task | None = None
    """The task before, until the next answer."""
    turn: int = 0
    qualified: bool = False
    questions: Counter[str] = field(default_factory=Counter)
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    """Both by kind of question, of all that were paid for, whether or not they count."""
    outcomes: Counter[str] = field(default_factory=Counter)
    controls: Counter[bool] = field(default_factory=Counter)
    """How many hidden ones were answered right, and wrong, in submitted tasks."""


class Ledger:
    def __init__(self, job: Job, events: Iterable[Event]) -> None:
        self.job = job
        self.people: defaultdict[int, Person] = defaultdict(Person)
        self.dialogs: dict[int, list[Answer]] = {}
        """For each item, the answers that count."""
        self.tally: Counter[tuple[str, str]] = Counter()
        """Those answers, by kind of question and answer."""
        self.held, self.finished, self.skipped = np.zeros((3, len(job.items)), dtype=bool)
        self._tasks = 0
        for event in events:
            self.apply(event)

    def apply(self, event: Event) -> None:
        person = self.people[event.annotator]
        if isinstance(event, Lease):
            if person.task is None:
                self._tasks += 1
                person.task = Task(self._tasks, event.purpose)
            person.task.items += event.items
            self.held[[item for item in event.items if item >= 0]] = True
            return
        task = person.task
        assert task
        person.turn += 1
        match event:
            case Answer():
                task.answers.append(event)
                person.closed = None
                kind = "skip" if event.answer in ("skip", "absent") else event.kind
                person.questions[kind] += 1
                person.seconds[kind] += event.seconds
                if task.purpose == "open":
                    self._count(event)
            case Back():
                answer = task.answers.pop()
                if task.purpose == "open":
                    self._discount(answer)
            case Close():
                self._close(person, task, event.outcome)

    def dialog(self, task: Task) -> list[Answer]:
        """Return the answers so far about the task's current item."""
        if task.purpose == "open":  # somebody else may have begun it
            return self.dialogs.get(task.items[task.position], [])
        own = takewhile(lambda answer: answer.position == task.position, reversed(task.answers))
        return list(own)[::-1]

    def marks(self, task: Task) -> dict[int, bool]:
        """Tell, by position, whether each of a task's controls was answered right."""
        correct = self.job.controls.correct
        return {
            answer.position: answer.answer == ("yes" if correct[~answer.item] else "no")
            for answer in task.answers
            if answer.item < 0
        }

    def is_stopped(self, person: Person) -> bool:
        """With endless tries, random answers would get every task through."""
        excess = person.outcomes["failed"] - person.outcomes["passed"]
        return excess >= self.job.settings.controls.failures

    def paid(self, *kinds: str) -> tuple[int, float]:
        """Return the number and the seconds of everybody's answers to some kinds of question."""
        people = self.people.values()
        count = sum(person.questions[kind] for person in people for kind in kinds)
        return count, sum(person.seconds[kind] for person in people for kind in kinds)

    def _close(self, person: Person, task: Task, outcome: str) -> None:
        person.task, person.closed, task.outcome = None, task, outcome
        self.held[[item for item in task.items if item >= 0]] = False
        if task.purpose == "test":
            person.qualified = outcome == "passed"
        elif outcome != "expired":
            person.outcomes[outcome] += 1
            person.controls.update(self.marks(task).values())
        if outcome == "passed":
            for answer in task.answers:
                if answer.item >= 0:
                    self._count(answer)

    def _count(self, answer: Answer) -> None:
        self.dialogs.setdefault(answer.item, []).append(answer)
        self.tally[answer.kind, answer.answer] += 1
        self.finished[answer.item], self.skipped[answer.item] = answer.ends, answer.answer == "skip"

    def _discount(self, answer: Answer) -> None:
        self.dialogs[answer.item].pop()
        self.tally[answer.kind, answer.answer] -= 1
        self.finished[answer.item] = self.skipped[answer.item] = False
