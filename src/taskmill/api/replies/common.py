"""The parts that replies of several subjects have."""

from typing import Annotated, Any, Literal, get_args

from taskmill.api.view import ABSENT, Schema, View, view
from taskmill.model.base import Code


def so_far(*values: str) -> Schema:
    """Not an enum: a generated client must accept the values that later versions add."""
    return Schema({"type": "string", "examples": list(values)})


ACTIONS = "submit cancel pause resume retry answer create change run backfill"

Status = Literal["INIT", "PROGRESS", "SUCCESS", "FAILURE", "CANCELLED", "SKIPPED"]
Time = Annotated[str, Schema({"type": "string", "format": "date-time"})]
ResultUrl = Annotated[str, "Stands in for a large result. It needs the key too."]
Cursor = Annotated[str | None, "Null on the last page."]


@view("Counts")
class Counts(View):
    total: int
    open: int
    succeeded: int
    failed: int
    cancelled: int
    skipped: int


@view("Error")
class Error(View):
    code: Annotated[str, so_far(*get_args(Code))]
    message: str
    type: Annotated[str | None, "The exception's class, `Timeout`, or an answer's own type."]


@view("Act")
class Act(View):
    at: Time
    action: Annotated[str, so_far(*ACTIONS.split())]
    by: Annotated[str | None, "The name of the key. Null if none was used."]
    reason: str | None
    changes: Annotated[Any, "Of a change of settings: what was given."] = ABSENT


History = Annotated[
    list[Act], "Who did what, oldest first. A long one keeps its start and its end."
]


@view("JobUndo")
class JobUndo(View):
    job_id: Annotated[str, "Of the job that runs the undos. Lists leave it out."]
    status: Status
    error: Error | None


@view("Problem")
class ProblemDetails(View):
    type: str
    title: str
    status: int
    detail: str
