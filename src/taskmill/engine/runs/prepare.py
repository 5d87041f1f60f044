"""What comes between a run's turn and its start: its condition, its input and its delay."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from taskmill.engine.groups import batches, item_inputs, passing
from taskmill.engine.retry import keys, matching
from taskmill.engine.runs import amounts, conditions, references, tasks
from taskmill.engine.runs.references import Interrupted, Sources
from taskmill.engine.undo import owed
from taskmill.engine.work import room
from taskmill.engine.work.agenda import Agenda
from taskmill.engine.work.room import NeedsRoom
from taskmill.model.base import UNKNOWN, Error, Status, bad_reference
from taskmill.model.flow import NO_STEP, Flow, Reference, Undone
from taskmill.model.lineage import Lineage
from taskmill.model.places import Item, Round
from taskmill.model.runs import AnyRun, GroupRun, TaskRun
from taskmill.model.states import Ended, Preparing, Ready
from taskmill.model.steps import Batch, InS3
from taskmill.ports import Unavailable
from taskmill.problems import Invalid, placed, quoted
from taskmill.protocol import Payload
from taskmill.stack import Stack, micros
from taskmill.store import flows, payloads, records
from taskmill.store import tasks as task_store
from taskmill.values.inputs import key_at
from taskmill.values.slices import JsonText


class Prepared(NamedTuple):
    resolved: Payload | None = None
    key: str | None = None
    not_before: int = 0
    lineage: Lineage | None = None
    """None if that stays as it is."""
    lanes: int | None = None


def task(agenda: Agenda, run: TaskRun) -> TaskRun | None:
    """Returns the task if it can start as it is, which saves a write. If not, it has gone on the
    agenda: prepared, skipped or failed.
    """
    found = _prepared(agenda.stack, run)
    if found == Prepared() and not agenda.stack.has_room:
        return tasks.judged(run)
    agenda.add(records.write(agenda.stack, _task_after(agenda.stack, run, found))[1])
    return None


def group(agenda: Agenda, run: GroupRun) -> GroupRun | None:
    """As `task`, for a batch or a loop."""
    stack = agenda.stack
    found = _prepared(stack, run)
    if isinstance(found, Error):
        wanted = batches.stop(run, found, stack.moment()) or run
    elif found == Prepared() and not stack.has_room:
        return batches.go_on(run)
    else:
        sized = run if found.lanes is None else batches.with_lanes(run, found.lanes)
        wanted = batches.prepared(sized, stack.moment(), found.resolved, found.not_before)
    agenda.add(records.write(stack, wanted)[1])
    return None


def task_if_small(agenda: Agenda, run: TaskRun) -> tuple[bool, TaskRun | None]:
    """For a scheduler that is settling the step before this one.

    Returns whether the task can be claimed as it is, which saves a write. If not, the task has gone
    on the agenda, or else comes back as someone else has changed it.

    Whatever is large or goes wrong is left for the task's own work on the agenda. Otherwise the
    tries would count against that other step.
    """
    stack = agenda.stack
    try:
        wanted = _task_after(stack, run, _prepared(room.withheld(stack), run))
        # A limit's queue claims a task as its row has it, so a key that it gives up is written now.
        if isinstance(wanted.state, Ready) and wanted.lineage.key == run.lineage.key:
            return True, wanted
    except Unavailable:
        raise
    except Exception as cause:
        if not isinstance(cause, NeedsRoom):
            stack.observer.error("A task was not prepared", cause, task_id=str(run.id))
        wanted = tasks.to_prepare(run, stack.moment())
    won, current = records.write(stack, wanted)
    agenda.add(current if won else None)
    return False, None if won else current


def if_ready(stack: Stack, run: TaskRun) -> TaskRun:
    """For a task that has no row yet: as it can be claimed, or else as it is."""
    if isinstance(run.state, Preparing):
        with suppress(Invalid, NeedsRoom, Interrupted):
            wanted = _task_after(stack, run, _prepared(room.withheld(stack), run))
            return wanted if isinstance(wanted.state, Ready) else run
    return run


def _task_after(stack: Stack, run: TaskRun, found: Prepared | Error) -> TaskRun:
    if isinstance(found, Error):
        return tasks.end(run, found, stack.moment()) or run
    run = replace(run, lineage=found.lineage or run.lineage)
    return tasks.prepared(run, stack.moment(), found.resolved, found.key, found.not_before)


def _prepared(stack: Stack, run: AnyRun) -> Prepared | Error:
    """What the run is to start with, or the error with which it is to end."""
    if isinstance(run, TaskRun) and run.foregone and run.foregone.error:
        return run.foregone.error
    flow, key, lanes, text = flows.of(stack, run), None, None, None
    is_round = isinstance(run, TaskRun) and isinstance(run.place, Round)
    not_before = run.state.not_before if isinstance(run.state, Preparing) else 0
    sources = None
    lineage = run.lineage
    try:
        if flow.undone is not None:
            if isinstance(found := _undo_input(stack, run, flow.undone), Error):
                return found
            text, lineage = found
        elif is_round:
            text = _round_input(stack, run, flow)
        else:
            sources = Sources(stack, run.job_ref, saving_for=run)
            # A retry's batch may have taken over its input together with its items.
            if run.resolved is None:
                if skip := _skip_reason(stack, run, flow, sources):
                    return skip
                text = _own_input(run, flow, sources)
                if isinstance(run.step.shape, Batch):
                    _check_urls(run.step.shape, sources)
            if delay := amounts.seconds(stack, flow.delay_seconds, sources, "delay_seconds"):
                not_before = stack.clock.now() + micros(delay)
            lanes = amounts.lanes(flow.lanes, sources) if flow.lanes else None
        # An item's input is checked by its batch, and an undo's follows from its key.
        is_checked = isinstance(run, TaskRun) and not (flow.undone or isinstance(run.place, Item))
        if isinstance(run, TaskRun) and is_checked and lineage.key:
            sources = sources or Sources(stack, run.job_ref)
            input = text or sources.load(run.job_ref, run.input)
            if isinstance(use := keys.checked(stack, run, input), Error):
                return use
            lineage = replace(lineage, key=use)
        # A batch that still lacks its list is checked when it gets it.
        if (
            task_store.is_batch(run)
            and run.size
            and (why := matching.objection_to_parents(stack, run))
        ):
            return why
        if text is not None and isinstance(run, TaskRun) and run.step.key_from is not None:
            key = key_at(JsonText(text), run.step.key_from)
    except Invalid as refusal:
        return (sources and skip_for_unmet(stack, run, sources)) or bad_reference(str(refusal))
    inline = payloads.INLINE_INPUT if isinstance(run, TaskRun) else payloads.INLINE_SHARED
    resolved = run.resolved if text is None else payloads.save(stack, run.job_ref, text, inline)
    changed = None if lineage == run.lineage else lineage
    return Prepared(resolved, key, not_before, changed, lanes)


def skip_for_unmet(stack: Stack, run: AnyRun, sources: Sources) -> Error | None:
    """An expression that reaches a step which was passed over skips its own step."""
    return _skip_after(stack, run, [sources.unmet] if sources.unmet else [])


def _skip_after(stack: Stack, run: AnyRun, needed: Iterable[AnyRun]) -> Error | None:
    for parent in needed if run.step.when == "success" else ():
        if flows.is_passed_over(stack, parent):
            return passing.by_condition(f"Step {quoted(parent.step.name)} was passed over.")
    return None


def _skip_reason(stack: Stack, run: AnyRun, flow: Flow, sources: Sources) -> Error | None:
    numbers = (flow.delay_seconds, flow.lanes)
    needed = [*flow.input_from.values(), *(it for it in numbers if isinstance(it, Reference))]
    if isinstance(run.step.shape, Batch):
        needed += run.step.shape.references
    needed = [it for it in needed if it.ordinal != NO_STEP and it.of == "result" and not it.default]
    if run.step.when == "success" and (skip := _skip_after(stack, run, sources.steps(needed))):
        return skip
    try:
        holds = flow.condition is None or conditions.holds(flow.condition, sources)
    except Invalid as refusal:
        raise Invalid(placed("if", refusal)) from None
    return None if holds else passing.by_condition("Its condition is false.")


def _check_urls(shape: Batch, sources: Sources) -> None:
    """Before any item runs, since a retry could not mend a wrong one."""
    if isinstance(shape.source, InS3) or shape.results_to is not None:
        # Imported late, so that other work does not wait for it.
        from taskmill.engine.s3 import places

        places.check(shape, sources)


def _own_input(run: AnyRun, flow: Flow, sources: Sources) -> bytes | None:
    if not flow.input_from:
        return None
    later = item_inputs.per_item(flow.input_from) if isinstance(run.step.shape, Batch) else {}
    links = {pointer: it for pointer, it in flow.input_from.items() if pointer not in later}
    own = b"null" if "" in later else sources.load(run.job_ref, run.step.input)
    text = references.linked(own, links, sources, "input_from")
    is_merged = isinstance(run.step.shape, Batch) and run.step.shape.item_at is None
    if is_merged and not text.startswith((b"{", b"null")):
        raise Invalid("input_from: a batch's input must be an object.")
    return text


def _round_input(stack: Stack, round: AnyRun, flow: Flow) -> bytes | None:
    """The first round's input, with what `repeat.input_from` finds laid over it."""
    assert isinstance(round, TaskRun) and round.index is not None and flow.repeat is not None
    links = flow.repeat.input_from if round.index else {}
    if not links and round.step.key_from is None:
        return None
    last = task_store.get_task(stack, round.id._replace(item=round.index - 1)) if links else None
    sources = Sources(stack, round.job_ref, saving_for=round, own=last, index=round.index)
    own = sources.load(round.job_ref, round.step.input)
    return references.linked(own, links, sources, "repeat.input_from") if links else own


