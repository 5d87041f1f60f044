"""Batches: their items, their pace and their outcome."""

import json

import pytest

from tests.e2e.harness import FAIL, HOLD, counts, ending, probe, until


def test_every_item_runs_once_and_results_keep_item_order(server):
    size = server.size(1001, on_moto=5)
    items = [{"return": index} for index in range(size)]
    items[0]["sleep"] = 0.2
    job = server.run(
        {"steps": {"all": probe(items=items), "join": {"type": "join", "after": ["all"]}}}
    )
    assert (job["status"], job["counts"]) == ("SUCCESS", counts(succeeded=size + 1))
    *tasks, join = server.tasks(job)
    assert [(task["index"], task["result"]) for task in tasks] == [(n, n) for n in range(size)]
    assert join["result"]["results"] == {"all": list(range(size))}
    assert len(server.journal(job)) == size + 1


def test_each_item_is_merged_over_the_input_shallowly(server):
    shared = {"kept": 1, "nested": {"a": 1}}
    job = server.run(
        {"type": "echo", "input": shared, "items": [{}, {"nested": {"b": 2}, "kept": None}]}
    )
    assert [task["result"] for task in server.tasks(job)] == [
        shared,
        {"kept": None, "nested": {"b": 2}},
    ]
    assert server.task(job)["input"] == shared
    assert job["result"] is None


def test_the_schema_applies_to_the_merged_item(sqlite):
    job = sqlite.run({"type": "resize", "input": {"width": 2}, "items": [{"unit": "em"}]})
    assert sqlite.task(job)["result"] == {"width": 4, "unit": "em"}


@pytest.mark.parametrize("source", [{"items": []}, {"items_from": "list"}], ids=["given", "found"])
def test_a_fan_out_over_an_empty_list_runs_the_join_once(server, source):
    steps = {
        "list": {"type": "echo", "input": []},
        "each": probe(**source),
        "join": {"type": "join", "after": ["each"]},
    }
    job = server.run({"steps": steps})
    assert (job["status"], job["counts"]) == ("SUCCESS", counts(succeeded=2))
    assert server.by_step(job)["join"]["result"]["results"] == {"each": []}
    assert [entry["step"] for entry in server.journal(job)] == ["join"]


def test_a_job_of_no_items_succeeds(server):
    job = server.run(probe(items=[]))
    assert (job["status"], job["counts"], server.tasks(job)) == ("SUCCESS", counts(), [])


def test_a_batch_keeps_to_its_concurrency(server):
    job = server.submit(probe(items=[HOLD] * 5, batch_concurrency=2))
    for left in (5, 4, 3, 2, 1):
        admitted = server.waiting(job, "callback", min(left, 2))
        waiting = [task["waiting_for"] for task in server.tasks(job, status="INIT")]
        assert waiting == ["batch"] * (left - len(admitted))
        server.resolve(admitted[0])
    assert server.finish(job)["counts"] == counts(succeeded=5)


def test_a_batch_admits_100_items_by_default(sqlite):
    job = sqlite.submit(probe(items=[HOLD] * 103))
    sqlite.waiting(job, "callback", 100)
    assert [task["index"] for task in sqlite.waiting(job, "batch", 3)] == [100, 101, 102]
    sqlite.cancel(job)
    assert sqlite.finish(job)["counts"] == counts(cancelled=103)


@pytest.mark.parametrize(("failing", "status"), [(2, "SUCCESS"), (3, "FAILURE")])
def test_two_failures_are_tolerated_and_a_third_at_the_very_end_is_not(server, failing, status):
    good = server.size(10, on_moto=4) - failing
    batch = probe(items=[{"return": 1}] * good + [FAIL] * failing, tolerated_failures=2)
    job = server.run(
        {"steps": {"all": batch, "join": {"type": "join", "after": ["all"], "when": "always"}}}
    )
    assert (job["status"], job["counts"]) == (status, counts(succeeded=good + 1, failed=failing))
    seen = server.by_step(job)["join"]["result"]
    assert seen["results"] == {"all": [1] * good + [None] * failing}
    assert list(seen["errors"]) == (["all"] if status == "FAILURE" else [])


def test_all_items_run_though_the_first_has_failed_the_batch(sqlite):
    batch = probe(items=[FAIL, {}, {}], batch_concurrency=1)
    job = sqlite.run({"steps": {"all": batch, "next": probe(after=["all"])}})
    assert (job["status"], job["counts"]) == ("FAILURE", counts(failed=1, succeeded=2, skipped=1))


def test_the_items_of_a_skipped_batch_are_all_skipped(server):
    job = server.run({"steps": {"bad": probe(FAIL), "all": probe(items=[{}] * 3, after=["bad"])}})
    assert job["counts"] == counts(failed=1, skipped=3)
    assert [ending(task) for task in server.tasks(job, step="all")] == [
        ("SKIPPED", "upstream_failed")
    ] * 3


def test_a_batch_of_large_items_stays_open_until_its_last_is_released(server):
    size = server.size(500, on_moto=3)
    items = [{"padding": "x" * 10_000}] * (size - 1) + [{"padding": "x" * 10_000} | HOLD]
    lines = "\n".join(map(json.dumps, items))
    job = server.submit(probe(items_upload=server.upload(lines.encode())))
    until(lambda: server.job(job)["counts"] == counts(succeeded=size - 1, open=1))
    [last] = server.waiting(job, "callback")
    assert server.job(job)["status"] == "PROGRESS"
    server.resolve(last)
    assert server.finish(job)["counts"] == counts(succeeded=size)
