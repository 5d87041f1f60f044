"""JSONata's functions: the library's, but ours where the library's is wrong or has no bound."""

import base64
import math
from collections.abc import Callable
from functools import cmp_to_key
from typing import Any

from taskmill.expressions import numbers, patterns, pictures, values
from taskmill.expressions.budget import BYTES_A_STEP, require_size
from taskmill.expressions.errors import ExpressionFailed
from taskmill.expressions.library import Functions, Jsonata, Utils, running
from taskmill.expressions.native import Native, signature_like
from taskmill.values.equality import identity, is_number


def _pad(text: str, width: float, filler: str | None) -> Any:
    require_size(abs(width))
    running().budget.spend(abs(width) // BYTES_A_STEP)
    return Functions.pad(text, width, filler)


def _join(texts: list[str], separator: str | None) -> str:
    require_size((len(texts) - 1) * len(separator or ""))
    return (separator or "").join(texts)


def _base64_decode(text: str) -> str:
    """The library's gives nothing for bytes that are no text, so a field would vanish unnoticed."""
    letters = "".join(text.split()).replace("-", "+").replace("_", "/")
    try:
        return base64.b64decode(letters + "=" * (-len(letters) % 4), validate=True).decode()
    except ValueError:
        raise ExpressionFailed("$base64decode needs the Base64 of a text in UTF-8.") from None


def _distinct(members: Any) -> Any:
    if not isinstance(members, list):
        return members
    first: dict[Any, Any] = {}
    for member in members:
        first.setdefault(identity(member), member)
    kept = list(first.values())
    return Utils.create_sequence_from_iter(kept) if Utils.is_sequence(members) else kept


def _sort(members: list[Any], comes_after: Any) -> list[Any]:
    if comes_after is None:
        texts = all(isinstance(it, str) for it in members)
        if len(members) > 1 and not texts and not all(map(is_number, members)):
            raise ExpressionFailed("$sort needs a function, unless all are texts or all numbers.")
        return sorted(members)

    # Python asks only whether a member is less than another, so ties keep their order.
    def compare(left: Any, right: Any) -> int:
        return -1 if Jsonata.boolize(Functions.func_apply(comes_after, [right, left])) else 0

    return sorted(members, key=cmp_to_key(compare))


def _spread(value: Any) -> Any:
    if not isinstance(value, list | dict):
        return value
    running().budget.spend(2 * len(value))
    if isinstance(value, dict):
        return Utils.create_sequence_from_iter({key: it} for key, it in value.items())
    parts = map(_spread, value)
    return [it for part in parts for it in (part if isinstance(part, list) else [part])]


def _zip(*lists: Any) -> Any:
    running().budget.spend(min(len(it or ()) for it in lists) * (1 + len(lists) / 8))
    return Functions.zip(*lists)


def clone(value: Any) -> Any:
    if not isinstance(value, list | dict):
        return value
    running().budget.spend(1 + len(value) / 4)
    if isinstance(value, dict):
        return {key: clone(member) for key, member in value.items()}
    return [clone(member) for member in value]


_OURS: dict[str, Callable[..., Any]] = {
    "average": numbers.average,
    "base64decode": _base64_decode,
    "ceil": lambda number: math.ceil(number),
    "clone": clone,
    "contains": patterns.contains,
    "distinct": _distinct,
    "floor": lambda number: math.floor(number),
    "formatBase": pictures.format_base,
    "formatInteger": pictures.format_integer,
    "formatNumber": pictures.format_number,
    "fromMillis": pictures.from_millis,
    "join": _join,
    "lookup": lambda value, name: running().member(value, name, running().optional),
    "lowercase": lambda text: text.lower(),
    "match": patterns.match,
    "millis": lambda: running().timestamp,
    "now": pictures.now,
    "number": numbers.cast,
    "pad": _pad,
    "parseInteger": pictures.parse_integer,
    "power": numbers.power,
    "replace": patterns.replace,
    "round": numbers.rounded,
    "sort": _sort,
    "split": patterns.split,
    "spread": _spread,
    "string": values.to_text,
    "sum": numbers.total,
    "toMillis": pictures.to_millis,
    "zip": _zip,
}
_TAKE_UNDEFINED = {"append", "assert", "count", "error", "exists", "millis", "now", "zip"}
_WALK_NOTHING = {"append", "count", "exists", "length", "lookup", "substring", "type"}
_COUNT_THEIR_CALLS = {"each", "filter", "map", "reduce", "sift", "single"}
UNREPEATABLE = {"random", "shuffle"}

STANDARD: dict[str, Any] = {
    name: Native(
        _OURS.get(name, function.method),
        signature_like(function),
        walks=name not in _WALK_NOTHING | _COUNT_THEIR_CALLS,
        total=name in _TAKE_UNDEFINED,
    )
    for name, function in Jsonata.static_frame.bindings.items()
    if name not in {"eval", *UNREPEATABLE}
}
