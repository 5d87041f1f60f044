"""What a Step Functions definition may cost. docs/cost.md has the method."""

import pytest

from tests.support.meter_jobs import bill
from tests.support.meter_machines import passes, tasks

pytestmark = pytest.mark.xdist_group("budgets")


def further_state(**options):
    """What one more Task state adds to a run."""
    short, long = (bill(tasks(count, **options), ticks=True).usage for count in (50, 250))
    long.subtract(short)
    return long.per(200)


@pytest.mark.parametrize(("size", "dollars"), [(200, 5.5), (600, 8)])
def test_a_bound_task_state_keeps_to_its_budget(size, dollars):
    assert further_state(size=size).dollars() * 1e6 <= dollars


def test_a_timeout_on_every_state_adds_no_read_or_write():
    timed, plain = further_state(TimeoutSeconds=300), further_state()
    assert timed["write_units"] <= plain["write_units"] + 0.02
    assert timed["read_units"] <= plain["read_units"] + 0.05
    assert timed.dollars() * 1e6 <= 5.5


def test_states_that_only_compute_write_nothing_but_a_checkpoint_in_a_thousand():
    few, many, most = (bill(passes(count)).usage for count in (2, 990, 10_990))
    assert many["write_units"] <= few["write_units"]
    assert most["write_units"] - many["write_units"] <= 10 * 6
    assert most["s3_puts"] == 0
    assert most["invocations"] == few["invocations"]
