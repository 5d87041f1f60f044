"""A loop: the sequence whose every member is another round of one step."""

from collections.abc import Callable, Sequence

from taskmill import bounds
from taskmill.engine.groups import batches, passing
from taskmill.engine.groups.sequence import Effect, End, SequenceGroup
from taskmill.engine.retry import carry
from taskmill.engine.runs import amounts, conditions
from taskmill.engine.runs.references import Sources
from taskmill.engine.work.agenda import NeedsRoom, Work
from taskmill.model.base import ONE, Counts, Error, Status, bad_reference, error, status_for
from taskmill.model.flow import Repeat
from taskmill.model.runs import AnyRun, GroupRun, TaskRun
from taskmill.model.states import Closing, Parked, Preparing, Ready, TaskState
from taskmill.problems import Invalid, placed
from taskmill.protocol import Payload
from taskmill.stack import micros
from taskmill.store import flows, keys, payloads, tasks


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
    def rows_to_split(
        self, row: GroupRun, work: Work
    ) -> tuple[int, Callable[[int], Sequence[AnyRun]]]:
        return carry.in_parts(self.stack, row, row.lineage.kept_rounds)

    def go_on(self, row: GroupRun, last: TaskRun | None, work: Work) -> None:
        self._take(row, last, self.follow(row, last, work))

    def follow(self, row: GroupRun, last: TaskRun | None, work: Work) -> Effect | End:
        repeat, index, wait, at = self._repeat(row), 0, 0.0, self.stack.moment()
        if last is not None:
            index = (last.index or 0) + 1
            sources = Sources(self.stack, row.job_ref, has_room=work.has_room, own=last)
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
        return Effect(round, state, not_before or at.soon)

    def close(self, row: GroupRun, closing: Closing, work: Work) -> None:
        why, result = closing.error, None
        last = self.member(row.size - 1) if row.size else None
        if why is None and last is not None:
            result = self._all_results(row, work) if self._repeat(row).keeps_all else last.result
            if result is None:
                why = error("invalid_result", "The rounds' results are over 50 MB in all.")
        is_covered = why is not None and passing.covers(flows.of(self.stack, row), why)
        fails_job = status_for(why) is Status.FAILURE and not is_covered
        last_status = last.status if last else status_for(why)
        counts = counts_of(row.size or 0, last_status, fails_job=fails_job)
        self.agenda.add(
            self.change(
                row, lambda it, at: None if it.ended else batches.ended(it, why, counts, at, result)
            )
        )

    def _all_results(self, loop: GroupRun, work: Work) -> Payload | None:
        if work.has_room:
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
