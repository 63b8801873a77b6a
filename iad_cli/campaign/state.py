"""Who holds what, and which answers count: the state that the log's events add up to."""

from collections import Counter, defaultdict
from collections.abc import Container

import numpy as np

from iad_cli.campaign.annotations import Annotations
from iad_cli.campaign.events import (
    Admit,
    Answer,
    Audit,
    Back,
    Close,
    Edit,
    Entry,
    Event,
    Lease,
    Release,
    Review,
    Revoke,
    Widen,
)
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
        versions: For an item that is compared, this is where each annotator's own answers lie.
        steps: These are the owner's, by number.
        removal: This is the number of the last step that took out work which a model may know.
        applied: This is the number of the last event.
    """

    def __init__(self, job: Job) -> None:
        self.job, self.annotations = job, Annotations(job.items.label)
        self.people: defaultdict[int, Person] = defaultdict(Person)
        self.held = np.zeros(len(job.items), dtype=bool)
        self.seconds = 0.0
        self.timeline: list[float] = []
        self.versions: defaultdict[int, dict[int, tuple[Task, int]]] = defaultdict(dict)
        self.steps: dict[int, Review] = {}
        self.applied = self.removal = self.checks_given = self._tasks = 0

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
                self._close(event.annotator, event.outcome)
            case Review():
                self._review(event)
            case Revoke():
                self._revoke(event.annotator)
            case Admit():
                self._admit(self.people[event.annotator])
            case Widen():
                self.annotations.widen(event)
                self._ask_anew(range(len(self.held)))
            case Audit():
                self.annotations.begin_audit(event)
        while len(self.timeline) < len(self.annotations.order):
            self.timeline.append(self.seconds)

    def counts_at_once(self, task: Task, position: int) -> bool:
        return task.purpose == "open" and position not in task.checks

    def dialog(self, task: Task, position: int) -> list[Answer]:
        """Return the answers so far about an item of a task. Somebody else may have begun it."""
        if position in task.checks:
            return task.answers[position]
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

    def is_stopped(self, person: Person) -> bool:
        """With endless tries, random answers would get every test and task through."""
        faults, limits = _faults(person) - person.forgiven, self.job.settings.controls
        is_out_of_tries = not person.qualified and faults["tests"] >= limits.tries
        return is_out_of_tries or faults["tasks"] >= limits.failures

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
        task = person.task
        self.checks_given += len(lease.checks)
        for position, item in enumerate(lease.items, len(task.items)):
            task.items.append(item)
            if item in lease.drawn:
                task.drawn.add(position)
            if item in lease.checks:
                task.checks.add(position)
            if item in lease.checks or item in self.job.truth:
                self.versions[item][lease.annotator] = task, position
            self._hold(task, position, True)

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
        elif answer.item in self.versions:
            self.annotations.changed.append(answer.item)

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
            elif entry.item in self.versions:
                self.annotations.changed.append(entry.item)

    def _close(self, annotator: int, outcome: str) -> None:
        task, person = self._next_turn(annotator), self.people[annotator]
        person.task, person.closed, task.outcome = None, task, outcome
        kept = [] if task.purpose == "open" else [p for p in task.ended if task.final_answer(p)]
        for position in task.upcoming + kept:
            self._hold(task, position, False)
        if task.purpose == "test":
            person.qualified = outcome == "passed"
            person.failed_tests += outcome == "failed"
        elif outcome != "expired":
            person.outcomes[outcome] += 1
            person.controls.update(self.marks(task).values())
        for position in sorted(kept) if outcome == "passed" else []:
            # The owner may have finished an item meanwhile, by undoing a step.
            item = task.items[position]
            if item >= 0 and position not in task.checks and not self.annotations.finished[item]:
                for answer in task.answers[position]:
                    self.annotations.add(answer)

    def _review(self, step: Review) -> None:
        self.steps[step.number] = step
        self.annotations.review(step)
        changed = [self.annotations.entries[number] for number in (*step.out, *step.back)]
        changed += [step.entry] if step.entry else []
        if step.out or step.back or (step.action == "mend" and step.entry and not step.entry.box):
            self.removal = step.number
        items = {entry.item for entry in changed if isinstance(entry, Answer)}
        for audit in self.annotations.audits:
            items |= {*audit.event.items} if audit.event.batch in step.withdrawn else set()
        self._ask_anew(items)

    def _ask_anew(self, items: Container[int]) -> None:
        """Void the questions that are being shown about some items."""
        for person in self.people.values():
            if (task := person.task) and task.left and task.items[task.position] in items:
                person.turn += 1

    def _revoke(self, annotator: int) -> None:
        self.people[annotator].revoked = True
        if self.people[annotator].task:
            self._close(annotator, "expired")

    def _admit(self, person: Person) -> None:
        person.revoked, person.closed, person.forgiven = False, None, _faults(person)

    def _move_on(self, task: Task, position: int) -> None:
        """An item whose answers await their task's submission stays held until then."""
        task.end(position)
        if task.purpose == "open" or not task.final_answer(position):
            self._hold(task, position, False)

    def _hold(self, task: Task, position: int, is_held: bool) -> None:
        if (item := task.items[position]) >= 0 and position not in task.checks:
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


def _faults(person: Person) -> Counter[str]:
    excess = person.outcomes["failed"] - person.outcomes["passed"]
    return +Counter(tests=person.failed_tests, tasks=excess)
