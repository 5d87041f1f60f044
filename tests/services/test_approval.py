"""The approval type, through a real `taskmill dev`."""

from datetime import datetime

import pytest

from tests.support.dev import wait_until

pytestmark = pytest.mark.xdist_group("services")

DAY = 86_400


def waiting(dev, **options):
    job = dev.submit({"type": "approval", "input": "Ship it?", **options})
    return wait_until(
        lambda: [it for it in dev.tasks(job["id"]) if it["waiting_for"] == "callback"]
    )[0]


def days_allowed(task):
    start, end = (datetime.fromisoformat(task[name]) for name in ("started_at", "deadline_at"))
    return round((end - start).total_seconds() / DAY)


def resolve(dev, task, answer):
    return dev.request("POST", f"/v1/tasks/{task['id']}/resolve", json=answer).status


def test_it_waits_seven_days_for_one_answer(dev):
    task = waiting(dev)
    assert days_allowed(task) == 7
    assert resolve(dev, task, {"result": {"by": "ops"}}) == 200
    assert resolve(dev, task, {"error": "Too late."}) == 409
    assert dev.finish(task["job_id"])["result"] == {"by": "ops"}


def test_a_rejection_is_not_asked_again(dev):
    task = waiting(dev)
    assert resolve(dev, task, {"error": "Over budget."}) == 200
    assert dev.finish(task["job_id"])["status"] == "FAILURE"
    (task,) = dev.tasks(task["job_id"])
    assert (task["attempt"], task["error"]["message"]) == (1, "Over budget.")


def test_it_fails_once_its_timeout_has_passed(dev):
    (task,) = dev.tasks(dev.run({"type": "approval", "timeout_seconds": 1})["id"])
    assert (task["status"], task["attempt"], task["error"]["code"]) == ("FAILURE", 1, "zombie")


def test_the_live_timeout_applies_unless_the_step_has_its_own(dev):
    def set_timeout(seconds):
        changed = dev.request("PATCH", "/v1/types/approval", json={"timeout_seconds": seconds})
        assert changed.status == 200

    set_timeout(2 * DAY)
    wait_until(lambda: days_allowed(waiting(dev)) == 2)
    assert days_allowed(waiting(dev, timeout_seconds=10 * DAY)) == 10
    set_timeout(None)
    wait_until(lambda: days_allowed(waiting(dev)) == 7)
