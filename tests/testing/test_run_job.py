import sys
from datetime import datetime, timedelta

import pytest

from taskmill import PermanentError, RetryLater, Task, handler
from taskmill.testing import jobs, run_job
from tests.client.servers import stub

__all__ = ["stub"]


@handler("square", rate_per_second=0.01, max_concurrency=1)
def square(task: Task[int]):
    return task.input**2


@handler("add")
def add(task: Task):
    return sum(task.results["square"])


GRAPH = {
    "steps": {
        "list": {"type": "echo", "input": [1, 2, 3]},
        "square": {"type": "square", "items_from": "list"},
        "add": {"type": "add", "after": ["square"]},
        "alert": {"type": "echo", "after": ["add"], "when": "failure"},
    }
}


def took(job):
    return datetime.fromisoformat(job.finished_at) - datetime.fromisoformat(job.created_at)


@pytest.mark.parametrize(
    "handlers", [[square, add], {"square": square, "add": add.function}, sys.modules[__name__]]
)
def test_a_graph_runs_under_its_limits(handlers):
    job = run_job(GRAPH, handlers=handlers)
    assert job["status"] == job.status == "SUCCESS"
    assert job.results == {"list": [1, 2, 3], "square": [1, 4, 9], "add": 14}
    assert job["errors"]["alert"]["code"] == "not_needed"
    assert [task.input for task in job.tasks("square")] == [1, 2, 3]
    assert timedelta(seconds=200) <= took(job) < timedelta(seconds=202)


def test_days_of_delay_backoff_and_postponement_are_skipped():
    def slow(task):
        if task.attempt == 1:
            raise ConnectionError("down")
        if task.attempt == 2:
            raise RetryLater(86_400)
        if task.attempt == 3:
            sys.exit(1)
        return "done"

    job = run_job({"type": "slow", "delay_seconds": 86_400}, {"slow": slow})
    assert job.result == "done"
    assert timedelta(days=2) < took(job) < timedelta(days=2, minutes=5)
    attempts = job.tasks()[0].attempts
    assert "ConnectionError: down" in attempts[0].traceback
    assert attempts[-2].error.code == "zombie"


def test_a_failure_is_returned_not_raised():
    job = run_job({"type": "bad", "items": [1, 0]}, {"bad": lambda task: 1 // task.input})
    assert (job.status, job.counts.failed, job.results["main"]) == ("FAILURE", 1, [1, None])
    assert job.tasks()[1].attempt == 3


def test_a_batch_that_never_had_items_has_no_result():
    job = run_job({"steps": {"a": {"type": "echo"}, "b": {"type": "echo", "items_from": "a"}}})
    assert job.results == {"a": None}
    assert job.errors["b"].code == "invalid_input"


def test_deferred_tasks_are_resolved_by_step_or_time_out():
    steps = {name: {"type": "approval"} for name in ("yes", "no", "flaky", "silent")}
    steps["each"] = {"type": "approval", "items": [1, 2]}
    job = run_job(
        {"steps": steps},
        resolve={
            "yes": None,
            "no": PermanentError("Over budget"),
            "flaky": lambda task: 1 // (task.attempt - 1),
            "each": lambda task: task.input * 10,
        },
    )
    assert job.results == {"yes": None, "flaky": 1, "each": [10, 20]}
    assert job.errors["no"].message == "Over budget"
    assert job.errors["silent"].code == "zombie"
    assert took(job) >= timedelta(days=7)


def test_a_paused_type_lets_its_job_expire():
    job = run_job({"type": "idle"}, handler("idle", paused=True)(lambda task: 1))
    assert job.errors["main"].code == "expired"


def test_http_reaches_only_allowed_hosts_and_no_webhook_is_sent(stub):
    stub.script = [(503, {}), (200, {"id": 7}, {"Content-Type": "application/json"})]
    request = {"url": stub.url, "secret_headers": {"X-Key": "key"}}
    job = {"type": "http", "input": request, "webhook": {"url": stub.url}}
    assert "not allowed" in run_job(job).errors["main"].message
    assert stub.seen == []
    allowed = [stub.url.removeprefix("http://")]
    assert run_job(job, allow_hosts=allowed, secrets={"key": "s3cret"}).result["body"] == {"id": 7}
    assert [seen.headers["x-key"] for seen in stub.seen] == ["s3cret", "s3cret"]
    assert run_job(job, {"http": lambda task: "faked"}).result == "faked"


def test_large_items_and_results_pass_through_the_bucket():
    job = run_job({"type": "twice", "items": ["x" * 3_000_000]}, {"twice": lambda t: t.input * 2})
    assert job.results["main"] == ["x" * 6_000_000]


def test_a_handler_that_is_never_ready_is_reported(monkeypatch):
    def never(task):
        raise RetryLater(1)

    monkeypatch.setattr(jobs, "MOST_ATTEMPTS", 5)
    with pytest.raises(RuntimeError, match='"main" has raised RetryLater'):
        run_job({"type": "never"}, {"never": never})


@pytest.mark.parametrize(
    ("job", "given", "words"),
    [
        ({"type": "sqare"}, {"handlers": [square]}, 'Did you mean "square"'),
        ({"type": "echo"}, {"handlers": [len]}, "has no @handler"),
        ({"type": "echo"}, {"handlers": [add, handler("add")(len)]}, "two are of the type"),
        ({"type": "approval"}, {"resolve": {"man": 1}}, 'Did you mean "main"'),
        ({"steps": {"a": {"type": "echo", "after": ["a"]}}}, {}, "cycle"),
        ({"steps": [1]}, {}, "steps"),
    ],
)
def test_a_mistake_in_the_test_is_named(job, given, words):
    with pytest.raises((ValueError, TypeError), match=words):
        run_job(job, **given)


def test_a_list_of_handlers_may_hold_modules():
    assert run_job({"type": "square", "input": 3}, [sys.modules[__name__]]).result == 9


def test_a_name_is_no_job():
    with pytest.raises(TypeError, match="A job is a document"):
        run_job("echo")
