"""The routes of an annotator's link, and those by which somebody on loopback gets one."""

from asyncio import to_thread
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, Field, FiniteFloat, PositiveInt

from iad_cli.campaign.campaign import Campaign
from iad_cli.campaign.dispatcher import Dispatcher
from iad_cli.campaign.history import History
from iad_cli.campaign.job import MASKS
from iad_cli.campaign.replies import Reply
from iad_cli.campaign.web.links import link
from iad_cli.campaign.web.pictures import crop_of, photo_of
from iad_cli.campaign.web.responses import RequestId, SentBox, Window, describe_job, jpeg, render
from iad_cli.core.errors import IadError


class _Timed(SentBox):
    seconds: Annotated[FiniteFloat, Field(ge=0)]


class _Answering(_Timed):
    answer: str

    @property
    def reply(self) -> Reply:
        return Reply(self.answer, self.box, self.seconds, self.name)


class SentAnswer(_Answering):
    question: RequestId


class SentChange(_Answering):
    request: RequestId
    entry: int


class SentEdit(_Timed):
    request: RequestId
    target: int


class SentName(BaseModel):
    name: str


def annotating_routes(dispatcher: Dispatcher) -> APIRouter:
    router, campaign = APIRouter(), dispatcher.campaign

    @router.get("/")
    async def page(request: Request) -> Response:
        name, about = campaign.store.names()[request.state.annotator], describe_job(campaign.work)
        return render("annotate.html", job=campaign.job, name=name, about=about)

    @router.post("/question")
    async def question(request: Request) -> Response:
        return JSONResponse(dispatcher.next(request.state.annotator))

    @router.post("/answer")
    async def answer(request: Request, sent: SentAnswer) -> Response:
        dispatcher.answer(request.state.annotator, sent.question, sent.reply)
        return await question(request)

    @router.get("/history/{back}")
    async def look_back(request: Request, back: PositiveInt) -> Response:
        return JSONResponse(History(campaign, request.state.annotator).look(back))

    @router.post("/change")
    async def change(request: Request, sent: SentChange) -> Response:
        History(campaign, request.state.annotator).change(sent.request, sent.entry, sent.reply)
        return await question(request)

    @router.post("/edit")
    async def edit(request: Request, sent: SentEdit) -> Response:
        history = History(campaign, request.state.annotator)
        history.edit(sent.request, sent.target, sent.box, sent.name, sent.seconds)
        return await question(request)

    return router


def picture_routes(dispatcher: Dispatcher) -> APIRouter:
    router, job = APIRouter(), dispatcher.campaign.job

    async def pictured(request: Request, task: int, position: int) -> int:
        if (item := dispatcher.pictured(request.state.annotator, task, position)) is None:
            raise HTTPException(404, "This picture is not of your task.")
        return item

    async def send(item: int, make: Callable[..., bytes], *arguments: Any) -> Response:
        try:
            return jpeg(await to_thread(make, *arguments))
        except IadError as error:
            if dispatcher.watch:
                dispatcher.watch.report(item, str(error))
            raise IadError("This picture cannot be read. The owner is told.") from None

    @router.get("/pictures/{task}/{position}")
    async def picture(item: Annotated[int, Depends(pictured)], window: Window = None) -> Response:
        return await (send(item, crop_of, job, item) if job.kind == MASKS else photo(item, window))

    @router.get("/pictures/{task}/{position}/photo")
    async def photo(item: Annotated[int, Depends(pictured)], window: Window = None) -> Response:
        items, row = job.find(item)
        return await send(item, photo_of, items.images, items.image[row], window)

    return router


def joining_routes(campaign: Campaign) -> APIRouter:
    router = APIRouter()

    @router.get("/")
    async def page() -> Response:
        return render("join.html")

    @router.post("/join")
    async def join(sent: SentName) -> dict[str, Any]:
        """A name that is taken gives its link, as its bearer may be back, and says so."""
        is_taken = campaign.store.find_annotator(sent.name) is not None
        warning = "Somebody has joined under this name already. If that was not you, take another."
        found = {"link": link(campaign.store.enrol(sent.name)), "taken": is_taken}
        return found | ({"detail": warning} if is_taken else {})

    return router
