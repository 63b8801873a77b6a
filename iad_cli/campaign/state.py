"""Who holds what, and which answers count: the state that the log's events add up to."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np

from iad_cli import audit
from iad_cli.campaign.events import Answer, Audit, Back, Box, Close, Event, Lease, Purpose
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
        """Return the place of the item that is being asked about."""
        return self.answers[-1].position + self.answers[-1].ends if self.answers else 0

    @property
    def left(self) -> int:
        return len(self.items) - self.position


@dataclass
class Person:
    task: Task | None = None
    closed: Task | None = None
    """This is the task before, until the next answer."""
    turn: int = 0
    qualified: bool = False
    questions: Counter[str] = field(default_factory=Counter)
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    """Both are by kind of question, and cover all that were paid for, whether or not they count."""
    outcomes: Counter[str] = field(default_factory=Counter)
    controls: Counter[bool] = field(default_factory=Counter)
    """So many hidden ones were answered right, and wrong, in submitted tasks."""


class LoggedAudit(audit.Audit):
    def __init__(self, event: Audit) -> None:
        super().__init__(np.array(event.items), event.looks, event.confidence, event.precision)
        self.event, self.boxes = event, dict(zip(event.items, event.boxes, strict=True))


class CampaignState:
    def __init__(self, job: Job, events: Iterable[Event]) -> None:
        self.job = job
        self.people: defaultdict[int, Person] = defaultdict(Person)
        self.dialogs: dict[int, list[Answer]] = {}
        """These are the answers that count, by item."""
        self.tally: Counter[tuple[str, str]] = Counter()
        """This counts those answers, by kind of question and answer."""
        self.held, self.finished, self.skipped = np.zeros((3, len(job.items)), dtype=bool)
        self.audits: list[LoggedAudit] = []
        self.reserved = np.zeros(len(job.items), dtype=bool)
        """These items wait for an audit to end."""
        self.unasked: dict[int, Box] = {}
        """These items got their box through an audit that passed."""
        self._tasks = 0
        for event in events:
            self.apply(event)

    def apply(self, event: Event) -> None:
        if isinstance(event, Audit):
            self.audits.append(LoggedAudit(event))
            self._follow(self.audits[-1])
            return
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
        recent = takewhile(lambda answer: answer.position == task.position, reversed(task.answers))
        return list(recent)[::-1]

    def audit_box(self, item: int) -> Box | None:
        """Return the box that an audit wants verified for this item, if one does."""
        awaiting = self._awaiting(item)
        return awaiting.boxes[item] if awaiting else None

    def can_take_back(self, task: Task) -> bool:
        """The last answer cannot be taken back once an audit has drawn a conclusion from it."""
        if not task.answers or task.purpose != "open":
            return bool(task.answers)
        item = task.answers[-1].item
        return len(self.dialogs[item]) > 1 or not any(a.is_settled(item) for a in self.audits)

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
        if awaiting := self._awaiting(answer.item):  # a skip counts against the box
            awaiting.record(np.array([answer.item]), np.array([answer.answer == "yes"]))
            self._follow(awaiting)

    def _discount(self, answer: Answer) -> None:
        self.dialogs[answer.item].pop()
        self.tally[answer.kind, answer.answer] -= 1
        self.finished[answer.item] = self.skipped[answer.item] = False
        for logged in self.audits if not self.dialogs[answer.item] else []:
            logged.withdraw(answer.item)

    def _awaiting(self, item: int) -> LoggedAudit | None:
        return next((logged for logged in self.audits if item in logged.pending()), None)

    def _follow(self, logged: LoggedAudit) -> None:
        """Release the items that an audit asks about, and all of them once it has ended."""
        if certificate := logged.certificate:
            self.reserved[logged.population] = False
            self.finished[certificate.unasked] = True
            self.unasked |= {item: logged.boxes[item] for item in certificate.unasked.tolist()}
        else:
            self.reserved[logged.population] = True
            self.reserved[logged.population[: logged.sample_size]] = False
