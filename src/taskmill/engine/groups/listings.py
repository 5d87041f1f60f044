"""Where a batch's items come from. Each source can be read from any point that it once gave."""

import json
from collections.abc import Callable, Iterator
from typing import NamedTuple

from taskmill import bounds
from taskmill.engine.plans import uploads
from taskmill.engine.runs.references import Sources, describe, shown
from taskmill.engine.undo import leftovers, owed
from taskmill.model.flow import Reference
from taskmill.model.runs import GroupRun, TaskId, TaskRun
from taskmill.model.steps import InS3, Listed, Referenced, ToUndo, Uploaded
from taskmill.ports import NoSuchBlob
from taskmill.problems import Invalid, placed
from taskmill.stack import Stack
from taskmill.store import flows, items, jobs, keys, payloads, segments, tasks
from taskmill.values import jsontext
from taskmill.values.slices import JsonText

SEGMENT_BYTES = 4 * bounds.MB
OVERLAP_BYTES = 64 * 1024
"""How far past its own range a read of an upload goes, for the end of its last line."""

_GONE = "The upload no longer exists."

Lines = Iterator[tuple[bytes, int]]
"""Each line, with the point from which to read on after it."""


class Listing(NamedTuple):
    ranges: list[tuple[int, int]]
    """They can be read side by side. A point is a byte's offset or an item's index."""
    read: Callable[[int, int], Lines]
    is_small: bool
    is_upload: bool = False


def of(stack: Stack, batch: GroupRun, sources: Sources) -> Listing:
    """Raises `Invalid`."""
    if batch.batch.as_read is not None:
        return _listed(stack, batch.job_ref, Listed(batch.batch.as_read))
    source = batch.batch.source
    assert not isinstance(source, InS3), "Such a batch is `Reading`, and never `Expanding`."
    match source:
        case Uploaded():
            return _uploaded(stack, payloads.upload_name(source.id))
        case ToUndo():
            return _to_undo(stack, batch)
        case Referenced():
            return _referenced(stack, source.reference, sources)
        case Listed():
            return _listed(stack, batch.job_ref, source)


def _listed(stack: Stack, job_ref: str, source: Listed) -> Listing:
    def read(first: int, end: int) -> Lines:
        for index in range(first, end):
            yield segments.line(stack, job_ref, source.segments, index)[0], index + 1

    listed = segments.of(stack, job_ref, source.segments)
    is_small = sum(payloads.size(it.lines) for it in listed) <= payloads.SMALL_BYTES
    size = sum(segment.size for segment in listed)
    return Listing(_ranges(size), read, is_small and source.is_checked)


def _referenced(stack: Stack, reference: Reference, sources: Sources) -> Listing:
    step = sources.step(reference) if reference.of == "result" and not reference.path else None
    if step and tasks.lists_results(step) and tasks.has_result(step):
        batch, size = step, step.size or 0

        def results(first: int, end: int) -> Lines:
            lines = items.results(stack, batch, first, lacking=segments.GAP_LINE)
            return zip(lines, range(first + 1, end + 1), strict=False)

        is_small = size <= keys.PAGE and items.results_size(stack, batch) <= payloads.SMALL_BYTES
        return Listing(_ranges(size), results, is_small)
    try:
        text, path = sources.locate(reference) or (None, [])
    except Invalid as refusal:
        raise Invalid(placed("items_from", refusal)) from None
    start = None if text is None else text.locate(path)
    if start is None and reference.default:
        text, start = JsonText(reference.default.encode()), 0
    if text is None:
        raise Invalid(f"items_from: {sources.why_missing(reference)}.")
    if reference.expression and not text.is_list(0):
        raise Invalid(
            f"items_from: {describe(reference)} gives {shown(text.data)}, which is no list. "
            "Only [...] around an expression keeps a list of one a list."
        )
    if start is None or not text.is_list(start):
        raise Invalid(f"items_from: there is no list at {describe(reference)}.")
    is_small = len(text.data) <= payloads.SMALL_BYTES
    return Listing([(start, len(text.data))], lambda at, _: text.elements(at), is_small)


def _to_undo(stack: Stack, batch: GroupRun) -> Listing:
    """The indexes of the items that need undoing. A loop's go from its last round to its first."""
    undone = flows.of(stack, batch).undone
    step = tasks.get(stack, TaskId(undone.job_ref, undone.ordinal)) if undone else None
    if undone is None or not isinstance(step, GroupRun):
        raise Invalid("The step to undo is no longer kept.")
    indexes = range(undone.left_from or 0, step.size or 0)[:: -1 if step.is_loop else 1]
    page_size = items.page_size(step)
    undone_ref = jobs.fixed_facts(stack, batch.job_ref).tree.undoes or ""

    def is_owed(item: TaskRun) -> bool:
        if undone.left_from is not None:
            return leftovers.is_left(stack, step, item, undone, undone_ref)
        return owed.is_owed(stack, item) if undone.undo else item.child_undos == "owed"

    def read(first: int, end: int) -> Lines:
        page, stored = None, {}
        for position in range(first, end):
            if page != (index := indexes[position]) // page_size:
                page = index // page_size
                stored = items.stored(stack, step, page * page_size, (page + 1) * page_size)
            item = stored.get(index)
            yield b"%d" % index if item and is_owed(item) else b"", position + 1

    return Listing(_ranges(len(indexes)), read, len(indexes) <= keys.PAGE)


def _ranges(size: int) -> list[tuple[int, int]]:
    return [(at, min(at + bounds.MEMBERS, size)) for at in range(0, max(size, 1), bounds.MEMBERS)]


def _uploaded(stack: Stack, name: str) -> Listing:
    if (size := uploads.sealed_size(stack, name)) is None:
        raise Invalid(_GONE)
    if size > bounds.UPLOAD_BYTES:
        raise Invalid("The upload is over the limit of 4 GB.")

    def get(start: int, end: int) -> bytes:
        try:
            return stack.blobs.get(name, (start, min(end, size))) if start < size else b""
        except NoSuchBlob:
            raise Invalid(_GONE) from None

    def read(start: int, end: int) -> Lines:
        """The lines that begin in the range. One that is too long comes cut short."""
        # From one byte earlier, to see whether a line begins just at `start`.
        base = max(start - 1, 0)
        data = get(base, end + OVERLAP_BYTES)
        if data.find(b"\n", end - 1 - base) < 0:
            data += get(end + OVERLAP_BYTES, end + bounds.BODY_BYTES + 1)
        data += b"\n"
        at = data.index(b"\n") + 1 if start else 0
        while base + at < end and (stop := data.find(b"\n", at)) >= 0:
            yield data[at:stop], min(base + stop + 1, end)
            at = stop + 1

    starts = range(0, max(size, 1), SEGMENT_BYTES)
    return Listing([(at, min(at + SEGMENT_BYTES, size)) for at in starts], read, False, True)


def parse_uploaded(line: bytes) -> object:
    """Raises `Invalid`."""
    if len(line) > bounds.BODY_BYTES:
        raise Invalid("it is over the limit of 4 MB for one item")
    try:
        return jsontext.parse(line, bounds.DEPTH)
    except json.JSONDecodeError as fault:
        raise Invalid(f"it is not JSON: {fault.msg} at column {fault.colno}") from None
    except ValueError as fault:
        raise Invalid(str(fault)) from None
