"""A machine's run: the sequence whose members are its effects."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from taskmill.engine.groups import batches, passing, start
from taskmill.engine.groups.sequence import SequenceGroup
from taskmill.engine.machines import alarms, branches, errands, executions, nested, programs, visits
from taskmill.engine.machines.loader import Loader
from taskmill.engine.machines.steps import Stepper
from taskmill.engine.runs import dispatch
from taskmill.engine.types import register
from taskmill.engine.work import wake
from taskmill.engine.work.agenda import Work
from taskmill.model.base import ONE, Counts, Error, Status, error, status_for
from taskmill.model.runs import AnyRun, GroupRun, TaskId, TaskRun
from taskmill.model.states import Closing, Open, Ready
from taskmill.protocol import Payload
from taskmill.stack import Moment
from taskmill.states import Failed
from taskmill.store import cache, flows, items, payloads, records


class MachineRun(SequenceGroup):
    _written: GroupRun | None = None
    """The run's row, if this object has changed it."""

    def rows_to_split(self, row: GroupRun) -> tuple[int, Callable[[int], Sequence[AnyRun]]]:
        """A retry copies none of the earlier run's rows: its own first row goes on from there."""
        return 0, lambda _: ()

    def openers(self, row: GroupRun) -> Sequence[int]:
        return [0]

    def latest(self, row: GroupRun) -> GroupRun:
        return self._written or row

    def has_failed(self, member: TaskRun) -> bool:
        """The definition's Retry and Catch decide on any error but a stop."""
        return member.error is not None and member.error.is_stop

    def carries_out(self, member: TaskRun) -> bool:
        if is_errand := programs.note(member).kind in errands.KINDS:
            errands.run(self.agenda, member)
        return is_errand

    def tend_child(self, member: TaskRun) -> None:
        if member.step.type:
            # A bound handler has spawned this child, which is a job like any other.
            super().tend_child(member)
        else:
            is_nested = programs.note(member).kind == "nested"
            branches.tend(self.agenda, member, nested.plan if is_nested else branches.plan_batch)

    def start_next(self, member: AnyRun, work: Work) -> AnyRun | None:
        """The run's stop and its alarm are read after each insert, so an older row serves here."""
        known = None if member.error else cache.recall(self.stack, (self._id, Open))
        if known is None:
            return super().start_next(member, work)
        assert isinstance(member, TaskRun)
        self.go_on(known, member)
        return member

    def go_on(self, row: GroupRun, last: TaskRun | None) -> None:
        stack, loader = self.stack, Loader(self.stack)
        self._remember(row)
        if last is None:
            executions.enter(stack, row)
        elif programs.note(last).execution:
            programs.remember_execution(stack, last)
        stepper = Stepper(loader, row)
        member = self._insert(stepper.after(last) if last else stepper.first())
        note = programs.note(member)
        if note.execution:
            programs.remember_execution(stack, member)
        if note.kind != "end":
            self._arm(row, member)
            return
        failed = visits.effect(loader, member, Failed) if note.effect else None
        why = failed and visits.error_of(failed)
        self._end(row, member.index or 0, note.failed, why, member.result)

    def _insert(self, new: TaskRun) -> TaskRun:
        """Returns the row that has this place, which another scheduler may have worked out."""
        stack = self.stack
        if new.step.type == visits.AWS:
            # A state that works out its function's name had no submission to look this type up.
            register.current(stack, visits.AWS)
        if isinstance(new.state, Ready):
            return next(iter(self.admit(self.agenda, [new])), new)
        won, stored = records.write(stack, new)
        if stored is None:
            raise records.Unreadable(f"State {new.id} cannot be read.")
        if won and not stored.ended:
            dispatch.mark_started(stack, new.job_ref)
            # The stop is read after the insert, as a sweep that came before never sees this row.
            if stop := items.stop_after_insert(stack, stored):
                start.stop(self.agenda, stored, stop)
            else:
                self.agenda.add(stored)
        return stored

    def _remember(self, row: GroupRun) -> None:
        cache.remember(self.stack, (self._id, Open), row if isinstance(row.state, Open) else None)

    def _arm(self, row: GroupRun, member: TaskRun) -> None:
        if (time := self._next_alarm(row, member)) is None:
            return
        # Not `row`: its alarm may have rung since, and been cleared before this member existed.
        current = items.machine_after_insert(self.stack, member)
        self._written = self.change(current, lambda it, at: alarms.armed(it, time, at.now))
        self._remember(self._written or current or row)
        if self._written and self._written.due:
            wake.later(self.stack, row, self._written.due)

    def _next_alarm(self, row: GroupRun, member: TaskRun | None) -> int | None:
        own = member and alarms.of_task(member, self.stack.clock.now())
        return min((it[0] for it in (alarms.of_machine(self.stack, row), own) if it), default=None)

    def wake(self, row: GroupRun) -> None:
        stack, now = self.stack, self.stack.clock.now()
        if row.due is None:
            return
        if row.due > now:
            # Only a tick sets a timer here. SQS may deliver one twice, and each copy would breed.
            if self.agenda.is_tick:
                wake.later(stack, row, row.due)
            return
        if (whole := alarms.of_machine(stack, row)) and whole[0] <= now:
            self.stop(row, whole[1])
            return
        last = items.last_round(stack, row)
        if last and (own := alarms.of_task(last, now)) and own[0] <= now:
            start.stop(self.agenda, last, own[1])
            last = None
        # Not `change`: a scheduler that has written this row meanwhile may have inserted a later
        # task than `last`, and writing again would clear the alarm that it set for that task.
        time = self._next_alarm(row, last)
        won, current = records.write(stack, replace(row, due=time))
        if not won:
            self.agenda.add(current)
        elif time is not None:
            wake.later(stack, row, time)

    def close(self, row: GroupRun, closing: Closing) -> None:
        """For a run that was stopped, or that a retry keeps. Any other ends with its last row."""
        why, result, size, failed = closing.error, None, row.size or 0, 0
        if row.is_kept and why is None:
            why, result = self._kept(row)
        elif size:
            last = self.member(size - 1)
            note = programs.note(last)
            if note.kind != "end":
                self._end(row, size, note.failed, why, None, last.status)
                return
            size, failed = size - 1, note.failed
        self._end(row, size, failed, why, result)

    def _kept(self, row: GroupRun) -> tuple[Error | None, Payload | None]:
        old = items.read_group(self.stack, TaskId(row.lineage.earlier or "", row.ordinal))
        if old is None:
            return error("invalid_input", "The result that this retry keeps has expired."), None
        payloads.copy(self.stack, old.result, old.job_ref, row.job_ref)
        return None, old.result

    def _end(
        self,
        row: GroupRun,
        size: int,
        failed: int,
        why: Error | None,
        result: Payload | None,
        last: Status | None = None,
    ) -> None:
        """`failed` counts the rows before `last`, or all of them if that is not given."""
        flow = flows.of(self.stack, row)

        def decide(it: GroupRun, at: Moment) -> GroupRun | None:
            if it.ended:
                return None
            error = why if it.is_kept else it.stop or why
            counts = Counts(succeeded=size - failed - bool(last), failed=failed)
            counts = (
                counts.plus(ONE[last] if last else Counts()) if size else ONE[status_for(error)]
            )
            fails_job = passing.fails_job(flow, error)
            counts = counts._replace(tolerated=counts.failed - fails_job, extra=max(size - 1, 0))
            return batches.ended(
                replace(it, size=size), error, counts, at, None if error else result
            )

        self._written = self.change(row, decide)
        self.agenda.add(self._written)
