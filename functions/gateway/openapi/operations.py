"""Every route of the gateway and the generator."""

from taskmill.model import bounds

from .operation import operation, parameter, problem, returns
from .shapes import FLAG, NUMBER, TEXT, TIME, Schema, many, ref


def _amount(name: str, description: str, default: int) -> Schema:
    schema = {"type": "integer", "minimum": 1, "maximum": 1000, "default": default}
    return parameter(name, description, schema)


def _repeat(description: str) -> Schema:
    schema = TEXT | {"minLength": 1, "maxLength": 255}
    return parameter("Idempotency-Key", description, schema, "header")


def _paging(default: int) -> list[Schema]:
    cursor = parameter("cursor", "From the last page of the same list.")
    return [_amount("limit", "The most entries on the page.", default), cursor]


JOB = parameter("id", "The job's id.", place="path")
TASK = parameter("id", "The task's id.", place="path")
NAMED = TEXT | {"pattern": bounds.NAME_PATTERN}
TYPE = parameter("name", "The type's name.", NAMED, "path")
SCHEDULE = parameter("name", "The schedule's name.", NAMED, "path")
STATUS = parameter("status", "Only those with this status.", ref("Status"))
RUNS = [
    parameter("from", "`next_runs` start after this time, by default now.", TIME),
    _amount("count", "How many `next_runs` to give.", 5),
]

ECHO = {"type": "echo", "input": {"hello": "world"}}
OUTCOME = ("CallbackDocument", {"result": {"approved": True}})
OVER = problem("That attempt is over, or yet to start.")
UNCHANGED = returns("The copy named by `If-None-Match` is current.")
BARE = {
    200: returns("The value itself.", {}),
    307: returns("Over 4 MB: fetch it from `Location`, without the key.", ref("Link")),
}

JOBS = [
    operation(
        "POST /v1/jobs",
        "write",
        "submitJob",
        "Submit a task, a batch or a graph",
        {
            200: returns(
                "The job that already has this idempotency key, or a dry run's plan.",
                {"anyOf": [ref("Job"), ref("Plan")]},
            ),
            201: returns("The new job.", ref("Job")),
        },
        [
            parameter("dry_run", "Check the job and store nothing.", FLAG)
            | {"allowEmptyValue": False},
            _repeat("A repeat with the same key and the same JSON gets the same job."),
        ],
        ("JobDocument", ECHO),
    ),
    operation(
        "GET /v1/jobs",
        "read",
        "listJobs",
        "List jobs, newest first",
        {200: returns("A page of jobs.", ref("JobPage"))},
        [
            STATUS,
            parameter(
                "label", "`name:value`, or `name` for any value. All must match.", many(TEXT)
            ),
            *_paging(50),
        ],
    ),
    operation(
        "GET /v1/jobs/{id}",
        "read",
        "getJob",
        "Read a job, or wait for its end",
        {200: returns("The job, ended or not.", ref("Job"))},
        [
            JOB,
            parameter(
                "wait", "The most seconds to wait.", NUMBER | {"maximum": bounds.WAIT_SECONDS}
            ),
        ],
    ),
    operation(
        "GET /v1/jobs/{id}/steps",
        "read",
        "listSteps",
        "List a job's steps",
        {200: returns("A page of steps, in the document's order.", ref("StepPage"))},
        [JOB, *_paging(1000)],
    ),
    operation(
        "GET /v1/jobs/{id}/tasks",
        "read",
        "listTasks",
        "List a job's tasks, with their results",
        {200: returns("A page of tasks. A batch is in item order.", ref("TaskPage"))},
        [JOB, STATUS, parameter("step", "Only those of this step."), *_paging(100)],
    ),
    operation(
        "POST /v1/jobs/{id}/cancel",
        "write",
        "cancelJob",
        "Cancel a job's open tasks",
        {200: returns("The job. Code that is running is not stopped.", ref("Job"))},
        [JOB],
    ),
    operation(
        "POST /v1/jobs/{id}/retry",
        "write",
        "retryJob",
        "Rerun what did not succeed, as a new job",
        {
            200: returns("The job that already retries this one.", ref("Job")),
            201: returns("The new job.", ref("Job")),
            409: problem("The job is still open."),
        },
        [JOB],
    ),
    operation(
        "POST /v1/uploads",
        "write",
        "createUpload",
        "Get a place for the items of a large batch",
        {201: returns("Its `id` goes in a step's `items_upload`.", ref("Upload"))},
        [_repeat("A repeat with the same key gets the same `id`.")],
    ),
]

