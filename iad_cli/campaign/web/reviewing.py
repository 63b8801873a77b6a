"""The routes of the owner's review."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException
from fastapi.responses import JSONResponse, RedirectResponse, Response
from pydantic import NonNegativeInt

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.queue.replies import StaleError
from iad_cli.campaign.review import steps
from iad_cli.campaign.review.cards import Review
from iad_cli.campaign.review.gallery import FILTERS, Query
from iad_cli.campaign.web.pictures import MAX_SIDE, THUMBNAIL_SIDE, Pictures
from iad_cli.campaign.web.responses import RequestId, SentBox, Window, describe_job, jpeg, render
from iad_cli.engine.log import Step


class SentStep(SentBox):
    """Without an `item`, a step is about all of its image's."""

    request: RequestId
    action: Literal["mend", "approve", "send back"]
    item: int | None = None
    target: int = 0


class SentUndo(SentBox):
    request: RequestId


def reviewing_routes(campaign: OpenCampaign, pictures: Pictures) -> APIRouter:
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

    @router.post("/images/{image}")
    async def take_step(image: Annotated[int, Depends(known_image)], sent: SentStep) -> Response:
        before = campaign.applied
        if not campaign.store.entry_of(sent.request):
            campaign.record(_step_for(review, image, sent), request=sent.request)
        made = [before + 1] * (campaign.applied > before)
        return JSONResponse(review.show(image) | {"steps": made})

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


def _step_for(review: Review, image: int, sent: SentStep) -> Step:
    items = review.items_of(image)
    if sent.item is not None:
        items = [item for item in items if item == sent.item]
    if not items or (sent.action == "mend" and len(items) > 1):
        raise StaleError("Pick a box of this image first.")
    if sent.action == "mend":
        return steps.edit(review.campaign, items[0], sent.target, sent.box, sent.name)
    return (steps.approve if sent.action == "approve" else steps.send_back)(review.job, items)
