"""Says what comes next: runs through the states that only compute, as far as an effect."""

from collections.abc import Callable
from random import Random
from typing import Any

from msgspec.structs import replace

from taskmill.states import machine as m
from taskmill.states import maps, recovery, values
from taskmill.states.effects import (
    Call,
    Checkpoint,
    Effect,
    Execution,
    Failed,
    Outcome,
    Position,
    RunBranches,
    Step,
    Succeeded,
    Wait,
)
from taskmill.states.errors import HEARTBEAT_TIMEOUT, RUNTIME, TIMEOUT, StateError
from taskmill.states.scope import Scope

TRANSITIONS = 1_000_000
CHECKPOINT_TRANSITIONS = 1000

Move = tuple[Position, Effect | Outcome | None]
"""A new position, and what to hand back to the caller there, or None to go on."""


def begin(machine: m.Machine, input: Any) -> Position:
    return Position(machine.start, input)


def deadline(machine: m.Machine, execution: Execution) -> int | None:
    """When the definition's TimeoutSeconds ends the run. A redrive starts that time anew."""
    began = execution.redriven_at or execution.started_at
    return machine.timeout_seconds and began + 1000 * machine.timeout_seconds


def too_long(machine: m.Machine) -> str:
    return f"The machine took more than its {machine.timeout_seconds:,} seconds."


def advance(
    machine: m.Machine,
    execution: Execution,
    position: Position,
    outcome: Outcome | None = None,
    *,
    now: int,
    chance: Random,
    token: Callable[[], str],
    tired: Callable[[], bool] = lambda: False,
) -> Step:
    """The next step. `outcome` is the last effect's, and None after a Wait or a Checkpoint.

    `token` gives the task token for a Call that needs one. `tired` is asked between states, and
    brings the checkpoint forward. No argument is changed, and values may be shared with the result.
    """
    ends_at = deadline(machine, execution)
    if ends_at is not None and now >= ends_at:
        return Step([], _before(position), Failed(TIMEOUT, too_long(machine)))
    entered: list[str] = []
    while True:
        state = machine.states[position.state]
        if position.phase != "effect" and position.transitions >= TRANSITIONS:
            cause = f"A run can take {TRANSITIONS:,} transitions."
            return Step(entered, _before(position), Failed(RUNTIME, cause))
        if position.phase == "before":
            if len(entered) == CHECKPOINT_TRANSITIONS or (entered and tired()):
                return Step(entered, position, Checkpoint())
            entered.append(position.state)
            position = replace(position, transitions=position.transitions + 1, entered_at=now)
        elif position.phase == "backoff":
            position = replace(position, transitions=position.transitions + 1)
        scope = Scope(execution, position, now, chance)
        try:
            if position.phase == "effect":
                position, then = _settle(state, outcome, scope)
            else:
                position, then = _start(state, scope, token)
        except StateError as error:
            position, then = _recover(state, error, scope)
        if isinstance(then, Wait) and ends_at is not None:
            then = Wait(min(then.until, ends_at))
        if then is not None:
            return Step(entered, position, then)


def _before(position: Position) -> Position:
    return Position(position.state, position.input, position.variables)


def _start(state: m.State, scope: Scope, token: Callable[[], str]) -> Move:
    position, work = scope.position, state.work
    if position.transitions == 1:
        values.bounded(position.input)
    given = state.input(position.input, scope)
    effect: Effect
    match work:
        case m.Pass():
            return _leave(state.exit, work.result(given, scope), scope)
        case m.Choice():
            way = next((way for holds, way in work.rules if holds(given, scope)), state.exit)
            return _leave(way, given, scope)
        case m.Fail():
            error, cause = (it(given, scope) if it else None for it in (work.error, work.cause))
            return _before(position), Failed(error, cause)
        case m.Wait():
            effect = Wait(_wakes_at(work, given, scope))
            if effect.until <= scope.now:
                return _leave(state.exit, given, scope)
        case m.Task():
            scope.token = token() if work.resource.waits_for_token else None
            parameters = values.bounded(work.arguments(given, scope))
            limits = (work.timeout, work.heartbeat)
            timeout, heartbeat = (int(it(given, scope)) if it else None for it in limits)
            effect = Call(
                position.state, work.resource.arn, parameters, timeout, heartbeat, scope.token
            )
        case m.Parallel():
            shared = values.bounded(work.arguments(given, scope))
            effect = RunBranches([maps.child(it, shared, position) for it in work.branches])
        case m.Map():
            effect = maps.effect(work, given, scope)
    return replace(position, phase="effect"), effect


def _wakes_at(work: m.Wait, given: Any, scope: Scope) -> int:
    if work.seconds:
        return scope.now + 1000 * int(work.seconds(given, scope))
    micros = work.timestamp and values.instant(work.timestamp(given, scope))
    return -(-(micros or 0) // 1000)


def _settle(state: m.State, outcome: Outcome | None, scope: Scope) -> Move:
    if isinstance(state.work, m.Wait):
        return _leave(state.exit, state.input(scope.position.input, scope), scope)
    if outcome is None:
        raise ValueError(f"The state {scope.position.state!r} needs the outcome of its effect.")
    if isinstance(outcome, Failed):
        raise StateError(outcome.error, outcome.cause)
    scope.reveal("result", values.bounded(outcome.output))
    return _leave(state.exit, state.selector(outcome.output, scope), scope)


def _leave(way: m.Exit | None, result: Any, scope: Scope) -> Move:
    if way is None:
        raise StateError("States.NoChoiceMatched", "No rule matched, and there is no Default.")
    position = scope.position
    variables = position.variables
    if way.assign:
        variables = values.bounded(variables | way.assign(result, scope))
    output = way.output(result, scope)
    if output is not position.input:
        values.bounded(output)
    if way.next is None:
        return position, Succeeded(output)
    return Position(way.next, output, variables, transitions=position.transitions), None


def _recover(state: m.State, error: StateError, scope: Scope) -> Move:
    position = scope.position
    for index, retrier in enumerate(state.retriers):
        if recovery.matches(retrier.errors, error.error):
            used = list(position.retries or [0] * len(state.retriers))
            if used[index] >= retrier.attempts:
                break
            until = scope.now + recovery.delay(retrier, used[index], scope.chance)
            used[index] += 1
            return replace(position, phase="backoff", retries=tuple(used)), Wait(until)
    # Only Retry and Catch can tell a missed heartbeat from any other timeout.
    name = TIMEOUT if error.error == HEARTBEAT_TIMEOUT else error.error
    for errors, way in state.catchers:
        if recovery.matches(errors, error.error):
            output = {"Error": name, "Cause": error.cause}
            scope.reveal("errorOutput", output)
            try:
                return _leave(way, output, scope)
            except StateError as second:
                return _before(position), second.failed
    return _before(position), Failed(name, error.cause)
