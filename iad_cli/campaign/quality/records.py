"""Each annotator's marks, kept up to date as the log grows, and what the test makes of them."""

from collections.abc import Iterator

from msgspec import Struct

from iad_cli.campaign.log.events import Checked
from iad_cli.campaign.log.team import Task, Team
from iad_cli.campaign.quality import marks
from iad_cli.campaign.quality.marks import Tally
from iad_cli.campaign.quality.sequential import RULES, Evidence, weigh
from iad_cli.campaign.spec.job_spec import JobSpec
from iad_cli.engine.annotations import ACCEPTED, ItemState
from iad_cli.engine.job import Job
from iad_cli.engine.log import Entry, Step

KINDS = 4
"""The time for checks is shared equally by `verify`, `review`, `hide` and `repeat`.
Pairs and masks have only two of those."""
OVERSPENT = 2
"""Checks come this many times more seldom while they have taken more than their share."""


class Marks(Struct, frozen=True):
    """The marks for work on an item. `at` is the id of its ending, which tells when it was done."""

    item: int
    at: int
    tally: Tally


class Spending(Struct):
    """The `seconds` that some checks have taken, and the person's seconds of work at the `last`."""

    seconds: float = 0
    count: int = 0
    last: float = 0

    def is_due(self, share: float, worked: float, usual: float) -> bool:
        """Tell whether another is due. The first is expected to take the `usual` seconds."""
        cost = self.seconds / self.count if self.count else usual
        rest = cost * (OVERSPENT if self.seconds > share * worked else 1)
        return share * (worked - self.last) >= rest


class Record(Struct):
    """One annotator's checks.

    Attributes:
        marks: By the task and the position that gave them, which may be somebody else's.
        spent: By the kind of check, and for `repeat`.
        caught: How many wrong proposals they have refused, in reviews and singly.
        last_image: The image of their last check.
        is_unchecked: Whether the item that they ended last had work that no check could cover.
    """

    marks: dict[int, Marks] = {}
    spent: dict[str, Spending] = {}
    caught: dict[str, int] = {}
    last_image: int = -1
    is_unchecked: bool = False

    def spending(self, kind: str) -> Spending:
        return self.spent.get(kind, Spending())

    def spend(self, kind: str, seconds: float, count: int, worked: float) -> None:
        before = self.spending(kind)
        self.spent[kind] = Spending(before.seconds + seconds, before.count + count, worked)


