"""Where the machine of a retry goes on: at the state that failed, with its variables."""

from typing import NamedTuple

from taskmill.engine.machines import programs, trace, visits
from taskmill.engine.machines.loader import Loader
from taskmill.model.lineage import FRESH, KeyUse, Lineage
from taskmill.model.places import Visit
from taskmill.model.runs import GroupRun, TaskId, TaskRun
from taskmill.stack import Stack
from taskmill.states import Position, StateError
from taskmill.states.errors import RUNTIME
from taskmill.store import items, jobs, tasks
from taskmill.values.equality import same

HANDLED = ("type", "function", "event")


class Earlier(NamedTuple):
    run: GroupRun
    last: TaskRun

    @property
    def has_outcome(self) -> bool:
        """The stop came just after its last task had succeeded, which must not run again."""
        return self.last.error is None and programs.note(self.last).kind != "end"


def earlier(stack: Stack, run: GroupRun) -> Earlier | None:
    """The step's last run that got anywhere. None to start at the top. Raises `StateError`."""
    while run.lineage.earlier and not run.lineage.is_stale:
        old = items.read_group(stack, TaskId(run.lineage.earlier, run.ordinal))
        if old is None:
            raise StateError(RUNTIME, "The run that this one was to go on from is no longer kept.")
        if old.child_undos == "owed" and jobs.undo_of(stack, old.job_ref):
            # The states after a nested workflow must not build on work that has been undone.
            return None
        if last := items.last_round(stack, old):
            return Earlier(old, last)
        run = old
    return None


def position(loader: Loader, last: TaskRun) -> Position:
    stood = visits.position(loader, last)
    return Position(stood.state, stood.input, stood.variables)


def unfinished(loader: Loader, last: TaskRun) -> TaskRun | None:
    """The row of the state that is entered again, if that state had got as far as one."""
    note = programs.note(last)
    if note.kind != "end" and note.phase != "backoff":
        return last
    if not last.index or trace.entered(loader.stack, last):
        return None
    return tasks.get_task(loader.stack, last.id._replace(item=last.index - 1))


def lineage(
    loader: Loader, run: GroupRun, new: TaskRun, asked: visits.Asked, again: TaskRun | None
) -> Lineage:
    """A handler that is given the same work again keeps its key, and a redrive its children.

    The definition's own Retry runs all children anew, as on AWS.
    """
    stack, since = loader.stack, run.lineage
    if since.earlier and since.is_stale and not since.is_forced and asked.kind in HANDLED:
        again = again or tasks.get_task(stack, new.id._replace(job_ref=since.earlier))
    if again is None or not isinstance(again.place, Visit) or again.place.note.kind != asked.kind:
        return FRESH
    if asked.kind in ("branches", "distributed") and again.job_ref != run.job_ref:
        return Lineage(earlier=again.child.id if again.child else again.lineage.earlier)
    if asked.kind not in HANDLED or again.step.type != asked.type:
        return FRESH
    is_same = same(loader.value(again.job_ref, again.input), asked.input)
    return Lineage(key=KeyUse(tasks.key_of(stack, again))) if is_same else FRESH
