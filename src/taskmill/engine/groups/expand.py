"""Copying and checking a batch's items before any starts, so that a bad one lets none run."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from taskmill import bounds
from taskmill.engine.groups import batches, item_inputs, listings
from taskmill.engine.groups.listings import Listing
from taskmill.engine.groups.start import end as end_unrun
from taskmill.engine.retry import matching
from taskmill.engine.runs.prepare import skip_for_unmet
from taskmill.engine.runs.references import Sources
from taskmill.engine.work import parts, room
from taskmill.engine.work.agenda import Agenda, Work
from taskmill.model.base import Error
from taskmill.model.runs import GroupRun
from taskmill.model.steps import Listed, ToUndo
from taskmill.problems import Invalid, placed
from taskmill.protocol import Payload, Segment, Span
from taskmill.stack import Stack
from taskmill.store import flows, payloads, records, types
from taskmill.store.segments import GAP_LINE, MOST_OVERREAD
from taskmill.values import jsontext
from taskmill.values.checks import ItemCheck

MOST_CUTS = 16
"""Into how many segments one stretch may be cut."""

RANGES_PER_SET = 16
"""A write to a set is billed by its whole size, and 4 GB make a thousand ranges."""


class Stretch(NamedTuple):
    """What one invocation made of the listing from `start` up to `end`."""

    start: int
    end: int
    lines: int
    """Blank ones too, so that an error can name its line."""
    size: int
    items: Payload
    fault: str | None
    """What is wrong with its last line."""
    starts: tuple[int, ...] = ()
    """Where each of its segments starts, if it is cut into several: see `_cuts`."""


Prepare = Callable[[bytes, int], bytes]
"""From a line of the listing, and its index, to the batch's item. Raises `Invalid`."""


class _PassedOver(Exception):
    """An item's expression has reached a step that was passed over, which is no item's fault."""


def expand(agenda: Agenda, batch: GroupRun, work: Work) -> None:
    """Raises `Invalid`."""
    sources = Sources(agenda.stack, batch.job_ref)
    try:
        _expand(agenda, batch, work, sources)
    except (Invalid, _PassedOver):
        if (skip := skip_for_unmet(agenda.stack, batch, sources)) is None:
            raise
        end_unrun(agenda, batch, skip)


def _expand(agenda: Agenda, batch: GroupRun, work: Work, sources: Sources) -> None:
    stack = agenda.stack
    listing = listings.of(stack, batch, sources)
    if not listing.is_small:
        room.need(stack)
    links = item_inputs.per_item(flows.of(stack, batch).input_from)
    # A file is read in ranges side by side, so its items have no index until it has been copied.
    only_copies = bool(links) and listing.is_upload
    check = (
        ItemCheck(None, b"null", None) if only_copies else _check(stack, batch, listing, sources)
    )
    inputs = item_inputs.ItemInputs(batch, links, sources) if links and not only_copies else None

    def prepare(line: bytes, index: int) -> bytes:
        if inputs is not None and line != GAP_LINE:
            try:
                line = inputs(line, index)
            except Invalid:
                if skip_for_unmet(stack, batch, sources):
                    raise _PassedOver from None
                raise
        return _checked(listing, check, line)

    stretches: Iterable[Stretch] | None
    # Few items may still take long to work out, and that work must be able to save its place.
    if listing.is_small and not (inputs and stack.has_room):
        stretches = [_read(stack, batch, listing, prepare, 0, *listing.ranges[0], deadline=None)]
    elif (stretches := _read_in_parts(agenda, batch, work, listing, prepare)) is None:
        return
    segments = segments_of(batch, stretches, is_upload=listing.is_upload)
    stored = save(stack, batch, segments)
    if not only_copies and (why := objection(stack, batch, segments, stored)):
        end_unrun(agenda, batch, why)
        return

    def decide(it: GroupRun) -> GroupRun | None:
        if only_copies:
            return batches.items_read(it, stored, stack.moment())
        return batches.expanded(it, segments, stored, stack.moment())

    agenda.add(records.change(stack, batch, decide))


