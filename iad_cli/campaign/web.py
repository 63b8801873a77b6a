"""An annotator's routes all lie under their link, whose token says who they are.

Whatever touches the campaign runs on the event loop, one request at a time, and needs no lock.
"""

from asyncio import to_thread
from collections.abc import Collection
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from jinja2 import Environment, PackageLoader
from pydantic import BaseModel, Field, FiniteFloat, PositiveInt, Strict

from iad_cli.campaign.campaign import Campaign, open_campaign
from iad_cli.campaign.dispatcher import Dispatcher
from iad_cli.campaign.guard import Guard
from iad_cli.campaign.guide import ClassGuide
from iad_cli.campaign.history import History
from iad_cli.campaign.job import MASKS
from iad_cli.campaign.masks import MaskWork
from iad_cli.campaign.pictures import crop_of, photo_of
from iad_cli.campaign.replies import Reply, StaleError
from iad_cli.campaign.status import status, to_sheet
from iad_cli.campaign.store import StorageError
from iad_cli.campaign.work import Work
from iad_cli.core.errors import IadError

LINK = "/a/{token}"
STATIC = {".css": "text/css", ".js": "text/javascript"}
"""The files in pages/ with these suffixes are served as they are."""
_CODES = {StaleError: 409, StorageError: 503}

_templates = Environment(loader=PackageLoader("iad_cli.campaign", "pages"), autoescape=True)

Coordinate = Annotated[FiniteFloat, Strict()]
Window = Annotated[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] | None, Query()]
RequestId = Annotated[str, Field(min_length=1, max_length=64)]


class _Sent(BaseModel):
    box: tuple[Coordinate, Coordinate, Coordinate, Coordinate] | None = None
    name: str | None = Field(None, alias="class")
    seconds: Annotated[FiniteFloat, Field(ge=0)]


class _Answering(_Sent):
    answer: str

    @property
    def reply(self) -> Reply:
        return Reply(self.answer, self.box, self.seconds, self.name)


class SentAnswer(_Answering):
    question: RequestId


class SentChange(_Answering):
    request: RequestId
    entry: int


class SentEdit(_Sent):
    request: RequestId
    target: int


class Name(BaseModel):
    name: str


def make_app(campaign: Campaign, hosts: Collection[str], exposed: bool) -> FastAPI:
    """Build the app. Unless it is `exposed`, anybody may join and see the status."""
    app = FastAPI(openapi_url=None)
    app.add_middleware(Guard, hosts=hosts)
    app.include_router(_annotating(campaign), prefix=LINK)
    app.include_router(_watching(campaign), prefix=LINK)
    if not exposed:
        app.include_router(_joining(campaign))
        app.include_router(_watching(campaign))

    @app.exception_handler(IadError)
    async def refuse(_: Request, error: IadError) -> Response:
        return JSONResponse({"detail": str(error)}, _CODES.get(type(error), 422))

    @app.exception_handler(RequestValidationError)
    async def name_the_field(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return JSONResponse({"detail": f"{'.'.join(map(str, first['loc']))}: {first['msg']}."}, 422)

    return app


def _annotator(campaign: Campaign, token: str) -> int:
    if (annotator := campaign.store.annotator(token)) is None:
        raise HTTPException(403, "This link is not valid. Ask for yours.")
    return annotator


def _router(campaign: Campaign) -> APIRouter:
    async def check_token(request: Request) -> None:
        campaign.catch_up()
        if token := request.path_params.get("token"):
            request.state.annotator = _annotator(campaign, token)

    return APIRouter(dependencies=[Depends(check_token)])


def _annotating(campaign: Campaign) -> APIRouter:
    router, dispatcher, job = _router(campaign), Dispatcher(campaign), campaign.job

    @router.get("/")
    async def page(request: Request) -> Response:
        name = campaign.store.names()[request.state.annotator]
        return _render("annotate.html", job=job, name=name, about=_describe_job(campaign.work))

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

    async def pictured(request: Request, task: int, position: int) -> int:
        if (item := dispatcher.pictured(request.state.annotator, task, position)) is None:
            raise HTTPException(404, "This picture is not of your task.")
        return item

    @router.get("/pictures/{task}/{position}")
    async def picture(item: Annotated[int, Depends(pictured)], window: Window = None) -> Response:
        if job.kind == MASKS:
            return _jpeg(await to_thread(crop_of, job, item))
        return await photo(item, window)

    @router.get("/pictures/{task}/{position}/photo")
    async def photo(item: Annotated[int, Depends(pictured)], window: Window = None) -> Response:
        items, row = job.find(item)
        return _jpeg(await to_thread(photo_of, items.images, items.image[row], window))

    @router.get("/examples/{label}/{number}")
    async def example(label: int, number: int) -> Response:
        guide = job.guide.get(job.classes[label]) if 0 <= label < len(job.classes) else None
        if not guide or not 0 <= number < len(guide.examples):
            raise HTTPException(404, "There is no such example.")
        return _jpeg(guide.examples[number])

    return router


def _watching(campaign: Campaign) -> APIRouter:
    router, pages = _router(campaign), list(files("iad_cli.campaign").joinpath("pages").iterdir())

    @router.get("/status")
    async def status_page() -> Response:
        sheet, name = to_sheet(status(campaign)), campaign.folder.resolve().name
        return _render("status.html", sheet=sheet, name=name, job=campaign.job)

    @router.get("/static/{name}")
    async def static(name: str) -> Response:
        file = next((each for each in pages if each.name == name), None)
        if file is None or Path(name).suffix not in STATIC:
            raise HTTPException(404)
        return Response(file.read_bytes(), media_type=STATIC[Path(name).suffix])

    if campaign.job.kind == MASKS:

        @router.get("/tree")
        async def tree() -> Response:
            policy = "default-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
            file = await to_thread(_write_viewer, campaign.folder)
            return HTMLResponse(file.read_bytes(), headers={"Content-Security-Policy": policy})

    return router


def _joining(campaign: Campaign) -> APIRouter:
    router = APIRouter()

    @router.get("/")
    async def page() -> Response:
        return _render("join.html")

    @router.post("/join")
    async def join(given: Name) -> dict[str, str]:
        return {"link": link(campaign.store.enrol(given.name))}

    return router


def link(token: str) -> str:
    return f"{LINK.format(token=token)}/"


def _render(template: str, **values: Any) -> Response:
    return HTMLResponse(_templates.get_template(template).render(**values))


def _jpeg(content: bytes) -> Response:
    return Response(content, 200, {"Cache-Control": "private, max-age=3600"}, "image/jpeg")


def _describe_job(work: Work) -> dict[str, Any]:
    """Return what the page needs to know of the job."""
    job = work.job
    guides = [job.guide.get(name, ClassGuide()) for name in job.classes]
    classes = [
        {"name": name, "description": guide.description, "examples": len(guide.examples)}
        for name, guide in zip(job.classes, guides, strict=True)
    ]
    return {
        "kind": job.kind,
        "threshold": job.settings.threshold,
        "classes": classes,
        "unit": work.UNIT,
    }


def _write_viewer(folder: Path) -> Path:
    """Work on a copy of the state, as the server's goes on changing."""
    with open_campaign(folder, read_only=True) as campaign:
        assert isinstance(campaign.work, MaskWork)
        campaign.work.write_viewer(folder / "tree.html")
    return folder / "tree.html"
