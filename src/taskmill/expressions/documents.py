"""Expressions in job documents: a typo is an error, and a retry computes the same."""

import operator
from collections import ChainMap
from collections.abc import Callable, Collection, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

from taskmill.expressions import budget, functions, values
from taskmill.expressions.bindings import Bindings, LoaderFailed
from taskmill.expressions.budget import Sizes
from taskmill.expressions.errors import ExpressionFailed, InvalidExpression
from taskmill.expressions.evaluator import Evaluator
from taskmill.expressions.names import Trail, parsed
from taskmill.problems import nearest, quoted

Loader = Callable[[], str | bytes]
"""Gives a value as JSON text, or raises a kind of `Absent`."""
Variables = Mapping[str, Loader | Mapping[str, Loader]]

_BY_STEP = ("steps", "errors")


class Named(NamedTuple):
    variables: frozenset[str]
    """Without the `$`, and apart from `steps` and `errors`."""
    steps: frozenset[str]
    errors: frozenset[str]


def named(text: str) -> Named:
    """What an expression that has been checked reads."""
    reads = parsed(text).reads
    variables = {it.variable for it in reads} - {*_BY_STEP, *functions.STANDARD}
    steps, errors = (
        frozenset(it.member for it in reads if it.variable == group and it.member is not None)
        for group in _BY_STEP
    )
    return Named(frozenset(variables), steps, errors)


def check(text: str, *, variables: Collection[str], steps: Collection[str]) -> Named:
    """Raises `InvalidExpression`, unless it reads only these variables and these steps."""
    if strays := parsed(text).strays:
        raise InvalidExpression(
            f"{quoted(strays[0])} is a field of nothing. A variable begins with $, a text is in "
            "quotes, and a name with a hyphen is in backticks."
        )
    known = [*variables, *_BY_STEP, *functions.STANDARD]
    for name, member in parsed(text).reads:
        if name == "eval":
            raise InvalidExpression("$eval is refused, as what it reads cannot be checked.")
        if name in functions.UNREPEATABLE:
            raise InvalidExpression(f"${name} is refused, as a retry must compute the same.")
        if name not in known:
            hint = nearest(f"${name}", [f"${it}" for it in known])
            raise InvalidExpression(f"There is no variable or function ${name} here.{hint}")
        if name in _BY_STEP:
            if member is None:
                raise InvalidExpression(f"${name} must be followed by a step, as in ${name}.NAME.")
            if member not in steps:
                hint = nearest(member, steps)
                raise InvalidExpression(f"There is no step {quoted(member)}.{hint}")
    return named(text)


def fields_read(text: str, variable: str) -> set[str | None]:
    """The names that follow the variable in the expression. None stands for the whole of it."""
    return {it.member for it in parsed(text).reads if it.variable == variable}


def trails(text: str) -> tuple[Trail, ...]:
    return parsed(text).trails


def tells_time(text: str) -> bool:
    """`$toMillis` takes what its picture leaves out from the present."""
    return any(it.variable in ("now", "millis", "toMillis") for it in parsed(text).reads)


def evaluate(text: str, bindings: Variables, *, now: int) -> Any:
    """The expression's value. `now` is in milliseconds, and `steps` and `errors` are mappings.

    Raises `ExpressionFailed`, its kind `GaveNothing`, or what a loader raised.
    """
    return Session(bindings).evaluate(text, {}, now=now)


class Session:
    """Evaluations that share variables, as those of a batch's items do. Each is parsed once."""

    def __init__(self, shared: Variables, steps: float = budget.STEPS) -> None:
        """Each evaluation gets `steps`, and what it reads may take memory in proportion."""
        self.spent = 0.0
        """The steps of all its evaluations so far."""
        self._steps = steps
        held = _Shared(steps)
        self._sizes = held.sizes
        self._shared = _each(shared, lambda it: cache(partial(held.load, it)))

    def evaluate(self, text: str, own: Variables, *, now: int) -> Any:
        # What one evaluation makes must not stay in memory for the next.
        sizes: Sizes = ChainMap({}, self._sizes)
        given = self._shared | _each(own, lambda it: lambda: values.parsed(_text(it)))
        sources = {
            name: Bindings(source, operator.call, sizes) if isinstance(source, dict) else source
            for name, source in given.items()
        }
        bindings = Bindings(sources, operator.call, sizes)
        evaluator = Evaluator(bindings, functions.STANDARD, now, strict=True, steps=self._steps)
        try:
            return evaluator.run(parsed(text).tree)
        finally:
            self.spent += self._steps - evaluator.budget.left


class _Shared:
    """It must not refer to its session, or the values would outlive that until a collection."""

    def __init__(self, steps: float) -> None:
        self.sizes: Sizes = {}
        self._room = steps

    def load(self, loader: Loader) -> Any:
        text = _text(loader)
        budget.require_size(len(text))
        self._room -= budget.steps_to_hold(text)
        if self._room < 0:
            raise ExpressionFailed("What it reads would take over 200 MB of memory in all.")
        value = values.parsed(text)
        if isinstance(value, list | dict):
            budget.measure(value, self.sizes)
        return value


def _each(variables: Variables, wrap: Callable[[Loader], Callable[[], Any]]) -> dict[str, Any]:
    return {
        name: _each(it, wrap) if isinstance(it, Mapping) else wrap(it)
        for name, it in variables.items()
    }


def _text(loader: Loader) -> bytes:
    try:
        text = loader()
    except Exception as error:
        raise LoaderFailed(error) from None
    return text.encode(errors="surrogatepass") if isinstance(text, str) else text
