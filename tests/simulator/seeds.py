"""One run from one seed."""

from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import NamedTuple
from unittest.mock import patch

from taskmill import folders
from taskmill.aws import CALL_SECONDS
from taskmill.engine.chunks import rules as chunks
from taskmill.engine.groups import listings, pool, sweep
from taskmill.engine.limits import line, occasions, queue, slots
from taskmill.engine.plans import submit
from taskmill.engine.retry import carry
from taskmill.engine.runs import parents
from taskmill.engine.work import tick
from taskmill.sdk import chunk
from taskmill.stack import DAY, SECOND
from taskmill.store import items, keys, payloads, tallies
from tests.simulator import endings, faults
from tests.simulator.call_workload import QuickTasks
from tests.simulator.checks import Violation
from tests.simulator.chunk_workload import Chunks
from tests.simulator.flow_workload import Branches, Chains, ChunkedFlows, Flows
from tests.simulator.tenants import Namespaces, Tenants
from tests.simulator.workload import FUNCTIONS, Backfills, Pools, Workload
from tests.simulator.world import World

SMALL = (
    (keys, "PAGE", 3),
    (tallies, "BRANCHES", 2),
    (tallies, "MILESTONES", (2,)),
    (tallies, "FEW_LEAVES", 1),
    (listings, "SEGMENT_BYTES", 200),
    (listings, "OVERLAP_BYTES", 20),
    (payloads, "SMALL_BYTES", 3000),
    (folders, "SMALL_BYTES", 3000),
    (parents, "MOST_AT_HAND", 1),
    (parents, "ANSWER_BYTES", 100),
    (submit, "STEPS_PER_PART", 4),
    (carry, "PAGES_PER_PART", 1),
    (pool, "ITEMS_PER_PART", 4),
    (pool, "GLANCE_DRAWS", 1),
    (items, "FEW_LANES", 2),
    (chunks, "SHRINK", 2),
    (chunk, "MOST_SMALL", 1),
    (chunk, "FULL_BYTES", 6000),
    (sweep, "PAGES_PER_PART", 1),
    (tick, "PAGE", 2),
    (slots, "SLOTS_PER_READ", 2),
    (line, "WAITERS_PER_READ", 1),
    (queue, "WAITERS_PER_READ", 1),
    (queue, "AT_ONCE", 2),
    (queue, "ROUNDS", 3),
    (occasions, "KEYS_AT_ONCE", 1),
)
"""With these sizes, a job of ten tasks takes the paths that one of 100,000 does."""

WORKLOADS = (
    *(Workload, Flows, Pools, Flows, Chunks, Workload, Flows, ChunkedFlows, Chains),
    *(Tenants, QuickTasks, Branches, Backfills),
)
"""Thirteen, so that each meets every other choice that is made by the seed's remainder."""


class Run(NamedTuple):
    world: World
    violation: str | None


@contextmanager
def small_pages():
    with ExitStack() as patches:
        for module, name, size in SMALL:
            patches.enter_context(patch.object(module, name, size))
        yield


def run(seed, workload=None, **forced):
    """One seed in eight has no faults and no ticks: wake-ups alone must carry it to its end.

    One in five goes through the AWS adapters. In four of seven, schedulers call quick handlers.
    """
    prompt = seed % 8 == 0 and not forced
    if workload is None:
        workload = WORKLOADS[seed % len(WORKLOADS)]
        workload = Namespaces if workload is Tenants and seed % 3 == 0 else workload
    expiring = {"max_job_days": 500 * SECOND / DAY} if seed % 16 == 1 else {}
    with ExitStack() as scope:
        calls = {"call_seconds": CALL_SECONDS if seed % 7 < 4 else 0}
        world = scope.enter_context(World(seed, aws=seed % 5 == 4, **expiring | calls))
        if world.rng.random() < 0.5:
            scope.enter_context(small_pages())
        world.faults = faults.Faults(ticks=False) if prompt else faults.draw(world.rng, FUNCTIONS)
        world.faults = replace(world.faults, **forced)
        world.note(world.faults)
        try:
            workload(world, prompt=prompt).start()
            world.run(world.rng.choice((20, 300, 1500)))
            world.faults = world.faults.calmed()
            world.note("the faults stop")
            world.run()
            if prompt:
                world.faults = faults.Faults()
                unfinished = [job.id for job in world.checks.jobs.values() if not job.status.final]
                # Only its timeout shows the death of a handler whose caller has hung up.
                if unfinished and not any(it.dead for it in world.lambdas.hung_up_on):
                    raise Violation(f"jobs {unfinished} wait for a tick")
                world.run()
            endings.check(world)
        except Violation as violation:
            return Run(world, str(violation))
    return Run(world, None)


def report(seed, outcome, lines=60):
    return (
        f"{outcome.world.story(lines)}\n\nSeed {seed}: {outcome.violation}\n"
        f"For the whole trace: python -m tests.simulator --replay {seed}"
    )
