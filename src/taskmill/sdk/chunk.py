"""Reading a chunk's items, and reporting how each has ended.

The outcomes go on pages: in the report itself while they are small, and otherwise in a blob. Such a
blob has the results and tracebacks first, then the entries that point into them. So a reader of
statuses loads no result, and joining pages into one moves none.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any

import msgspec
from msgspec.structs import replace

from taskmill import folders
from taskmill.folders import Folder, Pack
from taskmill.offsets import list_offsets, spell_offsets
from taskmill.protocol import (
    UNSAID,
    Entry,
    Fault,
    Halt,
    Missed,
    Page,
    Payload,
    Progress,
    Setback,
    Span,
    Success,
    Untouched,
)
from taskmill.sdk.attempt import Attempt
from taskmill.sdk.errors import Miss
from taskmill.sdk.task import Work
from taskmill.stack import SECOND, micros

FIRST_REPORT = 2 * SECOND

FULL_BYTES = 4 * 1024 * 1024
"""A handler reports once it holds this much of results."""

MOST_SMALL = 8
"""How many small pages in blobs a row lists, before they are joined into one."""

MOST_WAITS = 100
"""An item may ask to run later for ever. Only so many of its attempts are put on pages."""


class Ending(msgspec.Struct, frozen=True, gc=False):
    """How one attempt of one item ended. With neither a result nor an error, it is to run later."""

    offset: int
    attempt: int
    began: int
    ended: int
    result: bytes | Payload | None = None
    error: Fault | None = None
    untouched: Untouched = UNSAID


class ChunkReporter:
    """As `LoneReporter`, for the items of a chunk."""

    def __init__(self, attempt: Attempt) -> None:
        assert attempt.envelope.items is not None
        self._attempt = attempt
        self._items = items = attempt.envelope.items
        self.works = [
            Work(items.first + offset, taken.attempt, taken.waits)
            for taken in items.taken
            for offset in list_offsets(taken.items)
        ]
        self.works.sort(key=attrgetter("index"))
        self._succeeded: list[int] = []
        self._missed: dict[Missed, list[int]] = defaultdict(list)
        self._interrupted: list[int] = []
        self._pages: list[tuple[Page, tuple[Entry, ...]]] = []
        self._unreported: list[Ending] = []
        self._unreported_bytes = 0
        self._wait_seconds: float | None = 0
        """The longest wait that an unreported item has asked for. None once one has done more.

        If the table then refuses the report, only a number spares the items a death.
        """
        self._report_at = attempt.so_far.began + min(FIRST_REPORT, micros(items.report_seconds))

    def inputs(self) -> Iterator[tuple[bytes, bytes]]:
        """It holds one segment of the batch's list at a time."""
        folder, envelope, items = self._attempt.folder, self._attempt.envelope, self._items
        shared = folder.load(envelope.shared)
        place = None if items.item_at is None else _placer(shared, items.item_at)
        segments, first, lines = iter(items.segments), 0, list[bytes]()
        for work in self.works:
            index = work.index or 0
            if index >= first + len(lines):
                first, _, text = next(it for it in segments if index < it.first + it.size)
                lines = folder.load(text).split(b"\n")
            yield place(lines[index - first]) if place else (lines[index - first], shared)

    def note(
        self, work: Work, outcome: object, began: int, ended: int, untouched: Untouched
    ) -> None:
        offset = (work.index or 0) - self._items.first
        only_waits = False
        if isinstance(outcome, bytes):
            self._succeeded.append(offset)
            ending = Ending(offset, work.attempt, began, ended, outcome, None, untouched)
            self._unreported.append(ending)
            self._unreported_bytes += len(outcome)
        elif isinstance(outcome, Miss):
            fault, only_waits = outcome.fault, outcome.fault is None
            type = None if fault is None else fault.type or ""
            self._missed[Missed("", type, outcome.permanent, outcome.later)].append(offset)
            if fault is not None or work.attempt <= MOST_WAITS:
                ending = Ending(offset, work.attempt, began, ended, None, fault, untouched)
                self._unreported.append(ending)
            if fault is not None:
                self._unreported_bytes += folders.size(fault.traceback) + folders.size(fault.log)
            elif self._wait_seconds is not None:
                self._wait_seconds = max(self._wait_seconds, outcome.later)
        else:
            self._interrupted.append(offset)
        if not only_waits:
            self._wait_seconds = None

    def report_if_due(self, now: int) -> None:
        if now >= self._report_at or self._unreported_bytes >= FULL_BYTES:
            self._report_at = now + micros(self._items.report_seconds)
            self._attempt.report(self._facts, self._wait_seconds, is_last=False)
            self._wait_seconds = 0

    def finish(self, halt: Halt) -> None:
        self._attempt.report(
            lambda: self._facts() | {"halt": halt}, self._wait_seconds, is_last=True
        )

    def _facts(self) -> dict[str, Any]:
        if self._unreported:
            endings = {self._attempt.so_far.request_id: self._unreported}
            self._pages = with_page(self._attempt.folder, self._pages, endings, self._items.room)
            self._unreported, self._unreported_bytes = [], 0
        missed = (replace(it, items=spell_offsets(some)) for it, some in self._missed.items())
        progress = Progress(
            spell_offsets(self._succeeded),
            tuple(missed),
            spell_offsets(self._interrupted),
            tuple(page for page, _ in self._pages),
        )
        return {"items": progress}


