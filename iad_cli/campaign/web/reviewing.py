"""The routes of the owner's review."""

from asyncio import to_thread
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Depends, HTTPException
from fastapi.responses import JSONResponse, RedirectResponse, Response
from pydantic import BaseModel, Field, NonNegativeInt

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.images.mask_editor import MaskEditor
from iad_cli.campaign.queue.replies import StaleError
from iad_cli.campaign.queue.views import outline_of
from iad_cli.campaign.review import steps
from iad_cli.campaign.review.cards import Review
from iad_cli.campaign.review.gallery import FILTERS, PAGE, Query
from iad_cli.campaign.review.step_text import describe_step
from iad_cli.campaign.web.annotating import SentClicks
from iad_cli.campaign.web.pictures import MAX_SIDE, THUMBNAIL_SIDE, Pictures
from iad_cli.campaign.web.responses import RequestId, SentBox, Window, describe_job, jpeg, render
from iad_cli.core.errors import IadError
from iad_cli.core.masks import encode, mask_area
from iad_cli.engine.log import Step


class Choice(BaseModel):
    """The box or mask `target`, or else an `item`, or else all the items of an image."""

    image: NonNegativeInt
    item: int | None = None
    target: int = 0


class SentMask(SentClicks):
    item: NonNegativeInt


class SentStep(SentBox, SentClicks):
    request: RequestId
    action: Literal["mend", "mask", "approve", "send back", "finish", "relabel", "delete"]
    chosen: Annotated[list[Choice], Field(min_length=1, max_length=PAGE)]


class SentUndo(SentBox):
    request: RequestId


def reviewing_routes(
    campaign: OpenCampaign, pictures: Pictures, editor: MaskEditor | None
) -> APIRouter:
    router, review, job = APIRouter(), Review(campaign), campaign.job

    async def known_image(image: NonNegativeInt) -> int:
        if image >= len(job.items.images.names):
            raise HTTPException(404)
        return image

    @router.get("/")
    async def home() -> Response:
        return RedirectResponse("status")

    @router.get("/review")
    async def page() -> Response:
        names = {key: name for key, name in campaign.names().items() if name}
        about, name = describe_job(campaign), campaign.folder.resolve().name
        return render("review.html", about=about, names=names, sources=job.sources, name=name)

    @router.get("/gallery")
    async def gallery(query: Annotated[Query, Depends()]) -> Response:
        if query.source not in (None, *FILTERS) or query.page < 0:
            raise HTTPException(404)
        return JSONResponse(review.find(query))

    @router.get("/images/{image}")
    async def show(image: Annotated[int, Depends(known_image)]) -> Response:
        return JSONResponse(review.show(image))

    async def edited_mask(item: int, sent: SentClicks) -> str:
        """Editing begins from an object's mask, or else from its first offer."""
        if not (editor and item < len(job.items)):
            raise IadError("There is no mask to edit here.")
        kept = [each.proposal for each in campaign.annotations.state(item).boxes]
        first, size = kept[0] if kept else editor.job.first_offer(item), job.items.size(item)
        start = job.mask(first) if first else encode(np.zeros(size[::-1].astype(int), bool))
        return await to_thread(editor.edit, item, start, sent.strokes) if sent.clicks else start

    @router.post("/preview")
    async def preview(sent: SentMask) -> Response:
        mask = await edited_mask(sent.item, sent)
        return JSONResponse({"outline": outline_of(mask, job.items.size(sent.item))})

    @router.post("/steps")
    async def take_step(sent: SentStep) -> Response:
        image, step = await known_image(sent.chosen[0].image), None
        if sent.action == "mask" and not campaign.store.entry_of(sent.request):
            item = _one_item(review, sent.chosen[0])
            if not mask_area(mask := await edited_mask(item, sent), job.items.size(item)):
                raise IadError("This mask is empty. Click its object, or paint it.")
            assert editor
            step = steps.set_mask(editor.job, item, mask)
        if not campaign.store.entry_of(sent.request):
            campaign.record(step or _step_for(review, sent), request=sent.request)
        made = campaign.store.entry_of(sent.request)
        assert isinstance(made, Step)
        told = {"step": made.number, "text": describe_step(campaign, made)}
        return JSONResponse(review.show(image) | told)

    @router.get("/steps")
    async def list_steps(before: int | None = None) -> Response:
        return JSONResponse(review.steps(before))

    @router.post("/steps/{number}/undo")
    async def undo(number: int, sent: SentUndo) -> Response:
        if not campaign.store.entry_of(sent.request):
            campaign.record(steps.undo(campaign, number), request=sent.request)
        return JSONResponse(review.steps(None))

    @router.get("/photos/{image}")
    async def photo(
        image: Annotated[int, Depends(known_image)], window: Window = None, small: bool = False
    ) -> Response:
        side = THUMBNAIL_SIDE if small else MAX_SIDE
        return jpeg(await pictures.photo(job.items.images, image, window, side))

    return router


def _step_for(review: Review, sent: SentStep) -> Step:
    campaign, job, first = review.campaign, review.job, sent.chosen[0]
    ids = [each.target for each in sent.chosen if each.target]
    items = [item for each in sent.chosen if not each.target for item in _items(review, each)]
    match sent.action:
        case "approve":
            return steps.approve(job, items, ids)
        case "send back":
            return steps.send_back(job, items, ids)
        case "finish":
            return steps.finish(job, _one_item(review, first))
        case "mend":
            return steps.edit(campaign, _one_item(review, first), first.target, sent.box, sent.name)
    if items:
        raise IadError(f"Choose single boxes to {sent.action}, and not whole images.")
    return (
        steps.delete(job, ids)
        if sent.action == "delete"
        else steps.relabel(campaign, ids, sent.name)
    )


def _items(review: Review, choice: Choice) -> list[int]:
    return [item for item in review.items_of(choice.image) if choice.item in (None, item)]


def _one_item(review: Review, choice: Choice) -> int:
    if len(items := _items(review, choice)) != 1:
        raise StaleError("Pick a box of this image first.")
    return items[0]
