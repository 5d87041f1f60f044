"""The routes of the stack's health, its dashboard and its description, and for task tokens."""

from taskmill.api import parameters, replies
from taskmill.api.parameters import Parameter
from taskmill.api.routes.route import (
    AWS_JSON,
    Returns,
    Route,
)

UNCHANGED = Returns("The copy named by `If-None-Match` is current.")

ROUTES = [
    Route(
        "GET /v1/status",
        "read",
        "gateway.status.get",
        "getStatus",
        "Read the stack's health",
        {200: Returns("Its timers, and its oldest due task.", replies.Health)},
    ),
    Route(
        "GET /healthz",
        None,
        "gateway.status.healthz",
        "checkAlive",
        "Check that the gateway answers",
        {200: Returns("It does.", replies.Alive)},
    ),
    Route(
        "GET /openapi.json",
        None,
        "gateway.site.description",
        "getDescription",
        "Read this description",
        {200: Returns("OpenAPI 3.1.", dict), 304: UNCHANGED},
    ),
    Route(
        "GET /",
        None,
        "gateway.site.page",
        "getDashboard",
        "Open the dashboard",
        {200: Returns("Its page.", str, ["text/html"]), 304: UNCHANGED},
    ),
    Route(
        "POST /",
        None,
        "gateway.task_tokens.post",
        "answerTaskToken",
        "SendTaskSuccess, SendTaskFailure or SendTaskHeartbeat, for an AWS SDK",
        {
            200: Returns("It was heard.", dict, [AWS_JSON]),
            400: Returns("An error of Step Functions' API, named in `__type`.", dict, [AWS_JSON]),
        },
        [Parameter("X-Amz-Target", "The action.", place="header", keyword="target")],
    ),
    Route(
        "GET /static/{name}",
        None,
        "gateway.site.static",
        "getDashboardFile",
        "Read one of the dashboard's files",
        {
            200: Returns("The file.", str, ["text/css", "text/javascript", "image/svg+xml"]),
            304: UNCHANGED,
        },
        [parameters.path("name", "The file's name.")],
    ),
]
