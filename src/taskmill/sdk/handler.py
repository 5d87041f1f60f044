"""The decorators that make a function a Lambda entry point for one type."""

import functools
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Protocol, TypeVar, overload

import msgspec

from taskmill import bounds, protocol, runtime
from taskmill.sdk.attempt import Attempt
from taskmill.sdk.errors import PermanentError
from taskmill.sdk.function import Function
from taskmill.sdk.run import Run
from taskmill.sdk.task import Deferred, Spawn, Task
from taskmill.settings import SETTINGS, HandlerOptions, PolicyAsWritten

# These carry a handler's input and result to type checkers, which hold a graph's wiring to them.
if TYPE_CHECKING:
    from typing_extensions import TypeVar as Defaulted

    # Both are covariant, or a list of unlike handlers would be inferred as a list of objects.
    Takes = Defaulted("Takes", covariant=True, default=Any)
    Gives = Defaulted("Gives", covariant=True, default=Any)
    In = Defaulted("In", default=Any)
    Out = Defaulted("Out", default=Any)
else:
    Takes, Gives, In, Out = map(TypeVar, ("Takes", "Gives", "In", "Out"))

Later = Deferred | Spawn
"""What a handler returns when its result is to come from elsewhere."""


class Decorate(Protocol):
    @overload
    def __call__(
        self, function: Callable[[Task[In]], Awaitable[Out | Later]], /
    ) -> "Handler[In, Out]": ...
    @overload
    def __call__(self, function: Callable[[Task[In]], Out | Later], /) -> "Handler[In, Out]": ...


class DecorateBulk(Protocol):
    @overload
    def __call__(
        self, function: Callable[[list[Task[In]]], Awaitable[Sequence[Out | Exception]]], /
    ) -> "Handler[In, Out]": ...
    @overload
    def __call__(
        self, function: Callable[[list[Task[In]]], Sequence[Out | Exception]], /
    ) -> "Handler[In, Out]": ...


P = ParamSpec("P")
D_co = TypeVar("D_co", covariant=True)


class Decorator(Protocol[P, D_co]):
    def __call__(self, type: str, *_: P.args, **defaults: P.kwargs) -> D_co: ...


def _keywords_of(
    _: Callable[P, object],
) -> Callable[[Callable[..., D_co]], Decorator[P, D_co]]:
    """Has type checkers hold a decorator's keywords to a class's fields. It changes nothing."""
    return lambda decorator: decorator


@_keywords_of(HandlerOptions)
def handler(type: str, *, on_stop: Callable[[Any], Any] | None = None, **defaults: Any) -> Decorate:
    """Make a function the handler of `type`. It may run more than once for a task.

    `on_stop` is called with the task if that is stopped or times out after it has deferred.
    """
    _check("handler", type, defaults)
    return lambda function: Handler(type, function, defaults, on_stop=on_stop)


@_keywords_of(PolicyAsWritten)
def bulk_handler(type: str, **defaults: Any) -> DecorateBulk:
    """As `handler`, for a function that takes a chunk's tasks as a list.

    It returns their results in order. An exception in that list fails that task's attempt alone.
    """
    _check("bulk_handler", type, defaults)
    return lambda function: Handler(type, function, defaults, is_bulk=True)


def _check(decorator: str, type: str, defaults: dict[str, Any]) -> None:
    if not isinstance(type, str) or not re.fullmatch(bounds.NAME_PATTERN, type):
        raise ValueError(
            f'Write @{decorator}("NAME"), with a name of up to 100 letters, digits, ".", "_" and '
            '"-".'
        )
    for name in defaults.keys() - SETTINGS.keys():
        from taskmill.problems import nearest_field

        raise TypeError(f'@{decorator} has no option "{name}".{nearest_field(name, SETTINGS)}')


class Handler(Generic[Takes, Gives]):
    """A decorated function. Lambda calls it with an event; `taskmill.testing` runs it in tests."""

    _wiring: Callable[[Takes], Gives]  # Never set: it is for type checkers.

    def __init__(
        self,
        type: str,
        function: Callable[[Any], Any],
        defaults: dict[str, Any],
        *,
        is_bulk: bool = False,
        on_stop: Callable[[Any], Any] | None = None,
    ) -> None:
        functools.update_wrapper(self, function)
        self.type = type
        self.function = function
        self.defaults = defaults
        self.is_bulk = is_bulk
        self.on_stop = on_stop
        self._function = Function(function, is_bulk=is_bulk)
        # A task may be stopped after a deploy has taken the handler's `on_stop` away.
        self._stop = Function(on_stop or (lambda task: None), input_of=self._function)

    def __call__(self, event: Any, context: Any) -> Any:
        if "taskmill" in event:
            # A plain Lambda's event has this key too, and the description would be its result.
            if "describe" not in event["taskmill"]:
                raise PermanentError(
                    'This is an @handler. Register it without "protocol": "plain".'
                )
            return self._describe()
        with runtime.invocation() as stack:
            attempt = Attempt(
                stack,
                msgspec.convert(event, protocol.Envelope, str_keys=True),
                context.aws_request_id,
            )
            function = self._stop if attempt.envelope.call == "stop" else self._function
            try:
                if attempt.begin():
                    left = context.get_remaining_time_in_millis() * 1000
                    Run(attempt, function, stack.clock.now() + left).run()
            except Exception as error:
                attempt.tell_of_crash(error)
                raise
        return attempt.reply()

    def _describe(self) -> dict[str, Any]:
        described = {**self.defaults, "input_schema": self._function.input.schema()}
        return {
            "taskmill": described,
            "protocol": protocol.VERSION,
            # A handler with an `on_stop` defers, which no item of a chunk can.
            "chunks": self.on_stop is None,
            "on_stop": self.on_stop is not None,
            # It starts work outside, so no caller's hanging up may cut it short.
            "calls": self.on_stop is None,
            "bulk": self.is_bulk,
        }