def _check(stack: Stack, batch: GroupRun, listing: Listing, sources: Sources) -> ItemCheck:
    # An item that an earlier step made is not held to the schema here. If it does not fit, it
    # fails alone when it runs, and may be tolerated.
    source = batch.batch.source
    is_file = listing.is_upload or batch.batch.as_read is not None
    is_unchecked = is_file or (isinstance(source, Listed) and not source.is_checked)
    type = types.cached(stack, batch.step.type) if is_unchecked else None
    key_from = None if isinstance(source, ToUndo) else batch.step.key_from
    return ItemCheck(type, sources.load(batch.job_ref, batch.input), key_from, batch.batch.item_at)


def objection(
    stack: Stack, batch: GroupRun, segments: list[Segment], stored: Payload
) -> Error | None:
    """Why a retry's batch must not run with these items, if it must not."""
    if not batch.lineage.earlier:
        return None
    listed = replace(batch, size=sum(it.size for it in segments), segments=stored)
    return matching.objection(stack, listed)


def save(stack: Stack, batch: GroupRun, segments: list[Segment]) -> Payload:
    text = msgspec.json.encode(segments)
    return payloads.save(stack, batch.job_ref, text, payloads.INLINE_SHARED)


def stretch_of(stack: Stack, batch: GroupRun, text: bytes, starts: list[int]) -> Stretch:
    """Store items that have been checked. `starts` says where each begins in `text`."""
    items = payloads.save(stack, batch.job_ref, text, payloads.INLINE_SHARED)
    return Stretch(0, 0, len(starts), len(starts), items, None, _cuts(batch, starts, len(text)))


