"""Gives the end of whatever carried out a Call the names and shapes that AWS would give it.

The answer that comes with a task token needs none of this: it is the outcome as it is.
Each `arn` is the state's Resource.
"""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from taskmill.states import resources, values
from taskmill.states.calls import Carrier
from taskmill.states.effects import Execution, Failed, Outcome, Succeeded
from taskmill.states.errors import HEARTBEAT_TIMEOUT, TASK_FAILED, TIMEOUT

_WRAPPED = {"athena": "QueryExecution", "codebuild": "Build"}
"""The key under which `.sync` gives a job's description, for the services that have one."""


def succeeded(arn: str, carrier: Carrier, result: Any) -> Outcome:
    """`result` is the task's. That of an awaited job is the description of that one job."""
    resource = resources.classify(arn)
    if carrier == "type":
        return Succeeded(result)
    if carrier == "function":
        result = {"ExecutedVersion": "$LATEST", "Payload": result, "StatusCode": 200}
    elif carrier == "event":
        result = {"Payload": "", "StatusCode": 202}
    if resource.kind == "function":
        return Succeeded(result.get("Payload"))
    if resource.kind == "sdk":
        is_run = resource.invokes and result.get("StatusCode") == 200
        return Succeeded(
            result | {"Payload": values.to_text(result["Payload"])} if is_run else result
        )
    if resource.awaits:
        return Succeeded(_job(resource, result))
    if resource.service == "events" and result.get("FailedEntryCount"):
        return Failed("EventBridge.FailedEntry", values.to_text(result))
    if resource.action == "invokeModel":
        result = _parsed(result, "Body")
    return Succeeded(_with_metadata(result))


def failed(
    arn: str,
    carrier: Carrier,
    how: Literal["raised", "died", "timeout", "silence"],
    type: str | None = None,
    message: str = "",
    description: Any = None,
) -> Failed:
    """`silence` is a missed heartbeat, and `description` is a failed job's, or a Lambda's reply."""
    resource = resources.classify(arn)
    if how in ("timeout", "silence"):
        return Failed(TIMEOUT if how == "timeout" else HEARTBEAT_TIMEOUT, message or None)
    is_aws = carrier == "aws"
    is_function = resource.invokes if is_aws else carrier != "type"
    if is_function and (how == "died" or type is None):
        return Failed("Lambda.Unknown", message)
    if is_function and not (is_aws and str(type).startswith("Lambda.")):
        thrown = description if is_aws else None
        return Failed(type, values.to_text(thrown or {"errorMessage": message, "errorType": type}))
    if is_aws and type == "JobFailed":
        cause = message if description is None else values.to_text(_job(resource, description))
        return Failed(TASK_FAILED, cause)
    return Failed(type if how == "raised" and type else TASK_FAILED, message)


def nested(arn: str, child: Execution, end: Outcome | None, now: int) -> Outcome:
    """Of a bound workflow. `end` is None if it is not awaited, and has just been started."""
    resource = resources.classify(arn)
    date = values.timestamp if resource.kind == "sdk" else int
    described: dict[str, Any] = {"ExecutionArn": child.id, "StartDate": date(child.started_at)}
    if end is None:
        return Succeeded(described if resource.kind == "sdk" else _with_metadata(described))
    described |= {
        "Input": values.to_text(child.input),
        "InputDetails": {"Included": True},
        "Name": child.name,
        "StateMachineArn": child.machine_id,
        "StopDate": date(now),
    }
    if isinstance(end, Succeeded):
        output = {"Output": values.to_text(end.output), "OutputDetails": {"Included": True}}
        return Succeeded(_job(resource, described | output | {"Status": "SUCCEEDED"}))
    reasons = {name: it for name, it in (("Error", end.error), ("Cause", end.cause)) if it}
    described |= reasons | {"Status": "FAILED"}
    if not resource.awaits:
        return Succeeded(described)
    return Failed(TASK_FAILED, values.to_text(described))


class Listed(NamedTuple):
    execution: Execution
    status: str = "RUNNING"
    stopped_at: int | None = None


def executions(newest_first: Iterable[Listed], token: str | None = None) -> Succeeded:
    found = [
        {
            "ExecutionArn": it.id,
            "Name": it.name,
            "StartDate": values.timestamp(it.started_at),
            "StateMachineArn": it.machine_id,
            "Status": status,
        }
        | ({"StopDate": values.timestamp(stopped_at)} if stopped_at else {})
        for it, status, stopped_at in newest_first
    ]
    return Succeeded({"Executions": found} | ({"NextToken": token} if token else {}))


def _job(resource: resources.Resource, description: Any) -> Any:
    if resource.pattern == "sync:2":
        return _parsed(_parsed(description, "Input"), "Output")
    if resource.service in _WRAPPED:
        return {_WRAPPED[resource.service]: description}
    return description


def _parsed(result: dict[str, Any], key: str) -> dict[str, Any]:
    try:
        return result | {key: values.decode(result[key])}
    except (KeyError, TypeError, ValueError):
        return result


def _with_metadata(result: dict[str, Any]) -> dict[str, Any]:
    return result | {"SdkHttpMetadata": {"HttpStatusCode": result.get("StatusCode", 200)}}
