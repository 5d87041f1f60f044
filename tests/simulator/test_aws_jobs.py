"""The `aws` type waits for each of six services: no job starts twice, and none is left running."""

import functools
import json

import pytest

from taskmill import handler
from taskmill.model.base import Status
from tests.simulator.aws_jobs import THROTTLE, Cloud
from tests.simulator.outside import at_every_call
from tests.support.aws_jobs import STARTS, Refused, step

NO_TOKEN = ("batch", "glue")

every_service = pytest.mark.parametrize("service", STARTS)


@every_service
def test_the_result_is_the_last_description_and_the_handle_names_the_job(service):
    cloud = Cloud()
    assert cloud.ended(step(service)) == (Status.SUCCESS, 1)
    handle = cloud.read(cloud.row.handle)
    assert handle["id"] == cloud.aws.runs[0].id
    assert handle["id"] in json.dumps(cloud.read(cloud.row.result))
    assert handle["url"].startswith("https://console.aws.amazon.com/")
    assert cloud.task.attempt == 1


@every_service
def test_a_failed_job_is_started_again_only_if_the_step_asks(service):
    cloud = Cloud(outcomes=["FAILED"])
    assert cloud.ended(step(service)) == ("JobFailed", 1)
    assert cloud.aws.runs[0].id in json.dumps(cloud.read(cloud.row.error.details)["description"])
    assert Cloud(outcomes=["FAILED"]).ended(step(service, max_attempts=2)) == (Status.SUCCESS, 2)
    assert Cloud(outcomes=["FAILED"] * 3).ended(step(service, max_attempts=2)) == ("JobFailed", 2)


def die(cloud, is_after, call):
    if is_after:
        call()
    cloud.die()


@every_service
@pytest.mark.parametrize("seconds", [3, 100])
@pytest.mark.parametrize("fault", ["lost reply", "death"])
def test_a_start_that_arrived_unanswered_is_found(service, fault, seconds):
    cloud = Cloud(seconds=seconds)
    cloud.aws.faults["start"] = [functools.partial(die, cloud, True) if fault == "death" else fault]
    assert cloud.ended(step(service)) == (Status.SUCCESS, 1)


@every_service
@pytest.mark.parametrize("fault", ["lost request", Refused("InternalFailure", 500), "death"])
def test_a_start_that_never_arrived_is_repeated_only_with_a_token_or_if_asked(service, fault):
    def ended(**options):
        cloud = Cloud()
        planned = functools.partial(die, cloud, False) if fault == "death" else fault
        cloud.aws.faults["start"] = [planned]
        return cloud.ended(step(service, **options))

    assert ended() == (("StartUnknown", 0) if service in NO_TOKEN else (Status.SUCCESS, 1))
    assert ended(max_attempts=3) == (Status.SUCCESS, 1)


@every_service
def test_throttles_and_outages_spend_no_attempt(service):
    looks = [THROTTLE, Refused("InternalFailure", 500), "lost reply"] * 3
    cloud = Cloud(start=[THROTTLE, "unsent"] * 3, look=looks)
    assert cloud.ended(step(service, max_attempts=1)) == (Status.SUCCESS, 1)


def test_a_service_that_has_no_room_is_waited_for():
    full = {"tasks": [], "failures": [{"reason": "RESOURCE:MEMORY"}]}
    assert Cloud(start=[full] * 3).ended(step("ecs")) == (Status.SUCCESS, 1)
    busy = Refused("ConcurrentRunsExceededException")
    assert Cloud(start=[busy] * 3).ended(step("glue")) == (Status.SUCCESS, 1)


def test_only_a_job_that_may_have_started_is_undone():
    def is_undone(**planned):
        cloud = Cloud(**planned)
        cloud.deploy(handler("undo")(lambda task: seen.append(task.input["handle"]) or 1))
        seen = []
        cloud.ended(step("batch", undo={"type": "undo"}))
        return ["id" in handle for handle in seen]

    assert is_undone(start=[Refused("ClientException")]) == []
    assert is_undone(start=["lost request"]) == [False]
    assert is_undone(outcomes=["FAILED"]) == [True]


