"""A record on which every scheduler dies is given up after six deaths, and not before."""

import pytest

from taskmill.model.base import Status
from tests.simulator import clients, endings, sizes
from tests.simulator.checks import Violation
from tests.simulator.faults import Faults
from tests.simulator.plants import Plant


def run(world):
    """Only a scheduler that lists the batch's items reads a blob."""
    steps = {
        "find": {"type": "work", "input": {"makes": [{}], "pad": 5000}},
        "each": {"type": "work", "items_from": {"step": "find", "path": "/items"}},
        "last": {"type": "work", "input": {}, "after": ["each"]},
    }
    world.patch(*sizes.SMALL)
    clients.submit(world, {"steps": steps})
    world.run()
    endings.check(world)
    [job] = world.checks.jobs.values()
    return job.status, [world.checks.steps[job.ref][name].code for name in steps]


def test_a_batch_that_kills_every_scheduler_is_abandoned(new_world):
    ends = run(new_world(Faults(fatal="get_blob")))
    assert ends == (Status.FAILURE, [None, "abandoned", "upstream_failed"])


def test_giving_up_after_five_deaths_is_caught(new_world):
    early = Plant("are_used_up", "MOST", "MOST - 2")
    with early.planted(), pytest.raises(Violation, match="abandoned"):
        run(new_world(Faults(fatal="get_blob")))