def _read_in_parts(
    agenda: Agenda, batch: GroupRun, work: Work, listing: Listing, prepare: Prepare
) -> list[Stretch] | None:
    """Each stretch is saved in a set, for any scheduler to go on from. None until all are there."""
    stack = agenda.stack
    # With the listing's length, so that the work starts afresh if an upload is replaced.
    phase = f"{'compute' if batch.batch.as_read else 'check'}{listing.ranges[-1][1]}"
    count = len(listing.ranges)
    sets = [
        parts.set_of(batch, f"{phase}-stretches{first or ''}")
        for first in range(0, count, RANGES_PER_SET)
    ]

    def saved(last_range: int) -> list[Stretch]:
        rows = stack.rows.get_many(sets[: last_range // RANGES_PER_SET + 1]).values()
        return _decoded(member for row in rows for member in row.members)

    def read_range(number: int) -> None:
        known, (start, end) = saved(number), listing.ranges[number]
        mine = _chain(known, start, end)
        # If an earlier range has failed already, so does the batch, and no more need be read.
        segments_of(batch, _chain(known, listing.ranges[0][0], end), is_upload=listing.is_upload)
        if (at := mine[-1].end if mine else start) < end:
            # A listing that is not a file has one range, or else ranges of so many items.
            index = number * bounds.MEMBERS + sum(it.size for it in mine)
            stretch = _read(stack, batch, listing, prepare, index, at, end, parts.deadline(stack))
            text = msgspec.json.encode(stretch).decode()
            key = sets[number // RANGES_PER_SET]
            now_known = _decoded(stack.rows.add(key, [text], batch.expires_at or 0))
            if stretch.end < end:
                is_second = any(it.start == at and it != stretch for it in now_known)
                raise parts.Overtaken if is_second else parts.Unfinished

    width = max(parts.width_for(max(batch.batch.lanes, 10 * count)), 5)
    if not parts.run(agenda, batch, work.part, phase, count, read_range, width):
        return None
    start, end = listing.ranges[0][0], listing.ranges[-1][1]
    whole = _chain(saved(count - 1), start, end)
    if (whole[-1].end if whole else start) < end:
        raise records.Unreadable("Some of the batch's checked items cannot be found.")
    return whole


def _decoded(members: Iterable[str]) -> list[Stretch]:
    return [msgspec.json.decode(it, type=Stretch) for it in sorted(members)]


def _chain(known: Iterable[Stretch], start: int, end: int) -> list[Stretch]:
    """Stretches that lead from `start` as far towards `end` as any do, with no gap or overlap.

    Two schedulers may have read from one point to different ends, and only one have gone on.
    """
    leading_to: dict[int, Stretch] = {}
    for stretch in sorted(known, key=lambda it: it.start):
        if stretch.start < end and (stretch.start == start or stretch.start in leading_to):
            leading_to.setdefault(stretch.end, stretch)
    chain, at = [], max(leading_to, default=start)
    while at > start:
        chain.append(leading_to[at])
        at = leading_to[at].start
    return chain[::-1]


def _read(
    stack: Stack,
    batch: GroupRun,
    listing: Listing,
    prepare: Prepare,
    first_index: int,
    start: int,
    end: int,
    deadline: int | None,
) -> Stretch:
    """Read on until the range ends or, given a deadline, until that or a full segment."""
    text, lines, size, fault, reached = bytearray(), 0, 0, None, end
    starts = []
    for line, after in listing.read(start, end):
        lines += 1
        try:
            if line.strip():
                starts.append(len(text))
                text += prepare(line, first_index + size) + b"\n"
                size += 1
                if size == 1 and deadline is not None:
                    # The first item's check takes in the shared input, and may use up all the time.
                    deadline = parts.deadline(stack)
        except Invalid as refusal:
            fault = str(refusal)
            break
        is_full = len(text) >= listings.SEGMENT_BYTES or size > bounds.MEMBERS
        if deadline is not None and (is_full or stack.clock.now() >= deadline):
            reached = after
            break
    # Never inline beside other stretches, whose set would grow past a row's size.
    inline = payloads.INLINE_SHARED if deadline is None else 0
    items = payloads.save(stack, batch.job_ref, b"" if fault else bytes(text[:-1]), inline)
    cuts = () if fault else _cuts(batch, starts, payloads.size(items))
    return Stretch(start, reached, lines, size, items, fault, cuts)


def _cuts(batch: GroupRun, starts: list[int], size_bytes: int) -> tuple[int, ...]:
    """Give large items, or large chunks, segments of about their own size.

    A scheduler can then start one without reading megabytes to find where its text lies.
    """
    each = _items_per_cut(len(starts))
    has_large_items = each == 1 and size_bytes > payloads.SMALL_BYTES * len(starts)
    # A longer list of segments needs a blob of its own, which a small batch would not earn back.
    has_large_chunks = (
        batch.chunk_size > 1
        and size_bytes > listings.SEGMENT_BYTES // 2
        and batch.chunk_size * MOST_OVERREAD >= each
    )
    # An item's key comes from its text, which is cheaper to read a whole stretch at a time.
    is_cut = (has_large_items or has_large_chunks) and batch.step.key_from is None
    return tuple(starts[::each]) if is_cut else ()


def _items_per_cut(size: int) -> int:
    return -(-size // MOST_CUTS)


def _checked(listing: Listing, check: ItemCheck, line: bytes) -> bytes:
    if not listing.is_upload:
        if line != GAP_LINE:
            check(line)
        return line
    value = listings.parse_uploaded(line)
    check(text := jsontext.dump(value), value)
    return text


def segments_of(
    batch: GroupRun, stretches: Iterable[Stretch], *, is_upload: bool = False
) -> list[Segment]:
    """Raises `Invalid` for the first fault."""
    segments: list[Segment] = []
    lines = size = size_bytes = 0
    for stretch in stretches:
        if stretch.starts and isinstance(blob := stretch.items, Span):
            each = _items_per_cut(stretch.size)
            for number, (start, end) in enumerate(pairwise((*stretch.starts, blob.end + 1))):
                first, span = number * each, Span(blob.name, start, end - 1)
                segments.append(Segment(size + first, min(each, stretch.size - first), span))
        elif stretch.size:
            segments.append(Segment(size, stretch.size, stretch.items))
        lines, size = lines + stretch.lines, size + stretch.size
        size_bytes += payloads.size(stretch.items)
        # An undo has as many items as the batch that it undoes, and they run singly.
        if not isinstance(batch.batch.source, ToUndo) and (
            refusal := bounds.too_many_items(size, batch.chunk_size)
        ):
            raise Invalid(refusal)
        if size_bytes > bounds.ITEMS_BYTES:
            raise Invalid("A step's items can have 4 GB in all, and there is more.")
        if stretch.fault:
            place = f"Upload, line {lines}" if is_upload else f"Item {size}"
            raise Invalid(placed(place, stretch.fault))
    return segments
