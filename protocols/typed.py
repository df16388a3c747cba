"""Plain values into typed ones, with errors in a user's words."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import inspect

from protocols.errors import InputError, unknown


def typed(value: Any, kind: Any, where: str) -> Any:
    """`value` as a `kind`. `where` names its source, for the error."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise _explained(str(error), kind, where) from None


def _explained(message: str, kind: Any, where: str) -> InputError:
    problem, _, path = message.partition(" - at ")
    path = path.rpartition("$")[2].strip("`.")
    kinds = [inspect.type_info(kind)]
    for step in re.findall(r"\[[^]]*\]|\w+", path):
        kinds = [inner for outer in _options(kinds) for inner in _inside(outer, step)]
    place = f"{where}, at {path.replace('[...]', '.*')}" if path else where
    options = list(_options(kinds))
    structs = [each for each in options if isinstance(each, inspect.StructType)]
    if key := re.fullmatch(r"Object contains unknown field `(.*)`", problem):
        return unknown("key", key[1], {f.name for each in structs for f in each.fields}, place)
    choices = [v for each in options if isinstance(each, inspect.LiteralType) for v in each.values]
    advice = f"Its named values are: {', '.join(map(str, choices))}" if choices else "Correct it."
    if "[...]" in path:  # msgspec does not say which entry of a mapping it means
        advice += " (* stands for one of the entries there.)"
    return InputError(f"{place}: {problem}.", advice)


def _options(kinds: list[inspect.Type]) -> Iterator[inspect.Type]:
    for kind in kinds:
        yield from kind.types if isinstance(kind, inspect.UnionType) else [kind]


def _inside(kind: inspect.Type, step: str) -> list[inspect.Type]:
    if isinstance(kind, inspect.StructType):
        return [field.type for field in kind.fields if field.name == step]
    if isinstance(kind, inspect.DictType):
        return [kind.value_type]
    return [kind.item_type] if isinstance(kind, inspect.ListType) else []
