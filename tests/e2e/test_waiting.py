"""Events, locks and debouncing."""

import json
import time
from urllib.parse import quote

import pytest

from tests.e2e.harness import FAIL, HOLD, echo, ending, probe, refusal, seconds, unique, until
from tests.e2e.test_events import invoke, refused
from tests.e2e.test_namespaces import member
from tests.support.events import message


def event(key, **options) -> dict:
    return {"type": "event", "input": {"key": key}, **options}


def send(server, key, data=None, **more) -> int:
    return server.post("/v1/events", {"key": key, "data": data, **more}).status


def delete(server, key: str, query: str = "") -> int:
    return server.request("DELETE", f"/v1/events/{quote(key, safe='')}{query}").status


def test_every_task_gets_an_event_whether_it_comes_before_or_after(server):
    key, data = f"in/{unique()} é%2F?", {"amount": 25, "pad": "x" * 9000}
    early = server.submit(event(key, items=[{}, {}]))
    first, _ = server.waiting(early, "event", 2)
    assert (first["status"], first["event_key"]) == ("PROGRESS", key)
    assert seconds(first["deadline_at"]) - seconds(first["started_at"]) == pytest.approx(7 * 86_400)
    assert send(server, key, data) == 201
    server.finish(early)
    assert [task["result"] for task in server.tasks(early)] == [data] * 2
    assert server.run(event(key))["result"] == data

    assert send(server, key, dict(reversed(data.items()))) == 200
    assert "other data" in refusal(server.post("/v1/events", {"key": key, "data": 1}), 409)
    assert (delete(server, key), delete(server, key)) == (204, 404)
    server.waiting(late := server.submit(event(key)), "event")
    assert (send(server, key, 1), delete(server, key)) == (201, 204)
    assert server.finish(late)["result"] == 1


def test_a_wait_times_out_and_a_retry_waits_anew(server):
    number = time.time_ns()
    wait = {"type": "event", "input_from": {"/key": "id"}, "timeout_seconds": 0.3}
    job = server.run({"steps": {"id": echo(number), "wait": wait}, "result": "wait"})
    assert (job["error"]["code"], job["error"]["type"]) == ("timed_out", "Timeout")
    assert send(server, str(number), "late") == 201
    assert server.finish(server.retry(job))["result"] == "late"


def test_a_key_that_is_no_text_fails_its_step(sqlite):
    job = sqlite.run(
        {"steps": {"id": echo([1]), "wait": {"type": "event", "input_from": {"/key": "id"}}}}
    )
    assert ending(sqlite.task(job, "wait")) == ("FAILURE", "invalid_input")


def test_each_namespace_has_its_own_events_locks_and_bursts(server):
    team, other, key = member(server), member(server), unique()
    job = event(key, lock=key, debounce={"key": key, "seconds": 0.5})
    ours, theirs = team.submit(job), other.submit(job)
    team.waiting(ours, "event"), other.waiting(theirs, "event")
    assert (send(server, key, 0), send(team, key, 1)) == (201, 201)
    assert send(team, key, 3, namespace=other.namespace) == 403
    assert send(server, key, 2, namespace=other.namespace) == 201
    assert (team.finish(ours)["result"], other.finish(theirs)["result"]) == (1, 2)
    assert delete(team, key, f"?namespace={other.namespace}") == 404


def test_jobs_with_one_lock_run_one_at_a_time_oldest_first(server):
    lock = unique()
    first, gone, second, third = (server.submit(probe(HOLD, lock=lock)) for _ in range(4))
    assert server.finish(server.cancel(gone))["status"] == "CANCELLED"
    for holder, later in ((first, [second, third]), (second, [third]), (third, [])):
        [task] = server.waiting(holder, "callback")
        for job in map(server.job, later):
            assert (job["waiting_for"], job["lock"]) == ("lock", lock)
            assert (job["lock_held_by"], server.task(job)["waiting_for"]) == (holder["id"], "lock")
        server.resolve(task, error="no")
    assert server.journal(gone) == []
    server.waiting(retry := server.retry(server.finish(first)), "callback")
    assert server.job(server.submit(echo(lock=lock)))["lock_held_by"] == retry["id"]


def test_a_lock_is_held_until_the_undos_have_ended_and_not_during_a_delay(server):
    lock = unique()
    server.submit(echo(lock=lock, delay_seconds=3600))
    steps = {"a": echo(undo=probe(HOLD)), "b": probe(FAIL, after=["a"])}
    holder, waiter = server.submit({"steps": steps, "lock": lock}), server.submit(echo(lock=lock))
    undo = until(lambda: server.job(holder)["undo"])
    [task] = server.waiting({"id": undo["job_id"]}, "callback")
    assert server.job(waiter)["lock_held_by"] == holder["id"]
    server.resolve(task)
    assert server.finish(waiter)["status"] == "SUCCESS"


