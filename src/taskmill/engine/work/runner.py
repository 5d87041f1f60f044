"""Working through an agenda, so that one bad record stops no other and is not tried for ever."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from taskmill.engine.work import denials, room, tries, wake
from taskmill.engine.work.agenda import MOST_CALLS, Agenda, Work
from taskmill.engine.work.room import NeedsRoom
from taskmill.model.base import Error, Record
from taskmill.model.wake_ups import Look, Part
from taskmill.ports import Denied, Key, Unavailable
from taskmill.stack import micros
from taskmill.store import keys, records
from taskmill.system import until_outage

AT_ONCE = 100


class Runner:
    def __init__(
        self,
        agenda: Agenda,
        advance: Callable[[Agenda, Work], None],
        abandon: Callable[[Agenda, Record, Error], None],
    ) -> None:
        """`advance` moves a record on, and `abandon` fails one that it cannot move."""
        self._agenda = agenda
        self._stack = agenda.stack
        self._advance = advance
        self._abandon = abandon

    def look(self, looks: Iterable[Look]) -> None:
        """Read the records that a wake-up or the index names, and put them on the agenda."""
        parts: dict[Key, list[Part | None]] = {}
        for look in looks:
            if look.part not in parts.setdefault(look.key, []):
                parts[look.key].append(look.part)
        for record in records.get_many(self._stack, Record, list(parts)):
            for part in parts[keys.of(record)]:
                self._agenda.add(record, part)

    def run_round(self) -> None:
        """Without time, it only does what no other scheduler would take over."""
        agenda, calls = self._agenda, self._agenda.take_calls()
        count = len(agenda.small) if agenda.has_time else 0
        is_busy = count + len(calls) > MOST_CALLS or bool(agenda.large) or agenda.is_tick
        waits = agenda.has_time and not is_busy
        agenda.may_call = waits and self._stack.clock.now() < agenda.follows_until
        agenda.counts_last = count > MOST_CALLS and not agenda.is_tick
        # The calls go first, and all else is done while they are waited for.
        errands: list[Callable[[], None]] = [
            partial(self._guarded, it.task, partial(it.send, waits)) for it in calls
        ]
        errands += self._counts(is_last=not (count or calls), is_waiting=bool(calls))
        errands += [partial(self._try, agenda.small.popleft()) for _ in range(min(AT_ONCE, count))]
        self._stack.each(lambda errand: errand(), errands)
        agenda.may_call = False
        if agenda.counts_last:
            agenda.counts_last = False
            self._stack.each(lambda errand: errand(), self._counts(is_last=True, is_waiting=False))

    def _counts(self, *, is_last: bool, is_waiting: bool) -> list[Callable[[], None]]:
        """Members are counted while a call is waited for, which costs no time, or at the end."""
        waiting = self._agenda.uncounted
        names = [
            name
            for name, it in waiting.items()
            if is_last or len(it.members) >= (it.enough if is_waiting else 2 * it.enough)
        ]
        return [
            partial(self._guarded, it.members[0], partial(it.finish, it.members))
            for it in map(waiting.pop, names)
        ]

    def _guarded(self, record: Record, action: Callable[[], None]) -> None:
        try:
            action()
        except Exception as error:
            self._failed(record, error)

    def finish(self) -> None:
        """Work while there is time, and wake other schedulers for the rest.

        Large work goes last and alone, so that if it kills this process it takes nothing with it.
        """
        agenda = self._agenda
        while agenda.has_errands or (agenda.has_time and (agenda.small or agenda.large)):
            if agenda.small or agenda.has_errands:
                self.run_round()
            else:
                least_tried = min(agenda.large, key=lambda work: work.record.tries)
                agenda.large.remove(least_tried)
                self._try_large(least_tried)
        left = [Look(keys.of(work.record), work.part) for work in (*agenda.small, *agenda.large)]
        left += [Look(keys.of(task)) for work in agenda.small for task in work.companions]
        agenda.small.clear()
        agenda.large.clear()
        wake.now(self._stack, [look for look in left if look.part is None])
        self._stack.each(lambda it: wake.now(self._stack, [it]), [it for it in left if it.part])

    def _try(self, work: Work) -> None:
        if not self._agenda.has_time:
            self._agenda.small.append(work)
            return
        try:
            self._advance(self._agenda, work)
        except NeedsRoom:
            self._agenda.large.append(work)
        except Exception as error:
            self._failed(work.record, error)

    def _try_large(self, work: Work) -> None:
        """A process that runs out of memory or time can write nothing, so count the try first.

        Only for a record that is overdue, which shows that an earlier try came to nothing.
        """
        stack, record = self._stack, work.record
        at = stack.moment()
        is_overdue = record.due is not None and record.due + at.tick < at.now
        try:
            if is_overdue:
                counted = self._count(record, micros(stack.settings.work_seconds))
                if counted is None and work.part is None:
                    # Another scheduler has only just begun its own try.
                    return
                record = counted or record
                if tries.are_used_up(record):
                    self._give_up(record, tries.abandoned("it ran out of memory or time at each."))
                    return
            self._agenda.stack = replace(room.given(stack), each=partial(until_outage, stack.each))
            try:
                self._advance(self._agenda, Work(record, work.part))
            except Unavailable as outage:
                stack.observer.error("A tick will try again", outage, key=keys.of(record))
            finally:
                self._agenda.stack = stack
            if record.tries:
                records.change(stack, records.reload(stack, record), tries.clear)
        except Exception as error:
            # A try that was counted ahead and then denied must not pass for a death.
            self._failed(record, error, is_counted=is_overdue and isinstance(error, Denied))

    def _failed(self, record: Record, error: Exception, *, is_counted: bool = False) -> None:
        """The record is still in the index. An outage is not its fault, and does not count."""
        stack = self._stack
        denials.log(stack, "A tick will try again", error, key=keys.of(record))
        if isinstance(error, Unavailable):
            return
        most = tries.MOST_DENIED if isinstance(error, Denied) else tries.MOST
        try:
            current = record if is_counted else records.reload(stack, record)
            current = self._count(current, stack.settings.tick // 2) or current
            if current is not None and current.tries >= most:
                self._give_up(current, _why(error))
        except Exception as further:
            stack.observer.error("A failure was not counted", further, key=keys.of(record))

    def _count(self, record: Record | None, gap: int) -> Record | None:
        stack = self._stack
        return records.change(stack, record, lambda it: tries.count(it, gap, stack.moment()))

    def _give_up(self, record: Record, why: Error) -> None:
        self._stack.observer.log("Gave up on a record", key=keys.of(record), cause=why.message)
        # What follows from giving up is new work on the record, with tries of its own.
        if cleared := records.change(self._stack, record, tries.clear):
            self._abandon(self._agenda, cleared, why)


def _why(error: Exception) -> Error:
    if isinstance(error, Denied):
        return tries.refused(error)
    # Only the text of our own errors: another's may quote a payload.
    ours = isinstance(error, records.Unreadable)
    return tries.abandoned(str(error) if ours else f"{type(error).__name__}.")
