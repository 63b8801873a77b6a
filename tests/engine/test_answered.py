from dataclasses import replace

import numpy as np

from iad_cli.engine.dialogs.answered import AnsweredProposals
from iad_cli.engine.dialogs.questions import ACCEPT, DRAW, VERIFY, Transcript
from tests.generated import series_of

LEFT, NEAR_MISS, RIGHT = [10.0, 10, 40, 40], [10.0, 10, 70, 40], [60.0, 10, 90, 40]
SERIES = replace(
    series_of([[7, 6, 5, 4], [3, 2], [1], [9]]),
    boxes=np.array([RIGHT, NEAR_MISS, LEFT, NEAR_MISS, RIGHT, RIGHT, RIGHT, LEFT]),
)
ACTIONS = np.array([DRAW, VERIFY, DRAW, DRAW, ACCEPT])
TRANSCRIPT = Transcript(
    dialog=np.array([0, 1, 2, 1, 3]),
    action=ACTIONS,
    proposal=np.array([0, 4, 6, 5, 7]),
    accepted=ACTIONS == ACCEPT,
    drawn=ACTIONS == DRAW,
    boxes=np.array([LEFT, RIGHT, LEFT, LEFT, LEFT]),
    seconds=np.ones(5),
)


def test_a_proposal_elsewhere_has_no_answer_unless_it_was_asked():
    known = AnsweredProposals.from_dialogs(SERIES, np.arange(4), TRANSCRIPT, 0.7).known()
    assert known.series.rows.tolist() == [1, 2, 4]  # and an auto-accepted box teaches nothing
    assert known.accepted.tolist() == [False, True, False]
    assert (known.image.tolist(), known.turn.tolist()) == ([0, 1], [-1, -1, 0])


def test_without_alpha_only_the_questions_have_answers():
    known = AnsweredProposals.from_dialogs(SERIES, np.arange(4), TRANSCRIPT, None).known()
    assert known.series.rows.tolist() == [4]
