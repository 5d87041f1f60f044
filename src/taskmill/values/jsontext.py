"""Users' JSON, kept exact: every digit of a number, NUL and unpaired surrogates all survive."""

import functools
import json
import marshal
import math
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import msgspec

LONGEST_PARSED = 100_000
"""Bytes of JSON. As Python objects it can take twenty times as much, in each of many threads."""

DIGITS = 4300
"""Python converts no longer integer, as the time grows with the square of its length."""

Path = tuple[str | int, ...]
"""A place in a value: the names and indexes that lead to it."""

_NESTING = (dict, list)

_INDEX = re.compile(r"0|[1-9][0-9]{0,9}")


class OverLimit(ValueError):
    """It is JSON, but past what Python can hold."""


class Misfit(ValueError):
    """JSON that a type refuses to read."""


class Number(float):
    """A number whose digits a float would change, such as 19.90. It prints as it was written."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = str(text)

    def __repr__(self) -> str:
        return self.text

    def __reduce__(self) -> tuple[Any, ...]:
        return Number, (self.text,)

    def shortest(self) -> str:
        """The float's own text if that is the same number, and otherwise all the digits."""
        from decimal import Context

        exact = Context(prec=len(self.text) + 17, traps=[]).create_decimal
        short = repr(float(self))
        return short if exact(short) == exact(self.text) else self.text


class Repeating(dict[str, Any]):
    """An object that gave a name twice. JSON allows it, and the last value stands."""

    name: str


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(plain := dict(pairs)) == len(pairs):
        return plain
    marked = Repeating(plain)
    marked.name = Counter(name for name, _ in pairs).most_common(1)[0][0]
    return marked


def _integer(text: str) -> int:
    if len(text.lstrip("-")) > DIGITS:
        raise OverLimit(f"an integer has more than {DIGITS:,} digits")
    return int(text)


def number(text: str) -> float:
    """A JSON number with a fraction or an exponent. Raises `ValueError`."""
    if repr(value := float(text)) == text:
        return value
    if math.isinf(value):
        raise ValueError(f"the number {text[:40]} is too large for a float")
    return Number(text)


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


# Making a decoder or an encoder takes as long as using it on a small item, so each is made once.
@functools.cache
def _strict() -> json.JSONDecoder:
    return json.JSONDecoder(
        parse_float=number, parse_int=_integer, parse_constant=_refuse, object_pairs_hook=_object
    )


@functools.cache
def _lenient() -> json.JSONDecoder:
    return json.JSONDecoder(parse_float=number)


@functools.cache
def _compact(sort_keys: bool) -> Callable[[Any], str]:
    """`JSONEncoder.encode` makes this encoder anew for each value, with the same arguments.

    It keeps no record of what it has entered, so a value that holds itself is a `RecursionError`.
    """
    make = json.encoder.c_make_encoder  # type: ignore[attr-defined]
    refuse, quote = json.JSONEncoder().default, json.encoder.encode_basestring
    parts = make(None, refuse, quote, None, ":", ",", sort_keys, False, False)
    return lambda value: "".join(parts(value, 0))


_quickly = msgspec.json.Decoder(float_hook=number).decode


def read(data: str | bytes) -> Any:
    """JSON that Taskmill wrote, or that `parse` has let in. Raises `ValueError`."""
    try:
        return _quickly(data)
    except (ValueError, RecursionError):
        # msgspec is several times as fast, but refuses an unpaired surrogate.
        return json.loads(data, cls=_lenient)  # type: ignore[arg-type]


def parse(data: str | bytes, max_depth: int) -> Any:
    """Strict JSON from outside. Raises `ValueError`."""
    try:
        value = json.loads(data, cls=_strict)  # type: ignore[arg-type]
    except RecursionError:
        raise OverLimit(f"it is nested more than {max_depth} deep") from None
    level = [value]
    for _ in range(max_depth):
        level = [
            inner
            for outer in level
            if isinstance(outer, _NESTING)
            for inner in (outer.values() if isinstance(outer, dict) else outer)
        ]
        if not level:
            return value
    if any(isinstance(inner, _NESTING) for inner in level):
        raise OverLimit(f"it is nested more than {max_depth} deep")
    return value


def dump(value: Any, *, sort_keys: bool = False) -> bytes:
    """Compact JSON on one line, of JSON's own types. `values.write` takes a user's other types.

    An unpaired surrogate leaves as the escape that JSON has for it. With `sort_keys`, the text is
    for comparing values, so 19.90 is written as 19.9 is.
    """
    return _text(value, sort_keys).encode(errors="backslashreplace")


def dump_builtin(value: Any) -> bytes:
    """As `dump`, for a value that `is_builtin` has passed."""
    return _compact(False)(value).encode(errors="backslashreplace")


def dump_each(values: list[Any]) -> list[bytes]:
    """As `dump` of each."""
    if not is_builtin(values):
        return list(map(dump, values))
    return [it.encode(errors="backslashreplace") for it in map(_compact(False), values)]


def is_builtin(value: Any) -> bool:
    """Whether it holds only Python's own types, with no subclass such as `Number`."""
    try:
        # marshal refuses every subclass, and is many times as fast as a walk in Python.
        marshal.dumps(value)
    except ValueError:
        return False
    return True


def _text(value: Any, sort_keys: bool) -> str:
    """Python's encoder would write a `Number` as a float, so it gets only the parts with none."""
    if isinstance(value, Number):
        return value.shortest() if sort_keys else value.text
    if not isinstance(value, dict | list | tuple) or is_builtin(value):
        return _compact(sort_keys)(value)
    if not isinstance(value, dict):
        return f"[{','.join([_text(it, sort_keys) for it in value])}]"
    names = sorted(value) if sort_keys else value
    members = [f"{_compact(False)(key(it))}:{_text(value[it], sort_keys)}" for it in names]
    return f"{{{','.join(members)}}}"


def key(name: Any) -> str:
    """The text that JSON has for a key that is a text, a number, a boolean or None."""
    return name if isinstance(name, str) else dump(name).decode()


def tokens(pointer: str) -> list[str]:
    """The parts of an RFC 6901 JSON Pointer."""
    if pointer[:1] not in ("", "/") or re.search(r"~(?![01])", pointer):
        raise ValueError('must be a JSON Pointer, like "/body/id"')
    return [part.replace("~1", "/").replace("~0", "~") for part in pointer.split("/")[1:]]


def position(token: str) -> int | None:
    """The list index that a pointer's part spells, if any."""
    return int(token) if _INDEX.fullmatch(token) else None
