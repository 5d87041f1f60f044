"""Work on one record that is too much for one invocation, such as sweeping 100,000 items."""

from collections.abc import Callable, Collection

from taskmill.engine.rules import postpone
from taskmill.engine.work import wake
from taskmill.engine.work.agenda import Agenda
from taskmill.model.base import Record
from taskmill.model.jobs import JobRow
from taskmill.model.runs import AnyRun
from taskmill.model.wake_ups import Look, Part
from taskmill.ports import Key
from taskmill.stack import SECOND, Stack, micros
from taskmill.store import keys, records

WIDTH = 4
"""Invocations at once. Few, because a new AWS account may run only ten in all."""

_BEGUN, _GOING_ON = -1, -2
"""Marks that are no part's number: a scheduler has started the parts, or has done some of one."""


class Unfinished(Exception):
    """The part has used its time and saved its place. It is to be run again."""


class Overtaken(Exception):
    """Another scheduler has saved the same work first, and is the one to go on with the part."""


def width_for(lanes: int) -> int:
    """More invocations for a batch that asks to run wide."""
    return min(max(WIDTH, lanes // 25), 40)


def deadline(stack: Stack) -> int:
    """When work that begins now must save its place. Between such slices it notices a cancel."""
    return stack.clock.now() + micros(stack.settings.work_seconds / 4)


def set_of(owner: JobRow | AnyRun, purpose: str) -> Key:
    name = owner.ref if isinstance(owner, JobRow) else f"{owner.job_ref}#{owner.ordinal}"
    return keys.tally(f"{name}#{purpose}", 0, 0)


def run(
    agenda: Agenda,
    owner: JobRow | AnyRun,
    part: Part | None,
    phase: str,
    count: int,
    work: Callable[[int], object],
    width: int = WIDTH,
) -> bool:
    """Do one of `count` parts, which must each be safe to repeat. True once all are done.

    Each part that ends is marked in a set, and starts the one `width` further on. The owner stays
    in the index meanwhile, and a tick that finds no recent mark starts the missing parts again.
    """
    if count <= 1:
        return _run_whole(agenda, owner, count, work)
    if part is not None and part.phase != phase:
        return False
    stack, marks = agenda.stack, _Marks(agenda.stack, owner, phase, count, width)
    if part is None and not marks.are_all_done:
        part = _begin(agenda, owner, marks)
    if part is not None and not marks.has(part.number):
        try:
            work(part.number)
        except Unfinished:
            marks.add(_GOING_ON)
            share(agenda, owner, part)
            return False
        except Overtaken:
            return False
        marks.add(part.number)
        if not marks.are_all_done:
            note_progress(stack, owner)
        if (following := marks.first_missing(part.number)) is not None:
            share(agenda, owner, following)
    return marks.are_all_done


def _run_whole(
    agenda: Agenda, owner: JobRow | AnyRun, count: int, work: Callable[[int], object]
) -> bool:
    """Work of one part needs no set of marks."""
    try:
        if count:
            work(0)
    except Unfinished:
        note_progress(agenda.stack, owner)
        share(agenda, owner)
        return False
    except Overtaken:
        return False
    return True


def _begin(agenda: Agenda, owner: JobRow | AnyRun, marks: "_Marks") -> Part | None:
    """Start the first parts that are missing, and return the caller's own.

    None if a recent mark shows that other schedulers are still at work.
    """
    stack = agenda.stack
    lately = max(stack.settings.tick, micros(stack.settings.work_seconds)) // 2
    if recent := marks.since(stack.clock.now() - lately):
        if recent != {_BEGUN}:
            note_progress(stack, owner)
        return None
    own, *others = filter(None, map(marks.first_missing, range(marks.width)))
    if not agenda.is_tick:
        marks.add(_BEGUN)
    stack.each(lambda part: share(agenda, owner, part), others)
    return own


def share(agenda: Agenda, record: Record, part: Part | None = None) -> None:
    """Wake another scheduler for the record. A tick puts it on its own agenda instead."""
    if agenda.is_tick:
        # Read again, to notice a cancel.
        agenda.add(records.reload(agenda.stack, record), part)
    else:
        wake.now(agenda.stack, [Look(keys.of(record), part)])


def note_progress(stack: Stack, owner: Record) -> None:
    """Only progress moves the owner's due time on, so stuck work shows as overdue."""
    at = stack.moment()
    if owner.due is not None and owner.due <= at.now + at.tick // 4:
        records.change(stack, owner, lambda it: postpone(it, at.soon))


class _Marks:
    """The set that says which parts of one phase have ended, and when."""

    def __init__(
        self, stack: Stack, owner: JobRow | AnyRun, phase: str, count: int, width: int
    ) -> None:
        self._stack, self._owner, self._phase, self._count = stack, owner, phase, count
        self.width = width
        row = stack.rows.get(set_of(owner, phase))
        self._times = _times(row.members if row else ())

    def add(self, number: int) -> None:
        stack, owner = self._stack, self._owner
        text = f"{number}@{stack.clock.now() // SECOND}"
        members = stack.rows.add(set_of(owner, self._phase), [text], owner.expires_at or 0)
        self._times = _times(members)

    def has(self, number: int) -> bool:
        return number in self._times

    def since(self, time: int) -> set[int]:
        return {number for number, at in self._times.items() if at > time}

    @property
    def are_all_done(self) -> bool:
        return sum(number >= 0 for number in self._times) == self._count

    def first_missing(self, start: int) -> Part | None:
        """Of the parts that follow each other from `start`."""
        numbers = range(start, self._count, self.width)
        return next((Part(self._phase, it) for it in numbers if it not in self._times), None)


def _times(marks: Collection[str]) -> dict[int, int]:
    pairs = (mark.split("@") for mark in sorted(marks))
    return {int(number): int(seconds) * SECOND for number, seconds in pairs}
