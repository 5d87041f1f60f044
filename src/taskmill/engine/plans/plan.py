"""From a job document to the records that it needs. Every refusal comes here, before a write."""

from typing import NamedTuple

from msgspec.structs import replace

from taskmill import bounds, documents
from taskmill.documents import fail_fast
from taskmill.documents.flows import Scope, at, references_in
from taskmill.documents.jobs import (
    CallDocument,
    GraphDocument,
    JobDocument,
    MachineDocument,
    StepDocument,
)
from taskmill.documents.workflows import filled_in
from taskmill.engine.plans import edges, rights
from taskmill.engine.plans.steps import GraphInput, Linked, StepPlanner
from taskmill.engine.plans.submit import Draft, new_run, with_options, with_steps
from taskmill.engine.work import parts
from taskmill.engine.workflows.library import Library
from taskmill.model.bursts import Debounce
from taskmill.model.flow import Flow, Reference
from taskmill.model.jobs import JobRow, Outline
from taskmill.model.lineage import Lineage
from taskmill.model.runs import AnyRun, GroupRun, Undos
from taskmill.model.steps import Batch, Listed, Step
from taskmill.problems import Invalid
from taskmill.stack import DAY, Stack, micros
from taskmill.store import payloads
from taskmill.values import hosts, jsontext, times


class Plan(NamedTuple):
    draft: Draft
    edges: int
    depth: int
    children: int
    """Those that are known at submission, however deep."""
    tasks_in_all: int


class Handed(NamedTuple):
    """What a child takes from its task, unless its own document says otherwise."""

    input: bytes | None
    priority: int
    origin: str | None
    is_shared: bool = False
    """Much of the input is a whole batch's, so the child is to keep no copy of it."""


class Planning(NamedTuple):
    """What all the graphs in one document share while it is planned."""

    deadline: int
    library: Library
    checked: dict[tuple[bytes, int], Plan]
    """Each workflow by its call and its depth. Ten that each name the next twice are 1,024."""


def plan_as(
    stack: Stack,
    document: JobDocument,
    job: JobRow,
    handed: Handed | None,
    library: Library | None = None,
) -> Plan:
    """Raises `Invalid` or `TooLarge`. `job` has its id, its deadline and its place in its tree."""
    library = library or Library.of(stack, job.namespace or document.namespace)
    planned = _job(stack, document, job, handed, "", Planning(parts.deadline(stack), library, {}))
    if planned.children > bounds.CHILDREN:
        raise Invalid(
            f"steps: these make {planned.children:,} child jobs, "
            f"and the limit is {bounds.CHILDREN:,}."
        )
    return planned


def _job(
    stack: Stack,
    document: JobDocument,
    job: JobRow,
    handed: Handed | None,
    place: str,
    planning: Planning,
) -> Plan:
    """Any kind of job document. Only a workflow's has a `place`: that of the step that names it."""
    if not (isinstance(document, CallDocument) and document.is_whole):
        return _graph(stack, document, _with_options(stack, document, job), handed, "", planning)
    version = planning.library.find(document.workflow, place)
    job = with_options(job, workflow=job.options.workflow or version.name)
    with planning.library.inside(version, place):
        saved = filled_in(version, document, handed.input if handed else b"null")
        return _job(stack, saved, job, handed, "", planning)


def _with_options(stack: Stack, document: JobDocument, job: JobRow) -> JobRow:
    run_at = 0
    if document.run_at is not None:
        run_at = max(times.parse(document.run_at), 0)
    elif document.delay_seconds:
        run_at = job.created_at + micros(document.delay_seconds)
    if run_at >= job.deadline:
        raise Invalid(_too_late(stack, "run_at" if document.run_at else "delay_seconds"))
    debounce = document.debounce and Debounce(**document.debounce.model_dump())
    if debounce and job.created_at + micros(debounce.seconds) >= job.deadline:
        raise Invalid(_too_late(stack, "debounce.seconds"))
    if job.tree.parent and (debounce or document.lock):
        raise Invalid(f"{'debounce' if debounce else 'lock'}: only a top-level job can have one.")
    if debounce and job.options.scheduled_for is not None:
        raise Invalid("debounce: a schedule's jobs do not replace each other. See overlap.")
    webhook = document.webhook.url if document.webhook else None
    if webhook is not None:
        with at("webhook.url"):
            hosts.allowed(webhook, stack.settings.allowed_hosts)
    if job.tree.parent and document.namespace not in (None, job.namespace):
        raise Invalid("namespace: a child job has that of its parent.")
    return with_options(
        replace(job, namespace=job.namespace or document.namespace),
        name=document.name or job.options.name,
        labels=job.options.labels | document.labels,
        fair_key=document.fair_key or job.options.fair_key,
        webhook=webhook,
        run_at=run_at,
        deadline_seconds=document.deadline_seconds,
        fail_fast=bool(document.fail_fast),
        debounce=debounce,
        lock=document.lock,
    )


