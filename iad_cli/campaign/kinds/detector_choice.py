"""Which detector serves a campaign of pairs, and when it runs."""

from dataclasses import replace

import numpy as np

from iad_cli.agents.table import DRAW_ALL
from iad_cli.campaign.spec.settings import BoxCampaignSettings
from iad_cli.core.errors import IadError, require, some_of
from iad_cli.core.records import Pairs
from iad_cli.detectors.class_names import match_classes
from iad_cli.detectors.strong.settings import StrongSettings
from iad_cli.detectors.table import detector_settings
from iad_cli.detectors.trainable import is_untrained
from iad_cli.detectors.weak.settings import WeakSettings


def choose_detector(
    settings: BoxCampaignSettings, pairs: Pairs, labelled: bool, is_named: bool, notes: list[str]
) -> BoxCampaignSettings:
    """Put the few-shot detector in the place of a default one that cannot serve these pairs."""
    if settings.campaign.strategy == DRAW_ALL:
        return settings
    if obstacle := _obstacle(settings, pairs, labelled):
        if is_named:
            raise IadError(
                f"{obstacle} Leave detector= out, and one is trained on the boxes that are drawn."
            )
        notes.append(
            f"{obstacle} So the first boxes are drawn, and detector=fewshot learns from them."
            " For every object of these classes, --objects is quicker."
        )
        keys = {key: getattr(settings.detector, key) for key in ("precision", "proposals")}
        settings = replace(settings, detector=detector_settings("fewshot", keys))
    can_retrain = labelled or is_untrained(settings.detector)
    valid = "unset with --classes, as training starts from the classes that each image has"
    require(can_retrain or not settings.campaign.retrain, "campaign.retrain", True, valid)
    return settings


def starts_blind(settings: BoxCampaignSettings, pairs: Pairs, labelled: bool) -> bool:
    """Tell whether nothing can propose a box before some are drawn."""
    is_untaught = is_untrained(settings.detector) and not _teach_weakly(pairs, labelled)
    return is_untaught or settings.campaign.strategy == DRAW_ALL


def runs_later(settings: BoxCampaignSettings) -> bool:
    """Tell whether the first proposals can be made while people draw the first batch.

    That needs a detector with no file that could have gone by then.
    """
    is_kept = isinstance(settings.detector, StrongSettings) and not settings.campaign.retrain
    return settings.strategy().learns and (is_kept or is_untrained(settings.detector))


def for_later(settings: BoxCampaignSettings) -> BoxCampaignSettings:
    """Keep the detector only if it has yet to run or to be retrained: its files may go."""
    campaign, untrained = settings.campaign, is_untrained(settings.detector)
    retrain = untrained if campaign.retrain is None else campaign.retrain
    campaign = replace(campaign, retrain=retrain and campaign.strategy != DRAW_ALL)
    is_kept = untrained or runs_later(settings)
    detector = settings.detector if is_kept else detector_settings("light")
    return replace(settings, campaign=campaign, detector=detector)


def _obstacle(settings: BoxCampaignSettings, pairs: Pairs, labelled: bool) -> str | None:
    """Say why the detector cannot propose boxes for these pairs, if so."""
    detector = settings.detector
    if isinstance(detector, StrongSettings):
        from iad_cli.detectors.pretrained import pretrained_config

        known = list(pretrained_config(detector.model).get("id2label", {}).values())
        matches = match_classes(pairs.classes, known, detector.classes)
        if lacking := [pairs.classes[c] for c in np.unique(pairs.label) if not matches[c]]:
            return (
                f"{detector.model} has no class for: {some_of(lacking)}, unless"
                " detector.classes.NAME=ITS_NAME maps them."
            )
    is_weak = isinstance(detector, WeakSettings) and not getattr(detector, "checkpoint", None)
    if is_weak and not _teach_weakly(pairs, labelled):
        cause = "every image has the same" if labelled else "--classes leaves those unknown"
        return f"detector={detector.kind} learns from the classes that each image has, and {cause}."
    return None


def _teach_weakly(pairs: Pairs, labelled: bool) -> bool:
    """The weak detector learns a class from the images that lack it."""
    return labelled and len(pairs) < len(pairs.images.names) * len(np.unique(pairs.label))
