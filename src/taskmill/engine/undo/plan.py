"""Planning a job's undo job: the same steps, with every edge reversed."""

from msgspec.structs import replace

from taskmill.engine.plans import edges, submit
from taskmill.engine.undo import done, leftovers, owed
from taskmill.engine.undo import rules as undos
from taskmill.folders import Pack
from taskmill.model.flow import Flow, Undone
from taskmill.model.jobs import JobRow, Outline
from taskmill.model.runs import AnyRun, Lineage, TaskId, TaskRun
from taskmill.model.states import Blocked, Ended
from taskmill.model.steps import Batch, Step, ToUndo
from taskmill.settings import Options
from taskmill.stack import Stack
from taskmill.store import flows, payloads, tasks


def plan(stack: Stack, undone: JobRow, job: JobRow) -> submit.Draft:
    """`job` has the undo job's id and its place in the tree."""
    steps = {step.ordinal: step for step in tasks.every_step(stack, undone)}
    found = list(steps.values())
    befores = tasks.before(stack, undone.ref, found)
    parents: list[list[int]] = [[] for _ in range(undone.outline.steps)]
    for step, before in zip(found, befores, strict=True):
        for ordinal in before:
            parents[ordinal].append(step.ordinal)
    # A step keeps its ordinal, also if it has nothing to undo: it still orders the others.
    work: list[tuple[AnyRun | None, Undone | None]] = [(None, None)] * undone.outline.steps
    owing = stack.each(lambda it: (owed.of_step(stack, it), leftovers.of_step(stack, it)), found)
    for step, (both, left) in zip(found, owing, strict=True):
        work[step.ordinal] = (step, both[0] if both else None)
        more = [("children", it) for it in both[1:]]
        more += [(f"earlier {number}", it) for number, it in enumerate(left, 1)]
        # Each of these gets a step of its own, which runs before the one added last. So a child is
        # undone before the task that spawned it, and a later round before an earlier one.
        last = step.ordinal
        for label, also in more:
            named = replace(step.step, name=f"{step.step.name} ({label})")
            work.append((replace(step, step=named), also))
            parents.append(parents[last])
            parents[last], last = [len(work) - 1], len(work) - 1
            if also.job_ref != undone.ref:
                done.note_later_undo(stack, also, TaskId(undone.ref, last), job.expires_at or 0)

    pack = Pack(payloads.PACK)
    wiring, roots = edges.wire(pack, parents)
    rows: list[AnyRun] = []
    for ordinal, (original, target) in enumerate(work):
        asked = Step(
            name=original.step.name if original else str(ordinal),
            priority=original.step.priority if original else 5,
            # A failed undo stops no other.
            when="always",
            **wiring[ordinal],
        )
        if original is None or target is None:
            idle = {
                "state": Blocked(Ended(job.created_at, undos.NOTHING)),
                "lineage": Lineage(is_kept=True),
            }
            rows.append(submit.new_run(job, len(work), ordinal, asked, **idle))
        else:
            rows.append(
                submit.new_run(job, len(work), ordinal, _step(pack, asked, original, target))
            )
    job = replace(job, outline=Outline(roots=roots), tree=replace(job.tree, undoes=undone.ref))
    return submit.with_steps(job, rows, pack)


def _step(pack: Pack, asked: Step, original: AnyRun, target: Undone) -> Step:
    flow = pack.add(flows.encode(Flow(undone=target)) or b"", payloads.INLINE_FLOW)
    asked, undo = replace(asked, flow=flow), target.undo
    if undo is not None:
        asked = replace(
            asked, type=undo.type, options=undo.options, key=undo.key, key_from=undo.key_from
        )
    if isinstance(original, TaskRun):
        return asked
    lanes = (
        1
        if original.is_loop
        else (asked.options or Options()).batch_concurrency or original.batch.lanes
    )
    return replace(asked, shape=Batch(ToUndo(), lanes))
