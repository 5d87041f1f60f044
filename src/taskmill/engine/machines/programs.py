"""A run's definition and its execution. Neither changes, so a process reads each once."""

import functools
from typing import Any, NamedTuple

import msgspec

from taskmill import states
from taskmill.model.machines import Note, Program
from taskmill.model.places import Visit
from taskmill.model.runs import AnyRun, GroupRun, TaskId, TaskRun
from taskmill.model.steps import Machine
from taskmill.protocol import Value
from taskmill.stack import Stack
from taskmill.store import cache, items, payloads, records, tasks

MOST_SHARED = 100_000
"""Bytes of a definition that is parsed once for all the jobs which have it."""


class Source(Value, frozen=True):
    machine: Any
    bind: states.Bind = states.Bind()


class Parsed(NamedTuple):
    machine: states.Machine
    reads_context: bool
    """If it does not, its execution's input need not be loaded."""
    lists_executions: bool


def parse(text: bytes) -> Parsed:
    """Raises `InvalidMachine`."""
    return _parse(text) if len(text) > MOST_SHARED else _parse_small(text)


def _parse(text: bytes) -> Parsed:
    source = msgspec.json.decode(text, type=Source)
    machine = states.parse(source.machine, source.bind)
    return Parsed(machine, b"$$" in text or b"$states" in text, b":listExecutions" in text)


_parse_small = functools.lru_cache(maxsize=64)(_parse)


def of(run: AnyRun) -> Program:
    assert isinstance(run.step.shape, Machine)
    return run.step.shape.program


def note(row: TaskRun) -> Note:
    assert isinstance(row.place, Visit)
    return row.place.note


def group(stack: Stack, id: str | TaskId) -> GroupRun:
    """A machine's run, from the cache. Its state, its stop and its alarm may be out of date."""
    parsed = TaskId.parse(id) if isinstance(id, str) else id.of_step
    assert parsed is not None
    if (found := cache.recall(stack, (parsed, Program))) is None:
        if (found := items.read_group(stack, parsed)) is None:
            raise records.Unreadable(f"The machine {parsed} cannot be read.")
        cache.remember(stack, (parsed, Program), found)
    assert isinstance(found, GroupRun)
    return found


def top(stack: Stack, run: GroupRun) -> GroupRun:
    return group(stack, above) if (above := of(run).top) else run


def parsed(stack: Stack, run: GroupRun) -> Parsed:
    key = (of(run).top or str(run.id), Parsed)
    found: Parsed | None = cache.recall(stack, key)
    if found is None:
        owner = top(stack, run)
        found = parse(text := payloads.load(stack, owner.job_ref, of(owner).definition))
        cache.remember(stack, key, found, 20 * len(text))
    return found


def execution(stack: Stack, run: GroupRun) -> states.Execution:
    """Without its input. The run that it belongs to must have its first row."""
    id = TaskId.parse(of(run).within or "") or run.id
    found: states.Execution | None = cache.recall(stack, (id, states.Execution))
    if found is None:
        if (first := tasks.get_task(stack, id._replace(item=0))) is None:
            raise records.Unreadable(f"The first state of {id} cannot be read.")
        found = remember_execution(stack, first)
    return found


def remember_execution(stack: Stack, first: TaskRun) -> states.Execution:
    text = payloads.load(stack, first.job_ref, note(first).execution)
    found = msgspec.json.decode(text, type=states.Execution)
    cache.remember(stack, (first.id.of_step, states.Execution), found)
    return found
