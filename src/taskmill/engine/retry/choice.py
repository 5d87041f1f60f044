"""Which of a job's steps its retry runs again, and what about that may surprise whoever asked."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from taskmill.engine.retry import keys
from taskmill.engine.undo import done, owed
from taskmill.model.base import Status
from taskmill.model.jobs import JobRow
from taskmill.model.runs import AnyRun, GroupRun, TaskRun
from taskmill.model.steps import Edge
from taskmill.problems import Conflict, Invalid, nearest, quoted
from taskmill.stack import Stack
from taskmill.store import flows, jobs, payloads, tasks

MOST_NAMED = 10


class Choice(NamedTuple):
    """The sets hold ordinals."""

    steps: list[AnyRun]
    kept: set[int]
    stale: set[int]
    """Their input may differ, as `from` names them or a step before them runs again."""
    forced: set[int]
    """Those that `from` names, and all after them."""
    undone: set[int]


def choose(
    stack: Stack, old: JobRow, rerun_from: Collection[str] = (), *, skips_undo: bool = False
) -> Choice:
    """Raises `Conflict`, and `Invalid` for a name that no step has."""
    done.start_era(stack)
    steps = tasks.every_step(stack, old)
    if len(steps) < old.outline.steps:
        raise Conflict(f"Job {old.id} cannot be retried: one of its steps cannot be read.")
    ordinals = {step.step.name: step.ordinal for step in steps}
    for name in rerun_from:
        if name not in ordinals:
            raise Invalid(f"from: the job has no step {quoted(name)}.{nearest(name, ordinals)}")
    named = {ordinals[name] for name in rerun_from}

    undone: set[int] = set()
    if old.is_undoable and jobs.undo_of(stack, old.ref):
        found = stack.each(lambda it: _is_undone(stack, it, skips_undo), steps)
        undone = {ordinal for ordinal, was_undone in enumerate(found) if was_undone}
    finished = stack.each(lambda it: _is_done(stack, it), steps)
    again = named | undone | {ordinal for ordinal, is_done in enumerate(finished) if not is_done}
    edges = payloads.load_lists(stack, old.ref, [step.step.next for step in steps], Edge)
    # An undo that has succeeded is never repeated, whatever became of those before it.
    stale = set() if old.tree.undoes else named | _after(edges, again)
    kept = set(range(len(steps))) - again - stale
    return Choice(steps, kept, stale, named | _after(edges, named), undone)


def has_work(stack: Stack, job: JobRow) -> bool:
    """Whether a retry of this job, which has succeeded, would run anything if it named no step.

    Only its batches can have failures that are not passed over.
    """
    batches = tasks.get_steps(stack, job.ref, list(job.outline.batches))
    return not all(_is_done(stack, it) for it in batches)


def _is_undone(stack: Stack, step: AnyRun, skips_undo: bool) -> bool:
    """Whether the undo job of the step's job has undone any of its tasks, or is still to."""
    has_succeeded = step.status is Status.SUCCESS or bool(step.counts and step.counts.succeeded)
    for target in owed.of_step(stack, step):
        if target.undo is None:
            # The undo is of the task's child. A child that failed has undone itself, and its task
            # may still be kept as failed. Only one that had succeeded must run again.
            if has_succeeded:
                return True
        elif not (skips_undo and isinstance(step, TaskRun)) or keys.is_undone(stack, step):
            return True
    return False


def _is_done(stack: Stack, step: AnyRun) -> bool:
    """Whether nothing of the step is left to run again on its own account."""
    if isinstance(step, GroupRun) and step.doom is not None:
        # Also if it is optional: a kept batch would have no end for the items that it called off.
        return False
    if step.error is not None:
        return step.error.code == "not_needed" or flows.is_passed_over(stack, step)
    return not (tasks.is_batch(step) and step.counts and step.counts.failed)


def _after(edges: Sequence[Sequence[Edge]], ordinals: Iterable[int]) -> set[int]:
    todo, found = list(ordinals), set[int]()
    while todo:
        new = {edge.ordinal for edge in edges[todo.pop()]} - found
        found |= new
        todo += new
    return found


def warnings(choice: Choice) -> list[str]:
    steps, found = choice.steps, []
    renewed = {it for it in choice.undone | choice.forced if _may_have_succeeded(steps[it])}
    if renewed:
        found.append(
            f"What had succeeded in {_listed([steps[it] for it in sorted(renewed)])} runs again "
            "under new idempotency keys, so its effects will happen again."
        )
    if cleaned := [it for it in steps if it.step.when == "failure" and _may_have_succeeded(it)]:
        found.append(
            f'{_listed(cleaned)} had run because of "when: failure". The retry does not take '
            "that back."
        )
    if len(choice.kept) == len(steps):
        found.append('Nothing is left to rerun. To run steps again, name them in "from".')
    return found


def _may_have_succeeded(step: AnyRun) -> bool:
    """In whole or in part. Only its children could tell for a nested graph that failed."""
    has_part = not step.step.type and step.status is Status.FAILURE
    return step.status is Status.SUCCESS or has_part or bool(step.counts and step.counts.succeeded)


def _listed(steps: Sequence[AnyRun]) -> str:
    more = f" and {len(steps) - MOST_NAMED:,} more steps" if len(steps) > MOST_NAMED else ""
    return ", ".join(quoted(step.step.name) for step in steps[:MOST_NAMED]) + more
