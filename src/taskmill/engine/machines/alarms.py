"""TimeoutSeconds and HeartbeatSeconds. The due time of a machine's own row is its alarm.

An alarm is moved only to be earlier, and one that rings for nothing is set again. So a chain of
tasks that each have a timeout writes to that row about once in each timeout.
"""

from msgspec.structs import replace

from taskmill import states
from taskmill.engine.machines import programs
from taskmill.model.base import Error
from taskmill.model.runs import GroupRun, TaskRun
from taskmill.model.states import Open, Opening, Parked
from taskmill.stack import SECOND, Stack
from taskmill.states import stepping
from taskmill.states.errors import TIMEOUT

LONGEST_PAUSE = 60 * SECOND

SKEW = SECOND
"""How far ahead of ours the clock of a scheduler may be that takes an alarm for due."""


def of_machine(stack: Stack, run: GroupRun) -> tuple[int, Error] | None:
    """When the run times out, and with what. The top run stops its branches."""
    machine: states.Machine = programs.parsed(stack, run).machine
    if not machine.timeout_seconds or programs.of(run).top:
        return None
    millis = stepping.deadline(machine, programs.execution(stack, run)) or 0
    return 1000 * millis, Error("expired", stepping.too_long(machine), type=TIMEOUT)


def of_task(row: TaskRun, now: int) -> tuple[int, Error] | None:
    """The earliest that the task can time out. Its time begins when it does, as on AWS."""
    note, found = programs.note(row), []
    if row.ended or row.stop:
        return None
    if note.timeout:
        message = f"The task took more than its {note.timeout:,} seconds."
        # A task that is held back for long is looked at ever less often, or it would cost a write
        # in each timeout. Its own timeout may then come up to a minute late.
        pause = min(now - 1000 * note.at, LONGEST_PAUSE) - note.timeout * SECOND
        began = _began(row) or now + max(pause, 0)
        found.append((began + note.timeout * SECOND, Error("expired", message, type=TIMEOUT)))
    if note.heartbeat and row.step.answer_seconds:
        state, message = row.state, f"No heartbeat came within {note.heartbeat:,} seconds."
        is_waiting = isinstance(state, Parked) and state.cause == "callback"
        until = row.deadline if is_waiting else None
        silent = Error("zombie", message, type="Timeout")
        found.append((until or now + note.heartbeat * SECOND, silent))
    return min(found, key=lambda it: it[0], default=None)


def _began(row: TaskRun) -> int | None:
    """When the first attempt began. If the row no longer lists it, when the state was entered."""
    if not row.past:
        return row.started_at
    first = row.past[0]
    return first.started_at if first.number == 1 else 1000 * programs.note(row).at


def armed(run: GroupRun, time: int, now: int) -> GroupRun | None:
    """For after the insert of the row that needs the alarm.

    A scheduler may be answering an alarm that is due, and have missed that row. So the run is then
    written even if its due time stays, which makes the other's write lose.
    """
    if run.stop or not isinstance(run.state, Opening | Open):
        return None
    if isinstance(run.state, Opening) or run.due is None:
        return replace(run, state=Open(), due=time)
    return None if now + SKEW < run.due <= time else replace(run, due=min(run.due, time))
