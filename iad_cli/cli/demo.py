"""`iad demo`: a small campaign on generated pictures, opened in the browser."""

import webbrowser
from pathlib import Path
from threading import Thread

import typer

from iad_cli.api.campaign_options import CampaignOptions, init_campaign
from iad_cli.campaign.log.store import FILE, open_store
from iad_cli.campaign.setup.demo_pictures import CLASSES, write_demo
from iad_cli.campaign.web import server
from iad_cli.campaign.web.links import link
from iad_cli.core.errors import IadError


def run_demo(folder: Path, port: int, opens_browser: bool) -> None:
    """Serve the demo in `folder`, which goes on where it was left. Nothing is learnt or checked."""
    job = folder / "job"
    if not (job / FILE).is_file():
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise IadError(f"{folder} is not empty. Name a new folder: iad demo FOLDER")
        photos, found = write_demo(folder)
        init_campaign(
            job,
            CampaignOptions(photos, list(CLASSES), detections=found),
            ["campaign.check_share=0"],
        )
    with open_store(job) as store:
        own = link(store.enrol("you", readmit=True))

    def open_page(address: str) -> None:
        typer.echo(
            "The pictures and the proposed boxes are generated. To see the boxes afterwards:"
            f" iad campaign export {job} --format csv --to boxes.csv --no-detector"
        )
        if opens_browser:  # a browser in the terminal would not return
            Thread(target=webbrowser.open, args=[address + own], daemon=True).start()

    server.serve(job, "127.0.0.1", port, [], "cpu", typer.echo, learns=False, when_ready=open_page)
