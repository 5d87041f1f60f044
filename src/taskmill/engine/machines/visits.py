"""From what the language asks for to a row, and from a row that has ended to its outcome."""

import zlib
from typing import Any, NamedTuple, cast

import msgspec
from msgspec.structs import replace

from taskmill import bounds, states
from taskmill.engine.machines import programs, tokens
from taskmill.engine.machines.loader import Loader
from taskmill.model.base import Error
from taskmill.model.machines import Kind, Note
from taskmill.model.places import Visit
from taskmill.model.runs import GroupRun, TaskRun
from taskmill.model.states import Ended, Parked, Ready, TaskState
from taskmill.model.steps import Step
from taskmill.protocol import Payload
from taskmill.settings import Options
from taskmill.states import Failed, Position, Succeeded, answers, calls, values
from taskmill.states import machine as m
from taskmill.states.effects import Outcome
from taskmill.states.errors import RUNTIME, TIMEOUT

AWS = "aws"
INLINE_DATA = 2000


class Asked(NamedTuple):
    """What a row needs for the effect that the language has asked for."""

    kind: Kind
    input: Any
    type: str = ""
    state: TaskState = Ready()
    effect: Any = None
    options: Options | None = None
    answer_seconds: int = 0


def error_of(failed: Failed) -> Error:
    return tokens.error_of(failed.error, failed.cause)


def failure_of(error: Error) -> Failed:
    """The reverse, for a child or an errand. What the machine did not raise, it cannot catch."""
    if error.code == "handler_error" or error.type == TIMEOUT:
        return Failed(error.type, error.message or None)
    return Failed(RUNTIME, error.message)


def blank(run: GroupRun, index: int) -> TaskRun:
    return TaskRun.beside(run, run.step, place=Visit(index, Note("end", 0)))


def row(
    loader: Loader, run: GroupRun, new: TaskRun, step: states.Step, asked: Asked, note: Note
) -> TaskRun:
    """`new` with its work and its position. `note` has what only the caller knows."""
    position, ref, at = step.position, run.job_ref, loader.stack.moment()
    state = asked.state
    if isinstance(step.next, Succeeded):
        state = Ended(at.now, None, loader.save_result(ref, step.next.output))
        position = Position(position.state, None)

    def save(value: Any) -> Payload:
        return loader.save(ref, value, INLINE_DATA)

    input = None if isinstance(step.next, Succeeded) else asked.input
    # Most often the task's input is the state's own, and the row then holds it once.
    is_input = position.input is input or values.encode(position.input) == values.encode(input)
    call = step.next if isinstance(step.next, states.Call) else None
    # A long list of states comes from a loop, and so deflates to a size that needs no blob.
    deflated = zlib.compress(values.encode(step.entered)) if len(step.entered) > 20 else b""
    deflated = deflated if len(deflated) <= INLINE_DATA else b""
    note = replace(
        note,
        transitions=position.transitions,
        entered=None if step.entered == [position.state] or deflated else save(step.entered),
        deflated=deflated,
        data=None if is_input else save(position.input),
        variables=save(position.variables) if position.variables else None,
        phase=position.phase,
        retries=position.retries,
        entered_at=None if position.entered_at in (0, note.at) else position.entered_at,
        timeout=call and call.timeout_seconds,
        heartbeat=call and call.heartbeat_seconds,
        effect=None if asked.effect is None else save(asked.effect),
    )
    work = Step(
        name=position.state,
        type=asked.type,
        priority=run.step.priority,
        options=asked.options,
        input=None if input is None else save(input),
        answer_seconds=asked.answer_seconds,
    )
    due = max(state.until, at.now) if isinstance(state, Parked) else at.soon
    return replace(
        new,
        step=work,
        place=Visit(new.index or 0, note),
        state=state,
        due=None if asked.kind == "end" else due,
    )


