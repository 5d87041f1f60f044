"""A job's steps. Each starts once the steps that it is after are final."""

from collections.abc import Callable, Mapping, Sequence
from typing import cast

from taskmill.engine.fail_fast import doom
from taskmill.engine.groups import jobs as rules
from taskmill.engine.groups import start
from taskmill.engine.groups.close import closing
from taskmill.engine.groups.group import Admit, Group
from taskmill.engine.groups.passing import as_parent, skip_reason
from taskmill.engine.plans import submit
from taskmill.engine.work import parts, room
from taskmill.engine.work.agenda import Agenda, Work
from taskmill.engine.work.room import NeedsRoom
from taskmill.model.base import Counts
from taskmill.model.jobs import JobRow, Planned
from taskmill.model.runs import AnyRun, GroupRun, Run, TaskId
from taskmill.model.steps import Edge
from taskmill.store import flows, jobs, keys, payloads, records, tallies, tasks

READ_AHEAD = 12


class Graph(Group[JobRow]):
    rules = rules

    def __init__(self, agenda: Agenda, admit: Admit, known: JobRow | AnyRun) -> None:
        """`known` is the job's row, or that of one of its steps."""
        if isinstance(known, JobRow):
            self._ref, steps = known.ref, known.outline.steps
        else:
            self._ref, steps = known.job_ref, known.job_steps
        super().__init__(agenda, admit, tallies.of_steps(self._ref, steps), known.expires_at)

    def read(self) -> JobRow | None:
        return jobs.by_ref(self.stack, self._ref)

    def latest(self, row: JobRow) -> JobRow:
        seen = jobs.last_seen(self.stack, self._ref)
        return seen if seen and seen.updated_at > row.updated_at else row

    def stored_page(self, number: int) -> Mapping[int, AnyRun]:
        steps = tasks.step_page(self.stack, self._ref, number * keys.PAGE, self.tally.size)
        return {step.ordinal: step for step in steps}

    def rows_to_split(self, row: JobRow) -> tuple[int, Callable[[int], Sequence[AnyRun]]]:
        assert isinstance(row.phase, Planned)
        if payloads.size(row.phase.plan) > payloads.SMALL_BYTES:
            room.need(self.stack)
        count = -(-row.outline.steps // submit.STEPS_PER_PART)
        return count, lambda part: submit.planned_steps(self.stack, row, part)

    def copied_from(self, row: JobRow) -> str | None:
        return row.retry.of

    def openers(self, row: JobRow) -> Sequence[int]:
        return [
            edge.ordinal
            for edge in payloads.load_list(self.stack, row.ref, row.outline.roots, Edge)
        ]

    def start_openers(self, row: JobRow, positions: Sequence[int]) -> None:
        self._start(dict.fromkeys(positions, Counts()))

    def note_end(self, member: AnyRun) -> None:
        doom.after_step(self.agenda, member)

    def start_next(self, member: AnyRun, work: Work) -> AnyRun | None:
        # A kept batch ends as it did before even in a job that has stopped, so only the job's row
        # tells that the sweep is to end the steps after it.
        job = self.read() if member.is_kept and isinstance(member, GroupRun) else None
        if job and job.stop and job.stop.is_stop:
            return member
        edges = payloads.load_list(self.stack, self._ref, member.step.next, Edge)
        outcome = as_parent(member, is_passed_over=flows.is_passed_over(self.stack, member))

        def tell(edge: Edge) -> Counts | None:
            tally = tallies.of_parents(member, edge)
            return tallies.add(self.stack, tally, {edge.position: outcome}, self.expires_at)

        def tell_page(number: int) -> None:
            page = edges[number * keys.PAGE : (number + 1) * keys.PAGE]
            told = zip(page, self.stack.each(tell, page), strict=True)
            self._start({edge.ordinal: parents for edge, parents in told if parents})

        pages = keys.pages(len(edges))
        is_done = parts.run(self.agenda, member, work.part, "settle", pages, tell_page)
        return member if is_done else None

    def complete(self, row: JobRow | None, total: Counts) -> None:
        if row is None or row.counts is not None:
            return
        try:
            self.close(row, closing(room.withheld(self.stack), row, total))
        except NeedsRoom:
            self.agenda.add(self.change(row, lambda it, at: rules.counted(it, total, at)))

    def close(self, row: JobRow, found: rules.Sum) -> None:
        job = self.change(row, lambda it, at: rules.close(it, found, at))
        if job is not None and job.status.final and job.tree.parent is None:
            self.stack.observer.log("Job finished", job_id=job.id, status=job.status)
        self.agenda.add(job)

    def _steps(self, ordinals: Sequence[int]) -> list[AnyRun]:
        """A scheduler that follows a chain reads several steps at once, for the price of one.

        Such a copy may be stale by its turn. The write that starts the step then loses, as ever.
        """
        agenda, wanted = self.agenda, TaskId(self._ref, ordinals[0]) if ordinals else None
        if wanted is None or len(ordinals) > 1 or not (agenda.may_call and agenda.uncounted):
            return tasks.get_steps(self.stack, self._ref, ordinals)
        if wanted not in agenda.read_ahead:
            key = keys.task(wanted)
            rows = self.stack.rows.range(key.pk, start=key.sk, limit=READ_AHEAD)
            runs = records.readable(self.stack, Run, rows)
            agenda.read_ahead = {it.id: cast(AnyRun, it) for it in runs}
        return list(filter(None, [agenda.read_ahead.pop(wanted, None)]))

    def _start(self, parents: Mapping[int, Counts]) -> None:
        """`parents` says, for each ordinal, how the steps before it ended."""
        steps = self._steps(list(parents))
        skips = {
            it.ordinal: skip_reason(it.step.when, parents[it.ordinal])
            for it in steps
            if it.is_blocked
        }
        # In a job that has stopped, a step ends with the job's own reason, whoever ends it.
        stop = jobs.stop_of(self.stack, self._ref) if any(skips.values()) else None
        start.start(self.agenda, self.admit, [it for it in steps if not skips.get(it.ordinal)])
        skipped = [(step, skip) for step in steps if (skip := skips.get(step.ordinal))]
        self.stack.each(lambda it: start.end(self.agenda, it[0], stop or it[1]), skipped)
        if len(steps) < len(parents):
            raise records.Unreadable(f"A step of job {self._ref} cannot be read.")
