"""Charges over a list that changes from one retry to the next, with undos, reruns and cancels."""

from tests.simulator import clients
from tests.simulator.flow_workload import Flows


class Sagas(Flows):
    paused_shares = (0,)
    rerun_shares = (0, 0.5)
    chunked_shares = (0, 1)

    def __init__(self, world, *, prompt):
        super().__init__(world, prompt=prompt)
        self._trouble = self._rng.choice((0.1, 0.25))
        self._cancels = self._rng.choice((0, 0, 0.5))

    def _task(self, **fields):
        task = {"type": "free", "max_attempts": 1}
        return task | fields | ({} if self._one_in(3) else {"undo": task})

    def _charge(self):
        return self._task(**self._chunking())

    def _job(self):
        rng = self._rng
        each = {"items_from": {"step": "list", "path": "/items"}, "batch_concurrency": 2}
        each |= {"tolerated_failures": rng.choice((0, 3))}
        if self._one_in(3):
            each["input_from"] = {"/word": {"step": "list", "path": "/word"}}
        steps = {
            "first": self._task(items=[{}] * 4, tolerated_failures=4),
            "list": {"type": "free", "after": ["first"]},
            "pay": self._charge() | each,
            "payout": self._task(
                input_from={"/all": "pay"}, when=rng.choice(("success", "always"))
            ),
        }
        return {"steps": steps}


class CancelledWork(Sagas):
    def __init__(self, world, *, prompt):
        super().__init__(world, prompt=prompt)
        self._cancels = 1

    def _job(self):
        return self._task(input={"acts": [], "seconds": 5})


class ChangingLists(Sagas):
    """Every retry lists the items anew, and what they did stands."""

    rerun_shares = (0,)

    def _job(self):
        steps = {
            "first": {"type": "free", "items": [{"acts": ["permanent"]}], "tolerated_failures": 1},
            "list": {"type": "free", "after": ["first"], "input": {}},
            "pay": {"type": "free", "items_from": {"step": "list", "path": "/items"}},
        }
        return {"steps": steps}


class NestedSagas(Sagas):
    def _charge(self):
        steps = {"charge": self._task(), "ship": self._task(after=["charge"])}
        return {"steps": steps} | ({"undo": False} if self._one_in(2) else {})


class FailedUndos(Sagas):
    """A child fails, and so does one of its undos."""

    def _job(self):
        refused = {"type": "free", "input": {"acts": ["permanent"]}}
        steps = {
            "reserve": {"type": "free", "undo": {"type": "free"}},
            "charge": {"type": "free", "undo": refused},
            "ship": refused | {"after": ["reserve", "charge"]},
        }
        return {"steps": {"order": {"steps": steps, "undo": False, "optional": self._one_in(2)}}}


class DoubtfulUndos(Sagas):
    """An undo takes effect and then fails: that of a step, an item, a round or a child's step."""

    def _retry(self, job_id, then=None):
        clients.retry(self._world, job_id, then, undo=self._one_in(3))

    def _job(self):
        rng = self._rng
        fails = {"acts": [rng.choice(("raise", "raise", "die", "permanent"))]}
        charge = {"type": "free", "max_attempts": 1}
        charge |= {"undo": charge | ({} if self._one_in(3) else {"input": fails})}
        ship = {"type": "free", "after": ["pay"], "input": {"acts": ["permanent"]}}
        pay = rng.choice(
            (
                charge,
                charge | {"items": [{}, {}]},
                charge | {"repeat": {"until": {"path": "/n", "equals": 2}, "max": 3}},
                {"steps": {"charge": charge}},
            )
        )
        job = {"steps": {"pay": pay, "ship": ship}}
        if self._one_in(2):
            return job
        covered = rng.choice(({}, {"optional": True}, {"items": [{}], "tolerated_failures": 1}))
        return {"steps": {"order": job | covered}}


class LeftStanding(Sagas):
    """A cancel that skips the undo, and retries that often fail before they come as far."""

    def __init__(self, world, *, prompt):
        super().__init__(world, prompt=prompt)
        self._trouble = 0.1

    def _accepted(self, job_id, retries=3):
        world = self._world
        if retries == 3:
            world.at(15, lambda: clients.cancel(world, job_id, undo=False))
            world.at(16, lambda: setattr(self, "_trouble", 0.5))
        if retries:
            self._retry(job_id, lambda id: self._accepted(id, retries - 1))

    def _job(self):
        until = {"path": "/n", "equals": 2}
        work = {
            "pay": self._task(items_from={"step": "list", "path": "/items"}),
            "loop": self._task(repeat={"until": until, "max": 4}),
            "order": {"steps": {"charge": self._task(), "ship": self._task(after=["charge"])}},
        }
        steps = {
            "first": {"type": "free", "items": [{"acts": ["permanent"]}], "tolerated_failures": 1},
            "list": {"type": "free", "max_attempts": 1, "after": ["first"]},
            "last": {"type": "free", "after": list(work), "input": {"acts": [], "seconds": 20}},
        }
        return {"steps": steps | {name: it | {"after": ["list"]} for name, it in work.items()}}
