"""Parallel and Map. The state's row has a child job of one batch, whose items each have a child job
that runs the same machine from another state.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from random import Random
from typing import Any

import msgspec
from msgspec.json import encode
from msgspec.structs import replace

from taskmill import bounds
from taskmill.engine.children import child_jobs, rules
from taskmill.engine.groups import listings
from taskmill.engine.groups.pool import Pool
from taskmill.engine.machines import programs, visits
from taskmill.engine.machines.loader import Loader
from taskmill.engine.machines.objects import Objects
from taskmill.engine.plans import edges, submit
from taskmill.engine.work import room
from taskmill.engine.work.agenda import Agenda, Work
from taskmill.folders import Pack
from taskmill.model.flow import Flow, Reference
from taskmill.model.jobs import JobRow, Outline
from taskmill.model.machines import Program
from taskmill.model.runs import AnyRun, GroupRun, TaskId, TaskRun
from taskmill.model.steps import Batch, Listed, Machine, Step
from taskmill.ports import Unavailable
from taskmill.protocol import Payload, Segment, Value
from taskmill.stack import Stack, micros
from taskmill.states import (
    Child,
    Execution,
    Failed,
    Position,
    RunBranches,
    RunMap,
    StateError,
    maps,
    readers,
    results,
)
from taskmill.states.effects import Outcome, Succeeded
from taskmill.states.errors import DATA_LIMIT, RUNTIME
from taskmill.states.results import TOO_MANY
from taskmill.store import flows, items, jobs, keys, payloads, records, segments, tallies, tasks
from taskmill.values.slices import merged

USUAL_LANES, MOST_LANES = 40, 10_000
"""How many children run at once if the definition does not say: in an inline Map, and in a
distributed one. Both are as on AWS."""

FEW_CHILDREN, SLOW_TICKS = 1000, 30
"""A listing that runs out of time with fewer children than this is tried for so many ticks."""


class Start(Value, frozen=True):
    """Where a child begins. Its item holds its own fields, and its batch those that all share."""

    state: str = ""
    input: Any = None
    variables: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it)
    execution: Execution | None = None
    """Of a Distributed Map's child, but for its name."""
    name: str = ""
    items: int = 1

    def child(self) -> Child:
        own = self.execution and replace(self.execution, name=self.name, input=self.input)
        return Child(Position(self.state, self.input, self.variables), own, self.items)


_read_start = msgspec.json.Decoder(Start).decode


def start_of(loader: Loader, run: GroupRun) -> Child:
    """Without its input, which is the run's."""
    return _read_start(loader.text(run.job_ref, programs.of(run).start)).child()


def _program_below(stack: Stack, task: TaskRun) -> Program:
    """That of the children of a state's row, or of an item's child."""
    if (template := flows.of(stack, task).branches) is not None:
        return template
    run = programs.group(stack, task.id)
    own, is_inline = programs.of(run), programs.note(task).kind == "branches"
    within = (own.within or str(run.id)) if is_inline else None
    return Program(top=own.top or str(run.id), within=within)


def tend(
    agenda: Agenda, task: TaskRun, plan: Callable[[Loader, TaskRun, JobRow], submit.Draft]
) -> None:
    """As `child_jobs.advance`, for a row whose child comes from a definition, by `plan`."""

    def plan_or_retry(stack: Stack, task: TaskRun, job: JobRow) -> submit.Draft:
        lineage = task.lineage
        if lineage.earlier and not lineage.is_stale and jobs.stored(stack, lineage.earlier):
            return _adopted(stack, task, child_jobs.plan_child(stack, task, job))
        return plan(Loader(stack), task, job)

    try:
        child_jobs.advance(agenda, task, plan_or_retry)
    except StateError as error:
        stack, why = agenda.stack, visits.error_of(error.failed)
        agenda.add(records.change(stack, task, lambda it: rules.refuse(it, why, stack.moment())))


def _adopted(stack: Stack, task: TaskRun, draft: submit.Draft) -> submit.Draft:
    """The retry of an earlier child. It is part of this job's run now, whose rows last longer."""
    [run], program = draft.steps, _program_below(stack, task)
    if isinstance(run.step.shape, Machine):
        step = replace(run.step, shape=Machine(replace(program, start=programs.of(run).start)))
    else:
        step = replace(run.step, flow=_flow(program))
    return draft._replace(steps=[replace(run, step=step)])


def _flow(program: Program) -> Payload:
    return (flows.encode(Flow(branches=program)) or b"").decode()


def _job(job: JobRow, pack: Pack, step: Step, result: Reference, **fields: Any) -> submit.Draft:
    _, roots = edges.wire(pack, [[]])
    job = replace(job, outline=Outline(roots=roots, result_from=result))
    return submit.with_steps(job, [submit.new_run(job, 1, 0, step, **fields)], pack)


