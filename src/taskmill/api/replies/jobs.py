"""A job, the plan of one, and the states that its definitions have entered."""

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


@view("Parent")
class Parent(View):
    job_id: str
    task_id: str


@view("Job")
class Job(View):
    id: str
    status: Status
    namespace: str | None
    name: str | None
    type: Annotated[str | None, "Of a job of one step."]
    workflow: Annotated[str | None, "NAME@VERSION, if its document is a saved one."]
    labels: dict[str, str]
    fair_key: Annotated[str | None, "Null for the default, which is its top-level job."]
    created_at: Time
    run_at: Time | None
    deadline_at: Annotated[Time | None, "The end of its `deadline_seconds`, once they count."]
    scheduled_for: Annotated[Time | None, "The time of its schedule's firing."]
    finished_at: Time | None
    retry_of: str | None
    retried_as: Annotated[str | None, "The job that retries this one."]
    mended_by: Annotated[str | None, "The retry, however much later, that has made it good."]
    can_retry: Annotated[bool, "A retry with no `from` would make a new job."]
    rerun_from: Annotated[list[str], "Of a retry: the `from` that it was asked with."]
    cancel_requested: bool
    paused: Annotated[bool, "None of its tasks begins. A child is paused with its top-level job."]
    waiting_for: Annotated[
        Annotated[str, so_far("time", "debounce", "lock", "schedule", "undo")] | None,
        "What keeps the whole job from starting.",
    ]
    lock: str | None
    lock_held_by: Annotated[str | None, "While it waits for a lock or its schedule: that job."]
    debounce_key: str | None
    replaced_by: Annotated[str | None, "The newer job with its debounce key that has cancelled it."]
    history: History
    steps: int
    counts: Counts
    parent: Annotated[Parent | None, "Of a child job."]
    error: Annotated[Error | None, "That of its first failed step, or why it was stopped."]
    undo: Annotated[
        JobUndo | None, "Its own or, until a retry can go on, the earlier job's that it repeats."
    ]
    skips_undo: Annotated[bool, 'It has undos, and was cancelled or retried with `"undo": false`.']
    undoes: Annotated[str | None, "Of a job that runs undos: the job whose tasks it undoes."]
    result: Annotated[
        Any, "Of a job that succeeded and is one task, a child, or gives `result`. Otherwise null."
    ] = ABSENT
    result_url: ResultUrl = ABSENT
    warnings: Annotated[list[str], "Only in the reply to a retry: what may surprise."] = ABSENT


@view("JobPage")
class JobPage(View):
    jobs: list[Job]
    cursor: Cursor


@view("Plan")
class Plan(View):
    steps: int
    tasks: int
    edges: int
    depth: int
    children: Annotated[
        int, "The child jobs that are known before anything runs, however deep. Absent if none."
    ] = ABSENT
    tasks_in_all: Annotated[int, "With the tasks of those children. Absent if none."] = ABSENT


@view("Upload")
class Upload(View):
    id: str
    url: Annotated[str, "PUT JSON Lines here, with no key."]
    expires_at: Time


@view("EnteredState")
class EnteredState(View):
    name: str
    at: Time
    task_id: Annotated[str | None, "Null for a state that only computes, such as a Choice."]
    step: Annotated[str, "The step whose machine entered it."]


@view("Trace")
class Trace(View):
    states: list[EnteredState]
    cursor: Cursor


@view("Definition")
class Definition(View):
    machine: Annotated[Any, "In Amazon States Language. A branch gives the whole that it is of."]
