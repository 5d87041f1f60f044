"""Inserting the rows that a group needs before it opens. Any scheduler can repeat an insert."""

from taskmill.engine.groups.group import G, Group
from taskmill.engine.plans import submit
from taskmill.engine.work import parts
from taskmill.engine.work.agenda import Work


def split(group: Group[G], row: G, work: Work) -> None:
    count, rows_of = group.rows_to_split(row)

    def insert(number: int) -> None:
        submit.insert_rows(group.stack, rows_of(number), group.copied_from(row))

    if parts.run(group.agenda, row, work.part, "rows", count, insert):
        group.agenda.add(group.change(row, group.rules.split))
