"""The rows that a scheduler carries out itself: waits, checkpoints, and calls about executions."""

from msgspec.structs import replace

from taskmill.engine.groups import start
from taskmill.engine.machines import executions, nested, programs, tokens, visits
from taskmill.engine.machines.loader import Loader
from taskmill.engine.runs import attempts, tasks
from taskmill.engine.work.agenda import Agenda
from taskmill.model.runs import Began, TaskRun
from taskmill.model.states import Parked, Ready
from taskmill.protocol import Untouched
from taskmill.states import Failed, Succeeded, calls
from taskmill.states.effects import Outcome
from taskmill.store import items, jobs, records

KINDS = ("wait", "checkpoint", "errand")


def run(agenda: Agenda, row: TaskRun) -> None:
    """For a row that is due. It has no handler to notice a stop or a pause, so this looks."""
    stack = agenda.stack
    flags, is_errand = jobs.flags_of(stack, row.job_ref), programs.note(row).kind == "errand"
    if stop := flags.stop or (items.stop_of(stack, row.id) if is_errand else None):
        start.end(agenda, row, stop)
        return
    if flags.is_paused:
        agenda.add(records.write(stack, replace(row, state=Parked("paused")))[1])
        return
    loader = Loader(stack)
    outcome = _carry_out(agenda, loader, row) if is_errand else Succeeded(None)
    error, result = None, None
    if isinstance(outcome, Failed):
        error = visits.error_of(outcome)
    elif outcome.output is not None:
        result = loader.save_result(row.job_ref, outcome.output)

    def decide(it: TaskRun) -> TaskRun | None:
        at = stack.moment()
        if not (isinstance(it.state, Ready) or it.is_parked("time")):
            return None
        if is_errand:
            it = replace(it, attempt=1, began=Began(at.now, None, Untouched.PARENTS))
        if it.step.answer_seconds and error is None:
            return attempts.wait_for_callback(it, it.step.answer_seconds, at)
        return tasks.end(it, error, at, result)

    agenda.add(records.change(stack, row, decide))


def _carry_out(agenda: Agenda, loader: Loader, row: TaskRun) -> Outcome:
    """Each of these is safe to repeat."""
    stack = agenda.stack
    match route := visits.effect(loader, row, calls.Route | Failed):
        case calls.OwnExecutions():
            return executions.answer(stack, programs.group(stack, row.id), route)
        case calls.BoundWorkflow():
            return nested.start(agenda, loader, row, route)
        case calls.TokenAnswer():
            try:
                _answer(agenda, loader, row, route)
            except tokens.Refusal as refusal:
                return Failed(f"Sfn.{refusal.name}Exception", str(refusal))
            return Succeeded({})
    assert isinstance(route, Failed)
    return route


def _answer(agenda: Agenda, loader: Loader, row: TaskRun, route: calls.TokenAnswer) -> None:
    stack, sender = agenda.stack, f"The state of task {row.id}."
    waiting = tokens.find(stack, route.token)
    match route.answer:
        case None:
            tokens.heartbeat(stack, waiting)
        case Failed() as failed:
            agenda.add(tokens.answer(stack, waiting, None, visits.error_of(failed), sender))
        case Succeeded(output):
            result = loader.save_result(waiting.job_ref, output)
            agenda.add(tokens.answer(stack, waiting, result, None, sender))
