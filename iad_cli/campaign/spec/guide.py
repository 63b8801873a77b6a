"""The owner's description and example pictures of each class, which the page shows."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from iad_cli.core.errors import IadError, did_you_mean
from iad_cli.core.names import class_key
from iad_cli.datasets.images.reading import read_image, read_size
from iad_cli.datasets.source import read_yaml
from iad_cli.reporting.crops import to_jpeg

MAX_EXAMPLES, EXAMPLE_SIDE = 6, 480
_SHAPE = "Give each class a text, or a `description` and a list of `examples`."


@dataclass(frozen=True)
class ClassGuide:
    description: str = ""
    examples: list[bytes] = field(default_factory=list)
    """Each is a JPEG."""


def read_guide(path: Path, classes: list[str]) -> dict[str, ClassGuide]:
    """Read a YAML file by class. The pictures' paths start from its folder."""
    content, known = read_yaml(path), {class_key(name): name for name in classes}
    if not isinstance(content, dict):
        raise IadError(f"{path} is not a mapping from the classes' names. {_SHAPE}")
    guide = {}
    for name, given in content.items():
        if class_key(name) not in known:
            raise IadError(
                f"{path} names '{name}', which is no class.{did_you_mean(name, classes)}"
            )
        guide[known[class_key(name)]] = _of_class(given, path, f"{path}, class '{name}'")
    return guide


def _of_class(given: Any, path: Path, place: str) -> ClassGuide:
    fields = given if isinstance(given, dict) else {"description": given}
    text, files = fields.get("description", ""), fields.get("examples") or []
    files = [files] if isinstance(files, str) else files
    is_text = isinstance(files, list) and all(isinstance(each, str) for each in (text, *files))
    if not is_text or fields.keys() - {"description", "examples"}:
        raise IadError(f"{place}: this cannot be read. {_SHAPE}")
    if len(files) > MAX_EXAMPLES:
        raise IadError(
            f"{place}: there are {len(files)} examples, and the limit is {MAX_EXAMPLES}."
        )
    return ClassGuide(text.strip(), [_example(path.parent / f.replace("\\", "/")) for f in files])


def _example(file: Path) -> bytes:
    picture = read_image(file, np.array(read_size(file)))
    picture.thumbnail((EXAMPLE_SIDE, EXAMPLE_SIDE))
    return to_jpeg(picture, 85)
