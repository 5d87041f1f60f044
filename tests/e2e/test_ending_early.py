"""Ending early: `deadline_seconds`, `fail_fast`, the type `fail`, `no_retry_on` and a share."""

import pytest

from tests.e2e.harness import (
    FAIL,
    HOLD,
    counts,
    echo,
    ending,
    probe,
    refusal,
    seconds,
    unique,
    until,
)

OFF = ("SKIPPED", "fail_fast")
RECORD = {"type": "record"}


def fail(type="Planned", **options):
    return {"type": "fail", "input": {"type": type, "message": "As planned."}, **options}


def endings(server, job):
    return {step: ending(task) for step, task in server.by_step(job).items()}


def test_a_deadline_counts_from_after_the_delay_spares_undos_and_is_new_in_a_retry(server):
    limit = server.size(1.5, 6)
    undo = {"type": "probe", "input": {"sleep": 0.5}}
    steps = {"done": probe({}, undo=undo), "held": probe(HOLD, after=["done"])}
    server.run(probe())
    job = server.run({"steps": steps, "deadline_seconds": limit, "delay_seconds": 1})
    assert (ending(job), job["error"]["type"]) == (("FAILURE", "expired"), "Timeout")
    assert seconds(job["deadline_at"]) >= seconds(job["created_at"]) + 1 + limit
    assert seconds(job["finished_at"]) >= seconds(job["deadline_at"])
    assert job["undo"]["status"] == "SUCCESS"
    retry = server.retry(job)
    server.resolve(*server.waiting(retry, "callback"))
    assert server.finish(retry)["status"] == "SUCCESS"


def test_a_nested_deadline_is_a_failure_that_its_graph_can_survive(server):
    inner = {"steps": {"deep": {"steps": {"held": probe(HOLD)}}}, "deadline_seconds": 0.5}
    late = {"step": "ask", "of": "error", "path": "/type", "equals": "Timeout"}
    steps = {"ask": inner | {"optional": ["Timeout"]}, "else": echo(**{"if": late})}
    job = server.run({"steps": steps})
    assert job["status"] == "SUCCESS"
    assert endings(server, job) == {"ask": ("FAILURE", "expired"), "else": ("SUCCESS", None)}


def test_the_type_fail_fails_with_its_input(server):
    made = {"type": "fail", "input_from": {"/message": "text"}}
    job = server.run({"steps": {"a": fail(), "text": echo("Made."), "b": made}})
    assert job["error"] == {"code": "handler_error", "type": "Planned", "message": "As planned."}
    error = server.task(job, "b")["error"]
    assert (error["type"], error["message"]) == ("Failed", "Made.")
    assert server.run({"steps": {"a": fail(optional=["Planned"])}})["status"] == "SUCCESS"
    assert ending(server.run({"type": "fail"})) == ("FAILURE", "handler_error")


def test_a_doomed_graph_lets_attempts_finish_stops_its_waits_and_cleans_up(server):
    gate, mended = unique(), unique()
    steps = {
        "busy": probe({"gate": gate}),
        "next": probe(after=["busy"]),
        "held": probe(HOLD, undo=RECORD),
        "nested": {
            "steps": {
                "late": probe(delay_seconds=3600),
                "tidy": echo(after=["late"], when="failure"),
            }
        },
        "bad": probe({"attempts": [HOLD], "needs": mended}),
        "tidy": probe(after=["next"], when="failure"),
        "report": probe(after=["tidy"]),
    }
    job = server.submit({"steps": steps, "fail_fast": True})
    waiting = {it["step"]: it for it in server.waiting(job, "callback", 2)}
    server.waiting(server.child(*server.waiting(job, "children")), "time")
    server.resolve(waiting["bad"], error="The first.", type="Declined")
    until(lambda: server.task(job, "held")["status"] == "SKIPPED")
    assert server.task(job, "tidy")["waiting_for"] == "dependency"
    server.open_gate(gate)
    job = server.finish(job)
    assert (job["status"], job["error"]["message"]) == ("FAILURE", "The first.")
    assert endings(server, job) == dict.fromkeys(("next", "held", "nested"), OFF) | dict.fromkeys(
        ("busy", "tidy", "report"), ("SUCCESS", None)
    ) | {"bad": ("FAILURE", "handler_error")}
    assert server.task(job, "held")["undo"]["status"] == "SUCCESS"
    child = server.child(server.task(job, "nested"))
    assert endings(server, child) == {"late": OFF, "tidy": ("SUCCESS", None)}


