"""Chunks that are long, many or in trouble, on the clock and the counters of a modelled account."""

import json
from collections import Counter, defaultdict
from unittest import mock

import pytest

from taskmill import PermanentError, RetryLater, bulk_handler, handler
from taskmill.engine.groups import listings
from taskmill.model.runs import TaskId
from taskmill.sdk.chunk import MOST_SMALL
from taskmill.stack import SECOND
from taskmill.store import tasks as task_store
from tests.bounded.support import codes, ended, retry, tasks, upload
from tests.support.aws_table import Refusal


def deploy(account, code=lambda task: task.input, *, timeout_seconds=30, **options):
    """Returns the indexes that each invocation of the type `work` comes to run."""
    runs = defaultdict(list)

    @handler("work", **options)
    def work(task):
        runs[account.loop.process.number].append(task.index)
        return code(task)

    account.register(work, timeout_seconds=timeout_seconds)
    account.tick()
    return runs.values()


def submit(account, items, chunk_size=None, **options):
    job = {"type": "work", "items": items, "chunk_size": chunk_size or len(items)}
    return account.submit(job | options)


def attempts(account, task):
    return account.get(f"/v1/tasks/{task['id']}")["attempts"]


def test_a_chunk_hands_back_what_lambda_has_no_time_for_and_spends_no_attempt(account):
    runs = deploy(account, lambda task: account.sleep(4))
    job = submit(account, [0] * 12)
    assert ended(account, job)["status"] == "SUCCESS"
    assert list(runs) == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9], [10, 11]]
    assert [len(attempts(account, it)) for it in tasks(account, job)] == [1] * 12
    assert not [it for it in account.invocations if it.error]


def test_each_call_has_its_whole_timeout_however_late_in_the_chunk(account):
    runs = deploy(account, lambda task: account.sleep(task.input), timeout_seconds=300)
    job = submit(account, [20] * 7 + [195], timeout_seconds=200)
    assert ended(account, job)["status"] == "SUCCESS"
    assert list(runs) == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert [it["attempt"] for it in tasks(account, job)] == [1] * 8


def test_the_timeout_is_not_for_the_whole_chunk(account):
    runs = deploy(account, lambda task: account.sleep(9), timeout_seconds=900)
    job = submit(account, [0] * 30, timeout_seconds=10)
    assert (ended(account, job)["status"], len(runs)) == ("SUCCESS", 1)


def test_a_long_chunk_reports_as_it_goes_and_its_reports_are_folded(account):
    deploy(account, lambda task: account.sleep(1) or f"{task.index:900}", timeout_seconds=900)
    job = submit(account, [0] * 200)
    began = account.now()
    for _ in range(6):
        account.run(30)
        behind = (account.now() - began) / SECOND - codes(account, job)["SUCCESS"]
        assert 0 < behind < 9
    ended(account, job)
    found = tasks(account, job)
    assert [it["result"] for it in found] == [f"{index:900}" for index in range(200)]
    id = TaskId.parse(found[0]["id"])._replace(is_chunk=True)
    row = account.using(lambda stack: task_store.get_task(stack, id))
    assert len(row.chunk.pages) <= MOST_SMALL + 1 < account.usage["put_object"] / 3


def test_items_that_kill_their_process_one_by_one_leave_a_small_row(account):
    def die(task):
        account._lambda.kill(account.loop.process, "Runtime.OutOfMemory", "x" * 500)
        account.sleep(0)

    sizes = []
    account.fault = lambda it: sizes.append(len(str(it.parameters.get("Item"))))
    deploy(account, die)
    job = submit(account, [0] * 30, max_attempts=2)
    assert ended(account, job)["counts"]["failed"] == 30
    for task in tasks(account, job):
        assert [it["error"]["code"] for it in attempts(account, task)] == ["zombie"] * 2
    assert max(sizes) < 9000


def test_items_that_only_wait_spend_nothing_when_the_table_refuses_their_report(account):
    until = []

    def work(task):
        if not until:
            until.append(account.now() + 60 * SECOND)
        if account.now() < until[0]:
            raise RetryLater(100)

    def fault(request):
        is_write = request.function.endswith("work") and request.operation == "update_item"
        is_refused = is_write and until and account.now() < until[0]
        return Refusal(400, "ThrottlingException") if is_refused else None

    runs, account.fault = deploy(account, work), fault
    job = submit(account, [0] * 3)
    account.run(90)
    assert (codes(account, job), len(runs)) == ({"INIT": 3}, 1)
    assert ended(account, job)["status"] == "SUCCESS"
    assert not [it for task in tasks(account, job) for it in attempts(account, task) if it["error"]]


