"""Every stated limit, at it and just past it."""

import json
import os

import pytest

from tests.e2e.harness import counts, ending, probe, refusal

MB, DAY = 1024 * 1024, 86_400
ECHO = {"type": "echo"}
DRY_RUN = "/v1/jobs?dry_run=true"


def nested(depth: int) -> list:
    return json.loads("[" * depth + "]" * depth)


def with_edges(edges: int) -> dict:
    parents = [str(n) for n in range(500)]
    full, rest = divmod(edges, len(parents))
    children = {f"c{n}": ECHO | {"after": parents} for n in range(full)}
    return {
        "steps": dict.fromkeys(parents, ECHO) | children | {"z": ECHO | {"after": parents[:rest]}}
    }


def chain(length: int) -> dict:
    return {"steps": {str(n): ECHO | {"after": [str(n - 1)] * (n > 0)} for n in range(length)}}


LIMITS = {
    "steps": (10_000, chain),
    "edges": (100_000, with_edges),
    "items": (100_000, lambda size: ECHO | {"items": [0] * size}),
    "nested": (100, lambda depth: ECHO | {"input": nested(depth - 1)}),
    "characters": (200, lambda length: {"steps": {"𝄞" * length: ECHO}}),
    "max_attempts": (100, lambda value: ECHO | {"max_attempts": value}),
    "batch_concurrency": (10_000, lambda value: ECHO | {"items": [], "batch_concurrency": value}),
    "priority": (9, lambda value: ECHO | {"priority": value}),
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_job_may_reach_a_limit_and_not_pass_it(sqlite, name):
    limit, make = LIMITS[name]
    assert sqlite.post(DRY_RUN, make(limit)).status == 200
    detail = refusal(sqlite.post("/v1/jobs", make(limit + 1)), 422)
    assert name in detail
    assert str(limit) in detail.replace(",", "")


@pytest.mark.parametrize(
    ("name", "lowest", "below"),
    [
        ("max_attempts", 1, 0),
        ("batch_concurrency", 1, 0),
        ("tolerated_failures", 0, -1),
        ("priority", 0, -1),
        ("timeout_seconds", 0.001, 0),
    ],
)
def test_an_option_has_a_floor(sqlite, name, lowest, below):
    assert sqlite.post(DRY_RUN, ECHO | {"items": [], name: lowest}).status == 200
    assert name in refusal(sqlite.post(DRY_RUN, ECHO | {"items": [], name: below}), 422)


def test_a_body_may_have_4_mb(server):
    head, tail = b'{"type": "echo", "input": "', b'"}'
    size = 4 * MB - len(head + tail)
    reply = server.request("POST", "/v1/jobs", body=head + b"x" * size + tail)
    assert server.result(server.task(server.finish(reply.json()))) == "x" * size
    for extra in (1, 8 * MB):
        body = head + b"x" * (size + extra) + tail
        assert "MB" in refusal(server.request("POST", "/v1/jobs", body=body), 413)


def test_the_deepest_input_comes_back_and_a_bottomless_one_is_refused(sqlite):
    assert sqlite.run(ECHO | {"input": nested(99)})["result"] == nested(99)
    assert "nested" in refusal(sqlite.request("POST", "/v1/jobs", body=b"[" * MB), 422)


def test_a_cycle_through_the_longest_chain_is_named_briefly(sqlite):
    job = chain(10_000)
    job["steps"]["0"]["after"] = ["9999"]
    detail = refusal(sqlite.post("/v1/jobs", job), 422)
    assert "cycle" in detail
    assert len(detail) < 1000


def test_a_job_must_be_able_to_end_within_30_days(sqlite):
    assert sqlite.post(DRY_RUN, ECHO | {"delay_seconds": 30 * DAY - 1}).status == 200
    for late in ({"delay_seconds": 30 * DAY + 1}, {"run_at": "9999-12-31T23:59:59-23:59"}):
        assert next(iter(late)) in refusal(sqlite.post(DRY_RUN, ECHO | late), 422)


def test_wait_and_limit_have_ceilings(sqlite):
    path = f"/v1/jobs/{sqlite.run(ECHO)['id']}"
    assert sqlite.get(path, wait=25)["status"] == "SUCCESS"
    assert len(sqlite.get(f"{path}/tasks", limit=1000)["tasks"]) == 1
    for wait in ("25.1", "-1", "nan", "1e9"):
        assert "25" in refusal(sqlite.request("GET", f"{path}?wait={wait}"), 422)
    assert "1000" in refusal(sqlite.request("GET", f"{path}/tasks?limit=1001"), 422)


def test_a_result_may_have_50_mb(sqlite):
    job = sqlite.run(probe(items=[{"text": 50 * MB - 2}, {"text": 50 * MB - 1}]))
    fits, too_large = sqlite.tasks(job)
    assert len(sqlite.result(fits)) == 50 * MB - 2
    assert (*ending(too_large), too_large["attempt"]) == ("FAILURE", "invalid_result", 1)
    assert "50 MB" in too_large["error"]["message"]


def test_all_100_attempts_are_made_and_shown(sqlite):
    orders = {"raise": "𝄞\x00", "times": 20_000}
    job = sqlite.run(probe(orders, max_attempts=100, backoff={"initial_seconds": 0}))
    assert [it["attempt"] for it in sqlite.task(job)["attempts"]] == list(range(1, 101))


def test_more_than_100000_items_fail_a_step_however_they_arrive(sqlite):
    steps = {
        "list": ECHO | {"input": [0] * 100_001},
        "found": ECHO | {"items_from": "list"},
        "uploaded": ECHO | {"items_upload": sqlite.upload(b"0\n" * 100_001)},
    }
    job = sqlite.run({"steps": steps})
    assert job["counts"] == counts(succeeded=1, failed=2)
    for task in sqlite.tasks(job, status="FAILURE"):
        assert task["error"]["code"] == "invalid_input"
        assert "100,000" in task["error"]["message"]


def test_an_upload_may_have_4_gb(sqlite):
    upload = sqlite.request("POST", "/v1/uploads").json()
    job = ECHO | {"items_upload": upload["id"]}

    def put(size: int):
        return sqlite.request(
            "PUT", upload["url"], body=b"0\n", headers={"Content-Length": str(size)}
        )

    assert put(2).status == 200
    [stored] = sqlite.data.rglob(f"*{upload['id']}*")
    try:
        # The file is sparse, and takes no room.
        os.truncate(stored, 4096 * MB)
        assert sqlite.post(DRY_RUN, job).status == 200
        refusal(put(4096 * MB + 1), 413)
        # S3 would have taken that, and then the job must be refused.
        os.truncate(stored, 4096 * MB + 1)
        assert "4 GB" in refusal(sqlite.post(DRY_RUN, job), 413)
        assert "4 GB" in refusal(sqlite.post("/v1/jobs", job), 413)
    finally:
        # The submission has sealed the upload, which gives its file another name.
        for file in list(sqlite.data.rglob(f"*{upload['id']}*")):
            file.unlink()
