"""Equality of parsed JSON. To Python, 1 equals true, and to JSON it does not."""

from collections.abc import Hashable
from typing import Any

_LARGE = 2**53


def is_number(value: Any) -> bool:
    return type(value) is int or type(value) is float


def identity(value: Any) -> Hashable:
    """Equal for equal JSON, so that a set can hold it. 1 equals 1.0."""
    if isinstance(value, dict):
        return frozenset((key, identity(member)) for key, member in value.items())
    if isinstance(value, list):
        return tuple(map(identity, value))
    if is_number(value) and abs(value) > _LARGE:
        # Large integers can be chosen to share a hash, which would make a set quadratic.
        return int, hex(int(value))
    return (bool, value) if isinstance(value, bool) else value


def same(left: Any, right: Any) -> bool:
    return bool(left == right) and identity(left) == identity(right)
