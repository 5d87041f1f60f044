"""What a task may cost. Counted from the adapters' requests; docs/cost.md has the method."""

import functools
from collections import Counter
from itertools import pairwise

import pytest

from taskmill import handler
from taskmill.model.base import ONE, Status
from taskmill.store import jobs, keys, tallies
from tests.support import meter
from tests.support.aws_account import Account, Timing, declared
from tests.support.meter_jobs import (
    batch,
    bill,
    bill_in_turn,
    bill_together,
    chain,
    idle_month,
    long_poll,
    one_task,
    slow_batch,
)
from tests.support.meter_pools import durations, first_start, over_ideal
from tests.support.meter_reads import worst_second

pytestmark = pytest.mark.xdist_group("budgets")


def ten_lanes(size):
    """Each lane that runs out looks for another item, which is a cost of the lane's."""
    return batch(size, batch_concurrency=10)


def slow_items(size):
    return lambda account: slow_batch(account, size, 2)


@functools.cache
def billed(shape, size):
    return bill(shape(size), ticks=True)


@pytest.mark.parametrize(
    ("shape", "size", "write_units", "dollars"),
    [
        (ten_lanes, 1000, 6.5, 5.50),
        (slow_items, 3000, 7.2, 6.10),
        pytest.param(batch, 10_000, 7.2, 5.50, marks=pytest.mark.slow),
        # With few items for each lane, the search of a lane that has run out weighs more.
        (batch, 3000, 7.3, 5.80),
        (batch, 1000, 7.5, 6.30),
        (chain, 500, 7.2, 5.75),
    ],
)
def test_a_task_keeps_to_its_budget(shape, size, write_units, dollars):
    found = billed(shape, size)
    assert found.per_task["write_units"] <= write_units
    assert found.usage["invocations"] <= 2.1 * size + 1
    assert found.per_million <= dollars


@pytest.mark.parametrize(
    ("upload_bytes", "seconds"), [(None, 2), pytest.param(200, 3, marks=pytest.mark.slow)]
)
def test_a_batch_of_100000_starts_at_once(upload_bytes, seconds):
    assert first_start(100_000, upload_bytes=upload_bytes) <= seconds


@pytest.mark.parametrize("shape", durations(0))
@pytest.mark.parametrize(
    ("size", "lanes"), [(200, 10), pytest.param(2000, 100, marks=pytest.mark.slow)]
)
def test_a_batch_takes_little_longer_than_an_ideal_pool(shape, size, lanes):
    assert over_ideal(durations(size)[shape], lanes) <= 1.2


def test_a_cancel_writes_no_row_for_an_item_that_has_not_started():
    size, lanes = 20_000, 10
    with Account() as account:
        account.tick()
        job_id = account.submit(
            {"type": "approval", "items": [None] * size, "batch_concurrency": lanes}
        )
        account.run(10)
        usage = account.measure(lambda: account.request("POST", f"/v1/jobs/{job_id}/cancel"))
        assert account.get(f"/v1/jobs/{job_id}")["counts"]["cancelled"] == size
        # Those of the items that ran, and the batch's own.
        assert sum(pk.startswith(keys.TASK_PREFIX) for pk, _ in account.table.items) == lanes + 1
        assert usage["write_units"] <= 0.03 * size
        [last] = account.get(f"/v1/jobs/{job_id}/tasks?cursor=0.{size - 1}")["tasks"]
        assert (last["status"], last["error"]["code"]) == ("CANCELLED", "cancelled")


def test_where_requests_take_twice_as_long_a_chain_costs_little_more_than_by_events_alone():
    usual = Timing()
    waits = {service: 2 * wait for service, wait in usual.waits.items()}
    slow = Timing(waits, cpu=2 * usual.cpu)

    def by_events(account):
        account.call_seconds = 0
        return chain(300)

    assert (
        bill(chain(300), timing=slow).per_million <= 1.05 * bill(by_events, timing=slow).per_million
    )


def test_a_whole_job_of_one_task_keeps_to_its_budget():
    found = bill_in_turn(one_task(), 50)
    assert found.per_task["write_units"] <= 13
    assert found.per_million <= 12.50
    # The first of all finds no open connection, and no scheduler that knows its type to be quick.
    assert bill(one_task()).per_million <= 13.20


@pytest.mark.parametrize(("shape", "size"), [(ten_lanes, 300), (chain, 50)])
@pytest.mark.slow
def test_a_task_costs_no_more_in_a_job_ten_times_the_size(shape, size):
    small, large = billed(shape, size).per_task, billed(shape, 10 * size).per_task
    for quantity in ("calls", "write_units", "invocations", "read_units"):
        assert large[quantity] <= small[quantity], quantity


@pytest.mark.parametrize(
    ("items", "lanes"), [(3000, 200), pytest.param(40_000, 620, marks=pytest.mark.full_size)]
)
def test_a_wide_batch_reads_at_most_three_units_for_each_item_of_its_best_second(items, lanes):
    peak = worst_second(items, lanes)
    assert peak.read_units <= 3 * peak.items
    assert peak.on_one_key <= 0.6 * peak.items
    assert not peak.reads_refused


def test_lambdas_own_lines_for_each_invocation_are_off_as_the_model_assumes():
    logging = declared("Globals")["Function"]["LoggingConfig"]
    assert (logging["LogFormat"], logging["SystemLogLevel"]) == ("JSON", "WARN")


