"""Refusing a typo in what a job reads of Taskmill's own values: a status, an error, `$context`.

Left to run, it would fail its step late, or make a condition false for ever and in silence.
Each function raises `Invalid`.
"""

from collections.abc import Sequence
from typing import Any, get_args

from taskmill.model.base import UNKNOWN, Code, Status
from taskmill.model.flow import CONTEXT
from taskmill.problems import Invalid, nearest, quoted

_KNOWN: dict[str, tuple[str, Sequence[str]]] = {
    "status": ("A status", ()),
    "error": ("An error", tuple(UNKNOWN.shown())),
    "context": ("$context", CONTEXT),
}
"""Each kind of value, with its name in a message and its fields."""


def check_path(of: str, path: Sequence[str]) -> None:
    """`path` has the names that are looked up in a value of this kind, each under the last."""
    if of not in _KNOWN or not path:
        return
    called, fields = _KNOWN[of]
    if path[0] not in fields:
        hint = nearest(path[0], fields) or f" It has {', '.join(fields) or 'none'}."
        raise Invalid(f"{called} has no field {quoted(path[0])}.{hint}")
    if len(path) > 1:
        raise Invalid(f"{quoted(path[0])} is no object, so it has no field {quoted(path[1])}.")


def check_values(of: str, pointer: str, constants: list[Any]) -> None:
    """`constants` are those that a condition compares the value at this pointer with."""
    for text in (it for it in constants if isinstance(it, str)):
        if of == "status" and text not in Status.__members__:
            final = ", ".join(status for status in Status if status.final)
            raise Invalid(f"{quoted(text)} is no status. A step ends as one of {final}.")
        if (of, pointer) == ("error", "/code") and text not in get_args(Code):
            hint = nearest(text, get_args(Code)) or " An exception's name is at /type."
            raise Invalid(f"{quoted(text)} is no code of an error.{hint}")
