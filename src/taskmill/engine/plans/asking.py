"""Asking a type's own function about a job's inputs, where a schema cannot judge them."""

from collections import defaultdict
from typing import Any

import msgspec

from taskmill import bounds
from taskmill.model.types import Type
from taskmill.ports import Denied, NoSuchFunction, Unavailable
from taskmill.problems import MISFIT, Invalid, quoted
from taskmill.protocol import VERSION
from taskmill.stack import Stack
from taskmill.values import jsontext

MOST_INPUTS = 2000


class _Answer(msgspec.Struct):
    refusals: list[str | None]


class Questions:
    """One graph's, asked in one call of each function. The handler judges whatever is left out."""

    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._room = bounds.BODY_BYTES
        self._places: dict[tuple[str, str], dict[bytes, str]] = defaultdict(dict)

    def takes_more(self, type: Type) -> bool:
        asked = self._places.get((type.name, type.function), ())
        return type.checks_inputs and self._room > 0 and len(asked) < MOST_INPUTS

    def add(self, type: Type, input: Any, place: str, *, is_whole: bool) -> None:
        if self.takes_more(type):
            text = jsontext.dump({"input": input, "is_whole": is_whole})
            self._room -= len(text)
            if self._room >= 0:
                self._places[type.name, type.function].setdefault(text, place)

    def ask(self) -> None:
        """Raises `Invalid`."""
        for (type, function), places in self._places.items():
            event = b'{"taskmill":{"version":%d,"check":[%s]}}' % (VERSION, b",".join(places))
            try:
                reply = self._stack.invoker.call(function, event)
                refusals = msgspec.json.decode(reply, type=_Answer).refusals
            except (Unavailable, Denied, NoSuchFunction, msgspec.DecodeError) as error:
                self._stack.observer.error("Inputs were not checked", error, type=type)
                continue
            for place, refusal in zip(places.values(), refusals, strict=False):
                if refusal is not None:
                    raise Invalid(f"{place}: {MISFIT} {quoted(type)}: {refusal}")
