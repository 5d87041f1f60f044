"""Jobs that wait for events, share locks and replace each other, in two namespaces."""

from functions.generator import sending as route
from taskmill.documents.events import SendDocument
from taskmill.engine.events import sending
from taskmill.problems import Conflict, NotFound, Problem
from tests.simulator import clients
from tests.simulator.wait_checks import Sent
from tests.simulator.workload import Workload

TIMEOUT_SECONDS = 8000


def send(world, namespace, key, data, then=None):
    """`then` gets a function that deletes the event, and takes what to do after that."""
    world.checks.events.sent[namespace, key].append(sent := Sent(data, world.loop.now))
    document = SendDocument(key=key, data=data, namespace=namespace)

    def delete(then=None):
        def deleted(reply):
            # A repeat finds that the request which died had done its work.
            world.require(reply is None or isinstance(reply, NotFound), f"refused: {reply}")
            sent.deleted_at = world.loop.now
            if then:
                then()

        sent.delete_asked_at = world.loop.now
        world.request(lambda stack: sending.delete(stack, namespace, key), deleted)

    def ask(stack):
        try:
            return route.send(stack, document, None)
        finally:
            sent.may_be_back |= world.loop.now >= sent.delete_asked_at

    def confirmed(reply):
        earlier = world.checks.events.sent[namespace, key]
        if isinstance(reply, Conflict) and any(it.may_be_back for it in earlier):
            return
        world.require(not isinstance(reply, Problem), f"an event was refused: {reply}")
        sent.confirmed_at = world.loop.now
        if then:
            then(delete)

    world.request(ask, confirmed)


def event(key, **options):
    return {"type": "event", "input": {"key": key}, "timeout_seconds": TIMEOUT_SECONDS, **options}


class _Waiting(Workload):
    chunked_shares = (0, 0, 0.7)
    paused_shares = (0, 0, 0, 0.5)

    def __init__(self, world, *, prompt):
        super().__init__(world, prompt=prompt)
        self._namespaces = self._rng.choice(([None], [None], [None, "north"]))
        self._types, self._cancels = ["free"], self._rng.choice((0, 0, 0.5))

    def _submissions(self):
        return self._rng.choice((2, 3, 5))

    def _schedule(self):
        pass

    def _later(self, action):
        self._world.at(self._rng.choice((0, 0.05, 0.3, 2, 10, 60)) * self._rng.random(), action)

    def _submit(self):
        self._later(super()._submit)

    def _work(self, **options):
        acts = [self._rng.choice(("ok", "slow", "slow", "raise", "permanent", "die"))]
        return {"type": "free", "input": {"acts": acts, "seconds": self._seconds}, **options}

    def _job(self):
        namespace = self._rng.choice(self._namespaces)
        return self._document() | ({"namespace": namespace} if namespace else {})


class Events(_Waiting):
    def start(self):
        super().start()
        for namespace in self._namespaces:
            for key in ("a", "7"):
                if self._prompt or not self._one_in(6):
                    self._send(namespace, key, 0)

    def _send(self, namespace, key, number):
        data = {"for": [namespace, key, number], "pad": "x" * self._rng.choice((0, 0, 5000))}

        def again():
            if self._one_in(2):
                self._send(namespace, key, number + 1)

        def sent(delete):
            if not self._prompt and self._one_in(2):
                self._later(lambda: delete(again))

        self._later(lambda: send(self._world, namespace, key, data, sent))

    def _document(self):
        rng = self._rng
        wait = event(rng.choice(("a", 7)), after=rng.choice(([], ["first"])))
        if self._one_in(3):
            items = [{"key": rng.choice(("a", "7"))} for _ in range(rng.choice((2, 5)))]
            wait |= {"items": items, "batch_concurrency": rng.choice((1, 100))}
        elif self._one_in(4):
            wait = {"after": wait.pop("after"), "input": {}, "steps": {"inner": wait}}
        return {"steps": {"first": self._work(), "wait": wait, "last": self._work(after=["wait"])}}


class Locks(_Waiting):
    def _document(self):
        rng = self._rng
        first = self._work(undo=self._work()) if self._one_in(2) else self._work()
        if self._one_in(4):
            first = {"input": {}, "steps": {"inner": first}}
        elif self._one_in(4):
            first = {"type": "free", "items": [first["input"]] * 3} | self._chunking()
        job = {"steps": {"first": first, "last": self._work(after=["first"])}}
        delay = {"delay_seconds": 3} if self._one_in(6) else {}
        return job | delay | {"lock": rng.choice("aaab")}

    def _accepted(self, job_id):
        super()._accepted(job_id)
        if self._cancels and self._one_in(2):
            self._later(lambda: clients.cancel(self._world, job_id, undo=False))


class CancelledLocks(Locks):
    """Slow jobs that are cancelled twice as they run, and retries that are cancelled in line."""

    def _document(self):
        slow = {"type": "free", "input": {"seconds": 20}, "after": ["first"]}
        return {"steps": {"first": self._work(undo=self._work()), "slow": slow}, "lock": "a"}

    def _accepted(self, job_id):
        world = self._world

        def retry():
            clients.retry(world, job_id, lambda id: clients.cancel(world, id), rerun_from=["slow"])

        def cancel():
            clients.cancel(world, job_id, then=lambda: clients.cancel(world, job_id, undo=False))

        if self._one_in(2):
            self._later(cancel)
        retry()


class Bursts(_Waiting):
    def __init__(self, world, *, prompt):
        super().__init__(world, prompt=prompt)
        self._debounce = self._rng.choice(
            ({"seconds": 0.2}, {"seconds": 20}, {"seconds": 20, "max_seconds": 25})
        )

    def _submissions(self):
        return self._rng.choice((2, 4, 7))

    def _document(self):
        debounce = self._debounce | {"key": self._rng.choice("aaaab")}
        return self._work(debounce=debounce) | ({"lock": "a"} if self._one_in(4) else {})
