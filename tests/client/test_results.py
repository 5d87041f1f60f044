"""The list of a job's results says what the routes of each task say."""

import threading

import pytest

from taskmill import bounds
from taskmill.client import NotFound, reading, trees

LONG = "é" * 300
LARGE = "x" * 300_000
ITEMS = [{"n": 1.50}, {"error": "no", "text": LONG}, {"text": LONG * 3}, {"text": LARGE}, {}]
BATCH = {"type": "refuse", "items": ITEMS}
JOBS = {
    "alone": BATCH,
    "in chunks": BATCH | {"chunk_size": 2},
    "over a shared input": BATCH | {"chunk_size": 3, "input": {"n": 0, "more": LONG}},
    "over a large input": {"type": "echo", "items": [{}, {"a": 1}], "input": {"a": LARGE}},
    "placed": BATCH | {"input": {"in": {"a": 1}, "b": 2}, "item_at": "/in/it"},
    "placed, in chunks": BATCH | {"input": [0], "item_at": "/0", "chunk_size": 4, "type": "echo"},
    "a graph": {
        "steps": {
            "first": {"type": "echo", "input": {"text": LONG * 9}, "undo": {"type": "echo"}},
            "batch": BATCH
            | {"items": ITEMS[:3], "tolerated_failures": 1, "undo": {"type": "echo"}},
            "gaps": {"type": "echo", "items_from": "batch", "input": {"a": 1}},
            "chunked": {"type": "echo", "items_from": "batch", "chunk_size": 2},
            "filled": {"type": "echo", "items": [{}, {}], "input_from": {"/it": "first"}},
            "loop": {"type": "echo", "input": 1, "repeat": {"until": {"path": "", "equals": 1}}},
            "nested": {"steps": {"inner": {"type": "echo"}}, "input": 5},
            "last": {"type": "refuse", "input": {"error": "no"}, "after": ["gaps", "first"]},
            "never": {"type": "echo", "items": [1, None], "after": ["last"]},
        }
    },
}


def expected(client, job, inputs):
    for task in client.tasks(job):
        line = {name: task[name] for name in ("id", "step", "index", "status", "result", "error")}
        line |= {name: task[name] for name in ("child_id", "passed_over", "undo") if task[name]}
        is_wanted = inputs == "all" or task.status == "FAILURE"
        yield line | ({"input": client.input(task)} if is_wanted else {})


def listed(client, job, inputs):
    for task in client.results(job, inputs=inputs):
        yield {name: task[name] for name in (it.removesuffix("_url") for it in task)}


@pytest.mark.parametrize("name", JOBS)
def test_results_and_inputs_are_those_of_each_task(client, name):
    job = client.run(JOBS[name])
    others = [client.wait(job.undo.job_id)] if job.undo else []
    if job.status == "FAILURE":
        others.append(client.wait(client.retry(job)))
    assert list(listed(client, job, "failed")) == list(expected(client, job, "failed"))
    for it in (job, *others):
        assert list(listed(client, it, "all")) == list(expected(client, it, "all"))


def test_items_that_have_not_started_show_their_inputs(client):
    job = client.submit("echo", items=[1, 2, 3], chunk_size=2, delay_seconds=3600)
    found = client.results(client.wait(client.cancel(job)), inputs="all")
    assert [(it.status, dict(it)["input"]) for it in found] == [("CANCELLED", n) for n in (1, 2, 3)]


def test_results_are_filtered_and_an_input_is_read_on_use(client):
    job = client.run(JOBS["in chunks"])
    [failed] = client.results(job, step="main", status="FAILURE")
    assert "input" not in failed
    assert (failed.index, failed.error.message, failed.input) == (1, "no", ITEMS[1])
    with pytest.raises(NotFound, match='Did you mean "main"'):
        list(client.results(job, step="mian"))


@pytest.mark.parametrize("most", [1, 2, 7, 20])
def test_stretches_give_each_result_once_and_in_order(client, monkeypatch, most):
    """The large items come late, so that one stretch takes several pages."""
    items = [*range(30), *[LARGE[:250_000]] * 20, *range(9)]
    steps = {
        "a": {"type": "echo"},
        "b": {"type": "echo", "items": items, "chunk_size": 8},
        "c": {"type": "echo", "items": list(range(9))},
        "d": {"type": "echo"},
    }
    job = client.run({"steps": steps})
    monkeypatch.setattr(bounds, "RESULTS_PAGE", most)
    assert [it.result for it in client.results(job)] == [None, *items, *range(9), None]
    assert [it.index for it in client.results(job, step="c")] == list(range(9))


def test_four_pages_of_a_batch_are_read_at_once(client, monkeypatch):
    job = client.run("echo", items=list(range(50)), chunk_size=10)
    four, send = threading.Barrier(4), client._transport.send

    def send_together(method, url, *rest):
        if "cursor=" in url:
            four.wait(30)
        return send(method, url, *rest)

    monkeypatch.setattr(bounds, "RESULTS_PAGE", 10)
    monkeypatch.setattr(client._transport, "send", send_together)
    assert [it.result for it in client.results(job)] == list(range(50))


def test_children_are_read_side_by_side_and_come_in_order(client, monkeypatch):
    nested = {"steps": {"inner": {"type": "echo"}}, "items": list(range(16))}
    job = client.run({"steps": {"outer": nested}})
    tasks, eight, send = list(client.results(job)), threading.Barrier(8), client._transport.send

    def send_together(*request):
        eight.wait(30)
        return send(*request)

    monkeypatch.setattr(client._transport, "send", send_together)
    found = [(reading.place(*it), it[-1].result) for it in trees.walk(client, iter(tasks))]
    assert found[1::2] == [(f"outer[{n}]/inner", n) for n in range(16)]
