"""Finding each item's earlier run. Items are matched by value, and equal ones in order."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from taskmill.engine.retry import keys, reading
from taskmill.engine.retry.keys import Fate
from taskmill.engine.undo import done, owed
from taskmill.engine.work import room
from taskmill.model.base import Error
from taskmill.model.runs import AnyRun, GroupRun, TaskId, TaskRun
from taskmill.stack import SECOND, Stack
from taskmill.store import cache, flows, items, jobs, payloads, segments, tasks
from taskmill.store.upgrade import remnants

NEW = -1


def kind(run: AnyRun) -> tuple[str, str, type]:
    """Steps of two jobs are the same work if they agree in this. Their ordinals may differ, as a
    handler may spawn another graph each time.
    """
    return run.step.name, run.step.type, type(run.step.shape)


def forebears(stack: Stack, group: GroupRun) -> list[tuple[GroupRun, Fate]]:
    """The same step in each earlier job that is still kept, newest first."""
    found: list[tuple[GroupRun, Fate]] | None = cache.recall(stack, (group.id, Fate))
    if found is not None:
        return found
    done.start_era(stack)
    found, job_ref, fate = [], group.lineage.earlier, Fate.of(group.lineage)
    while job_ref and (job := jobs.stored(stack, job_ref.partition("-")[0])):
        if job.ref != job_ref or (job.expires_at or 0) * SECOND <= stack.clock.now():
            break
        step = tasks.get(stack, TaskId(job_ref, group.ordinal))
        if step is None or kind(step) != kind(group):
            step = next(
                (it for it in tasks.every_step(stack, job) if kind(it) == kind(group)), None
            )
        if not isinstance(step, GroupRun):
            break
        fate = fate.plus(Fate(has_stood=keys.has_stood(stack, job)))
        found.append((step, fate))
        lineage = remnants.lineage(step, job)
        job_ref, fate = lineage.earlier, fate.plus(Fate.of(lineage))
    cache.remember(stack, (group.id, Fate), found, len(found) * cache.SMALL_BYTES)
    return found


def has_past(run: TaskRun) -> bool:
    """Whether the run has anything to pass on. If not, a retry looks in the job before."""
    return bool(owed.has_run(run) or run.child or run.lineage.key or run.lineage.earlier)


def earlier_items(stack: Stack, batch: GroupRun, indexes: range) -> dict[int, tuple[TaskRun, Fate]]:
    """For each of these items, its last run. That is stale only if the batch's input differs,
    or if it read the results of the steps before it and those differ.
    """
    found: dict[int, tuple[TaskRun, Fate]] = {}
    # A batch that is stopped runs nothing, and its parents may not even have ended.
    has_new_parents = not batch.stop and _follows_a_rerun(stack, batch)
    for old, fate in forebears(stack, batch):
        if len(found) == len(indexes) or old.size is None:
            continue
        places = _places(stack, batch, old, fate)
        wanted = {places[it]: it for it in indexes if it not in found and places[it] != NEW}
        fate = fate._replace(is_stale=_has_other_input(stack, batch, old, fate))
        for run in _stored(stack, old, wanted):
            if batch.is_kept or has_past(run):
                # A retry's batch is split without room, so this comparison does not ask for it.
                is_other = has_new_parents and reading.differs(
                    room.given(stack), batch, reading.reader(run)
                )
                own = fate._replace(is_stale=True) if is_other else fate
                found[wanted[run.index or 0]] = run, own
        if batch.is_kept:
            break
    return found


def _follows_a_rerun(stack: Stack, batch: GroupRun) -> bool:
    """Whether a step before it may have run again since one of its items did."""
    has_parents = bool(batch.step.after and batch.step.type and not batch.is_kept)
    return has_parents and any(fate.is_stale for _, fate in forebears(stack, batch))


def objection_to_parents(stack: Stack, batch: GroupRun) -> Error | None:
    """Why a retry's batch must not run on what the steps before it now give."""
    if not (batch.lineage.earlier and _follows_a_rerun(stack, batch)):
        return None
    room.need(stack)
    size, page = batch.size or 0, items.page_size(batch)
    for first in range(0, size, page):
        earlier = earlier_items(stack, batch, range(first, min(first + page, size)))
        for index, (run, fate) in sorted(earlier.items()):
            is_other = reading.differs(stack, batch, reading.reader(run))
            if is_other and not fate.may_change and _has_used_key(stack, run):
                return keys.changed(batch, f"The results that item {index} reads have changed")
    return None


