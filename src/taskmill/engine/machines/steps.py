"""Working out a machine's next row from its last."""

from random import Random

from msgspec.structs import replace

from taskmill import states
from taskmill.engine.machines import branches, nested, programs, redrive, tokens, trace, visits
from taskmill.engine.machines.loader import Loader
from taskmill.engine.work import parts
from taskmill.model.machines import Note
from taskmill.model.runs import GroupRun, TaskRun
from taskmill.states import Execution, Position, StateError, Succeeded
from taskmill.states.effects import Outcome
from taskmill.store import jobs


class Stepper:
    """It writes no row. Two schedulers may come to different ones, and only one is inserted."""

    def __init__(self, loader: Loader, run: GroupRun) -> None:
        self._loader, self._stack, self._run = loader, loader.stack, run
        self._machine = programs.parsed(self._stack, run).machine
        # Rounded up, so that no Wait is short.
        self._now = -(-self._stack.clock.now() // 1000)
        self._secret = ""
        """Of the new row, once a state has asked for its task token."""

    def first(self) -> TaskRun:
        loader, run = self._loader, self._run
        new, note = visits.blank(run, 0), Note("end", self._now)
        execution, again = self._new_execution(), None
        try:
            if (earlier := redrive.earlier(self._stack, run)) is None:
                step = self._advance(new, execution, self._start(), None)
            else:
                if programs.of(run).within is None:
                    before = programs.execution(self._stack, earlier.run)
                    redrives = before.redrives + 1
                    execution = replace(before, redrives=redrives, redriven_at=self._now)
                step, again = self._redriven(new, execution, earlier)
        except StateError as error:
            stuck = Position(self._machine.start, None)
            step = states.Step([], stuck, error.failed)
        if programs.of(run).within is None:
            note = replace(note, execution=loader.save(run.job_ref, execution, visits.INLINE_DATA))
        return self._row(new, execution, step, note, again)

    def after(self, last: TaskRun) -> TaskRun:
        new = visits.blank(self._run, (last.index or 0) + 1)
        execution = programs.execution(self._stack, self._run)
        step = self._settled(new, execution, last)
        failed = programs.note(last).failed + (last.error is not None)
        note = Note("end", self._now, failed=failed)
        is_retried = programs.note(last).phase == "backoff" and not step.entered
        again = redrive.unfinished(self._loader, last) if is_retried else None
        return self._row(new, execution, step, note, again)

    def _new_execution(self) -> Execution:
        program = programs.of(self._run)
        if program.within:
            return programs.execution(self._stack, self._run)
        if program.top:
            own = branches.start_of(self._loader, self._run).execution
            assert own is not None
            return replace(own, started_at=self._now)
        job = jobs.fixed_facts(self._stack, self._run.job_ref)
        return Execution(job.options.name or job.id, program.name, None, self._now)

    def _start(self) -> Position:
        input = self._loader.value(self._run.job_ref, self._run.input)
        if programs.of(self._run).top is None:
            return states.begin(self._machine, input)
        return replace(branches.start_of(self._loader, self._run).position, input=input)

    def _redriven(
        self, new: TaskRun, execution: Execution, earlier: redrive.Earlier
    ) -> tuple[states.Step, TaskRun | None]:
        loader, last = self._loader, earlier.last
        note = programs.note(last)
        if note.kind == "end" and note.effect is None:
            output = Succeeded(loader.value(last.job_ref, last.result))
            return states.Step([], Position(last.step.name, None), output), None
        if earlier.has_outcome:
            return self._settled(new, execution, last), None
        # A run that could not read its input has stored none, and fails in the same way again.
        has_begun = last.index or trace.entered(self._stack, last)
        position = redrive.position(loader, last) if has_begun else self._start()
        step = self._advance(new, execution, position, None)
        return step, redrive.unfinished(loader, last) if len(step.entered) == 1 else None

    def _settled(self, new: TaskRun, execution: Execution, last: TaskRun) -> states.Step:
        position = visits.position(self._loader, last)
        try:
            outcome = self._outcome(new, last)
        except StateError as error:
            outcome = error.failed
        return self._advance(new, execution, position, outcome)

    def _outcome(self, new: TaskRun, last: TaskRun) -> Outcome | None:
        match programs.note(last).kind:
            case "wait" | "checkpoint":
                return None
            case "branches" | "distributed":
                return branches.outcome(self._loader, last, new.id)
            case "nested":
                return nested.outcome(self._loader, self._machine, last)
        return visits.outcome(self._loader, self._machine, last)

    def _advance(
        self, new: TaskRun, execution: Execution, position: Position, outcome: Outcome | None
    ) -> states.Step:
        stack, until = self._stack, parts.deadline(self._stack)

        def token() -> str:
            self._secret = self._secret or stack.token(26)
            return tokens.of(replace(new, secret=self._secret))

        return states.advance(
            self._machine,
            self._loader.with_input(self._run, execution),
            position,
            outcome,
            now=self._now,
            chance=Random(int.from_bytes(stack.chance.randbytes(16))),
            token=token,
            tired=lambda: stack.clock.now() > until,
        )

    def _row(
        self,
        new: TaskRun,
        execution: Execution,
        step: states.Step,
        note: Note,
        again: TaskRun | None,
    ) -> TaskRun:
        """`again` is the row that this state had when it was last tried."""
        asked = visits.asked(step, self._machine.bind, execution, self._stack.clock.now())
        if isinstance(step.next, states.Call) and step.next.token:
            new = replace(new, secret=self._secret)
        new = replace(new, lineage=redrive.lineage(self._loader, self._run, new, asked, again))
        return visits.row(self._loader, self._run, new, step, asked, replace(note, kind=asked.kind))