@pytest.mark.parametrize("chunk_size", [7, 100])
def test_a_chunk_may_lie_across_segments(account, chunk_size):
    def work(task):
        if task.index % 9 == 0 and task.attempt == 1:
            raise ValueError("once")
        if task.index == 31 and not is_mended:
            raise PermanentError("no")
        return task.input

    is_mended, runs = False, deploy(account, work)
    items = [{"n": n, "pad": "é" * (n % 40)} for n in range(130)]
    with mock.patch.object(listings, "SEGMENT_BYTES", 1000):
        id = upload(account, "\n".join(map(json.dumps, items)).encode())
        job = {"type": "work", "items_upload": id, "chunk_size": chunk_size, "input": {"a": 1}}
        first = ended(account, account.submit(job))
    is_mended = True
    second = ended(account, retry(account, first["id"]))
    assert [it["result"] for it in tasks(account, second["id"])] == [it | {"a": 1} for it in items]
    twice = [n for n in range(130) if n % 9 == 0 or n == 31]
    assert Counter(index for run in runs for index in run) == Counter([*range(130), *twice])


@pytest.mark.parametrize("chunk_size", [2, 7, 40, 129])
def test_chunks_get_their_own_items_from_a_list_that_is_cut_to_their_size(account, chunk_size):
    deploy(account)
    items = [{"n": n, "pad": "é" * (n * 37 % 3000)} for n in range(131)]
    with mock.patch.object(listings, "SEGMENT_BYTES", 400_000):
        id = upload(account, "\n".join(map(json.dumps, items)).encode())
        submitted = {"type": "work", "items_upload": id, "chunk_size": chunk_size}
        job = ended(account, account.submit(submitted))
    assert [it["result"] for it in tasks(account, job["id"])] == items


@pytest.mark.slow
def test_failures_among_many_items_are_found_without_reading_the_rest(account):
    bad = [5, 20_011, 20_012, 29_999]

    @bulk_handler("work", chunk_size=50)
    def work(tasks):
        return [PermanentError("no") if it.index in bad else "x" * 80 for it in tasks]

    @handler("look")
    def look(task):
        account.usage.clear()
        return list(task.item_errors["many"]), dict(account.usage)

    account.register(work)
    account.register(look)
    account.tick()
    many = {"type": "work", "items": [0] * 30_000, "tolerated_failures": 4}
    job = account.submit({"steps": {"many": many, "look": {"type": "look", "after": ["many"]}}})
    assert ended(account, job)["status"] == "SUCCESS"
    indexes, in_handler = tasks(account, job, "look")[0]["result"]
    account.usage.clear()
    listed = account.get(f"/v1/jobs/{job}/tasks?status=FAILURE&step=many")
    assert [it["index"] for it in listed["tasks"]] == indexes == bad
    for usage in (in_handler, account.usage):
        # Of 6 pages of chunks and 600 reports, those that have a failure. And the page of steps.
        assert (usage["query"] <= 3 + 1, usage["get_object"]) == (True, 3)


def test_a_rate_counts_the_calls_of_a_bulk_handler(account):
    calls = []

    @bulk_handler("work", chunk_size=10, rate_per_second=0.5)
    def work(tasks):
        calls.append((account.now() / SECOND, len(tasks)))
        return [0] * len(tasks)

    account.register(work)
    account.tick()
    ended(account, account.submit({"type": "work", "items": [0] * 40}))
    assert [size for _, size in calls] == [10] * 4
    assert 5.8 < calls[-1][0] - calls[0][0] < 7


@pytest.mark.parametrize(
    ("of_type", "of_step"), [({"rate_per_second": 50}, {}), ({}, {"concurrency_key_from": ""})]
)
def test_items_go_singly_under_a_rate_or_keys_of_their_own(account, of_type, of_step):
    runs = deploy(account, **of_type)
    ended(account, submit(account, [1, 2, 3], **of_step))
    assert sorted(runs) == [[0], [1], [2]]


@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"items": [1, 2], "chunk_size": 2},
        {"items": [1]},
        {"repeat": {"until": {"equals": 1}}},
    ],
    ids=["task", "chunk", "item", "round"],
)
def test_a_failure_that_a_retry_keeps_can_be_read(account, shape):
    """Its traceback and its log are blobs of the earlier job."""

    def work(task):
        print("y" * 1000)
        raise PermanentError("x" * 1000)

    deploy(account, work)
    steps = {"kept": {"type": "work", "optional": True, **shape}, "other": {"type": "work"}}
    first = ended(account, account.submit({"steps": steps}))["id"]
    second = ended(account, retry(account, first))["id"]
    [before], [after] = (attempts(account, tasks(account, it, "kept")[0]) for it in (first, second))
    assert "in work" in before["traceback"]
    assert (after["error"], after["traceback"]) == (before["error"], None)


def test_the_line_for_an_items_error_has_its_own_attempt_and_not_its_chunks(account, caplog):
    deploy(account, lambda task: 1 / task.input, max_attempts=1)
    ended(account, submit(account, [1, 1, 0]))
    [line] = [it for it in caplog.records if it.message == "The handler raised"]
    assert (line.task_id[-2:], line.attempt) == ("-2", 1)
