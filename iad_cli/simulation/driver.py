"""The simulator's loop, which drives a job with a simulated annotator."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from iad_cli.core.arrays import Ints
from iad_cli.core.errors import IadError
from iad_cli.engine.annotations import KEPT
from iad_cli.engine.job import Job
from iad_cli.engine.log import Step
from iad_cli.engine.question import Answer, Question
from iad_cli.engine.question_type import QuestionType

MAX_IDLE_TURNS = 2000


class Person(Protocol):
    def answer(
        self, questions: Sequence[Question], types: Mapping[str, QuestionType]
    ) -> list[Answer]:
        """Answer one turn's questions, each of which is about another item."""


def batches(job: Job) -> Iterator[Ints]:
    """Let a job learn and yield its next batch, until it is done. Each must be annotated."""
    while not job.is_done:
        job.learn()
        yield job.batch()
        job.settle()


def annotate(job: Job, person: Person, items: Ints) -> list[Step]:
    """Ask about some items until none of them awaits a question. Return the answers' steps."""
    annotations, most, idle, steps = job.state.annotations, 0, 0, []
    while turn := take_turn(job, person, items):
        steps += turn
        done = annotations.finished_count + int(annotations.in_result(*KEPT).sum())
        most, idle = max(most, done), 0 if done > most else idle + 1
        if idle == MAX_IDLE_TURNS:
            raise IadError(
                f"{idle:,} questions in a row have added no box and finished nothing. Does a"
                " question type offer a question again after its answer?"
            )
    return steps


def take_turn(job: Job, person: Person, items: Ints) -> list[Step]:
    """Ask one question about each of the items that awaits one. Return the answers' steps."""
    questions = job.next_questions(items)
    answers = person.answer(questions, job.question_types) if questions else []
    return [job.record(*pair) for pair in zip(questions, answers, strict=True)]
