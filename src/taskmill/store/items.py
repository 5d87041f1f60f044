"""A batch's items, and a loop's rounds. An item gets a row when it starts, or when its chunk does.

Until then it is only a line of its batch's list.
"""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from taskmill import bounds
from taskmill.model.base import Error, Status
from taskmill.model.jobs import EXPIRED
from taskmill.model.places import InChunk, Item, Visit
from taskmill.model.runs import GAP, GroupRun, TaskId, TaskRun
from taskmill.model.states import Blocked, Ended, Preparing
from taskmill.model.steps import ToUndo
from taskmill.protocol import Payload
from taskmill.stack import SECOND, Stack
from taskmill.store import cache, chunks, kept, keys, payloads, records, segments, tallies
from taskmill.values.inputs import key_of_item, placed
from taskmill.values.jsontext import LONGEST_PARSED

FEW_LANES = 32
"""A batch with more is wide."""

STOP_TRUSTED = SECOND


def read_group(stack: Stack, id: TaskId) -> GroupRun | None:
    """The batch or the loop that has this id, or that the member with this id belongs to."""
    group = records.get(stack, GroupRun, keys.task(id.of_step))
    if group is not None:
        remember_batch(stack, group)
    return group


def stop_of(stack: Stack, id: TaskId) -> Error | None:
    """Why no more of the group's members may start, if so."""
    group = read_group(stack, id)
    return EXPIRED if group is None else group.stop


def machine_after_insert(stack: Stack, member: TaskRun) -> GroupRun | None:
    """A machine's row, as it was at some time after this member of it was inserted.

    Dispatching the member needs that row's stop, and timing it needs its alarm. They share a read.
    """
    key = (member.id.of_step, Visit)
    index, machine = cache.recall(stack, key) or (None, None)
    if index != member.index:
        cache.remember(stack, key, (member.index, machine := read_group(stack, member.id)))
    return machine if isinstance(machine, GroupRun) else None


def stop_after_insert(stack: Stack, member: TaskRun) -> Error | None:
    """`stop_of`, for whoever has inserted a member's row and is about to start it.

    A wide batch's items would make thousands of reads a second of one key. So for those a recent
    read holds, and the batch's sweep waits out that time before it looks for their rows.
    """
    if isinstance(member.place, Visit):
        machine = machine_after_insert(stack, member)
        return EXPIRED if machine is None else machine.stop
    if not (isinstance(member.place, Item) and member.place.lanes > FEW_LANES):
        return stop_of(stack, member.id)
    key, now = (member.id.of_step, "open at"), stack.clock.now()
    if 0 <= now - (cache.recall(stack, key) or 0) < STOP_TRUSTED:
        return None
    if (stop := stop_of(stack, member.id)) is None:
        cache.remember(stack, key, now)
    return stop


def remember_batch(stack: Stack, batch: GroupRun) -> None:
    # Until a batch is prepared, its lanes may still be worked out from a reference.
    if batch.segments is not None and not isinstance(batch.state, Blocked | Preparing):
        cache.remember(stack, batch.id, batch)


def batch_of(stack: Stack, item: TaskRun) -> GroupRun:
    """As this process last saw it. Its list of items never changes, but it may have stopped."""
    batch = cache.recall(stack, item.id.of_step) or read_group(stack, item.id)
    if batch is None:
        raise records.Unreadable(f"The batch of {item.id} cannot be read.")
    return batch


def _item(batch: GroupRun, index: int, input: Payload | None, shared: Payload | None) -> TaskRun:
    step = batch.step.for_member(input, has_flow=isinstance(batch.batch.source, ToUndo))
    return TaskRun.beside(batch, step, place=Item(index, batch.members, batch.batch.lanes, shared))


def new_member(stack: Stack, batch: GroupRun, position: int) -> TaskRun:
    return (chunks.new if batch.chunk_size > 1 else new)(stack, batch, position)


