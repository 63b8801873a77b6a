"""The dispatcher hands annotators their next question, and takes their answers."""

from itertools import islice
from typing import Any

import msgspec
from msgspec.structs import replace

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.images.watch import ImageWatch
from iad_cli.campaign.log.events import Checked, Release
from iad_cli.campaign.log.learner_report import read_report
from iad_cli.campaign.log.team import Member, Task
from iad_cli.campaign.quality.outcomes import resolve
from iad_cli.campaign.quality.planting import CheckedQuestion, Planter, without_grids
from iad_cli.campaign.queue.leases import Leases
from iad_cli.campaign.queue.replies import Reply, StaleError, answers_to, to_answer
from iad_cli.campaign.queue.views import (
    View,
    control_question,
    preloads,
    show_question,
    show_result,
)
from iad_cli.core.errors import IadError
from iad_cli.engine.effects import ChangeSet
from iad_cli.engine.log import Entry, Step
from iad_cli.engine.question import SKIP, Question
from iad_cli.engine.times import Profile
from iad_cli.jobs.objects.job import ObjectJob
from iad_cli.storage.files import digest

MAX_HISTORY = 200
"""A page lists this many of the items that were finished last."""


class Dispatcher:
    def __init__(self, campaign: OpenCampaign, watch: ImageWatch | None = None) -> None:
        """Without a `watch`, every picture is taken to be there."""
        self.campaign, self.job, self.team = campaign, campaign.job, campaign.team
        campaign.settle()
        self.watch, self.leases = watch, Leases(campaign, watch)
        self._shown = {
            annotator: (turn, msgspec.json.decode(text, type=CheckedQuestion))
            for annotator, turn, text in campaign.store.shown()
        }

    def next(self, annotator: int) -> View:
        """Return the annotator's question. It stays the same until it is answered."""
        self.leases.renew(annotator)
        person, (question, kind, id) = self.team.person(annotator), self._current(annotator)
        task, awaits_masks = person.task, not question and self.campaign.awaits_masks
        view: View = {
            "id": id,
            "kind": kind,
            "answers": ["yes"] * (kind == "submit"),
            "progress": vars(self.job.progress()),
            "unit": self.job.unit,
            "history": list(islice(reversed(task.ended), MAX_HISTORY)) if task else [],
            "pictures": f"pictures/{task.number}" if task else None,
            "can_undo": bool(task and task.steps),
            "can_redo": bool(task and task.undone),
            "lacks_pictures": bool(self.watch and self.watch.has_faults),
            "awaits_masks": awaits_masks,
            "masks_failed": awaits_masks and read_report(self.campaign.folder).is_failing,
            "result": show_result(self.campaign, person),
        }
        if task and task.purpose != "open":
            size, left = len(task.items), len(task.upcoming)
            view["task"] = {"test": task.purpose == "test", "size": size, "done": size - left}
        if task and question:
            view |= show_question(self.campaign, task, task.position, question) | {
                "answers": answers_to(self.campaign, question, self._profile(annotator, task)),
                "preload": preloads(self.campaign, task),
            }
            if kind == "mask":  # its picture has the outline in it
                view["picture"] += f"?question={id}"
        return view

    def answer(self, annotator: int, question_id: str, reply: Reply) -> None:
        """Record an answer, unless it is a repeat."""
        campaign = self.campaign
        if earlier := campaign.store.entry_of(question_id):
            return self._check_repeat(earlier, reply)
        task, (question, kind, id) = self.team.person(annotator).task, self._current(annotator)
        if task is None or question_id != id:
            raise StaleError("This question is no longer yours, so its answer was not taken.")
        entries: list[Entry]
        if question and reply.answer == SKIP and self.watch and not self.watch.can_read(task.item):
            entries = [Release(annotator, task.position)]
        elif question:
            state = task.state(campaign.annotations, task.position)
            answer = to_answer(campaign, question, reply)
            effects, checks = resolve(self.job, task, state, question, answer)
            changes = ChangeSet(campaign.annotations, annotator)
            step = self.job.step(state, question, answer, changes, effects)
            method, actions = task.methods.get(task.position, ""), self._actions(step)
            entries = [Checked(annotator, checks)] if checks else []
            entries.append(replace(step, position=task.position, actions=actions, method=method))
        elif (kind, reply.answer) == ("submit", "yes"):
            entries = self.leases.submission(annotator)
        else:
            valid = "yes" if kind == "submit" else "none"
            raise IadError(f"The answers to a question of kind {kind} are: {valid}.")
        return campaign.record(*entries, request=question_id)

    def preview(self, annotator: int, question_id: str, data: Any) -> Any:
        """Return what the machine shows in reply to a part of an answer, such as a click."""
        question, task = self.current(annotator, question_id), self.team.person(annotator).task
        if not (task and isinstance(self.job, ObjectJob) and question.item >= 0):
            raise IadError(f"A question of kind {question.kind} has no preview.")
        state = task.state(self.campaign.annotations, task.position)
        image = self.job.image_state(state, self._profile(annotator, task))
        return self.job.preview(question, data, image)

    def current(self, annotator: int, question_id: str) -> CheckedQuestion:
        """Return the question with this id, if it is the annotator's."""
        question, _, id = self._current(annotator)
        if not question or question_id != id:
            raise StaleError("This question is no longer yours.")
        return question

    def pictured(self, annotator: int, number: int, position: int) -> int | None:
        """Return the item of a picture's address, if it is of the annotator's tasks."""
        person = self.team.person(annotator)
        for task in (person.task, person.closed):
            if task and task.number == number and 0 <= position < len(task.items):
                return task.items[position]
        return None

    def _current(self, annotator: int) -> tuple[CheckedQuestion | None, str, str]:
        """Return the annotator's question if there is one, its kind, and its id."""
        person = self.team.person(annotator)
        question = self._question(annotator, person)
        kind = question.kind if question else self._pause(person)
        # Nothing in the id tells a check from any other question.
        secret = self.campaign.store.owner_token()
        about = annotator, person.turn, kind, repr(question), len(self.job.items.classes)
        return question, kind, digest(secret, self.job.unit, *about)

    def _question(self, annotator: int, person: Member) -> CheckedQuestion | None:
        """A question that was shown stays, over a restart too, whatever was learnt since."""
        if not ((task := person.task) and task.upcoming) or self.leases.is_stalled(task):
            return None
        if task.item < 0:
            return CheckedQuestion.of(control_question(self.campaign, task.item))
        turn, shown = self._shown.get(annotator, (None, None))
        if shown and (turn, shown.item) == (person.turn, task.item) and self._holds(task, shown):
            return shown
        # After an undo, the same checks come again.
        state = task.state(self.campaign.annotations, task.position)
        about = task.number, task.position, len(state.annotations), len(task.checks(task.position))
        planter = Planter(self.campaign.records, annotator, self.campaign.generator(*about))
        question = planter.plant(lambda: self._ask(task, self._profile(annotator, task), planter))
        text = msgspec.json.encode(question).decode()
        self.campaign.store.note_shown(annotator, person.turn, text)
        self._shown[annotator] = person.turn, msgspec.json.decode(text, type=CheckedQuestion)
        return self._shown[annotator][1]

    def _ask(self, task: Task, profile: Profile, planter: Planter) -> Question:
        """Return the question about the current item. A grid takes in the task's further ones."""
        if task.position in task.repeats:
            return self.leases.repeats.question(planter.state(task.position))
        (question,) = self.job.ask([planter.state(task.position)], profile)
        if not question.is_grid:
            return question
        states = list(map(planter.state, self.leases.joinable(task)))
        return next(each for each in self.job.ask(states, profile) if each.item == task.item)

    def _holds(self, task: Task, question: Question) -> bool:
        """Tell whether all the items of a grid can still be asked about."""
        joinable = self.leases.joinable(task) if question.is_grid else [task.position]
        return {task.items[position] for position in joinable}.issuperset(question.items)

    def _profile(self, annotator: int, task: Task) -> Profile:
        profile = self.campaign.profile(annotator, task.methods.get(task.position, ""))
        return without_grids(profile, self.campaign.records, annotator)

    def _actions(self, step: Step) -> dict[str, int]:
        """Count an answer's actions, if its question is one whose times are fitted."""
        question, answer = step.question, step.answer
        assert question
        assert answer
        is_timed = self.job.whole_images and question.kind in ("verify", "complete")
        if answer.value == SKIP or not (is_timed or question.kind == "review"):
            return {}
        return dict(+self.job.question_types[question.kind].actions(question, answer))

    def _pause(self, person: Member) -> str:
        """Return the kind of question for somebody who has no item to be asked about."""
        if person.task and person.task.purpose != "open":
            return "wait" if person.task.upcoming else "submit"
        if self.campaign.is_stopped(person):
            return "stopped"
        return "done" if self.job.is_done and not self.campaign.awaits_masks else "wait"

    def _check_repeat(self, earlier: Entry, reply: Reply) -> None:
        given = SKIP if isinstance(earlier, Release) else "yes"
        is_same = reply.answer == given
        if isinstance(earlier, Step) and earlier.answer:
            first, given = earlier.answer, earlier.answer.value
            is_same = reply.answer == given
            if is_same and earlier.question and not first.mask:
                again = to_answer(self.campaign, earlier.question, reply)
                is_same = replace(again, seconds=first.seconds) == first
        if not is_same:
            raise StaleError(
                f"This question was answered already, perhaps in another tab. That answer,"
                f" '{given}', stands. Undo takes it back."
            )
