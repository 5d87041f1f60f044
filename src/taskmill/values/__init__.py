"""The one place that writes a user's Python values as JSON: unchanged, or refused by name.

Dates, decimals and the like are written as pydantic would. It loads only for a value that needs it.
"""

import dataclasses
import enum
import functools
import math
import re
import types
import typing
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import suppress
from typing import Any

from taskmill.values import jsontext
from taskmill.values.jsontext import Misfit, Path

__all__ = ["Misfit", "Unwritable", "hints", "parts", "plain", "write"]

_MODULES_OF_TEXTS = ("pydantic", "fractions", "ipaddress", "pathlib", "zoneinfo")
_KEY_THAT_WAS_NO_TEXT = re.compile(rb'"(?:-?[0-9][0-9.e+-]*+|true|false|null)":')


class Unwritable(ValueError):
    """A part of a value that JSON cannot hold, or that would arrive as something else."""

    def __init__(self, path: Path, cause: str, part: Any = None) -> None:
        place = ".".join(map(str, path))
        super().__init__(f'"{place}" {cause}' if path else f"the value {cause}")
        self.part = part


def write(value: Any) -> bytes:
    """Raises `Unwritable`."""
    if jsontext.is_builtin(value):
        try:
            # The keys 1 and "1" would be written alike, and only `plain` notices that.
            if not _KEY_THAT_WAS_NO_TEXT.search(text := jsontext.dump_builtin(value)):
                return text
        except (TypeError, ValueError, RecursionError):
            pass
    elif hasattr(type(value), "__pydantic_fields__") and (whole := _typed().quickly(value)):
        return bytes(whole)
    try:
        return jsontext.dump(plain(value))
    except RecursionError:
        raise Unwritable((), "holds itself, or is nested too deeply") from None


def plain(value: Any, path: Path = ()) -> Any:
    """A copy of the value that has only JSON's types. Raises `Unwritable`."""
    kind = type(value)
    if value is None or kind is str or kind is int or kind is bool:
        return value
    if isinstance(value, enum.Enum):
        return plain(value.value, path)
    if isinstance(value, float) and not math.isfinite(value):
        raise Unwritable(path, f"is {value}, which is no number in JSON")
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple | deque):
        return [plain(it, (*path, at)) for at, it in enumerate(value)]
    if kind is dict:
        return _object(value, path)
    if hasattr(kind, "__pydantic_fields__"):
        return _model(value, path)
    if dataclasses.is_dataclass(kind):
        return _dataclass(value, path)
    if isinstance(value, Mapping):
        return _object(value, path)
    if isinstance(value, Set):
        return _in_order([plain(it, path) for it in value])
    return _scalar(value, path)


@functools.cache
def _typed() -> Any:
    # Imported late, as it loads pydantic. An import statement would cost each call a microsecond.
    from taskmill.values import typed

    return typed


def _in_order(members: list[Any]) -> list[Any]:
    """A set's order differs between processes, and a repeated job must be the same document."""
    try:
        return sorted(members)
    except TypeError:
        return sorted(members, key=jsontext.dump)


def _object(value: Mapping[Any, Any], path: Path) -> dict[str, Any]:
    made = {}
    for name, inner in value.items():
        if isinstance(key := plain(name, path), list | dict):
            raise Unwritable(path, f"has a {type(name).__name__} as a key, where JSON needs text")
        if (key := jsontext.key(key)) in made:
            raise Unwritable(path, f'has two keys that JSON writes as "{key}"')
        made[key] = plain(inner, (*path, key))
    return made


def _dataclass(value: Any, path: Path) -> Any:
    made = _object({it.name: getattr(value, it.name) for it in dataclasses.fields(value)}, path)
    if _may_be_misread(value.__class__):
        _check_read_back(value, made, path)
    return made


@functools.lru_cache(maxsize=256)
def _may_be_misread(kind: type) -> bool:
    """Most dataclasses cannot be, and a handler that returns one of those loads no pydantic."""
    return not all(it.init for it in dataclasses.fields(kind)) or any(
        _is_choice(part) or (dataclasses.is_dataclass(part) and type.__subclasses__(part))  # type: ignore[arg-type]
        for hint in hints(kind).values()
        for part in parts(hint)
    )


def _model(model: Any, path: Path) -> Any:
    """A pydantic model or dataclass, as pydantic writes it. Raises `Unwritable`."""
    dump = functools.partial(
        _typed().reader(model.__class__).adapter.dump_python, model, by_alias=True, warnings=False
    )
    try:
        held, made = dump(), dump(mode="json")
    except ValueError as error:
        # pydantic does not say which field it failed on, and `plain` does.
        plain(_fields(model), path)
        raise Unwritable(path, f"cannot be written: {error}") from None
    made = _mended(held, made, path)
    _check_read_back(model, made, path)
    return made