def new(stack: Stack, batch: GroupRun, index: int, *, to_show: bool = False) -> TaskRun:
    """The run that the item gets when it starts. It is not stored yet."""
    key_from, item_at = batch.step.key_from, batch.batch.item_at
    segment = segments.holding(stack, batch.job_ref, batch.segments, index)
    is_large = segment.size == 1 and payloads.size(segment.lines) > LONGEST_PARSED
    if is_large and key_from is None and item_at is None:
        return _item(batch, index, segment.lines, batch.input)
    text, input = segments.line(stack, batch.job_ref, batch.segments, index)
    if text == segments.GAP_LINE:
        gap = _item(batch, index, None, None)
        return gap if to_show else replace(gap, state=Blocked(Ended(0, GAP)))
    if isinstance(batch.batch.source, ToUndo) or (item_at is None and key_from is None):
        return _item(batch, index, input, batch.input)
    shared = payloads.text(stack, batch.job_ref, batch.input)
    if item_at is not None:
        text, shared = placed(shared, text, item_at)
        inline = len(text) if to_show else payloads.INLINE_INPUT
        input = payloads.save(stack, batch.job_ref, text, inline)
    item = _item(batch, index, input, None if shared.data == b"null" else batch.input)
    return item if key_from is None else replace(item, key=key_of_item(shared, text, key_from))


def get(stack: Stack, id: TaskId) -> TaskRun | None:
    """An item or a round, as readers see it."""
    batch, index = read_group(stack, id), id.item or 0
    if batch is None or batch.is_loop:
        return records.get(stack, TaskRun, keys.task(id))
    if index >= (batch.size or 0) or id.is_chunk:
        return None
    item = stored(stack, batch, index, index + 1).get(index)
    if item is None:
        item = new(stack, batch, index, to_show=True)
    elif isinstance(item.place, InChunk):
        own = new(stack, batch, index, to_show=True)
        item = replace(item, step=own.step, place=replace(item.place, shared=own.shared))
    return _shown(batch, item)


def last_round(stack: Stack, loop: GroupRun) -> TaskRun | None:
    """Rounds have no gaps, so a few reads find the last."""
    last, low, high, step = None, 0, None, 1
    while high is None or low < high:
        index = low + step - 1 if high is None else (low + high) // 2
        if found := records.get(stack, TaskRun, keys.task(loop.id._replace(item=index))):
            last, low, step = found, index + 1, step * 4
        else:
            high = index
    return last


