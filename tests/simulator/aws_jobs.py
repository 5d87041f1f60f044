"""A world in which the `aws` type waits for the jobs of six services."""

import functools
import json
from dataclasses import replace

from botocore.exceptions import ReadTimeoutError

from functions.handlers.aws import app
from taskmill.store import payloads
from tests.simulator.faults import Errors
from tests.simulator.outside import OutsideFamily, OutsideWorld
from tests.support.aws_jobs import STARTS, Refused, Services, step

THROTTLE = Refused("ThrottlingException")
ERRORS = Errors(lambda: THROTTLE, lambda: ReadTimeoutError(endpoint_url="aws"))


class Cloud(OutsideWorld):
    def __init__(self, seed=0, *, seconds=100, outcomes=(), **options):
        """An option that names one of the services' actions lists the faults that it meets."""
        planned = {it: options.pop(it) for it in ("start", "look", "find", "stop") if it in options}
        super().__init__(seed, **options)
        self.aws = Services(self, seconds, self._carry)
        self.aws.faults |= planned
        self.aws.outcomes = list(outcomes)
        self.stack = replace(self.stack, roles=self.aws)
        self.deploy(app.handle)

    def _carry(self, action, call):
        # The simulator's client library would send a call again. This client never does.
        return self.call(action, "", functools.cache(call), errors=ERRORS)

    def escaped(self, error):
        if type(error).__name__ != "ForeignError":
            super().escaped(error)

    def task_written(self, task, run):
        self.task, self.row = task, run
        if task.status.final and self.aws.running:
            says_so = task.error_type == "StartUnknown" or "still be running" in task.message
            self.require(says_so and not self.is_faultless, "a job is left running")
        self.require(len(self.aws.running) <= 1, "two jobs run at once")

    def ended(self, document, cancel_after=None):
        with self:
            self.submit(document, cancel_after)
            self.finish()
        return self.task.error_type or self.task.status, len(self.aws.runs)

    def read(self, payload):
        return json.loads(self.look(payloads.load, self.row.job_ref, payload))


class AwsJobs(OutsideFamily):
    world_type = Cloud

    @classmethod
    def settings(cls, seed):
        return {"seconds": (5, 400, 5000)[seed % 3]}

    def play(self):
        cloud, rng = self._world, self._rng
        cloud.submit(step(rng.choice(list(STARTS))), rng.choice((None, 1, 5, 100)))
        cloud.finish()
        cloud.require(len(cloud.aws.runs) <= 1, "a job was started twice")
