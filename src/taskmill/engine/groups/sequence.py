"""A sequence: a group whose members run one at a time, each chosen when the last has ended.

Its member n is its nth effect. Inserting that row picks one winner among the schedulers that
settle member n - 1, and every member but the last is final, so a sequence needs no tally.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from taskmill.engine.groups import batches, start
from taskmill.engine.groups.group import Admit, Group
from taskmill.engine.rules import by
from taskmill.engine.work.agenda import Agenda, Work
from taskmill.model.base import Counts, Error
from taskmill.model.runs import AnyRun, GroupRun, TaskRun
from taskmill.model.states import Awaited, Closing
from taskmill.stack import Moment
from taskmill.store import items, keys, records, tallies, tasks


class SequenceGroup(Group[GroupRun]):
    rules = batches

    def __init__(self, agenda: Agenda, admit: Admit, known: AnyRun) -> None:
        """`known` is the sequence's own run, or that of one of its members."""
        super().__init__(agenda, admit, tallies.Tally("", 0), known.expires_at)
        self._id = known.id.of_step

    @abstractmethod
    def go_on(self, row: GroupRun, last: TaskRun | None) -> None:
        """Start what comes after `last`, or what comes first. If nothing does, close."""

    def has_failed(self, member: TaskRun) -> bool:
        """Whether the member's end is the sequence's too."""
        return member.error is not None

    @abstractmethod
    def close(self, row: GroupRun, closing: Closing) -> None:
        """Work out the result of a sequence that has no further member, and end it."""

    def read(self) -> GroupRun | None:
        return items.read_group(self.stack, self._id)

    def stored_page(self, number: int) -> Mapping[int, AnyRun]:
        return items.stored_page(self.stack, self._id._replace(item=number * keys.PAGE))

    def copied_from(self, row: GroupRun) -> str | None:
        return row.lineage.earlier

    def openers(self, row: GroupRun) -> Sequence[int]:
        return [row.lineage.kept_rounds]

    def start_openers(self, row: GroupRun, positions: Sequence[int]) -> None:
        [first] = positions
        if row.is_kept:
            self._stop_at(row, first, None)
        else:
            self.go_on(row, self.member(first - 1) if first else None)

    def start_next(self, member: AnyRun, work: Work) -> AnyRun | None:
        assert isinstance(member, TaskRun)
        row = None if self.has_failed(member) else self.read()
        if row is not None and row.stop:
            self._stop_last(row, row.stop)
        elif row is not None and row.size is None:
            self.go_on(row, member)
        return member

    def count_members(self, members: Sequence[AnyRun]) -> None:
        for member in members:
            assert isinstance(member, TaskRun)
            if self.has_failed(member) and (row := self.read()):
                self._stop_at(row, count_to(member), row.stop or member.error)

    def pages_to_sweep(self, row: GroupRun) -> range:
        last = items.last_round(self.stack, row)
        page = (last.index or 0) // keys.PAGE if last else 0
        return range(page, page + 1)

    def count(self, finished: Mapping[int, Counts]) -> None:
        """After a sweep. The open member has ended, or closes the sequence when it does."""
        if (row := self.read()) and row.stop:
            self._stop_last(row, row.stop)

    def finish(self, row: GroupRun | None, total: Counts) -> GroupRun | None:
        """Only for a sequence that is abandoned."""

        def decide(it: GroupRun, at: Moment) -> GroupRun | None:
            return None if it.ended else batches.ended(it, it.stop, Counts(failed=1), at)

        self.agenda.add(finished := self.change(row, decide))
        return finished

    def member(self, index: int) -> TaskRun:
        if (found := tasks.get_task(self.stack, self._id._replace(item=index))) is None:
            raise records.Unreadable(f"Round {index} of {self._id} cannot be read.")
        return found

    def _stop_last(self, row: GroupRun, stop: Error) -> None:
        """The stop was read first, so a member that is inserted after this will never run."""
        last = items.last_round(self.stack, row)
        last = last and start.stop(self.agenda, last, stop)
        if last is None or (last.ended and not isinstance(last.state, Awaited)):
            self._stop_at(row, count_to(last), stop)

    def _stop_at(self, row: GroupRun, members: int, error: Error | None) -> None:
        self.agenda.add(self.change(row, lambda it, at: closed(it, members, error, at)))


def closed(row: GroupRun, members: int, error: Error | None, at: Moment) -> GroupRun | None:
    """No member follows. The row is back in the index, for a scheduler to work out its result."""
    if row.size is not None or row.ended:
        return None
    state = Closing(error=row.lineage.error if row.is_kept else error)
    return replace(row, size=members, state=state, due=by(row, at.soon))


def count_to(last: TaskRun | None) -> int:
    """How many members there are, if this is the last."""
    return 0 if last is None else (last.index or 0) + 1
