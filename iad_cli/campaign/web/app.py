"""The app joins the routes, each under the link that may use it."""

import secrets
from collections.abc import Collection

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from starlette.exceptions import HTTPException

from iad_cli.campaign.images.mask_editor import MaskEditor
from iad_cli.campaign.log.store import StorageError
from iad_cli.campaign.queue.dispatcher import Dispatcher
from iad_cli.campaign.queue.replies import StaleError
from iad_cli.campaign.web.annotating import annotating_routes, joining_routes, picture_routes
from iad_cli.campaign.web.guard import Guard
from iad_cli.campaign.web.links import ANNOTATORS, OWNERS
from iad_cli.campaign.web.pictures import Pictures
from iad_cli.campaign.web.responses import example_routes, refusal, static_routes
from iad_cli.campaign.web.reviewing import reviewing_routes
from iad_cli.campaign.web.watching import watching_routes
from iad_cli.core.errors import IadError

NO_LINK = "This link is not valid, or not any more. Ask whoever runs the campaign for yours."
NO_PAGE = "There is nothing at this address. Open the whole link that you were given."
NO_ROOM = "The server cannot save anything just now. Please tell whoever runs the campaign."


def make_app(
    dispatcher: Dispatcher, editor: MaskEditor | None, hosts: Collection[str], exposed: bool
) -> FastAPI:
    """Build the app. Unless it is `exposed`, anybody may join and see the progress."""
    campaign, watch = dispatcher.campaign, dispatcher.watch
    assert watch

    async def catch_up() -> None:
        campaign.catch_up()

    async def as_annotator(request: Request, token: str) -> None:
        request.state.annotator = campaign.store.annotator(token)
        if request.state.annotator is None:
            raise HTTPException(403, NO_LINK)

    async def as_owner(token: str) -> None:
        if not secrets.compare_digest(token.encode(), campaign.store.owner_token().encode()):
            raise HTTPException(403, NO_LINK)

    app = FastAPI(openapi_url=None, dependencies=[Depends(catch_up)])
    app.add_middleware(Guard, hosts=hosts)
    static, examples = static_routes(campaign.job), example_routes(campaign.spec)
    progress = watching_routes(campaign, watch, is_owners=False)
    pictures = Pictures(watch.decoder)
    annotating = (
        annotating_routes(dispatcher, editor),
        picture_routes(dispatcher, pictures),
        progress,
    )
    for router in (*annotating, static, examples):
        app.include_router(router, prefix=ANNOTATORS, dependencies=[Depends(as_annotator)])
    owning = (
        reviewing_routes(campaign, pictures, editor),
        watching_routes(campaign, watch, is_owners=True),
    )
    for router in (*owning, static, examples):
        app.include_router(router, prefix=OWNERS, dependencies=[Depends(as_owner)])
    for router in () if exposed else (joining_routes(campaign), progress, static):
        app.include_router(router)
    _explain_refusals(app)
    return app


def _explain_refusals(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def refuse_address(request: Request, error: HTTPException) -> Response:
        is_bare = error.detail in ("Not Found", "Method Not Allowed") and request.method == "GET"
        return refusal(request.scope, error.status_code, NO_PAGE if is_bare else error.detail)

    @app.exception_handler(IadError)
    async def refuse(request: Request, error: IadError) -> Response:
        if isinstance(error, StorageError):
            return refusal(request.scope, 503, f"{NO_ROOM} {error}")
        return refusal(request.scope, 409 if isinstance(error, StaleError) else 422, str(error))

    @app.exception_handler(Exception)
    async def report_failure(request: Request, error: Exception) -> Response:
        """The traceback goes to the server's log. Its message may name files, and stays there."""
        cause = (
            "ran out of memory"
            if isinstance(error, MemoryError)
            else f"failed ({type(error).__name__})"
        )
        return refusal(
            request.scope, 500, f"The server {cause}. Please tell whoever runs the campaign."
        )

    @app.exception_handler(RequestValidationError)
    async def name_the_field(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return refusal(request.scope, 422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}.")