def test_other_failures_in_a_reply_of_ecs_fail_the_task():
    cloud = Cloud(start=[{"tasks": [], "failures": [{"reason": "MISSING"}]}])
    assert cloud.ended(step("ecs")) == ("JobFailed", 0)
    assert "MISSING" in cloud.task.message


@every_service
def test_a_job_that_someone_else_stops_or_that_vanishes_has_failed(service):
    assert Cloud(outcomes=["STOPPED"]).ended(step(service)) == ("JobFailed", 1)
    cloud = Cloud(seconds=5000)
    cloud.at(200, lambda: setattr(cloud.aws.runs[0], "is_gone", True))
    assert cloud.ended(step(service)) == ("JobFailed", 1)
    assert "no record" in cloud.task.message


@every_service
def test_a_denied_call_fails_at_once_names_the_right_and_leaves_nothing(service):
    denied = Refused("AccessDeniedException", 403)
    cloud = Cloud(start=[denied])
    assert cloud.ended(step(service, max_attempts=3)) == ("AccessDeniedException", 0)
    assert f":{STARTS[service][0]}" in cloud.task.message
    cloud = Cloud(look=[denied])
    cloud.task_written = lambda task, run: setattr(cloud, "task", task)
    assert cloud.ended(step(service)) == ("AccessDeniedException", 1)
    assert cloud.aws.runs[0].outcome == "STOPPED"


@every_service
def test_a_timeout_stops_the_job(service):
    for options, starts in (({}, 1), ({"max_attempts": 2}, 2)):
        cloud = Cloud(seconds=5000, stop=[THROTTLE])
        assert cloud.ended(step(service, timeout_seconds=150, **options)) == ("Timeout", starts)


def test_a_missed_callback_stops_its_container_and_starts_no_other():
    document = step("ecs", timeout_seconds=150, input={"wait": False, "callback_at": "/group"})
    cloud = Cloud(seconds=5000, start=["lost reply"])
    assert cloud.ended(document) == ("Timeout", 1)
    assert "/v1/callbacks/" in cloud.aws.runs[0].parameters["group"]
    assert Cloud(seconds=5000).ended(document | {"max_attempts": 2}) == ("Timeout", 2)


@every_service
@pytest.mark.parametrize("fault", [None, "lost reply", "death"])
@pytest.mark.slow
def test_a_cancel_at_every_call_leaves_nothing_running(service, fault):
    def cloud_with_fault():
        cloud = Cloud(seconds=5000)
        cloud.aws.faults["start"] = [
            functools.partial(die, cloud, True) if fault == "death" else fault
        ]
        return cloud

    first = cloud_with_fault()
    first.ended(step(service), 30)
    times = sorted({(at - first.start) / 1e6 for at, _, _ in first.trace})
    accepted = (next(iter(first.jobs.values())).created_at - first.start) / 1e6
    starts = set()
    for at in [it - accepted for it in times if it >= accepted][:70]:
        status, started = cloud_with_fault().ended(step(service), at)
        assert status is Status.CANCELLED
        starts.add(started)
    assert starts == {0, 1}


@pytest.mark.parametrize(
    ("service", "cancel_after"), [*((it, None) for it in STARTS), ("ecs", 3), ("batch", 3)]
)
@pytest.mark.slow
def test_whichever_call_is_the_last(service, cancel_after):
    def run(crash):
        cloud = Cloud(seconds=5000 if cancel_after else 2)
        crash(cloud)
        ended = cloud.ended(step(service), cancel_after)
        if cancel_after:
            assert ended in ((Status.CANCELLED, 0), (Status.CANCELLED, 1))
        else:
            assert ended == (Status.SUCCESS, 1) or (ended, service in NO_TOKEN) == (
                ("StartUnknown", 0),
                True,
            )
        return cloud

    assert sum(1 for _ in at_every_call(run)) > 60
