"""Planting checks in ordinary questions: a proposal is spoilt, or hidden.

They come thick until the test has cleared somebody, and then take their share of the time.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace as replace_fields

import numpy as np
from msgspec import field
from msgspec.structs import asdict, replace

from iad_cli.campaign.log.events import CheckKind
from iad_cli.campaign.log.team import Task
from iad_cli.campaign.quality.marks import agree
from iad_cli.campaign.quality.records import KINDS, Records
from iad_cli.campaign.quality.spoiling import spoil_box, spoil_mask
from iad_cli.core.masks import mask_box
from iad_cli.engine.annotations import NONE, ItemState, Proposal
from iad_cli.engine.image_state import corners
from iad_cli.engine.question import Question
from iad_cli.engine.times import Profile

SPOILT: dict[str, CheckKind] = {"verify": "verify", "mask": "verify", "review": "review"}
"""The kind of check in each kind of question that takes one."""
THICK = 0.25
"""The share of the proposals that is spoilt, and that is hidden, for somebody not yet cleared.
It is twice as high in a repeat, and under suspicion."""
RENAMED = 0.2
"""The share of the spoilt boxes that get a wrong class, where people choose classes."""


class CheckedQuestion(Question, frozen=True, omit_defaults=True):
    """A question with what no page is told.

    Attributes:
        originals: The proposal that each spoilt one was made from, by its place.
        hidden: The proposals that are hidden from now on, each with its position in the task.
        replaces: The id of a drawn box that is not shown, and goes if the proposal is accepted.
    """

    originals: dict[int, Proposal] = field(default_factory=dict)
    hidden: tuple[tuple[int, Proposal], ...] = ()
    replaces: int = 0

    @classmethod
    def of(cls, question: Question) -> "CheckedQuestion":
        return cls(**asdict(question))

    @property
    def unspoilt(self) -> Question:
        shown = tuple(self.originals.get(*each) for each in enumerate(self.proposals))
        return Question(self.kind, self.item, shown, self.is_last, self.data)


def position_of(task: Task, shown: Proposal) -> int:
    """Return the position of a proposal of the task's current question."""
    found = task.position if shown.item in (NONE, task.item) else task.find(shown.item)
    assert found is not None
    return found


def still_hidden(task: Task, position: int, new: Sequence[tuple[int, Proposal]]) -> list[Proposal]:
    """Return the hidden proposals of a position, with the `new` ones, that have no outcome yet."""
    checks = task.checks(position)
    judged = [each.original for each in checks if each.kind == "overlook"]
    hidden = [c.original for c in checks if c.kind == "hide" and c.original not in judged]
    return hidden + [each for at, each in new if at == position]


def without_grids(profile: Profile, records: Records, annotator: int) -> Profile:
    """Show masks singly until somebody is cleared, as only there can a check be edited."""
    if not (records.job.has_masks and records.spec.settings.campaign.check_share):
        return profile
    found = records.evidence(annotator)
    is_cleared = found["verify"].is_cleared and found["draw"].level <= 0
    return profile if is_cleared else replace_fields(profile, dropped=("review",))


