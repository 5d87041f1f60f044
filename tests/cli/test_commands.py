"""Every command, against a real stack."""

import csv
import io
import re
from pathlib import Path

import pytest
from click import unstyle

from taskmill.client import batches
from tests.support.dev import wait_until

pytestmark = pytest.mark.usefixtures("dev")


def words(result):
    return " ".join(unstyle(result.stdout).split())


def test_one_task_from_flags(taskmill):
    flags = ("--type", "echo", "--input", '{"n": 1e200}', "--name", "First", "--label", "a=b=c")
    job = taskmill("submit", *flags, "--set", "priority=9", "--wait", "--json").json()
    assert (job["status"], job["result"], job["labels"]) == ("SUCCESS", {"n": 1e200}, {"a": "b=c"})
    assert taskmill("status", job["id"], "--json").json() == job
    assert "status SUCCESS name First" in words(taskmill("watch", job["id"]))
    assert taskmill("jobs", "--label", "a=b=c", "--status", "success", "--json").json() == [job]
    assert taskmill("jobs", "list", "--label", "a=b=c", "--json").json() == [job]
    assert re.search(f"{job['id']} SUCCESS .* 1 succeeded First echo", words(taskmill("jobs")))
    assert taskmill("task", job["id"], "--json").json()["input"] == {"n": 1e200}
    assert "already ended" in taskmill("cancel", job["id"]).stderr


def test_a_sheet_is_typed_by_the_schema_and_its_results_are_exported(taskmill):
    text = "\ufeffID;Quantity;Unit Price;Paid\r\n007;2;1,5;TRUE\r\n;;;\r\n=1+1;-3;;no\r\n"
    Path("lines.csv").write_bytes(text.encode())
    job_id = taskmill("submit", "--type", "bill", "--items", "lines.csv").stdout.strip()
    lines = taskmill("results", job_id, "--wait").lines()
    assert [(line["index"], line["status"], line["result"]) for line in lines] == [
        (0, "SUCCESS", {"id": "007", "quantity": 2, "unit_price": 1.5, "paid": True}),
        (1, "SUCCESS", {"id": "=1+1", "quantity": -3, "unit_price": 0, "paid": False}),
    ]
    assert taskmill("results", job_id, "--bare").lines() == [line["result"] for line in lines]
    rows = csv.DictReader(io.StringIO(taskmill("results", job_id, "--csv", "--with-input").stdout))
    assert [(row["input.id"], row["result.quantity"]) for row in rows] == [
        ("007", "2"),
        ("'=1+1", "-3"),
    ]


def test_a_refused_item_is_named_by_its_line_and_nothing_is_stored(taskmill):
    Path("lines.jsonl").write_text('{"id": "a", "quantity": 1}\n\n{"id": "b"}\n')
    Path("job.yaml").write_text("labels: {refused: no}\nsteps: {first: {type: bill}}")
    refusal = taskmill("submit", "job.yaml", "--step", "first", "--items", "lines.jsonl", code=1)
    assert re.search("lines.jsonl, line 3: .*'quantity' is a required", refusal.stderr)
    assert taskmill("jobs", "--label", "refused", "--json").json() == []


def test_a_large_file_is_uploaded_and_a_repeat_gets_the_same_job(taskmill, monkeypatch):
    monkeypatch.setattr(batches, "INLINE_BYTES", 1000)
    Path("large.json").write_text(f'["{"a" * 11_000}"]')
    command = ("submit", "--type", "echo", "--items", "large.json", "--idempotency-key", "large")
    job = taskmill(*command, "--wait", "--json").json()
    assert taskmill(*command).stdout == f"{job['id']}\n"
    assert taskmill("results", job["id"], "--bare").lines() == ["a" * 11_000]


