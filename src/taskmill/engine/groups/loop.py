"""A loop: the sequence whose every member is another round of one step."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from taskmill import bounds
from taskmill.engine.groups import batches, passing, start
from taskmill.engine.groups.sequence import SequenceGroup, count_to
from taskmill.engine.retry import carry
from taskmill.engine.runs import amounts, conditions, prepare
from taskmill.engine.runs.references import Sources
from taskmill.engine.work.room import NeedsRoom
from taskmill.model.base import ONE, Counts, Error, Status, bad_reference, error, status_for
from taskmill.model.flow import Repeat
from taskmill.model.runs import AnyRun, GroupRun, TaskRun
from taskmill.model.states import Closing, Parked, Preparing, Ready, TaskState
from taskmill.problems import Invalid, placed
from taskmill.protocol import Payload
from taskmill.stack import micros
from taskmill.store import flows, items, keys, payloads, records, tasks


class Next(NamedTuple):
    """The round that comes next: its row while that is blocked, and the state that starts it."""

    round: TaskRun
    state: TaskState
    due: int


class End(NamedTuple):
    """No round follows."""

    error: Error | None = None


def after_round(repeat: Repeat, rounds: int, *, is_over: bool) -> End | None:
    """The loop's end after so many rounds in this job, or None if another round follows."""
    if is_over:
        return End()
    if rounds < repeat.max:
        return None
    message = f'"until" was still false after {repeat.max:,} round{"s" * (repeat.max != 1)}.'
    return End(Error("too_many_rounds", message))


def counts_of(rounds: int, last: Status, *, fails_job: bool) -> Counts:
    counts = ONE[last].plus(Counts(succeeded=max(rounds - 1, 0)))
    return counts._replace(tolerated=counts.failed - fails_job, extra=max(rounds - 1, 0))


class Loop(SequenceGroup):
    def rows_to_split(self, row: GroupRun) -> tuple[int, Callable[[int], Sequence[AnyRun]]]:
        return carry.in_parts(self.stack, row, row.lineage.kept_rounds)

    def go_on(self, row: GroupRun, last: TaskRun | None) -> None:
        match following := self.follow(row, last):
            case End():
                self._stop_at(row, count_to(last), following.error)
            case Next():
                self._start(following)

    def follow(self, row: GroupRun, last: TaskRun | None) -> Next | End:
        repeat, index, wait, at = self._repeat(row), 0, 0.0, self.stack.moment()
        if last is not None:
            index = (last.index or 0) + 1
            sources = Sources(self.stack, row.job_ref, own=last)
            try:
                is_over = conditions.holds(repeat.until, sources)
            except Invalid as refusal:
                return End(bad_reference(placed("repeat.until", refusal)))
            if end := after_round(repeat, index - row.lineage.kept_rounds, is_over=is_over):
                return end
            try:
                if not last.is_kept:
                    wait = amounts.seconds(
                        self.stack, repeat.every_seconds, sources, "repeat.every_seconds"
                    )
            except Invalid as refusal:
                return End(bad_reference(str(refusal)))
        not_before = at.now + micros(wait) if wait else 0
        state: TaskState = Parked("time", not_before) if not_before else Ready()
        round = carry.new_round(self.stack, row, index)
        if row.step.key_from is not None or (index and repeat.input_from) or round.lineage.key:
            state = Preparing(not_before=not_before)
        return Next(round, state, not_before or at.soon)

    def _start(self, following: Next) -> None:
        """Insert the round, and then read the loop's stop: a sweep may have just looked."""
        stack, new = self.stack, following.round
        ready = prepare.if_ready(stack, replace(new, state=following.state, due=following.due))
        # Most often its insert is also its claim, and `admit` then reads the stop itself.
        if isinstance(ready.state, Ready) and not self.admit(self.agenda, [ready]):
            return

        def decide(it: TaskRun) -> TaskRun | None:
            # A retry may have inserted the row already, to give it its idempotency key.
            started = replace(it, step=new.step, state=following.state, due=following.due)
            return started if it.is_blocked else None

        member = records.change(stack, new, decide)
        if stop := items.stop_of(stack, self._id):
            if stored := member or tasks.get_task(stack, new.id):
                start.stop(self.agenda, stored, stop)
        else:
            self.agenda.add(member)

    def close(self, row: GroupRun, closing: Closing) -> None:
        why, result = closing.error, None
        last = self.member(row.size - 1) if row.size else None
        if why is None and last is not None:
            result = self._all_results(row) if self._repeat(row).keeps_all else last.result
            if result is None:
                why = error("invalid_result", "The rounds' results are over 50 MB in all.")
        fails_job = passing.fails_job(flows.of(self.stack, row), why)
        last_status = last.status if last else status_for(why)
        counts = counts_of(row.size or 0, last_status, fails_job=fails_job)
        self.agenda.add(
            self.change(
                row, lambda it, at: None if it.ended else batches.ended(it, why, counts, at, result)
            )
        )

    def _all_results(self, loop: GroupRun) -> Payload | None:
        if self.stack.has_room:
            text = tasks.members_within(self.stack, loop, bounds.RESULT_BYTES)
        elif (loop.size or 0) > keys.PAGE or not (
            text := tasks.members_within(self.stack, loop, payloads.SMALL_BYTES)
        ):
            raise NeedsRoom
        if text is None:
            return None
        return payloads.save(self.stack, loop.job_ref, text, payloads.INLINE_RESULT)

    def _repeat(self, loop: GroupRun) -> Repeat:
        repeat = flows.of(self.stack, loop).repeat
        assert repeat is not None
        return repeat
