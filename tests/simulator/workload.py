"""Random types, jobs and operators' actions."""

from taskmill.model.types import WEBHOOK_TYPE
from taskmill.stack import DAY, SECOND
from tests.simulator import clients, endings, faults, scripts
from tests.simulator.checks import Violation
from tests.simulator.family import Family

TYPES = ("free", "limited", "plain", "late")


class Workload(Family):
    """Scripted handlers, which `Checks` judges at every write."""

    functions = (*TYPES, WEBHOOK_TYPE, *Family.functions)
    chunked_shares = (0, 0, 0, 0.7)
    """Of a seed's batches. It draws one."""
    paused_shares = (0, 0, 0.5, 1)
    """Of its jobs."""
    rerun_shares = (0, 0.5, 0.8)
    """Of its retries: those that have a `from`."""
    _schedule_runs = (0, 0, 1, 3)

    def __init__(self, world, *, prompt):
        """With `prompt`, nothing in it has to wait for a tick."""
        super().__init__(world, prompt=prompt)
        rng = world.rng
        self._acts = scripts.PROMPT if prompt else scripts.PROMPT + scripts.SILENT
        self._trouble = rng.choice((0, 0.15, 0.5, 0.7))
        if self._one_in(2):
            # With few acts, a task meets the same ones again and again, and in every order.
            self._acts = rng.sample(self._acts, 3)
        self._types = rng.choice((["free"], ["limited"], ["limited"], TYPES, TYPES))
        self._keyed = rng.choice((0, 0, 0.5, 1))
        self._cancels = rng.choice((0, 0, 0.3, 1))
        self._seconds = rng.choice((0, 0, 0.7, 5))
        self._chunked = rng.choice(self.chunked_shares)
        self._pauses = rng.choice(self.paused_shares)
        self._reruns = rng.choice(self.rerun_shares)

    @classmethod
    def settings(cls, seed):
        return {"max_job_days": 500 * SECOND / DAY} if seed % 16 == 1 else {}

    @classmethod
    def draw_faults(cls, rng, *, prompt):
        """A prompt seed has no ticks either: wake-ups alone must carry it to its end."""
        return faults.Faults(ticks=False) if prompt else faults.draw(rng, cls.functions)

    def play(self):
        world = self._world
        self.start()
        world.run(self._rng.choice((20, 300, 1500)))
        world.faults = world.faults.calmed()
        world.note("the faults stop")
        world.run()
        if not world.faults.ticks:
            world.faults = faults.Faults()
            unfinished = [job.id for job in world.checks.jobs.values() if not job.status.final]
            # Only its timeout shows the death of a handler whose caller has hung up.
            if unfinished and not any(it.dead for it in world.lambdas.hung_up_on):
                raise Violation(f"jobs {unfinished} wait for a tick")
            world.run()
        endings.check(world)

    def start(self):
        world, rng = self._world, self._rng
        world.register("free", **self._manner())
        world.register("limited", **self._manner(), **self._limits())
        world.register("plain", "plain", **(self._limits() if self._one_in(3) else {}))
        world.register("late", **(self._limits() if self._one_in(3) else {}))
        if not self._prompt and self._one_in(2):
            world.outdate("late", rng.choice((5, 100, 400)))
        world.register(WEBHOOK_TYPE, max_attempts=100)
        for _ in range(self._submissions()):
            world.at(rng.choice((0, 0, 0.3, 50)), self._submit)
        self._operate_types()
        if not self._prompt and self._one_in(6):
            self._schedule()

    def _manner(self):
        """How a type's function takes its items."""
        if not self._chunked:
            return {}
        self._world.troupe.bulk_trouble = self._rng.choice((0, self._trouble / 3))
        return {"is_bulk": self._one_in(3)} | ({"chunk_size": 3} if self._one_in(4) else {})

    def _chunking(self):
        is_chunked = self._rng.random() < self._chunked
        return {"chunk_size": self._rng.choice((2, 2, 3, 5, 100))} if is_chunked else {}

    def _limits(self):
        rng = self._rng
        choices = {
            "max_concurrency": rng.choice((None, 1, 1, 2, 3, 5)),
            "key_concurrency": rng.choice((None, None, 2)),
            "rate_per_second": rng.choice((None, None, None, 0.4, 5)),
        }
        return {name: value for name, value in choices.items() if value}

    def _operate_types(self):
        if self._one_in(3):
            self._tune(self._rng.choice(self._types), self._rng.randint(1, 3))

    def _tune(self, type, times):
        """One operator, whose last change leaves the type running."""
        rng = self._rng
        changes = dict.fromkeys(("max_concurrency", "key_concurrency", "rate_per_second"))
        changes |= self._limits() | {"paused": times > 1 and self._one_in(2)}
        # Clearing a live setting would bring back the registered one.
        changes = {
            name: value for name, value in changes.items() if value is not None or type == "free"
        }
        then = (lambda: self._tune(type, times - 1)) if times > 1 else None
        wait = rng.choice((0, 0.5, 8, 100)) * rng.random()
        self._world.at(wait, lambda: clients.configure(self._world, type, changes, then))

    def _schedule(self):
        world, rng = self._world, self._rng
        document = {
            "cron": rng.choice(("* * * * *", "*/2 * * * *")),
            "overlap": rng.choice(("skip", "allow")),
            "misfire": rng.choice(("once", "skip")),
            "job": {"type": rng.choice(self._types), "input": self._input()},
        }

        def later(action):
            world.at(rng.choice((0, 1, 150)) * rng.random(), action)

        if self._one_in(4):
            document["job"]["namespace"] = "north"
        operated = set()

        def accepted(jobs):
            """Two requests may give the same job, and the checks expect it to have one operator."""
            if fresh := [job.id for job in jobs if job.id not in operated]:
                operated.add(job_id := rng.choice(fresh))
                self._accepted(job_id)

        def ask():
            if self._one_in(3):
                clients.run_now(world, "timed", rng.choice("ab"), accepted)
                return
            step = 2 if "/2" in document["cron"] else 1
            first = 60 + step * rng.randrange(3)
            minutes = range(first, first + step * rng.randint(1, 3), step)
            clients.backfill(world, "timed", minutes, accepted)

        def saved():
            for _ in range(rng.choice(self._schedule_runs)):
                later(ask)
            later(lambda: clients.schedule(world, "timed", document, saved_again))

        def saved_again():
            end = clients.delete_schedule if self._one_in(4) else clients.pause_schedule
            world.at(rng.uniform(0, 150), lambda: end(world, "timed"))
            if end is clients.delete_schedule:
                # A request to save it may have been held up, and have brought it back.
                world.at(600, lambda: end(world, "timed"))

        world.at(0, lambda: clients.schedule(world, "timed", document, saved))

    def _submissions(self):
        return self._rng.choice((1, 1, 2, 3))

    def _submit(self):
        callers = self._rng.choice((1, 1, 3))
        clients.submit(self._world, self._job(), self._accepted, callers=callers)

    def _accepted(self, job_id):
        world, rng = self._world, self._rng
        if rng.random() < self._cancels:
            wait = rng.choice((0.1, 1, 4, 10, 200)) * rng.random()
            world.at(wait, lambda: clients.cancel(world, job_id))
        self._pause(job_id)
        if self._one_in(4):
            self._retry(job_id, self._accepted if self._one_in(2) else None)

    def _pause(self, job_id):
        """One operator, who may pause the job a few times, and never leaves it paused."""
        world, rng = self._world, self._rng

        def later(action):
            world.at(rng.choice((0, 0.3, 1, 4, 10, 200)) * rng.random(), action)

        def again():
            if self._one_in(2):
                self._pause(job_id)

        def paused(end):
            later(lambda: end(again, cancels=self._one_in(6)))

        if rng.random() < self._pauses:
            later(lambda: clients.pause(world, job_id, paused))

    def _retry(self, job_id, then=None):
        checks, rng = self._world.checks, self._rng
        name = next(job.name for job in checks.jobs.values() if job.id == job_id)
        steps = list(checks.documents[name].get("steps", ["main"]))
        count = rng.choice((1, 1, 2)) if rng.random() < self._reruns else 0
        named = rng.sample(steps, min(count, len(steps)))
        clients.retry(self._world, job_id, then, rerun_from=named, undo=not self._one_in(4))

    def _job(self):
        rng, steps = self._rng, {}
        for number in range(rng.choice((1, 1, 2, 3, 4, 6, 9))):
            steps[f"s{number}"] = self._step(steps)
        names = rng.sample(list(steps), len(steps))
        job = {"steps": {name: steps[name] for name in names}, "priority": rng.randint(4, 6)}
        if self._one_in(6):
            job["delay_seconds"] = rng.choice((0.4, 20) if self._prompt else (0.4, 20, 400))
        if not self._prompt and self._one_in(5):
            job["webhook"] = {"url": "https://hooks.test/"}
        return job

    def _step(self, earlier):
        rng = self._rng
        step = {
            "type": rng.choice(self._types),
            "max_attempts": rng.choice((1, 2, 3, 6)),
            "after": rng.sample(list(earlier), min(len(earlier), rng.choice((0, 1, 1, 2, 5)))),
        }
        if step["after"] and self._one_in(3):
            step["when"] = rng.choice(("always", "always", "failure"))
        if self._one_in(6):
            step["on_zombie"] = "fail"
        if len(earlier) % 3 == 2:
            step["no_retry_on"] = ["Scripted", "Rejected"]
        if not self._prompt and self._one_in(2):
            step["timeout_seconds"] = 10
        if rng.random() < self._keyed:
            step |= rng.choice(({"concurrency_key": "a"}, {"concurrency_key_from": "/tenant"}))
        singles = [name for name, it in earlier.items() if "batch_concurrency" not in it]
        if singles and self._one_in(6):
            step["input_from"] = {"/from": {"step": rng.choice(singles), "path": "/task"}}
        if not self._one_in(3):
            return step | {"input": self._input() | {"makes": self._items()}}
        step |= {"batch_concurrency": rng.choice((1, 2, 5, 100))}
        some = "34%" if len(earlier) % 2 else 1
        step |= {"tolerated_failures": rng.choice((0, some))} | self._chunking()
        if singles and self._one_in(2):
            return step | {"items_from": {"step": rng.choice(singles), "path": "/items"}}
        if self._one_in(5):
            return step | {"items_upload": clients.upload(self._world, self._items())}
        return step | {"items": self._items(), "input": {"shared": 1}}

    def _items(self):
        return [self._input() for _ in range(self._rng.choice((0, 1, 2, 3, 5, 8)))]

    def _input(self):
        rng, acts = self._rng, []
        while rng.random() < self._trouble:
            acts.append(rng.choice(self._acts))
        input = {"acts": acts, "tenant": rng.choice("ab"), "seconds": self._seconds * rng.random()}
        if self._one_in(10):
            input |= {"pad": 5000, "bulk": "y" * 1500}
        return input


