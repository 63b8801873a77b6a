"""Intelligent Annotation Dialogs. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from iad_cli.core.errors import IadError

if TYPE_CHECKING:
    from iad_cli.api.campaigns import Campaign
    from iad_cli.api.experiments import (
        Agent,
        Dataset,
        load_agent,
        load_dataset,
        run_every_object,
        run_experiment,
    )

__all__ = [
    "Agent",
    "Campaign",
    "Dataset",
    "IadError",
    "load_agent",
    "load_dataset",
    "run_every_object",
    "run_experiment",
]


def __getattr__(name: str) -> Any:
    """Load the interface on first use, so that the command line starts without it."""
    if name in __all__:
        module = "campaigns" if name == "Campaign" else "experiments"
        return getattr(import_module(f"iad_cli.api.{module}"), name)
    raise AttributeError(f"module 'iad_cli' has no attribute '{name}'")
