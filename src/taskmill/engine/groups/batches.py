"""Rules for the run of a batch or a loop, from its turn until its members are final."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from taskmill.bounds import clip
from taskmill.engine.rules import by, stricter
from taskmill.model.base import ONE, UNKNOWN, Counts, Error, Status, status_for
from taskmill.model.jobs import CANCELLED
from taskmill.model.runs import GroupRun
from taskmill.model.states import (
    Blocked,
    Closing,
    Ended,
    Expanding,
    Open,
    Opening,
    Parked,
    Preparing,
    Reading,
    Splitting,
    Writing,
)
from taskmill.model.steps import InS3, ToUndo
from taskmill.protocol import Payload, Segment
from taskmill.stack import Moment


def unblock(group: GroupRun, at: Moment) -> GroupRun | None:
    if not isinstance(group.state, Blocked):
        return None
    if (foregone := group.state.foregone) and foregone.error:
        return stop(group, foregone.error, at)
    is_referenced = not group.is_loop and bool(group.batch.references)
    is_retried = bool(group.lineage.earlier and group.step.after and not group.is_loop)
    has_work = group.step.flow is not None or is_referenced or is_retried
    must_prepare = has_work and not group.is_kept
    return replace(replace(group, state=Preparing()) if must_prepare else go_on(group), due=at.soon)


def prepared(group: GroupRun, at: Moment, resolved: Payload | None, not_before: int) -> GroupRun:
    group = replace(group, resolved=resolved, due=max(not_before, at.now))
    return replace(group, state=Parked("time", not_before)) if not_before > at.now else go_on(group)


def with_lanes(batch: GroupRun, lanes: int) -> GroupRun:
    """Its `batch_concurrency` has been worked out. A retry does so again, before any item runs."""
    return _reshaped(batch, lanes=lanes)


def items_read(batch: GroupRun, stored: Payload, at: Moment) -> GroupRun | None:
    """Its file has been copied, and each item's input is now to be worked out from that copy."""
    if batch.ended or batch.size is not None or batch.batch.as_read is not None:
        return None
    return replace(_reshaped(batch, as_read=stored), due=at.soon)


def _reshaped(batch: GroupRun, **changes: Any) -> GroupRun:
    return replace(batch, step=replace(batch.step, shape=replace(batch.batch, **changes)))


def go_on(group: GroupRun) -> GroupRun:
    """To the first of expanding, splitting and opening that it needs.

    A scheduler may act on this before it is stored, since that work ends with a write anyway.
    """
    if group.size is None and not group.is_loop:
        is_in_s3 = isinstance(group.batch.source, InS3) and group.batch.as_read is None
        return replace(group, state=Reading() if is_in_s3 else Expanding())
    takes_over = group.lineage.kept_rounds if group.is_loop else group.lineage.earlier
    return replace(group, state=Splitting() if takes_over else Opening())


def stop(group: GroupRun, error: Error, at: Moment) -> GroupRun | None:
    """Have every open member end with `error`. A batch with no items yet ends at once."""
    if isinstance(group.state, Writing) and error.code == "abandoned" and not error.is_stop:
        return unwritten(group, error.message, at)
    why = stricter(group.stop, group.lineage.error or error)
    if group.ended or why is None:
        return None
    if isinstance(state := group.state, Writing):
        counts = state.counts._replace(tolerated=-(status_for(error) is Status.FAILURE))
        return ended(group, error, counts, at)
    if group.stop is not None:
        # A sweep has counted the items with no row as the first stop ends them, so its code stays.
        why = replace(group.stop, kind=why.kind)
    stopped = replace(group, stop=why, due=by(group, at.soon))
    if isinstance(group.state, Blocked | Preparing | Parked):
        stopped = go_on(stopped)
    if isinstance(stopped.state, Expanding | Reading):
        return ended(stopped, why, ONE[status_for(why)], at)
    return stopped


