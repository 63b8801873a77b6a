"""What the routes have in common: pages, their scripts, pictures and the types that they take."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import HTMLResponse, JSONResponse, Response
from jinja2 import Environment, PackageLoader
from pydantic import BaseModel, Field, FiniteFloat, Strict
from starlette.datastructures import Headers
from starlette.types import Scope

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.spec.guide import ClassGuide
from iad_cli.campaign.spec.job_spec import JobSpec
from iad_cli.engine.job import Job
from iad_cli.engine.question_type import read_page_module

STATIC = {".css": "text/css", ".js": "text/javascript"}
"""The files in pages/ with these suffixes are served as they are."""

Coordinate = Annotated[FiniteFloat, Strict()]
Window = Annotated[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] | None, Query()]
RequestId = Annotated[str, Field(min_length=1, max_length=64)]

_templates = Environment(loader=PackageLoader("iad_cli.campaign.web", "pages"), autoescape=True)
_templates.policies["json.dumps_kwargs"] = {}  # unsorted, as the questions' order sets the buttons'


class SentBox(BaseModel):
    box: tuple[Coordinate, Coordinate, Coordinate, Coordinate] | None = None
    name: str | None = Field(None, alias="class")


def render(template: str, code: int = 200, **values: Any) -> Response:
    return HTMLResponse(_templates.get_template(template).render(**values), code)


def refusal(scope: Scope, code: int, detail: str) -> Response:
    """Say why in a page, if this may be somebody who opens an address, and otherwise in JSON."""
    if scope["method"] == "GET" and "json" not in Headers(scope=scope).get("accept", ""):
        return render("refused.html", code, detail=detail)
    return JSONResponse({"detail": detail}, code)


def jpeg(content: bytes) -> Response:
    return Response(content, 200, {"Cache-Control": "private, max-age=3600"}, "image/jpeg")


def describe_job(campaign: OpenCampaign) -> dict[str, Any]:
    """Return what a page needs to know of the job."""
    job = campaign.job
    guides = [campaign.spec.guide.get(name, ClassGuide()) for name in job.items.classes]
    classes = [
        {"name": name, "description": guide.description, "examples": len(guide.examples)}
        for name, guide in zip(job.items.classes, guides, strict=True)
    ]
    return {
        "whole_images": job.whole_images,
        "has_masks": job.has_masks,
        "threshold": job.threshold,
        "classes": classes,
        "unit": job.unit,
        "questions": {kind: each.answers for kind, each in job.question_types.items()},
    }


def static_routes(job: Job) -> APIRouter:
    router, pages = APIRouter(), list(files("iad_cli.campaign.web").joinpath("pages").iterdir())
    modules = {kind: read_page_module(each) for kind, each in job.question_types.items()}

    @router.get("/static/questions/{kind}.js")
    async def question_module(kind: str) -> Response:
        if kind not in modules:
            raise HTTPException(404)
        return Response(modules[kind], media_type=STATIC[".js"])

    @router.get("/static/{name}")
    async def static(name: str) -> Response:
        file = next((each for each in pages if each.name == name), None)
        if file is None or Path(name).suffix not in STATIC:
            raise HTTPException(404)
        return Response(file.read_bytes(), media_type=STATIC[Path(name).suffix])

    return router


def example_routes(spec: JobSpec) -> APIRouter:
    router = APIRouter()

    @router.get("/examples/{label}/{number}")
    async def example(label: int, number: int) -> Response:
        classes = spec.items.classes
        guide = spec.guide.get(classes[label]) if 0 <= label < len(classes) else None
        if not guide or not 0 <= number < len(guide.examples):
            raise HTTPException(404)
        return jpeg(guide.examples[number])

    return router
