"""The reply or the error of a call that a Step Functions definition makes, in its names."""

from collections.abc import Callable
from typing import Any

import msgspec
from botocore import exceptions

from taskmill.sdk.errors import ForeignError
from taskmill.sdk.task import Deferred

from . import casing, models
from .calls import failure
from .request import Request

DESCRIBED = {
    "ecs": "Task",
    "batch": "JobDetail",
    "glue": "JobRun",
    "athena": "QueryExecution",
    "codebuild": "Build",
    "stepfunctions": "DescribeExecutionOutput",
}
"""The shape of an awaited job's description, in its service's model."""


def answered(request: Request, run: Callable[[], Any]) -> Any:
    assert request.dialect is not None
    dialect, model = request.dialect, models.service_model(request.service)
    shape = model.operation_model(request.action).output_shape
    if request.wait:
        shape = model.shape_for(DESCRIBED[request.service])
    try:
        reply = run()
    except ForeignError as error:
        said = msgspec.json.decode(error.details) or {}
        # A function's own error, and a job that failed, are not the service's errors.
        if "payload" in said:
            raise failure(error.type, str(error), said["payload"], permanent=True) from None
        if "description" in said:
            described = casing.result(
                said["description"], shape if error.type == "JobFailed" else None, dialect
            )
            raise failure("JobFailed", str(error), described, permanent=True) from None
        has_reply = "code" in said and not hasattr(exceptions, error.type)
        name = casing.error_name(error.type if has_reply else None, model, dialect)
        raise failure(name, said.get("message") or str(error), None, permanent=True) from None
    return reply if isinstance(reply, Deferred) else casing.result(reply, shape, dialect)
