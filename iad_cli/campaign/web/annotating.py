"""The routes of an annotator's link, and those by which somebody on loopback gets one."""

import secrets
from asyncio import to_thread
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.images.decoding import NoMemoryError
from iad_cli.campaign.images.mask_editor import MaskEditor, Stroke
from iad_cli.campaign.queue.dispatcher import Dispatcher
from iad_cli.campaign.queue.history import History
from iad_cli.campaign.queue.replies import Reply, StaleError
from iad_cli.campaign.queue.views import outline_of
from iad_cli.campaign.web.links import link
from iad_cli.campaign.web.pictures import MAX_SIDE, THUMBNAIL_SIDE, Pictures
from iad_cli.campaign.web.responses import (
    Coordinate,
    RequestId,
    SentBox,
    Window,
    describe_job,
    jpeg,
    render,
)
from iad_cli.core.errors import IadError
from iad_cli.jobs.masks.job import MaskJob
from iad_cli.storage.files import digest

MOST_CLICKS, MOST_POINTS = 200, 2000
"""A mask takes this many clicks and strokes, and a stroke this many points."""
NAME_TAKEN = (
    "This name is taken. If it is yours, open your own link: whoever runs the campaign can send it"
    " to you. Otherwise take another name."
)


class _Timed(SentBox):
    seconds: Annotated[FiniteFloat, Field(ge=0)]


class SentStroke(BaseModel):
    points: Annotated[
        list[tuple[Coordinate, Coordinate]], Field(min_length=1, max_length=MOST_POINTS)
    ]
    radius: Annotated[Coordinate, Field(gt=0)]
    adds: bool


class SentClicks(BaseModel):
    """The clicks and strokes on a mask."""

    clicks: Annotated[
        list[tuple[Coordinate, Coordinate, bool] | SentStroke], Field(max_length=MOST_CLICKS)
    ] = []

    @property
    def strokes(self) -> tuple[Stroke, ...]:
        return tuple(
            Stroke((each[:2],), each[2])
            if isinstance(each, tuple)
            else Stroke(tuple(each.points), each.adds, each.radius)
            for each in self.clicks
        )


class SentPart(SentClicks):
    """A part of an answer: any clicks, or a question type's `data`."""

    question: RequestId
    data: Any = None


class SentAnswer(_Timed, SentPart):
    answer: str
    boxes: list[SentBox | None] = []
    placed: tuple[bool, bool, bool, bool] | None = None

    @property
    def reply(self) -> Reply:
        boxes = [each and (each.box, each.name) for each in self.boxes]
        more = {"data": self.data, "boxes": boxes, "placed": self.placed or ()}
        return Reply(self.answer, self.box, self.seconds, self.name, **more)


class SentEdit(_Timed):
    request: RequestId
    target: int


class SentAddition(_Timed):
    request: RequestId


class SentRequest(BaseModel):
    request: RequestId


class SentName(BaseModel):
    name: str
    secret: Annotated[str, Field(min_length=16, max_length=64, default_factory=secrets.token_hex)]


