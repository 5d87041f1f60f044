"""Reading and storing the values that a machine's states pass on."""

from typing import Any

import msgspec
from msgspec.structs import replace

from taskmill import states
from taskmill.engine.machines import programs
from taskmill.engine.work import room
from taskmill.model.runs import GroupRun
from taskmill.protocol import Payload, Span
from taskmill.stack import Stack
from taskmill.states import values
from taskmill.states.errors import RUNTIME
from taskmill.store import cache, payloads


class Loader:
    """Loads a run's values, and remembers where each came from, so that none is stored twice."""

    def __init__(self, stack: Stack) -> None:
        self.stack, self._bytes = stack, 0
        self._loaded: dict[int, tuple[Any, str, Payload | None]] = {}

    def text(self, job_ref: str, payload: Payload | None) -> bytes:
        self._bytes += payloads.size(payload)
        if self._bytes > payloads.SMALL_BYTES:
            room.need(self.stack)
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
        if not programs.parsed(self.stack, run).reads_context:
            return bare
        owner = programs.group(self.stack, within) if (within := programs.of(run).within) else run
        # Each row of each of a Map's iterations needs it, and it may hold all the Map's items.
        key = (owner.id, "input")
        if (held := cache.recall(self.stack, key)) is None:
            held = [self.value(owner.job_ref, owner.input)]
            cache.remember(self.stack, key, held, 20 * payloads.size(owner.input))
        self._loaded[id(held[0])] = (held[0], owner.job_ref, owner.input)
        return replace(bare, input=held[0])
