"""The same work keeps its idempotency key, and no other work gets it.

A task that takes over no key has a new one, which derives from its own job.
"""

import hashlib
from typing import NamedTuple

from msgspec.structs import replace

from taskmill.engine.retry import reading
from taskmill.engine.undo import acts, done, owed
from taskmill.model.base import Error, Status
from taskmill.model.jobs import JobRow
from taskmill.model.lineage import KeyUse, Lineage
from taskmill.model.places import Item
from taskmill.model.runs import AnyRun, TaskRun
from taskmill.problems import quoted
from taskmill.stack import Stack, spell
from taskmill.store import cache, flows, items, jobs, payloads, tasks


class Fate(NamedTuple):
    """What has befallen a step since the job in which its work last ran."""

    is_stale: bool = False
    """A step before it runs again, so its input may differ."""
    is_forced: bool = False
    """A retry's `from` has reached it. Then it is stale too."""
    is_cleanup: bool = False
    """It, or a step whose child it is in, runs `when: failure` or `always`."""
    has_stood: bool = False
    """The top-level job has succeeded."""

    @classmethod
    def of(cls, lineage: Lineage) -> "Fate":
        return cls(lineage.is_stale, lineage.is_forced, lineage.is_cleanup, lineage.has_stood)

    def plus(self, other: "Fate") -> "Fate":
        return Fate(*map(bool.__or__, self, other))

    def since(self, job_ref: str | None) -> Lineage:
        return Lineage(earlier=job_ref, **self._asdict()) if job_ref else Lineage()

    @property
    def may_change(self) -> bool:
        return self.is_forced or self.is_cleanup


def has_stood(stack: Stack, job: JobRow) -> bool:
    """Whether its top-level job has succeeded, after which no retry undoes its work."""
    top = jobs.stored(stack, job.tree.root.partition("-")[0]) if job.tree.root else job
    return top is not None and top.status is Status.SUCCESS


def is_undone(stack: Stack, task: TaskRun) -> bool:
    """Whether an undo has succeeded for the task, or for the earlier one whose key it brought."""
    if flows.of(stack, task).undo is None:
        return False
    is_over = task.lineage.key is not None and owed.brought(stack, task) is None
    return is_over or done.is_undone(stack, task.id)


def passed_on(stack: Stack, old: TaskRun, fate: Fate) -> KeyUse | None:
    """The key for the same work in a later job, if that has not been undone. None for a new one."""
    key, flow = old.lineage.key, flows.of(stack, old)
    if owed.has_run(old):
        key = _after_attempts(stack, old)
    if key is None or (fate.is_forced and key.has_succeeded):
        return None
    is_owed = flow.undo is not None and owed.is_owed(stack, old)
    # Later jobs ask whether the key's actor was undone. So `old` becomes the actor if it ran, or
    # if its job's undo has come to it. If it only passed the key on, the earlier actor stays.
    is_latest = is_owed and (
        owed.has_run(old) or not key.actor or _undo_of(stack, old.job_ref).has_job
    )
    # A task that did nothing gets no undo when its graph is undone. Its input may change all the
    # same, as the steps before it run again, and that must not fail it as `input_changed`.
    is_free = key.is_used and not key.has_acted and _is_graph_undone(stack, old.job_ref)
    stands = is_owed and fate.has_stood and not _undo_of(stack, old.job_ref).is_awaited
    return replace(
        key,
        may_change=key.may_change or fate.may_change or is_free,
        actor=(str(old.id) if is_latest else key.actor) if is_owed else None,
        has_stood=key.has_stood or stands,
    )


class _Undo(NamedTuple):
    has_job: bool
    is_awaited: bool
    """A job can succeed although a child's undo has failed. A retry repeats that undo, so the
    child's work has not stood."""


def _undo_of(stack: Stack, job_ref: str) -> _Undo:
    found: _Undo | None = cache.recall(stack, name := (job_ref, _Undo, done.era(stack)))
    if found is None:
        job, undo_job = jobs.stored(stack, job_ref.partition("-")[0]), jobs.undo_of(stack, job_ref)
        child = job if job and job.tree.parent else None
        has_failed = undo_job is not None and undo_job.status is Status.FAILURE
        is_awaited = child is not None and (has_failed or child.retry.unfinished_undo is not None)
        cache.remember(stack, name, found := _Undo(undo_job is not None, is_awaited))
    return found


def _is_graph_undone(stack: Stack, job_ref: str) -> bool:
    """The job, or the top-level job that it is part of."""
    refs = filter(None, (job_ref, jobs.fixed_facts(stack, job_ref).tree.root))
    return any(_undo_of(stack, it).has_job for it in refs)


def _after_attempts(stack: Stack, old: TaskRun) -> KeyUse:
    """The key of a task that has run, with what its attempts may have done under it."""
    if old.is_in_chunk and old.lineage.key is None:
        own = items.new(stack, items.batch_of(stack, old), old.index or 0, to_show=True)
        old = replace(old, step=own.step)
    key = old.lineage.key or KeyUse(tasks.key_of(stack, old))
    is_used = key.is_used or acts.may_have_used_key(old)
    has_succeeded = old.status is Status.SUCCESS
    has_input = is_used and not isinstance(old.place, Item)
    return replace(
        key,
        is_used=is_used,
        input=digest(payloads.load(stack, old.job_ref, old.input)) if has_input else None,
        reader=reading.reader(old) if is_used or old.index is not None else None,
        may_change=False,
        has_acted=key.has_acted or acts.may_have_acted(old, flows.of(stack, old)),
        has_succeeded=key.has_succeeded or has_succeeded,
        callback=acts.open_callback(old) if is_used or key.callback else None,
    )


def checked(stack: Stack, task: TaskRun, input: bytes) -> KeyUse | Error | None:
    """The key that a step or a round is to run under, now that its input is known."""
    key = owed.brought(stack, task)
    if key is None or key.input is None:
        return key
    if key.input != digest(input):
        how = "Its input has changed"
    elif not task.is_kept and reading.differs(stack, task, key.reader):
        how = "The results that it reads have changed"
    else:
        return key
    return None if key.may_change else changed(task, how)


def changed(run: AnyRun, how: str) -> Error:
    """The error of work that has changed since it used its key. Under the old key a service would
    ignore the work, and under a new one it might do it twice, so the user must choose.
    """
    return Error(
        "input_changed",
        f"{how} since it used its idempotency key, and it was not undone. See what it did then. "
        f'To run it under a new key, retry with {quoted(run.step.name)} in "from" or, in a child '
        "job, with the top-level step that it is part of.",
        kind="typo",
    )


def digest(text: bytes) -> str:
    return spell(hashlib.sha256(reading.in_order(text)).digest(), 16)
