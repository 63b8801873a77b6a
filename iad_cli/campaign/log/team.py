"""The annotators and their tasks, as the log gives them."""

from bisect import bisect_left, insort

import numpy as np
from msgspec import Struct, field

from iad_cli.campaign.log.events import (
    Admit,
    Check,
    Checked,
    Close,
    Lease,
    Pause,
    Purpose,
    Release,
    Revoke,
)
from iad_cli.core.arrays import Bools
from iad_cli.engine.annotations import OWNER, Annotations, ItemState
from iad_cli.engine.log import Entry, Step
from iad_cli.engine.work_time import WorkTime


class Task(Struct):
    """Items that are asked about in turn. One that is reopened may come up again.

    Attributes:
        upcoming: The positions that are left, the current one first.
        repeats: The positions whose item is shown again.
        planted: Each position's checks, with the number of the step that they came with.
        steps: The numbers of the steps that can be undone, oldest first.
        undone: The numbers of the steps that can be redone, the next last.
        ended: The positions that were answered to their end, in order, each with that step.
        methods: The method of each position that has one.
    """

    number: int
    purpose: Purpose
    items: list[int] = []
    upcoming: list[int] = []
    repeats: set[int] = set()
    planted: dict[int, list[tuple[int, Check]]] = {}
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
        counts_at_once = self.purpose == "open" and position not in self.repeats
        return 0 if counts_at_once else (self.number << 32) + position

    def state(self, annotations: Annotations, position: int) -> ItemState:
        """Return a position's annotations. Except in a repeat, somebody else may have begun it."""
        item, layer = self.items[position], self.layer(position)
        return annotations.state(item, layer, with_result=position not in self.repeats)

    def checks(self, position: int) -> list[Check]:
        """Return a position's checks, apart from those of steps that are undone."""

        def stands(number: int) -> bool:
            place = bisect_left(self.steps, number)
            return self.steps[place : place + 1] == [number]

        return [check for number, check in self.planted.get(position, ()) if stands(number)]


class Member(Struct):
    """An annotator.

    Attributes:
        closed: Their last task, until their next answer.
        turn: The number of the last entry that made their question obsolete.
        paused: Why their checks have stopped them, if they have.
        restarts: How often they were admitted again after that.
        admitted_at: The first id of an annotation since they were last admitted.
        taken_out: For the step of each pause, the range of the ids that it took out.
        forgiven: Their failed tests when they were last admitted.
        last: The number of their last step or lease.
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
    paused: str = ""
    restarts: int = 0
    admitted_at: int = 0
    taken_out: dict[int, tuple[int, int]] = {}
    forgiven: int = 0
    last: int = 0
    compared: int = 0
    time: WorkTime = field(default_factory=WorkTime)

    def is_stopped(self, tries: int) -> bool:
        """With endless tries, random answers would pass the test."""
        is_out_of_tries = not self.qualified and self.failed_tests - self.forgiven >= tries
        return is_out_of_tries or bool(self.paused)


class Team(Struct):
    """Everybody who has worked on a campaign.

    Attributes:
        repeated: For each item that was shown again, who it was shown to.
        owner_steps: The number of each of the owner's steps, and whether it has been undone.
        reset_at: For each item, the owner's last step that took its work out or brought it back.
    """

    people: dict[int, Member] = {}
    repeated: dict[int, list[int]] = {}
    owner_steps: dict[int, bool] = {}
    reset_at: dict[int, int] = {}
    tasks: int = 0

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
            items = [task.items[p] for p in positions if p not in task.repeats]
            held[[item for item in items if item >= 0]] = True
        return held

    def apply(self, entry: Entry, annotations: Annotations) -> None:
        """Take in an entry that the `annotations` have taken in."""
        match entry:
            case Step(annotator=annotator) if annotator == OWNER:
                self._review(entry)
            case Step(annotator=annotator) if annotator > 0:
                self._work(entry, annotations)
            case Lease():
                self._lease(entry)
            case Checked(annotator=annotator, checks=checks):
                task = self.person(annotator).task
                assert task
                for each in checks:
                    task.planted.setdefault(each.position, []).append((entry.number + 1, each))
            case Pause(annotator=annotator, since=since):
                self._close(Close(annotator, "expired", number=entry.number))
                person = self.person(annotator)
                person.paused, person.closed = entry.reason, None
                if since is not None:
                    person.taken_out[entry.number + 1] = since, annotations.size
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
                person.restarts += bool(person.paused)
                person.revoked, person.paused, person.closed = False, "", None
                person.forgiven, person.admitted_at = person.failed_tests, annotations.size

    def _lease(self, lease: Lease) -> None:
        person = self.person(lease.annotator)
        if person.task is None:
            self.tasks += 1
            person.task = Task(self.tasks, lease.purpose)
        task, person.last = person.task, lease.number
        task.methods |= {p: name for p, name in enumerate(lease.methods, len(task.items)) if name}
        person.compared += sum(map(bool, lease.methods))
        for position, item in enumerate(lease.items, len(task.items)):
            task.items.append(item)
            task.upcoming.append(position)
            if item in lease.repeats:
                task.repeats.add(position)
                self.repeated.setdefault(item, []).append(lease.annotator)

    def _work(self, step: Step, annotations: Annotations) -> None:
        person = self.person(step.annotator)
        person.last = step.number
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

    def _review(self, step: Step) -> None:
        if step.action not in ("add classes", "upgrade"):
            self.owner_steps[step.number] = False
        if step.undoes:
            self.owner_steps[step.undoes] = True
        if step.action in ("approve", "mend", "finish") and not step.withdrawn:
            return
        self.reset_at |= dict.fromkeys(step.items, step.number)
        for person in self.people.values():
            task = person.task
            if task and task.upcoming and self.reset_at.get(task.item) == step.number:
                person.turn = step.number
