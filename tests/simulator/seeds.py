"""One run from one seed."""

from dataclasses import replace
from typing import NamedTuple

from taskmill.aws import CALL_SECONDS
from tests.simulator import sizes
from tests.simulator.aws_jobs import AwsJobs
from tests.simulator.call_workload import QuickTasks
from tests.simulator.callback_workload import Callbacks
from tests.simulator.checks import Violation
from tests.simulator.chunk_workload import Chunks
from tests.simulator.early_workload import EarlyEnds
from tests.simulator.expression_workload import Computed
from tests.simulator.flow_workload import Branches, Chains, ChunkedFlows, Flows
from tests.simulator.machines import Machines
from tests.simulator.outside import Polls
from tests.simulator.s3 import S3Batches
from tests.simulator.saga_workload import (
    CancelledWork,
    DoubtfulUndos,
    FailedUndos,
    LeftStanding,
    NestedSagas,
    Sagas,
)
from tests.simulator.tenants import Namespaces, Tenants
from tests.simulator.wait_workload import Bursts, CancelledLocks, Events, Locks
from tests.simulator.workload import Backfills, Pools, Workload
from tests.simulator.world import World

GENERAL = (
    *(Workload, Flows, Pools, Flows, Chunks, Workload, Flows, ChunkedFlows, Chains),
    *(Tenants, QuickTasks, Branches, Backfills),
)
FAMILIES = (
    *GENERAL,
    *(DoubtfulUndos, Flows, Chunks, CancelledWork, Namespaces, Computed, Callbacks),
    *(Sagas, NestedSagas, FailedUndos, LeftStanding, Events, Locks, CancelledLocks, Bursts),
    *(EarlyEnds, EarlyEnds, Machines, Machines, Polls, Polls, S3Batches, S3Batches, AwsJobs),
)
"""Both have a prime length, so each family meets every other choice that a remainder makes."""


class Run(NamedTuple):
    world: World
    violation: str | None


def run(seed, workload=None, **forced):
    """`workload` is a `Family`, or a partial of one. `forced` overrides the faults that are drawn.

    One seed in eight has no faults, and one in five goes through the AWS adapters. In four of
    seven, schedulers call quick handlers.
    """
    prompt = seed % 8 == 0 and not forced
    workload = workload or FAMILIES[seed % len(FAMILIES)]
    family = getattr(workload, "func", workload)
    settings = family.settings(seed) | {"call_seconds": CALL_SECONDS if seed % 7 < 4 else 0}
    with family.world_type(seed, aws=seed % 5 == 4, **settings) as world:
        if world.rng.random() < 0.5:
            world.patch(*sizes.SMALL)
        world.faults = replace(family.draw_faults(world.rng, prompt=prompt), **forced)
        world.note(family.__name__, world.faults)
        try:
            workload(world, prompt=prompt).play()
            world.run(0)
        except Violation as violation:
            return Run(world, str(violation))
    return Run(world, None)


def report(seed, outcome, lines=60):
    return (
        f"{outcome.world.story(lines)}\n\nSeed {seed}: {outcome.violation}\n"
        f"For the whole trace: python -m tests.simulator --replay {seed}"
    )
