"""What earlier jobs left standing where their retry never came: in a batch that got no list, in
later rounds, or in a child. The retry has no row for that work, so its undo names theirs.
"""

from collections.abc import Iterator

from taskmill.engine.retry import matching
from taskmill.engine.undo import done, owed
from taskmill.model.base import Status
from taskmill.model.flow import Undone
from taskmill.model.jobs import JobRow
from taskmill.model.runs import AnyRun, GroupRun, TaskRun
from taskmill.stack import Stack
from taskmill.store import flows, items, jobs


def of_step(stack: Stack, step: AnyRun) -> list[Undone]:
    """What earlier jobs left standing of a final step, in the order in which it was done."""
    if not step.lineage.earlier:
        return []
    if isinstance(step, TaskRun):
        is_left = _has_child_left(stack, step, step)
        return [Undone(step.job_ref, step.ordinal, left_from=0)] if is_left else []
    if flows.of(stack, step).undo is None and step.child_undos == "none":
        return []
    # A member of its own that never started may have had a child in an earlier job.
    found = [Undone(step.job_ref, step.ordinal, left_from=0)] * (step.child_undos != "none")
    return [it for it in (*found, *_unreached(stack, step)) if _has_any(stack, step, it)]


def _unreached(stack: Stack, group: GroupRun) -> Iterator[Undone]:
    """The items or rounds of the same step in earlier jobs that no later job took over."""
    later, first = group, 0
    for old, fate in matching.forebears(stack, group):
        if group.is_loop:
            first = max(first, later.size or 0)
        elif any(map(matching.has_past, items.every_stored(stack, later))):
            # A batch takes over all of the earlier items, or none.
            return
        if fate.has_stood or _is_undone(stack, old.job_ref):
            return
        if (old.size or 0) > first:
            if undo := flows.of(stack, old).undo:
                yield Undone(old.job_ref, old.ordinal, undo, first)
            if old.child_undos != "none":
                yield Undone(old.job_ref, old.ordinal, None, first)
        later = old


def _has_any(stack: Stack, asker: GroupRun, target: Undone) -> bool:
    known = (asker, *(it for it, _ in matching.forebears(stack, asker)))
    group = next(it for it in known if it.job_ref == target.job_ref)
    members = items.every_stored(stack, group, target.left_from or 0)
    return any(is_left(stack, group, it, target, asker.job_ref) for it in members)


def is_left(stack: Stack, group: GroupRun, task: TaskRun, target: Undone, undone_ref: str) -> bool:
    """Whether the undo of the job `undone_ref` must undo this member, which `target` names."""
    if target.undo is not None:
        return owed.is_owed(stack, task) and not done.has_met_undo(stack, task.id)
    if task.child is None:
        return _has_child_left(stack, task, group)
    is_own = group.job_ref == undone_ref
    return not is_own and task.child_undos == "owed" and _stands(stack, task.child.id) is not None


def _has_child_left(stack: Stack, task: TaskRun, step: AnyRun) -> bool:
    if task.child or task.lineage.has_stood or not task.lineage.earlier:
        return False
    child = _stands(stack, task.lineage.earlier)
    is_spared = flows.of(stack, step).spares_children
    return child is not None and not (is_spared and child.status is Status.SUCCESS)


def _stands(stack: Stack, child_id: str) -> JobRow | None:
    """The child, if it has work that is still to be undone."""
    child = jobs.stored(stack, child_id)
    return child if child and child.undos == "owed" and not _is_undone(stack, child.ref) else None


def _is_undone(stack: Stack, job_ref: str) -> bool:
    return any(it.status is Status.SUCCESS for it in jobs.undo_and_repeats(stack, job_ref))
