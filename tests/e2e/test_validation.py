"""A bad job is refused with its cause and its place, and leaves nothing behind."""

import pytest

from tests.e2e.harness import refusal, unique

ECHO = {"type": "echo"}


def graph(**steps):
    return {"steps": {name: ECHO | step for name, step in steps.items()}}


INVALID = {
    "cycle": (
        graph(free={}, a={"after": ["c"]}, b={"after": ["a"]}, c={"after": ["b"]}),
        ["cycle", '"a"', '"b"', '"c"'],
    ),
    "step after itself": (graph(a={"after": ["a"]}), ["cycle", '"a"']),
    "cycle through references": (
        graph(a={"items_from": "b"}, b={"input_from": {"/x": "a"}}),
        ["cycle"],
    ),
    "unknown type": (graph(a={}, b={"type": "ecko"}), ["steps.b", "ecko", '"echo"']),
    "reserved type": ({"type": "taskmill.webhook"}, ["taskmill.webhook"]),
    "unknown step": (graph(first={}, b={"after": ["frist"]}), ["steps.b", "frist", '"first"']),
    "unknown step in items_from": (graph(a={"items_from": "gone"}), ["items_from", "gone"]),
    "unknown step in input_from": (
        graph(a={"input_from": {"/x": {"step": "gone"}}}),
        ["input_from", "gone"],
    ),
    "unknown job field": (ECHO | {"lables": {}}, ["lables", '"labels"']),
    "unknown step field": (graph(a={"max_attempt": 1}), ["steps.a", '"max_attempts"']),
    "unknown backoff field": (ECHO | {"backoff": {"initial": 1}}, ['"initial_seconds"']),
    "unknown reference field": (
        graph(a={}, b={"input_from": {"/x": {"step": "a", "paht": ""}}}),
        ["paht", '"path"'],
    ),
    "misspelt steps": ({"step": {"a": ECHO}}, ['"steps"']),
    "step option beside steps": (graph(a={}) | {"max_attempts": 1}, ["max_attempts"]),
    "job option in a step": (graph(a={"priority": 1}), ["steps.a", "priority"]),
    "no type": ({"input": 1}, ["type"]),
    "no steps": ({"steps": {}}, ["steps"]),
    "steps as a list": ({"steps": [ECHO]}, ["steps"]),
    "after as text": (graph(a={}, b={"after": "a"}), ["steps.b.after", "list"]),
    "unknown when": (graph(a={}, b={"after": ["a"], "when": "failed"}), ["when", "failure"]),
    "input against the schema": ({"type": "resize", "input": {"width": "wide"}}, ["width"]),
    "missing input": (graph(a={}, b={"type": "resize"}), ["steps.b.input"]),
    "item against the schema": (
        {"type": "resize", "items": [{"width": 2}, {"width": 2}, {}]},
        ["items.2", "width"],
    ),
    "two sources of items": (graph(a={}, b={"items": [], "items_from": "a"}), ["items_from"]),
    "shared input that is no object": (ECHO | {"input": 1, "items": [{}]}, ["input", "object"]),
    "item that cannot be merged": (ECHO | {"input": {}, "items": [{}, 1]}, ["items.1", "object"]),
    "no pointer": (graph(a={}, b={"items_from": {"step": "a", "path": "x"}}), ["path", "Pointer"]),
    "key that is not there": (
        ECHO | {"items": [{"tenant": "a"}, {}], "concurrency_key_from": "/tenant"},
        ["items.1", "/tenant"],
    ),
    "two keys": (ECHO | {"concurrency_key": "a", "concurrency_key_from": ""}, ["concurrency_key"]),
    "two times": (ECHO | {"delay_seconds": 1, "run_at": "2020-01-01T00:00:00Z"}, ["run_at"]),
    "time without a zone": (ECHO | {"run_at": "2020-01-01T00:00:00"}, ["run_at"]),
    "day that does not exist": (ECHO | {"run_at": "2020-02-30T00:00:00Z"}, ["run_at"]),
    "negative delay": (ECHO | {"delay_seconds": -1}, ["delay_seconds"]),
    "number as text": (ECHO | {"max_attempts": "3"}, ["max_attempts"]),
    "number as boolean": (ECHO | {"priority": True}, ["priority"]),
    "reserved label": (ECHO | {"labels": {"taskmill.schedule": "x"}}, ["taskmill.", "reserved"]),
    "label that is no text": (ECHO | {"labels": {"n": 1}}, ["labels.n"]),
    "upload never made": (ECHO | {"items_upload": "a" * 26}, ["items_upload"]),
    "no object": ([ECHO], ["object"]),
    "null": (None, ["object"]),
}