TASKS = [
    operation(
        "GET /v1/tasks",
        "read",
        "listRunningTasks",
        "List the tasks in PROGRESS, of all jobs",
        {200: returns("A page of tasks, in no order.", ref("TaskPage"))},
        [parameter("type", "Only those of this type."), *_paging(100)],
    ),
    operation(
        "GET /v1/tasks/{id}",
        "read",
        "getTask",
        "Read a task, with its input and attempts",
        {200: returns("The task.", ref("TaskDetail"))},
        [TASK],
    ),
    operation("GET /v1/tasks/{id}/input", "read", "getInput", "Read a task's input", BARE, [TASK]),
    operation(
        "GET /v1/tasks/{id}/result",
        "read",
        "getResult",
        "Read a task's result",
        BARE | {409: problem("The task has not succeeded.")},
        [TASK],
    ),
    operation(
        "POST /v1/tasks/{id}/resolve",
        "write",
        "resolveTask",
        "End or prolong a task's current attempt",
        {200: returns("The task.", ref("Task")), 409: OVER},
        [TASK],
        OUTCOME,
    ),
    operation(
        "POST /v1/callbacks/{token}",
        None,
        "callBack",
        "End or prolong the attempt that a token belongs to",
        {200: returns("It was heard.", ref("Receipt")), 409: OVER},
        [parameter("token", "The end of the attempt's callback URL.", place="path")],
        OUTCOME,
    ),
]

SETTINGS = [
    operation(
        "GET /v1/types",
        "read",
        "listTypes",
        "List the types",
        {200: returns("All of them.", ref("TypeList"))},
    ),
    operation(
        "GET /v1/types/{name}",
        "read",
        "getType",
        "Read a type",
        {200: returns("The type.", ref("Type"))},
        [TYPE],
    ),
    operation(
        "PATCH /v1/types/{name}",
        "admin",
        "updateType",
        "Change a type's live settings; null clears one",
        {200: returns("The type.", ref("Type"))},
        [TYPE],
        ("SettingsDocument", {"max_concurrency": 10}),
    ),
    operation(
        "GET /v1/schedules",
        "read",
        "listSchedules",
        "List the schedules, by name",
        {200: returns("A page of schedules.", ref("SchedulePage"))},
        [*RUNS, *_paging(100)],
    ),
    operation(
        "GET /v1/schedules/{name}",
        "read",
        "getSchedule",
        "Read a schedule, with its next runs",
        {200: returns("The schedule.", ref("Schedule"))},
        [SCHEDULE, *RUNS],
    ),
    operation(
        "PUT /v1/schedules/{name}",
        "admin",
        "putSchedule",
        "Create or replace a schedule",
        {200: returns("The schedule.", ref("Schedule"))},
        [SCHEDULE],
        ("ScheduleDocument", {"cron": "0 3 * * *", "timezone": "Europe/Paris", "job": ECHO}),
    ),
    operation(
        "DELETE /v1/schedules/{name}",
        "admin",
        "deleteSchedule",
        "Delete a schedule; its jobs stay",
        {204: returns("It is gone.")},
        [SCHEDULE],
    ),
]

STACK = [
    operation(
        "GET /v1/status",
        "read",
        "getStatus",
        "Read the stack's health",
        {200: returns("Its timers, and its oldest due task.", ref("Health"))},
    ),
    operation(
        "GET /healthz",
        None,
        "checkAlive",
        "Check that the gateway answers",
        {200: returns("It does.", ref("Alive"))},
    ),
    operation(
        "GET /openapi.json",
        None,
        "getDescription",
        "Read this description",
        {200: returns("OpenAPI 3.1.", {"type": "object"}), 304: UNCHANGED},
    ),
    operation(
        "GET /",
        None,
        "getDashboard",
        "Open the dashboard",
        {200: returns("Its page.", TEXT, "text/html"), 304: UNCHANGED},
    ),
    operation(
        "GET /static/{name}",
        None,
        "getDashboardFile",
        "Read one of the dashboard's files",
        {
            200: returns("The file.", TEXT, "text/css", "text/javascript", "image/svg+xml"),
            304: UNCHANGED,
        },
        [parameter("name", "The file's name.", place="path")],
    ),
]

ALL = JOBS + TASKS + SETTINGS + STACK
