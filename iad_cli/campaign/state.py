"""Who holds what, and which answers count: the state that the log's events add up to."""

from collections import defaultdict

import numpy as np

from iad_cli.campaign.annotations import Annotations
from iad_cli.campaign.events import Answer, Audit, Back, Close, Edit, Entry, Event, Lease, Release
from iad_cli.campaign.job import Job
from iad_cli.campaign.tasks import Person, Task

_STEPS = {"box": "draw", "done": "finish", "relabel": "relabel", "skip": "skip", "absent": "skip"}
"""The time of these answers is booked apart from that of their kind of question."""


class CampaignState:
    """It changes only as events are applied, in the order of the log.

    Attributes:
        held: (N,) says which items are in somebody's task.
        seconds: This is the time of all the work so far.
        timeline: This is that time whenever an item was finished.
        applied: This is the number of the last event.
    """

    def __init__(self, job: Job) -> None:
        self.job, self.annotations = job, Annotations(len(job.items))
        self.people: defaultdict[int, Person] = defaultdict(Person)
        self.held = np.zeros(len(job.items), dtype=bool)
        self.seconds = 0.0
        self.timeline: list[float] = []
        self.applied = self._tasks = 0

    def apply(self, event: Event) -> None:
        self.applied = event.number
        match event:
            case Answer():
                self._answer(event)
            case Lease():
                self._lease(event)
            case Edit():
                self._pay(event, "edit").history[event.number] = event
                self.annotations.add(event)
            case Back():
                self._take_back(event)
            case Release():
                self._move_on(self._next_turn(event.annotator), event.position)
            case Close():
                self._close(event)
            case Audit():
                self.annotations.begin_audit(event)
        while len(self.timeline) < len(self.annotations.order):
            self.timeline.append(self.seconds)

    def counts_at_once(self, task: Task, position: int) -> bool:
        return task.purpose == "open"

    def dialog(self, task: Task, position: int) -> list[Answer]:
        """Return the answers so far about an item of a task. Somebody else may have begun it."""
        begun = self.annotations.dialogs.get(task.items[position], [])
        return begun if self.counts_at_once(task, position) else begun + task.answers[position]

    def marks(self, task: Task) -> dict[int, bool]:
        """Tell, by position, whether each of a task's controls was answered right."""
        correct = self.job.controls.correct
        return {
            answer.position: answer.answer == ("yes" if correct[~answer.item] else "no")
            for answer in task.history.values()
            if isinstance(answer, Answer) and answer.item < 0
        }

    def passes(self, task: Task) -> bool:
        marks = list(self.marks(task).values())
        return not marks or bool(np.mean(marks) >= self.job.settings.controls.accuracy)

    def is_stopped(self, person: Person) -> bool:
        """With endless tries, random answers would get every task through."""
        excess = person.outcomes["failed"] - person.outcomes["passed"]
        return excess >= self.job.settings.controls.failures

    def paid(self, *steps: str) -> tuple[int, float]:
        """Return the number and the seconds of everybody's steps of some kinds."""
        people = self.people.values()
        count = sum(person.questions[step] for person in people for step in steps)
        return count, sum(person.seconds.get(step, 0) for person in people for step in steps)

    def _lease(self, lease: Lease) -> None:
        person = self.people[lease.annotator]
        if person.task is None:
            self._tasks += 1
            person.task = Task(self._tasks, lease.purpose)
        person.task.items += lease.items
        for position in range(len(person.task.items) - len(lease.items), len(person.task.items)):
            self._hold(person.task, position, True)

    def _answer(self, answer: Answer) -> None:
        task = self._pay(answer, _STEPS.get(answer.answer, answer.kind))
        person = self.people[answer.annotator]
        person.turn, person.closed = person.turn + 1, None
        task.history[answer.number] = answer
        task.answers[answer.position].append(answer)
        if answer.ends:
            self._move_on(task, answer.position)
        if self.counts_at_once(task, answer.position):
            self.annotations.add(answer)

    def _take_back(self, back: Back) -> None:
        task = self._next_turn(back.annotator)
        last = task.last_answer
        for number in back.entries or ([last.number] if last else []):
            entry = task.history.pop(number)
            if isinstance(entry, Answer):
                task.answers[entry.position].remove(entry)
                task.reopen(entry.position)
                self._hold(task, entry.position, True)
            if self.annotations.counts(entry):
                self.annotations.take_out([entry], back.number)

    def _close(self, close: Close) -> None:
        task, person = self._next_turn(close.annotator), self.people[close.annotator]
        person.task, person.closed, task.outcome = None, task, close.outcome
        kept = [p for p, answers in task.answers.items() if answers and answers[-1].ends]
        for position in task.upcoming + ([] if task.purpose == "open" else kept):
            self._hold(task, position, False)
        if task.purpose == "test":
            person.qualified = close.outcome == "passed"
        elif close.outcome != "expired":
            person.outcomes[close.outcome] += 1
            person.controls.update(self.marks(task).values())
        for entry in task.history.values() if close.outcome == "passed" else []:
            if entry.item >= 0:
                self.annotations.add(entry)

    def _move_on(self, task: Task, position: int) -> None:
        """An item whose answers await their task's submission stays held until then."""
        task.end(position)
        answers = task.answers.get(position)
        if task.purpose == "open" or not (answers and answers[-1].ends):
            self._hold(task, position, False)

    def _hold(self, task: Task, position: int, is_held: bool) -> None:
        if (item := task.items[position]) >= 0:
            self.held[item] = is_held

    def _next_turn(self, annotator: int) -> Task:
        person = self.people[annotator]
        assert person.task
        person.turn += 1
        return person.task

    def _pay(self, entry: Entry, step: str) -> Task:
        person = self.people[entry.annotator]
        assert person.task
        person.questions[step] += 1
        person.seconds[step] += entry.seconds
        self.seconds += entry.seconds
        return person.task