def _plan_branch(loader: Loader, item: TaskRun, job: JobRow) -> submit.Draft:
    """One branch or iteration."""
    own, shared = (loader.text(item.job_ref, it) for it in (item.input, item.shared))
    start, pack = _read_start(merged(shared, own)), Pack(payloads.PACK)
    stored = pack.add(encode(replace(start, input=None)), payloads.INLINE_INPUT)
    step = Step(
        name=item.step.name,
        shape=Machine(replace(_program_below(loader.stack, item), start=stored)),
        priority=item.step.priority,
        input=pack.add(encode(start.input), payloads.INLINE_INPUT),
    )
    return _job(job, pack, step, Reference(0, step.name))


def plan_batch(loader: Loader, row: TaskRun, job: JobRow) -> submit.Draft:
    """All of a state's children. Raises `StateError`."""
    stack, pack = loader.stack, Pack(payloads.PACK)
    effect: RunBranches | RunMap = visits.effect(loader, row, RunBranches | RunMap)
    shared, sizes = [Start()], list[int]()

    def lines() -> Iterator[bytes]:
        for child in _children(loader, row, effect):
            at, execution = child.position, child.execution
            if isinstance(effect, RunBranches):
                shared[0], own = Start(input=at.input), Start(at.state, None, at.variables)
            else:
                common = execution and replace(execution, name="", input=None, started_at=0)
                shared[0] = Start(at.state, None, at.variables, common)
                own = Start(input=at.input, name=execution.name if execution else "")
            sizes.append(child.items)
            yield encode(replace(own, items=child.items))

    listed = payloads.packed(pack, list(_segments(loader, row, job, pack, lines())))
    lanes, tolerated = len(sizes) or 1, 0
    if isinstance(effect, RunMap):
        lanes = effect.concurrency or (MOST_LANES if effect.run_arn else USUAL_LANES)
        # The definition tolerates items, and the batch counts children, which differ in size. So
        # it stops only once even the smallest would be too many, and `outcome` counts exactly.
        total = sum(sizes)
        tolerated = sum(
            not effect.tolerance.exceeded(it, total) for it in accumulate(sorted(sizes))
        )
    is_distributed = programs.note(row).kind == "distributed"
    step = Step(
        name=row.step.name,
        shape=Batch(Listed(listed), min(lanes, MOST_LANES), len(sizes), tolerated * is_distributed),
        priority=row.step.priority,
        input=pack.add(encode(shared[0]), payloads.INLINE_SHARED),
        flow=_flow(_program_below(stack, row)),
    )
    # A Distributed Map's results may be too large to join, so `outcome` reads its items.
    result = Reference(0, step.name, of="status" if is_distributed else "result")
    # This job only holds the batch. If it counted too, each Map would use two levels of nesting.
    job = replace(job, tree=replace(job.tree, depth=job.tree.depth - 1))
    return _job(job, pack, step, result, size=len(sizes), segments=listed)


def _children(loader: Loader, row: TaskRun, effect: RunBranches | RunMap) -> Iterable[Child]:
    if isinstance(effect, RunBranches):
        return effect.children
    stack = loader.stack
    read: Iterable[maps.Item] = ()
    run = programs.group(stack, row.id)
    if effect.reader is not None:
        room.need(stack)
        read = readers.read(effect.reader, Objects(stack, row.job_ref, readers.FAILED))
    return maps.children(
        programs.parsed(stack, run).machine,
        loader.with_input(run, programs.execution(stack, run)),
        visits.position(loader, row),
        effect,
        read,
        now=stack.clock.now() // 1000,
        chance=Random(int.from_bytes(stack.chance.randbytes(16))),
    )


def _too_slow(stack: Stack, row: TaskRun, listed: int) -> Exception:
    """With so few children listed, a slow service is the likelier cause, and a tick tries again."""
    is_recent = stack.clock.now() - (row.started_at or 0) < SLOW_TICKS * stack.settings.tick
    if listed < FEW_CHILDREN and is_recent:
        return Unavailable("Listing a state's children is slow.")
    why = f"Listing a Map's items can take {2 * stack.settings.work_seconds:g} seconds."
    return StateError(RUNTIME, f"{why} Give it fewer, with MaxItems or a Prefix.")


