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
from taskmill.engine.plans.steps import GraphInput, StepPlanner
from taskmill.engine.plans.submit import Draft, new_job, new_run, with_options, with_steps
from taskmill.engine.work import parts
from taskmill.engine.workflows.library import Library
from taskmill.model.bursts import Debounce
from taskmill.model.flow import Flow, Reference
from taskmill.model.jobs import JobRow, Outline
from taskmill.model.runs import AnyRun, GroupRun, Lineage
from taskmill.model.steps import Batch, Listed, Step
from taskmill.problems import Invalid
from taskmill.settings import Options
from taskmill.stack import DAY, Stack, micros
from taskmill.store import flows, payloads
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


class Reading(NamedTuple):
    """What all the graphs in one document share while it is planned."""

    deadline: int
    library: Library
    checked: dict[tuple[bytes, int], Plan]
    """Each workflow by its call and its depth. Ten that each name the next twice are 1,024."""


def plan(stack: Stack, document: JobDocument, job_id: str) -> Plan:
    """Raises `Invalid` or `TooLarge`."""
    return plan_as(stack, document, new_job(stack, job_id), None)


def plan_as(
    stack: Stack,
    document: JobDocument,
    job: JobRow,
    handed: Handed | None,
    library: Library | None = None,
) -> Plan:
    """`job` has its id, its deadline and, for a child, its place in its tree."""
    library = library or Library.of(stack, job.namespace or document.namespace)
    planned = _job(stack, document, job, handed, "", Reading(parts.deadline(stack), library, {}))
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
    reading: Reading,
) -> Plan:
    """Any kind of job document. Only a workflow's has a `place`: that of the step that names it."""
    if not (isinstance(document, CallDocument) and document.is_whole):
        return _graph(stack, document, _with_options(stack, document, job), handed, "", reading)
    version = reading.library.find(document.workflow, place)
    job = with_options(job, workflow=job.options.workflow or version.name)
    with reading.library.inside(version, place):
        saved = filled_in(version, document, handed.input if handed else b"null")
        return _job(stack, saved, job, handed, "", reading)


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
    reading: Reading,
) -> Plan:
    """`place` is where the graph stands in the document that was submitted."""
    if job.tree.depth > bounds.NESTING:
        raise Invalid(f"{place}steps: graphs can be nested {bounds.NESTING} deep, spawns included.")
    if micros(document.deadline_seconds or 0) > stack.settings.max_job_days * DAY:
        raise Invalid(_too_late(stack, f"{place}deadline_seconds"))
    steps, is_graph = document.steps, isinstance(document, GraphDocument)
    ordinals = {name: ordinal for ordinal, name in enumerate(steps)}
    prefixes = {name: f"{place}steps.{name}." if is_graph else "" for name in steps}
    scopes = {name: Scope(ordinals, prefixes[name], is_nested=bool(place)) for name in steps}
    step_flows, ends = {}, {}
    for name, step in steps.items():
        for parent in step.after:
            scopes[name].need(parent, "after")
        step_flows[name] = scopes[name].flow(step)
        ends[name] = scopes[name].ends(step)
        for field in ("items_s3", "results_s3"):
            if getattr(step, field) is not None:
                rights.need_role(stack, job, prefixes[name] + field)
        _check_waits(stack, step_flows[name], job, prefixes[name])
    parents = {name: list(scope.parents) for name, scope in scopes.items()}
    if (edge_count := sum(map(len, parents.values()))) > bounds.EDGES:
        raise Invalid(
            f"{place}steps: there are {edge_count:,} edges, and the limit is {bounds.EDGES:,}."
        )
    depth = edges.depth(parents, f"{place}steps")

    after_failure = fail_fast.after_failure(steps, parents)
    if document.fail_fast:
        steps = {
            name: step if name in after_failure else fail_fast.passed_down(step)
            for name, step in steps.items()
        }
    input = _input(document, handed)
    planner = StepPlanner(stack, input, reading.deadline, reading.library)
    if handed and handed.is_shared and input.text == handed.input:
        planner.graph_input = payloads.handed(len(input.text or b""))
    pack = planner.pack
    before = [[ordinals[it] for it in parents[name]] for name in steps]
    wiring, roots = edges.wire(pack, before)
    has_priority = handed is None or "priority" in document.model_fields_set
    rows: list[AnyRun] = []
    children = tasks_below = 0
    lineage = Lineage(handed.origin if handed else None)
    # A graph that is only being checked stores nothing, so the innermost is written out once.
    is_stored = handed is None or handed.input is not None
    for name, step in steps.items():
        flow, nested = step_flows[name], None
        if step.steps is not None or step.workflow is not None:
            nested = _check_nested(stack, step, job, prefixes[name], reading)
        if nested is not None and is_stored:
            flow = replace(
                flow, graph=pack.add(jsontext.dump(step.graph()), payloads.INLINE_SHARED)
            )
        shape = None if step.machine is None else planner.machine(step, job, prefixes[name])
        for resource, workflow in step.bind.machines.items() if step.bind else ():
            bound = StepDocument.model_construct(workflow=workflow)
            _check_nested(stack, bound, job, f"{prefixes[name]}bind.machines.{resource}.", reading)
        if shape is not None and (step.is_batch or step.repeat):
            # Each item or round runs the machine as a child job, whose document this is.
            flow, shape = replace(flow, graph=shape.program.definition), None
        # Only a batch's own row needs these two, and its options are copied to each item.
        of_batch = dict.fromkeys(("batch_concurrency", "tolerated_failures", "chunk_size"))
        options = replace(step.options(), **of_batch)
        links = flows.encode(replace(flow, refusals=planner.refusals(step, prefixes[name])))
        asked = Step(
            name=name,
            type=step.type or "",
            priority=document.priority if has_priority or not handed else handed.priority,
            options=None if options == Options() else options,
            when=step.when,
            follows_failure=name in after_failure,
            flow=None if links is None else pack.add(links, payloads.INLINE_FLOW),
            key=step.concurrency_key,
            key_from=step.concurrency_key_from,
            **wiring[ordinals[name]],
        )
        asked = planner.completed(step, asked, ends[name], prefixes[name])
        asked = replace(asked, shape=shape or asked.shape)
        run = new_run(job, len(steps), ordinals[name], asked, lineage=lineage)
        match run, asked.shape:
            case GroupRun() as batch, Batch(source=Listed(segments=segments), size=int(size)):
                run = replace(batch, size=size, segments=segments)
        rows.append(run)
        if nested is not None:
            copies = 1 if step.items is None else len(step.items)
            children += copies * (1 + nested.children)
            tasks_below += copies * nested.tasks_in_all

    if planner.role_needed_at is not None:
        rights.need_role(stack, job, planner.role_needed_at)
    planner.questions.ask()
    result = _result(document, ordinals, place, is_child=handed is not None)
    references = [it for flow in step_flows.values() for it in references_in(flow)]
    batches = [row.step.shape for row in rows if isinstance(row.step.shape, Batch)]
    references += [it for batch in batches for it in batch.references] + [*filter(None, [result])]
    reads_input = any(it.is_graph_input or it.reads("input") for it in references)
    outline = Outline(
        roots=roots, input=planner.graph_input if reads_input else None, result_from=result
    )
    if is_stored and (workflows := reading.library.to_keep()):
        outline = replace(outline, workflows=pack.add(workflows, payloads.INLINE_FLOW))
    has_undo = any(flow.undo for flow in step_flows.values())
    job = replace(job, outline=outline, undos="some" if has_undo else "none")
    draft = with_steps(job, rows, pack)
    tasks = draft.job.outline.total + tasks_below
    return Plan(draft, edge_count, depth, children, tasks)


