"""The status page, as the owner and as others see it, and the owner's tree viewer."""

from asyncio import to_thread
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, Response

from iad_cli.campaign.campaign import OpenCampaign, read_campaign
from iad_cli.campaign.images.watch import ImageWatch
from iad_cli.campaign.quality.statement import show_interval
from iad_cli.campaign.review.plots import plot_detector, plot_progress
from iad_cli.campaign.review.status import status
from iad_cli.campaign.review.status_sheet import tell_progress, tell_troubles, to_sheet
from iad_cli.campaign.web.responses import render
from iad_cli.core.masks import Predicted
from iad_cli.engine.annotations import KEPT
from iad_cli.jobs.masks.propagation import PropagationJob
from iad_cli.reporting.mask_pages import MaskPages
from iad_cli.simulation.pool import Pool


def watching_routes(campaign: OpenCampaign, watch: ImageWatch, is_owners: bool) -> APIRouter:
    router, job = APIRouter(), campaign.job
    has_trees = is_owners and isinstance(job, PropagationJob)

    @router.get("/status")
    async def status_page(request: Request) -> Response:
        found = status(campaign, watch.survey, watch.copies, most=0)
        sheet = to_sheet(job, found)
        if not is_owners:
            name = campaign.store.names().get(getattr(request.state, "annotator", 0))
            mine = [each for each in found["annotators"] if each["name"] == name]
            sheet = to_sheet(job, found | {"annotators": mine}, for_annotator=True)
        return render(
            "status.html",
            name=campaign.folder.resolve().name,
            status=found,
            notes=tell_progress(job, found) if is_owners else sheet.notes,
            troubles=tell_troubles(job, found) if is_owners else [],
            sheet=sheet,
            plots=plot_progress(job) + plot_detector(found.get("detector_scores", [])),
            is_owners=is_owners,
            has_trees=has_trees,
            show_interval=show_interval,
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
    with read_campaign(folder) as campaign, TemporaryDirectory() as scratch:
        job, items, none = campaign.job, campaign.job.items, np.zeros(0)
        assert isinstance(job, PropagationJob)
        masks = Predicted(items.image, items.label, job.offers.counts, job.offers.scores, none)
        pool = Pool(
            folder.resolve().name, items.images, items.classes, masks, none, items.image[:0], 0, {}
        )
        pages = MaskPages(pool, np.where(job.search.answered, job.search.correct, -1))
        accepted = np.sort(campaign.annotations.rows(*KEPT)["item"])
        pages.write_viewer(job.search, accepted, file := Path(scratch, "tree.html"), "review")
        return file.read_bytes()
