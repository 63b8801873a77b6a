"""The annotators and their tasks, as the log gives them."""

from bisect import insort

import numpy as np
from msgspec import Struct, field

from iad_cli.campaign.log.events import Admit, Close, Lease, Purpose, Release, Revoke
from iad_cli.core.arrays import Bools
from iad_cli.engine.annotations import OWNER, Annotations, ItemState
from iad_cli.engine.log import Entry, Step
from iad_cli.engine.work_time import WorkTime


class Task(Struct):
    """Items that are asked about in turn. One that is reopened may come up again.

    Attributes:
        upcoming: The positions that are left, the current one first.
        checks: The positions that are done a second time.
        drawn: The positions at which no proposal is verified.
        steps: The numbers of the steps that can be undone, oldest first.
        undone: The numbers of the steps that can be redone, the next last.
        ended: The positions that were answered to their end, in order, each with that step.
        methods: The method of each position that has one.
    """

    number: int
    purpose: Purpose
    items: list[int] = []
    upcoming: list[int] = []
    checks: set[int] = set()
    drawn: set[int] = set()
    steps: list[int] = []
    undone: list[int] = []
    ended: dict[int, int] = {}
    methods: dict[int, str] = {}
    outcome: str | None = None

    @property
    def position(self) -> int:
        return self.upcoming[0]

    @property
    def item(self) -> int:
        return self.items[self.position]

    def find(self, item: int, layer: int = 0) -> int | None:
        """Return the last position of an item whose annotations are in this layer."""
        found = (p for p in reversed(range(len(self.items))) if self.items[p] == item)
        return next((position for position in found if self.layer(position) == layer), None)

    def positions(self, step: Step) -> list[int]:
        """Return the positions that a step is about. A grid has several."""
        assert step.position is not None
        others = step.question.items[1:] if step.question else []
        return [step.position, *(p for p in map(self.find, others) if p is not None)]

    def layer(self, position: int) -> int:
        """Return the layer of a position's annotations: 0 if they count at once, else its own."""
        counts_at_once = self.purpose == "open" and position not in self.checks
        return 0 if counts_at_once else (self.number << 32) + position

    def state(self, annotations: Annotations, position: int) -> ItemState:
        """Return a position's annotations. Except in a check, somebody else may have begun it."""
        item, layer = self.items[position], self.layer(position)
        return annotations.state(item, layer, with_result=position not in self.checks)


class Member(Struct):
    """An annotator.

    Attributes:
        closed: Their last task, until their next answer.
        turn: The number of the last entry that made their question obsolete.
        forgiven: Their failed tests, and their excess of failed tasks, when last admitted.
        controls: The hidden controls in their submitted tasks, of which they got `right` right.
        compared: The number of items that they were given with a method.
    """

    task: Task | None = None
    closed: Task | None = None
    turn: int = 0
    qualified: bool = False
    revoked: bool = False
    failed_tests: int = 0
    passed: int = 0
    failed: int = 0
    forgiven: tuple[int, int] = (0, 0)
    controls: int = 0
    right: int = 0
    compared: int = 0
    time: WorkTime = field(default_factory=WorkTime)

    def is_stopped(self, tries: int, failures: int) -> bool:
        """With endless tries, random answers would get every test and task through."""
        is_out_of_tries = not self.qualified and self.failed_tests - self.forgiven[0] >= tries
        return is_out_of_tries or self.failed - self.passed - self.forgiven[1] >= failures


