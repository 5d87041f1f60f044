"""Which kind of group a run is, and which kind it belongs to."""

from functools import partial
from typing import Any

from taskmill.engine.groups.graph import Graph
from taskmill.engine.groups.group import Admit, Group
from taskmill.engine.groups.loop import Loop
from taskmill.engine.groups.pool import Pool
from taskmill.engine.groups.sequence import SequenceGroup
from taskmill.engine.runs.admit import admit
from taskmill.engine.work.agenda import Agenda
from taskmill.model.places import Item, Round, Visit
from taskmill.model.runs import AnyRun, GroupRun
from taskmill.model.steps import Machine
from taskmill.store import flows


def above(agenda: Agenda, run: AnyRun) -> Group[Any]:
    """The group of which the run is a member."""
    if isinstance(run, GroupRun):
        return Graph(agenda, admit, run)
    in_its_place = partial(admit, spent=run.spent)
    match run.place:
        case None:
            return Graph(agenda, in_its_place, run)
        case Visit():
            return _machine(agenda, in_its_place, run)
        case Item() if not run.step.type and flows.of(agenda.stack, run).branches is not None:
            from taskmill.engine.machines.branches import Branches

            return Branches(agenda, in_its_place, run)
        case Item():
            return Pool(agenda, in_its_place, run)
        case Round():
            return Loop(agenda, in_its_place, run)


def _machine(agenda: Agenda, admit: Admit, known: AnyRun) -> SequenceGroup:
    """Machines are imported late, here and above, as few jobs have one."""
    from taskmill.engine.machines.run import MachineRun

    return MachineRun(agenda, admit, known)


def of(agenda: Agenda, run: GroupRun) -> Pool | SequenceGroup:
    """The group that the run itself is."""
    if isinstance(run.step.shape, Machine):
        return _machine(agenda, admit, run)
    return (Loop if run.is_loop else Pool)(agenda, admit, run)
