"""Rules for a batch that is reading its items from S3, or writing its results there."""

from collections.abc import Sequence

from msgspec.structs import replace

from taskmill.engine.groups import batches
from taskmill.model.base import Error
from taskmill.model.runs import AnyRun, GroupRun
from taskmill.model.states import Reading, Writing
from taskmill.protocol import Payload, Segment
from taskmill.stack import Moment


def _is_at(batch: GroupRun, began: Reading) -> bool:
    """Two schedulers may work the same shift. Only the first to end it counts."""
    is_read = batch.size is not None or batch.batch.as_read is not None
    # The first shift may begin before the batch's row says that it is reading.
    state = batch.state if isinstance(batch.state, Reading) else Reading()
    return not (batch.ended or is_read) and state == began


def read_on(batch: GroupRun, began: Reading, progress: Payload, at: Moment) -> GroupRun | None:
    return replace(batch, state=Reading(progress), due=at.soon) if _is_at(batch, began) else None


def read(
    batch: GroupRun, began: Reading, segments: Sequence[Segment], stored: Payload, at: Moment
) -> GroupRun | None:
    return batches.expanded(batch, segments, stored, at) if _is_at(batch, began) else None


def copied(batch: GroupRun, began: Reading, stored: Payload, at: Moment) -> GroupRun | None:
    """Each item's input is now to be worked out from the copy."""
    read = batches.items_read(batch, stored, at) if _is_at(batch, began) else None
    return read and batches.go_on(read)


def unread(batch: GroupRun, began: Reading, why: Error, at: Moment) -> GroupRun | None:
    """A scheduler that is late must not fail a batch for a change after its file was read."""
    return batches.stop(batch, why, at) if _is_at(batch, began) else None


def write_on(batch: GroupRun, began: Writing, reached: Writing, at: Moment) -> GroupRun | None:
    if batch.state != began:
        return None
    return replace(batch, state=reached, due=at.soon)


def written(batch: GroupRun, result: str, at: Moment) -> GroupRun | None:
    if not isinstance(state := batch.state, Writing):
        return None
    return batches.ended(batch, state.error, state.counts, at, result)


def only_writes(old: GroupRun) -> bool:
    """Whether its items had done all that was asked, so that its retry only writes again."""
    failed = old.counts.failed if old.counts else 0
    is_unwritten = old.error is not None and old.error.code == "write_failed"
    return is_unwritten and failed <= old.batch.tolerated_of(old.size or 0)


def retried(batch: AnyRun, old: GroupRun) -> AnyRun:
    """A batch that is kept keeps its manifest. If it has none, it is to write one."""
    if not batch.is_kept or old.batch.results_to is None:
        return batch
    error = None if only_writes(old) else batch.lineage.error
    return replace(batch, lineage=replace(batch.lineage, error=error, result=old.result))
