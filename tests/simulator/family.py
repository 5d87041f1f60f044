"""What every kind of seed has."""

from tests.simulator import faults
from tests.simulator.world import World


class Family:
    """One kind of run: what users do in its world, and how that is judged."""

    world_type = World
    functions = ("scheduler", "monitor")
    """Those that Lambda's loop guard may stop."""

    def __init__(self, world, *, prompt):
        """With `prompt`, no fault will befall the world."""
        self._world, self._rng, self._prompt = world, world.rng, prompt

    @classmethod
    def settings(cls, seed):
        return {}

    @classmethod
    def draw_faults(cls, rng, *, prompt):
        """A third are faultless in all, as these judges then hold the product to much more."""
        return faults.Faults() if prompt or rng.random() < 0.25 else faults.draw(rng, cls.functions)

    def play(self):
        """Raises `Violation`."""
        raise NotImplementedError

    def _one_in(self, odds):
        return self._rng.randrange(odds) == 0
