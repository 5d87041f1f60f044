"""Lists of jobs, steps and tasks, their filters and their cursors."""

import pytest

from tests.e2e.harness import FAIL, HOLD, counts, probe, refusal, unique


def ids(entries) -> list[str]:
    return [entry["id"] for entry in entries]


def test_jobs_are_listed_newest_first_and_filtered_by_status_and_label(server):
    run = unique()
    jobs = [
        server.run(probe(orders, labels={"run": run, "kind": kind}))
        for orders, kind in [({}, "a:b é"), (FAIL, "a:b é"), ({}, "other")]
    ]
    first, failed, last = ids(jobs)
    assert server.get("/v1/jobs", limit=3)["jobs"] == jobs[::-1]

    def listed(*labels, **query):
        return ids(server.every("/v1/jobs", "jobs", label=[f"run:{run}", *labels], **query))

    assert listed(limit=2) == [last, failed, first]
    assert listed(status="FAILURE") == [failed]
    assert listed("kind:a:b é") == [failed, first]
    assert listed("kind:a") == []


def test_jobs_that_arrive_between_pages_do_not_repeat_or_hide_others(sqlite):
    label = {"run": unique()}
    jobs = [sqlite.submit(probe(labels=label)) for _ in range(12)]
    seen = []
    for page in sqlite.pages("/v1/jobs", "jobs", label=f"run:{label['run']}", limit=5):
        assert len(page) <= 5
        seen += page
        sqlite.submit(probe(labels=label))
    assert ids(seen) == ids(jobs)[::-1]


def test_paging_through_large_tasks_seven_at_a_time_shows_each_once(server):
    size = server.size(250, on_moto=9)
    job = server.run(probe(items=[{"text": 10_000}] * size))
    pages = list(server.pages(f"/v1/jobs/{job['id']}/tasks", "tasks", limit=7))
    assert max(map(len, pages)) == 7
    assert [task["index"] for page in pages for task in page] == list(range(size))


def test_steps_show_their_counts_and_tasks_filter_by_step_and_status(server):
    steps = {
        "first": probe(),
        "batch": probe(items=[FAIL, {}, FAIL], after=["first"]),
        "last": probe(after=["first", "batch"]),
    }
    job = server.run({"steps": steps})
    shown = server.every(f"/v1/jobs/{job['id']}/steps", "steps", limit=2)
    assert [(it["name"], it["after"], it["status"], it["counts"]) for it in shown] == [
        ("first", [], "SUCCESS", counts(succeeded=1)),
        ("batch", ["first"], "FAILURE", counts(succeeded=1, failed=2)),
        ("last", ["first", "batch"], "SKIPPED", counts(skipped=1)),
    ]

    def listed(**query):
        return [(it["step"], it["index"]) for it in server.tasks(job, limit=1, **query)]

    assert listed(step="batch") == [("batch", 0), ("batch", 1), ("batch", 2)]
    assert listed(status="SUCCESS") == [("first", None), ("batch", 1)]
    assert listed(step="batch", status="FAILURE") == [("batch", 0), ("batch", 2)]
    assert listed(step="gone") == []


def test_the_tasks_in_progress_are_listed_across_jobs(server):
    batch, approval = server.submit(probe(items=[HOLD] * 3)), server.submit({"type": "approval"})
    held = server.waiting(batch, "callback", 3) + server.waiting(approval, "callback")

    def listed(**query):
        tasks = server.every("/v1/tasks", "tasks", **query)
        return sorted(it["id"] for it in tasks if it["job_id"] in ids([batch, approval]))

    assert listed(limit=2) == sorted(ids(held))
    assert listed(type="approval") == ids(held[3:])
    for task in held:
        server.resolve(task)
    assert listed() == []


@pytest.mark.parametrize(
    "query", ["limit=0", "limit=-1", "limit=1.5", "limit=x", "status=DONE", "cursor=%00"]
)
def test_a_bad_parameter_is_named(sqlite, query):
    job = sqlite.submit(probe())
    for path in ("/v1/jobs", f"/v1/jobs/{job['id']}/tasks"):
        assert query.partition("=")[0] in refusal(sqlite.request("GET", f"{path}?{query}"), 422)


def test_empty_parameters_are_no_filters(sqlite):
    job = sqlite.run(probe())
    assert (
        len(sqlite.get(f"/v1/jobs/{job['id']}/tasks", status="", step="", cursor="")["tasks"]) == 1
    )


def test_later_cursors_cut_the_rest_of_the_results_into_stretches(server):
    batch = {"type": "echo", "items": list(range(11)), "chunk_size": 3}
    job = server.run({"steps": {"a": batch, "b": {"type": "echo", "input": 11}}})
    path = f"/v1/jobs/{job['id']}/results"
    first = server.get(path, limit=2)
    starts = [first["cursor"], *first["later_cursors"]]
    ends = [{"end_cursor": it} for it in first["later_cursors"]] + [{}]
    stretches = [
        [it["result"] for it in server.every(path, "results", cursor=start, limit=1, **end)]
        for start, end in zip(starts, ends, strict=True)
    ]
    assert stretches == [[2, 3], [4, 5], [6, 7], [8, 9, 10, 11]]
    assert "end_cursor: " in refusal(server.request("GET", f"{path}?end_cursor=x"), 422)
