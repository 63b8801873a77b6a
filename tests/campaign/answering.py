"""Answering a dispatcher's questions, with no server in between."""

from iad_cli.campaign.queue.replies import Reply
from scripts.trials.simulated_people import to_reply


def give(dispatcher, answer, box=None, seconds=1, annotator=1, name=None, **more):
    question = dispatcher.next(annotator)
    dispatcher.answer(annotator, question["id"], Reply(answer, box, seconds, name, **more))
    return dispatcher.next(annotator)


def work(dispatcher, simulated, until=lambda question: False, annotator=1):
    """Have a simulated annotator answer, and return the questions."""
    asked, question = [], dispatcher.next(annotator)
    while question["kind"] not in ("wait", "done", "stopped") and not until(question):
        asked.append(question)
        dispatcher.answer(annotator, question["id"], to_reply(simulated(question)))
        question = dispatcher.next(annotator)
    return asked


def sources(campaign, item):
    return [each.source for each in campaign.annotations.state(item).annotations]


def audited_box(campaign):
    """Return a box that the first audit has sampled."""
    answers = campaign.job.state.audits[0].stored.answers
    return campaign.annotations.get(min(id for id, _ in answers.values()))


def learn_all(campaign):
    """Do all that the learning process would do until further answers come."""
    campaign.catch_up()
    while campaign.job.learn_step() or campaign.job.prepare_step():
        pass
