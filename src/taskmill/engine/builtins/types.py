"""The types that run in the scheduler, as the planner and `admit` know them."""

import json
from typing import Any

from taskmill.model.events import KEY_SCHEMA
from taskmill.model.types import Type
from taskmill.stack import Stack
from taskmill.store import types

EVENT = "event"

HANDLER_OPTIONS = (
    "max_attempts",
    "backoff",
    "on_zombie",
    "no_retry_on",
    "chunk_size",
    "concurrency_key",
    "concurrency_key_from",
)
"""A step of one of these types is refused if it gives any, as they would have no effect."""


def _type(name: str, input_schema: dict[str, Any]) -> Type:
    return Type(name=name, input_schema=json.dumps(input_schema), refuses_chunks=True)


_FAILURE = {
    "type": ["object", "null"],
    "properties": {
        "type": {"type": "string", "minLength": 1, "maxLength": 200},
        "message": {"type": "string"},
    },
    "additionalProperties": False,
}

TYPES: dict[str, Type] = {
    "fail": _type("fail", _FAILURE),
    EVENT: _type(EVENT, {"type": "object", "required": ["key"], "properties": {"key": KEY_SCHEMA}}),
}


def find(stack: Stack, name: str) -> Type | None:
    """None too if a team has a handler of this name, so that its jobs go on calling that."""
    if name not in TYPES:
        return None
    registered = types.cached(stack, name)
    return None if registered and (registered.function or registered.error) else TYPES[name]
