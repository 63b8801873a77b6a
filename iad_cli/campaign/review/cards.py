"""What the review page is shown: the gallery's cards, an image's work, and the steps so far."""

import numpy as np

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.queue.views import View, outline_of
from iad_cli.campaign.review.gallery import PAGE, Query, find_cards
from iad_cli.campaign.review.step_text import describe_step
from iad_cli.engine.annotations import Annotation
from iad_cli.jobs.masks.job import NO_MASK, MaskJob

MOST_STEPS = 30


class Review:
    def __init__(self, campaign: OpenCampaign) -> None:
        self.campaign, self.job, self.annotations = campaign, campaign.job, campaign.annotations

    def items_of(self, image: int) -> list[int]:
        return list(np.flatnonzero(self.job.items.image == image).tolist())

    def find(self, query: Query) -> View:
        """Return a page of cards. That of a single result holds it alone."""
        (count, rows), items = find_cards(self.campaign, query), self.job.items
        names, cards = self.campaign.names(), []
        for row in rows:
            one = None if query.whole else self.annotations.get(row["number"])
            image = self._describe(int(items.image[row["item"]]), names, one)
            about: View = {"class": items.classes[row["label"]] if row["label"] >= 0 else None}
            if is_bare := row["source"] == NO_MASK:
                image["results"] = [self._lacking(row["item"])]
            about |= {"annotator": names[row["annotator"]], "is_one": bool(one or is_bare)}
            cards.append(row | image | about)
        return {"count": count, "pages": -(-count // PAGE), "cards": cards}

    def show(self, image: int) -> View:
        """Return an image with its results, and what is left to do in it."""
        items, state = self.items_of(image), self.job.state
        is_answered = self.annotations.begun | self.annotations.finished
        found = self._describe(image, self.campaign.names())
        bare = [item for item in items if not self.annotations.state(item).boxes]
        if self.job.has_masks:
            found["results"] += map(self._lacking, bare)
        return found | {
            "bare": bare,
            "is_skipped": self.job.whole_images
            and bool(self.annotations.ended_as("skipped")[image]),
            "answered": [item for item in items if is_answered[item]],
            "open": int(np.count_nonzero(self.job.pending()[items] | state.reserved()[items])),
            "withdrawn": sum(audit.is_withdrawn for audit in state.audits),
        }

    def steps(self, before: int | None) -> list[View]:
        """Return the latest steps, or those `before` a number."""
        steps, read = self.campaign.team.owner_steps, self.campaign.store.step
        numbers = [n for n in reversed(steps) if before is None or n < before][:MOST_STEPS]
        return [
            {"number": n, "text": describe_step(self.campaign, read(n)), "undone": steps[n]}
            for n in numbers
        ]

    def _describe(self, image: int, names: dict[int, str], only: Annotation | None = None) -> View:
        job, size = self.job, self.job.items.images.sizes[image]
        found = (
            [only]
            if only
            else [a for i in self.items_of(image) for a in self.annotations.state(i).boxes]
        )
        results = [
            {
                "item": each.item,
                "id": each.id,
                "box": each.box,
                "outline": outline_of(job.mask(each.proposal), size) if job.has_masks else None,
                "name": job.items.classes[each.label],
                "source": each.source,
                "annotator": names[each.annotator],
            }
            for each in found
        ]
        return {
            "index": image,
            "image": job.items.images.names[image],
            "size": size.tolist(),
            "results": results,
        }

    def _lacking(self, item: int) -> View:
        """Describe an object that has no mask as its box, with the `offer` to begin from."""
        job = self.job
        assert isinstance(job, MaskJob)
        first = job.first_offer(item)
        return {
            "item": item,
            "id": ~item,
            "box": job.object_box(item),
            "offer": outline_of(job.mask(first), job.items.size(item)) if first else [],
            "name": job.items.classes[job.items.label[item]],
            "source": NO_MASK,
        }