def _too_late(stack: Stack, place: str) -> str:
    return (
        f"{place}: a job must end within {stack.settings.max_job_days:g} days of submission "
        "(the stack's MaxJobDays)."
    )


def _check_waits(stack: Stack, flow: Flow, job: JobRow, prefix: str) -> None:
    """A child is judged by all the time that a job has, and not by what is left of it.

    Otherwise a nested graph that was accepted could be refused when its turn comes.
    """
    left = stack.settings.max_job_days * DAY - max(job.options.run_at - job.created_at, 0)
    every_seconds = flow.repeat.every_seconds if flow.repeat else 0
    waits = {"delay_seconds": flow.delay_seconds, "repeat.every_seconds": every_seconds}
    for field, seconds in waits.items():
        if not isinstance(seconds, Reference) and seconds and (left := left - micros(seconds)) <= 0:
            raise Invalid(_too_late(stack, prefix + field))


def _graph(
    stack: Stack,
    document: JobDocument,
    job: JobRow,
    handed: Handed | None,
    place: str,
    planning: Planning,
) -> Plan:
    """`place` is where the graph stands in the document that was submitted."""
    if job.tree.depth > bounds.NESTING:
        raise Invalid(f"{place}steps: graphs can be nested {bounds.NESTING} deep, spawns included.")
    if micros(document.deadline_seconds or 0) > stack.settings.max_job_days * DAY:
        raise Invalid(_too_late(stack, f"{place}deadline_seconds"))
    ordinals = {name: ordinal for ordinal, name in enumerate(document.steps)}
    linked = {name: _linked(stack, document, name, ordinals, job, place) for name in ordinals}
    parents = {name: it.parents for name, it in linked.items()}
    edge_count, depth = edges.count(parents, f"{place}steps"), edges.depth(parents, f"{place}steps")

    planner = StepPlanner(stack, _input(document, handed), planning.deadline, planning.library)
    wiring, roots = edges.wire(
        planner.pack, [[ordinals[it] for it in parents[n]] for n in ordinals]
    )
    after_failure = fail_fast.after_failure(document.steps, parents)
    is_own = handed is None or "priority" in document.model_fields_set
    priority = document.priority if is_own or not handed else handed.priority
    lineage = Lineage(handed.origin if handed else None)
    # A graph that is only being checked stores nothing, so the innermost is written out once.
    is_stored = handed is None or handed.input is not None
    rows: list[AnyRun] = []
    children = tasks_below = 0
    for ordinal, (name, step) in enumerate(document.steps.items()):
        if document.fail_fast and name not in after_failure:
            step = fail_fast.passed_down(step)
        own = linked[name]
        if nested := _check_below(stack, step, job, own.prefix, planning):
            copies = 1 if step.items is None else len(step.items)
            children += copies * (1 + nested.children)
            tasks_below += copies * nested.tasks_in_all
            if is_stored:
                graph = planner.pack.add(jsontext.dump(step.graph()), payloads.INLINE_SHARED)
                own = own._replace(flow=replace(own.flow, graph=graph))
        in_graph = Step(
            name=name, priority=priority, follows_failure=name in after_failure, **wiring[ordinal]
        )
        asked = planner.step(step, in_graph, own, job)
        rows.append(_run_of(new_run(job, len(ordinals), ordinal, asked, lineage=lineage)))

    if planner.role_needed_at is not None:
        rights.need_role(stack, job, planner.role_needed_at)
    planner.questions.ask()
    step_flows = [it.flow for it in linked.values()]
    result = _result(document, ordinals, place, is_child=handed is not None)
    input = planner.graph_input if _reads_input(step_flows, rows, result) else None
    outline = Outline(roots=roots, input=input, result_from=result)
    if is_stored and (workflows := planning.library.to_keep()):
        outline = replace(outline, workflows=planner.pack.add(workflows, payloads.INLINE_FLOW))
    undos: Undos = "some" if any(flow.undo for flow in step_flows) else "none"
    draft = with_steps(replace(job, outline=outline, undos=undos), rows, planner.pack)
    return Plan(draft, edge_count, depth, children, draft.job.outline.total + tasks_below)


