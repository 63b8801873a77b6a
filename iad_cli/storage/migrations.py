"""Each function takes a stored header from one version of its format to the next.

They work on plain data and import nothing of ours, so no later change can alter what they do.
"""

from typing import Any


def agent_1_to_2(header: dict[str, Any]) -> dict[str, Any]:
    """Version 2 holds the strategy's settings, of which version 1 knew only IAD-Prob's `sort`."""
    settings = {"sort": header["sort"]} if header["strategy"] == "IAD-Prob" else {}
    kept = {key: value for key, value in header.items() if key not in ("sort", "model")}
    return kept | {"settings": settings}


def checkpoint_1_to_2(header: dict[str, Any]) -> dict[str, Any]:
    """Version 2 lists the images that the detector was trained on. None stands for unknown."""
    return header | {"training_images": None}


def checkpoint_2_to_3(header: dict[str, Any]) -> dict[str, Any]:
    """Version 3 may hold a few-shot network that earlier releases cannot run."""
    return header


def campaign_1_to_2(header: dict[str, Any]) -> dict[str, Any]:
    """Version 2 names the detector among its settings, and its log may hold audits."""
    settings = header["settings"] | ({"audit": {"size": 0}} if header["kind"] == "masks" else {})
    detector = settings["detector"] | {"kind": header["detector"]}
    kept = {key: value for key, value in header.items() if key != "detector"}
    return kept | {"settings": settings | {"detector": detector}}


def campaign_2_to_3(header: dict[str, Any]) -> dict[str, Any]:
    """Version 3 has a guide, checks of drawing and a status of the owner's. Its tables differ too.

    An older campaign without controls goes on without checks.
    """
    settings = header["settings"]
    if not settings["controls"]["path"]:
        settings = settings | {"campaign": settings["campaign"] | {"check_share": 0}}
    return header | {"settings": settings, "guide": {}, "left_out": None}


def campaign_3_to_4(header: dict[str, Any]) -> dict[str, Any]:
    """Version 4 keeps the ids of its source, and shows everybody's figures to the owner alone."""
    return {key: value for key, value in header.items() if key != "is_private"} | {"ids": {}}


def campaign_4_to_5(header: dict[str, Any]) -> dict[str, Any]:
    """Version 5 has a log of effects, and no `campaign.every_object`. Its tables differ too."""
    own = {k: v for k, v in header["settings"]["campaign"].items() if k != "every_object"}
    return header | {"settings": header["settings"] | {"campaign": own}}


def drop_audit(header: dict[str, Any]) -> dict[str, Any]:
    """Drop an audit that was proposed to a log of version 4, and not begun."""
    return header | {"audit": None}


def learnt_1_to_2(header: dict[str, Any]) -> dict[str, Any]:
    """Version 1 held every pair's planned questions. The agent's file gives the same ones."""
    return header | {"costs": None, "has_agent": False, "audit": None}


def learnt_2_to_3(header: dict[str, Any]) -> dict[str, Any]:
    """Version 3 names the last removal of work that it has taken into account."""
    return header | {"removal": 0}


def pool_1_to_2(header: dict[str, Any]) -> dict[str, Any]:
    """Version 2 may hold several masks for one box, in further columns."""
    return header


def pool_2_to_3(header: dict[str, Any]) -> dict[str, Any]:
    """Version 3 keeps the ids of the dataset's file, those of images by their names."""
    return header | {"ids": {"images": {}}}


def propagation_1_to_2(header: dict[str, Any]) -> dict[str, Any]:
    """Version 2 has columns for coverage, which are read as empty from the tables of version 1."""
    return header
