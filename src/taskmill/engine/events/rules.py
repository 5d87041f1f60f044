"""Rules for an event, and for a task that waits for one."""

from msgspec.structs import replace

from taskmill.engine.runs import tasks
from taskmill.model.base import Error
from taskmill.model.events import Event
from taskmill.model.runs import TaskRun
from taskmill.model.states import Parked
from taskmill.problems import quoted
from taskmill.protocol import Payload
from taskmill.stack import SECOND, Moment, micros

TIMEOUT_SECONDS = 7 * 86_400


def is_kept(event: Event, now: int) -> bool:
    """DynamoDB deletes an expired row days late, so readers judge for themselves."""
    return now < (event.expires_at or 0) * SECOND


def wait(task: TaskRun, key: str, at: Moment) -> TaskRun:
    """No tick looks at the task again before its timeout."""
    seconds = (task.step.options and task.step.options.timeout_seconds) or TIMEOUT_SECONDS
    until = (task.started_at or at.now) + micros(seconds)
    return replace(task, state=Parked("event", until, seconds, key), due=until)


def receive(task: TaskRun, data: Payload, at: Moment) -> TaskRun | None:
    """It counts as one attempt, also if a pause has withdrawn its claim meanwhile."""
    return tasks.end(replace(task, attempt=1), None, at, data)


def time_out(task: TaskRun, at: Moment) -> TaskRun | None:
    if not isinstance(state := task.state, Parked):
        return None
    message = f"The event {quoted(state.key)} did not come within {state.seconds:g} seconds."
    return tasks.end(task, Error("timed_out", message, type="Timeout"), at)
