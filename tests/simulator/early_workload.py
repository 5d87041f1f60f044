"""Random documents with deadlines, `fail_fast` and workflows."""

from dataclasses import replace
from itertools import count

from functions.gateway import actions
from functions.generator import jobs as submitting
from functions.generator import retry as retrying
from functions.generator import workflows as saving
from taskmill.engine.workflows import versions
from taskmill.problems import Conflict, Problem
from taskmill.stack import DAY, SECOND
from taskmill.store import jobs as job_store
from taskmill.store import workflows
from tests.simulator import faults
from tests.simulator.early_checks import LONG, EarlyChecks
from tests.simulator.family import Family

UNDO = {"type": "undo", "max_attempts": 100, "backoff": {"max_seconds": 2}}
ENDLESS = {"until": {"path": "/id", "exists": False}, "max": 2, "every_seconds": LONG}


def work(act=None, seconds=0, **options):
    return {"type": "work", "input": {"act": act, "seconds": seconds}, "max_attempts": 2, **options}


class Documents:
    def __init__(self, rng):
        self._rng, self._names, self.workflows = rng, count(), {}

    def _one_in(self, odds):
        return self._rng.randrange(odds) == 0

    def graph(self, depth=0):
        rng, steps = self._rng, {}
        for _ in range(rng.randint(1, 3) if depth else rng.randint(2, 6)):
            after = rng.sample(list(steps), min(len(steps), rng.choice((0, 0, 1, 2))))
            step = self._step(depth) | {"after": after}
            if after and self._one_in(3):
                step["when"] = rng.choice(("failure", "always"))
            steps[f"s{next(self._names)}"] = step | ({"optional": True} if self._one_in(8) else {})
        graph = {"steps": steps} | ({"fail_fast": True} if self._one_in(1 + 2 * depth) else {})
        if not depth and self._one_in(4):
            del graph["fail_fast"]
        return graph | ({"deadline_seconds": rng.choice((2, 15, 400))} if self._one_in(4) else {})

    def _orders(self):
        act = self._rng.choice(
            (None, None, None, None, "refuse", "refuse", "raise", "later", "defer")
        )
        return {"act": act, "seconds": self._rng.choice((0, 0, 1, 8))}

    def _step(self, depth):
        rng = self._rng
        if depth < 2 and self._one_in(4):
            step = self.graph(depth + 1)
            if self._one_in(2):
                self.workflows[name := f"w{next(self._names)}"] = step
                step = {"workflow": name}
            return step | ({"items": [{}] * 3, "batch_concurrency": 2} if self._one_in(4) else {})
        if self._one_in(10):
            return {"type": "fail", "input": {"type": "Planned"}}
        step = work(backoff={"initial_seconds": LONG, "max_seconds": LONG})
        step |= {"type": rng.choice(("work", "work", "limited"))}
        step |= {"undo": UNDO} if self._one_in(2) else {}
        step |= {"delay_seconds": LONG} if self._one_in(8) else {}
        if not self._one_in(3):
            return (
                step | {"input": self._orders()} | ({"repeat": ENDLESS} if self._one_in(8) else {})
            )
        step |= {"input": {}, "items": [self._orders() for _ in range(rng.choice((0, 2, 5, 8)))]}
        step |= {"batch_concurrency": rng.choice((1, 2, 100)), "chunk_size": rng.choice((1, 1, 3))}
        step |= {"tolerated_failures": rng.choice((0, 0, 1, "25%"))}
        return step | ({"fail_fast": self._one_in(2)} if self._one_in(2) else {})


def play(world, document, saved, *, retries=0, cancel_at=None):
    """The workflows are changed or deleted as soon as the job has been accepted."""
    judge = EarlyChecks(world, document, saved)
    judge.may_be_cancelled = cancel_at is not None
    chosen, world.faults = world.faults, faults.Faults()
    for name, job in saved.items():
        world.request(lambda stack, name=name, job=job: saving.save(stack, name, {"job": job}))
        world.run(5)
    world.is_faultless, world.faults, accepted = True, chosen, []
    if chosen.crash_at:
        world.faults = replace(
            chosen, crash_at=(world.call_number + chosen.crash_at[0], chosen.crash_at[1])
        )

    def spoil(stack):
        for number, name in enumerate(saved):
            if number % 2:
                versions.delete(stack, workflows.get(stack, None, name))
            else:
                saving.save(stack, name, {"job": {"steps": {"other": work()}}})

    def replied(reply):
        world.require(not isinstance(reply, Problem), f"a valid request was refused: {reply}")
        if not isinstance(reply, Problem):
            accepted.append(job_id := reply[0].id)
            world.look(spoil)
            if cancel_at is not None:
                cancel = lambda stack: actions.stop(stack, job_store.named(stack, job_id))  # noqa: E731
                world.at(cancel_at, lambda: world.request(cancel))

    def retried(reply):
        # A job that has succeeded may have nothing left to rerun.
        if not (isinstance(reply, Conflict) and "nothing left" in reply.detail):
            accepted.append(reply.job.id)

    world.request(lambda stack: submitting.create(stack, document, "key"), replied)
    for left in range(retries, -1, -1):
        world.run(300)
        world.faults = world.faults if chosen.crash_at else world.faults.calmed()
        world.run(35 * DAY / SECOND if left == 0 else 31 * DAY / SECOND)
        judge.check_the_end()
        world.run(0)
        if left:
            again = lambda stack: retrying.retry(stack, job_store.named(stack, accepted[-1]))  # noqa: E731
            world.request(again, retried)
    return judge


class EarlyEnds(Family):
    functions = ("work", "limited", "undo", *Family.functions)

    @classmethod
    def settings(cls, seed):
        return {"retention_days": 90}

    def play(self):
        rng, documents = self._rng, Documents(self._rng)
        document = documents.graph() | rng.choice(({}, {}, {"delay_seconds": 20}))
        self._world.note(document, documents.workflows)
        cancel_at = rng.choice((None, None, None, 10 * rng.random()))
        retries = rng.randrange(2)
        play(self._world, document, documents.workflows, retries=retries, cancel_at=cancel_at)