def _input(document: JobDocument, handed: Handed | None) -> GraphInput:
    if handed is not None and "input" not in document.model_fields_set:
        return GraphInput(handed.input)
    return GraphInput(jsontext.dump(document.input), lambda: document.input)


def _result(
    document: JobDocument, ordinals: dict[str, int], place: str, *, is_child: bool
) -> Reference | None:
    if isinstance(document, GraphDocument):
        given = document.result
        return Scope(ordinals, place).reference(given, "result") if given else None
    # A top-level job of one task shows that task's result without copying it.
    is_group = document.repeat or (isinstance(document, MachineDocument) and not document.is_batch)
    return Reference(0, "main") if is_child or is_group or document.results_s3 else None


def _check_nested(
    stack: Stack, step: StepDocument, job: JobRow, place: str, reading: Reading
) -> Plan:
    """Each child is planned again when its turn comes. This finds now what would fail then."""
    below = replace(job, tree=replace(job.tree, parent=job.ref, depth=job.tree.depth + 1))
    unknown, child = Handed(None, 0, None), step.graph()
    if step.workflow is None:
        return _graph(stack, documents.check_graph(child, place), below, unknown, place, reading)
    if (key := (jsontext.dump(child), below.tree.depth)) not in reading.checked:
        call = documents.check_job(child)
        reading.checked[key] = _job(stack, call, below, unknown, place, reading)
    return reading.checked[key]
