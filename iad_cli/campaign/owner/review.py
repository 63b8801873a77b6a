"""What the review page is shown: the gallery's cards, an image's work, and the steps so far."""

from typing import Any

import numpy as np

from iad_cli.campaign.campaign import Campaign
from iad_cli.campaign.events import Answer
from iad_cli.campaign.events import Review as Step
from iad_cli.campaign.job import BOXES, MASKS, OBJECTS
from iad_cli.campaign.owner.gallery import PAGE, Gallery, Query
from iad_cli.campaign.views import outline_of

View = dict[str, Any]
MOST_STEPS = 30
_DONE = {"approve": "Approved", "send back": "Sent back", "leave out": "Left out"}
_SOURCES = {
    OBJECTS: ("drawn", "verified", "relabelled", "mended", "unasked", "empty", "skipped"),
    BOXES: ("drawn", "verified", "mended", "unasked", "absent", "empty", "skipped"),
    MASKS: ("verified", "propagated", "mended", "unasked"),
}


class Review:
    def __init__(self, campaign: Campaign) -> None:
        self.campaign, self.work, self.job = campaign, campaign.work, campaign.job
        self.gallery, self.sources = Gallery(campaign), _SOURCES[self.job.kind]
        self._by_image = np.argsort(self.job.items.image, kind="stable")
        self._images = self.job.items.image[self._by_image]

    def items_of(self, image: int) -> list[int]:
        start, stop = self._images.searchsorted([image, image + 1])
        return list(self._by_image[start:stop].tolist())

    def find(self, query: Query) -> View:
        """Return a page of cards. That of a single result holds it alone."""
        count, rows = self.gallery.find(query)
        names, cards = self.campaign.names(), []
        for row in rows:
            is_one = not query.whole and row["number"]
            image = self._describe(
                int(self.job.items.image[row["item"]]),
                names,
                row["item"] if is_one else None,
                row["number"],
            )
            about = {"class": self.job.classes[row["label"]] if row["label"] >= 0 else None}
            cards.append(
                row | image | about | {"annotator": names[row["annotator"]], "is_one": bool(is_one)}
            )
        return {"count": count, "pages": -(-count // PAGE), "cards": cards}

    def show(self, image: int) -> View:
        """Return an image with its results, and what is left to do in it."""
        self.gallery.refresh()
        annotations, items = self.campaign.annotations, self.items_of(image)
        return self._describe(image, self.campaign.names()) | {
            "answered": [item for item in items if annotations.begun[item]],
            "open": int(np.count_nonzero(self.work.pending()[items] | annotations.reserved[items])),
            "withdrawn": sum(audit.is_withdrawn for audit in annotations.audits),
        }

    def steps(self, before: int | None) -> list[View]:
        """Return the latest steps, or those `before` a number."""
        steps = self.campaign.state.steps
        undone = {step.undoes for step in steps.values()}
        numbers = [n for n in reversed(steps) if before is None or n < before][:MOST_STEPS]
        return [{"number": n, "text": self._tell(steps[n]), "undone": n in undone} for n in numbers]

    def _describe(
        self, image: int, names: dict[int, str], only: int | None = None, number: int = 0
    ) -> View:
        images, results = self.job.items.images, []
        for item in self.items_of(image) if only is None else [only]:
            for each in self.work.results(item):
                if only is not None and each.number != number:
                    continue
                label = each.label if self.job.kind == OBJECTS else self.job.items.label[item]
                mask = self.work.mask(item)
                rings = mask and outline_of(mask, images.sizes[image].tolist())
                results.append(
                    {
                        "item": item,
                        "id": each.number,
                        "box": each.box,
                        "outline": rings,
                        "name": self.job.classes[label or 0],
                        "source": each.source,
                        "annotator": names[each.annotator],
                    }
                )
        return {
            "index": image,
            "image": images.names[image],
            "size": images.sizes[image].tolist(),
            "results": results,
        }

    def _tell(self, step: Step) -> str:
        entries, items = self.campaign.annotations.entries, self.job.items
        changed = [entries[number] for number in (*step.out, *step.back)]
        first = step.entry or next(iter(changed), None)
        place = items.images.names[items.image[first.item]] if first else "nothing"
        if step.action == "redo" and first:
            answers = sum(
                isinstance(each, Answer) and each.annotator == first.annotator for each in changed
            )
            text = f"Took out {answers:,} answers of {self.campaign.names()[first.annotator]}."
        elif step.action == "undo":
            text = (
                f"Undid step {step.undoes}: {len(step.back):,} entries came back, and"
                f" {len(step.out):,} went."
            )
        elif step.action == "mend" and step.entry:
            text = f"{'Mended' if step.entry.box else 'Deleted'} something in {place}."
        else:
            text = f"{_DONE[step.action]} {place}."
        return text + " That withdrew a certificate." * bool(step.withdrawn)
