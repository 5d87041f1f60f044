"""Long batches in chunks. Each seed has a theme, as a chunk's rules need several items alike."""

from tests.simulator import clients
from tests.simulator.workload import TYPES, Workload

THEMES = {
    "any": None,
    "waits": ("later", "raise"),
    "deaths": ("die", "permanent", "raise"),
    "stops": ("slow", "beat"),
    "long": ("slow", "die"),
    "paced": ("raise",),
}
"""The acts of each."""
SECONDS = {"stops": (2, 9), "long": (9, 70), "paced": (9,)}
"""The most that an item takes."""


class Chunks(Workload):
    chunked_shares = (1,)

    def __init__(self, world, *, prompt, theme=None):
        super().__init__(world, prompt=prompt)
        rng = self._rng
        self._theme = theme or rng.choice(("any", *THEMES))
        self._acts = THEMES[self._theme] or self._acts
        self._types = [rng.choice(("free", "free", "limited"))]
        self._keyed = rng.choice((0, 0, 0, 0.3))
        self._trouble = rng.choice((0.2, 0.5))
        self._cancels = 1 if self._theme == "stops" else rng.choice((0, 0, 0.3))
        self._seconds = rng.choice(SECONDS.get(self._theme, [self._seconds]))
        if self._theme == "long":
            self._trouble = 0.1

    def _tune(self, type, times):
        """Of two operators at once, the judge could not tell whose change stands."""
        if self._theme != "paced":
            super()._tune(type, times)

    def _submissions(self):
        return 1

    def _accepted(self, job_id):
        super()._accepted(job_id)
        if self._one_in(3):
            self._retry(job_id)
        if self._theme == "paced":
            # Too late for the job to be planned by it.
            clients.configure(self._world, self._types[0], {"rate_per_second": 5})

    def _job(self):
        """With a step after the batch that reads its results."""
        rng, step = self._rng, {}
        while "items" not in step:
            step = self._step({})
        step["items"] = [self._input() for _ in range(rng.randint(3, 10))]
        if self._theme == "long":
            step |= {"chunk_size": 100, "timeout_seconds": rng.choice((self._seconds + 9, 200))}
        if self._one_in(4) or (self._theme in ("deaths", "stops") and not self._one_in(3)):
            step["undo"] = {"type": "free", "input": {}} | rng.choice(({}, {}, {"when": "always"}))
        last = {"type": rng.choice(TYPES), "input": self._input(), "after": ["many"]}
        return {"steps": {"many": step, "last": last | {"when": rng.choice(("success", "always"))}}}


class OneChunk(Workload):
    """One job in place of random ones, for a fault that few of those would meet."""

    def __init__(self, items, options, world, *, prompt):
        super().__init__(world, prompt=prompt)
        self._step = {"type": "free", "items": items, "chunk_size": len(items), **options}
        self._cancel_after = self._step.pop("cancel_after", None)

    def start(self):
        self._world.register("free")
        last = {"type": "free", "input": {}, "after": ["many"]}
        clients.submit(self._world, {"steps": {"many": self._step, "last": last}}, self._accepted)

    def _accepted(self, job_id):
        if self._cancel_after:
            self._world.at(self._cancel_after, lambda: clients.cancel(self._world, job_id))
