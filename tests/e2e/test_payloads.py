"""Inputs and results of any allowed size pass through unseen."""

from tests.e2e.harness import HOLD, counts, fetch, probe

KB, MB = 1024, 1024 * 1024


def test_values_on_both_sides_of_every_threshold_come_back_whole(server):
    items = ["é" * (size // 2) for size in (100, KB, 10 * KB, 255 * KB, 257 * KB, 500 * KB)]
    job = server.run({"type": "echo", "items": items})
    tasks = server.tasks(job)
    assert [server.result(task) for task in tasks] == items
    assert [server.get(f"/v1/tasks/{task['id']}")["input"] for task in tasks] == items
    assert [task.get("result") for task in tasks] == [*items[:4], None, None]
    assert ["result_url" in task for task in tasks] == [False] * 4 + [True] * 2


def test_a_large_input_and_result_are_links_that_work(server):
    value = "x" * (3 * MB)
    job = server.run({"type": "echo", "input": value})
    task = server.task(job)
    assert "result" not in job
    for url in (job["result_url"], task["result_url"], task["input_url"]):
        assert server.get(url.removeprefix(server.url)) == value


def test_a_result_larger_than_a_lambda_reply_reaches_the_next_step_and_the_user(server):
    steps = {
        "make": probe({"text": 7 * MB}),
        "measure": {"type": "measure", "after": ["make"]},
        "copy": {"type": "echo", "input_from": {"/text": "make"}},
    }
    tasks = server.by_step(server.run({"steps": steps}))
    assert tasks["measure"]["result"] == {"make": 7 * MB}
    assert server.result(tasks["copy"]) == {"text": "x" * (7 * MB)}
    link = server.request("GET", f"/v1/tasks/{tasks['copy']['id']}/input").headers["Location"]
    assert fetch("GET", link).json() == {"text": "x" * (7 * MB)}


def test_a_child_gets_100_kb_from_each_of_50_parents(server):
    parents = {f"p{n}": probe({"text": 100_000}) for n in range(server.size(50, on_moto=5))}
    job = server.run({"steps": parents | {"child": {"type": "measure", "after": list(parents)}}})
    assert server.task(job, "child")["result"] == dict.fromkeys(parents, 100_000)


def test_a_callback_may_bring_a_large_result(server):
    job = server.submit(probe(HOLD))
    [task] = server.waiting(job, "callback")
    server.resolve(task, result="x" * MB)
    assert server.finish(job)["counts"] == counts(succeeded=1)
    assert server.result(task) == "x" * MB


def test_a_page_of_large_results_fits_a_lambda_reply(sqlite):
    job = sqlite.run(probe(items=[{"text": 250_000}] * 30))
    assert len(sqlite.request("GET", f"/v1/jobs/{job['id']}/tasks?limit=1000").data) < 4.5 * MB
    assert [len(task["result"]) for task in sqlite.tasks(job)] == [250_000] * 30
