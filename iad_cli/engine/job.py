"""The job: it hands out questions, and turns answers into effects. Simulator and server drive it.

The simulator's loop is in `simulation/driver.py`. The server calls the same parts: it picks the
items by who holds them, writes each entry to the disk before it is applied, and learns in another
process.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from msgspec.structs import replace

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.errors import IadError
from iad_cli.core.records import Images
from iad_cli.engine.annotations import NONE, Annotation, ItemState, Proposal, Rows
from iad_cli.engine.effects import ChangeSet, Effect, FinishImage, checked_effect
from iad_cli.engine.job_audit import among_untouched
from iad_cli.engine.job_state import JobState
from iad_cli.engine.log import AuditPlan, Entry, Step
from iad_cli.engine.question import SKIP, Answer, Question
from iad_cli.engine.question_type import QuestionType
from iad_cli.engine.times import Profile, Times

Status = dict[str, Any]
SIMULATED = 1
"""The simulated annotator's number."""


@dataclass(frozen=True)
class Items:
    """What a job asks about: N whole images, image-class pairs or objects.

    Attributes:
        image: (N,) Each item's index into `images`.
        label: (N,) Each item's index into `classes`, or `NONE` for a whole image.
    """

    images: Images
    classes: list[str]
    image: Ints
    label: Ints

    def __len__(self) -> int:
        return len(self.image)

    def name(self, item: int) -> str:
        return self.images.names[self.image[item]]

    def size(self, item: int) -> Floats:
        return self.images.sizes[self.image[item]]


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    seconds_left: float | None


