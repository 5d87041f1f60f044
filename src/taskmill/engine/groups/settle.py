"""Passing a final member's end on: to the members that come next, and to its group."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from taskmill.engine.groups.group import Group
from taskmill.engine.runs import tasks
from taskmill.engine.work.agenda import Uncounted, Work
from taskmill.model.places import Item
from taskmill.model.runs import AnyRun, TaskRun
from taskmill.store import records

COUNTED_TOGETHER = 12


def settle(group: Group[Any], member: AnyRun, work: Work, free_slots: Callable[[], None]) -> None:
    """The member leaves the index last, so after a crash a tick does all of this again."""
    try:
        group.note_end(member)
        # After a stop, the group's sweep ends the members that were to come next.
        is_stopped = member.error and member.error.is_stop
        passed_on = member if is_stopped else group.start_next(member, work)
    finally:
        # After the next member has joined its queue, so that it can take this very slot.
        free_slots()
    if passed_on is None:
        return
    agenda = group.agenda
    may_wait = agenda.counts_last or (agenda.may_call and agenda.has_errands)
    if may_wait and member.error is None:
        name = member.job_ref if member.id.item is None else str(member.id.of_step)
        waiting = Uncounted([], _counted_together(member), partial(count, group))
        agenda.uncounted.setdefault(name, waiting).members.append(passed_on)
    else:
        count(group, [passed_on])


def _counted_together(member: AnyRun) -> int:
    """How many are worth waiting for, as one write to their group's tally can count them all."""
    match member.place if isinstance(member, TaskRun) else None:
        case None:
            return COUNTED_TOGETHER
        case Item(lanes=lanes) if lanes <= COUNTED_TOGETHER:
            return COUNTED_TOGETHER
    # A sequence has no tally. In a wide batch, one lane's items lie in different sets of it, and
    # each that is not counted would look to other lanes as if it might be waiting for one.
    return 1


def count(group: Group[Any], members: Sequence[AnyRun]) -> None:
    group.count_members(members)
    stack = group.stack
    stack.each(lambda it: records.change(stack, it, partial(tasks.settled, passed_on=it)), members)
