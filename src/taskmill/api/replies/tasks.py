"""A job's steps and tasks, and what answers a task."""

from typing import Annotated, Any

from taskmill.api.replies.common import (
    Counts,
    Cursor,
    Error,
    History,
    JobUndo,
    ResultUrl,
    Status,
    Time,
    so_far,
)
from taskmill.api.view import ABSENT, View, view
from taskmill.model.steps import When

WAITS = "dependency time schedule backoff batch concurrency key rate paused start callback children"
WAITS += " event lock debounce poll on_stop"

PassedOver = Annotated[bool, "It was skipped by a condition, or is optional and failed."]
Kept = Annotated[bool, "Its outcome is that of the job that this one retries: it is not run."]
StepType = Annotated[str | None, "Null for a nested graph."]
Index = Annotated[
    int | None, "Its place in a batch, or its round in a loop. An undo has its task's."
]
TaskValue = Annotated[Any, "Null until the task has succeeded. Absent if `result_url` is there."]
InputUrl = Annotated[str, "Stands in for a large input. It needs the key too."]
Wait = Annotated[str, so_far(*WAITS.split())]
ChildId = Annotated[str | None, "The child job that it runs."]


@view("Step")
class Step(View):
    name: str
    type: StepType
    after: list[str]
    when: When
    batch: bool
    graph: bool
    loop: bool
    machine: Annotated[bool, "It runs a Step Functions definition, whose tasks are its rounds."]
    task_id: Annotated[str | None, "Null for a batch, and for a loop until it has ended."]
    current_task_id: Annotated[
        str | None, "Of a batch or a loop under way: its first open item, or its latest round."
    ]
    child_id: ChildId
    passed_over: PassedOver
    kept: Kept
    undo: Annotated[JobUndo | None, "How the undos of its own tasks stand."]
    waiting_for: Annotated[Wait | None, "Why its task, or its current task, waits."]
    status: Status
    counts: Counts
    error: Error | None
    started_at: Time | None
    finished_at: Time | None


@view("StepPage")
class StepPage(View):
    steps: list[Step]
    cursor: Cursor


@view("TaskUndo")
class TaskUndo(View):
    task_id: Annotated[str, "Of the undo itself, with its input and attempts."]
    status: Status
    error: Error | None


@view("Task")
class TaskSummary(View):
    id: str
    job_id: str
    step: str
    index: Index
    type: StepType
    status: Status
    attempt: Annotated[int, "0 before the first."]
    concurrency_key: str | None
    result: TaskValue = ABSENT
    result_url: ResultUrl = ABSENT
    error: Error | None
    passed_over: PassedOver
    kept: Kept
    child_id: ChildId
    handle: Annotated[
        Any,
        "What its handler has stored, or null. For `aws`, it has the job's `id` and its console's "
        "`url`. Lists leave out a large one.",
    ] = ABSENT
    undo: TaskUndo | None
    mended_by: Annotated[
        str | None, "Only in the list of failures: the retry in which it has since succeeded."
    ] = ABSENT
    waiting_for: Wait | None
    event_key: Annotated[str | None, "While it waits for an event: that event's key."]
    not_before: Annotated[Time | None, "The earliest time of its next attempt."]
    started_at: Time | None
    deadline_at: Annotated[Time | None, "When it times out, if nothing is heard."]
    finished_at: Time | None
    updated_at: Time


@view("TaskPage")
class TaskPage(View):
    tasks: list[TaskSummary]
    cursor: Cursor


@view("TaskResult")
class TaskResult(View):
    id: str
    step: str
    index: Index
    status: Status
    result: TaskValue = ABSENT
    result_url: ResultUrl = ABSENT
    error: Error | None
    child_id: Annotated[str, "The child job that it runs. Absent if none."] = ABSENT
    passed_over: Annotated[bool, "As a task's. Absent unless it is true."] = ABSENT
    undo: TaskUndo = ABSENT
    input: Annotated[Any, "If `inputs` asks for it, and `input_url` is not there."] = ABSENT
    input_url: InputUrl = ABSENT


@view("ResultPage")
class ResultPage(View):
    results: list[TaskResult]
    cursor: Cursor
    later_cursors: Annotated[list[str], "About a page apart, to read several pages at once."]


@view("Attempt")
class Attempt(View):
    attempt: int
    started_at: Time | None
    finished_at: Time | None
    request_id: Annotated[str | None, "Lambda's, for finding its log."]
    error: Error | None
    traceback: str | None
    details: Annotated[Any, "What another system said of the error, as JSON. Otherwise null."]
    log: Annotated[
        str | None, "The end of what a failed attempt printed and logged. Null for a `read` key."
    ]


@view("TaskDetail")
class TaskDetail(TaskSummary):
    input: Annotated[Any, "Absent if `input_url` is there."] = ABSENT
    input_url: InputUrl = ABSENT
    attempts: list[Attempt]
    history: History


@view("Receipt")
class Receipt(View):
    id: str
    status: Status


@view("Event")
class Event(View):
    key: str
    namespace: str | None
    sent_at: Time


@view("Link")
class Link(View):
    url: str
