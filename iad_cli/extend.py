"""What plug-ins import. The names in `__all__` are public, and docs/extending.md shows them."""

from iad_cli.agents.images.agent import ImageAgent
from iad_cli.agents.trainer import Trainer
from iad_cli.core.boxes import iou
from iad_cli.datasets.formats.table_format import TableFormat
from iad_cli.detectors.base import DetectorSettings
from iad_cli.detectors.image_detector import (
    ImageDetector,
    TrainableDetectorSettings,
    TrainableImageDetector,
    TrainingImage,
)
from iad_cli.engine.annotations import Proposal
from iad_cli.engine.dialogs.answered import AnsweredProposals
from iad_cli.engine.dialogs.loop import Strategy
from iad_cli.engine.dialogs.questions import Costs, Questions
from iad_cli.engine.dialogs.state import DialogState
from iad_cli.engine.effects import AddBox, DeleteBox, FinishImage, MoveBox, RejectCandidate, Relabel
from iad_cli.engine.image_state import ImageState
from iad_cli.engine.question import Answer, Option, Question
from iad_cli.engine.question_type import QuestionType, SimulatedPerson
from iad_cli.simulation.annotator_models import AnnotatorModel

__all__ = [
    "AddBox",
    "AnnotatorModel",
    "Answer",
    "AnsweredProposals",
    "Costs",
    "DeleteBox",
    "DetectorSettings",
    "DialogState",
    "FinishImage",
    "ImageAgent",
    "ImageDetector",
    "ImageState",
    "MoveBox",
    "Option",
    "Proposal",
    "Question",
    "QuestionType",
    "Questions",
    "RejectCandidate",
    "Relabel",
    "SimulatedPerson",
    "Strategy",
    "TableFormat",
    "TrainableDetectorSettings",
    "TrainableImageDetector",
    "Trainer",
    "TrainingImage",
    "iou",
]
