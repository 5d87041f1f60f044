"""What a stack keeps by name: types, schedules and workflows."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from taskmill.api.replies.common import (
    Cursor,
    History,
    Time,
    so_far,
)
from taskmill.api.replies.jobs import Job
from taskmill.api.view import ABSENT, Schema, View, ref, view
from taskmill.model.schedules import SkipReason
from taskmill.model.types import Protocol
from taskmill.settings import SETTINGS

# Type checkers learn the settings of a `TaskType` from this base class.
if TYPE_CHECKING:
    from taskmill.settings import PolicyAsWritten
else:
    PolicyAsWritten = object


Etag = Annotated[str, "For `If-Match`. It changes with the settings, and is also the `ETag`."]

_SETTINGS = {name: it.type | None if it.nullable else it.type for name, it in SETTINGS.items()}


@view(None, also=_SETTINGS)
class SettingsLayer(View):
    """Only the settings that were given."""

    optional = frozenset(SETTINGS)


@view("Type", also=_SETTINGS)
class TaskType(View, PolicyAsWritten):  # type: ignore[misc]
    """The settings in force stand at the top; `defaults` and `live` say where they come from."""

    name: str
    protocol: Protocol
    input_schema: Annotated[Any, "A JSON Schema, or null."]
    defaults: Annotated[SettingsLayer, "Set by the handler or its registry entry."]
    live: Annotated[SettingsLayer, "Set with PATCH. These beat the defaults."]
    error: Annotated[str | None, "Why its registry entry could not be read."]
    etag: Etag
    history: History


@view("TypeList")
class TypeList(View):
    types: list[TaskType]


@view(None)
class Skips(View):
    reason: Annotated[str, so_far(*get_args(SkipReason))]
    count: int
    last_at: Annotated[Time, "The latest time that was skipped."]


@view("Schedule")
class Schedule(View):
    name: str
    namespace: str | None
    cron: str
    timezone: str
    job: Annotated[Any, Schema(ref("JobDocument"))]
    overlap: Literal["skip", "allow"]
    misfire: Literal["once", "skip"]
    paused: bool
    next_run_at: Time | None
    last_run_at: Time | None
    last_job_id: str | None
    last_error: str | None
    waiting_runs: Annotated[int, "Runs that were asked for, and wait for their turn."]
    skipped: Annotated[int, "How many firings have made no job."]
    skips: Annotated[list[Skips], "Those firings by their reason, the latest first."]
    etag: Etag
    history: History
    warnings: Annotated[list[str], "Where its cron may surprise, or why its job would be refused."]
    next_runs: Annotated[list[Time], "Only when it is read with GET."] = ABSENT


@view("SchedulePage")
class SchedulePage(View):
    schedules: list[Schedule]
    cursor: Cursor


@view("ScheduleRuns")
class ScheduleRuns(View):
    jobs: Annotated[list[Job], "Oldest time first. A dry run has only those that exist."]
    new_times: Annotated[list[Time], "The times that had no job before this request."]
    warnings: list[str]


@view("Workflow")
class Workflow(View):
    name: str
    namespace: str | None
    version: int
    latest_version: int
    saved_at: Time
    job: Annotated[Any, Schema(ref("JobDocument"))]
    input_schema: Annotated[Any, "A JSON Schema, or null."]
    history: History
    warnings: Annotated[list[str], "Why its job would now be refused."]


@view("WorkflowPage")
class WorkflowPage(View):
    workflows: Annotated[list[Workflow], "The latest version of each."]
    cursor: Cursor
