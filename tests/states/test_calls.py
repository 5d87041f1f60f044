"""A Task's resource as an `aws` task or as something bound, and the way back."""

import json

import botocore.session
import pytest

from functions.handlers.aws import casing
from taskmill import states
from taskmill.states import answers, calls
from tests.states.driver import chain

RUN = states.Execution("run", "machine", {}, 0)
CHILD = "arn:aws:states:us-east-1:1:stateMachine:child"


def routed(resource, parameters, **bind):
    arn = resource if resource.startswith("arn:") else f"arn:aws:states:::{resource}"
    task = {"Type": "Task", "Resource": arn, "Parameters": parameters}
    machine, call = (
        states.parse(chain(task), states.Bind(**bind)),
        states.Call("s0", arn, parameters),
    )
    return call, calls.route(call, machine.bind, RUN)


@pytest.mark.parametrize(
    ("resource", "service", "action", "more"),
    [
        ("aws-sdk:s3:listObjectsV2", "s3", "ListObjectsV2", {"dialect": "sdk"}),
        ("aws-sdk:eventbridge:putRule", "events", "PutRule", {"dialect": "sdk"}),
        ("aws-sdk:sfn:listExecutions", "stepfunctions", "ListExecutions", {"dialect": "sdk"}),
        ("dynamodb:getItem", "dynamodb", "GetItem", {}),
        ("sqs:sendMessage.waitForTaskToken", "sqs", "SendMessage", {}),
        ("batch:submitJob.sync", "batch", "SubmitJob", {"wait": True}),
        ("states:startExecution.sync:2", "stepfunctions", "StartExecution", {"wait": True}),
    ],
)
def test_a_resource_becomes_an_aws_task(resource, service, action, more):
    expected = {
        "service": service,
        "action": action,
        "parameters": {"A": 1},
        "dialect": "optimized",
    }
    assert routed(resource, {"A": 1})[1].input == expected | more


def test_a_function_is_bound_by_the_name_in_its_arn_and_keeps_aws_shapes():
    arn = "arn:aws:lambda:us-east-1:1:function:f:$LATEST"
    call, route = routed(
        "lambda:invoke", {"FunctionName": arn, "Payload": [1]}, functions={"f": "t"}
    )
    assert (route.task_type, route.input) == ("t", [1])
    assert answers.succeeded(call.resource, route.carrier, 2).output["Payload"] == 2
    failed = answers.failed(call.resource, route.carrier, "raised", "ValueError", "bad")
    assert (failed.error, json.loads(failed.cause)["errorMessage"]) == ("ValueError", "bad")
    _, route = routed(arn, {}, functions={"f": "t"})
    assert answers.succeeded(arn, route.carrier, 2).output == 2


def test_any_state_can_be_bound_and_a_misspelt_binding_is_refused():
    call, route = routed("http:invoke", {"A": 1}, states={"s0": "t"})
    assert (route.input, answers.succeeded(call.resource, route.carrier, 2).output) == ({"A": 1}, 2)
    with pytest.raises(states.InvalidMachine, match='Did you mean "charge"'):
        routed("lambda:invoke", {"FunctionName": "charge"}, functions={"chrage": "t"})


def test_a_nested_execution_is_a_child_job():
    parameters, child = {"StateMachineArn": CHILD, "Input": '{"a": 1}'}, RUN
    for pattern, output in (("sync", "[1]"), ("sync:2", [1])):
        call, route = routed(
            f"states:startExecution.{pattern}", parameters, machines={"child": "w"}
        )
        assert route == calls.BoundWorkflow("w", {"a": 1}, None, True)
        assert (
            answers.nested(call.resource, child, states.Succeeded([1]), 5).output["Output"]
            == output
        )
    failed = answers.nested(call.resource, child, states.Failed("E", "C"), 5)
    assert (failed.error, json.loads(failed.cause)["Error"]) == ("States.TaskFailed", "E")


def test_a_machine_lists_its_own_executions_and_answers_tokens():
    asked = {"StateMachineArn": RUN.machine_id, "StatusFilter": "RUNNING"}
    _, route = routed("aws-sdk:sfn:listExecutions", asked)
    assert route.status == "RUNNING"
    listed = answers.executions([answers.Listed(RUN)])
    assert [it["ExecutionArn"] for it in listed.output["Executions"]] == [RUN.id]
    _, route = routed("aws-sdk:sfn:sendTaskSuccess", {"TaskToken": "t", "Output": "[1]"})
    assert (route.token, route.answer) == ("t", states.Succeeded([1]))


def test_optimized_integrations_keep_their_own_failures():
    job = "arn:aws:states:::batch:submitJob.sync"
    failed = answers.failed(job, "aws", "raised", "JobFailed", "", {"Status": "FAILED"})
    assert failed == states.Failed("States.TaskFailed", '{"Status":"FAILED"}')
    events = answers.succeeded("arn:aws:states:::events:putEvents", "aws", {"FailedEntryCount": 1})
    assert events.error == "EventBridge.FailedEntry"
    athena = "arn:aws:states:::athena:startQueryExecution.sync"
    query = answers.succeeded(athena, "aws", {"Query": "q"})
    assert query.output == {"QueryExecution": {"Query": "q"}}


@pytest.fixture(scope="module")
def session():
    return botocore.session.Session()


def test_names_follow_the_model_and_leave_the_keys_of_maps_alone(session):
    assert casing.native_name("redshiftdata", session.get_available_services()) == "redshift-data"
    batch = session.get_service_model("batch")
    given = {"Parameters": {"Key": "v"}, "ContainerOverrides": {"Environment": [{"Name": "A"}]}}
    assert casing.parameters(
        given | {"Typo": 1}, batch.operation_model("SubmitJob").input_shape
    ) == {
        "parameters": {"Key": "v"},
        "containerOverrides": {"environment": [{"name": "A"}]},
        "Typo": 1,
    }
    shape = session.get_service_model("rds").operation_model("DescribeDBInstances").output_shape
    reply = {"DBInstances": [{"MultiAZ": True, "InstanceCreateTime": "1970-01-01T00:00:01+00:00"}]}
    assert casing.result(reply, shape, "sdk") == {
        "DbInstances": [{"MultiAZ": True, "InstanceCreateTime": "1970-01-01T00:00:01Z"}]
    }
    assert casing.result(reply, shape, "optimized")["DBInstances"][0]["InstanceCreateTime"] == 1000


@pytest.mark.parametrize(
    ("service", "code", "dialect", "expected"),
    [
        ("s3", "BucketAlreadyExists", "sdk", "S3.BucketAlreadyExistsException"),
        ("ec2", "InvalidInstanceID.NotFound", "sdk", "Ec2.Ec2Exception"),
        ("dynamodb", "ResourceNotFoundException", "sdk", "DynamoDb.ResourceNotFoundException"),
        ("dynamodb", "ValidationException", "optimized", "DynamoDB.AmazonDynamoDBException"),
        ("stepfunctions", "TaskTimedOut", "sdk", "Sfn.TaskTimedOutException"),
        ("stepfunctions", "InvalidArn", "optimized", "StepFunctions.InvalidArnException"),
        ("lambda", None, "optimized", "Lambda.SdkClientException"),
    ],
)
def test_error_names(session, service, code, dialect, expected):
    assert casing.error_name(code, session.get_service_model(service), dialect) == expected
