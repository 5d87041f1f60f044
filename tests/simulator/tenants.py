"""Jobs that compete for one limit: backlogs, named keys, trees, and a stream of newer jobs."""

from functools import partial

from msgspec.structs import replace

from taskmill.model.limits import LimitId
from taskmill.store import limits, records
from tests.simulator import clients
from tests.simulator.workload import Workload


def litter(world, type, copies, position=-1):
    """Put stray entries before one waiter, as schedulers do that race to queue its task."""

    def leave(stack):
        if queue := limits.waiters(stack, LimitId(type), 100):
            waiter = queue[position % len(queue)]
            for version in range(waiter.task_version - copies, waiter.task_version):
                rank = f"{waiter.rank.rpartition('.')[0]}.{version}"
                records.create(stack, replace(waiter, rank=rank, task_version=version))

    world.request(leave)


class Tenants(Workload):
    streams = (None, None, (5, 0.8), (5, 1.5), (6, 2.4))
    """Of one-task jobs: their priority, and the turns between them. A seed draws one.

    Urgent ones take about every second turn. The others come about as fast as they are served, so
    that the newest is often the next.
    """
    named_shares = (0, 0, 0.5, 1)

    def __init__(self, world, *, prompt):
        super().__init__(world, prompt=prompt)
        rng = self._rng
        self._types = ["limited"]
        self._trouble = rng.choice((0, 0, 0.1))
        self._cancels = rng.choice((0, 0, 0.2))
        self._named = rng.choice(self.named_shares)
        self._slots = rng.choice((None, 1, 1, 1, 2, 3))
        self._rate = rng.choice((0.5, 1) if self._slots is None else (None, None, None, 5))
        self._seconds = self._slots or 0

    def _limits(self):
        limits = {"max_concurrency": self._slots, "rate_per_second": self._rate}
        return {name: value for name, value in limits.items() if value}

    def _submissions(self):
        return 0

    def start(self):
        super().start()
        world, rng = self._world, self._rng
        if world.defaults["late"].keys() & self._limits().keys():
            self._types = ["late"]
        for _ in range(rng.choice((1, 2, 2, 3))):
            world.at(rng.choice((0, 0, 2)), self._submit)
        if stream := rng.choice(self.streams):
            priority, gap = stream
            gap /= min(self._rate or 1, 1)
            for number in range(rng.randint(8, 16)):
                job = {"type": self._types[0], "input": self._input(), "priority": priority}
                world.at(1 + gap * number, lambda job=job: clients.submit(world, job))

    def _input(self):
        return super()._input() | {"seconds": self._seconds * self._rng.uniform(0.8, 1.2)}

    def _job(self):
        rng = self._rng
        job = {"type": self._types[0], "items": [self._input() for _ in range(rng.randint(3, 9))]}
        if self._one_in(4):
            inner = {"steps": {"work": {"type": self._types[0]}}}
            job = {"steps": {"each": inner | {"items": job["items"]}}}
        if rng.random() < self._named:
            job |= {"fair_key": rng.choice("aab")} | rng.choice(({}, {"namespace": "north"}))
        return job


class Namespaces(Tenants):
    """One namespace has many jobs, some of them urgent, and the others have few."""

    streams = (None,)

    def start(self):
        super().start()
        world, rng = self._world, self._rng
        for namespace in ["north"] * 4 + ["south"]:
            job = self._job() | {"namespace": namespace, "priority": rng.choice((5, 5, 5, 6))}
            if "items" in job and self._one_in(3):
                job["concurrency_key"] = "k"
            world.at(rng.choice((0, 0, 2)), lambda job=job: clients.submit(world, job))


class Littered(Namespaces):
    """Stray entries stand in the queue."""

    def start(self):
        super().start()
        world, rng = self._world, self._rng
        for seconds in (1, 3, 6):
            copies, position = rng.randint(1, 8), rng.randrange(100)
            world.at(seconds, partial(litter, world, self._types[0], copies, position))


class Interrupted(Tenants):
    streams = ((6, 2.4),)


class Streamed(Tenants):
    """One slot, and newer jobs that come as fast as it serves them."""

    streams = ((5, 0.8), (5, 1.5))
    named_shares = (0,)

    def __init__(self, world, *, prompt):
        super().__init__(world, prompt=prompt)
        self._slots, self._rate, self._seconds = 1, None, 1


class Paced(Tenants):
    """Under a rate and slots at once, so that a scheduler can win a time and lose its slot."""

    streams = (None,)

    def __init__(self, world, *, prompt):
        super().__init__(world, prompt=prompt)
        self._slots, self._rate, self._seconds = 2, 2, 2


class Crowded(Tenants):
    """Quick tasks under a rate and slots, so that many schedulers sleep until their times."""

    streams = (None,)
    named_shares = (0,)

    def __init__(self, world, *, prompt):
        super().__init__(world, prompt=prompt)
        self._slots, self._rate, self._seconds = 4, 8, 0.1

    def start(self):
        super().start()
        for _ in range(2):
            self._world.at(0, self._submit)
