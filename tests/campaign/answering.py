"""Answering a dispatcher's questions, with no server in between."""

from iad_cli.campaign.queue.replies import Reply


def give(dispatcher, answer, box=None, seconds=1, annotator=1, name=None):
    question = dispatcher.next(annotator)
    dispatcher.answer(annotator, question["id"], Reply(answer, box, seconds, name))
    return dispatcher.next(annotator)


def work(dispatcher, simulated, until=lambda question: False, annotator=1):
    """Have a simulated annotator answer, and return the questions."""
    asked, question = [], dispatcher.next(annotator)
    while question["kind"] not in ("wait", "done", "stopped") and not until(question):
        asked.append(question)
        sent = simulated(question)
        fields = sent["answer"], sent.get("box"), sent["seconds"], annotator, sent.get("class")
        question = give(dispatcher, *fields)
    return asked
