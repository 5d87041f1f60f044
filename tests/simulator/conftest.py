from contextlib import ExitStack

import pytest

from tests.simulator.faults import Faults
from tests.simulator.world import World


@pytest.fixture
def new_world():
    with ExitStack() as worlds:

        def make(faults=None, seed=0, **options):
            world = worlds.enter_context(World(seed, faults, **options))
            world.register("work")
            return world

        yield make


@pytest.fixture
def world(new_world):
    return new_world()


@pytest.fixture
def tickless(new_world):
    return new_world(Faults(ticks=False))
