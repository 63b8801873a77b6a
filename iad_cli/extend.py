"""What plug-ins import. The names in `__all__` are public, and docs/extending.md shows them."""

from iad_cli.datasets.table_format import TableFormat
from iad_cli.detectors.base import DetectorSettings
from iad_cli.detectors.image_detector import ImageDetector
from iad_cli.dialogs.answered import AnsweredProposals
from iad_cli.dialogs.engine import Strategy
from iad_cli.dialogs.questions import Costs, Questions
from iad_cli.dialogs.state import DialogState
from iad_cli.simulation.annotator_models import AnnotatorModel
from iad_cli.strategies.trainer import Trainer

__all__ = [
    "AnnotatorModel",
    "AnsweredProposals",
    "Costs",
    "DetectorSettings",
    "DialogState",
    "ImageDetector",
    "Questions",
    "Strategy",
    "TableFormat",
    "Trainer",
]
