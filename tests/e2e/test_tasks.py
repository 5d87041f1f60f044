"""One task from end to end: what the API shows, and what its handler is given."""

import re
import time

from tests.e2e.harness import HOLD, counts, ending, probe, refusal, seconds, until

UTC_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z"


def test_a_job_is_accepted_runs_and_shows_its_result(server):
    document = {"type": "echo", "input": {"a": [1]}, "name": "Greeting", "labels": {"team": "x"}}
    reply = server.post("/v1/jobs", document)
    assert reply.status == 201
    assert re.fullmatch(r"[A-Za-z0-9._~-]+", reply.json()["id"])

    job = server.finish(reply.json())
    assert (job["status"], job["result"]) == ("SUCCESS", {"a": [1]})
    assert (job["name"], job["labels"]) == ("Greeting", {"team": "x"})
    assert job["counts"] == counts(succeeded=1)

    task = server.task(job)
    assert re.fullmatch(r"[A-Za-z0-9._~-]+", task["id"])
    expected = {
        "job_id": job["id"],
        "step": "main",
        "index": None,
        "type": "echo",
        "status": "SUCCESS",
        "attempt": 1,
        "input": {"a": [1]},
        "result": {"a": [1]},
        "error": None,
        "waiting_for": None,
    }
    assert {name: task[name] for name in expected} == expected
    times = [job["created_at"], task["started_at"], task["finished_at"], job["finished_at"]]
    assert all(re.fullmatch(UTC_TIME, it) for it in [*times, task["updated_at"]])
    assert times == sorted(times, key=seconds)
    [attempt] = task["attempts"]
    assert attempt["request_id"]
    assert (attempt["started_at"], attempt["finished_at"]) == (times[1], times[2])
    assert server.result(task) == {"a": [1]}


def test_a_job_is_in_progress_while_its_task_is(server):
    job = server.submit(probe(HOLD))
    [task] = server.waiting(job, "callback")
    shown = server.job(job)
    assert (shown["status"], shown["finished_at"], shown["result"]) == ("PROGRESS", None, None)
    assert shown["counts"] == counts(open=1)
    assert (task["status"], task["finished_at"]) == ("PROGRESS", None)
    refusal(server.request("GET", f"/v1/tasks/{task['id']}/result"), 409)

    asked_at = time.monotonic()
    assert server.get(f"/v1/jobs/{job['id']}", wait=0.5)["status"] == "PROGRESS"
    assert time.monotonic() - asked_at >= 0.5
    server.resolve(task)
    assert server.get(f"/v1/jobs/{job['id']}", wait=25)["status"] == "SUCCESS"


def test_a_handler_knows_which_task_it_runs(server):
    job = server.run({"steps": {"one": probe(), "many": probe(items=[{}, {}])}})
    given = server.journal(job)
    names = ("id", "job_id", "step", "index", "attempt")
    assert {tuple(map(it.get, names)) for it in given} == {
        tuple(map(it.get, names)) for it in server.tasks(job)
    }
    assert {(it["step"], it["index"]) for it in given} == {("one", None), ("many", 0), ("many", 1)}
    assert len({it["idempotency_key"] for it in given}) == 3


def test_input_and_result_can_be_models(server):
    job = server.run({"type": "resize", "input": {"width": 64}})
    assert job["result"] == {"width": 128, "unit": "px"}


def test_input_that_only_the_model_can_refuse_fails_at_once(server):
    task = server.task(server.run({"type": "resize", "input": {"width": 3}}))
    assert (*ending(task), task["attempt"]) == ("FAILURE", "invalid_input", 1)
    assert re.search("width.*must be even", task["error"]["message"])


def test_input_is_null_by_default_and_never_interpolated(server):
    text = "${a} {{a}} $.a %s {0}"
    steps = {"a": {"type": "echo"}, "b": {"type": "echo", "after": ["a"], "input": {"x.$": text}}}
    job = server.run({"steps": steps})
    assert [task["result"] for task in server.tasks(job)] == [None, {"x.$": text}]
    assert job["result"] is None


def test_a_model_with_aliases_is_returned_as_it_is_read(sqlite):
    person = {"firstName": "Ada"}
    steps = {
        "a": {"type": "greet", "input": person},
        "b": {"type": "greet", "input_from": {"": "a"}},
    }
    assert [task["result"] for task in sqlite.tasks(sqlite.run({"steps": steps}))] == [person] * 2


def test_a_handler_that_forgets_to_return_its_defer_does_not_succeed(sqlite):
    job = sqlite.submit({"type": "forgetful"})
    until(lambda: sqlite.job(job)["finished_at"] or sqlite.task(job)["waiting_for"] == "callback")
    assert sqlite.job(job)["status"] != "SUCCESS"
    sqlite.cancel(job)


def test_retry_later_with_no_number_says_what_it_wants(sqlite):
    task = sqlite.task(sqlite.run(probe({"later": "soon"}, max_attempts=1)))
    assert "number of seconds" in task["error"]["message"]