@pytest.mark.parametrize("shape", [chain(5), batch(5, batch_concurrency=1)], ids=["chain", "batch"])
def test_by_events_one_handler_is_five_table_calls_and_two_invokes_from_the_next(shape):
    # With these times, a gap's digits count the calls in series: 5.02 ms is five and two.
    waits = {"dynamodb": 1, "lambda": 0.01, "sqs": 1000, "ssm": 0, "s3": 1000}
    with Account(
        timing=Timing(waits, delivery=0, cpu=0, connection=0, connection_cpu=0)
    ) as account:
        times, account.call_seconds = [], 0
        account.register(handler("echo")(lambda task: times.append(account.now())))
        account.submit(shape)
        account.run()
    gaps = [divmod(later - earlier, 1000) for earlier, later in pairwise(times)]
    assert len(gaps) == 4
    assert max(table_calls for table_calls, _ in gaps) <= 5
    assert {rest // 10 for _, rest in gaps} == {2}


def test_a_tick_pays_nothing_for_what_is_finished_delayed_or_blocked():
    with Account() as account:

        def quiet_tick():
            account.ticks = True
            account.run(300)
            account.ticks = False
            account.run()
            usage = account.measure(account.tick)
            assert usage["query"] and not usage["scan"]
            return [usage[it] for it in ("calls", "read_units", "write_units", "invocations")]

        idle = quiet_tick()
        account.submit(batch(200))
        account.submit(batch(200, delay_seconds=86_400))
        for _ in range(100):
            account.submit(one_task() | {"delay_seconds": 86_400})
        # Each waits behind an approval: for its lane, for its key, or for the step before it.
        waiting = {"type": "approval", "items": [None] * 200}
        account.submit(waiting | {"batch_concurrency": 1})
        account.submit(waiting | {"batch_concurrency": 200, "concurrency_key": "one"})
        account.submit(chain(200, type="approval"))
        account.request("PATCH", "/v1/types/http", {"paused": True})
        account.submit({"type": "http", "items": [{"url": "https://a.test"}] * 100})
        assert quiet_tick() == idle
        assert len(account.table.items) > 1200


def test_an_idle_stack_costs_under_a_dollar_a_month():
    usage, metrics = idle_month()
    assert usage["invocations"] == pytest.approx(2 * 730 * 60)
    assert usage.dollars() + meter.METRIC_MONTH * len(metrics) < 1
    assert not metrics


@pytest.mark.slow
def test_the_status_of_100000_items_takes_50_read_units_however_they_stand():
    with Account() as account:
        # No handler runs. The ends are tallied below, in the order that is dearest to read.
        account.tick()
        account.role("task-echo").entry = lambda *_: None
        job_id = account.submit({"type": "echo", "items": [0] * 100_000})
        account.run()

        def finish(stack, pages, count):
            job = jobs.get(stack, job_id)
            tally = tallies.Tally(f"{job.ref}#0", 100_000)
            for first in pages:
                positions = range(first * keys.PAGE, first * keys.PAGE + count)
                ends = {at: ONE[Status.FAILURE if at % 2 else Status.SUCCESS] for at in positions}
                tallies.add(stack, tally, ends, job.expires_at)

        for pages, count in [((), 0), (range(1000), 50), (range(1000), 99), (range(999), 100)]:
            account.using(functools.partial(finish, pages=pages, count=count))
            account.usage.clear()
            counts = account.get(f"/v1/jobs/{job_id}")["counts"]
            assert account.usage["read_units"] <= 50
            assert counts["succeeded"] + counts["failed"] >= len(pages) * count


@pytest.mark.parametrize(
    ("limit", "backlog"), [(1, 100), (5, 100), (5, 1000), (50, 1000), (5000, 500)]
)
@pytest.mark.slow
def test_a_limited_task_costs_no_more_as_the_limit_and_the_backlog_grow(limit, backlog):
    job = batch(backlog, batch_concurrency=backlog if limit < backlog else 100)
    settings = {"max_concurrency": limit}
    usage = bill(job, settings=settings, most_calls=30 * backlog, ticks=True).per_task
    assert usage["write_units"] <= 14
    assert usage["read_units"] <= 20
    assert usage["invocations"] <= 2.1
    assert usage.dollars() * meter.MILLION <= 14


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "keys", "items", "lanes"),
    [
        ({"max_concurrency": 100}, 1, 2000, 100),
        pytest.param({"max_concurrency": 200}, 1, 4000, 4000, marks=pytest.mark.full_size),
        ({"max_concurrency": 50}, 5, 200, 100),
        ({"rate_per_second": 20}, 10, 50, 50),
    ],
    ids=str,
)
def test_a_busy_limit_keeps_to_that_budget_with_one_fair_key_or_several(
    settings, keys, items, lanes
):
    found = bill_together([batch(items, batch_concurrency=lanes)] * keys, settings=settings)
    assert found.per_million <= 14


@pytest.mark.parametrize(("limit", "partition", "each"), [(5, "waiter", 2), (5000, "slot", 3)])
def test_the_writes_to_one_partition_that_cap_a_limited_types_rate(limit, partition, each):
    writes = Counter()

    def count(request):
        if request.operation in ("put_item", "update_item", "delete_item"):
            item = request.parameters.get("Item") or request.parameters["Key"]
            writes[item["pk"]["S"]] += 1

    def job(account):
        account.fault = count
        return batch(200, batch_concurrency=200)

    bill(job, settings={"max_concurrency": limit})
    [busiest] = (number for key, number in writes.items() if key.startswith(partition))
    assert busiest / 200 == pytest.approx(each, abs=0.2)


def test_waiting_for_a_job_of_ten_seconds_costs_76_dollars_a_million():
    assert long_poll(10).dollars() * meter.MILLION == pytest.approx(76, abs=1)
