"""A Step Functions definition on the command line."""

import json
import textwrap
from pathlib import Path

DEFINITION = """
StartAt: Say
States:
  Say: {Type: Task, Resource: "${Arn}", TimeoutSeconds: 30, Next: Large?}
  Large?:
    Type: Choice
    Choices: [{Variable: $, NumericGreaterThan: 5, Next: Refuse}]
    Default: Done
  Refuse: {Type: Fail, Error: TooLarge}
  Done: {Type: Succeed}
"""
FLAGS = ("--substitute", "Arn=arn:aws:lambda:eu-west-1:1:function:f", "--bind", "functions.f=echo")


def test_a_definition_is_submitted_saved_and_traced(taskmill, dev):
    Path("say.yaml").write_text(DEFINITION)
    job = taskmill("submit", "say.yaml", *FLAGS, "--input", "3", "--wait", "--json").json()
    entered = [it["name"] for it in taskmill("trace", job["id"], "--json").json()]
    assert (job["result"], entered) == (3, ["Say", "Large?", "Done"])
    taskmill("workflows", "set", "say", "say.yaml", *FLAGS)
    failed = taskmill("submit", "--workflow", "say", "--input", "9", "--wait", code=1)
    assert "handler_error: TooLarge" in failed.output
    taskmill("workflows", "delete", "say")


def test_a_flag_that_does_not_fit_says_why(taskmill):
    Path("say.yaml").write_text(DEFINITION)
    missing = taskmill("submit", "say.yaml", "--substitute", "ARN=x", code=1)
    assert 'State "Say": ${Arn} has no value' in missing.output
    assert (
        "functions.NAME=TYPE" in taskmill("submit", "say.yaml", "--bind", "f=echo", code=2).output
    )
    assert "is none" in taskmill("submit", "--type", "echo", *FLAGS, code=2).output


def test_check_fills_and_binds_a_definition_in_a_job_a_workflow_and_a_schedule(taskmill):
    nested = "\n  machine:" + textwrap.indent(DEFINITION, "    ")
    Path("say.yaml").write_text(DEFINITION)
    Path("saved.yaml").write_text(f"job:{nested}")
    Path("nightly.yaml").write_text(f"cron: '@daily'\njob:{nested}")
    Path("plain.yaml").write_text("type: echo")
    files = ("say.yaml", "saved.yaml", "nightly.yaml", "plain.yaml")

    def refused(*flags):
        return [it["error"] for it in taskmill("check", *files, *flags, "--json", code=1).json()]

    assert taskmill("check", *files, *FLAGS).stdout.count(": ok") == 4
    assert taskmill("check", "--workflow", "say.yaml", *FLAGS).stdout == "say.yaml: ok\n"
    *definitions, plain = refused(*FLAGS[:3], "functions.f=eho")
    assert ["eho" in it for it in definitions] == [True] * 3 and plain is None
    *definitions, plain = refused("--substitute", "ARN=x")
    assert ["${Arn} has no value" in it for it in definitions] == [True] * 3 and plain is None
    assert "is none" in taskmill("check", "plain.yaml", *FLAGS, code=2).output


def test_check_binds_one_of_several_definitions_and_knows_a_bound_version(taskmill):
    start = {
        "Type": "Task",
        "Resource": "arn:aws:states:::states:startExecution.sync:2",
        "End": True,
    }
    start["Parameters"] = {"StateMachineArn": "arn:aws:states:eu-west-1:1:stateMachine:m"}
    calling, passing = (
        {"machine": {"StartAt": "A", "States": {"A": it}}}
        for it in (start, {"Type": "Pass", "End": True})
    )
    Path("two.json").write_text(json.dumps({"steps": {"a": calling, "b": passing}}))
    Path("inner.yaml").write_text("job: {type: echo}")
    command = ("check", "two.json", "inner.yaml", "--bind", "machines.m=inner@3")
    assert "two.json: it has several machines" in taskmill(*command, code=1).stdout
    assert taskmill(*command, "--step", "a").stdout.count(": ok") == 2