def stored(stack: Stack, group: GroupRun, first: int, end: int) -> dict[int, TaskRun]:
    """The items in this range that have rows, or whose chunks have."""
    size = group.chunk_size
    positions = range(first // size, -(-end // size))
    rows: list[TaskRun] = []
    for start in range(positions.start - positions.start % keys.PAGE, positions.stop, keys.PAGE):
        low, high = max(start, positions.start), min(start + keys.PAGE, positions.stop)
        rows += stored_page(stack, group.member_id(low), high - low).values()
    found = (
        it for row in rows for it in (chunks.items(stack, row, first, end) if row.chunk else [row])
    )
    own = {index: item for item in found if (index := item.index or 0) < end}
    return dict(sorted((own | kept.among(stack, group, first, end)).items()))


def page_size(group: GroupRun) -> int:
    """How many items one read of the table gives, at a cost that a short list can bear."""
    return min(max(keys.PAGE, group.chunk_size), 10 * keys.PAGE)


def every_stored(stack: Stack, group: GroupRun, first: int = 0) -> Iterator[TaskRun]:
    """A retry's loop may have a row for a round that never came. That lies past its size."""
    size = group.size or 0
    for start in range(first, size, page_size(group)):
        yield from stored(stack, group, start, min(start + page_size(group), size)).values()


def failed(stack: Stack, batch: GroupRun, first: int = 0) -> Iterator[tuple[int, list[TaskRun]]]:
    """The items that failed in a row of their own or of their chunk, from `first` on.

    It reads only the pages of rows where the tally has a failure, or is not yet complete. After
    each read it gives the index that it has reached, so that a caller can stop there.
    """
    size = batch.chunk_size
    for number in tallies.pages_that_may_fail(stack, tallies.of_items(batch)):
        if (start := max(number * keys.PAGE, first // size)) >= (number + 1) * keys.PAGE:
            continue
        rows = stored_page(stack, batch.member_id(start)).values()
        for row in rows if size > 1 else ():
            if found := [it for it in failed_in(stack, row) if (it.index or 0) >= first]:
                yield batch.indexes_of(row.index or 0).stop, found
        alone = [it for it in rows if it.status is Status.FAILURE and it.chunk is None]
        yield (number + 1) * keys.PAGE * size, alone


def failed_in(stack: Stack, row: TaskRun) -> list[TaskRun]:
    """The tasks that a row stands for and that have failed."""
    if row.chunk is None or not (row.chunk.failed or row.status is Status.FAILURE):
        return [row] if row.status is Status.FAILURE else []
    return [item for item in chunks.items(stack, row) if item.status is Status.FAILURE]


def every_failed(stack: Stack, group: GroupRun, first: int = 0) -> Iterator[TaskRun]:
    if not (group.counts and group.counts.failed):
        return iter(())
    found: Iterable[TaskRun]
    if group.is_loop:
        found = every_stored(stack, group, first)
    elif group.stop:
        # Items that never got a row have failed with the batch, such as on a bad reference.
        found = (item for some in pages(stack, group, first) for item in some)
    else:
        found = (item for _, some in failed(stack, group, first) for item in some)
    return (item for item in found if item.status is Status.FAILURE)


def stored_page(stack: Stack, first: TaskId, limit: int = keys.PAGE) -> dict[int, TaskRun]:
    """The members that have rows, from `first` to the end of its page."""
    key = keys.task(first)
    found = (
        [stack.rows.get(key)] if limit == 1 else stack.rows.range(key.pk, start=key.sk, limit=limit)
    )
    return {it.index or 0: it for it in records.readable(stack, TaskRun, filter(None, found))}


def page(stack: Stack, group: GroupRun, first: int) -> list[TaskRun]:
    """Every item from `first` to the end of its page, as readers see it.

    One that has no row of its own lacks its input, which would take reading the batch's list.
    """
    end = min(first - first % page_size(group) + page_size(group), group.size or 0)
    known = stored(stack, group, first, end)

    def unstarted(index: int) -> TaskRun:
        if group.is_loop:
            raise records.Unreadable(f"Round {index} of {group.id} cannot be read.")
        if group.step.key_from is None:
            return _item(group, index, None, group.input)
        return new(stack, group, index, to_show=True)

    return [_shown(group, known.get(index) or unstarted(index)) for index in range(first, end)]


def _shown(batch: GroupRun, item: TaskRun) -> TaskRun:
    """The sweep of a stopped batch counts an item with no row as stopped, and writes nothing."""
    item = item if item.updated_at else replace(item, updated_at=batch.updated_at)
    if not (batch.stop and batch.ended) or item.ended:
        return item
    return replace(item, state=Ended(batch.ended.at, batch.stop))


def results(
    stack: Stack, batch: GroupRun, first: int = 0, lacking: bytes = b"null"
) -> Iterator[bytes]:
    """In item order, with `lacking` for an item that did not succeed.

    It holds about ten megabytes at a time.
    """
    for items in pages(stack, batch, first):
        for item, text in zip(items, results_of(stack, items), strict=True):
            yield text if item.status is Status.SUCCESS else lacking


def require_final(items: Sequence[TaskRun]) -> None:
    """Of an ended batch. An item whose row cannot be read must never pass for one that failed."""
    for item in items:
        if item.is_blocked:
            raise records.Unreadable(f"Item {item.id} cannot be read.")


def results_of(stack: Stack, items: Sequence[TaskRun]) -> Iterator[bytes]:
    require_final(items)
    for group in _by_size(items, 10_000_000):
        if group:
            stored = [None if it.error else it.result for it in group]
            yield from payloads.load_many(stack, group[0].job_ref, stored)


def results_size(stack: Stack, batch: GroupRun) -> int:
    return sum(payloads.size(item.result) + 1 for items in pages(stack, batch) for item in items)


def pages(
    stack: Stack, batch: GroupRun, first: int = 0, end: int = bounds.ITEMS
) -> Iterator[list[TaskRun]]:
    """Every item from `first` on, ten pages at a time, as far as the page that `end` falls in."""
    size, step = min(batch.size or 0, end), page_size(batch)
    for start in range(first - first % step, size, 10 * step):
        firsts = [max(at, first) for at in range(start, min(start + 10 * step, size), step)]
        yield [
            it for found in stack.each(lambda at: page(stack, batch, at), firsts) for it in found
        ]


def _by_size(items: Iterable[TaskRun], most_bytes: int) -> Iterator[list[TaskRun]]:
    group: list[TaskRun] = []
    size = 0
    for item in items:
        if (size := size + payloads.size(item.result)) > most_bytes and group:
            yield group
            group, size = [], payloads.size(item.result)
        group.append(item)
    yield group
