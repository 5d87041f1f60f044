"""What a retry's chunk takes over: for each item, what `carry` would give a run of its own."""

from collections import defaultdict

import msgspec
from msgspec.structs import replace

from taskmill.engine.chunks import rules as chunks
from taskmill.engine.retry import carry, matching
from taskmill.model.base import Error
from taskmill.model.runs import GroupRun, TaskRun
from taskmill.model.states import Blocked, Ended
from taskmill.offsets import spell_offsets
from taskmill.protocol import Span
from taskmill.sdk.chunk import Ending
from taskmill.stack import Stack
from taskmill.store import chunks as chunk_store
from taskmill.store import pages, payloads


def row(stack: Stack, batch: GroupRun, number: int) -> TaskRun | None:
    """With its blobs stored. None if the chunk takes over nothing, and so needs no row yet."""
    indexes, blank = batch.indexes_of(number), TaskRun.beside(batch, batch.step.for_member(None))
    kept: dict[str | None, list[Ending]] = defaultdict(list)
    errors: dict[int, Error | None] = {}
    keys, blobs, renewed, keeps_gaps = {}, {}, [], False
    for index, (old, fate) in sorted(matching.earlier_items(stack, batch, indexes).items()):
        item, offset = carry.item(stack, batch, blank, old, fate), index - indexes.start
        if item.lineage.key is not None:
            keys[offset] = item.lineage.key
        elif batch.lineage.origin is not None and not item.is_kept:
            # The item needs a new key. One from the batch's origin would be that of the earlier
            # job, so `Chunk.origins` has it derive from this job's reference.
            renewed.append(offset)
        keeps_gaps |= item.is_kept and item.is_gap
        if (end := item.foregone) is None or item.is_gap:
            continue
        began, request_id, _ = item.began or (end.at, None, None)
        kept[request_id].append(Ending(offset, item.attempt, began, end.at, end.result, end.error))
        errors[offset] = end.error
        if isinstance(end.result, Span):
            blobs[end.result.name] = (end.result, old.job_ref)
    if not (kept or keys or renewed or keeps_gaps):
        return None
    for span, source_ref in blobs.values():
        payloads.copy(stack, span, source_ref, batch.job_ref)
    chunk = chunks.keeping(chunk_store.untouched(stack, batch, number), errors)
    chunk = replace(
        pages.add(stack, batch.job_ref, chunk, kept) if kept else chunk,
        keys=payloads.save(stack, batch.job_ref, msgspec.json.encode(keys), payloads.INLINE_INPUT),
        origins={batch.job_ref: spell_offsets(renewed)} if renewed else {},
    )
    run = chunk_store.new(stack, batch, number, chunk)
    if chunk.open:
        return run
    state = Blocked(run.foregone or Ended(max(it.ended for some in kept.values() for it in some)))
    return replace(run, state=state, lineage=replace(run.lineage, is_kept=True))