class Pools(Workload):
    """Uneven batches with few lanes, so that items often take their turn from another lane."""

    chunked_shares = (0,)

    def __init__(self, world, *, prompt):
        super().__init__(world, prompt=prompt)
        self._types = [self._rng.choice(TYPES)]
        self._keyed = self._rng.choice((0, 0, 0, 1))
        self._cancels = self._rng.choice((0, 0, 1))
        self._trouble = self._rng.choice((0, 0.15, 0.3))

    def _job(self):
        rng, lanes = self._rng, self._rng.choice((2, 2, 3, 4))
        items = [self._input() for _ in range(lanes + rng.randint(2, 9))]
        for item in rng.sample(items, rng.randint(0, lanes + 1)):
            item["acts"] = ["linger"]
        job = {"type": self._types[0], "items": items, "batch_concurrency": lanes}
        return job | {"concurrency_key_from": "/tenant"} if self._keyed else job


class Backfills(Workload):
    """Only a schedule, which users run now and for past times, often at the same moment."""

    _schedule_runs = (2, 3)

    def __init__(self, world, *, prompt):
        super().__init__(world, prompt=True)
        self._is_timed = not prompt

    def _submissions(self):
        return 0

    def start(self):
        super().start()
        if self._is_timed:
            self._schedule()
