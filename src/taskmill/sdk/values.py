"""Between JSON text and a handler's own types. pydantic loads only for a handler that uses it."""

import dataclasses
import inspect
import json
import typing
from collections.abc import Callable, Mapping
from typing import Any

from taskmill import jsontext


class InvalidInput(Exception):
    pass


class InputType:
    """The `X` of a handler's `task: Task[X]`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        parameter = next(iter(inspect.signature(function).parameters.values()))
        annotation = parameter.annotation
        if isinstance(annotation, str):
            # Only this annotation: the others may name things imported just for type checkers.
            annotation = eval(annotation, inspect.unwrap(function).__globals__)
        wanted = next(iter(typing.get_args(annotation)), Any)
        self._adapter = None
        if wanted is not Any:
            from pydantic import TypeAdapter

            self._adapter = TypeAdapter(wanted)

    def schema(self) -> dict[str, Any] | None:
        return None if self._adapter is None else self._adapter.json_schema()

    def load(self, text: bytes) -> Any:
        if self._adapter is None:
            return json.loads(text)
        from pydantic import ValidationError

        try:
            return self._adapter.validate_json(text)
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, ('input', *fault['loc'])))}: {fault['msg']}"
                for fault in error.errors(include_url=False)[:10]
            )
            raise InvalidInput("; ".join(faults)) from None


def dump_result(value: Any) -> bytes:
    return jsontext.dump(value, default=_plain)


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a value of type {type(value).__name__} has no JSON form")
