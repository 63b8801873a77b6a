from dataclasses import replace

from iad_cli.core.arrays import owners, ranks
from iad_cli.dialogs.plans import PLUS
from iad_cli.experiments.learning import plan_while_learning
from tests.generated import experiment


def test_of_the_scoring_folds_only_paid_answers_change_a_plan(case):
    run = experiment(*case, "plus.steps=50")
    task, series, agents = run.task, run.task.series, run.train(PLUS).agents

    def plan_with(iou):
        tampered = replace(task, annotator=replace(task.annotator, iou=iou))
        return plan_while_learning(tampered, agents, run.settings.plus)[0]

    def same(one, other):
        return (one.order == other.order).all() and (one.verifications == other.verifications).all()

    truth = task.annotator.iou
    plan, pair = plan_with(truth), owners(series.offsets)
    paid = ranks(series.offsets) < task.annotator.follow(plan, series).verifications[pair]
    scored, rows = ~task.learns_from(0)[pair], plan.rows(series)

    answers_only, flipped = truth.copy(), truth.copy()
    answers_only[rows[scored]] = ((truth[rows] >= 0.7) == paid)[scored]
    flipped[rows[scored & paid]] = truth[rows[scored & paid]] < 0.7
    assert same(plan_with(answers_only), plan)
    assert not same(plan_with(flipped), plan)
