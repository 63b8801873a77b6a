"""The every-object job: an agent's questions about an image, and then drawing the rest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from iad_cli.agents.images.agent import ImageAgent, MostTimeSaved
from iad_cli.agents.images.probability import ProbabilityModel
from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.boxes import pairwise_iou
from iad_cli.core.clips import Clips
from iad_cli.core.errors import IadError
from iad_cli.core.records import Images
from iad_cli.detectors.incremental import IncrementalDetector
from iad_cli.engine.annotations import ADDED, KEPT, NONE, Annotation, ItemState, Proposal, Rows
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.image_state import ON_OBJECT, ImageState
from iad_cli.engine.job import Items, Progress, Status
from iad_cli.engine.log import AuditPlan, Entry
from iad_cli.engine.question import SKIP, Question, as_plain
from iad_cli.engine.question_type import Options, QuestionType
from iad_cli.engine.times import ErrorRates, Profile, Times
from iad_cli.jobs.boxes import BoxJob
from iad_cli.jobs.objects.batch_learner import BatchLearner
from iad_cli.jobs.objects.carrying import carry
from iad_cli.jobs.objects.disagreement import DisagreementScorer
from iad_cli.jobs.objects.existing.labels import ExistingLabels
from iad_cli.jobs.objects.learner import AHEAD, MIN_AHEAD, ObjectLearner
from iad_cli.jobs.objects.learning_detector import LearningDetector, StartingBoxes
from iad_cli.jobs.objects.model_store import ModelStore
from iad_cli.jobs.objects.unseen.delivery import Delivery
from iad_cli.jobs.objects.unseen.goal import Goal
from iad_cli.jobs.objects.unseen.planner import AuditPlanner
from iad_cli.jobs.objects.unseen.statement import describe_bounds, describe_progress
from iad_cli.questions.table import SIMPLER, find_question_types

LIKELY = 0.1
"""A candidate with this score may well be asked about."""


def whole_images(images: Images, classes: list[str]) -> Items:
    count = len(images.names)
    return Items(images, classes, np.arange(count), np.full(count, NONE))


@dataclass(frozen=True)
class ObjectParts:
    """The parts of an every-object job. Those that are functions are called on first use.

    Attributes:
        detector: A function that opens the detector that learns. Without one, the `store` has
            all the candidates.
        start: Another detector's boxes, which are candidates from the first image on.
        precision: The precision that an audit must certify for boxes to be auto-accepted.
        baselines: The agent and the questions of each method that the job's own is compared with.
        goal: When the remaining images may go unseen.
        existing: The labels that the job starts from, which its log begins with.
        clips: The frames, whose boxes are carried to their neighbours.
    """

    agent: Callable[[], ImageAgent] = MostTimeSaved
    questions: Sequence[str] = ("verify", "draw")
    detector: Callable[[], IncrementalDetector] | None = None
    start: Callable[[], StartingBoxes | None] = lambda: None
    store: ModelStore = field(default_factory=ModelStore)
    precision: float | None = None
    seed: int = 0
    errors: ErrorRates = field(default_factory=ErrorRates)
    baselines: Mapping[str, tuple[ImageAgent, Sequence[str]]] = field(default_factory=dict)
    goal: Goal = field(default_factory=Goal)
    existing: ExistingLabels = field(default_factory=ExistingLabels)
    clips: Clips | None = None


class ObjectJob(BoxJob):
    """Boxes every object of some images, which are handed out in `image_order`."""

    unit, whole_images = "images", True
    sources = *KEPT[:-1], "empty", "skipped", "unseen"

    def __init__(
        self, items: Items, alpha: float, times: Times, image_order: Ints, parts: ObjectParts
    ) -> None:
        super().__init__(items, alpha, times)
        self.parts, self.store, self._image_order = parts, parts.store, image_order
        if parts.clips:
            self._image_order = parts.clips.coarse_to_fine(image_order)
        self.given = parts.existing.is_finished(len(items))
        self._loaded: object = None
        self.delivery = Delivery(self, parts.goal, self._likely_boxes)

    @cached_property
    def question_types(self) -> Mapping[str, QuestionType]:
        return find_question_types(self.parts.questions)

    @cached_property
    def agent(self) -> ImageAgent:
        return self.parts.agent()

    @cached_property
    def start(self) -> StartingBoxes | None:
        return self.parts.start()

    @cached_property
    def learner(self) -> ObjectLearner:
        parts = self.parts
        assert parts.detector
        detector = LearningDetector(parts.detector(), self.start, parts.seed)
        planner = AuditPlanner(self.delivery, self.store, detector, parts.seed, self._with_carried)
        rules = *self._rules, detector, planner, not (parts.clips or self.given.any())
        return ObjectLearner(self, self.store, self.agent, *rules)

    @cached_property
    def _batches(self) -> BatchLearner:
        if self.parts.detector:
            return self.learner
        return BatchLearner(self, self.store, self.agent, *self._rules)

    @property
    def _rules(self) -> tuple[Callable[[ItemState], ImageState], float | None, int, Bools]:
        return self.image_state, self.parts.precision, self.parts.seed, self.given

    @property
    def order(self) -> Ints:
        """An open audit's images go first, as others wait for it. Then come the typical ones."""
        audit, order = self.state.open_audit, self._image_order
        first = np.r_[audit.items[audit.pending()] if audit else order[:0], self.store.model.first]
        first = first[np.sort(np.unique(first, return_index=True)[1])]
        return self.delivery.in_order(np.r_[first, order[~np.isin(order, first)]])

    def pending(self) -> Bools:
        return super().pending() & self.delivery.allowed()

    def can_hide(self, item: int) -> bool:
        return super().can_hide(item) and not self.given[item]

    def next_questions(self, items: Ints) -> list[Question]:
        """Ask about one image at a time while any image may be the last."""
        self.settle()
        if self.delivery.open or self.parts.goal.has_budget:
            order = self.order
            items = order[np.isin(order, items) & self.pending()[order]][:1]
        return super().next_questions(items)

    def is_audited(self, item: int) -> bool:
        return super().is_audited(item) or self.delivery.labels(item) is not None

    def _likely_boxes(self, image: int) -> int:
        return int(np.count_nonzero(self.candidates(image).quality >= LIKELY))

    def batch(self) -> Ints:
        return self._batches.batch

    def candidates(self, image: int) -> Candidates:
        found = self.store.candidates(image)
        found = found or (self.start.of(image).merged() if self.start else Candidates.none())
        return self._with_carried(image, found)

    def _with_carried(self, image: int, found: Candidates) -> Candidates:
        if not self.parts.clips or self.given[image]:
            return found
        annotations = self.state.annotations
        carried = carry(image, self.parts.clips, annotations, annotations.fit_to_learn(self.given))
        return Candidates.join([found, carried]).merged()

    @property
    def has_candidates(self) -> bool:
        """Whether a detector proposes boxes yet."""
        return bool(self.start or self.store.model.boxes)

    @property
    def profile(self) -> Profile:
        return Profile(self.times, self.parts.errors)

    def image_state(self, state: ItemState, profile: Profile | None = None) -> ImageState:
        item, alpha, learnt = state.item, self.threshold, self.store.model.probability
        model = ProbabilityModel(**learnt) if learnt else ProbabilityModel.fit([], alpha)
        profile = profile or self.profile
        agent, _ = self.parts.baselines.get(profile.method, (self.agent, ()))
        found, previous = agent.select(self.candidates(item)), self.state.last_question.get(item)
        if state.hidden:
            overlap = pairwise_iou(found.boxes, np.array(state.hidden))
            found = found.take(overlap.max(axis=1) < ON_OBJECT)
        rules = profile.times, model, alpha, profile.errors
        return ImageState(state, self.items.size(item), found, *rules, previous)

    def preview(self, question: Question, data: Any, image: ImageState | None = None) -> Any:
        """Return what the machine shows in reply to a part of an answer."""
        image = image or self.image_state(self.state.annotations.state(question.item))
        return self.question_types[question.kind].preview(image, data)

    def offered(self, question: Question, profile: Profile) -> tuple[str, ...]:
        own = self._method(profile)[1].get(question.kind)
        return (*own.answers, SKIP) if own else self.answers(question)

    def grid_size(self, state: ItemState, profile: Profile) -> int:
        """A grid takes only images that the learner has had time to propose boxes for."""
        if "review" not in self.question_types or not self.choose([state], profile)[0].is_grid:
            return 1
        ahead = max(MIN_AHEAD, int(AHEAD * self.state.annotations.finished_count))
        return len(self.items) if self.start and not self.parts.goal else ahead

    def choose(self, states: Sequence[ItemState], profile: Profile) -> list[Question]:
        if self._loaded is not (arrays := self.store.model.agent):
            self._loaded = arrays
            if arrays:
                self.agent.load(arrays)
        agent, types = self._method(profile)
        asked = [
            self._planned(each, types, profile)
            or self._choose(agent, types, self.image_state(each, profile))
            for each in states
        ]
        return [q for k, t in types.items() for q in t.regroup([q for q in asked if q.kind == k])]

    def _planned(
        self, state: ItemState, types: Mapping[str, QuestionType], profile: Profile
    ) -> Question | None:
        """An audited image's frozen labels come before any other question about it."""
        if not (awaited := self.delivery.awaited(state)):
            return None
        kind = "review" if "review" in types else "verify"
        return Question(kind, state.item, awaited if kind == "review" else awaited[:1])

    def _method(self, profile: Profile) -> tuple[ImageAgent, Mapping[str, QuestionType]]:
        """Return the agent and the question types for one annotator."""
        if profile.method in self.parts.baselines:
            agent, names = self.parts.baselines[profile.method]
            return agent, find_question_types(names)
        if not profile.dropped:
            return self.agent, self.question_types
        names = [SIMPLER.get(n, n) if n in profile.dropped else n for n in self.parts.questions]
        return self.agent, find_question_types(dict.fromkeys(names))

    def _choose(
        self, agent: ImageAgent, types: Mapping[str, QuestionType], image: ImageState
    ) -> Question:
        question = agent.choose_question(image, Options(types.values(), image))
        if question is None:
            return Question("complete", image.state.item)
        if not isinstance(question, Question) or question.items != [image.state.item]:
            rule = "It must give None, or a question about its image."
        elif question.kind not in types:
            rule = f"The key `questions` allows only the kinds: {', '.join(types)}."
        elif question.kind == "verify" and not _is_unjudged(as_plain(question), image):
            rule = "A verification needs one box, which has not been judged before."
        else:
            return as_plain(question)
        raise IadError(f"The agent chose {question!r:.200}. {rule}")

    def verification(self, state: ItemState, proposal: Proposal) -> Question:
        return Question(
            "verify" if "verify" in self.question_types else "review", state.item, (proposal,)
        )

    def boxed(self, state: ItemState, question: Question) -> list[Annotation]:
        """An audit's box is shown among the population's others, however those are answered.

        Boxes that were adjusted are shown too, or a second box could be moved onto their object.
        """
        if not (audit := self.state.audit_of(state.item)):
            return state.boxes
        shown = (audit.plan.proposals[m] for m in np.flatnonzero(audit.items == state.item))
        others = (each for each in shown if each not in question.proposals)
        frozen = [Annotation(0, state.item, "unasked", each.box, each.label) for each in others]
        return frozen + state.having("mended")

    def view(self, state: ItemState, question: Question) -> dict[str, Any]:
        classes, boxed = self.items.classes, self.boxed(state, question)
        first_new = min((each.label for each in state.having("outdated")), default=len(classes))
        return {
            "classes": classes,
            "new_classes": [] if state.ending else classes[first_new:],
            "boxed_classes": [classes[each.label] for each in boxed],
            "boxed_sources": [each.source for each in boxed],
            "boxed_ids": [each.id or None for each in boxed],
            "editable": state.item >= 0 and not self.state.audit_of(state.item),
        }

    @property
    def proposed_audit(self) -> AuditPlan | None:
        return self.store.model.audit

    def auto_accept(self) -> Entry | None:
        delivery, model = self.delivery, self.store.model
        return super().auto_accept() or delivery.step() or delivery.begin(model.image_audit)

    def learn_step(self) -> bool:
        return self._batches.step()

    def prepare_step(self) -> bool:
        learns = bool(self.parts.detector)
        if learns and self.learner.detector.is_trained and self._scorer.step():
            return True
        if self.is_done:
            self.store.update(ended_at=self.state.summary.applied)
        return learns and self.learner.encode_next()

    @cached_property
    def _scorer(self) -> DisagreementScorer:
        def propose(image: int) -> Candidates:
            self.report("comparing finished images with the detector")
            return self.learner.detector.propose(image)

        return DisagreementScorer(self.state, self.store, propose, self.threshold)

    @property
    def wants_learner(self) -> bool:
        """Once the job is done, the detector still learns from the last boxes."""
        return not self.is_done or self.store.model.ended_at != self.state.summary.applied

    @property
    def learning_lags(self) -> bool:
        annotations, model = self.state.annotations, self.store.model
        is_behind = annotations.completed.sum() > 2 * model.images + 2
        has_missed = is_behind and annotations.in_result(*KEPT).sum() > 2 * model.boxes
        return bool(has_missed and self.parts.detector) and self.wants_learner

    def load_learnt(self) -> None:
        self.store.reload()

    def make_ready(self) -> None:
        import scipy.special  # noqa: F401

        _ = self.question_types, self.agent, self.start

    def progress(self) -> Progress:
        done, total = self.state.annotations.finished_count, len(self.items)
        if not self.state.summary.timeline:
            return Progress(done, total, None)
        left = min(self._pace() * (total - done), max(self.delivery.seconds_left, 0))
        forecast = self._forecast()
        return Progress(done, total, min(left, 3600 * forecast["hours"]) if forecast else left)

    def _pace(self) -> float:
        """Return the seconds of an image in the later half, as the first are all drawn."""
        timeline = self.state.summary.timeline
        half = len(timeline) // 2
        return (timeline[-1][0] - (timeline[half - 1][0] if half else 0)) / (len(timeline) - half)

    def _forecast(self) -> Status | None:
        """Return the hours that the target is still expected to take, with their interval."""
        if not (self.store.model.forecasts and self.pending().any()):
            return None
        left = np.array(self.store.model.forecasts[-1][1:]) - self.state.summary.time.total / 3600
        if (images := self.delivery.images_left()) is not None:
            left = images * self._pace() / 3600
        found = dict(zip(("hours", "low", "high"), left.clip(0).tolist(), strict=True))
        return found if found["hours"] else None

    def disagreement(self, rows: Rows) -> Floats:
        known = np.append(self.store.disagreement, 0)
        return np.nan_to_num(known[rows["id"].clip(max=len(known) - 1)])

    def result_images(self) -> tuple[Ints, list[str]]:
        """An image that lacks boxes would teach a detector that those objects are background."""
        is_kept, is_finished = self._is_exported(), self.state.annotations.finished
        gap = (
            f"of {len(self.items):,} images, {(~is_kept & ~is_finished).sum():,} are unfinished and"
            f" {(~is_kept & is_finished).sum():,} were skipped, and those are left out"
        )
        return np.flatnonzero(is_kept), [gap] * (not is_kept.all())

    def _is_exported(self) -> Bools:
        return self.state.annotations.ended_as("finished")

    def status(self, most: int | None) -> Status:
        model, keys = self.store.model, ("hours", "precision", "recall")
        return {
            **super().status(most),
            **self.delivery.status(),
            "unseen": int(self.state.annotations.unseen.sum()),
            "unlabelled": int(np.count_nonzero(~(self.state.annotations.finished | self.given))),
            "learnt_from_images": model.images,
            "detector_scores": [
                dict(zip(keys, p, strict=True)) for p in sorted(model.curve.values())
            ],
            "forecast": self._forecast(),
        }

    def describe_results(self, status: Status) -> list[str]:
        return super().describe_results(status) + describe_progress(status, self.threshold)

    def describe_certificate(self) -> str | None:
        found = self.delivery.status()
        if bounds := describe_bounds(found, self.threshold):
            return bounds
        said = super().describe_certificate() or ""
        if existing := self.state.annotations.in_result("existing").sum():
            return f"Nobody has checked {existing:,} existing boxes. As for the others: {said}"
        return said


def _is_unjudged(question: Question, image: ImageState) -> bool:
    shown, judged = question.proposals, (a for a in image.judged if a.source not in ADDED)
    return len(shown) == 1 and not any(each.shows(shown[0]) for each in judged)
