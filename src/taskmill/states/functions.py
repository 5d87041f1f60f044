"""The intrinsic functions. Each takes the source of chance, and then its arguments."""

import base64
import math
import re
from collections.abc import Callable
from random import Random
from typing import Any, TypeVar

from taskmill.expressions.extras import HASHES, digest, new_uuid
from taskmill.states import values
from taskmill.values.equality import identity, is_number, same

RANGE_ITEMS = 1000
_KINDS = {str: "a text", list: "an array", dict: "an object", bool: "true or false"}
T = TypeVar("T")


class BadArgument(Exception):
    pass


def _a(kind: type[T], value: Any) -> T:
    if not isinstance(value, kind):
        raise BadArgument(f"an argument must be {_KINDS[kind]}.")
    return value


def _integer(value: Any) -> int:
    """AWS rounds a fraction, halves upwards."""
    if not is_number(value):
        raise BadArgument("an argument must be a number.")
    return value if isinstance(value, int) else math.floor(value + 0.5)


def _as_java(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}={_as_java(it)}" for key, it in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_as_java, value)) + "]"
    return value if isinstance(value, str) else values.to_text(value)


def _format(_: Random, template: Any, *fillings: Any) -> str:
    texts = template if isinstance(template, tuple) else _a(str, template).split("{}")
    if len(texts) != len(fillings) + 1:
        raise BadArgument(f"the template has {len(texts) - 1} holes for {len(fillings)} values.")
    return "".join(text + _as_java(it) for text, it in zip(texts, [*fillings, ""], strict=True))


def _from_json(_: Random, text: Any) -> Any:
    try:
        return values.bounded(values.decode(text)) if _a(str, text).strip() else None
    except (ValueError, RecursionError):
        raise BadArgument("the text is not JSON.") from None


def _partition(_: Random, members: Any, size: Any) -> list[Any]:
    if (step := _integer(size)) < 1:
        raise BadArgument("the size must be positive.")
    return [members[at : at + step] for at in range(0, len(_a(list, members)), step)]


def _range(_: Random, *given: Any) -> list[int]:
    first, last, step = map(_integer, given)
    if not step or (last - first) // step >= RANGE_ITEMS:
        raise BadArgument(f"the step cannot be 0, nor the items more than {RANGE_ITEMS:,}.")
    return list(range(first, last + (1 if step > 0 else -1), step))


def _item(_: Random, members: Any, index: Any) -> Any:
    if not 0 <= _integer(index) < len(_a(list, members)):
        raise BadArgument(f"the array has no item {index}.")
    return members[_integer(index)]


def _unique(_: Random, members: Any) -> list[Any]:
    return list({identity(it): it for it in _a(list, members)}.values())


def _decode(_: Random, text: Any) -> str:
    try:
        padded: str = _a(str, text) + "=" * (-len(text) % 4)
        return base64.b64decode(padded, validate=True).decode(errors="replace")
    except ValueError:
        raise BadArgument("the text is not Base64.") from None


def _hash(_: Random, data: Any, algorithm: Any) -> str:
    if algorithm not in HASHES:
        raise BadArgument(f"the algorithm must be one of {', '.join(HASHES)}.")
    return digest(data.encode() if isinstance(data, str) else values.encode(data), algorithm)


def _merge(chance: Random, left: Any, right: Any, deep: Any) -> dict[str, Any]:
    merged: dict[str, Any] = _a(dict, left) | _a(dict, right)
    for key in left.keys() & right.keys() if _a(bool, deep) else ():
        if isinstance(left[key], dict) and isinstance(right[key], dict):
            merged[key] = _merge(chance, left[key], right[key], deep)
    return merged


def _random(chance: Random, start: Any, end: Any, seed: Any = None) -> int:
    if _integer(start) >= _integer(end):
        raise BadArgument("the start must be below the end.")
    source = chance if seed is None else Random(_integer(seed))
    return source.randrange(_integer(start), _integer(end))


def _split(_: Random, text: Any, separators: Any) -> list[str]:
    marks = re.escape("".join(sorted(set(_a(str, separators)))))
    return re.findall(f"[^{marks}]+" if marks else "(?s).+", _a(str, text))


FUNCTIONS: dict[str, tuple[Callable[..., Any], int, int | None]] = {
    "States.Array": (lambda _, *members: list(members), 0, None),
    "States.ArrayContains": (lambda _, a, b: any(same(it, b) for it in _a(list, a)), 2, 2),
    "States.ArrayGetItem": (_item, 2, 2),
    "States.ArrayLength": (lambda _, members: len(_a(list, members)), 1, 1),
    "States.ArrayPartition": (_partition, 2, 2),
    "States.ArrayRange": (_range, 3, 3),
    "States.ArrayUnique": (_unique, 1, 1),
    "States.Base64Decode": (_decode, 1, 1),
    "States.Base64Encode": (lambda _, it: base64.b64encode(_a(str, it).encode()).decode(), 1, 1),
    "States.Format": (_format, 1, None),
    "States.Hash": (_hash, 2, 2),
    "States.JsonMerge": (_merge, 3, 3),
    "States.JsonToString": (lambda _, value: values.to_text(value), 1, 1),
    "States.MathAdd": (lambda _, left, right: _integer(left) + _integer(right), 2, 2),
    "States.MathRandom": (_random, 2, 3),
    "States.StringSplit": (_split, 2, 2),
    "States.StringToJson": (_from_json, 1, 1),
    "States.UUID": (new_uuid, 0, 0),
}
"""Each with the least and the most arguments that it takes."""