def _undo_input(stack: Stack, run: AnyRun, undone: Undone) -> tuple[bytes | None, Lineage] | Error:
    if isinstance(run, GroupRun) or (undo := undone.undo) is None:
        return None, run.lineage
    if (original := task_store.undone_by(stack, run, undone)) is None:
        raise Invalid("The task to undo is no longer kept.")
    own_key = run.lineage.key or owed.key_of_failed_undo(stack, original)
    original = owed.doer(stack, original)
    key, lacks_result = task_store.key_of(stack, original), original.result is None
    lineage = replace(run.lineage, key=own_key, lacks_result=lacks_result)
    if original.status is not Status.SUCCESS and not lacks_result:
        # Its handler returned after it was stopped.
        original = replace(original, state=Ended(0, None, original.result))
    sources = Sources(stack, undone.job_ref, saving_for=run, own=original)
    if undo.input is None and not undo.input_from:
        input, result = sources.input_of(original), sources.load(original.job_ref, original.result)
        shape = b'"input":%s,"result":%s,"idempotency_key":"%s"'
        done = shape % (input or b"null", result, key.encode())
        if isinstance(original, TaskRun) and original.handle:
            done += b',"handle":%s' % sources.load(original.job_ref, original.handle)
        return b"{%s}" % done, lineage
    links = undo.input_from.values()
    if lacks_result and any(
        it.ordinal == NO_STEP and it.of == "result" and not it.default for it in links
    ):
        return UNKNOWN
    own = (undo.input or "null").encode()
    return references.linked(own, undo.input_from, sources, "undo.input_from"), lineage