def _placer(shared: bytes, pointer: str) -> Callable[[bytes], tuple[bytes, bytes]]:
    # Imported late: few batches have an `item_at`.
    from taskmill.values.inputs import placed
    from taskmill.values.slices import JsonText

    whole = JsonText(shared)

    def place(item: bytes) -> tuple[bytes, bytes]:
        own, under = placed(whole, item, pointer)
        return own, under.data

    return place


OpenPage = tuple[Page, tuple[Entry, ...]]
"""A page with its entries at hand, wherever those are stored. Empty for one too large to join."""


def with_page(
    folder: Folder,
    pages: Sequence[OpenPage],
    endings: Mapping[str | None, Sequence[Ending]],
    room: int,
) -> list[OpenPage]:
    """`pages`, and one more for these endings, which are given by their invocation's id."""
    offsets = [it.offset for some in endings.values() for it in some]
    on_row = [it for it in pages if not isinstance(it[0].entries, Span)]
    results = [it.result for some in endings.values() for it in some]
    if offsets and sum([len(it) + 10 for it in results if isinstance(it, (bytes, str))]) < room:
        entries = tuple(_entry(some, id, None) for id, some in endings.items() if some)
        new = Page(min(offsets), max(offsets), entries)
        if len(msgspec.json.encode([*(page for page, _ in on_row), new])) <= room:
            return [*pages, (new, entries)]
    small = [it for it in pages if isinstance(it[0].entries, Span) and it[1]]
    joined = on_row + (small if len(small) >= MOST_SMALL else [])
    blob = _Blob(folder)
    entries = tuple(_entry(some, id, blob) for id, some in endings.items() if some)
    entries += tuple(entry for _, some in joined for entry in some)
    span = blob.pack.span(msgspec.json.encode(entries))
    blob.pack.store(folder)
    offsets += [offset for page, _ in joined for offset in (page.low, page.high)]
    is_small = folders.size(span) <= folders.SMALL_BYTES
    others = [it for it in pages if not any(it is one for one in joined)]
    return [*others, (Page(min(offsets), max(offsets), span), entries if is_small else ())]


class _Blob:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self.pack = Pack(folder.stack.token(12))

    def result(self, text: bytes) -> Payload | tuple[int, int]:
        if len(text) > folders.SMALL_BYTES:
            # The API answers for a large result with a link, which can only name a whole blob.
            return self._folder.save(text, 0)
        span = self.pack.span(text)
        return span.start, span.end

    def error(self, fault: Fault) -> Fault:
        return fault.with_texts(lambda text: self.pack.span(text.encode()))


def _entry(endings: Sequence[Ending], request_id: str | None, blob: _Blob | None) -> Entry:
    at = endings[0].began
    successes = []
    alike: dict[tuple[int, int, int, Fault | None], list[int]] = defaultdict(list)
    for it in endings:
        began, ended, result = (it.began - at) // 1000, (it.ended - at) // 1000, it.result
        if isinstance(result, bytes):
            stored = blob.result(result) if blob else result.decode()
            successes.append(Success(it.offset, it.attempt, began, ended, stored))
        elif result is not None:
            successes.append(Success(it.offset, it.attempt, began, ended, result))
        else:
            alike[it.attempt, began, ended, it.error].append(it.offset)
    distinct = dict.fromkeys(it for *_, it in alike if it is not None)
    errors = {it: blob.error(it) if blob else it for it in distinct}
    setbacks = (
        Setback(spell_offsets(offsets), attempt, began, ended, error and errors[error])
        for (attempt, began, ended, error), offsets in alike.items()
    )
    used = {it.untouched for it in endings}
    having = ({it for it in used if one in it} for one in Untouched)
    said = (spell_offsets([it.offset for it in endings if it.untouched in some]) for some in having)
    name = blob.pack.name if blob else ""
    return Entry(at, request_id, name, tuple(successes), tuple(setbacks), *said)
