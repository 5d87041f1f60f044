"""Retry and Catch: reading them, and which of them an error meets."""

import math
from random import Random
from typing import Any

from taskmill.states import exits
from taskmill.states.errors import (
    ALL,
    DATA_LIMIT,
    HEARTBEAT_TIMEOUT,
    RUNTIME,
    TASK_FAILED,
    TIMEOUT,
    Refused,
)
from taskmill.states.fields import (
    FILLED_ARRAY,
    MOST_SECONDS,
    SECONDS,
    TEXT,
    Fields,
    Kind,
    one_of,
    whole,
)
from taskmill.states.machine import Exit, Retrier
from taskmill.values.equality import is_number

_RATE = Kind("a number of at least 1", lambda it: is_number(it) and it >= 1)
_ATTEMPTS = whole(0, MOST_SECONDS)
_DELAY = whole(1, 31_622_400)
_JITTER = one_of("FULL", "NONE")


def _errors(given: Any) -> list[str]:
    names = [TEXT(it) for it in FILLED_ARRAY(given)]
    if ALL in names and len(names) > 1:
        raise Refused(f"{ALL} must stand alone.")
    return names


def _require_all_last(field: str, errors: list[list[str]]) -> None:
    if [ALL] in errors[:-1]:
        raise Refused(f"{field}: {ALL} must come last.")


def retriers(state: Fields) -> list[Retrier]:
    def read(fields: Fields) -> Retrier:
        attempts = fields.get("MaxAttempts", _ATTEMPTS)
        return Retrier(
            fields.need("ErrorEquals", _errors),
            fields.get("IntervalSeconds", SECONDS) or 1,
            3 if attempts is None else attempts,
            fields.get("BackoffRate", _RATE) or 2,
            fields.get("MaxDelaySeconds", _DELAY),
            fields.get("JitterStrategy", _JITTER) == "FULL",
        )

    found = state.each("Retry", read)
    _require_all_last("Retry", [it.errors for it in found])
    return found


def catchers(state: Fields, assigned: set[str]) -> list[tuple[list[str], Exit]]:
    def read(fields: Fields) -> tuple[list[str], Exit]:
        revealed = ["errorOutput"]
        assign = exits.assignment(fields, assigned, revealed)
        output = exits.output(fields, revealed) if fields.jsonata else exits.placement(fields)
        return fields.need("ErrorEquals", _errors), Exit(fields.need("Next", TEXT), assign, output)

    found = state.each("Catch", read)
    _require_all_last("Catch", [errors for errors, _ in found])
    return found


def matches(names: list[str], error: str | None) -> bool:
    if error in (RUNTIME, DATA_LIMIT):
        return error == DATA_LIMIT and error in names
    if error in (TIMEOUT, HEARTBEAT_TIMEOUT):
        return error in names or TIMEOUT in names or ALL in names
    return error in names or TASK_FAILED in names or ALL in names


def delay(retrier: Retrier, used: int, chance: Random) -> int:
    """The milliseconds before the next try."""
    most = retrier.most_seconds or MOST_SECONDS
    # The power itself could overflow.
    grown = used * math.log(retrier.rate) > math.log(most)
    seconds = most if grown else min(most, retrier.interval * retrier.rate**used)
    return round(1000 * (chance.uniform(0, seconds) if retrier.jitter else seconds))
