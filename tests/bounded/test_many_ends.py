"""A scheduler that hears of many ends at once, as in `dev`, counts them in few writes."""

import pytest

from taskmill import handler
from tests.bounded.support import ended
from tests.support.aws_table import Refusal

ITEMS = 30


def is_tally_write(request):
    is_update = request.operation == "update_item"
    return is_update and request.parameters["Key"]["pk"]["S"].startswith("tally#")


def run_with_ends_told_together(account, fault):
    """Returns the job, once a scheduler has got all the handlers' wake-ups in one event."""
    held = []

    def hold(request):
        if request.operation == "invoke" and request.function.endswith("task-work"):
            held.append({"body": request.parameters["Payload"].decode()})
            return Refusal(403, "AccessDeniedException")
        return None

    account.register(handler("work", max_attempts=1)(lambda task: task.input))
    account.tick()
    account.ticks, account.fault = False, hold
    job = account.submit({"type": "work", "items": list(range(ITEMS))})
    account.run()
    assert len(held) == ITEMS
    account.fault = fault
    account.send(account.role("scheduler"), {"Records": held})
    account.run()
    return job


def test_ends_that_come_in_one_event_take_one_write_of_their_tally(account):
    writes = []
    job = run_with_ends_told_together(account, lambda it: writes.append(is_tally_write(it)))
    found = account.get(f"/v1/jobs/{job}")
    assert (found["status"], found["counts"]["succeeded"]) == ("SUCCESS", ITEMS)
    assert sum(writes) == 1


@pytest.mark.parametrize("dies", [False, True])
def test_a_tick_counts_them_if_that_write_is_not_made(account, dies):
    def refuse(request):
        if is_tally_write(request) and dies:
            account._lambda.kill(account.loop.process, "Runtime.ExitError")
        return Refusal(400, "ThrottlingException") if is_tally_write(request) else None

    job = run_with_ends_told_together(account, refuse)
    assert account.get(f"/v1/jobs/{job}")["status"] == "PROGRESS"
    account.ticks, account.fault = True, lambda _: None
    found = ended(account, job)
    assert (found["status"], found["counts"]["succeeded"]) == ("SUCCESS", ITEMS)