def test_only_the_newest_of_a_burst_runs(server):
    key = unique()
    jobs = [server.submit(echo(n, debounce={"key": key, "seconds": 3600})) for n in range(2)]
    assert (jobs[1]["waiting_for"], jobs[1]["debounce_key"]) == ("debounce", key)
    assert server.task(jobs[1])["waiting_for"] == "debounce"
    jobs.append(server.submit(echo(2, debounce={"key": key, "seconds": 0.2, "max_seconds": 0.3})))
    first, second, last = map(server.finish, jobs)
    assert [it["status"] for it in (first, second, last)] == ["CANCELLED"] * 2 + ["SUCCESS"]
    assert [it["replaced_by"] for it in (first, second, last)] == [second["id"], last["id"], None]
    assert seconds(last["run_at"]) <= seconds(first["created_at"]) + 0.301
    assert last["id"] in refusal(server.request("POST", f"/v1/jobs/{second['id']}/retry"), 409)

    waiting = server.submit(echo(debounce={"key": key, "seconds": 3600}))
    assert server.finish(server.retry(last, "main"))["result"] == 2
    assert server.job(waiting)["waiting_for"] == "debounce"


@pytest.mark.parametrize(
    ("job", "said"),
    [
        ({"type": "evnt"}, 'Did you mean "event"?'),
        ({"type": "event", "input": {}}, "key"),
        (event(""), "key"),
        ({"steps": {"a": event("k", max_attempts=2)}}, "steps.a.max_attempts: "),
        ({"steps": {"a": echo(lock="a")}}, "It belongs to the job"),
        (echo(lock=""), "lock: "),
        (
            echo(debounce={"key": "k", "second": 1}),
            'debounce: unknown field "second". Did you mean',
        ),
        (echo(debounce={"key": "k", "seconds": 2, "max_seconds": 1}), "debounce: max_seconds"),
        (echo(debounce={"key": "k", "seconds": 1}, delay_seconds=1), "only one of"),
        (echo(debounce={"key": "k", "seconds": 40 * 86_400}), "debounce.seconds: "),
    ],
    ids=str,
)
def test_a_bad_wait_is_refused(sqlite, job, said):
    assert said in refusal(sqlite.post("/v1/jobs", job), 422)


@pytest.mark.parametrize("key", [".", "..", "..."])
def test_a_key_that_no_url_could_delete_is_neither_sent_nor_waited_for(sqlite, key):
    assert "only dots" in refusal(sqlite.post("/v1/events", {"key": key}), 422)
    assert "input.key: it cannot be only dots" in sqlite.run(event(key))["error"]["message"]


def test_a_bad_event_is_refused(sqlite):
    assert 'Did you mean "data"?' in refusal(sqlite.post("/v1/events", {"key": "k", "dat": 1}), 422)
    assert [send(sqlite, key) for key in ("", None, True, 1.5, "k" * 501)] == [422] * 5
    quotes = '"' * (64 * 1024 - 1)
    assert (send(sqlite, unique(), quotes), send(sqlite, unique(), quotes + "x")) == (201, 413)


@pytest.mark.parametrize("option", [{"lock": "a"}, {"debounce": {"key": "a", "seconds": 1}}])
def test_a_child_can_have_no_lock_and_no_debounce(sqlite, option):
    job = sqlite.run(probe({"spawn": echo(**option)}))
    assert "only a top-level job" in job["error"]["message"]


def nested(input_from: dict) -> dict:
    return {
        "steps": {"id": echo(), "a": {"input_from": input_from, "steps": {"b": {"type": "event"}}}}
    }


@pytest.mark.parametrize(
    ("job", "place"),
    [
        (event("k"), "job: input.key: "),
        (echo(debounce={"key": "k", "seconds": 1}), "job: debounce: "),
        ({"input": {"key": "k"}, "steps": {"a": {"type": "event"}}}, "job: steps.a.input.key: "),
        (nested({"": {"of": "input"}}), "job: steps.a.steps.b.input.key: "),
        (nested({"/key": {"expr": "'k' & $input"}}), "job: steps.a.steps.b.input.key: "),
        (nested({"/key": {"expr": "'k' & $context.scheduled_for"}}), None),
        (nested({"/key": "id"}), None),
    ],
    ids=str,
)
def test_a_schedule_refuses_a_constant_key_and_debounce(sqlite, job, place):
    schedule = {"cron": "@yearly", "paused": True, "job": job}
    reply = sqlite.request("PUT", f"/v1/schedules/{unique()}", json=schedule)
    assert refusal(reply, 422).startswith(place) if place else reply.status == 200


def test_the_generator_takes_an_event_with_no_key(server):
    team, key = member(server), unique()
    sent = {"key": key, "data": 2**70, "namespace": team.namespace}
    assert invoke(server, {"event": json.dumps(sent)})["key"] == key
    assert refused(server, message({"event": sent}), message({"event": sent | {"data": 2}})) == [1]
    assert "event.key" in invoke(server, {"event": {}, "explain": True})["refused"]["detail"]
    assert team.run(event(key))["result"] == 2**70
