"""The functions that read and write times and numbers by a picture, such as `[Y]-[M01]`."""

import datetime
import re
from types import FunctionType, SimpleNamespace
from typing import Any

from taskmill.expressions import numbers, patterns
from taskmill.expressions.errors import ExpressionFailed
from taskmill.expressions.library import Functions, datetimeutils, running
from taskmill.values import times

LENGTH = 500
_WIDE = re.compile(r",[^\]]*[1-9][0-9_]{3}[^\]]*\]")
_WORDS = {"infinity", "NaN", "percent", "per-mille"}


def _short(text: str | None) -> str | None:
    """The library's work on a picture grows with its square, and with each width in it."""
    if text and len(text) > LENGTH:
        raise ExpressionFailed(f"A picture, or a text read by one, is over {LENGTH} characters.")
    if text and any(_WIDE.search(it) for it in "".join(text.split()).split("[")[1:]):
        raise ExpressionFailed("A width in a picture is over 999.")
    return text


def from_millis(millis: float, picture: str | None, zone: str | None) -> Any:
    return Functions.datetime_from_millis(millis, _short(picture), _short(zone))


def now(picture: str | None, zone: str | None) -> Any:
    return from_millis(running().timestamp, picture, zone)


class _GivenClock(datetime.datetime):
    @classmethod
    def utcnow(cls) -> Any:
        return times.to_datetime(1000 * running().timestamp)


# The library's reader makes a backtracking pattern of the picture, and takes the parts that the
# picture lacks from the real clock. This is the same function, with RE2 and the given clock.
_read_time = FunctionType(
    datetimeutils.DateTimeUtils.parse_datetime.__code__,
    vars(datetimeutils)
    | {
        "re": SimpleNamespace(compile=lambda it, _: patterns.compiled("(?i)" + it), IGNORECASE=0),
        "datetime": SimpleNamespace(**vars(datetime) | {"datetime": _GivenClock}),
    },
)


def to_millis(text: str, picture: str | None) -> Any:
    if picture is not None:
        return _read_time(_short(text), _short(picture))
    time = datetime.datetime.fromisoformat(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))
    return times.from_datetime(time.replace(tzinfo=time.tzinfo or datetime.UTC)) // 1000


def format_number(number: float, picture: str, options: dict[str, Any] | None) -> Any:
    for name, symbol in (options or {}).items():
        if len(symbol) > (LENGTH if name in _WORDS else 1):
            raise ExpressionFailed(f"The option {name} of $formatNumber is too long.")
    if numbers.is_big(number) and abs(number) >= 10**24:
        raise numbers.inexact()
    return Functions.format_number(number, _short(picture), options)


def format_integer(number: float, picture: str) -> Any:
    if numbers.is_big(number) and not re.search("[0-9]", picture):
        raise numbers.inexact()
    return Functions.format_integer(number, _short(picture))


def parse_integer(text: str, picture: str) -> Any:
    number = Functions.parse_integer(_short(text), _short(picture))
    if number is not None and abs(number) > numbers.SAFE and str(number) != text:
        raise numbers.inexact()
    return number


def format_base(number: float, radix: float | None) -> str:
    base = 10 if radix is None else int(radix)
    if not 2 <= base <= 36:
        raise ExpressionFailed("The radix of $formatBase must be from 2 to 36.")
    return str(Functions.base_repr(int(numbers.rounded(number, 0)), base)).lower()
