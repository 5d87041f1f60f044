"""Jobs whose tasks are nearly all quick, so that schedulers call their handlers."""

from tests.simulator import clients
from tests.simulator.workload import Workload


class QuickTasks(Workload):
    chunked_shares = (0,)

    def __init__(self, world, *, prompt):
        super().__init__(world, prompt=prompt)
        self._types, self._keyed = ["free"], 0
        self._trouble = self._rng.choice((0, 0.1, 0.2))
        # Some tasks end just as their caller hangs up.
        self._seconds = self._rng.choice((0, 0, 0.04, 0.2))

    def _job(self):
        rng, steps = self._rng, {}
        for number in range(rng.randint(2, 16)):
            step = {"type": "free", "after": list(steps)[-rng.choice((1, 1, 1, 2)) :]}
            if self._one_in(5):
                items = [self._input() for _ in range(rng.randint(4, 14))]
                step |= {"items": items, "batch_concurrency": rng.choice((1, 2, 3, 4))}
            else:
                step["input"] = self._input()
            steps[f"s{number}"] = step
        return {"steps": steps}


class CancelledPools(QuickTasks):
    """A cancel comes while many lanes are starting items."""

    def _job(self):
        self._trouble = self._seconds = 0
        return {"type": "free", "items": [self._input() for _ in range(40)], "batch_concurrency": 4}

    def _accepted(self, job_id):
        self._world.at(self._rng.uniform(0.3, 1.5), lambda: clients.cancel(self._world, job_id))


class CancelledCalls(CancelledPools):
    """A cancel comes during a call of a task that has an undo, so its row still takes reports."""

    def _job(self):
        self._trouble, self._seconds, steps = 0, 0.04, {}
        for number in range(16):
            step = {"type": "free", "input": self._input(), "undo": {"type": "free"}}
            steps[f"s{number}"] = step | {"after": list(steps)[-1:]}
        return {"steps": steps}
