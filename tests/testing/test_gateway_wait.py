"""`?wait=` as the gateway serves it on AWS. `taskmill dev` never enters the gateway's loop."""

import pytest

from taskmill import handler
from taskmill.stack import SECOND
from taskmill.testing.sandbox import Sandbox


@handler("double")
def double(task):
    return 2 * task.input


@pytest.fixture
def sandbox():
    return Sandbox({"double": double}, (), {})


def wait(sandbox, seconds, *, job_runs_after):
    """The reply to one request, and the length of each pause that the gateway made."""
    job = sandbox.client.submit("double", input=21)
    clock, pauses = sandbox.stack.clock, []

    def sleep(pause):
        pauses.append(pause)
        clock.time += round(pause * SECOND)
        if sum(pauses) >= job_runs_after:
            list(sandbox.run(job.id))

    clock.sleep = sleep
    reply = sandbox.client._transport.call("GET", f"/v1/jobs/{job.id}", query={"wait": seconds})
    return reply, pauses


@pytest.mark.parametrize(("ends_after", "lag"), [(0.1, 0.1), (10, 0.5)])
def test_it_answers_soon_after_the_job_ends(sandbox, ends_after, lag):
    reply, pauses = wait(sandbox, 25, job_runs_after=ends_after)
    assert (reply["status"], reply["result"]) == ("SUCCESS", 42)
    assert ends_after <= sum(pauses) <= ends_after + lag


@pytest.mark.parametrize("seconds", [0, 0.3, 25])
def test_it_gives_up_on_time_and_reads_about_twice_a_second(sandbox, seconds):
    reply, pauses = wait(sandbox, seconds, job_runs_after=60)
    assert reply["status"] == "INIT"
    assert sum(pauses) == pytest.approx(seconds, abs=0.001)
    assert len(pauses) <= 12 + 2 * seconds
