"""The cases recorded on AWS, and real definitions, as jobs."""

import json

from taskmill import states
from taskmill.client import ApiError
from taskmill.testing import run_job
from taskmill.values.equality import same
from tests.support import data


def rows(name):
    with (data.folder("states") / name).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def function(does):
    def call(task):
        if does["does"] == "raise":
            raise type(does["errorType"], (Exception,), {})(does["errorMessage"])
        return does.get("value", task.input)

    return call


def run(case):
    """The job once it has ended, or None if it is refused."""
    handlers = {name: function(does) for name, does in case.get("lambdas", {}).items()}
    job = {"machine": case["definition"], "input": case["input"]}
    if handlers:
        job["bind"] = {"functions": {name: name for name in handlers}}
    try:
        return run_job(job, handlers)
    except ApiError as refusal:
        assert refusal.status == 422, refusal
        return None


def seen(job):
    if job is None:
        return {"status": "INVALID"}
    entered = {"entered": [it.name for it in job.trace()]}
    if job.status == "SUCCESS":
        return entered | {"status": "SUCCEEDED", "output": job.result}
    cause = job.error.message or None
    return entered | {"status": "FAILED", "error": job.error.type, "cause": cause}


def agrees(case, got):
    expected = case["expect"] | {key: case[key] for key in case.keys() & {"entered"}}
    got = states.values.decode(json.dumps(got))
    return all(key in got and same(got[key], it) for key, it in expected.items())
