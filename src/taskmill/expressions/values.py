"""JSON values on their way into and out of the library, and their equality and text."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from taskmill.expressions import numbers
from taskmill.expressions.budget import require_size, text_bytes
from taskmill.expressions.errors import ExpressionFailed
from taskmill.expressions.library import NULL
from taskmill.values.equality import is_number


def parsed(text: str | bytes) -> Any:
    require_size(text_bytes(text) if isinstance(text, str) else len(text))
    try:
        return inward(msgspec.json.decode(text))
    except msgspec.DecodeError as error:
        raise ExpressionFailed(f"It reads a text that is not JSON: {error}.") from None


def inward(value: Any) -> Any:
    """A copy for the library, in which a null cannot be mistaken for undefined."""
    if isinstance(value, dict):
        return {key: inward(member) for key, member in value.items()}
    if isinstance(value, list):
        return [inward(member) for member in value]
    if isinstance(value, float):
        return numbers.tidy(value)
    return NULL if value is None else value


def outward(value: Any) -> Any:
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {key: outward(member) for key, member in value.items()}
    if isinstance(value, list):
        return [outward(member) for member in value]
    if value is NULL or value is None:
        return None
    raise ExpressionFailed("It gives a function, which is not JSON.")


def to_text(value: Any, pretty: Any = False) -> str:
    """`$string`. The library's rounds integers, and escapes every letter beyond ASCII."""
    if isinstance(value, str):
        return value
    if not isinstance(value, dict | list | int | float) and value is not NULL:
        return ""
    pieces, size = [], 0
    for piece in _pieces(value, "\n" if pretty else ""):
        require_size(size := size + len(piece))
        pieces.append(piece)
    return "".join(pieces)


_quoted = json.JSONEncoder(ensure_ascii=False).encode


def _pieces(value: Any, margin: str) -> Iterator[str]:
    if isinstance(value, dict | list) and value:
        inner = margin and margin + "  "
        before, closing = "{}" if isinstance(value, dict) else "[]"
        for member in value:
            yield before + inner
            if isinstance(value, dict):
                yield _quoted(member) + (": " if margin else ":")
                member = value[member]
            yield from _pieces(member, inner)
            before = ","
        yield margin + closing
    elif is_number(value):
        yield numbers.to_text(value)
    elif value is NULL or value is None:
        yield "null"
    else:
        yield _quoted(value if isinstance(value, str | bool | dict | list) else "")
