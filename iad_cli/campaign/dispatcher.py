"""The dispatcher hands annotators their next question, and takes their answers."""

import msgspec

from iad_cli.campaign.campaign import Campaign
from iad_cli.campaign.events import Answer, Back, Box, Event, Release
from iad_cli.campaign.history import why_locked
from iad_cli.campaign.leases import Leases
from iad_cli.campaign.replies import Reply, StaleError, answers_to, says_the_same, to_answer
from iad_cli.campaign.tasks import Person, Task
from iad_cli.campaign.views import (
    View,
    control_question,
    picture_address,
    show_question,
    show_result,
)
from iad_cli.campaign.watch import ImageWatch
from iad_cli.campaign.work import Question
from iad_cli.core.errors import IadError
from iad_cli.storage.files import digest


class Dispatcher:
    def __init__(self, campaign: Campaign, watch: ImageWatch | None = None) -> None:
        """Without a `watch`, every picture is taken to be there."""
        self.campaign, self.state, self.work = campaign, campaign.state, campaign.work
        campaign.begin_due_audit()
        self.watch, self.leases = watch, Leases(campaign, watch)
        self._shown = {
            annotator: (turn, msgspec.json.decode(text, type=Question))
            for annotator, turn, text in campaign.store.shown()
        }

    def next(self, annotator: int) -> View:
        """Return the annotator's question. It stays the same until it is answered."""
        self.leases.renew(annotator)
        person, question = self.state.people[annotator], self._question(annotator)
        task, kind = person.task, question.kind if question else self._pause(person)
        view: View = {
            "id": self._id(annotator, kind, question),
            "kind": kind,
            "answers": ["yes"] * (kind == "submit"),
            "finished": len(self.campaign.annotations.order),
            "progress": vars(self.work.progress()),
            "history": len(task.history) if task else 0,
            "lacks_pictures": bool(self.watch and self.watch.has_faults),
            "result": show_result(self.work, person),
        }
        if task and task.purpose != "open":
            size, done = len(task.items), len(task.ended)
            view["task"] = {"test": task.purpose == "test", "size": size, "done": done}
        if task and question:
            position, *later = task.upcoming
            view |= show_question(self.work, task, position, question) | {
                "answers": list(answers_to(self.work, task.items[position], question.kind)),
                "preload": picture_address(task, later[0]) if later else None,
            }
        return view | {"answers": view["answers"] + ["back"] * self._can_go_back(task)}

    def answer(self, annotator: int, question_id: str, reply: Reply) -> None:
        """Record an answer, unless it is a repeat."""
        if earlier := self.campaign.store.event_of(question_id):
            return self._check_repeat(earlier, reply)
        person, question = self.state.people[annotator], self._question(annotator)
        task, kind = person.task, question.kind if question else self._pause(person)
        if task is None or question_id != self._id(annotator, kind, question):
            raise StaleError("This question is no longer yours, so its answer was not taken.")
        event: Event
        if reply.answer == "back" and self._can_go_back(task):
            event = Back(annotator)
        elif question and reply.answer == "skip" and not self._can_show(task):
            event = Release(annotator, task.position)
        elif question:
            event = to_answer(self.work, annotator, task, task.position, question, reply)
        elif (kind, reply.answer) == ("submit", "yes"):
            event = self.leases.submission(annotator)
        else:
            valid = "yes" if kind == "submit" else "none"
            raise IadError(f"The answers to a question of kind {kind} are: {valid}.")
        return self.campaign.record(event, request=question_id)

    def current_item(self, annotator: int, question_id: str) -> int:
        """Return the item that a question is about, if it is the annotator's."""
        task, question = self.state.people[annotator].task, self._question(annotator)
        if not (task and question) or question_id != self._id(annotator, question.kind, question):
            raise StaleError("This question is no longer yours.")
        return task.items[task.position]

    def pictured(self, annotator: int, number: int, position: int) -> int | None:
        """Return the item of a picture's address, if it is of the annotator's tasks."""
        person = self.state.people[annotator]
        for task in (person.task, person.closed):
            if task and task.number == number and 0 <= position < len(task.items):
                return task.items[position]
        return None

    def _question(self, annotator: int) -> Question | None:
        """A question that was shown stays, over a restart too, whatever was learnt since."""
        person = self.state.people[annotator]
        if not ((task := person.task) and task.left) or self.leases.is_stalled(task):
            return None
        if (shown := self._shown.get(annotator)) and shown[0] == person.turn:
            return shown[1]
        if (item := task.items[task.position]) < 0:
            return control_question(self.campaign.job, item)
        question = self.leases.checks.question(task) or self.work.ask(
            item, self.state.dialog(task, task.position)
        )
        if task.position in task.drawn and question.kind == "verify":
            question = Question("draw")
        text = msgspec.json.encode(question).decode()
        self.campaign.store.note_shown(annotator, person.turn, text)
        self._shown[annotator] = person.turn, question
        return question

    def _pause(self, person: Person) -> str:
        """Return the kind of question for somebody who has no item to be asked about."""
        if person.task and person.task.purpose != "open":
            return "wait" if person.task.left else "submit"
        if self.state.is_stopped(person):
            return "stopped"
        return "wait" if self.work.pending().any() else "done"

    def _id(self, annotator: int, kind: str, question: Question | None) -> str:
        box: Box | None = question.box if question else None
        return digest(annotator, self.state.people[annotator].turn, kind, box)

    def _can_show(self, task: Task) -> bool:
        return self.watch is None or self.watch.can_read(task.items[task.position])

    def _can_go_back(self, task: Task | None) -> bool:
        return bool(task and (last := task.last_answer) and not why_locked(self.work, task, last))

    def _check_repeat(self, earlier: Event, reply: Reply) -> None:
        if isinstance(earlier, Answer):
            given, is_same = earlier.answer, says_the_same(self.work, earlier, reply)
        else:
            given = {Back: "back", Release: "skip"}.get(type(earlier), "yes")
            is_same = reply.answer == given
        if not is_same:
            raise StaleError(
                f"This question was answered already, perhaps in another tab. That answer,"
                f" '{given}', stands. The history can change it."
            )