class Records:
    def __init__(self, job: Job, spec: JobSpec, team: Team, stored: dict[int, Record]) -> None:
        self.job, self.spec, self.team, self._stored = job, spec, team, stored
        self._evidence: dict[tuple[int, int], dict[str, Evidence]] = {}

    def of(self, annotator: int) -> Record:
        return self._stored.setdefault(annotator, Record())

    def evidence(self, annotator: int) -> dict[str, Evidence]:
        """Return what each kind of check says of somebody, since they were last admitted."""
        person = self.team.people.get(annotator)
        since, restarts = (person.admitted_at, person.restarts) if person else (0, 0)
        if (key := (annotator, since + restarts)) not in self._evidence:
            self._evidence[key] = {
                kind: weigh([m.tally[kind] for m in self.tested(annotator, kind)], rule, restarts)
                for kind, rule in RULES.items()
            }
        return self._evidence[key]

    def tested(self, annotator: int, kind: str) -> list[Marks]:
        """Return the marks that the test of one kind of check goes by."""
        since = person.admitted_at if (person := self.team.people.get(annotator)) else 0
        return [m for m in self.of(annotator).marks.values() if kind in m.tally and m.at >= since]

    def doubts(self, annotator: int) -> list[str]:
        """Say which checks somebody has failed suspiciously often."""
        found = self.evidence(annotator).items()
        return [RULES[kind].fault.format(e.failed, e.trials) for kind, e in found if e.is_doubtful]

    def is_trusted(self, annotator: int) -> bool:
        """Tell whether somebody's word counts against others."""
        found = self.evidence(annotator)
        judges_well = found["verify"].is_cleared or found["review"].is_cleared
        return judges_well and all(each.level <= 0 for each in found.values())

    def standing(self, annotator: int) -> list[Marks]:
        """Return somebody's marks, apart from those of work that a pause has taken out."""
        person, undone = self.team.people.get(annotator), self.team.owner_steps
        gone = [ids for step, ids in person.taken_out.items() if not undone[step]] if person else []
        found = self.of(annotator).marks.values()
        return [m for m in found if not any(first <= m.at < end for first, end in gone)]

    def apply(self, entry: Entry) -> None:
        """Take in an entry that the team has taken in."""
        if not isinstance(entry, Checked | Step) or entry.annotator <= 0:
            return
        person, record = self.team.person(entry.annotator), self.of(entry.annotator)
        if not (task := person.task) or task.purpose == "test":
            return
        if isinstance(entry, Checked):
            self._count_checks(entry, task, record, person.time.total)
        elif entry.position is not None:
            self._count_answer(entry, task, record, person.time.total)
            for position in task.positions(entry):
                self._mark(entry.annotator, task, position)

    def _count_checks(self, entry: Checked, task: Task, record: Record, worked: float) -> None:
        times = self.job.given_times
        costs = {"verify": 1.5 * times.verify_seconds, "review": 2 * times.verify_seconds}
        costs["hide"] = (times.draw_seconds + times.verify_seconds) / 2  # some are clicked
        for each in entry.checks:
            record.last_image = int(self.job.items.image[task.items[each.position]])
            if each.kind in costs and each.position not in task.repeats:
                record.spend(each.kind, costs[each.kind], 1, worked)

    def _count_answer(self, step: Step, task: Task, record: Record, worked: float) -> None:
        if step.position in task.repeats:
            has_ended = task.ended.get(step.position) == step.number
            record.spend("repeat", step.seconds, has_ended, worked)
        elif step.question and step.answer:
            kind = "review" if step.question.kind == "review" else "verify"
            refused = sum(c.subject.source in ("rejected", "relabelled") for c in step.changes)
            record.caught[kind] = record.caught.get(kind, 0) + refused

    def _mark(self, annotator: int, task: Task, position: int) -> None:
        """Mark an item as it is now, in the place of any earlier marks for it."""
        item, key = task.items[position], (task.number << 32) + position
        found: dict[int, Marks] = {}
        if position in task.ended and item >= 0:
            state = task.state(self.job.state.annotations, position)
            self.of(annotator).is_unchecked = self._is_unchecked(task, position, state)
            for subject, at, tally in self._tallies(annotator, task, position, state):
                found.setdefault(subject, Marks(item, at, {})).tally.update(tally)
        for subject in {*found, *(k for k, record in self._stored.items() if key in record.marks)}:
            if subject in found and found[subject].tally:
                self.of(subject).marks[key] = found[subject]
            elif self.of(subject).marks.pop(key, None) is None:
                continue
            self._evidence = {k: each for k, each in self._evidence.items() if k[0] != subject}

    def _is_unchecked(self, task: Task, position: int, state: ItemState) -> bool:
        if position in task.repeats or position in task.methods:
            return position in task.methods
        if not self.job.whole_images:
            return bool(state.having("drawn") or not state.boxes)
        is_planted = bool(task.checks(position) and state.boxes)
        return not (is_planted or state.having(*ACCEPTED))

    def _tallies(
        self, annotator: int, task: Task, position: int, state: ItemState
    ) -> Iterator[tuple[int, int, Tally]]:
        """Yield whom an item says something of, the ending of their work, and their marks."""
        job, item, ending = self.job, state.item, state.ending
        if not ending or ending.source == "skipped":
            return
        is_control, is_repeat = item in self.spec.truth, position in task.repeats
        first = job.state.annotations.state(item)
        author = marks.author(first) if is_repeat and not is_control else None
        rules = job.threshold, job.has_masks, is_repeat and (is_control or author == annotator)
        yield annotator, ending.id, marks.mark_checks(task.checks(position), state, *rules)
        if is_control:
            true = self.spec.truth.boxes[self.spec.truth.clear_rows(item)]
            tally = marks.mark_by_truth(state, true, job.threshold, job.whole_images)
            yield annotator, ending.id, ({} if is_repeat else tally) | _against(tally)
        elif author and first.ending:
            tally = marks.mark_second_look(first, state, job.threshold)
            is_judge = author == annotator or self.is_trusted(annotator)
            yield author, first.ending.id, tally | (_against(tally) if is_judge else {})
            if not is_judge and self.is_trusted(author):
                yield annotator, ending.id, _against(tally)


def _against(tally: Tally) -> Tally:
    """Return the marks of somebody who is to blame where two looks differ."""
    return {"agree": tally["differ"]} if "differ" in tally else {}


def total(found: list[Marks], *keys: str, most: float = float("inf")) -> tuple[float, float]:
    """Add up failures and trials. An item weighs as `most` trials at most."""
    counts = [each.tally[key] for each in found for key in keys if key in each.tally]
    weighted = [(failed * min(most / n, 1), min(n, most)) for failed, n in counts]
    return sum(failed for failed, _ in weighted), sum(trials for _, trials in weighted)
