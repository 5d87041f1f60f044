"""When a graph is undone, so is whatever may have acted, once."""

import pytest

from tests.e2e.harness import FAIL, HOLD, ending, probe, unique, until
from tests.e2e.test_keys import answered
from tests.e2e.test_undo import UNDO, keys, undo_job, undone

RAISES = {"raise": "late"}
FINDS_NOTHING = {"undo": {"type": "echo", "input": None}}


def test_what_stood_when_a_job_succeeded_is_not_undone_by_a_rerun_that_fails(server):
    steps = {
        "charge": probe(**UNDO),
        "child": {"steps": {"book": probe(**UNDO)}},
        "label": probe(HOLD, after=["charge", "child"], **UNDO),
        "ship": probe(after=["label"], **UNDO),
    }
    job = server.retry(answered(server, server.submit({"steps": steps}), 1), "label")
    server.resolve(server.waiting(job, "callback")[0], error="no")
    job = server.finish(job)
    assert (job["status"], job["undo"]) == ("FAILURE", None)
    server.waiting(job := server.retry(job), "callback")
    server.cancel(job)
    assert [name for name, _ in undone(server, server.finish(job))] == ["label"]


@pytest.mark.parametrize("chunk_size", [1, 2])
def test_a_cancelled_retry_of_one_item_undoes_only_that(server, chunk_size):
    gate = unique()
    items = [{"return": 1}, {"needs": gate}]
    charge = {"type": "probe", "items": items, "tolerated_failures": 1, "chunk_size": chunk_size}
    steps = {"charge": charge | UNDO, "ship": probe(HOLD, after=["charge"], **UNDO)}
    old = answered(server, server.submit({"steps": steps}), 1)
    server.open_gate(gate)
    server.waiting(new := server.retry(old), "callback")
    server.cancel(new)
    assert undone(server, server.finish(new)) == [("charge", {"input": items[1], "result": None})]


def test_an_undos_handler_is_told_the_index_that_the_api_shows(server):
    job = undo_job(server, server.run(probe(items=[FAIL, {}, FAIL, {}], **UNDO)))
    told = sorted(it["index"] for it in server.journal(job))
    assert told == [it["index"] for it in server.tasks(job)] == [1, 3]


def test_a_failure_is_undone_unless_every_attempt_was_refused(server):
    chunk = {"type": "probe", "items": [RAISES, FAIL], "chunk_size": 2, "max_attempts": 1}
    steps = {
        "raises": probe(RAISES, max_attempts=1),
        "raises, then is refused": probe({"attempts": [RAISES]} | FAIL),
        "waits, then is refused": probe({"attempts": [{"later": 0}]} | FAIL),
        "returns no JSON": {"type": "unwritable", "input": "nan"},
        "spawns a failure": probe({"spawn": probe(FAIL)}),
        "chunk": chunk,
    }
    idle = {"refused": probe(FAIL), "listed": probe(RAISES, optional=["ValueError"])}
    names = {name: name.replace(",", "").replace(" ", "_") for name in steps | idle}
    job = server.run({"steps": {names[name]: it | UNDO for name, it in (steps | idle).items()}})
    assert sorted(name for name, _ in undone(server, job)) == sorted(names[it] for it in steps)
    given = {it["step"]: it["input"] for it in server.journal(undo_job(server, job))}
    assert given["raises"]["idempotency_key"] == keys(server, job)["raises"]
    first = next(it for it in server.journal(job) if it["index"] == 0)
    assert given["chunk"]["idempotency_key"] == first["idempotency_key"]


@pytest.mark.parametrize(
    "undo", [FINDS_NOTHING, {"undo": {"type": "echo", "input_from": {"": {"path": "/id"}}}}]
)
def test_an_undo_that_cannot_tell_is_unknown_and_the_task_keeps_its_key(server, undo):
    step = probe(RAISES, max_attempts=1, **undo)
    batch = {"type": "probe", "items": [RAISES], "max_attempts": 1, **undo}
    old = server.run({"steps": {"one": step, "many": batch}})
    steps = server.every(f"/v1/jobs/{old['id']}/steps", "steps")
    shown = {ending(it["undo"]) for it in (old, *steps, *server.tasks(old))}
    assert shown == {("FAILURE", "unknown")}
    new = server.finish(server.retry(old))
    assert (ending(new), keys(server, new)) == (("FAILURE", "handler_error"), keys(server, old))


