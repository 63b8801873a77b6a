"""Validation of settings against the ranges and choices that their dataclasses declare.

A field states its range in its type, as in `Annotated[float, Interval(gt=0, le=1)]`, and its
choices as a `Literal`. A rule about several fields belongs in `__post_init__`.
"""

from collections.abc import Hashable, Mapping
from dataclasses import MISSING, fields, is_dataclass, replace
from functools import cache
from inspect import get_annotations
from typing import Annotated, Any, Literal, TypeVar, cast, get_args, get_origin, get_type_hints

from annotated_types import Interval
from pydantic import ConfigDict, TypeAdapter, ValidationError

from iad_cli.core.errors import IadError, require_choice
from iad_cli.core.limits import MAX_QUANTITY

Count = Annotated[int, Interval(ge=1)]
Natural = Annotated[int, Interval(ge=0)]
Positive = Annotated[float, Interval(gt=0, le=MAX_QUANTITY)]
NonNegative = Annotated[float, Interval(ge=0, le=MAX_QUANTITY)]
Share = Annotated[float, Interval(ge=0, le=1)]
OpenShare = Annotated[float, Interval(gt=0, lt=1)]
PositiveShare = Annotated[float, Interval(gt=0, le=1)]

S = TypeVar("S")

_RULES = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, extra="forbid")
_BOUNDS = {"gt": "above {:g}", "ge": "{:g} or more", "lt": "below {:g}", "le": "at most {:g}"}


def validate(schema: type[S], values: Mapping[str, Any], section: str = "") -> S:
    """Return the dataclass `schema` with these `values`. Errors name keys under `section`."""
    try:
        return _adapter(cast(Hashable, schema)).validate_python([dict(values)])[0]
    except ValidationError as error:
        fault = error.errors()[0]
    hint: Any = schema
    path = [section] if section else []
    for part in fault["loc"][1:]:
        if is_dataclass(hint) and part in (hints := get_type_hints(hint, include_extras=True)):
            hint = hints[str(part)]
            path.append(str(part))
    key, value = ".".join(path), fault["input"]
    if fault["type"] == "missing":
        raise IadError(f"{key} has no default. Set it, as in {key}=VALUE.")
    if choices := _find(hint, Literal):
        require_choice(key, value, choices)
    if not fault["type"].endswith(("_type", "_parsing", "_float")) and (
        interval := _find(hint, Interval)
    ):
        if interval.le == MAX_QUANTITY and fault["type"] != "less_than_equal":
            interval = replace(interval, le=None)
        raise IadError(f"{key}={value} is not valid: it must be {_describe(interval)}.")
    raise IadError(f"{key}={value} is not valid: {fault['msg'][0].lower()}{fault['msg'][1:]}.")


def check_declared(schema: Any) -> None:
    """Raise a TypeError if a class has a default that `dataclass` would ignore."""
    keys = {field.name for field in fields(schema)}
    for base in schema.__mro__:
        annotated = set(get_annotations(base))
        declared = annotated if "__dataclass_fields__" in vars(base) else set()
        is_settings = is_dataclass(base)
        if lost := (keys & set(vars(base)) | (annotated if is_settings else set())) - declared:
            raise TypeError(
                f"{base.__name__} needs @dataclass, and a type for each of its keys:"
                f" {', '.join(sorted(lost))}."
            )


def defaults_of(schema: Any) -> dict[str, Any]:
    """Return a dataclass's defaults as plain data, with None for a field that has none."""
    values = {}
    for field in fields(schema):
        if is_dataclass(factory := field.default_factory):
            values[field.name] = defaults_of(factory)
        elif factory is not MISSING:
            values[field.name] = factory()
        else:
            values[field.name] = None if field.default is MISSING else field.default
    return values


def jsonable(values: dict[str, Any]) -> dict[str, Any]:
    """Return settings as JSON values. A plug-in's settings may contain paths, sets or enums."""
    return dict(TypeAdapter(Any).dump_python(values, mode="json"))


@cache
def _adapter(schema: Any) -> TypeAdapter[list[Any]]:
    """Wrap the schema in a list, because pydantic takes no config for a bare dataclass."""
    return TypeAdapter(list[schema], config=_RULES)


def _find(hint: Any, wanted: Any) -> Any:
    """Return the choices of the `Literal`, or the `Interval`, at any depth of a type."""
    if wanted is Literal and get_origin(hint) is Literal:
        return get_args(hint)
    if wanted is Interval and isinstance(hint, Interval):
        return hint
    return next(filter(None, (_find(inner, wanted) for inner in get_args(hint))), None)


def _describe(interval: Interval) -> str:
    if interval.ge is not None and interval.le is not None:
        return f"from {interval.ge} to {interval.le}"
    bounds = ((text, getattr(interval, name)) for name, text in _BOUNDS.items())
    return " and ".join(text.format(bound) for text, bound in bounds if bound is not None)
