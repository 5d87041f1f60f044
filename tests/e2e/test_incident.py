"""What an operator does in an incident, on both backends. tests/incident has the finer rules."""

import copy
import time

from taskmill.store import api_keys
from tests.e2e.harness import FAIL, HOLD, probe, refusal, unique, until


def holder(server, name, scope="write", namespace=None):
    """The server, as it answers a new key."""
    seen = copy.copy(server._dev)
    with server.stack() as stack:
        seen.key = api_keys.create(stack, name, scope, namespace=namespace)[1]
    return type(server)(seen, server._notes, server.backend)


def act(server, job, action, status=200, **body):
    reply = server.post(f"/v1/jobs/{job['id']}/{action}", body)
    assert reply.status == status, reply.data
    return reply.json()


def acts(record):
    return [(it["action"], it["by"], it["reason"]) for it in record["history"]]


def test_a_pause_holds_a_tree_and_the_history_says_who_did_what(server):
    ana, ben = holder(server, "ana"), holder(server, "ben")
    inner = {"ask": probe(HOLD), "then": probe(after=["ask"]), "last": probe(HOLD, after=["then"])}
    job = ana.submit({"steps": {"nested": {"steps": inner}}})
    child = server.child(server.waiting(job, "children")[0])
    [ask] = until(lambda: server.journal(child))
    server.waiting(child, "callback")

    assert act(ben, job, "pause", reason="Wrong prices")["paused"]
    assert job["id"] in refusal(server.post(f"/v1/jobs/{child['id']}/resume"), 409)
    # Handlers trust what they have read of a job for under a second.
    time.sleep(1)
    ana.resolve(ask, result=1, reason="Checked")
    until(lambda: server.by_step(child)["then"]["waiting_for"] == "paused")
    assert server.job(child)["paused"]
    assert len(server.journal(child)) == 1
    assert acts(server.task(child, "ask")) == [("answer", "ana", "Checked")]

    assert not act(ben, job, "resume")["paused"]
    server.waiting(child, "callback")
    assert [it["attempt"] for it in server.task(child, "then")["attempts"]] == [1]
    act(ana, job, "cancel", reason="Too late")
    new = act(ben, server.finish(job), "retry", 201, reason="Again")
    assert acts(new) == [("retry", "ben", "Again")]
    assert acts(server.job(job)) == [
        ("submit", "ana", None),
        ("pause", "ben", "Wrong prices"),
        ("resume", "ben", None),
        ("cancel", "ana", "Too late"),
        ("retry", "ben", "Again"),
    ]
    server.cancel(new)


def test_a_success_is_run_again_from_a_step_under_new_keys(server):
    steps = {"a": probe(), "b": probe(after=["a"]), "c": probe(after=["b"])}
    old = server.run({"steps": steps})
    new = act(server, old, "retry", 201, **{"from": ["b"]})
    assert '"b", "c"' in new["warnings"][0]
    server.finish(new)
    before, after = (
        {it["step"]: it["idempotency_key"] for it in server.journal(job)} for job in (old, new)
    )
    assert after.keys() == {"b", "c"}
    assert not set(after.values()) & set(before.values())
    assert server.job(old)["retried_as"] == new["id"]
    assert act(server, old, "retry", **{"from": ["b", "b"]})["id"] == new["id"]
    for other in ({}, {"from": ["a"]}):
        assert new["id"] in refusal(server.post(f"/v1/jobs/{old['id']}/retry", other), 409)


def test_a_namespace_lists_its_own_failures_and_a_key_with_none_lists_all(server):
    team = holder(server, "team", namespace=(name := unique()))
    other = server.run(probe(FAIL))
    own = team.run(probe(items=[FAIL, {}, FAIL], chunk_size=3, tolerated_failures=2))
    assert own["status"] == "SUCCESS"

    def found(asker, **query):
        tasks = asker.every("/v1/failures", "tasks", since=other["created_at"], limit=1, **query)
        return [(it["job_id"], it["index"]) for it in tasks]

    theirs = [(own["id"], 2), (own["id"], 0)]
    assert found(team) == found(server, namespace=name, type="probe") == theirs
    assert found(server, type="probe") == [*theirs, (other["id"], None)]
    assert found(server, type="echo") == found(server, type="no such/type") == []


def test_failures_of_steps_that_run_no_handler_are_listed_too(server):
    def machine(state):
        return {"machine": {"StartAt": "A", "States": {"A": state}}}

    steps = {
        "fail": {"type": "fail"},
        "event": {"type": "event", "input": {"key": unique()}, "timeout_seconds": 0.1},
        "Fail state": machine({"Type": "Fail", "Error": "No"}),
        "bad path": machine({"Type": "Pass", "InputPath": "$.none", "End": True}),
    }
    job = server.run({"steps": steps, "namespace": (name := unique())})
    for query in ({"namespace": name}, {"since": job["created_at"]}):
        found = [
            it for it in server.every("/v1/failures", "tasks", **query) if it["job_id"] == job["id"]
        ]
        assert sorted(it["step"] for it in found) == sorted(steps)


def test_only_a_key_that_may_write_sees_a_failed_attempts_log(server):
    job = server.run(probe({"print": "card 4242", "raise": "no"}, max_attempts=1))
    assert server.task(job)["attempts"][0]["log"] == "card 4242\n"
    [attempt] = holder(server, "viewer", "read").task(job)["attempts"]
    assert attempt["log"] is None
    assert "ValueError" in attempt["traceback"]
