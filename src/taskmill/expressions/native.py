"""A function written in Python, as the library calls it."""

import inspect
from collections.abc import Callable
from typing import Any

from taskmill.expressions import numbers
from taskmill.expressions.library import NULL, Jsonata, Signature, running
from taskmill.values.equality import is_number


class _Signature(Signature):  # type: ignore[misc]
    def get_symbol(self, value: Any) -> Any:
        # The library takes a null argument for a missing one, so `$sum(null)` would be no error.
        return "l" if value is NULL else super().get_symbol(value)


def signature(text: str, name: str) -> Any:
    return _Signature(text, name)


def signature_like(function: Any) -> Any:
    """The signature of one of the library's functions."""
    copy: Any = _Signature.__new__(_Signature)
    vars(copy).update(vars(function.signature))
    return copy


class Native(Jsonata.JFunction):  # type: ignore[misc]
    """Pays for its arguments and its result, even when `$map` calls it and no step is counted."""

    def __init__(
        self, body: Callable[..., Any], signature: Any, *, walks: bool = True, total: bool = False
    ) -> None:
        """`walks` if it goes through its arguments, and `total` if the first may be undefined."""
        self.body, self.signature, self.walks, self.total = body, signature, walks, total
        self.function_name = signature.function_name
        self.arity = len(inspect.signature(body).parameters)

    def call(self, focus: Any, arguments: list[Any]) -> Any:
        arguments = [*arguments, *[None] * (self.arity - len(arguments))]
        if not self.total and arguments[0] is None:
            return None
        budget = running().budget
        budget.spend(1)
        for argument in arguments if self.walks else ():
            budget.walked(argument)
        result = self.body(*arguments)
        if is_number(result):
            return numbers.tidy(result)
        budget.made(result)
        return result
