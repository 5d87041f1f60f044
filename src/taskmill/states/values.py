"""JSON values as states pass them: their text and size, and timestamps."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

import msgspec

from taskmill.bounds import MB
from taskmill.states.errors import DATA_LIMIT, StateError
from taskmill.values import times

DATA_BYTES = 4 * MB
DATA_DEPTH = 200

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)", re.ASCII)

encode = msgspec.json.encode
decode = msgspec.json.decode


def to_text(value: Any) -> str:
    return encode(value).decode()


def require_size(size: int) -> None:
    if size > DATA_BYTES:
        raise StateError(DATA_LIMIT, f"A state's data can be {DATA_BYTES // MB} MB, and is more.")


def bounded(value: Any) -> Any:
    """The value, unless it is too large, or so deep that it could not be stored and read again."""
    try:
        text = encode(value)
    except RecursionError:
        text = None
    require_size(len(text or b""))
    if text is None or _too_deep(value, text):
        raise StateError(DATA_LIMIT, f"A state's data can be nested {DATA_DEPTH} deep.")
    return value


def _too_deep(value: Any, text: bytes) -> bool:
    if text.count(b"[") + text.count(b"{") <= DATA_DEPTH:
        return False
    level = [value]
    for _ in range(DATA_DEPTH + 1):
        if not (level := [it for it in level if isinstance(it, list | dict)]):
            return False
        level = [member for it in level for member in members(it)]
    return True


def each_bounded(parts: Iterable[Any]) -> Iterator[Any]:
    """Fails as soon as the parts are too large together, though they may all be one object."""
    size = 0
    for part in parts:
        require_size(size := size + len(encode(part)))
        yield part


def members(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def instant(value: Any) -> int | None:
    """The microseconds of an RFC 3339 timestamp, or None if it is not one."""
    if not isinstance(value, str) or not _TIMESTAMP.fullmatch(value):
        return None
    try:
        return times.from_datetime(datetime.fromisoformat(value))
    except ValueError:
        return None


def timestamp(millis: int) -> str:
    return times.show(1000 * millis, "milliseconds")
