"""Starting the members of a group that wait for no other."""

from taskmill.engine.groups.group import G, Group
from taskmill.engine.work import parts
from taskmill.engine.work.agenda import Work
from taskmill.model.jobs import JobRow
from taskmill.model.states import Opening
from taskmill.store import keys, records


def open_group(group: Group[G], row: G, work: Work) -> None:
    """From here on, each member is started by the settling of another."""
    openers = group.openers(row)

    def open_page(number: int) -> None:
        group.start_openers(row, openers[number * keys.PAGE : (number + 1) * keys.PAGE])

    count, width = keys.pages(len(openers)), parts.width_for(len(openers))
    if not parts.run(group.agenda, row, work.part, "open", count, open_page, width):
        return
    is_small_job = isinstance(row, JobRow) and isinstance(row.phase, Opening) and count == 1
    # Most jobs end before a tick comes, and so save this write. A tick that does find one
    # opens it again, which starts nothing, and then moves its due time on.
    if group.agenda.is_tick or not is_small_job:
        opened = records.change(group.stack, group.latest(row), group.rules.opened)
        group.agenda.add(opened if is_small_job else None)
