"""A step's `Flow`, which its row holds as a payload."""

import functools

import msgspec

from taskmill.engine.chunks.rules import end_of_gaps
from taskmill.engine.groups import passing
from taskmill.model.base import ONE, Counts, Error, Status, status_for
from taskmill.model.flow import Flow, Reference
from taskmill.model.places import Item
from taskmill.model.runs import AnyRun, GroupRun, TaskRun
from taskmill.offsets import list_offsets
from taskmill.stack import Stack
from taskmill.store import items, payloads

_NONE = Flow()
_decode = msgspec.json.Decoder(dict[str, Reference] | tuple[Flow]).decode


def encode(flow: Flow) -> bytes | None:
    """Most flows have only an `input_from`, which is then stored bare to keep the row small."""
    if flow == _NONE:
        return None
    return msgspec.json.encode(flow.input_from if flow == Flow(flow.input_from) else [flow])


def of(stack: Stack, member: AnyRun) -> Flow:
    """That of the member's step."""
    if member.step.flow is None and isinstance(member, TaskRun) and isinstance(member.place, Item):
        member = items.batch_of(stack, member)
    if member.step.flow is None:
        return _NONE
    text = payloads.text(stack, member.job_ref, member.step.flow).data
    return _parse(text) if len(text) > 10_000 else _parse_small(text)


def _parse(text: bytes) -> Flow:
    found: dict[str, Reference] | tuple[Flow] = _decode(text)
    return found[0] if isinstance(found, tuple) else Flow(input_from=found)


_parse_small = functools.lru_cache(maxsize=256)(_parse)


def is_passed_over(stack: Stack, member: AnyRun) -> bool:
    """Skipped by a condition, or an optional failure: either way, its graph goes on."""
    if member.error is None or not member.status.final:
        return False
    if member.status is not Status.FAILURE:
        return member.error.code == "condition"
    if isinstance(member, GroupRun) and not member.is_loop:
        return member.counts is not None and 0 < member.counts.failed == member.counts.tolerated
    return passing.covers(of(stack, member), member.error)


def counts_of(stack: Stack, member: AnyRun) -> Counts:
    """What a final member adds to its group's tally."""
    if member.counts is not None:
        return member.counts
    is_covered = member.status is Status.FAILURE and is_passed_over(stack, member)
    own = passing.COVERED if is_covered else ONE[member.status]
    if not isinstance(member, TaskRun) or (chunk := member.chunk) is None:
        return own
    errors = [
        (Error("handler_error", "", type=type or None), n) for type, n in chunk.failed.items()
    ]
    covered = sum(count for error, count in errors if passing.covers(of(stack, member), error))
    gaps = ONE[status_for(end_of_gaps(member))].times(len(list_offsets(chunk.gaps)))
    return chunk.counts._replace(tolerated=covered).plus(own.times(chunk.open)).plus(gaps)