@pytest.mark.parametrize(("job", "named"), INVALID.values(), ids=INVALID)
def test_an_invalid_job_gets_422_that_names_the_fault(sqlite, job, named):
    for path in ("/v1/jobs", "/v1/jobs?dry_run=true"):
        detail = refusal(sqlite.post(path, job), 422)
        assert [word for word in named if word not in detail] == [], detail


def test_a_cycle_names_only_its_own_steps(sqlite):
    assert "free" not in refusal(sqlite.post("/v1/jobs", INVALID["cycle"][0]), 422)


def test_a_refused_job_stores_nothing_and_does_not_spend_its_key(server):
    before, headers = server.get("/v1/jobs", limit=1)["jobs"], {"Idempotency-Key": unique()}
    for case in ("cycle", "unknown type", "item against the schema", "upload never made"):
        refusal(server.post("/v1/jobs", INVALID[case][0], headers=headers), 422)
    after = server.get("/v1/jobs", limit=1)["jobs"]
    assert [job["id"] for job in after] == [job["id"] for job in before]
    assert server.post("/v1/jobs", ECHO, headers=headers).status == 201


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"type=echo",
        b'{"type": "echo",}',
        b'{"type": "echo"} {}',
        b'{"type": "echo", "input": NaN}',
        b'{"type": "echo", "input": -Infinity}',
        b'{"type": "echo", "input": 1e999}',
        b'{"type": "echo", "input": "\xff"}',
        b'{"type": "echo", "input": "\x00"}',
    ],
)
def test_a_body_that_is_not_json_gets_400(sqlite, body):
    assert "JSON" in refusal(sqlite.request("POST", "/v1/jobs", body=body), 400)


def test_a_step_named_twice_is_refused_rather_than_dropped(sqlite):
    body = b'{"steps": {"pay": {"type": "echo", "input": 1}, "pay": {"type": "echo", "input": 2}}}'
    assert "pay" in refusal(sqlite.request("POST", "/v1/jobs", body=body), 422)


def test_a_byte_order_mark_is_passed_over(sqlite):
    assert sqlite.request("POST", "/v1/jobs", body=b'\xef\xbb\xbf{"type": "echo"}').status == 201


def test_a_dry_run_measures_a_job_and_stores_nothing(server):
    label = unique()
    job = graph(a={}, b={"after": ["a"], "items": [1, 2, 3]}, c={"after": ["a"]})
    job["steps"]["d"] = ECHO | {"after": ["b", "b"], "input_from": {"/x": "c"}}
    reply = server.post("/v1/jobs?dry_run=true", job | {"labels": {"run": label}})
    assert (reply.status, reply.json()) == (200, {"steps": 4, "tasks": 6, "edges": 4, "depth": 3})
    assert label not in str(server.get("/v1/jobs", limit=2))


@pytest.mark.parametrize(
    "query", ["dry_run=1", "dry_run=yes", "dry_run", "dry-run=true", "dryrun=true"]
)
def test_a_dry_run_asked_for_wrongly_does_not_run_the_job(sqlite, query):
    assert "dry_run" in refusal(sqlite.post(f"/v1/jobs?{query}", ECHO), 422)
