"""A campaign's log as a table: who did what about which image, and how long it took."""

from collections import Counter, defaultdict
from typing import Any

import pandas as pd

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.engine.annotations import NOBODY, NONE
from iad_cli.engine.log import Step
from iad_cli.engine.times import PRICED_BY
from iad_cli.engine.work_time import actions_of

LOG = "log"
"""The name of this format."""
COLUMNS = (
    *("step", "time", "annotator", "image", "check", "method", "action", "kind", "answer"),
    *("seconds", "proposals", "boxes", *PRICED_BY),
)


def log_table(campaign: OpenCampaign) -> pd.DataFrame:
    """Return a row for each person's step and each item that it is about.

    A grid's seconds and actions are shared among its items, by their numbers of proposals.
    """
    names, times, rows = campaign.names(), campaign.store.timestamps(), []
    methods: dict[tuple[int, int], str] = {}
    for step in campaign.store.entries():
        if not isinstance(step, Step) or step.annotator == NOBODY:
            continue
        question, gained = step.question if step.answer else None, defaultdict[int, int](int)
        for change in step.changes:
            had, has = (bool(each and each.is_kept) for each in (change.before, change.after))
            gained[change.subject.item] += has - had
        proposals = question.proposals if question else ()
        shown = Counter(question.item if p.item == NONE else p.item for p in proposals if question)
        counted = {each.subject.item for each in step.changes if not each.subject.layer}
        # An answer about a spoilt proposal changes nothing.
        for item in question.items if question and (question.is_grid or not gained) else ():
            gained[item] += 0
        for item, boxes in gained.items():
            is_repeat = (
                step.annotator in campaign.team.repeated.get(item, ()) and item not in counted
            )
            share = shown[item] / shown.total() if shown else 1 / len(gained)
            items, row = campaign.spec.find(item)
            if step.answer and not is_repeat:
                methods[step.annotator, item] = step.method
            about: dict[str, Any] = {
                "step": step.number,
                "time": times[step.number],
                "annotator": names[step.annotator],
                "image": items.name(row),
                "check": item < 0 or is_repeat,
                "method": "" if is_repeat else methods.get((step.annotator, item), ""),
                "action": step.action,
                "kind": question.kind if question else "",
                "answer": step.answer.value if step.answer else "",
                "seconds": share * step.seconds,
                "proposals": shown[item],
                "boxes": boxes,
            }
            rows.append(about | {name: share * actions_of(step).get(name, 0) for name in PRICED_BY})
    return pd.DataFrame(rows, columns=list(COLUMNS))