def test_an_undo_gets_the_result_that_came_after_a_cancel(server):
    gate, undo = unique(), {"type": "record", "input_from": {"/vm": {"path": "/id"}}}
    job = server.submit(probe({"gate": gate, "return": {"id": "vm-7"}}, undo=undo))
    server.noted(job)
    server.cancel(job)
    until(lambda: server.task(job)["status"] == "CANCELLED")
    server.open_gate(gate)
    assert undone(server, server.finish(job)) == [("main", {"vm": "vm-7"})]


def test_a_retry_can_go_on_past_an_undo_that_cannot_succeed(server):
    gate = unique()
    steps = {
        "reserve": probe(**UNDO),
        "charge": probe({"undo needs": unique()}, **UNDO),
        "child": {"steps": {"book": probe({"undo needs": unique()}, **UNDO)}},
        "ship": probe({"needs": gate}, after=["reserve", "charge", "child"]),
    }
    first = server.run({"steps": steps})
    server.open_gate(gate)
    second = server.finish(server.retry(first))
    assert ending(second) == ("FAILURE", "undo_failed")
    third = server.finish(server.post(f"/v1/jobs/{second['id']}/retry", {"undo": False}).json())
    assert (third["status"], keys(server, third)["reserve"] != keys(server, first)["reserve"]) == (
        "SUCCESS",
        True,
    )
    assert keys(server, third).get("charge") in (None, keys(server, first)["charge"])
    assert server.post(f"/v1/jobs/{second['id']}/retry", {}).status == 409


def test_an_item_runs_again_once_its_undo_has_succeeded_however_many_retries_that_took(server):
    gate = unique()
    steps = {"each": {"type": "probe", "items": [{"undo needs": gate}], **UNDO}}
    first = server.run({"steps": steps | {"last": probe({"needs": gate}, after=["each"])}})
    third = server.finish(server.retry(server.finish(server.retry(first))))
    assert ending(third) == ("FAILURE", "undo_failed")
    server.open_gate(gate)
    fourth = server.finish(server.retry(third))
    assert (fourth["status"], keys(server, fourth)["each"] != keys(server, first)["each"]) == (
        "SUCCESS",
        True,
    )


def test_what_a_cancel_left_standing_is_undone_by_a_retry_that_fails_before_it(server):
    steps = {"ask": probe(HOLD), "acts": probe(HOLD, after=["ask"], **UNDO)}
    server.resolve(server.waiting(old := server.submit({"steps": steps}), "callback")[0])
    server.noted(old, count=2)
    server.cancel(old, undo=False)
    new = server.retry(server.finish(old), "ask")
    server.resolve(server.waiting(new, "callback")[0], error="no")
    assert undone(server, server.finish(new)) == [("acts", {"input": HOLD, "result": None})]


def test_from_repeats_the_failed_undo_of_a_tolerated_child(server):
    gate = unique()
    inner = {"acts": probe({"undo needs": gate}, **UNDO), "fails": probe(FAIL, after=["acts"])}
    each = {"items": [1], "tolerated_failures": 1, "steps": inner}
    old = server.run({"steps": {"outer": {"steps": {"each": each}}}})
    child = server.child(server.task(server.child(server.task(old, "outer")), "each"))
    assert (old["status"], child["undo"]["status"]) == ("SUCCESS", "FAILURE")
    server.open_gate(gate)
    server.finish(server.retry(old, "outer"))
    key = server.journal(undo_job(server, child))[0]["idempotency_key"]
    calls = [
        it for path in server._notes.glob("*.jsonl") for it in server.journal({"id": path.stem})
    ]
    assert sum(it["idempotency_key"] == key for it in calls) == 2


def test_undo_false_does_not_hide_the_failed_undo_of_a_child(server):
    inner = {"acts": probe({"undo needs": unique()}, **UNDO), "fails": probe(FAIL, after=["acts"])}
    job = server.run({"steps": {"child": {"steps": inner, "undo": False}}})
    assert job["undo"]["status"] == "FAILURE"
