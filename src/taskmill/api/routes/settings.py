"""The routes of what a stack keeps by name: types, schedules and workflows."""

from taskmill import bounds
from taskmill.api import parameters, replies
from taskmill.api.routes.route import (
    ECHO,
    ONLY_NAMESPACE,
    VERSION,
    Body,
    Returns,
    Route,
)

TYPE = parameters.path("name", "The type's name.", pattern=bounds.NAME_PATTERN)
SCHEDULE = parameters.path("name", "The schedule's name.", pattern=bounds.NAME_PATTERN)
IN_NAMESPACE = parameters.namespace("Its namespace, by default the key's own.")
WORKFLOW = parameters.path("name", "The workflow's name.", pattern=bounds.NAME_PATTERN)
RUNS = [
    parameters.time("from", "`next_runs` start after this time, by default now.", "start"),
    parameters.amount("count", "How many `next_runs` to give.", 5),
]
IF_MATCH = parameters.if_match('Only if this is its `etag`. With "0", only if it does not exist.')
CHANGED = Returns("`If-Match` names another `etag`.", replies.ProblemDetails)

ROUTES = [
    Route(
        "GET /v1/types",
        "read",
        "gateway.types.list_all",
        "listTypes",
        "List the types",
        {200: Returns("All of them.", replies.TypeList)},
    ),
    Route(
        "GET /v1/types/{name}",
        "read",
        "gateway.types.get",
        "getType",
        "Read a type",
        {200: Returns("The type.", replies.TaskType)},
        [TYPE],
    ),
    Route(
        "PATCH /v1/types/{name}",
        "admin",
        "gateway.types.patch",
        "updateType",
        "Change a type's live settings; null clears one",
        {200: Returns("The type.", replies.TaskType), 412: CHANGED},
        [TYPE, IF_MATCH],
        Body("TypeChangeDocument", {"max_concurrency": 10}),
        changes_stack=True,
    ),
    Route(
        "GET /v1/schedules",
        "read",
        "gateway.schedules.list_all",
        "listSchedules",
        "List the schedules, by name",
        {200: Returns("A page of schedules.", replies.SchedulePage)},
        [ONLY_NAMESPACE, *RUNS, *parameters.paging(100)],
    ),
    Route(
        "GET /v1/schedules/{name}",
        "read",
        "gateway.schedules.get",
        "getSchedule",
        "Read a schedule, with its next runs",
        {200: Returns("The schedule.", replies.Schedule)},
        [SCHEDULE, IN_NAMESPACE, *RUNS],
    ),
    Route(
        "PUT /v1/schedules/{name}",
        "admin",
        "generator.schedules.put",
        "putSchedule",
        "Create or replace a schedule",
        {200: Returns("The schedule.", replies.Schedule), 412: CHANGED},
        [SCHEDULE, IN_NAMESPACE, IF_MATCH],
        Body("ScheduleDocument", {"cron": "0 3 * * *", "timezone": "Europe/Paris", "job": ECHO}),
    ),
    Route(
        "PATCH /v1/schedules/{name}",
        "admin",
        "generator.schedules.patch",
        "updateSchedule",
        "Change what is given of a schedule",
        {200: Returns("The schedule.", replies.Schedule), 412: CHANGED},
        [SCHEDULE, IN_NAMESPACE, IF_MATCH],
        Body("ScheduleChangesDocument", {"paused": True}),
    ),
    Route(
        "POST /v1/schedules/{name}/run",
        "write",
        "generator.runs.post",
        "runSchedule",
        "Run a schedule now, or for each of its times from `from` up to but not at `until`",
        {
            200: Returns("A job for each time. One that had a job keeps it.", replies.ScheduleRuns),
            409: Returns("Too many runs wait for this schedule.", replies.ProblemDetails),
        },
        [
            SCHEDULE,
            IN_NAMESPACE,
            parameters.flag("dry_run", "Say which times would get a job, and make none."),
            parameters.idempotency_key("To run now: a repeat with the same key gets the same job."),
        ],
        Body(
            "RunDocument",
            {"from": "2026-01-01T00:00:00Z", "until": "2026-01-04T00:00:00Z"},
            required=False,
        ),
        strict=True,
    ),
    Route(
        "DELETE /v1/schedules/{name}",
        "admin",
        "gateway.schedules.delete",
        "deleteSchedule",
        "Delete a schedule, and cancel those of its jobs that wait for their turn",
        {204: Returns("It is gone.")},
        [SCHEDULE, IN_NAMESPACE],
    ),
    Route(
        "GET /v1/workflows",
        "read",
        "gateway.workflows.list_all",
        "listWorkflows",
        "List the workflows, by name",
        {200: Returns("A page of workflows.", replies.WorkflowPage)},
        [ONLY_NAMESPACE, *parameters.paging(100)],
    ),
    Route(
        "GET /v1/workflows/{name}",
        "read",
        "gateway.workflows.get",
        "getWorkflow",
        "Read a workflow's latest version, or an earlier one",
        {200: Returns("The version, whose number is also the `ETag`.", replies.Workflow)},
        [VERSION, IN_NAMESPACE],
    ),
    Route(
        "PUT /v1/workflows/{name}",
        "admin",
        "generator.workflows.put",
        "putWorkflow",
        "Save a job document as a workflow's next version",
        {
            200: Returns("The new version.", replies.Workflow),
            412: Returns("`If-Match` names another version.", replies.ProblemDetails),
        },
        [
            WORKFLOW,
            IN_NAMESPACE,
            parameters.if_match('Only if this is the latest version. With "0", if there is none.'),
        ],
        Body("WorkflowDocument", {"job": ECHO, "input_schema": {"type": "object"}}),
        strict=True,
    ),
    Route(
        "DELETE /v1/workflows/{name}",
        "admin",
        "gateway.workflows.delete",
        "deleteWorkflow",
        "Delete a workflow with all its versions. Its jobs go on",
        {204: Returns("It is gone.")},
        [WORKFLOW, IN_NAMESPACE],
        strict=True,
    ),
]
