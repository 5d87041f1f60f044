"""From a step's definition to its shape. Whatever can be known to fail is refused here."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from taskmill.documents.flows import at
from taskmill.documents.jobs import StepDocument
from taskmill.engine.machines import programs
from taskmill.engine.machines.visits import AWS
from taskmill.engine.plans.asking import Questions
from taskmill.engine.plans.rights import need_role
from taskmill.folders import Pack
from taskmill.model.jobs import JobRow, derived_id
from taskmill.model.machines import Program
from taskmill.model.steps import Machine
from taskmill.model.types import Type
from taskmill.problems import Invalid, quoted
from taskmill.stack import Stack
from taskmill.states import calls
from taskmill.states.machine import Map
from taskmill.store import payloads
from taskmill.values import jsontext


def shape(
    stack: Stack,
    step: StepDocument,
    job: JobRow,
    pack: Pack,
    prefix: str,
    need_type: Callable[[str, str], Type],
) -> Machine:
    """`need_type` takes a type's name and its place, and raises `Invalid`, as this does."""
    text = jsontext.dump(step.graph())
    with at(f"{prefix}machine"):
        for name in _repeated_states(step.machine):
            raise Invalid(f"State {quoted(name)}: Another state has this name.")
        try:
            machine = programs.parse(text).machine
        except msgspec.DecodeError as refusal:
            raise Invalid(str(refusal)) from None
    for group in ("functions", "states"):
        for name, type in getattr(machine.bind, group).items():
            need_type(type, f"{prefix}bind.{group}.{name}")
    for state, it in machine.states.items():
        if isinstance(it.work, Map) and it.work.uses_s3:
            need_role(stack, job, f"{prefix}machine: State {quoted(state)} uses S3")
    questions = Questions(stack)
    for state, call in calls.foreseen(machine):
        place = f"{prefix}machine: State {quoted(state)}"
        need_role(stack, job, f"{place} calls AWS, as it is not bound")
        questions.add(need_type(AWS, place), call.input, place, is_whole=False)
    questions.ask()
    name = f"machine-{derived_id(jsontext.dump(step.machine, sort_keys=True), length=12)}"
    if job.options.workflow and not prefix:
        name = job.options.workflow.partition("@")[0]
    return Machine(Program(name, pack.add(text, payloads.INLINE_INPUT)))


def _repeated_states(value: Any) -> Iterator[str]:
    """JSON's readers keep the last of two, so the other would be dropped in silence."""
    if isinstance(value, dict) and isinstance(states := value.get("States"), dict):
        if isinstance(states, jsontext.Repeating):
            yield states.name
        for state in filter(lambda it: isinstance(it, dict), states.values()):
            branches = state.get("Branches")
            inner = [state.get("ItemProcessor"), state.get("Iterator")]
            for part in inner + (branches if isinstance(branches, list) else []):
                yield from _repeated_states(part)