class Planter:
    """Plants the checks of one annotator's next question."""

    def __init__(self, records: Records, annotator: int, generator: np.random.Generator) -> None:
        self.records, self.job, self.annotator = records, records.job, annotator
        self.generator, self.person = generator, records.team.person(annotator)
        assert self.person.task
        self.task, self.settings = self.person.task, records.spec.settings
        self._hidden: list[tuple[int, Proposal]] = []

    def state(self, position: int) -> ItemState:
        """Return a position's annotations, with the objects on which nothing may be proposed."""
        state = self.task.state(self.job.state.annotations, position)
        hidden = still_hidden(self.task, position, self._hidden)
        return replace_fields(state, hidden=tuple(each.box for each in hidden))

    def plant(self, ask: Callable[[], Question]) -> CheckedQuestion:
        """Return the question that `ask` gives from the `state`s, with any checks in it."""
        if confirmation := self._confirmation():
            return confirmation
        question = ask()
        if self.job.whole_images and (places := self._pick(question, "hide", "overlook", "draw")):
            shown = (question.proposals[place] for place in places)
            self._hidden = [(position_of(self.task, p), replace(p, item=NONE)) for p in shown]
            question = ask()
        proposals, originals = list(question.proposals), {}
        for place in self._pick(question, *[SPOILT.get(question.kind, "")] * 2):
            if spoilt := self._spoil(question, place):
                originals[place], proposals[place] = proposals[place], spoilt
        planted = {"originals": originals, "hidden": tuple(self._hidden)}
        return replace(CheckedQuestion.of(question), proposals=tuple(proposals), **planted)

    def _confirmation(self) -> CheckedQuestion | None:
        """Ask about the original of a check, unless a box agrees and no audit awaits it.

        The job asks about an existing label itself, until that is answered.
        """
        state, threshold = self.state(self.task.position), self.job.threshold
        for check in self.task.checks(self.task.position):
            shown = check.original
            is_label = self.job.whole_images and shown.candidate != NONE and not state.layer
            is_judged = is_label or any(each.shows(shown) for each in state.annotations)
            is_boxed = any(agree(each.proposal, shown, threshold) for each in state.boxes)
            is_awaited = check.drawn and self.job.is_audited(state.item) and not state.layer
            is_open = (check.failed or check.kind in SPOILT) and not is_boxed
            if (is_open or is_awaited) and not is_judged:
                question = CheckedQuestion.of(self.job.verification(state, shown))
                is_last = question.is_last or self._is_one_question(self.task.position)
                return replace(question, is_last=is_last, replaces=check.drawn)
        return None

    def _pick(self, question: Question, kind: str, *rules: str) -> list[int]:
        """Return the places of the proposals to plant one kind of check in, for some `rules`."""
        share, record = self.settings.campaign.check_share, self.records.of(self.annotator)
        if not share or question.kind not in SPOILT:
            return []
        places = self.generator.permutation(len(question.proposals)).tolist()
        evidence, is_repeat = (
            self.records.evidence(self.annotator),
            self.task.position in self.task.repeats,
        )
        share /= KINDS if self.job.whole_images else 2
        is_suspect = any(evidence[rule].level > 0 for rule in (*rules, "draw"))  # any may be edited
        if is_suspect or not all(evidence[rule].is_cleared for rule in rules):
            rate = THICK * (2 if is_repeat or is_suspect else 1)
            count = self.generator.binomial(len(places), rate)
        else:
            usual = self.job.given_times.verify_seconds
            is_due = record.spending(kind).is_due(share, self.person.time.total, usual)
            count = is_due and self.generator.random() < 0.4
        chosen, images = list[int](), {record.last_image}
        for place in places if count else ():
            position = position_of(self.task, shown := question.proposals[place])
            image = self.job.items.image[self.task.items[position]]
            # Errors cluster in an image, so its pairs or masks are no independent trials.
            if self._takes(position, shown, kind) and (
                self.job.whole_images or image not in images
            ):
                chosen.append(place)
                images.add(image)
        earlier = sum(each.kind == kind for each in self.task.checks(self.task.position))
        return chosen[: max(min(count, self.settings.controls.per_task - earlier), 0)]

    def _takes(self, position: int, shown: Proposal, kind: str) -> bool:
        """Tell whether a proposal can take a check. An image that is timed with a method cannot."""
        checks, item = self.task.checks(position), self.task.items[position]
        is_used = any(c.original.box == shown.box or not self.job.whole_images for c in checks)
        must_show = kind == "hide" and not self.job.can_hide(item)
        return not (is_used or must_show or position in self.task.methods)

    def _spoil(self, question: Question, place: int) -> Proposal | None:
        job, shown = self.job, question.proposals[place]
        state, classes = self.state(position_of(self.task, shown)), len(job.items.classes)
        rules = job.items.size(state.item), job.threshold, self.generator
        if job.has_masks:
            if not (mask := spoil_mask(job.mask(shown), [], *rules)):
                return None
            return replace(shown, box=tuple(mask_box(mask, rules[0]).tolist()), mask=mask)
        may_rename = job.whole_images and classes > 1 and not question.is_grid
        if may_rename and self.generator.random() < RENAMED:
            return replace(
                shown, label=int(shown.label + self.generator.integers(1, classes)) % classes
            )
        beside = [each.box for each in question.proposals if each.item == shown.item]
        others = np.r_[corners(state.boxes), np.array([*beside, *state.hidden])]
        box = spoil_box(np.array(shown.box, dtype=float), others, *rules)
        return None if box is None else replace(shown, box=tuple(box.tolist()))

    def _is_one_question(self, position: int) -> bool:
        return position in self.task.repeats and not self.job.whole_images
