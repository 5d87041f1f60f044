"""What carries out a Call: an `aws` task, or something of Taskmill's own."""

from collections.abc import Iterator
from typing import Any, Literal

from taskmill.protocol import Value
from taskmill.states import resources, values
from taskmill.states.effects import Call, Execution, Failed, Outcome, Succeeded
from taskmill.states.errors import RUNTIME
from taskmill.states.machine import Machine, Task
from taskmill.states.resources import Bind, Resource

_SERVICES = {
    "applicationdiscovery": "discovery",
    "cloudwatchevents": "events",
    "cloudwatchlogs": "logs",
    "cognitoidentityprovider": "cognito-idp",
    "costandusagereport": "cur",
    "costexplorer": "ce",
    "databasemigration": "dms",
    "directory": "ds",
    "elasticloadbalancing": "elb",
    "elasticloadbalancingv2": "elbv2",
    "elasticsearch": "es",
    "eventbridge": "events",
    "iotdataplane": "iot-data",
    "iotjobsdataplane": "iot-jobs-data",
    "lexmodelbuilding": "lex-models",
    "lexmodelsv2": "lexv2-models",
    "lexruntimev2": "lexv2-runtime",
    "marketplacemetering": "meteringmarketplace",
    "migrationhub": "mgh",
    "serverlessapplicationrepository": "serverlessrepo",
    "sfn": "stepfunctions",
    "states": "stepfunctions",
}
"""botocore's names, where they differ from Step Functions' by more than hyphens."""

_ABOUT_EXECUTIONS = ("listExecutions", "sendTaskSuccess", "sendTaskFailure", "sendTaskHeartbeat")
_STATUSES = (None, "RUNNING", "SUCCEEDED", "FAILED", "TIMED_OUT", "ABORTED", "PENDING_REDRIVE")


Carrier = Literal["aws", "type", "function", "event"]
"""What carries out a Task: the `aws` type, or a bound type. That stands for the whole state, for a
Lambda whose result is awaited, or for one that is only sent an event."""


class AwsTask(Value, frozen=True, tag="aws"):
    input: dict[str, Any]
    """With a `dialect`, which has the handler fetch one page and use Step Functions' names."""


class BoundTask(Value, frozen=True, tag="bound"):
    task_type: str
    input: Any
    carrier: Carrier = "type"


class BoundWorkflow(Value, frozen=True, tag="workflow"):
    workflow: str
    input: Any
    name: str | None
    awaited: bool


class OwnExecutions(Value, frozen=True, tag="executions"):
    """To be answered from the jobs of this machine, the one that asks included."""

    status: str | None
    most: int | None
    token: str | None = None


class TokenAnswer(Value, frozen=True, tag="answer"):
    """For the stack if the token is one of its own, and otherwise for AWS."""

    token: str
    answer: Outcome | None
    """None for a heartbeat."""
    otherwise: AwsTask


Route = AwsTask | BoundTask | BoundWorkflow | OwnExecutions | TokenAnswer


def route(call: Call, bind: Bind, execution: Execution) -> Route | Failed:
    """`Failed` is the call's outcome, where its parameters allow no call."""
    if call.state in bind.states:
        return BoundTask(bind.states[call.state], call.parameters)
    resource, given = resources.classify(call.resource), call.parameters
    named = resources.target(call.state, resource, given)
    if resource.kind == "function":
        if named.function in bind.functions:
            return BoundTask(bind.functions[named.function], given, "function")
        return _aws(resource, {"FunctionName": resource.arn, "Payload": values.to_text(given)})
    if not isinstance(given, dict):
        return Failed(RUNTIME, f"The parameters for {resource.arn} must be an object.")
    if resource.invokes:
        payload = _meant(given.get("Payload", {}))
        if named.function in bind.functions:
            carrier: Carrier = "event" if given.get("InvocationType") == "Event" else "function"
            return BoundTask(bind.functions[named.function], payload, carrier)
        return _aws(resource, given | {"Payload": values.to_text(payload)})
    if named.machine in bind.machines:
        awaited = resource.awaits or resource.action == "startSyncExecution"
        input = _meant(given.get("Input", {}))
        return BoundWorkflow(bind.machines[named.machine], input, given.get("Name"), awaited)
    if resource.service == "sfn":
        return _about_executions(resource, given, execution)
    return _aws(resource, given)


def _meant(value: Any) -> Any:
    """Where an API takes JSON as text, a text that is JSON stands for its value."""
    try:
        return values.decode(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _about_executions(resource: Resource, given: dict[str, Any], run: Execution) -> Route | Failed:
    action, token = resource.action, given.get("TaskToken")
    if action == "listExecutions" and given.get("StateMachineArn") == run.machine_id:
        status, most = given.get("StatusFilter"), given.get("MaxResults")
        page = given.get("NextToken")
        if status not in _STATUSES or not isinstance(page, str | None):
            return Failed(RUNTIME, "StatusFilter must be a status, and NextToken a text.")
        if not isinstance(most, int | None) or (most or 0) < 0:
            return Failed(RUNTIME, "MaxResults must be a whole number.")
        return OwnExecutions(status, most or None, page)
    task = _aws(resource, given)
    if not isinstance(token, str):
        return task
    if action == "sendTaskSuccess":
        return TokenAnswer(token, Succeeded(_meant(given.get("Output"))), task)
    if action == "sendTaskFailure":
        error, cause = (
            it if isinstance(it, str | None) else values.to_text(it)
            for it in (given.get("Error"), given.get("Cause"))
        )
        return TokenAnswer(token, Failed(error, cause), task)
    return TokenAnswer(token, None, task) if action == "sendTaskHeartbeat" else task


def foreseen(machine: Machine) -> Iterator[tuple[str, AwsTask]]:
    """The states that are sure to call AWS if they run, each with its call and null parameters.

    One that computes the name of its function or machine is judged only when it runs.
    """
    bind = machine.bind
    for name, state in machine.states.items():
        if not isinstance(work := state.work, Task) or name in bind.states:
            continue
        is_own = work.resource.service == "sfn" and work.resource.action in _ABOUT_EXECUTIONS
        bound = ((work.target.function, bind.functions), (work.target.machine, bind.machines))
        if not is_own and not any(it is None or it in group for it, group in bound):
            named = () if work.resource.kind == "function" else work.target.parameters
            yield name, _aws(work.resource, dict.fromkeys(named))


def _aws(resource: Resource, parameters: dict[str, Any]) -> AwsTask:
    is_model = resource.kind == "optimized" and resource.action == "invokeModel"
    service = "bedrock-runtime" if is_model else _SERVICES.get(resource.service, resource.service)
    input: dict[str, Any] = {
        "service": service,
        "action": resource.action[0].upper() + resource.action[1:],
        "parameters": parameters,
        "dialect": "sdk" if resource.kind == "sdk" else "optimized",
    }
    if region := resource.arn.split(":")[3]:
        input["region"] = region
    return AwsTask(input | {"wait": True} if resource.awaits else input)
