"""What a retry's run takes over from the run before it: its end, its child, its idempotency key."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from taskmill.engine.children import rules as children
from taskmill.engine.retry import keys, matching
from taskmill.engine.retry.keys import Fate
from taskmill.engine.undo import done, owed
from taskmill.model.base import Error, Status, status_for
from taskmill.model.outside import Outside
from taskmill.model.places import Item, Round
from taskmill.model.runs import AnyRun, GroupRun, TaskRun
from taskmill.model.states import Blocked, Ended
from taskmill.stack import Stack
from taskmill.store import flows, items, jobs, kept, payloads, records, tasks
from taskmill.store import keys as row_keys

PAGES_PER_PART = 5


def task(stack: Stack, run: TaskRun, old: TaskRun, fate: Fate, *, is_kept: bool) -> TaskRun:
    """`run` with what it takes over from `old`. `fate` is what has befallen their step since."""
    is_undone = keys.is_undone(stack, old)
    key = None if is_undone else keys.passed_on(stack, old, fate)
    if key and key.is_used and fate.is_stale and isinstance(old.place, Item):
        # The item has another input, so it is other work and gets a new key. Where that is not
        # allowed, `matching.objection` has already failed its batch.
        key = None
    fate = fate.plus(Fate(is_stale=fate.is_forced))
    # If `old` never got as far as a child, the child of the job before it is the one to follow.
    earlier = old.child.id if old.child else old.lineage.earlier
    if earlier and (is_undone or (key and key.actor and jobs.undo_of(stack, old.job_ref))):
        # The task was undone, so its handler is called again and may spawn another graph. The
        # new child is planned afresh, and its steps may have other inputs.
        fate = fate.plus(Fate(is_stale=True, is_cleanup=True))
    # The lineage of `old` tells of the child that it inherited, and not of one that it made itself.
    if not old.child:
        fate = fate.plus(Fate.of(old.lineage))
    elif old.is_kept:
        fate = fate.plus(Fate(has_stood=old.lineage.has_stood))
    lineage = replace(fate.since(earlier), key=key, is_kept=is_kept)
    if not is_kept:
        return replace(run, lineage=lineage)
    return replace(
        run,
        state=Blocked(Ended(old.finished_at or 0, _error_of(old), old.result)),
        lineage=lineage,
        resolved=old.resolved,
        key=old.key,
        attempt=old.attempt,
        began=old.began,
        history=old.history,
        outside=Outside(old.handle) if old.handle else None,
        child=old.child and replace(old.child, spawned=None),
        child_undos="some" if fate.has_stood and old.child_undos == "owed" else old.child_undos,
    )


def _error_of(old: AnyRun) -> Error | None:
    """Its traceback and its log stay behind, as they may be blobs of the earlier job."""
    error = old.error and old.error.without_texts()
    # A cancel may have marked a skipped group's error as a stop. If the retry kept that mark, its
    # scheduler would take the new job for stopped, and start no step after this one.
    return replace(error, kind="own") if error and error.is_stop else error


def group(stack: Stack, run: GroupRun, old: GroupRun, fate: Fate, *, is_kept: bool) -> GroupRun:
    """Its members are carried over when it splits. A loop goes on from the last that it keeps."""
    lineage = replace(fate.since(old.job_ref), is_kept=is_kept)
    if is_kept:
        lineage = replace(lineage, error=_error_of(old))
    if run.is_loop and not fate.is_stale:
        rounds = old.size or 0 if is_kept else _rounds_to_keep(stack, old)
        lineage = replace(lineage, kept_rounds=rounds)
        run = replace(run, resolved=old.resolved if is_kept else None)
    if tasks.is_batch(run) and run.chunk_size == 1 and (old.size or 0) > row_keys.PAGE:
        lineage = replace(lineage, packs_kept=True)
    elif old.size is None:
        lineage = replace(lineage, packs_kept=old.lineage.packs_kept)
    return replace(
        run, lineage=lineage, child_undos="none" if old.child_undos == "none" else "some"
    )


def _rounds_to_keep(stack: Stack, loop: GroupRun) -> int:
    """Those before the first that did not succeed, or that was undone."""
    succeeded = loop.counts.succeeded if loop.counts else 0
    if not (owed.of_step(stack, loop) and jobs.undo_of(stack, loop.job_ref)):
        return succeeded
    has_undo = flows.of(stack, loop).undo is not None
    undone = (
        it.index or 0
        for it in items.every_stored(stack, loop)
        if it.child_undos == "owed" or (has_undo and owed.is_owed(stack, it))
    )
    return min(next(undone, succeeded), succeeded)


def _blank_round(loop: GroupRun, index: int) -> TaskRun:
    return TaskRun.beside(loop, loop.step.for_member(loop.input, has_flow=True), place=Round(index))


def new_round(stack: Stack, loop: GroupRun, index: int) -> TaskRun:
    """A loop's next round, with what it takes over from the last job that ran this round.

    Only the first round after those that are kept is sure to have the input that it had then.
    """
    blank = _blank_round(loop, index)
    is_stale = index != loop.lineage.kept_rounds
    for step, fate in matching.forebears(stack, loop) if loop.lineage.earlier else ():
        old = tasks.get_task(stack, step.member_id(index)) if index < (step.size or 0) else None
        if old and matching.has_past(old):
            return task(stack, blank, old, fate.plus(Fate(is_stale)), is_kept=False)
        is_stale |= index != step.lineage.kept_rounds
    return blank


def in_parts(
    stack: Stack, group: GroupRun, size: int
) -> tuple[int, Callable[[int], Sequence[TaskRun]]]:
    """The rows that a retry's batch or loop needs before it opens: how many parts, and each."""
    each = kept.per_blob() if group.lineage.packs_kept else PAGES_PER_PART * row_keys.PAGE

    def part(number: int) -> Sequence[TaskRun]:
        indexes = range(number * each, min((number + 1) * each, size))
        found = (_kept_rounds if group.is_loop else _items)(stack, group, indexes)
        if any(it.child_undos == "owed" for it in found):
            records.change(stack, group, lambda it: children.mark(it, "owed"))
        return found

    return -(-size // each), part


def _kept_rounds(stack: Stack, loop: GroupRun, indexes: range) -> list[TaskRun]:
    """They are final at once, and the loop goes on from the last of them."""
    found = []
    for step, fate in matching.forebears(stack, loop)[:1]:
        for index, old in items.stored(stack, step, indexes.start, indexes.stop).items():
            run = task(stack, _blank_round(loop, index), old, fate, is_kept=True)
            input = old.resolved or (None if old.step.input == loop.step.input else old.step.input)
            asked = replace(run.step, input=loop.step.input)
            found.append(replace(run, state=run.foregone or run.state, step=asked, resolved=input))
    return found


def _items(stack: Stack, batch: GroupRun, indexes: range) -> list[TaskRun]:
    def one(index: int) -> TaskRun | None:
        old, fate = earlier[index]
        blank = items.new(stack, batch, index)
        if (run := item(stack, batch, blank, old, fate)).is_kept:
            payloads.copy(stack, old.result, old.job_ref, run.job_ref)
        return None if run == blank else run

    earlier = matching.earlier_items(stack, batch, indexes)
    return list(filter(None, stack.each(one, sorted(earlier))))


def item(stack: Stack, batch: GroupRun, blank: TaskRun, old: TaskRun, fate: Fate) -> TaskRun:
    """`blank` with what it takes over. An item that succeeded with this very input is kept."""
    if batch.is_kept and old.status is Status.SKIPPED and not old.is_gap:
        return blank
    # A call-off can come while the batch is split, and two schedulers must keep the same items.
    stop = None if batch.is_kept or (batch.stop and batch.stop.is_call_off) else batch.stop
    if stop and (stop.kind == "typo" or status_for(stop) is Status.SKIPPED):
        # The batch does not run at all. A later retry finds the item in the job before this one.
        return blank
    is_kept = batch.is_kept or not (
        fate.is_stale
        or fate.is_forced
        or old.status is not Status.SUCCESS
        or keys.is_undone(stack, old)
        or (old.child_undos == "owed" and jobs.undo_of(stack, old.job_ref))
        or (old.child_undos == "owed" and done.later_undos(stack, old.id.of_step))
    )
    return task(stack, blank, old, fate, is_kept=is_kept)
