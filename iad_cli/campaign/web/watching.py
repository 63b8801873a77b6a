"""The status page, as the owner and as others see it, and the owner's tree viewer."""

from asyncio import to_thread
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, Response

from iad_cli.campaign.campaign import Campaign, open_campaign
from iad_cli.campaign.masks.propagated import PropagatedWork
from iad_cli.campaign.owner.plots import plot_progress
from iad_cli.campaign.owner.status import status
from iad_cli.campaign.owner.status_sheet import tell_progress, tell_troubles, to_sheet
from iad_cli.campaign.watch import ImageWatch
from iad_cli.campaign.web.responses import render


def watching_routes(campaign: Campaign, watch: ImageWatch, is_owners: bool) -> APIRouter:
    router = APIRouter()
    has_trees = is_owners and isinstance(campaign.work, PropagatedWork)

    @router.get("/status")
    async def status_page(request: Request) -> Response:
        found = status(campaign, watch.survey, watch.copies, most=0)
        sheet = to_sheet(found)
        if not is_owners:
            name = campaign.store.names().get(getattr(request.state, "annotator", 0))
            mine = [
                each | {"agreement": None} for each in found["annotators"] if each["name"] == name
            ]
            sheet = to_sheet(found | {"annotators": mine}, for_annotator=True)
        return render(
            "status.html",
            name=campaign.folder.resolve().name,
            status=found,
            notes=tell_progress(found) if is_owners else sheet.notes,
            troubles=tell_troubles(found) if is_owners else [],
            sheet=sheet,
            plots=plot_progress(campaign.work),
            is_owners=is_owners,
            has_trees=has_trees,
        )

    if has_trees:

        @router.get("/tree")
        async def tree() -> Response:
            policy = "default-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
            page = await to_thread(_viewer, campaign.folder)
            return HTMLResponse(page, headers={"Content-Security-Policy": policy})

    return router


def _viewer(folder: Path) -> bytes:
    """Work on a copy of the state, as the server's goes on changing."""
    with open_campaign(folder, read_only=True) as campaign, TemporaryDirectory() as scratch:
        assert isinstance(campaign.work, PropagatedWork)
        campaign.work.write_viewer(file := Path(scratch, "tree.html"), "review")
        return file.read_bytes()
