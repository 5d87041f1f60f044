"""Step Functions definitions in races, and at every crash point."""

import pytest

from taskmill.model.base import Status
from tests.simulator import seeds
from tests.simulator.machines import ForgottenTokens, MachineWorld, Maker, Tosses
from tests.simulator.outside import at_every_call


@pytest.mark.parametrize("family", [ForgottenTokens, Tosses])
def test_a_race_of_two_schedulers_ends_rightly(family):
    assert [it for seed in range(20) if (it := seeds.run(seed, family).violation)] == []


DEFINITIONS = {
    "tasks": lambda it: it.joined(*it.task(), *it.toss(), *it.retried()),
    "token": lambda it: it.joined(*it.token()),
    "map": lambda it: it.joined(*it.map(0, it.joined(*it.task()))),
    "failing branch": lambda it: it.joined(
        *it.parallel(0, it.joined(*it.wait(), *it.task()), it.joined(*it.task(breaks=True)))
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "cancel_after"), [*((it, None) for it in DEFINITIONS), ("tasks", 0.5)]
)
def test_whichever_call_is_the_last(name, cancel_after):
    def run(crash):
        with MachineWorld() as world:
            world.launch(DEFINITIONS[name](Maker(world.rng)), cancel_after)
            crash(world)
            # The crash may end a handler, of the job or of its retry, and that fails its state.
            ends = [world.ended().status]
            while ends[-1] is not Status.SUCCESS and len(ends) < 3:
                ends.append(world.redriven().status)
            assert ends[-1] is Status.SUCCESS, world.story()
        return world

    assert sum(1 for _ in at_every_call(run)) > 40
