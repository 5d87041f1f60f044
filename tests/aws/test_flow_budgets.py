"""What conditions, children and rounds may cost. docs/cost.md has the method."""

import pytest

from taskmill import aws
from taskmill.aws import provision
from tests.support import meter
from tests.support.aws import fresh_name
from tests.support.aws_account import Account
from tests.support.meter_flows import beyond_own_tasks, children, conditional_chain, loop, paging
from tests.support.meter_jobs import bill

pytestmark = pytest.mark.xdist_group("budgets")

WRITES = ("put_item", "update_item", "delete_item")


@pytest.mark.parametrize("steps", [200, pytest.param(1000, marks=pytest.mark.slow)])
def test_a_step_with_a_condition_keeps_to_its_budget(steps):
    found = bill(conditional_chain(steps), ticks=True)
    # A step that was skipped would be cheap.
    assert steps <= found.usage["invocations"] <= 1.1 * steps + 1
    assert found.per_million <= 5.95


@pytest.mark.parametrize(
    ("count", "steps", "lanes"),
    [
        (50, 1, 5),
        (50, 3, 5),
        (30, 10, 3),
        pytest.param(2000, 3, 100, marks=pytest.mark.full_size),
    ],
)
def test_a_child_keeps_to_its_budget(count, steps, lanes):
    found = bill(children(count, steps, lanes), ticks=True)
    assert beyond_own_tasks(found, steps) <= 12
    assert found.usage["s3_puts"] <= 1
    # The scheduler that ends a child's last task also ends the child, and starts the next.
    assert steps <= found.per_task["invocations"] <= 1.1 * steps + 0.2


def test_an_expression_costs_what_a_reference_does():
    def cost(link):
        job = conditional_chain(100)
        for step in job["steps"].values():
            if step.pop("if", None):
                step["input_from"] = {"/risk": link(step["after"][0])}
        return bill(job, ticks=True).per_million

    referred = cost(lambda before: {"step": before, "path": "/risk"})
    computed = cost(lambda before: {"expr": f"$steps.`{before}`.risk * 1"})
    assert computed <= 1.05 * referred


def test_a_round_keeps_to_its_budget():
    found = bill(loop(200), ticks=True)
    assert found.tasks == 200
    assert found.per_million <= 5.50


def test_a_round_that_reads_the_last_one_is_inserted_with_its_input_and_its_claim():
    assert bill(paging(100), ticks=True).per_task["write_units"] <= 6.5


@pytest.mark.slow
def test_dynalite_meters_the_paging_loop_as_the_model_does(dynalite, monkeypatch):
    """dynalite's count leaves out the indexes, so the model's is taken for those."""
    clients, index_units, writes = aws.Clients.emulated(dynalite), [], []
    table, modelled = provision.create_table(clients, fresh_name()), meter.index_units
    monkeypatch.setattr(
        meter, "index_units", lambda *it: index_units.append(modelled(*it)) or index_units[-1]
    )

    def job(account):
        index_units.clear()
        account.fault = lambda it: writes.append(it) if it.operation in WRITES else None
        return paging(100)(account)

    found, units = bill(job), 0
    for request in writes:
        sent = request.parameters | {"TableName": table, "ReturnConsumedCapacity": "TOTAL"}
        reply = getattr(clients.dynamodb, request.operation)(**sent)
        units += reply["ConsumedCapacity"]["CapacityUnits"]
    assert units + sum(index_units) == found.usage["write_units"] <= 6.5 * 100


def test_a_tick_pays_nothing_for_children_that_wait():
    with Account(ticks=True) as account:

        def quiet_tick():
            account.ticks = True
            account.run(180)
            account.ticks = False
            account.run()
            assert not account.get("/v1/status")["overdue_seconds"]
            usage = account.measure(account.tick)
            return [usage[it] for it in ("calls", "read_units", "write_units", "invocations")]

        idle = quiet_tick()
        each = {"items": [None] * 20, "steps": {"ask": {"type": "approval"}}}
        job_id = account.submit({"steps": {"each": each}})
        assert quiet_tick() == idle
        assert len(account.get(f"/v1/jobs?parent={job_id}")["jobs"]) == 20
