"""Failing a record that no scheduler can move on, so that its job still ends."""

from taskmill.engine.children import child_jobs
from taskmill.engine.groups import batches, settle, start
from taskmill.engine.groups.graph import Graph
from taskmill.engine.groups.group import G, Group
from taskmill.engine.rules import unindex
from taskmill.engine.runs.admit import admit
from taskmill.engine.schedules import firing
from taskmill.engine.work import tries
from taskmill.engine.work.agenda import Agenda
from taskmill.model.base import Counts, Error, Record
from taskmill.model.jobs import JobRow, Planned
from taskmill.model.runs import GroupRun, TaskRun
from taskmill.model.schedules import Schedule
from taskmill.model.states import (
    Closing,
    Open,
    Opening,
    Splitting,
    Writing,
)
from taskmill.store import records

from . import groups


def abandon(agenda: Agenda, record: Record, why: Error) -> None:
    """A record of any other kind stays in the index, and shows as overdue."""
    match record:
        case TaskRun() | GroupRun() if record.ended:
            # What was to come next will never start, so the group must not wait for it.
            group = groups.above(agenda, record)
            group.stop(group.read(), why)
            if tries.is_refusal(why):
                # The member stays in the index, so that its slots are freed once the right is back.
                group.count_members([record])
            else:
                settle.count(group, [record])
        case TaskRun():
            start.end(agenda, record, why)
        case GroupRun():
            is_split = not isinstance(batches.go_on(record).state, Splitting) or isinstance(
                record.state, Opening | Open | Closing | Writing
            )
            _abandon_group(groups.of(agenda, record), record, why, is_split=is_split)
        case JobRow() if record.ended:
            child_jobs.abandon_parent(agenda, record, why)
            # A webhook or a lock is told late, and not never, once the right is back.
            if not tries.is_refusal(why):
                records.change(agenda.stack, record, unindex)
        case JobRow():
            is_split = not isinstance(record.phase, Planned)
            _abandon_group(Graph(agenda, admit, record), record, why, is_split=is_split)
        case Schedule() if not tries.is_refusal(why):
            firing.abandon(agenda, record, why)


def _abandon_group(group: Group[G], row: G, why: Error, *, is_split: bool) -> None:
    if not is_split:
        # The sweep counts a member that has no row as stopped.
        stopped = group.stop(row, why) or row
        group.agenda.add(group.change(stopped, group.rules.split))
    elif row.stop is None or (isinstance(row, GroupRun) and isinstance(row.state, Writing)):
        group.stop(row, why)
    else:
        tasks_in_all = sum(group.tasks_in(row, at) for at in range(group.tally.size))
        group.finish(row, Counts(failed=tasks_in_all))
