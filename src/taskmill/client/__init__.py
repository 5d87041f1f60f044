"""The HTTP API from Python: `Client`, what it returns and what it raises."""

from taskmill.api.replies import (
    Attempt,
    Counts,
    Error,
    Health,
    Plan,
    Schedule,
    Step,
    TaskType,
    Workflow,
)
from taskmill.client.api import Client
from taskmill.client.errors import (
    ApiError,
    Conflict,
    Invalid,
    JobFailed,
    NotFound,
    Unauthorized,
    Unavailable,
)
from taskmill.client.reading import Job, TaskRecord, TaskResult

__all__ = [
    "ApiError",
    "Attempt",
    "Client",
    "Conflict",
    "Counts",
    "Error",
    "Health",
    "Invalid",
    "Job",
    "JobFailed",
    "NotFound",
    "Plan",
    "Schedule",
    "Step",
    "TaskRecord",
    "TaskResult",
    "TaskType",
    "Unauthorized",
    "Unavailable",
    "Workflow",
]