class Team(Struct):
    """Everybody who has worked on a campaign.

    Attributes:
        compared: For each item that is compared, the layer of each annotator who was given it.
        owner_steps: The number of each of the owner's steps, and whether it has been undone.
        reset_at: For each item, the owner's last step that took its work out or brought it back.
    """

    people: dict[int, Member] = {}
    compared: dict[int, dict[int, int]] = {}
    owner_steps: dict[int, bool] = {}
    reset_at: dict[int, int] = {}
    tasks: int = 0
    checks_given: int = 0

    def person(self, annotator: int) -> Member:
        return self.people.setdefault(annotator, Member())

    def held(self, annotations: Annotations) -> Bools:
        """Tell which items are in a task. An answered one stays there until that is submitted."""
        held = np.zeros(len(annotations.finished), dtype=bool)
        for task in (person.task for person in self.people.values() if person.task):
            positions = list(task.upcoming)
            if task.purpose == "checked":
                states = (
                    annotations.state(item, task.layer(p)) for p, item in enumerate(task.items)
                )
                positions += [position for position, state in enumerate(states) if state.ending]
            items = [task.items[p] for p in positions if p not in task.checks]
            held[[item for item in items if item >= 0]] = True
        return held

    def apply(self, entry: Entry, annotations: Annotations, control_items: set[int]) -> None:
        """Take in an entry that the `annotations` have taken in. Control items are compared."""
        match entry:
            case Step(annotator=annotator) if annotator == OWNER:
                self._review(entry)
            case Step(annotator=annotator) if annotator > 0:
                self._work(entry, annotations)
            case Lease():
                self._lease(entry, control_items)
            case Release(annotator=annotator, position=position):
                person = self.person(annotator)
                assert person.task
                person.task.upcoming.remove(position)
                person.turn = entry.number
            case Close():
                self._close(entry)
            case Revoke(annotator=annotator):
                self.person(annotator).revoked = True
                self._close(Close(annotator, "expired", number=entry.number))
            case Admit(annotator=annotator):
                person = self.person(annotator)
                person.revoked, person.closed = False, None
                person.forgiven = person.failed_tests, max(person.failed - person.passed, 0)

    def _lease(self, lease: Lease, control_items: set[int]) -> None:
        person = self.person(lease.annotator)
        if person.task is None:
            self.tasks += 1
            person.task = Task(self.tasks, lease.purpose)
        task = person.task
        task.methods |= dict(enumerate(lease.methods, len(task.items)))
        person.compared += len(lease.methods)
        self.checks_given += len(lease.checks)
        for position, item in enumerate(lease.items, len(task.items)):
            task.items.append(item)
            task.upcoming.append(position)
            if item in lease.drawn:
                task.drawn.add(position)
            if item in lease.checks:
                task.checks.add(position)
            if item in lease.checks or item in control_items:
                self.compared.setdefault(item, {})[lease.annotator] = task.layer(position)

    def _work(self, step: Step, annotations: Annotations) -> None:
        person = self.person(step.annotator)
        if step.answer or step.seconds:
            person.time.add(step)
        if step.position is None or not (task := person.task):
            return
        if step.action != "edit":
            person.turn, person.closed = step.number, None
        if step.action == "undo":
            task.undone.append(task.steps.pop())
        else:
            task.steps.append(task.undone.pop() if step.action == "redo" else step.number)
            task.undone = task.undone if step.action == "redo" else []
        for position in task.positions(step):
            item, layer = task.items[position], task.layer(position)
            if position in task.upcoming:
                task.upcoming.remove(position)
            if annotations.state(item, layer).ending if layer else annotations.finished[item]:
                task.ended.setdefault(position, step.number)
            else:
                task.ended.pop(position, None)
                insort(task.upcoming, position)

    def _close(self, close: Close) -> None:
        person = self.person(close.annotator)
        if (task := person.task) is None:
            return
        person.task = None
        person.closed = task
        person.turn = close.number
        task.outcome = close.outcome
        if task.purpose == "test":
            person.qualified = close.outcome == "passed"
            person.failed_tests += close.outcome == "failed"
        elif close.outcome != "expired":
            person.passed += close.outcome == "passed"
            person.failed += close.outcome == "failed"
            person.right = person.right + close.right
            person.controls = person.controls + close.controls

    def _review(self, step: Step) -> None:
        if step.action not in ("add classes", "upgrade"):
            self.owner_steps[step.number] = False
        if step.undoes:
            self.owner_steps[step.undoes] = True
        if step.action in ("approve", "mend") and not step.withdrawn:
            return
        self.reset_at |= dict.fromkeys(step.items, step.number)
        for person in self.people.values():
            task = person.task
            if task and task.upcoming and self.reset_at.get(task.item) == step.number:
                person.turn = step.number