def _mended(held: Any, made: Any, path: Path) -> Any:
    """`held` and `made` are one dump, as Python's types and as JSON's."""
    if isinstance(made, dict) and isinstance(held, dict):
        if len(made) != len(held):
            plain(dict.fromkeys(held), path)
            return made
        pairs = zip(held.values(), made.items(), strict=True)
        return {key: _mended(one, other, (*path, key)) for one, (key, other) in pairs}
    if isinstance(made, list) and isinstance(held, list | tuple | deque) and len(held) == len(made):
        return [_mended(held[at], it, (*path, at)) for at, it in enumerate(made)]
    if isinstance(made, list) and isinstance(held, Set):
        plain(held, path)
        return _in_order(made)
    if isinstance(held, float):
        # This refuses a NaN, of which pydantic has made a null.
        return plain(held, path) if made is None or isinstance(made, float) else made
    if _is_secret(held) and made == "*" * 10:
        return plain(held, path)
    return made


def _check_read_back(sent: Any, made: Any, path: Path) -> None:
    """Raises `Unwritable` if a handler of the same type would get another value from `made`."""
    try:
        read = _typed().reader(sent.__class__).read(jsontext.dump(made))
    except Exception:
        # A handler of this type would refuse the value too, and so cannot get a wrong one.
        return
    with suppress(Exception):
        if read == sent:
            return
    _compare(sent, read, path, in_choice=False)


def _fields(value: Any) -> dict[str, Any] | None:
    if dataclasses.is_dataclass(value):
        return {it.name: getattr(value, it.name, None) for it in dataclasses.fields(value)}
    return dict(iter(value)) if hasattr(type(value), "__pydantic_fields__") else None


def _compare(sent: Any, read: Any, path: Path, *, in_choice: bool) -> None:
    """Outside a union, the annotation decides the type: a date in an `Any` may arrive as text."""
    mine, theirs = _fields(sent), _fields(read)
    if mine is not None and theirs is not None:
        if _class(sent) is not _class(read):
            raise _changed(sent, read, path)
        annotations = hints(type(read))
        for name, inner in mine.items():
            has_choice = any(map(_is_choice, parts(annotations.get(name))))
            _compare(inner, theirs.get(name), (*path, name), in_choice=has_choice)
    elif isinstance(sent, Mapping) and isinstance(read, Mapping) and len(sent) == len(read):
        for (key, inner), other in zip(sent.items(), read, strict=True):
            other = key if key in read else other
            if in_choice and key != other:
                raise _changed(key, other, path)
            _compare(inner, read[other], (*path, str(key)), in_choice=in_choice)
    elif (
        isinstance(sent, list | tuple) and isinstance(read, list | tuple) and len(sent) == len(read)
    ):
        for at, inner in enumerate(sent):
            _compare(inner, read[at], (*path, at), in_choice=in_choice)
    elif sent != read and (in_choice or plain(sent, path) != plain(read, path)):
        raise _changed(sent, read, path)


def _class(value: Any) -> Any:
    """`Box[int]` and `Box` are one class here."""
    return getattr(value, "__pydantic_generic_metadata__", {}).get("origin") or type(value)


def _changed(sent: Any, read: Any, path: Path) -> Unwritable:
    """The message has no value in it, since an excluded field often holds a secret."""
    if type(sent) is not type(read) and None not in (sent, read):
        kinds = f"has the type {type(sent).__name__}, and would arrive as {type(read).__name__}"
        return Unwritable(path, f"{kinds}. Give the field a type that tells them apart")
    return Unwritable(
        path,
        "would arrive with another value: it is excluded, or a serializer, a validator or an alias "
        'changes it. If that is meant, send model_dump(mode="json") in place of the model',
    )


def _scalar(value: Any, path: Path) -> Any:
    if _is_secret(value):
        raise Unwritable(
            path,
            "is a secret, which would arrive as asterisks. Anyone who can read a job can read its "
            "values, so send the secret's name",
        )
    if isinstance(value, Iterator):
        raise Unwritable(path, f"is a {type(value).__name__}. Make a list of it")
    from pydantic_core import PydanticSerializationError, to_jsonable_python

    try:
        return to_jsonable_python(value, fallback=_of_pydantic)
    except UnicodeError:
        raise Unwritable(path, "has bytes that are not UTF-8. Send them as base64") from None
    except (PydanticSerializationError, TypeError):
        name = type(value).__name__
        cause = f"holds {'an' if name[0] in 'AEIOaeio' else 'a'} {name}, which has no JSON form"
        raise Unwritable(path, cause, value) from None


def _of_pydantic(value: Any) -> Any:
    """Types that pydantic writes as text and its core does not know, such as URLs and paths."""
    if type(value).__module__.partition(".")[0] not in _MODULES_OF_TEXTS:
        raise TypeError
    return str(value)


def _is_secret(value: Any) -> bool:
    return hasattr(type(value), "get_secret_value")


def hints(annotated: type | Callable[..., Any]) -> dict[str, Any]:
    try:
        return typing.get_type_hints(annotated)
    except (NameError, TypeError):
        # It has none, or they name something that only type checkers import.
        return {}


def parts(annotation: Any) -> Iterator[Any]:
    """The annotation, and every annotation inside it."""
    yield annotation
    for inner in typing.get_args(annotation):
        yield from parts(inner)


def _is_choice(annotation: Any) -> bool:
    """Whether it is a union such as `date | str`, of which JSON does not say the member."""
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    return is_union and sum(it is not types.NoneType for it in typing.get_args(annotation)) > 1