def expanded(
    batch: GroupRun, segments: Sequence[Segment], stored: Payload, at: Moment
) -> GroupRun | None:
    if batch.ended or batch.size is not None:
        return None
    size = sum(segment.size for segment in segments)
    return go_on(replace(batch, size=size, segments=stored, due=at.soon))


def split(group: GroupRun, at: Moment) -> GroupRun | None:
    """Every member that takes something over from the earlier job has its row."""
    if not isinstance(group.state, Preparing | Parked | Splitting):
        return None
    return replace(group, state=Opening(), due=at.soon)


def opened(group: GroupRun) -> GroupRun | None:
    """Its first members have started, and the last to be settled will end the group."""
    if group.stop or isinstance(group.state, Open | Closing | Writing | Ended):
        return None
    return replace(group, state=Open(), due=None)


def drain(batch: GroupRun) -> GroupRun | None:
    return replace(batch, state=Open(is_drained=True)) if batch.state == Open() else None


def swept(group: GroupRun, error: Error) -> GroupRun | None:
    """Not if the stop has become stricter meanwhile, which takes another sweep."""
    if (
        isinstance(group.state, Closing | Writing | Ended)
        or group.due is None
        or group.stop != error
    ):
        return None
    return replace(group, due=None)


def finish(batch: GroupRun, items: Counts, at: Moment) -> GroupRun | None:
    """In `items`, the tolerated are the failures that `optional` covers."""
    if batch.ended or isinstance(batch.state, Writing):
        return None
    # A stop changed none of a kept batch's items, so the next retry must find it as it was.
    error = batch.lineage.error if batch.is_kept else batch.doom or batch.stop
    if error and error.is_call_off and items.finished and not items.skipped:
        # Every item had been claimed, and has run to its end.
        error = None
    if error is None and items.failed > batch.batch.tolerated_of(items.finished):
        error = Error("handler_error", f"{items.failed} of {items.finished} items failed.")
    if items.cancelled and not (batch.is_kept or batch.stop):
        error = CANCELLED
    is_covered = bool(
        error
        and (error.code in ("handler_error", "unknown") or error == batch.doom)
        and items.tolerated == items.failed
    )
    if is_covered and isinstance(batch.batch.source, ToUndo):
        error = UNKNOWN
    # An empty batch has no item whose failure would fail its job.
    fails_alone = not items.finished and status_for(error) is Status.FAILURE
    counts = items._replace(
        tolerated=items.failed if error is None or is_covered else -fails_alone,
        extra=items.finished - 1 if batch.batch.size is None else 0,
    )
    # A batch that gave up by its own `fail_fast` has failed, and its files say which items did.
    gave_up = batch.doom is not None and batch.stop is not None and batch.stop.is_call_off
    is_whole = (gave_up or not batch.stop) and not (batch.lineage.error or items.cancelled)
    if batch.is_loop or batch.batch.results_to is None or batch.lineage.result:
        return ended(batch, error, counts, at, batch.lineage.result)
    if is_whole:
        return replace(batch, state=Writing(counts, error), due=at.soon)
    return ended(batch, error or batch.stop, counts, at)


def unwritten(batch: GroupRun, cause: str, at: Moment) -> GroupRun | None:
    """Its results cannot be written. That fails its job, whatever the step tolerates."""
    if not isinstance(state := batch.state, Writing):
        return None
    why = Error("write_failed", clip(f"Its results were not written: {cause}", 1000))
    if state.error is not None and state.counts.failed > state.counts.tolerated:
        # Its items have failed it already, and their job is to be undone for that.
        why = replace(state.error, message=f"{state.error.message} {why.message}")
    return ended(batch, why, state.counts._replace(tolerated=-1), at)


def ended(
    group: GroupRun, error: Error | None, counts: Counts, at: Moment, result: Payload | None = None
) -> GroupRun:
    return replace(group, state=Ended(at.now, error, result, counts), due=at.soon)
