"""A campaign that goes from photos to masks has two stages: its boxes, and then a mask in each.

The second is a campaign of its own, in a folder within the first. It is made beside that folder
once all boxes are done, and moves into it if no box has changed meanwhile. For photos that are
added later, the work goes back to the boxes, and the second stage then gains them.
"""

import shutil
from dataclasses import replace
from pathlib import Path

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.log.store import BOXING, FILE, MASKS, open_store
from iad_cli.campaign.setup.create import Brief, create_campaign
from iad_cli.campaign.setup.update import Changes, update_stage
from iad_cli.datasets.load import DatasetSettings

_PREPARED = "masks-at-"


def lacks_masks(campaign: OpenCampaign) -> bool:
    """Tell whether the masks for a campaign's finished boxes have yet to be made."""
    return campaign.awaits_masks and not (_prepared(campaign) / FILE).is_file()


def prepare_masks(campaign: OpenCampaign, device: str) -> None:
    """Run the segmenter on a campaign's boxes, and store the second stage."""
    spec, folder = campaign.spec, _prepared(campaign)
    assert spec.mask_settings
    assert spec.items.images.folder
    for outdated in campaign.folder.glob(f"{_PREPARED}*"):
        shutil.rmtree(outdated, ignore_errors=True)
    if (campaign.folder / MASKS).exists():
        update_stage(campaign.folder / MASKS, Changes(boxes=campaign.folder), device)
        folder.mkdir()
        (folder / FILE).touch()
        return
    source = DatasetSettings(str(campaign.folder.resolve()))
    settings = replace(spec.mask_settings, cache_dir=spec.settings.cache_dir, device=device)
    brief = Brief(spec.items.images.folder, guide=spec.guide)
    create_campaign(folder, brief, replace(settings, dataset=source))


def begin_masks(campaign: OpenCampaign) -> None:
    """Go over to the second stage, if it is ready."""
    with campaign.store.transaction():
        campaign.catch_up()
        if campaign.is_outdated or not campaign.awaits_masks or lacks_masks(campaign):
            return
        prepared, masks = _prepared(campaign), campaign.folder / MASKS
        with open_store(masks if masks.exists() else prepared) as store:
            campaign.hand_links_to(store)
        if masks.exists():
            (campaign.folder / BOXING).unlink(missing_ok=True)
            shutil.rmtree(prepared)
        else:
            prepared.rename(masks)


def _prepared(campaign: OpenCampaign) -> Path:
    return campaign.folder / f"{_PREPARED}{campaign.applied}"
