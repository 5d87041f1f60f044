"""A run's definition and its execution. Neither changes, so a process reads each once."""

import functools
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from taskmill import states
from taskmill.engine.work.agenda import NeedsRoom
from taskmill.model.machines import Note, Program
from taskmill.model.places import Visit
from taskmill.model.runs import AnyRun, GroupRun, TaskId, TaskRun
from taskmill.model.steps import Machine
from taskmill.protocol import Payload, Span, Value
from taskmill.stack import Stack
from taskmill.states import values
from taskmill.states.errors import RUNTIME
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
    """Only for what never changes once the run has a member."""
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


class Loader:
    """Loads a run's values, and remembers where each came from, so that none is stored twice."""

    def __init__(self, stack: Stack, *, has_room: bool) -> None:
        self.stack, self._has_room, self._bytes = stack, has_room, 0
        self._loaded: dict[int, tuple[Any, str, Payload | None]] = {}

    def need_room(self) -> None:
        if not self._has_room:
            raise NeedsRoom

    def text(self, job_ref: str, payload: Payload | None) -> bytes:
        self._bytes += payloads.size(payload)
        if self._bytes > payloads.SMALL_BYTES:
            self.need_room()
        return payloads.load(self.stack, job_ref, payload)

    def value(self, job_ref: str, payload: Payload | None) -> Any:
        """Raises `StateError`."""
        values.require_size(payloads.size(payload))
        try:
            value = msgspec.json.decode(self.text(job_ref, payload))
        except (msgspec.DecodeError, RecursionError) as refusal:
            raise states.StateError(RUNTIME, f"A state cannot take this value: {refusal}") from None
        self._loaded[id(value)] = (value, job_ref, payload)
        return value

    def save(self, job_ref: str, value: Any, inline: int) -> Payload:
        _, source, payload = self._loaded.get(id(value), (None, "", None))
        if source != job_ref or not isinstance(payload, Span):
            payload = payloads.save(self.stack, job_ref, msgspec.json.encode(value), inline)
            self._loaded[id(value)] = (value, job_ref, payload)
        return payload

    def save_result(self, job_ref: str, value: Any) -> Payload:
        """Other jobs and handlers read a result, and to them `payloads.handed` names nothing."""
        if payloads.is_handed(saved := self.save(job_ref, value, payloads.INLINE_RESULT)):
            del self._loaded[id(value)]
            return self.save(job_ref, value, payloads.INLINE_RESULT)
        return saved

    def with_input(self, run: GroupRun, bare: states.Execution) -> states.Execution:
        if not parsed(self.stack, run).reads_context:
            return bare
        owner = group(self.stack, within) if (within := of(run).within) else run
        # Each row of each of a Map's iterations needs it, and it may hold all the Map's items.
        key = (owner.id, "input")
        if (held := cache.recall(self.stack, key)) is None:
            held = [self.value(owner.job_ref, owner.input)]
            cache.remember(self.stack, key, held, 20 * payloads.size(owner.input))
        self._loaded[id(held[0])] = (held[0], owner.job_ref, owner.input)
        return replace(bare, input=held[0])
