"""Copying the registry's entries into type rows, which every function can afford to read."""

import bisect
import hashlib
import re
from typing import Any

from msgspec.structs import replace

from taskmill import bounds, protocol
from taskmill.bounds import clip
from taskmill.engine.builtins import types as builtins
from taskmill.engine.types.rules import with_recheck
from taskmill.engine.work import wake
from taskmill.model.timers import Timer
from taskmill.model.types import Type
from taskmill.ports import Denied, FunctionFailed, Key, NoSuchFunction, Unavailable
from taskmill.problems import Invalid, nearest, quoted
from taskmill.settings import Options
from taskmill.stack import Stack, spell
from taskmill.store import keys, records, types
from taskmill.values import checks, jsontext

FUNCTIONS_PER_TICK = 30
"""Lambda allows so few reads of a function's configuration that these take about three seconds."""


def sync(stack: Stack, *, every_function: bool = True) -> None:
    """Copy each entry that is new, changed or gone, and look for functions that were redeployed.

    A tick turns `every_function` off, and looks only at the functions whose turn it is.
    """
    # Rows first: a type that another copy adds meanwhile must not look as if it was removed.
    known = {type.name: type for type in types.every(stack)}
    entries = stack.registry.entries()

    def refresh(name: str) -> None:
        try:
            entry = entries.get(name)
            if entry is None and known[name].function:
                entry = stack.registry.entry(name)
            _copy(stack, known.get(name) or Type(name=name), entry)
        except Unavailable as error:
            stack.observer.error("A type was not refreshed", error, type=name)

    names = {it for it in known.keys() | entries.keys() if re.fullmatch(bounds.NAME_PATTERN, it)}
    unchanged = {
        name
        for name in names & known.keys() & entries.keys()
        if known[name].entry_digest == _digest(entries[name])
    }
    stack.each(refresh, sorted(names - unchanged))
    in_line = sorted(unchanged)
    stack.each(refresh, in_line if every_function else _take_turn(stack, in_line))


def _take_turn(stack: Stack, names: list[str]) -> list[str]:
    """The names after those that the last tick took, going round from the last to the first."""
    if len(names) <= FUNCTIONS_PER_TICK:
        return names
    timer = records.get(stack, Timer, Key(keys.TIMERS, "scheduler")) or Timer(role="scheduler")
    first = bisect.bisect(names, timer.last_type)
    turn = (names[first:] + names[:first])[:FUNCTIONS_PER_TICK]
    # Saved first, so that a function that hangs this tick does not keep the rest from their turn.
    records.change(stack, timer, lambda it: replace(it, last_type=turn[-1]))
    return turn


def _digest(text: str) -> str:
    return spell(hashlib.sha256(text.encode()).digest(), 16)


def current(stack: Stack, name: str) -> Type | None:
    """The type's row, even if it was registered since the last tick."""
    found = types.cached(stack, name)
    if (found is None or not found.function) and (entry := stack.registry.entry(name)):
        return _copy(stack, found or Type(name=name), entry)
    return found


def find(stack: Stack, name: str) -> Type:
    """A type that jobs may use. Raises `Invalid`."""
    found = None
    is_reserved = name.startswith(bounds.RESERVED_PREFIX) and name != bounds.DOCTOR_TYPE
    if re.fullmatch(bounds.NAME_PATTERN, name) and not is_reserved:
        found = current(stack, name)
    if found and found.function:
        return found
    if found and found.error:
        raise Invalid(f"type {quoted(name)} is registered wrongly. {found.error}")
    known = [*(type.name for type in public(stack)), *builtins.TYPES]
    raise Invalid(f"unknown type {quoted(name)}.{nearest(name, known)}")


def public(stack: Stack) -> list[Type]:
    return [
        type
        for type in types.every(stack)
        if (type.function or type.error) and not type.name.startswith(bounds.RESERVED_PREFIX)
    ]


def _copy(stack: Stack, old: Type, entry: str | None) -> Type | None:
    if entry is None:
        new = replace(old, function="", source="", entry_digest="", error=None)
    else:
        try:
            new = _read(stack, old, entry)
        except (Invalid, ValueError, NoSuchFunction, Denied, FunctionFailed) as error:
            # What worked before goes on working, and the type's next turn tries again.
            new = replace(old, source="", error=clip(str(error), 1000))
        new = replace(new, entry_digest=_digest(entry))
    if new == old:
        return old
    won, stored = records.write(stack, with_recheck(old, new, stack.clock.now()))
    if won and stored and stored.due is not None:
        wake.about(stack, stored)
    return stored


def _read(stack: Stack, old: Type, entry: str) -> Type:
    value = jsontext.parse(entry, bounds.DEPTH)
    if not isinstance(value, dict) or not isinstance(value.get("function"), str):
        raise Invalid('Its entry must be a JSON object with a "function".')
    function = stack.registry.function(value["function"])
    source = _digest(f"{function.revision} {entry}")
    if source == old.source:
        return old

    # Imported late: on most ticks nothing has changed, and pydantic is slow to load.
    from taskmill import documents
    from taskmill.documents.others import DescriptionDocument, EntryDocument

    declared = documents.check(EntryDocument, value)
    defaults, schema = declared.options().given(), declared.input_schema
    answer: Any = {}
    if declared.protocol == "sdk":
        reply = stack.invoker.call(declared.function, jsontext.dump(protocol.DESCRIBE))
        answer = jsontext.parse(reply, bounds.DEPTH)
        if not isinstance(answer, dict) or "taskmill" not in answer:
            raise Invalid('Its function has no @handler. Register it with "protocol": "plain".')
        described = documents.check(DescriptionDocument, answer["taskmill"])
        defaults = described.options().given() | defaults
        schema = described.input_schema if schema is None else schema
    sdk_protocol = spoken if isinstance(spoken := answer.get("protocol"), int) else 0
    return replace(
        old,
        function=declared.function,
        protocol=declared.protocol,
        sdk_protocol=sdk_protocol,
        refuses_chunks=bool(sdk_protocol) and answer.get("chunks") is not True,
        is_bulk=answer.get("bulk") is True,
        takes_calls=answer.get("calls") is True,
        has_on_stop=answer.get("on_stop") is True,
        checks_inputs=answer.get("check") is True,
        needs_role=answer.get("role") is True,
        function_timeout_seconds=function.timeout_seconds,
        input_schema=None if schema is None else checks.schema_text(schema),
        schema_is_registered=declared.input_schema is not None,
        defaults=Options(**defaults),
        source=source,
        error=None,
    )