class Job(ABC):
    """The base of the three kinds of job.

    Attributes:
        unit: What its items are called.
        whole_images: Whether an item is an image, in which people choose classes and edit boxes.
        has_masks: Whether its results are masks.
        needs_submission: Whether answers count only once their task is submitted.
        sources: What the review page can filter its annotations by.
        threshold: The IoU at which a box or a mask is right.
        held: A function that tells which items are in somebody's task.
        is_live: Whether people work without waiting for it to learn, and are timed.
        report: A function that receives what learning is doing, and may catch up with the log.
    """

    unit: ClassVar[str]
    whole_images: ClassVar[bool] = False
    has_masks: ClassVar[bool] = False
    needs_submission: ClassVar[bool] = False
    sources: ClassVar[tuple[str, ...]]

    def __init__(self, items: Items, threshold: float, times: Times) -> None:
        self.items, self.threshold, self.given_times = items, threshold, times
        self.state = JobState(len(items))
        self.held: Callable[[], Bools] = lambda: np.zeros(len(items), dtype=bool)
        self.report: Callable[[str], None] = lambda activity: None
        self.is_live = False

    # Questions

    @cached_property
    @abstractmethod
    def question_types(self) -> Mapping[str, QuestionType]:
        """The question types by kind. Status and export never look them up, so need no plug-in."""

    @abstractmethod
    def choose(self, states: Sequence[ItemState], profile: Profile) -> list[Question]:
        """Return the agent's next question about each item, in any order. A grid has several."""

    @abstractmethod
    def batch(self) -> Ints:
        """Return the items that a simulated annotator finishes before the job learns again."""

    @property
    def group(self) -> Ints:
        """A number for each item. A task holds items of only one."""
        return self.items.label

    @property
    def order(self) -> Ints:
        """The order in which items are handed out."""
        return self._by_group

    @cached_property
    def _by_group(self) -> Ints:
        return np.lexsort((self.items.label, self.group))

    def pending(self) -> Bools:
        """Tell which items await a question now."""
        return ~(self.state.annotations.finished | self.state.reserved())

    @property
    def is_done(self) -> bool:
        """Whether no question is left, and learning will bring none."""
        return not self.pending().any()

    def untouched(self) -> Bools:
        """Tell which items nobody holds or has begun, and no audit has frozen."""
        untouched = ~(self.held() | self.state.annotations.begun)
        for audit in self.state.audits:
            untouched[audit.items] = False
        return untouched

    def is_audited(self, item: int) -> bool:
        """Tell whether an audit needs an answer about each of an item's proposals as it is."""
        return bool(self.state.audit_of(item))

    def can_hide(self, item: int) -> bool:
        """Tell whether a proposal may be left out, to see if its object is then found."""
        return not self.state.audit_of(item)

    def grid_size(self, state: ItemState, profile: Profile) -> int:
        """Return how many items, from this one on, are ready to share a grid. 1 means no grid."""
        return 1

    def ask(self, states: Sequence[ItemState], profile: Profile) -> list[Question]:
        """Return a question about each item: an open audit's, or else the agent's."""
        audit, asked, free = self.state.open_audit, [], []
        for state in states:
            proposal = audit and audit.awaited(state.item)
            if proposal and not any(each.shows(proposal) for each in state.annotations):
                asked.append(self.verification(state, proposal))
            else:
                free.append(state)
        return asked + (self.choose(free, profile) if free else [])

    def verification(self, state: ItemState, proposal: Proposal) -> Question:
        """Return the yes-or-no question about a proposal."""
        return Question("verify", state.item, (proposal,))

    def boxed(self, state: ItemState, question: Question) -> list[Annotation]:
        """Return the boxes that are shown beside a question."""
        return state.boxes

    def next_questions(self, items: Ints) -> list[Question]:
        """Return a question about each of the items that awaits one."""
        self.settle()
        items = items[self.pending()[items]]
        states = {item: self.state.annotations.state(item) for item in items.tolist()}
        return [
            replace(q, boxed=tuple(box for i in q.items for box in self.boxed(states[i], q)))
            for q in self.ask(list(states.values()), self.profile)
        ]

    # Answers

    def answers(self, question: Question) -> tuple[str, ...]:
        return *self.question_types[question.kind].answers, SKIP

    def offered(self, question: Question, profile: Profile) -> tuple[str, ...]:
        """Return those of the `answers` that are offered to one annotator."""
        return self.answers(question)

    def effects(self, question: Question, answer: Answer) -> list[Effect]:
        if answer.value not in (valid := self.answers(question)):
            raise IadError(
                f"The answers to a question of kind {question.kind} are: {', '.join(valid)}."
            )
        if answer.value == SKIP:
            return [FinishImage("skipped")]
        effects = self.question_types[question.kind].effects(question, answer)
        if not isinstance(effects, Iterable):
            raise IadError(f"The effects of {question.kind} must be a list, not {effects!r}.")
        effects = list(map(checked_effect, effects) if self.whole_images else effects)
        if question.is_last and not any(isinstance(each, FinishImage) for each in effects):
            effects.append(FinishImage())
        return effects

    def step(
        self,
        state: ItemState,
        question: Question,
        answer: Answer,
        changes: ChangeSet,
        effects: Sequence[Effect] | None = None,
    ) -> Step:
        """Return the log's entry for an answer. Its `effects` are added to any `changes`."""
        made = self.effects(question, answer) if effects is None else effects
        self.add_changes(question, made, state, changes)
        if effects is None and all(each.is_idle for each in changes.changes):
            raise IadError(
                f"The answer {answer.value} to a question of kind {question.kind} has no effect,"
                " so the question would be asked for ever."
            )
        changes.charge(answer.seconds)
        for each in (change.after for change in changes.changes if change.after):
            if each.box and not (0 <= each.label < len(self.items.classes) or self.has_masks):
                raise IadError(
                    f"A box needs the index of a class, and there is no class {each.label}."
                )
        kind = self.question_types[question.kind]
        action = SKIP if answer.value == SKIP else kind.activity(answer)
        asked = replace(question, boxed=())
        return self.step_of(action, changes, seconds=answer.seconds, question=asked, answer=answer)

    def add_changes(
        self, question: Question, effects: Sequence[Effect], state: ItemState, changes: ChangeSet
    ) -> None:
        changes.apply(
            effects, state, int(self.items.label[state.item]) if state.item >= 0 else NONE
        )

    def step_of(self, action: str, changes: ChangeSet, **fields: Any) -> Step:
        next_id = self.state.annotations.size
        return Step(action, changes.annotator, changes.changes, next_id, **fields)

    def record(self, question: Question, answer: Answer) -> Step:
        """Apply a simulated annotator's answer."""
        annotations = self.state.annotations
        changes = ChangeSet(annotations, SIMULATED)
        self.apply(step := self.step(annotations.state(question.item), question, answer, changes))
        return step

    def apply(self, entry: Entry) -> None:
        """Apply an entry that no stored log holds."""
        entry.number = self.state.summary.applied + 1
        self.state.apply(entry)

    # Audits and learning

    @property
    def proposed_audit(self) -> AuditPlan | None:
        return None

    def audit_answers(self) -> list[tuple[int, bool]]:
        """Return the id and the verdict of each annotation that auto-accepting rests on."""
        standing = (each for each in self.state.audits if not each.is_withdrawn)
        passed = (each for each in standing if each.certificate and each.certificate.passed)
        return [answer for each in passed for answer in each.stored.answers.values()]

    @abstractmethod
    def auto_accept(self) -> Entry | None:
        """Return the entry that brings the auto-accepted results up to date, if one is due."""

    def due(self) -> Entry | None:
        """Return the next entry that the job makes by itself: auto-accepting, or an audit."""
        if step := self.auto_accept():
            return step
        plan = self.proposed_audit
        if plan is None or any(audit.plan.batch == plan.batch for audit in self.state.audits):
            return None
        return among_untouched(plan, self.untouched())

    def settle(self) -> None:
        while entry := self.due():
            self.apply(entry)

    def learn(self) -> None:
        """Do all the learning that is due."""
        while self.learn_step():
            pass

    def learn_step(self) -> bool:
        """Do the most urgent piece of learning, and tell whether there was any."""
        return False

    def prepare_step(self) -> bool:
        """Do a piece of work that is not urgent, and tell whether there was any."""
        return False

    @property
    def wants_learner(self) -> bool:
        return False

    def load_learnt(self) -> None:
        """Read what another process has learnt since. A thread may call this."""
        return

    def make_ready(self) -> None:
        """Do what is slow, or may fail, before the first question."""
        _ = self.question_types

    @property
    def times(self) -> Times:
        """The given times or, with people at work, the whole team's measured ones."""
        return (
            self.state.summary.time.fitted(self.given_times) if self.is_live else self.given_times
        )

    @property
    def profile(self) -> Profile:
        """The profile of an annotator of whom nothing more is known."""
        return Profile(self.times)

    # Results

    def progress(self) -> Progress:
        done, total = self.state.annotations.finished_count, len(self.items)
        left = (total - done) * self.state.summary.time.total / done if done else None
        return Progress(done, total, left)

    def view(self, state: ItemState, question: Question) -> dict[str, Any]:
        """Return the fields that a page gets with a question, beside those of every job."""
        return {}

    def mask(self, shown: Proposal) -> str:
        """Return the run-length encoding of a proposal, if it is a mask."""
        return ""

    @abstractmethod
    def disagreement(self, rows: Rows) -> Floats:
        """Return how much the detector disagrees with annotations, from 0 to 1."""

    @abstractmethod
    def result_images(self) -> tuple[Ints, list[str]]:
        """Return the images that an export holds, and phrases on what it lacks."""

    @abstractmethod
    def describe_certificate(self) -> str | None:
        """Say what is known of the results that nobody has seen."""

    @abstractmethod
    def status(self, most: int | None) -> Status:
        """Return the job's part of the status, with at `most` this many entries in a list."""

    @abstractmethod
    def describe_results(self, status: Status) -> list[str]:
        """Return the status in sentences. Annotators see the first."""
