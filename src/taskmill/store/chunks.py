"""A chunk's run, and its items as the tasks that readers take them for."""

import functools
from collections import defaultdict
from typing import Any

import msgspec
from msgspec.structs import replace

from taskmill.engine.chunks import rules as chunks
from taskmill.model.base import Error
from taskmill.model.chunks import Chunk, Cohort, by_offset
from taskmill.model.lineage import KeyUse
from taskmill.model.places import InChunk, Item
from taskmill.model.runs import GAP, Began, GroupRun, Lineage, PastAttempt, Run, TaskId, TaskRun
from taskmill.model.states import Blocked, Ended, Parked, Queued, Ready, TaskState
from taskmill.model.steps import Referenced
from taskmill.offsets import list_offsets
from taskmill.protocol import Untouched, idempotency_key
from taskmill.stack import Stack
from taskmill.store import cache, keys, pages, payloads, records, segments
from taskmill.values.inputs import placed


def new(stack: Stack, batch: GroupRun, number: int, chunk: Chunk | None = None) -> TaskRun:
    """The run that the chunk gets when it starts. It is not stored yet.

    A retry gives a `chunk` in which some items have ended already.
    """
    span, chunk = batch.indexes_of(number), chunk or untouched(stack, batch, number)
    lines, nearby = None, None
    if chunk.open:
        where = (stack, batch.job_ref, batch.segments, span.start, span.stop)
        lines = segments.together(*where)
        nearby = segments.around(*where) if lines is None else None
    has_only_gaps = len(list_offsets(chunk.gaps)) == chunk.size
    return TaskRun.beside(
        batch,
        batch.step.for_member(lines),
        state=Blocked(Ended(0, GAP) if has_only_gaps else None),
        place=Item(number, batch.members, batch.batch.lanes, batch.input),
        chunk=replace(chunk, nearby=nearby, item_at=batch.batch.item_at),
    )


def untouched(stack: Stack, batch: GroupRun, number: int) -> Chunk:
    span = batch.indexes_of(number)
    return chunks.new(span.start, len(span), _gaps(stack, batch, span))


def _gaps(stack: Stack, batch: GroupRun, span: range) -> list[int]:
    """The offsets of a chunk's gaps. The batch's list is read only if it may have any."""
    source = batch.batch.source
    if not isinstance(source, Referenced) or source.reference.of != "result":
        return []
    key = (batch.id, "may have gaps")
    if not source.reference.path and cache.recall(stack, key) is None:
        step = records.get(stack, Run, keys.task(TaskId(batch.job_ref, source.reference.ordinal)))
        is_batch = isinstance(step, GroupRun) and not step.is_loop
        is_whole = isinstance(step, GroupRun) and step.counts and step.counts.succeeded == step.size
        cache.remember(stack, key, is_batch and not is_whole)
    if not cache.recall(stack, key):
        return []
    texts = (segments.line(stack, batch.job_ref, batch.segments, index)[0] for index in span)
    return [offset for offset, text in enumerate(texts) if text == segments.GAP_LINE]