def annotating_routes(dispatcher: Dispatcher, editor: MaskEditor | None) -> APIRouter:
    router, campaign = APIRouter(), dispatcher.campaign
    job, settings = campaign.job, campaign.spec.settings

    async def edited_mask(request: Request, sent: SentPart) -> tuple[int, str]:
        asked = dispatcher.current(request.state.annotator, sent.question)
        if not (editor and editor.is_for_annotators and asked.kind == "mask" and asked.item >= 0):
            raise IadError("There is no mask to edit here.")
        shown = job.mask(asked.proposal)
        return asked.item, await to_thread(editor.edit, asked.item, shown, sent.strokes)

    @router.get("/")
    async def page(request: Request) -> Response:
        name, about = campaign.store.names()[request.state.annotator], describe_job(campaign)
        has_checks = bool(settings.campaign.check_share)
        key = _storage_key(campaign)
        return render("annotate.html", name=name, about=about, key=key, has_checks=has_checks)

    @router.post("/question")
    async def question(request: Request) -> Response:
        return JSONResponse(dispatcher.next(request.state.annotator))

    @router.post("/answer")
    async def answer(request: Request, sent: SentAnswer) -> Response:
        reply = sent.reply
        if sent.answer == "mend" and sent.clicks and not campaign.store.entry_of(sent.question):
            reply = replace(reply, mask=(await edited_mask(request, sent))[1])
        dispatcher.answer(request.state.annotator, sent.question, reply)
        return await question(request)

    @router.post("/preview")
    async def preview(request: Request, sent: SentPart) -> Response:
        if not job.has_masks:
            found = dispatcher.preview(request.state.annotator, sent.question, sent.data)
            return JSONResponse({"data": found})
        item, mask = await edited_mask(request, sent)
        return JSONResponse({"outline": outline_of(mask, job.items.size(item))})

    @router.get("/history/{position}")
    async def history(request: Request, position: NonNegativeInt) -> Response:
        return JSONResponse(History(campaign, request.state.annotator).look(position))

    @router.post("/history/{position}/reopen")
    async def reopen(request: Request, position: NonNegativeInt, sent: SentRequest) -> Response:
        History(campaign, request.state.annotator).reopen(sent.request, position)
        return await question(request)

    @router.post("/history/{position}/add")
    async def add(request: Request, position: NonNegativeInt, sent: SentAddition) -> Response:
        history = History(campaign, request.state.annotator)
        history.add(sent.request, position, sent.box, sent.name, sent.seconds)
        return await question(request)

    @router.post("/undo")
    async def undo(request: Request, sent: SentRequest) -> Response:
        image = History(campaign, request.state.annotator).undo(sent.request)
        return JSONResponse(dispatcher.next(request.state.annotator) | {"changed": image})

    @router.post("/redo")
    async def redo(request: Request, sent: SentRequest) -> Response:
        image = History(campaign, request.state.annotator).redo(sent.request)
        return JSONResponse(dispatcher.next(request.state.annotator) | {"changed": image})

    @router.post("/edit")
    async def edit(request: Request, sent: SentEdit) -> Response:
        history = History(campaign, request.state.annotator)
        history.edit(sent.request, sent.target, sent.box, sent.name, sent.seconds)
        return await question(request)

    return router


def picture_routes(dispatcher: Dispatcher, pictures: Pictures) -> APIRouter:
    router, job, spec = APIRouter(), dispatcher.job, dispatcher.campaign.spec

    async def pictured(request: Request, task: int, position: int) -> int:
        if (item := dispatcher.pictured(request.state.annotator, task, position)) is None:
            raise HTTPException(404, "This picture is not of your task.")
        return item

    async def send(item: int, picture: Awaitable[bytes]) -> Response:
        try:
            return jpeg(await picture)
        except IadError as error:
            if dispatcher.watch:
                dispatcher.watch.report(item, str(error))
            cause = error if isinstance(error, NoMemoryError) else "This picture cannot be read."
            raise IadError(f"{cause} The owner has been notified.") from None

    @router.get("/pictures/{task}/{position}")
    async def picture(
        request: Request,
        item: Annotated[int, Depends(pictured)],
        window: Window = None,
        question: str | None = None,
        small: bool = False,
    ) -> Response:
        if not isinstance(job, MaskJob):
            return await photo(item, window, small)
        items, row = spec.find(item)
        counts = spec.counts[item] if item >= 0 else spec.controls.counts[row]
        with suppress(StaleError):
            if (
                question
                and (asked := dispatcher.current(request.state.annotator, question)).item == item
            ):
                counts = job.mask(asked.proposal)
        return await send(item, pictures.crop(items.images, items.image[row], counts))

    @router.get("/pictures/{task}/{position}/photo")
    async def photo(
        item: Annotated[int, Depends(pictured)], window: Window = None, small: bool = False
    ) -> Response:
        (items, row), side = spec.find(item), THUMBNAIL_SIDE if small else MAX_SIDE
        return await send(item, pictures.photo(items.images, items.image[row], window, side))

    return router


def joining_routes(campaign: OpenCampaign) -> APIRouter:
    router = APIRouter()

    @router.get("/")
    async def page() -> Response:
        return render("join.html", key=_storage_key(campaign))

    @router.post("/join")
    async def join(sent: SentName) -> Response:
        if token := campaign.store.join(sent.name, sent.secret):
            return JSONResponse({"link": link(token), "taken": False})
        return JSONResponse({"link": None, "taken": True, "detail": NAME_TAKEN}, 409)

    return router


def _storage_key(campaign: OpenCampaign) -> str:
    """Return what tells this campaign from others that a browser has met at the same address."""
    return digest(campaign.store.owner_token())
