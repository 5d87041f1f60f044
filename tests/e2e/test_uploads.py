"""Batches whose items come as uploaded JSON Lines."""

import json

import pytest

from tests.e2e.harness import HOLD, counts, ending, fetch, probe, refusal, unique


def test_an_upload_becomes_a_batch_and_can_be_used_again(server):
    upload = server.upload(b'{"n": 1}\n{"n": 2}\n')
    for unit in ("px", "em"):
        job = server.run({"type": "echo", "input": {"unit": unit}, "items_upload": upload})
        assert job["counts"] == counts(succeeded=2)
        assert [it["result"] for it in server.tasks(job)] == [
            {"n": n, "unit": unit} for n in (1, 2)
        ]


@pytest.mark.parametrize(
    ("data", "items"),
    [
        (b"1\n2", [1, 2]),
        (b"\xef\xbb\xbf1\r\n2\r\n", [1, 2]),
        (b"\n1\n \n\n 2 \n\n", [1, 2]),
        ('"a\u2028b\x85"\n[1, 2]\nnull\n'.encode(), ["a\u2028b\x85", [1, 2], None]),
        (b"", []),
    ],
    ids=["no last newline", "saved on Windows", "empty lines", "any value", "empty"],
)
def test_a_file_as_people_save_it_gives_its_items(sqlite, data, items):
    job = sqlite.run({"type": "echo", "items_upload": sqlite.upload(data)})
    assert job["status"] == "SUCCESS"
    assert [task["result"] for task in sqlite.tasks(job)] == items


def assert_fails_before_any_item(server, type: str, data: bytes, line: int) -> None:
    job = server.run({"type": type, "items_upload": server.upload(data)})
    assert (job["status"], job["counts"]) == ("FAILURE", counts(failed=1))
    task = server.task(job)
    assert (*ending(task), task["attempt"]) == ("FAILURE", "invalid_input", 0)
    assert f"line {line}" in task["error"]["message"].lower().replace(",", "")
    assert server.journal(job) == []


def test_a_bad_line_fails_the_step_before_any_item_runs(server):
    assert_fails_before_any_item(server, "probe", b"{}\n\n" * 1000 + b"{oops}\n{}\n", 2001)


@pytest.mark.parametrize(
    "line",
    [b'{"width": NaN}', b'"\xff"', b'{"width": 2} {}', b"[" * 5000, b'{"width": "wide"}', b"{}"],
    ids=["NaN", "not UTF-8", "two values", "bottomless", "wrong type", "missing field"],
)
def test_every_kind_of_bad_line_is_named(sqlite, line):
    assert_fails_before_any_item(sqlite, "resize", b'{"width": 2}\n' + line, 2)


def test_an_upload_must_be_put_before_it_is_used(server):
    upload = server.request("POST", "/v1/uploads").json()["id"]
    assert "PUT" in refusal(server.post("/v1/jobs", {"type": "echo", "items_upload": upload}), 422)


def test_a_retry_runs_the_items_as_first_read_though_the_upload_was_replaced(server):
    upload, mended = server.request("POST", "/v1/uploads").json(), unique()
    items = [{"return": "a" * 400}, {"needs": mended, "return": "b"}, {"return": "c"}]
    fetch("PUT", upload["url"], "\n".join(map(json.dumps, items)).encode())
    old = server.run(probe(items_upload=upload["id"]))
    fetch("PUT", upload["url"], b'{"return": "other"}')
    server.open_gate(mended)
    new = server.finish(server.retry(old))
    assert [task["result"] for task in server.tasks(new)] == ["a" * 400, "b", "c"]
    assert [entry["index"] for entry in server.journal(new)] == [1]


def results(server, job):
    return [task["result"] for task in server.tasks(server.finish(job), step="work")]


@pytest.mark.parametrize("key", [False, True], ids=["its URL", "a new URL"])
def test_a_second_put_changes_nothing_for_a_job_that_waits(server, key):
    headers = {"Idempotency-Key": unique()}
    upload = server.request("POST", "/v1/uploads", headers=headers).json()
    for data in (b"0\n", b"1\n2\n"):
        assert fetch("PUT", upload["url"], data).status == 200
    batch = {"type": "echo", "items_upload": upload["id"]}
    nested = {"after": ["hold"], "steps": {"work": batch}}
    steps = {"hold": probe(HOLD), "nested": nested, "work": batch | {"after": ["hold"]}}
    job = server.submit({"steps": steps})
    if key:
        upload = server.request("POST", "/v1/uploads", headers=headers).json()
    if fetch("PUT", upload["url"], b"3\n4\n").status == 200:
        assert "Make a new upload" in refusal(server.post("/v1/jobs", batch), 422)
    server.resolve(*server.waiting(job, "callback"))
    assert results(server, job) == [1, 2]
    assert results(server, server.child(server.task(job, "nested"))) == [1, 2]


def test_an_upload_and_its_job_can_be_repeated_whole_under_their_keys(server):
    headers = {"Idempotency-Key": unique()}
    for _ in range(2):
        upload = server.request("POST", "/v1/uploads", headers=headers).json()
        assert fetch("PUT", upload["url"], b"1\n2\n").status == 200
        job = server.submit({"steps": {"work": {"type": "echo", "items_upload": upload["id"]}}})
        assert results(server, job) == [1, 2]


def test_a_dry_run_judges_an_upload_as_a_submission_would_and_leaves_it_open(server):
    headers, dry_run = {"Idempotency-Key": unique()}, "/v1/jobs?dry_run=true"
    upload = server.request("POST", "/v1/uploads", headers=headers).json()
    batch = {"type": "echo", "items_upload": upload["id"]}
    job = {"steps": {"work": batch, "nested": {"steps": {"work": batch}}}}
    assert "PUT the items" in refusal(server.post(dry_run, job), 422)
    for data in (b"0\n", b"1\n2\n"):
        assert fetch("PUT", upload["url"], data).status == 200
        assert server.post(dry_run, job).status == 200
    assert results(server, server.submit(job)) == [1, 2]
    assert server.post(dry_run, job).status == 200
    upload = server.request("POST", "/v1/uploads", headers=headers).json()
    assert fetch("PUT", upload["url"], b"3\n").status == 200
    assert "Make a new upload" in refusal(server.post(dry_run, job), 422)
