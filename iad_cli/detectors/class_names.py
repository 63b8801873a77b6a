"""Matching of a dataset's classes with a detector's, by name."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from iad_cli.core.arrays import Ints
from iad_cli.core.errors import IadError, did_you_mean, some_of
from iad_cli.core.names import class_key
from iad_cli.datasets.source import existing, read_yaml

ClassMap = dict[str, Any]
"""A map from a dataset's class to the detector's name for it, or to a list of names."""

_COCO_SPELLING = {
    "aeroplane": "airplane",
    "motorbike": "motorcycle",
    "sofa": "couch",
    "tvmonitor": "tv",
}


def read_class_map(given: object) -> ClassMap:
    """Return a class map that is given as a mapping, or as the path of a YAML file."""
    valid = "a mapping such as {sofa:couch}, or a YAML file of one"
    mapping = (
        read_yaml(existing("detector.classes", given, valid)) if isinstance(given, str) else given
    )
    if not isinstance(mapping, dict):
        raise IadError(f"detector.classes={given} is not valid: it must be {valid}.")
    return {str(name): value for name, value in mapping.items()}


def match_classes(
    classes: Sequence[str], known: Sequence[str], given: ClassMap, complete: bool = True
) -> list[list[int]]:
    """Return, for each of the dataset's `classes`, the indices of the matching `known` classes.

    The user's mapping comes first, then equal names, then VOC's and COCO's spellings of a name. A
    file's `known` classes are not `complete`: it lists only the classes that were detected.
    """
    exact, loose = defaultdict(list), defaultdict(list)
    for index, name in enumerate(known):
        exact[class_key(name)].append(index)
        loose[_loose_key(name)].append(index)
    position = {class_key(name): index for index, name in enumerate(classes)}
    # A name that is itself a class of the dataset is no other class's synonym.
    matches = [
        exact[class_key(name)]
        or [index for index in loose[_loose_key(name)] if class_key(known[index]) not in position]
        for name in classes
    ]
    for name, value in given.items():
        targets = [str(target) for target in (value if isinstance(value, list) else [value])]
        if class_key(name) not in position:
            raise _unknown(name, "dataset", classes)
        for target in targets:
            if complete and not exact[class_key(target)]:
                raise _unknown(target, "detector", known)
        matches[position[class_key(name)]] = [i for t in targets for i in exact[class_key(t)]]
    return matches


def match_model(
    model: str,
    known: Sequence[str],
    classes: Sequence[str],
    asked: Ints,
    given: ClassMap,
    needs_all: bool,
) -> tuple[list[list[int]], list[str]]:
    """Match a trained model's classes, with a note on those `asked` that it may lack and does."""
    matches, asked = match_classes(classes, known, given), np.unique(asked)
    lacking = [classes[label] for label in asked if not matches[label]]
    fault = (
        f"{model} has no class for: {some_of(lacking, 100)}. Map each with"
        f" detector.classes.NAME=ITS_NAME{', or use detector=weak' * needs_all}."
        f" It has: {some_of(dict.fromkeys(known), 100)}."
    )
    if lacking and (needs_all or len(lacking) == len(asked)):
        raise IadError(fault)
    return matches, [fault] * bool(lacking)


def _loose_key(name: str) -> str:
    squeezed = re.sub(r"[\s_/-]", "", class_key(name))
    return _COCO_SPELLING.get(squeezed, squeezed)


def _unknown(name: str, owner: str, valid: Sequence[str]) -> IadError:
    return IadError(
        f"detector.classes names '{name}', which the {owner} lacks.{did_you_mean(name, valid)}"
        f" It has: {some_of(valid, 100)}."
    )
