"""What differs between the kinds of group."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Generic, Protocol, TypeVar

from taskmill.engine.children import child_jobs
from taskmill.engine.work.agenda import Agenda, Work
from taskmill.model.base import Counts, Error
from taskmill.model.jobs import JobRow
from taskmill.model.runs import AnyRun, GroupRun, TaskRun
from taskmill.stack import Moment
from taskmill.store import flows, keys, records, tallies

G = TypeVar("G", JobRow, GroupRun)

Admit = Callable[[Agenda, Sequence[TaskRun]], list[TaskRun]]
"""The scheduler's `admit`: it claims each task, or has it wait under a limit. It returns those
that someone else changed first, as they now are."""


class Rules(Protocol[G]):
    """The module with the rules for this kind of group's row."""

    def split(self, row: G, at: Moment, /) -> G | None: ...
    def opened(self, row: G, /) -> G | None: ...
    def stop(self, row: G, error: Error, at: Moment, /) -> G | None: ...
    def swept(self, row: G, error: Error, /) -> G | None: ...
    def finish(self, row: G, counts: Counts, at: Moment, /) -> G | None: ...


class Group(ABC, Generic[G]):
    """Members have positions from 0: a step's ordinal, or an item's index.

    A group can be made from one of its members, so that settling need not read the group's row.
    """

    rules: Rules[G]

    def __init__(
        self, agenda: Agenda, admit: Admit, tally: tallies.Tally, expires_at: int | None
    ) -> None:
        self.agenda = agenda
        self.stack = agenda.stack
        self.admit = admit
        self.tally = tally
        self.expires_at = expires_at

    @abstractmethod
    def read(self) -> G | None:
        """The group's own row."""

    @abstractmethod
    def stored_page(self, number: int) -> Mapping[int, AnyRun]:
        """The members of one page that have rows, by position."""

    @abstractmethod
    def rows_to_split(self, row: G) -> tuple[int, Callable[[int], Sequence[AnyRun]]]:
        """The rows that must exist before any member starts: how many parts, and each part."""

    @abstractmethod
    def copied_from(self, row: G) -> str | None:
        """The job whose blobs hold the results that a retry keeps."""

    @abstractmethod
    def openers(self, row: G) -> Sequence[int]:
        """The positions of the members that wait for no other."""

    @abstractmethod
    def start_openers(self, row: G, positions: Sequence[int]) -> None: ...

    @abstractmethod
    def start_next(self, member: AnyRun, work: Work) -> AnyRun | None:
        """Start what waited for a member that is final.

        Returns the member's row as this has acted on it, or None while parts of that are left.
        """

    def carries_out(self, member: TaskRun) -> bool:
        """For a task that is due: True if the group has done its work, which needs no claim."""
        return False

    def tend_child(self, member: TaskRun) -> None:
        """Make the child job that a task is parked for, or pass on that child's stop or end."""
        child_jobs.advance(self.agenda, member)

    def wake(self, row: G) -> None:
        """For an open group that has put itself in the index."""

    def note_end(self, member: AnyRun) -> None:
        """Before anything starts after a final member: its failure may doom the group."""

    def latest(self, row: G) -> G:
        """The newest version of the row that this process has seen, which saves a lost write."""
        return row

    def change(self, row: G | None, decide: Callable[[G, Moment], G | None]) -> G | None:
        return records.change(self.stack, row, lambda it: decide(it, self.stack.moment()))

    def stop(self, row: G | None, error: Error) -> G | None:
        """Stop the group, and put its sweep on the agenda."""
        stopped = self.change(row, lambda it, at: self.rules.stop(it, error, at))
        self.agenda.add(stopped)
        return stopped

    def before_sweep(self, row: G) -> None:
        """Wait until no scheduler can still be starting members in ignorance of the stop."""

    def pages_to_sweep(self, row: G) -> range:
        return range(keys.pages(self.tally.size))

    def tasks_in(self, row: G, position: int) -> int:
        """How many tasks a member with no row counts as."""
        return 1

    def count_members(self, members: Sequence[AnyRun]) -> None:
        pages: dict[int, dict[int, Counts]] = defaultdict(dict)
        for member in members:
            position = member.ordinal if member.id.item is None else member.id.item
            # A webhook's delivery comes after its job's steps, and is none of them.
            if position < self.tally.size:
                pages[position // keys.PAGE][position] = flows.counts_of(self.stack, member)
        for finished in pages.values():
            self.count(finished)

    def count(self, finished: Mapping[int, Counts]) -> None:
        """Tally members of one page, and finish the group if they were its last."""
        total = tallies.add(self.stack, self.tally, finished, self.expires_at) if finished else None
        if total is not None:
            self.complete(self.read(), total)

    def complete(self, row: G | None, total: Counts) -> None:
        """Every member is final."""
        self.finish(row, total)

    def finish(self, row: G | None, total: Counts) -> G | None:
        finished = self.change(row, lambda it, at: self.rules.finish(it, total, at))
        self.agenda.add(finished)
        return finished
