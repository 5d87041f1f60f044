"""The routes that read tasks, and those that answer them: callbacks and events."""

from taskmill.api import parameters, replies
from taskmill.api.parameters import Parameter
from taskmill.api.routes.route import (
    BARE,
    MENDED,
    ONLY_NAMESPACE,
    TASK,
    Body,
    Returns,
    Route,
)

OUTCOME = Body("CallbackDocument", {"result": {"approved": True}})
OVER = Returns("That attempt is over, or yet to start.", replies.ProblemDetails)

ROUTES = [
    Route(
        "GET /v1/tasks",
        "read",
        "gateway.running.list_running",
        "listRunningTasks",
        "List the tasks in PROGRESS, of all jobs",
        {200: Returns("A page of tasks, in no order.", replies.TaskPage)},
        [Parameter("type", "Only those of this type."), ONLY_NAMESPACE, *parameters.paging(100)],
    ),
    Route(
        "GET /v1/failures",
        "read",
        "gateway.failures.list_failures",
        "listFailures",
        "List the failed tasks of all jobs, tolerated ones too",
        {200: Returns("A page of tasks, newest first.", replies.TaskPage)},
        [
            Parameter("type", "Only those of this type."),
            parameters.time("since", "Only those that failed at this time or later."),
            MENDED,
            ONLY_NAMESPACE,
            *parameters.paging(100),
        ],
    ),
    Route(
        "GET /v1/tasks/{id}",
        "read",
        "gateway.tasks.get",
        "getTask",
        "Read a task, with its input and attempts",
        {200: Returns("The task.", replies.TaskDetail)},
        [TASK],
    ),
    Route(
        "GET /v1/tasks/{id}/input",
        "read",
        "gateway.tasks.get_input",
        "getInput",
        "Read a task's input",
        BARE,
        [TASK],
    ),
    Route(
        "GET /v1/tasks/{id}/result",
        "read",
        "gateway.tasks.get_result",
        "getResult",
        "Read a task's result",
        BARE | {409: Returns("The task has not succeeded.", replies.ProblemDetails)},
        [TASK],
    ),
    Route(
        "POST /v1/tasks/{id}/resolve",
        "write",
        "gateway.callbacks.resolve",
        "resolveTask",
        "End or prolong a task's current attempt",
        {200: Returns("The task.", replies.TaskSummary), 409: OVER},
        [TASK],
        OUTCOME,
    ),
    Route(
        "POST /v1/callbacks/{token}",
        None,
        "gateway.callbacks.post",
        "callBack",
        "End or prolong the attempt that a token belongs to",
        {200: Returns("It was heard.", replies.Receipt), 409: OVER},
        [parameters.path("token", "The end of the attempt's callback URL.")],
        OUTCOME,
    ),
    Route(
        "POST /v1/events",
        "write",
        "generator.sending.post",
        "sendEvent",
        "Send an event to the tasks that wait for its key, now or later",
        {
            200: Returns("It was already sent, with the same data.", replies.Event),
            201: Returns("It is kept for as long as a job is.", replies.Event),
            409: Returns("It was already sent, with other data.", replies.ProblemDetails),
        },
        body=Body("SendDocument", {"key": "paid-17", "data": {"amount": 25}}),
        strict=True,
    ),
    Route(
        "DELETE /v1/events/{key}",
        "write",
        "gateway.events.delete",
        "deleteEvent",
        "Delete an event, so that later tasks wait for its key again",
        {204: Returns("It is gone. Tasks that were waiting when it was sent have it.")},
        [
            parameters.path("key", "The event's key."),
            parameters.namespace("The event's namespace, by default the key's own."),
        ],
        strict=True,
    ),
]