@pytest.mark.parametrize(("tolerated", "chunk_size", "ran"), [(0, 1, 2), ("20%", 1, 6), (1, 2, 4)])
def test_a_doomed_batch_starts_no_more_items_and_a_retry_runs_the_rest(
    server, tolerated, chunk_size, ran
):
    mended = unique()
    batch = probe(items=[{}, {"needs": mended}] * 5, batch_concurrency=1, chunk_size=chunk_size)
    job = server.run(batch | {"tolerated_failures": tolerated, "fail_fast": True})
    assert job["counts"] == counts(succeeded=ran // 2, failed=ran // 2, skipped=10 - ran)
    assert (job["error"]["type"], job["error"]["message"]) == ("PermanentError", "not mended yet")
    assert ending(server.tasks(job)[-1]) == OFF
    server.open_gate(mended)
    retry = server.finish(server.retry(job))
    assert (retry["status"], len(server.journal(retry))) == ("SUCCESS", 10 - ran // 2)


@pytest.mark.parametrize("tolerated", [0, 2])
def test_a_failure_in_a_chunk_calls_off_the_items_that_wait_in_it(server, tolerated):
    before = [FAIL, {}, {}, {}] if tolerated else []
    items = [*before, FAIL, *[FAIL] * bool(tolerated), {"raise": "x"}]
    options = {"chunk_size": 4, "batch_concurrency": 1, "backoff": {"initial_seconds": 200}}
    job = server.run(probe(items=items, fail_fast=True, tolerated_failures=tolerated, **options))
    assert (job["counts"]["failed"], ending(server.tasks(job)[-1])) == (tolerated + 1, OFF)


def test_what_a_graph_survives_does_not_doom_it_and_a_retry_runs_what_was_called_off(sqlite):
    some = probe(items=[FAIL, {}], batch_concurrency=1, optional=True, fail_fast=True)
    steps = {"a": fail(optional=True), "some": some, "b": probe(after=["a", "some"])}
    job = sqlite.run({"steps": steps, "fail_fast": True})
    assert (job["status"], sqlite.task(job, "b")["status"]) == ("SUCCESS", "SUCCESS")
    assert sqlite.finish(sqlite.retry(job))["counts"] == job["counts"]


@pytest.mark.parametrize("shape", ["graph", "batch"])
def test_a_graph_gives_up_while_the_member_that_doomed_it_is_still_at_work(sqlite, shape):
    busy = {"gate": (gate := unique())}
    inner = (
        {"steps": {"a": probe(busy), "b": fail()}}
        if shape == "graph"
        else probe(items=[busy, FAIL])
    )
    job = sqlite.submit(
        {"steps": {"inner": inner, "late": echo(delay_seconds=3600)}, "fail_fast": True}
    )
    until(lambda: ending(sqlite.task(job, "late")) == OFF)
    assert sqlite.job(job)["status"] == "PROGRESS"
    sqlite.open_gate(gate)
    assert ending(sqlite.finish(job)) == ("FAILURE", "handler_error")


def test_a_graph_gives_up_while_a_nested_one_that_is_past_its_deadline_is_being_undone(server):
    undo = probe({"gate": (gate := unique())})
    steps = {"done": echo(undo=undo), "late": echo(delay_seconds=3600)}
    inner = {"steps": steps, "deadline_seconds": 2}
    job = server.submit({"steps": {"inner": inner, "late": steps["late"]}, "fail_fast": True})
    until(lambda: ending(server.task(job, "late")) == OFF)
    assert server.task(job, "inner")["status"] == "PROGRESS"
    server.open_gate(gate)
    assert ending(server.finish(job)) == ("FAILURE", "expired")


def test_a_machine_and_a_wait_for_an_event_are_called_off(sqlite):
    wait = {"StartAt": "a", "States": {"a": {"Type": "Wait", "Seconds": 3600, "End": True}}}
    steps = {"machine": {"machine": wait}, "event": {"type": "event", "input": {"key": unique()}}}
    job = sqlite.run({"steps": steps | {"bad": fail(delay_seconds=0.3)}, "fail_fast": True})
    assert job["error"]["type"] == "Planned"
    assert [ending(it) for it in sqlite.every(f"/v1/jobs/{job['id']}/steps", "steps")][:2] == [
        OFF,
        OFF,
    ]


def test_a_batch_that_was_called_off_is_undone(sqlite):
    some = probe(items=[{}, HOLD, {}], batch_concurrency=1, undo=RECORD)
    job = sqlite.submit({"steps": {"some": some, "bad": probe(HOLD)}, "fail_fast": True})
    sqlite.resolve(sqlite.waiting(job, "callback", 2)[1], error="No.")
    tasks = sqlite.tasks(sqlite.finish(job), step="some")
    assert [it["undo"] and it["undo"]["status"] for it in tasks] == ["SUCCESS", "SUCCESS", None]


@pytest.mark.parametrize("shape", [{}, {"items": [{}, {}], "chunk_size": 2}])
def test_an_error_in_no_retry_on_is_final(server, shape):
    for listed, attempts in (("ValueError", 1), ("KeyError", 3)):
        job = server.run(probe({"raise": "x"}, no_retry_on=[listed], **shape))
        assert {(it["status"], it["attempt"]) for it in server.tasks(job)} == {
            ("FAILURE", attempts)
        }


def test_an_error_in_no_retry_on_is_a_refusal_and_leaves_nothing_to_undo(sqlite):
    for listed, is_undone in ((["ValueError"], False), ([], True)):
        job = sqlite.run(probe({"raise": "x"}, no_retry_on=listed, undo=RECORD))
        assert (job["undo"] is not None) is is_undone


def test_no_retry_on_and_a_share_are_settings_of_a_type(server, tunable):
    shown = server.configure(tunable, no_retry_on=["ValueError"], tolerated_failures="50%")
    assert shown["live"] == {"no_retry_on": ["ValueError"], "tolerated_failures": "50%"}
    batch = {"type": tunable, "items": [{"raise": "x"}, {}]}
    for own, attempts in (({}, 1), ({"no_retry_on": []}, 2)):
        job = server.run(batch | own)
        assert (job["status"], server.tasks(job)[0]["attempt"]) == ("SUCCESS", attempts)


@pytest.mark.parametrize(
    ("share", "failures", "status"),
    [
        ("29%", 29, "SUCCESS"),
        ("29%", 30, "FAILURE"),
        ("1.99%", 2, "FAILURE"),
        ("100%", 100, "SUCCESS"),
    ],
)
def test_a_share_is_of_the_items_that_the_batch_comes_to_have_rounded_down(
    sqlite, share, failures, status
):
    some = {"type": "probe", "items_from": "list", "chunk_size": 100, "tolerated_failures": share}
    items = [FAIL] * failures + [{}] * (100 - failures)
    assert sqlite.run({"steps": {"list": echo(items), "some": some}})["status"] == status


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (echo(deadline_seconds=5), "steps.a: deadline_seconds belongs to a job"),
        ({"steps": {"b": echo()}, "deadline_seconds": 0}, "steps.a.deadline_seconds"),
        (
            {"steps": {"b": echo()}, "deadline_seconds": 99 * 86_400},
            "a.deadline_seconds: a job must",
        ),
        (echo(fail_fast=True), "steps.a: fail_fast belongs to a job, a batch"),
        (echo(items=[], failfast=True), 'Did you mean "fail_fast"?'),
        ({"type": "fail", "input": {"mesage": "x"}}, "steps.a.input: it does not fit"),
        ({"type": "fial"}, 'Did you mean "fail"?'),
        (fail(max_attempts=2), "steps.a.max_attempts"),
        (fail(timeout_seconds=2), "steps.a.timeout_seconds"),
        (echo(no_retry_on="KeyError"), "steps.a.no_retry_on"),
        ({"steps": {"b": echo()}, "no_retry_on": ["KeyError"]}, "a graph runs no handler"),
        *(
            (echo(items=[], tolerated_failures=it), '"2%"')
            for it in ("2", "101%", -1, 0.5, True, "2%\n")
        ),
    ],
)
def test_a_misplaced_or_wrong_option_is_refused(sqlite, step, said):
    assert said in refusal(sqlite.post("/v1/jobs", {"steps": {"a": step}}), 422)
