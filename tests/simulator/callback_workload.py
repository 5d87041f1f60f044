"""Tasks that hand their callback URL to a service and then fail, in jobs that are retried."""

from tests.simulator.flow_workload import Flows


class Callbacks(Flows):
    chunked_shares = (0,)
    rerun_shares = (0, 0, 0.5)

    def __init__(self, world, *, prompt):
        super().__init__(world, prompt=prompt)
        self._acts = ["hand over", "hand over", "callback", "reject", "raise"]
        self._acts += [] if prompt else ["forget"]
        self._trouble, self._cancels = 0.8, self._rng.choice((0, 0, 0.5))

    def _job(self):
        task = {"type": "free", "max_attempts": self._rng.choice((1, 2, 4))}
        undo = {"undo": task} if self._one_in(3) else {}
        return {"steps": {"one": task | undo, "each": task | {"items": [{}, {}]}}}
