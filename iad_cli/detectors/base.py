"""The detector interface: settings and a request go in, and proposals come out."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

from iad_cli.core.records import Detected, Numbering, Pairs
from iad_cli.core.settings import jsonable
from iad_cli.detectors.class_names import read_class_map
from iad_cli.storage.cache import Cache


@dataclass
class DetectorSettings:
    """Base class for a detector's settings. The fields are the keys `detector.*`."""

    FILES: ClassVar[tuple[str, ...]] = ()
    """Keys that name files. The fingerprint covers the contents of those files."""

    kind: str = ""
    """The value of the key `detector`."""
    name: str | None = None
    """The detector's name in the results."""

    def recipe(self) -> dict[str, Any]:
        """Return the settings that, with the contents of the files, decide the proposals."""
        values = asdict(self).items()
        return jsonable({k: value for k, value in values if k not in ("kind", "name", *self.FILES)})


@dataclass
class ClassMapSettings(DetectorSettings):
    """Settings of a detector whose class names may differ from the dataset's."""

    classes: Any = field(default_factory=dict)
    """A `ClassMap`, or the path of a YAML file that holds one."""

    def __post_init__(self) -> None:
        self.classes = read_class_map(self.classes)


@dataclass(frozen=True)
class Request:
    """All that a detector is given. It holds no ground-truth box."""

    pairs: Pairs
    cache: Cache
    device: str = "auto"
    labelled: bool = True
    """Whether each pair's class is known to be in its image."""
    numbering: Numbering = field(default_factory=Numbering)


class Detector(ABC):
    """A detector for one request. Creating it is quick and loads no model."""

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
        return str(self.settings.name or self.settings.kind)

    @property
    @abstractmethod
    def origin(self) -> str:
        """Say where the proposals come from, in words that follow 'Proposals: '."""
