"""What plug-ins import. The names in `__all__` are public, and docs/extending.md shows them."""

from iad_cli.agents.trainer import Trainer
from iad_cli.datasets.formats.table_format import TableFormat
from iad_cli.detectors.base import DetectorSettings
from iad_cli.detectors.image_detector import (
    ImageDetector,
    TrainableDetectorSettings,
    TrainableImageDetector,
    TrainingImage,
)
from iad_cli.engine.dialogs.answered import AnsweredProposals
from iad_cli.engine.dialogs.loop import Strategy
from iad_cli.engine.dialogs.questions import Costs, Questions
from iad_cli.engine.dialogs.state import DialogState
from iad_cli.simulation.annotator_models import AnnotatorModel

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
    "TrainableDetectorSettings",
    "TrainableImageDetector",
    "Trainer",
    "TrainingImage",
]
