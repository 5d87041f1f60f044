"""A scheduler calls quick handlers, and whatever befalls a call loses nothing but time."""

from collections import Counter
from itertools import pairwise
from statistics import median

import pytest

from taskmill import RetryLater, handler
from taskmill.model.runs import TaskId
from taskmill.stack import SECOND
from taskmill.store import keys
from tests.bounded.support import ended, tasks
from tests.support.aws_account import LOST_REPLY, TIMEOUT
from tests.support.aws_table import Refusal
from tests.support.meter_jobs import chain

STEPS = 8
ODD = "step-4"


def is_call(request):
    return b'"reply_by"' in request.parameters.get("Payload", b"")


def run(account, odd=lambda task: None, *, fault=lambda request: None, **options):
    """A chain of quick steps, of which one does `odd`. It runs with no tick."""
    starts, calls = [], []

    @handler("work", **options)
    def work(task):
        starts.append((task.step, account.now()))
        if task.step == ODD and task.attempt == 1:
            odd(task)

    def note(request):
        calls.extend([account.now()] * is_call(request))
        return fault(request)

    account.register(work, timeout_seconds=900)
    account.tick()
    account.fault, job = note, chain(STEPS)
    job_id = account.submit(
        {"steps": {it: step | {"type": "work"} for it, step in job["steps"].items()}}
    )
    account.run()
    assert account.get(f"/v1/jobs/{job_id}")["status"] == "SUCCESS"
    return job_id, starts, calls


def runs(starts):
    return Counter(step for step, _ in starts)


def errors(account, job_id):
    odd = next(it for it in tasks(account, job_id) if it["step"] == ODD)
    attempts = account.get(f"/v1/tasks/{odd['id']}")["attempts"]
    return [it["error"] and it["error"]["code"] for it in attempts]


def test_once_a_type_has_been_quick_its_steps_follow_each_other_in_one_scheduler(account):
    _, starts, calls = run(account)
    assert len(calls) >= STEPS - 2
    assert median(later[1] - earlier[1] for earlier, later in pairwise(starts)) <= 0.110 * SECOND


@pytest.mark.parametrize(
    "options", [{"max_attempts": 1}, {"on_zombie": "fail"}, {"max_concurrency": 5}]
)
def test_a_type_that_may_not_run_twice_or_has_a_limit_is_never_called(account, options):
    assert run(account, **options)[2] == []


@pytest.mark.parametrize("seconds", [0.07, 0.09, 0.11, 0.13, 0.16, 3])
def test_a_step_that_outlasts_its_call_runs_once_and_is_heard(account, seconds):
    _, starts, _ = run(account, lambda task: account.sleep(seconds))
    assert set(runs(starts).values()) == {1}


def test_one_hang_up_does_not_end_a_schedulers_calls(account):
    _, starts, calls = run(account, lambda task: account.sleep(3))
    assert max(calls) > dict(starts)[ODD]


def test_a_type_whose_calls_are_always_late_is_seldom_called(account):
    hang_ups = []

    def fault(request):
        hang_ups.extend([account.now()] * is_call(request))
        return LOST_REPLY if is_call(request) else None

    account.fault = fault
    assert ended(account, account.submit(chain(200)))["status"] == "SUCCESS"
    assert 1 <= len(hang_ups) <= 5 * len(account.role("scheduler").warm)


@pytest.mark.parametrize(
    ("fault", "most_calls"),
    [(Refusal(429, "TooManyRequestsException"), 1), (TIMEOUT, 3), (LOST_REPLY, 3)],
)
def test_a_call_that_is_refused_or_lost_is_sent_as_an_event_and_spends_nothing(
    account, fault, most_calls
):
    job_id, starts, calls = run(account, fault=lambda it: fault if is_call(it) else None)
    assert set(runs(starts).values()) == {1}
    assert 1 <= len(calls) <= most_calls * len(account.role("scheduler").warm)
    assert {it["attempt"] for it in tasks(account, job_id)} == {1}


def test_a_death_in_a_call_is_known_from_the_reply(account):
    def die(task):
        account._lambda.kill(account.loop.process, "Runtime.OutOfMemory")
        account.sleep(0)

    assert errors(account, run(account, die)[0]) == ["zombie", None]


def test_a_handler_that_cannot_report_its_wait_after_the_hang_up_spends_no_attempt(account):
    refused = []

    def wait(task):
        account.sleep(1)
        refused.append(account.loop.process)
        raise RetryLater(5)

    def fault(request):
        is_refused = account.loop.process in refused and request.operation == "update_item"
        return Refusal(400, "ThrottlingException") if is_refused else None

    assert errors(account, run(account, wait, fault=fault)[0]) == [None, None]


def test_a_scheduler_that_dies_with_steps_uncounted_leaves_them_to_a_tick(account):
    def fault(request):
        if is_call(request) and b"step-6" in request.parameters["Payload"]:
            account._lambda.kill(account.loop.process, "Runtime.ExitError")

    account.fault, account.ticks = fault, True
    job = ended(account, account.submit(chain(STEPS)))
    assert (job["status"], job["counts"]["succeeded"]) == ("SUCCESS", STEPS)
    assert any(it.dead for it in account.invocations)


@pytest.mark.parametrize("is_rewritten", [False, True])
def test_a_called_tasks_row_is_read_only_if_another_has_written_it(account, is_rewritten):
    reads = []

    def rewrite(task):
        key = keys.task(TaskId.parse(task.id))
        row = account.table.items[key]
        row["body"] = {"S": row["body"]["S"].replace('"w":"', '"w":"' + "x" * is_rewritten)}

    def note(request):
        if request.operation == "get_item" and request.function.endswith("scheduler"):
            reads.append(request.parameters["Key"]["sk"]["S"])

    run(account, rewrite, fault=note)
    assert reads.count("04") == is_rewritten
