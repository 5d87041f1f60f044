"""Saving and reading schedules. test_ticks.py has their firings."""

import pytest

from tests.e2e.harness import probe, refusal, unique

YEARLY = {"cron": "0 0 29 2 *", "job": probe()}


def next_runs(server, cron: str, start: str, count: int) -> list[str]:
    path = f"/v1/schedules/{unique()}"
    schedule = YEARLY | {"cron": cron, "timezone": "America/New_York", "paused": True}
    assert server.request("PUT", path, json=schedule).status in (200, 201)
    return server.get(path, **{"from": start, "count": count})["next_runs"]


def test_a_schedule_is_saved_replaced_listed_and_deleted(server):
    names = sorted(unique() for _ in range(3))
    for name in names:
        assert server.request("PUT", f"/v1/schedules/{name}", json=YEARLY).status in (200, 201)
    path = f"/v1/schedules/{names[0]}"
    defaults = {"timezone": "UTC", "overlap": "skip", "misfire": "once", "paused": False}
    assert server.get(path).items() >= (YEARLY | defaults | {"name": names[0]}).items()

    changed = {"timezone": "Asia/Kolkata", "overlap": "allow", "misfire": "skip", "paused": True}
    assert server.request("PUT", path, json=YEARLY | changed).status == 200
    assert server.get(path).items() >= changed.items()

    def listed():
        every = server.every("/v1/schedules", "schedules", limit=2)
        return [it["name"] for it in every if it["name"] in names]

    assert listed() == names
    assert server.request("DELETE", path).status in (200, 204)
    refusal(server.request("GET", path), 404)
    assert listed() == names[1:]


def test_a_daily_time_follows_its_zone_into_summer_time(sqlite):
    runs = next_runs(sqlite, "4 16 * * *", "2027-03-13T00:00:00Z", 2)
    assert runs == ["2027-03-13T21:04:00Z", "2027-03-14T20:04:00Z"]


def test_a_time_that_the_clocks_skip_fires_right_after_the_gap(sqlite):
    runs = next_runs(sqlite, "30 2 * * *", "2027-03-14T00:00:00-05:00", 2)
    assert runs == ["2027-03-14T07:00:00Z", "2027-03-15T06:30:00Z"]


@pytest.mark.parametrize(("cron", "firings"), [("* * * * *", 120), ("30 1 * * *", 1)])
def test_in_the_repeated_hour_every_minute_fires_and_a_fixed_time_once(sqlite, cron, firings):
    runs = next_runs(sqlite, cron, "2027-11-07T04:59:59Z", 130)
    assert len({at for at in runs if at < "2027-11-07T07:00:00Z"}) == firings
    assert runs == sorted(set(runs))


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ({"cron": "* * * *"}, "five"),
        ({"cron": "* * * * * *"}, "five"),
        ({"cron": "61 * * * *"}, "minute"),
        ({"cron": "*/0 * * * *"}, "minute"),
        ({"cron": "0 0 30 2 *"}, "cron"),
        ({"cron": "² * * * *"}, "cron"),
        ({"timezone": "Europe/Pariss"}, "Europe/Paris"),
        ({"timezone": "America"}, "timezone"),
        ({"job": {"type": "ecko"}}, "ecko"),
        ({"job": {"type": "resize", "input": {}}}, "width"),
        ({"overlap": "queue"}, "overlap"),
        ({"time_zone": "UTC"}, '"timezone"'),
    ],
    ids=str,
)
def test_a_bad_schedule_is_refused_with_its_cause(sqlite, fault, named):
    path = f"/v1/schedules/{unique()}"
    assert named in refusal(sqlite.request("PUT", path, json=YEARLY | fault), 422)
    refusal(sqlite.request("GET", path), 404)


@pytest.mark.parametrize(
    "query", ["from=soon", "from=9999-12-31T23:59:59Z", "count=0", "count=1000000"]
)
def test_a_bad_span_is_named(sqlite, query):
    assert query.partition("=")[0] in refusal(sqlite.request("GET", f"/v1/schedules?{query}"), 422)


def test_a_schedule_can_be_read_changed_and_saved_again(server):
    path = f"/v1/schedules/{unique()}"
    server.request("PUT", path, json=YEARLY)
    assert server.request("PUT", path, json=server.get(path) | {"paused": True}).status == 200
    assert server.get(path)["paused"] is True