def test_a_failed_graph_is_explained_and_retried(taskmill):
    graph = """
        steps:
          check: {type: refuse, items: [{}, {error: Too late}]}
          then: {type: echo, after: [check]}
    """
    plan = taskmill("submit", "-", "--dry-run", input=graph)
    assert words(plan) == "steps 2 tasks 3 edges 1 depth 2"
    failed = taskmill("submit", "-", "--wait", input=graph, code=1)
    assert re.search(r"failed check\[1\], task \S+ error handler_error: Too late", words(failed))
    job_id = re.search(r"taskmill retry (\w+)", failed.stderr)[1]
    assert "then echo SKIPPED 1 skipped check upstream_failed" in words(taskmill("steps", job_id))
    (task,) = taskmill("tasks", job_id, "--status", "FAILURE", "--json").json()
    assert "PermanentError: Too late" in taskmill("task", task["id"]).stdout
    assert task["id"] in taskmill("task", job_id, code=1).stderr
    assert 'Did you mean "then"' in taskmill("results", job_id, "--step", "them", code=1).stderr
    assert taskmill("retry", job_id, "--wait", "--json", code=1).json()["retry_of"] == job_id


def test_an_attempt_that_was_put_off_says_so(taskmill):
    job = taskmill("submit", "--type", "refuse", "--input", '{"later": 1}', "--wait", "--json")
    _, first, second = taskmill("task", job.json()["id"]).stdout.split("Attempt")
    assert ("put off" in first, "put off" in second) == (True, False)


def test_an_approval_is_waited_for_and_resolved(taskmill):
    waited = taskmill("submit", "--type", "approval", "--wait", "--timeout", "0", "--json", code=1)
    job_id = waited.json()["id"]
    assert "runs on" in waited.stderr
    wait_until(lambda: "waiting for callback" in taskmill("tasks", job_id).stdout)
    assert job_id in taskmill("tasks", "--type", "approval").stdout
    assert "still open" in taskmill("results", job_id).stderr
    taskmill("resolve", job_id, "--result", '{"by": "finance"}')
    assert taskmill("watch", job_id, "--json").json()["result"] == {"by": "finance"}
    assert "No task waits" in taskmill("resolve", job_id, "--error", "No", code=1).stderr


def test_resolve_waits_for_an_approval_that_is_about_to_start(taskmill):
    job_id = taskmill("submit", "--type", "approval", "--set", "delay_seconds=1").stdout.strip()
    assert "FAILURE 1 handler_error: No" in words(taskmill("resolve", job_id, "--error", "No"))


def test_a_type_is_changed_paused_and_resumed(taskmill):
    taskmill("types", "set", "tuned", "backoff.factor=3", "on-zombie=fail")
    live = taskmill("types", "set", "tuned", "backoff.max_seconds=9", "--json").json()["live"]
    backoff = {"initial_seconds": 1, "factor": 3, "max_seconds": 9}
    assert live == {"backoff": backoff, "on_zombie": "fail"}
    assert "max_attempts 7 (handler)" in words(taskmill("types", "pause", "tuned"))
    assert re.search(r"tuned .* paused", taskmill("types").stdout)
    assert taskmill("types", "resume", "tuned", "--json").json()["paused"] is False
    taskmill("types", "set", "tuned", "backoff=", "on_zombie=null", "paused=")
    assert taskmill("types", "show", "tuned", "--json").json()["live"] == {}


def test_a_schedule_keeps_what_a_change_does_not_name(taskmill):
    assert "needs --cron" in taskmill("schedules", "set", "leap", "--type", "echo", code=2).stderr
    flags = ("--cron", "0 3 29 2 *", "--type", "echo", "--items", "-", "--paused")
    taskmill("schedules", "set", "leap", *flags, input="1\n2\n")
    changed = taskmill("schedules", "set", "leap", "--timezone", "Asia/Tokyo", "--json").json()
    assert (changed["job"], changed["paused"]) == ({"type": "echo", "items": [1, 2]}, True)
    assert "leap 0 3 29 2 * Asia/Tokyo paused" in words(taskmill("schedules"))
    taskmill("schedules", "resume", "leap")
    shown = taskmill("schedules", "show", "leap", "--from", "2030-01-01T00:00:00Z", "--count", "1")
    assert "next runs 2032-02-28T18:00:00Z" in words(shown)
    assert taskmill("schedules", "pause", "leap", "--json").json()["paused"] is True
    taskmill("schedules", "delete", "leap")
    assert taskmill("schedules", "--json").json() == []


def test_health_and_completion(taskmill, client):
    wait_until(lambda: client.health().healthy)
    assert "healthy yes" in words(taskmill("health"))
    line = {"COMP_WORDS": "taskmill types pause ec", "COMP_CWORD": "3"}
    assert taskmill(_TASKMILL_COMPLETE="bash_complete", **line).stdout == "plain,echo\n"