def items(stack: Stack, run: TaskRun, first: int = 0, end: int | None = None) -> list[TaskRun]:
    """Those from index `first` up to `end`, without their inputs. They are never to be stored."""
    chunk, place = run.chunk, run.place
    assert chunk is not None and isinstance(place, Item)
    low = max(first - chunk.first, 0)
    high = (chunk.size if end is None else min(end - chunk.first, chunk.size)) - 1
    history: dict[int, list[PastAttempt]] = defaultdict(list)
    ends: dict[int, dict[str, Any]] = {}
    untouched_of = functools.cache(Untouched.of)
    for entry in pages.entries(stack, run.job_ref, chunk, low, high):
        facts = (entry.key_unread, entry.did_nothing, entry.parents_unread)
        unread, idle, blind = (set(list_offsets(it)) for it in facts)
        for success in entry.successes:
            if low <= success.offset <= high:
                result = pages.result_of(entry, success)
                untouched = untouched_of(success.offset in unread, False, success.offset in blind)
                ends[success.offset] = {
                    "state": Ended(entry.at + success.ended * 1000, None, result),
                    "attempt": success.attempt,
                    "began": Began(entry.at + success.began * 1000, entry.request_id, untouched),
                }
        for some, number, began, ended, fault in entry.setbacks:
            started_at = None if began is None else entry.at + began * 1000
            error = fault and Error.of(fault)
            over = PastAttempt(number, entry.at + ended * 1000, started_at, entry.request_id, error)
            for offset in list_offsets(some):
                if low <= offset <= high:
                    untouched = untouched_of(offset in unread, offset in idle, offset in blind)
                    history[offset].append(replace(over, untouched=untouched))
    taken, waiting = by_offset(chunk.taken), by_offset(chunk.waiting)
    in_doubt, kept = set(list_offsets(chunk.in_doubt)), set(list_offsets(chunk.kept))
    gaps, origins = set(list_offsets(chunk.gaps)), chunk.origin_of_each()
    brought = _brought(stack, run.job_ref, chunk)
    blank = TaskRun.beside(run, run.step.for_member(None), updated_at=run.updated_at)
    found = []
    for offset in range(low, high + 1):
        past = sorted(history[offset], key=lambda it: it.number) if offset in history else []
        if (fields := ends.get(offset)) is None:
            if offset in gaps:
                fields = {"state": _of_gap(run)}
            elif cohort := taken.get(offset) or waiting.get(offset):
                fields = _open(run, cohort, is_taken=offset in taken)
            else:
                fields = _failed(past.pop())
        if offset in origins or offset in kept or offset in brought:
            origin = origins.get(offset, run.lineage.origin)
            fields["lineage"] = Lineage(origin, offset in kept, key=brought.get(offset))
        index, is_doubted = chunk.first + offset, offset in in_doubt
        fields["place"] = InChunk(index, place.members, place.lanes, place.shared, None, is_doubted)
        if past:
            fields["past"] = tuple(past)
        found.append(replace(blank, **fields))
    return found


def _brought(stack: Stack, job_ref: str, chunk: Chunk) -> dict[int, KeyUse]:
    if chunk.keys is None:
        return {}
    return msgspec.json.decode(
        payloads.text(stack, job_ref, chunk.keys).data, type=dict[int, KeyUse]
    )


def keys_of_taken(stack: Stack, run: TaskRun, chunk: Chunk) -> dict[int, str]:
    """By offset, the idempotency keys that do not derive from the run's own stem."""
    found = {offset: it.key for offset, it in _brought(stack, run.job_ref, chunk).items()}
    batch = records.get(stack, GroupRun, keys.task(run.id.of_step)) if chunk.origins else None
    for offset, origin in chunk.origin_of_each().items():
        index = chunk.first + offset
        text = segments.line(stack, run.job_ref, batch and batch.segments, index)[0]
        if chunk.item_at is not None:
            text = placed(payloads.text(stack, run.job_ref, run.shared), text, chunk.item_at)[0]
        found[offset] = idempotency_key(str(TaskId(origin, run.ordinal, index)), text.decode())
    return (
        {offset: found[offset] for offset in by_offset(chunk.taken) if offset in found}
        if found
        else {}
    )


def _of_gap(run: TaskRun) -> TaskState:
    if run.ended is not None:
        return Ended(run.ended.at, chunks.end_of_gaps(run))
    return Blocked() if run.is_blocked else Ready()


def _failed(last: PastAttempt) -> dict[str, Any]:
    return {
        "state": Ended(last.finished_at, last.error),
        "attempt": last.number,
        "began": last.started_at and Began(last.started_at, last.request_id, last.untouched),
    }


def _open(run: TaskRun, cohort: Cohort, *, is_taken: bool) -> dict[str, Any]:
    state: TaskState
    if run.ended is not None:
        state = Ended(run.ended.at, run.error)
    elif is_taken or isinstance(run.state, Blocked | Queued) or run.is_parked("paused"):
        state = run.state
    else:
        state = Parked("backoff", cohort.not_before) if cohort.not_before else Ready()
    return {
        "state": state,
        "attempt": cohort.attempts + is_taken,
        "failures": cohort.failures,
        "began": run.began if is_taken else None,
    }