def asked(step: states.Step, bind: states.Bind, execution: states.Execution, now: int) -> Asked:
    data, at_once = step.position.input, Parked("time", now)
    match effect := step.next:
        case Succeeded():
            return Asked("end", None)
        case Failed():
            return Asked("end", data, state=Ended(now), effect=effect)
        case states.Wait():
            return Asked("wait", data, state=Parked("time", 1000 * effect.until))
        case states.Checkpoint():
            return Asked("checkpoint", data, state=at_once)
        case states.RunMap(run_arn=str()):
            return Asked("distributed", data, effect=effect)
        case states.RunMap() | states.RunBranches():
            return Asked("branches", data, effect=effect)
    route = calls.route(effect, bind, execution)
    # An activity's handler is not given the token, so what it returns is the answer.
    is_told = effect.token is not None and effect.token in values.to_text(effect.parameters)
    waits = is_told or (effect.token is not None and effect.state not in bind.states)
    seconds = min(effect.heartbeat_seconds or bounds.SECONDS, bounds.SECONDS) if waits else 0
    match route:
        case calls.BoundTask():
            options = Options(
                max_attempts=1, timeout_seconds=None if waits else effect.heartbeat_seconds
            )
            return Asked(
                route.carrier, route.input, route.task_type, Ready(), None, options, seconds
            )
        case calls.AwsTask():
            return _aws_task(route)._replace(answer_seconds=seconds)
        case calls.BoundWorkflow(awaited=True):
            return Asked("nested", route.input, effect=replace(route, input=None))
        case calls.TokenAnswer() if not tokens.is_ours(route.token):
            return _aws_task(route.otherwise)._replace(answer_seconds=seconds)
    return Asked("errand", effect.parameters, state=at_once, effect=route, answer_seconds=seconds)


def _aws_task(route: calls.AwsTask) -> Asked:
    """An awaited job is never started twice, so a poll that dies may be made again."""
    options = None if route.input.get("wait") else Options(max_attempts=1)
    return Asked("aws", route.input, AWS, options=options)


def position(loader: Loader, row: TaskRun) -> Position:
    note = programs.note(row)
    return Position(
        row.step.name,
        loader.value(row.job_ref, note.data or row.step.input),
        loader.value(row.job_ref, note.variables) if note.variables else {},
        note.phase,
        note.retries,
        note.transitions,
        note.entered_at or note.at,
    )


def effect(loader: Loader, row: TaskRun, kind: Any) -> Any:
    return msgspec.json.decode(loader.text(row.job_ref, programs.note(row).effect), type=kind)


def resource_of(machine: states.Machine, row: TaskRun) -> str:
    work = machine.states[row.step.name].work
    assert isinstance(work, m.Task)
    return work.resource.arn


def outcome(loader: Loader, machine: states.Machine, row: TaskRun) -> Outcome:
    """Of a handler's task, or of an errand. Raises `StateError`."""
    note, error, arn = programs.note(row), row.error, resource_of(machine, row)
    # An errand gets past `is_answer` below only by timing out, which is the same for any carrier.
    carrier = cast(calls.Carrier, note.kind)
    if error is not None and error.code == "expired":
        return answers.failed(arn, carrier, "timeout")
    if error is not None and (error.code, error.type) == ("zombie", "Timeout") and note.heartbeat:
        return answers.failed(arn, carrier, "silence")
    is_answer = note.kind == "errand" or bool(row.step.answer_seconds and row.history)
    if error is None:
        result = loader.value(row.job_ref, row.result)
        return Succeeded(result) if is_answer else answers.succeeded(arn, carrier, result)
    if is_answer:
        return failure_of(error)
    if note.kind == "event" and not row.step.answer_seconds and row.began:
        return answers.succeeded(arn, carrier, None)
    if error.code == "zombie":
        return answers.failed(arn, carrier, "died", None, error.message)
    if error.code != "handler_error" and note.kind == "aws":
        # Its parameters do not fit, or the stack may not call AWS. No Retry would mend that.
        return Failed(RUNTIME, error.message)
    details = loader.value(row.job_ref, error.details) if error.details else None
    return answers.failed(arn, carrier, "raised", error.type, error.message, details)