def _segments(
    loader: Loader, row: TaskRun, job: JobRow, pack: Pack, lines: Iterable[bytes]
) -> Iterator[Segment]:
    """One invocation lists all the children. It gives up with a reason before Lambda ends it."""
    stack, first, size = loader.stack, 0, 0
    until = stack.clock.now() + micros(2 * stack.settings.work_seconds)
    held: list[bytes] = []
    for line in lines:
        held.append(line)
        if (size := size + len(line)) > payloads.SMALL_BYTES:
            room.need(stack)
        if first + len(held) > bounds.MEMBERS:
            why = f"A Map can have {bounds.MEMBERS:,} children. An ItemBatcher makes fewer."
            raise StateError(DATA_LIMIT, why)
        if stack.clock.now() > until:
            raise _too_slow(stack, row, first + len(held))
        if size >= listings.SEGMENT_BYTES:
            yield Segment(first, len(held), payloads.save(stack, job.ref, b"\n".join(held), 0))
            first, size, held = first + len(held), 0, []
    if held:
        yield Segment(first, len(held), pack.add(b"\n".join(held), 200))


class Branches(Pool):
    """The first failure that is not tolerated stops all the other children."""

    def tend_child(self, member: TaskRun) -> None:
        tend(self.agenda, member, _plan_branch)

    def start_next(self, member: AnyRun, work: Work) -> AnyRun | None:
        assert isinstance(member, TaskRun)
        if member.error is not None:
            batch = items.batch_of(self.stack, member)
            if not batch.batch.tolerated:
                is_inline = flows.of(self.stack, batch).branches.within  # type: ignore[union-attr]
                self._fail(visits.failure_of(member.error) if is_inline else TOO_MANY)
                return member
        return super().start_next(member, work)

    def count_members(self, members: Sequence[AnyRun]) -> None:
        super().count_members(members)
        failed = next((it for it in members if it.error and not it.error.is_stop), None)
        if isinstance(failed, TaskRun):
            batch = items.batch_of(self.stack, failed)
            tolerated = batch.batch.tolerated_of(batch.size or 0)
            if 0 < tolerated < tallies.read(self.stack, self.tally).counts.failed:
                self._fail(TOO_MANY)

    def _fail(self, why: Failed) -> None:
        self.stop(self.read(), visits.error_of(why))


def outcome(loader: Loader, row: TaskRun, following: TaskId) -> Outcome:
    """Of a state whose row has ended, for the row `following`. Raises `StateError`."""
    if programs.note(row).kind == "distributed" and row.child is not None:
        return _distributed(loader, row, row.child.id, following)
    if row.error is not None:
        return visits.failure_of(row.error)
    return Succeeded(loader.value(row.job_ref, row.result))


def _distributed(loader: Loader, row: TaskRun, child_id: str, following: TaskId) -> Outcome:
    stack, job = loader.stack, jobs.stored(loader.stack, child_id)
    if (batch := job and items.read_group(stack, TaskId(job.ref, 0))) is None:
        raise records.Unreadable(f"The children of {row.id} cannot be read.")
    run: RunMap = visits.effect(loader, row, RunMap)
    if (batch.size or 0) > keys.PAGE or (run.writer and run.writer.bucket is not None):
        room.need(stack)
    if row.error and row.error.code != "handler_error":
        return visits.failure_of(row.error)
    failure = TOO_MANY if row.error else None
    if failure is None and batch.counts and batch.counts.failed:
        total = failed = 0
        for item, child in _each(loader, batch):
            total, failed = total + child.items, failed + child.items * (item.error is not None)
        failure = results.failure(run, TOO_MANY, failed, total)
    # Settling may be repeated, by when a later state may have moved or deleted the files.
    if run.writer and run.writer.bucket is not None and not tasks.get_task(stack, following):
        objects = Objects(stack, row.job_ref, results.WRITER_FAILED)
        # A writer that fails does not hide why the Map has.
        with suppress(*([StateError] if failure else [])):
            for key, body in results.files(run, _ended(loader, batch)):
                objects.put(run.writer.bucket, key, body)
    return failure or results.outcome(run, _ended(loader, batch))


def _each(loader: Loader, batch: GroupRun) -> Iterator[tuple[TaskRun, Child]]:
    stack, shared = loader.stack, loader.text(batch.job_ref, batch.input)
    for page in items.pages(stack, batch):
        items.require_final(page)
        for item in page:
            line, _ = segments.line(stack, batch.job_ref, batch.segments, item.index or 0)
            yield item, _read_start(merged(shared, line)).child()


def _ended(loader: Loader, batch: GroupRun) -> Iterator[results.Ended]:
    for item, child in _each(loader, batch):
        end: Outcome | None = None
        if item.error is None:
            end = Succeeded(msgspec.json.decode(loader.text(item.job_ref, item.result)))
        elif item.child is not None and not item.error.is_stop:
            end = visits.failure_of(item.error)
        times = ((it or 0) // 1000 for it in (item.started_at, item.finished_at))
        yield results.Ended(child, end, *times)