def _linked(
    stack: Stack,
    document: JobDocument,
    name: str,
    ordinals: dict[str, int],
    job: JobRow,
    place: str,
) -> Linked:
    prefix = f"{place}steps.{name}." if isinstance(document, GraphDocument) else ""
    step, scope = document.steps[name], Scope(ordinals, prefix, is_nested=bool(place))
    for parent in step.after:
        scope.need(parent, "after")
    flow, ends = scope.flow(step), scope.ends(step)
    for field in ("items_s3", "results_s3"):
        if getattr(step, field) is not None:
            rights.need_role(stack, job, prefix + field)
    _check_waits(stack, flow, job, prefix)
    return Linked(prefix, flow, ends, list(scope.parents))


def _run_of(run: AnyRun) -> AnyRun:
    """A batch whose items came in the document, and have all been checked, needs no expanding."""
    match run, run.step.shape:
        case GroupRun() as batch, Batch(source=Listed(segments=segments), size=int(size)):
            return replace(batch, size=size, segments=segments)
    return run


def _reads_input(step_flows: list[Flow], rows: list[AnyRun], result: Reference | None) -> bool:
    """Whether the job's row must keep the graph's input."""
    references = [it for flow in step_flows for it in references_in(flow)]
    batches = [row.step.shape for row in rows if isinstance(row.step.shape, Batch)]
    references += [it for batch in batches for it in batch.references] + [*filter(None, [result])]
    return any(it.is_graph_input or it.reads("input") for it in references)


def _input(document: JobDocument, handed: Handed | None) -> GraphInput:
    if handed is not None and "input" not in document.model_fields_set:
        return GraphInput(handed.input, is_handed=handed.is_shared)
    text = jsontext.dump(document.input)
    is_handed = handed is not None and handed.is_shared and text == handed.input
    return GraphInput(text, lambda: document.input, is_handed)


def _result(
    document: JobDocument, ordinals: dict[str, int], place: str, *, is_child: bool
) -> Reference | None:
    if isinstance(document, GraphDocument):
        given = document.result
        return Scope(ordinals, place).reference(given, "result") if given else None
    # A top-level job of one task shows that task's result without copying it.
    is_group = document.repeat or (isinstance(document, MachineDocument) and not document.is_batch)
    return Reference(0, "main") if is_child or is_group or document.results_s3 else None


def _check_below(
    stack: Stack, step: StepDocument, job: JobRow, prefix: str, planning: Planning
) -> Plan | None:
    """Checks every graph that the step may start. Returns the plan of its own, if it has one."""
    for resource, workflow in step.bind.machines.items() if step.bind else ():
        bound = StepDocument.model_construct(workflow=workflow)
        _check_nested(stack, bound, job, f"{prefix}bind.machines.{resource}.", planning)
    is_graph = step.steps is not None or step.workflow is not None
    return _check_nested(stack, step, job, prefix, planning) if is_graph else None


def _check_nested(
    stack: Stack, step: StepDocument, job: JobRow, place: str, planning: Planning
) -> Plan:
    """Each child is planned again when its turn comes. This finds now what would fail then."""
    below = replace(job, tree=replace(job.tree, parent=job.ref, depth=job.tree.depth + 1))
    unknown, child = Handed(None, 0, None), step.graph()
    if step.workflow is None:
        return _graph(stack, documents.check_graph(child, place), below, unknown, place, planning)
    if (key := (jsontext.dump(child), below.tree.depth)) not in planning.checked:
        call = documents.check_job(child)
        planning.checked[key] = _job(stack, call, below, unknown, place, planning)
    return planning.checked[key]
