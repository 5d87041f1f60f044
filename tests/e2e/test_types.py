"""The list of types, and their live settings."""

import pytest

from tests.e2e.harness import FAIL, HOLD, ending, refusal


def test_types_show_their_schema_and_settings(server):
    types = {type["name"]: type for type in server.get("/v1/types")["types"]}
    assert {"echo", "approval", "http"} <= types.keys()
    assert not any(name.startswith("taskmill.") for name in types)
    resize, bare = types["resize"], types["bare"]
    assert resize["input_schema"]["properties"]["width"]["type"] == "integer"
    assert (resize["timeout_seconds"], resize["max_attempts"]) == (60, 5)
    defaults = {
        "input_schema": None,
        "max_attempts": 3,
        "backoff": {"initial_seconds": 1, "factor": 2, "max_seconds": 300},
        "on_zombie": "retry",
        "batch_concurrency": 100,
        "tolerated_failures": 0,
        "paused": False,
        "max_concurrency": None,
        "key_concurrency": 1,
        "rate_per_second": None,
    }
    assert {name: bare[name] for name in defaults} == defaults


def test_a_step_beats_the_live_setting_which_beats_the_decorator(server, tunable):
    def attempts(**options):
        job = server.run({"type": tunable, "input": {"raise": "no"}, **options})
        return len(server.journal(job))

    assert server.configure(tunable, max_attempts=1)["max_attempts"] == 1
    assert (attempts(), attempts(max_attempts=3)) == (1, 3)
    assert server.configure(tunable, max_attempts=None)["max_attempts"] == 2
    assert attempts() == 2


def test_every_step_default_can_be_set_live_and_a_patch_keeps_the_others(server, tunable):
    server.configure(tunable, on_zombie="fail", backoff={"initial_seconds": 100})
    server.configure(tunable, batch_concurrency=1, tolerated_failures=2)
    items = [{"crash": True}, FAIL, {"attempts": [HOLD]}, {}]
    job = server.submit({"type": tunable, "items": items})
    [held] = server.waiting(job, "callback")
    server.waiting(job, "batch")
    server.resolve(held)
    assert server.finish(job)["status"] == "SUCCESS"
    crashed = server.task(job)
    assert (*ending(crashed), crashed["attempt"]) == ("FAILURE", "zombie", 1)
    slow = server.submit({"type": tunable, "input": {"raise": "no"}})
    server.waiting(slow, "backoff")
    server.cancel(slow)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"max_concurency": 1}, '"max_concurrency"'),
        ({"max_concurrency": 0}, "max_concurrency"),
        ({"key_concurrency": 1.5}, "key_concurrency"),
        ({"rate_per_second": 0}, "rate_per_second"),
        ({"paused": "yes"}, "paused"),
        ({"paused": True, "on_zombie": "ignore"}, "on_zombie"),
        ({"function": "another"}, "function"),
        ([], "object"),
    ],
)
def test_a_bad_setting_is_named_and_changes_nothing(sqlite, settings, named):
    before = sqlite.get("/v1/types/bare")
    assert named in refusal(sqlite.request("PATCH", "/v1/types/bare", json=settings), 422)
    assert sqlite.get("/v1/types/bare") == before
