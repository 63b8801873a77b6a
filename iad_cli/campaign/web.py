"""An annotator's routes all lie under their link, whose token says who they are.

Whatever touches the campaign runs on the event loop, one request at a time, and needs no lock.
"""

from asyncio import to_thread
from collections.abc import Collection
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from jinja2 import Environment, PackageLoader
from pydantic import BaseModel, Field, FiniteFloat

from iad_cli.campaign.campaign import Campaign, open_campaign
from iad_cli.campaign.dispatcher import Dispatcher, StaleError
from iad_cli.campaign.guard import Guard
from iad_cli.campaign.job import MASKS, Job
from iad_cli.campaign.masks import MaskWork
from iad_cli.campaign.status import status, to_sheet
from iad_cli.core.errors import IadError
from iad_cli.datasets.images import read_image
from iad_cli.reporting.crops import outline, to_jpeg

LINK = "/a/{token}"
STATIC = {"style.css": "text/css"} | dict.fromkeys(
    ("annotate.js", "stage.js", "guide.js", "join.js"), "text/javascript"
)
MAX_SIDE, MASK_SIDE = 3000, 640

_templates = Environment(loader=PackageLoader("iad_cli.campaign", "pages"), autoescape=True)


class Reply(BaseModel):
    question: str = Field(max_length=64)
    answer: str
    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] | None = None
    seconds: Annotated[FiniteFloat, Field(ge=0)]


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
        return JSONResponse({"detail": str(error)}, 409 if isinstance(error, StaleError) else 422)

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
        if token := request.path_params.get("token"):
            request.state.annotator = _annotator(campaign, token)

    return APIRouter(dependencies=[Depends(check_token)])


def _annotating(campaign: Campaign) -> APIRouter:
    router, dispatcher, job = _router(campaign), Dispatcher(campaign), campaign.job

    @router.get("/")
    async def page(request: Request) -> Response:
        name = campaign.store.names()[request.state.annotator]
        return _render("annotate.html", job=job, name=name)

    @router.post("/question")
    async def question(request: Request) -> Response:
        return JSONResponse(dispatcher.next(request.state.annotator))

    @router.post("/answer")
    async def answer(request: Request, reply: Reply) -> Response:
        dispatcher.answer(
            request.state.annotator, reply.question, reply.answer, reply.box, reply.seconds
        )
        return await question(request)

    @router.get("/pictures/{task}/{position}")
    async def picture(request: Request, task: int, position: int) -> Response:
        if (item := dispatcher.pictured(request.state.annotator, task, position)) is None:
            raise HTTPException(404, "This picture is not of your task.")
        content = await to_thread(_picture, job, item)
        return Response(content, 200, {"Cache-Control": "private, max-age=3600"}, "image/jpeg")

    return router


def _watching(campaign: Campaign) -> APIRouter:
    router = _router(campaign)

    @router.get("/status")
    async def status_page() -> Response:
        sheet, name = to_sheet(status(campaign)), campaign.folder.resolve().name
        return _render("status.html", sheet=sheet, name=name, job=campaign.job)

    @router.get("/static/{name}")
    async def static(name: str) -> Response:
        if name not in STATIC:
            raise HTTPException(404)
        content = files("iad_cli.campaign").joinpath("pages", name).read_bytes()
        return Response(content, media_type=STATIC[name])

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


def _picture(job: Job, item: int) -> bytes:
    """Encode the picture afresh, upright and with no EXIF, so that no browser turns it."""
    items, row = job.find(item)
    images, index = items.images, items.image[row]
    assert images.folder
    image = read_image(images.folder / images.names[index], images.sizes[index])
    if items.counts:
        image = outline(image, items.counts[row], images.sizes[index], "#ffea00", MASK_SIDE, 0.35)
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    return to_jpeg(image, 90)


def _write_viewer(folder: Path) -> Path:
    """Work on a copy of the state, as the server's goes on changing."""
    with open_campaign(folder) as campaign:
        assert isinstance(campaign.work, MaskWork)
        campaign.work.write_viewer(folder / "tree.html")
    return folder / "tree.html"
