"""A user's function: the input that it is called with, and what it may return."""

import inspect
import operator
import typing
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from taskmill import values
from taskmill.protocol import Envelope
from taskmill.sdk.errors import InvalidInput, InvalidResult
from taskmill.sdk.task import Deferred, Spawn, Task
from taskmill.values import jsontext

_JSON = frozenset({dict, list, str, int, float, bool, type(None)})


class Function:
    """It takes one task or, in bulk, a list of them."""

    def __init__(
        self,
        code: Callable[[Any], Any],
        *,
        is_bulk: bool = False,
        input_of: "Function | None" = None,
    ) -> None:
        """An `on_stop` gets the input as its handler does, and only its deferring counts."""
        self.code = code
        self._input_of = input_of
        self.is_bulk = is_bulk

    @cached_property
    def input(self) -> "InputType":
        if self._input_of is not None:
            return self._input_of.input
        return InputType(self.code, is_list=self.is_bulk)

    def load(self, envelope: Envelope, text: bytes) -> Any:
        """A task's input. Raises `InvalidInput`."""
        if envelope.input_schema is not None:
            # An input that came from other steps has not met its type's registered schema yet.
            from taskmill.problems import Invalid
            from taskmill.values import checks

            try:
                checks.check_schema(envelope.input_schema, envelope.type, jsontext.read(text))
            except Invalid as refusal:
                raise InvalidInput(f"input: {refusal}") from None
        return self.input.load(text)

    def call(self, task: Task[Any]) -> Any:
        """What a function that takes one task returns for it."""
        value = _awaited(self.code(task))
        if self._input_of is not None and not isinstance(value, Deferred):
            value = None
        if isinstance(value, BaseException):
            raise InvalidResult("The handler returned an exception. To fail a task, raise it.")
        return _of_one(task, value) if task._endings else value

    def call_in_bulk(self, tasks: Sequence[Task[Any]]) -> Sequence[Any]:
        """A result or an exception for each task."""
        handed = list(tasks)
        returned = _of_all(tasks, handed, _awaited(self.code(handed)))
        return [
            _of_one(task, it) if task._endings and not isinstance(it, BaseException) else it
            for task, it in zip(tasks, returned, strict=True)
        ]


class InputType:
    """The `X` of a handler's `task: Task[X]`, or of a bulk handler's `tasks: list[Task[X]]`."""

    def __init__(self, function: Callable[..., Any], *, is_list: bool = False) -> None:
        parameter = next(iter(inspect.signature(function).parameters.values()))
        annotation = parameter.annotation
        if isinstance(annotation, str):
            # Only this annotation: the others may name things imported just for type checkers.
            annotation = eval(annotation, inspect.unwrap(function).__globals__)
        if is_list:
            annotation = next(iter(typing.get_args(annotation)), Any)
        wanted = next(iter(typing.get_args(annotation)), Any)
        self._reader = None
        if wanted is not Any:
            from taskmill.values.typed import Reader

            self._reader = Reader(wanted)

    def schema(self) -> dict[str, Any] | None:
        return None if self._reader is None else self._reader.schema

    def load(self, text: bytes) -> Any:
        if self._reader is None:
            return jsontext.read(text)
        try:
            return self._reader.read(text)
        except values.Misfit as misfit:
            raise InvalidInput(str(misfit)) from None


def _awaited(returned: Any) -> Any:
    if type(returned) in _JSON or not inspect.isawaitable(returned):
        return returned
    from taskmill.sdk import loop

    return loop.finish(returned)


def _of_one(task: Task[Any], returned: Any) -> Any:
    """What ends the task, given what its function returned and its calls of `defer` and `spawn`."""
    spawns = [it for it in task._endings if isinstance(it, Spawn)]
    deferrals = [it for it in task._endings if isinstance(it, Deferred)]
    if any(it is not returned for it in spawns):
        fault = f"{len(spawns)} times" if len(spawns) > 1 else "and its value was not returned"
        raise InvalidResult(
            f"task.spawn was called {fault}, so nothing was spawned. Call it once, and return its "
            'value alone. To spawn many, give it one job: return task.spawn({"type": TYPE, '
            '"items": [...]}), or a job with "steps".'
        )
    if not deferrals or isinstance(returned, Deferred):
        return returned
    if returned is None:
        # With the `return` forgotten, the next steps would run before the outside work is done.
        return deferrals[-1]
    raise InvalidResult(
        "task.defer was called, and something else was returned. To wait for the callback, write "
        "return task.defer(): the callback gives the result. To end now, do not call it."
    )


def _of_all(tasks: Sequence[Task[Any]], handed: list[Task[Any]], returned: Any) -> Sequence[Any]:
    """A result or an exception for each task. `handed` is the list as the function left it."""
    if len(handed) != len(tasks) or not all(map(operator.is_, handed, tasks)):
        raise InvalidResult(
            "The bulk handler reordered or changed its list of tasks, so its results cannot be "
            "matched to them. Work on a copy, and return the results in the order of the list "
            "as it was given."
        )
    if not isinstance(returned, list | tuple):
        kind = "None" if returned is None else f"a {type(returned).__name__}"
        raise TypeError(f"a bulk handler must return a list, and this one returned {kind}")
    if len(returned) != len(tasks):
        raise ValueError(
            f"a bulk handler must return one result for each task. It got {len(tasks)}, "
            f"and returned {len(returned)}"
        )
    for it in returned:
        if isinstance(it, BaseException):
            vars(it)[_RETURNED] = True
    return returned


_RETURNED = "_taskmill_returned"


def was_returned(error: BaseException) -> bool:
    """True of an error that a bulk handler gave as a task's result, and did not raise."""
    return _RETURNED in vars(error)
