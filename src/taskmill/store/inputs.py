"""The inputs of many tasks, for a reader who goes through them in order."""

from typing import NamedTuple

from taskmill.model.places import Item
from taskmill.model.runs import AnyRun, GroupRun, TaskRun
from taskmill.model.steps import ToUndo
from taskmill.protocol import Payload, Span
from taskmill.stack import Stack
from taskmill.store import items, payloads, segments
from taskmill.values.inputs import placed
from taskmill.values.slices import merged

LINES_AT_ONCE = 200


class Found(NamedTuple):
    """Where an input is. A task's own part is `bytes` if it has been read already."""

    job_ref: str
    own: bytes | Span
    shared: Payload | None = None

    @property
    def size(self) -> int:
        """The most bytes that the input has."""
        own = len(self.own) if isinstance(self.own, bytes) else payloads.size(self.own)
        return own + payloads.size(self.shared)


class Inputs:
    """It takes an item's input from its batch's list, so one read of a segment serves thousands."""

    def __init__(self, stack: Stack, most_bytes: int) -> None:
        """`find` reads nothing of an input that it knows to be larger than `most_bytes`."""
        self._stack, self._most_bytes = stack, most_bytes
        self._batch: GroupRun | None = None
        self._first, self._lines = 0, list[bytes]()

    def find(self, run: AnyRun) -> Found:
        own, shared = run.input, run.shared if isinstance(run, TaskRun) else None
        is_listed = run.resolved is None and not isinstance(own, str)
        if is_listed and isinstance(run, TaskRun) and isinstance(run.place, Item):
            return self._of_item(run)
        if isinstance(own, Span):
            return Found(run.job_ref, own, shared)
        return Found(run.job_ref, b"null" if own is None else own.encode(), shared)

    def read(self, found: Found) -> bytes:
        """The input as the handler gets it."""
        job_ref, own, shared = found
        text = own if isinstance(own, bytes) else payloads.load(self._stack, job_ref, own)
        if shared is None:
            return text
        return merged(payloads.text(self._stack, job_ref, shared).data, text)

    def _of_item(self, item: TaskRun) -> Found:
        stack, batch, index = self._stack, self._batch, item.index or 0
        if batch is None or batch.ordinal != item.ordinal:
            batch = self._batch = items.batch_of(stack, item)
            self._lines = []
        if not 0 <= index - self._first < len(self._lines):
            segment = segments.holding(stack, batch.job_ref, batch.segments, index)
            is_large = segment.size == 1 and payloads.size(segment.lines) > self._most_bytes
            if is_large and isinstance(segment.lines, Span):
                return Found(batch.job_ref, segment.lines, batch.input)
            self._first = index
            self._lines = segments.lines(stack, batch.job_ref, segment, index, LINES_AT_ONCE)
        if (text := self._lines[index - self._first]) == segments.GAP_LINE:
            return Found(batch.job_ref, b"null")
        found, item_at = Found(batch.job_ref, text, batch.input), batch.batch.item_at
        is_undo = isinstance(batch.batch.source, ToUndo)
        if item_at is None or is_undo or found.size > self._most_bytes:
            return found
        text, shared = placed(payloads.text(stack, batch.job_ref, batch.input), text, item_at)
        return Found(batch.job_ref, text, None if shared.data == b"null" else batch.input)