def objection(stack: Stack, batch: GroupRun) -> Error | None:
    """Why a retry's batch must not run with the list that it has just been given."""
    known = (it for it in forebears(stack, batch) if it[0].size is not None)
    old, fate = next(known, (None, Fate()))
    if old is None or fate.may_change:
        return None
    if (old.size or 0) > items.page_size(old):
        room.need(stack)
    places = _places(stack, batch, old, fate)
    left = [] if places == range(old.size or 0) else set(range(old.size or 0)).difference(places)
    for run in _stored(stack, old, left):
        if _holds_used_key(stack, run):
            return keys.changed(batch, f"Item {run.index} has left the list")
    # The steps of a child are checked there, each against its own input.
    if batch.step.type and _has_other_input(stack, batch, old, fate):
        for run in items.every_stored(stack, old):
            if _has_used_key(stack, run):
                return keys.changed(batch, f"The input of item {run.index} has changed")
    return objection_to_parents(stack, batch)


def _has_used_key(stack: Stack, run: TaskRun) -> bool:
    key = keys.passed_on(stack, run, Fate())
    return key is not None and key.is_used and not key.may_change and not keys.is_undone(stack, run)


def _holds_used_key(stack: Stack, run: AnyRun) -> bool:
    """Whether the run, a member of it or a step of its child has used a key."""
    below: Iterable[AnyRun]
    if isinstance(run, GroupRun):
        known = (it for it, _ in [(run, None), *forebears(stack, run)] if it.size)
        below = items.every_stored(stack, next(known, run))
    elif _has_used_key(stack, run):
        return True
    else:
        child_id = run.child.id if run.child else run.lineage.earlier
        child = jobs.stored(stack, child_id) if child_id else None
        below = tasks.every_step(stack, child) if child else ()
    return any(_holds_used_key(stack, it) for it in below)


def _stored(stack: Stack, group: GroupRun, indexes: Iterable[int]) -> Iterator[TaskRun]:
    for _, near in groupby(sorted(indexes), lambda it: it // items.page_size(group)):
        some = list(near)
        yield from filter(None, map(items.stored(stack, group, some[0], some[-1] + 1).get, some))


def _has_other_input(stack: Stack, batch: GroupRun, old: GroupRun, fate: Fate) -> bool:
    def of(it: GroupRun) -> object:
        found = cache.recall(stack, (it.id, "input"))
        if found is None:
            shared = (it.input, flows.of(stack, it).graph)
            digests = [keys.digest(payloads.load(stack, it.job_ref, text)) for text in shared]
            cache.remember(stack, (it.id, "input"), found := (digests, it.batch.item_at))
        return found

    return fate.is_stale and of(batch) != of(old)


def _places(stack: Stack, batch: GroupRun, old: GroupRun, fate: Fate) -> Sequence[int]:
    """For each item, its index in the earlier list, or `NEW`."""

    def match() -> tuple[Sequence[int], int]:
        if batch.size == old.size and all(
            map(bytes.__eq__, _lines(stack, batch), _lines(stack, old))
        ):
            return range(old.size or 0), cache.SMALL_BYTES
        # Each value's first unmatched index, from which `following` leads to its next.
        first: dict[int, int] = {}
        following = array("q", (_number(it) for it in _lines(stack, old)))
        for index in reversed(range(len(following))):
            first[following[index]], following[index] = index, first.get(following[index], NEW)
        places = array("i")
        for value in map(_number, _lines(stack, batch)):
            places.append(index := first.get(value, NEW))
            if index != NEW:
                first[value] = following[index]
        return places, 4 * len(places) + cache.SMALL_BYTES

    if batch.size == old.size and not fate.is_stale:
        return range(old.size or 0)
    if (found := cache.recall(stack, (batch.id, batch.segments, old.id))) is None:
        found, weight = match()
        cache.remember(stack, (batch.id, batch.segments, old.id), found, weight)
    return found  # type: ignore[no-any-return]


def _number(line: bytes) -> int:
    """A digest of an item that fits 64 bits, so that a million take eight megabytes."""
    return int(keys.digest(line)[:12], 36)


def _lines(stack: Stack, batch: GroupRun) -> Iterator[bytes]:
    for segment in segments.of(stack, batch.job_ref, batch.segments):
        yield from payloads.load(stack, batch.job_ref, segment.lines).split(b"\n")
