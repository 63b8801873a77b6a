"""What every detector is: settings, a request that holds no true box, and proposals in return."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

from iad_cli.core.records import Detected, Numbering, Pairs
from iad_cli.core.settings import jsonable
from iad_cli.detectors.class_names import read_class_map
from iad_cli.storage.cache import Cache


@dataclass
class DetectorSettings:
    """The fields of a subclass are the keys `detector.*`."""

    FILES: ClassVar[tuple[str, ...]] = ()
    """The fingerprint covers the contents of the files that these keys name."""

    kind: str = ""
    """This is the value of the key `detector`: the detector's name in the table."""
    name: str | None = None
    """This labels the results."""

    def recipe(self) -> dict[str, Any]:
        """Return the settings that, with the contents of the files, decide the proposals."""
        values = asdict(self).items()
        return jsonable({k: value for k, value in values if k not in ("kind", "name", *self.FILES)})


@dataclass
class ClassMapSettings(DetectorSettings):
    """These are for a detector whose names for the classes may differ from the dataset's."""

    classes: Any = field(default_factory=dict)
    """This is a `ClassMap`, or the YAML file of one."""

    def __post_init__(self) -> None:
        self.classes = read_class_map(self.classes)


@dataclass(frozen=True)
class Request:
    """This is all that a detector is told."""

    pairs: Pairs
    cache: Cache
    device: str = "auto"
    labelled: bool = True
    """This says whether each pair's class is known to be in its image."""
    numbering: Numbering = field(default_factory=Numbering)


class Detector(ABC):
    """A detector at work on one request. Making one is quick, and loads no model."""

    Settings: ClassVar[type[DetectorSettings]] = DetectorSettings

    def __init__(self, settings: Any, request: Request) -> None:
        self.settings, self.request, self.pairs = settings, request, request.pairs

    @abstractmethod
    def propose(self) -> Detected:
        """Return the proposals for every pair of the request."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Return a digest of the images, weights or files that the proposals are made from."""

    @property
    def name(self) -> str:
        """Return the name that labels the results."""
        return str(self.settings.name or self.settings.kind)

    @property
    @abstractmethod
    def origin(self) -> str:
        """Say where the proposals come from, in words that follow 'Proposals: '."""
