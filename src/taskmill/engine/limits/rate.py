"""Giving out dispatch times under a type's `rate_per_second`."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

from taskmill.engine.limits import rates, turns
from taskmill.engine.limits.line import Line
from taskmill.engine.limits.reminder import Reminder
from taskmill.model.limits import Limit, LimitId, Turn, Waiter
from taskmill.stack import Stack
from taskmill.store import limits, records


class Rate:
    def __init__(self, stack: Stack, id: LimitId, reminder: Reminder) -> None:
        self._stack = stack
        self._id = id
        self._reminder = reminder
        self._written: dict[int, Limit] = {}
        self._before = Limit(limit=id)
        """The limit's row as it was before this scheduler last took times."""
        self._turns_before: dict[str, tuple[Turn, ...]] = {}
        """For each rank that was given a time, how the laps stood until then."""
        self.skipped_some = False
        """Whether waiters were left to another scheduler, which had taken times for them."""

    def reserve(self, per_second: float, line: Line, most: int) -> list[tuple[Waiter, int]]:
        """Times for the next waiters that have none, and a reminder for the others."""
        limit = limits.get(self._stack, self._id)
        while True:
            now = self._stack.clock.now()
            free = len(rates.dispatch_times(limit, per_second, most, now))
            # One more than there are times for, to tell whether a reminder is needed.
            dealt = line.deal(limit.turns, partial(rates.has_time, limit, now))
            wanted = list(islice(dealt, free + 1))
            self.skipped_some = line.skipped_some
            if not wanted:
                return []
            at = self._stack.moment()
            times = rates.dispatch_times(limit, per_second, min(most, len(wanted)), at.now)
            timed = [(it.waiter, time) for it, time in zip(wanted, times, strict=False)]
            taken = rates.reserved(limit, line.seen, timed, at)
            for it in wanted[: len(times)]:
                self._turns_before[it.waiter.rank] = taken.turns
                taken = turns.given(taken, it.turn)
            if len(times) < min(most, len(wanted)):
                when = rates.next_time(taken, per_second, at.now)
                won, current = self._reminder.try_set(taken, when)
            else:
                won, current = records.write(self._stack, taken)
            if won and current:
                self._before, self._written[limit.updated_at] = limit, current
                return timed
            if current and current.due is not None and current.last_at != limit.last_at:
                # Another scheduler took times first, and will read the queue again after using
                # them. More tries from this one would only crowd the limit's row.
                self.skipped_some = True
                return []
            limit = current or Limit(limit=self._id)

    def give_back(self, waiters: Sequence[Waiter]) -> None:
        """These waiters did not go at their times, so their fair keys have had no turn.

        Were the lap to go on, the key that comes after a rival's could lose its slot every time.
        And a waiter that kept its time would be skipped in every lap until that time had lapsed.
        """
        before, limit = self._turns_before[waiters[0].rank], limits.get(self._stack, self._id)
        records.change(self._stack, limit, lambda it: rates.unused(it, waiters, before))

    def give_all_back(self, waiters: Sequence[Waiter]) -> None:
        """Give back all that `reserve` has just given to these waiters.

        If another scheduler has written the row since, it may have taken the times that follow.
        The rate then goes on from those, and only the turns are given back.
        """
        written = self._written[self._before.updated_at]
        if not records.write(self._stack, rates.all_unused(written, self._before))[0]:
            self.give_back(waiters)

    def after_own_writes(self, limit: Limit) -> Limit:
        """The limit's row as it is now, if no other scheduler has written it since `limit`."""
        while limit.updated_at in self._written:
            limit = self._written[limit.updated_at]
        return limit
