"""Reads a table of a settings file into a msgspec schema, and names the key in every complaint."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import inspect

T = TypeVar("T", bound=msgspec.Struct)


class Table(msgspec.Struct, forbid_unknown_fields=True):
    """A default of None stands for a key that is optional, or whose default depends on others."""

    @property
    def settings(self) -> dict[str, Any]:
        fields = msgspec.structs.asdict(self)
        return {key: value for key, value in fields.items() if value is not None}


def between(low: int, high: int) -> msgspec.Meta:
    return msgspec.Meta(ge=low, le=high)


def read(given: Mapping[str, Any], schema: type[T], where: str = "") -> T:
    """Names may have any case, and 25.0 is 25. A schema's `__post_init__` checks keys together."""
    keys = {key: _plain(value) for key, value in given.items()}
    try:
        return msgspec.convert(keys, schema)
    except msgspec.ValidationError as error:
        raise ValueError(where + (_fault(keys, schema) or str(error))) from error


def _plain(value: Any) -> Any:
    match value:
        case np.generic():
            return _plain(value.item())
        case list() | tuple():
            return [*map(_plain, value)]
        case str():
            return value.lower()
        case float() if value.is_integer():
            return int(value)
    return value


def _fault(keys: dict[str, Any], schema: type[msgspec.Struct]) -> str | None:
    known = schema.__struct_fields__
    for key in keys if schema.__struct_config__.forbid_unknown_fields else ():
        if key not in known:
            close = get_close_matches(str(key).lower(), known, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"known: {', '.join(known)}"
            return f"unknown key {key!r}; {hint}"
    for field in msgspec.structs.fields(schema):
        if field.name not in keys and field.required:
            return f"{field.name} is missing"
        try:
            if field.name in keys:
                msgspec.convert(keys[field.name], field.type)
        except msgspec.ValidationError:
            allowed = _allowed(inspect.type_info(field.type))
            return f"{field.name} must be {allowed}, not {keys[field.name]!r}"
    return None


def _allowed(kind: inspect.Type) -> str:
    match kind:
        case inspect.IntType(ge=low, le=high):
            return f"a whole number from {low} to {high}"
        case inspect.BoolType():
            return "true or false"
        case inspect.LiteralType(values=values):
            return f"one of {', '.join(map(str, values))}"
        case inspect.ListType(max_length=most):
            return f"a list of 1 to {most} such values"
        case inspect.UnionType(types=types):
            return ", or ".join(filter(None, map(_allowed, types)))
        case inspect.StrType():
            return "text"
    return ""
