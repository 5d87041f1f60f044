"""Step Functions definitions in the simulator, judged from the document that was submitted.

Every Task is given a place that no other entry of any state has, and notes it. The judge is a run
of the same definition in memory, with no rows, no crashes and no races.
"""

import json
from collections import Counter
from itertools import count

from functions.gateway import task_tokens
from taskmill import handler, states
from taskmill.model.base import Status
from taskmill.stack import SECOND
from taskmill.store import jobs, payloads
from tests.simulator import clients, faults
from tests.simulator.checks import Violation
from tests.simulator.outside import OutsideFamily, OutsideWorld
from tests.simulator.scripts import Scripted
from tests.states.driver import Raised, Run, chain
from tests.states.test_runs import LAMBDA

LOST = ("Lambda.Unknown", "States.Timeout", "States.TaskFailed")
"""What a state may fail with when faults befall its handler."""


class Broken(Scripted):
    pass


class Maker:
    """Random definitions. A state's data is the list of the places that led to it."""

    def __init__(self, rng):
        self._rng, self._numbers = rng, count()

    def graph(self, depth=0):
        kinds = [self.task, self.task, self.token, self.wait, self.toss, self.retried]
        kinds += [self.parallel, self.map] * (depth < 2)
        parts = [self._rng.choice(kinds)(depth) for _ in range(self._rng.randint(1, 3))]
        return self.joined(*(it for part in parts for it in part))

    def joined(self, *given):
        prefix = f"g{next(self._numbers)}s"
        made = chain(*given, prefix=prefix)
        for index, state in enumerate(made["States"].values()):
            if state["Type"] == "Choice":
                state["Choices"][0]["Next"] = f"{prefix}{index + 1}"
                state["Default"] = f"{prefix}{index + 2}"
        return made

    def task(self, _=0, **orders):
        place = "States.Format('{}/{}:{}', $, $$.State.Name, $$.State.RetryCount)"
        state = {
            "Type": "Task",
            "Resource": LAMBDA + "f",
            "Parameters": {"place.$": place, **orders},
        }
        return [state | self._rng.choice(({}, {"TimeoutSeconds": 5000}))]

    def retried(self, _=0):
        retry = [{"ErrorEquals": ["Broken"], "IntervalSeconds": self._rng.choice((1, 200))}]
        return [self.task(breaks_first=True)[0] | {"Retry": retry}]

    def token(self, _=0, **orders):
        [state] = self.task(**orders)
        payload = state["Parameters"] | {"token.$": "$$.Task.Token"}
        resource = "arn:aws:states:::lambda:invoke.waitForTaskToken"
        parameters = {"FunctionName": "f", "Payload": payload}
        return [state | {"Resource": resource, "Parameters": parameters, "TimeoutSeconds": 900}]

    def wait(self, _=0):
        return [{"Type": "Wait", "Seconds": self._rng.choice((1, 45, 400))}]

    def toss(self, _=0):
        """Two schedulers that settle the same row will often go different ways here."""
        coin = {"Parameters": {"place.$": "$", "coin.$": "States.MathRandom(0, 2)"}}
        choice = {"Type": "Choice", "Choices": [{"Variable": "$.coin", "NumericEquals": 0}]}
        wait = {"Type": "Wait", "Seconds": 1}
        return [coin, choice, wait, {"OutputPath": "$.place"}]

    def parallel(self, depth, *branches):
        branches = branches or [self.graph(depth + 1) for _ in range(2)]
        return [{"Type": "Parallel", "Branches": list(branches)}, _JOIN]

    def map(self, depth, graph=None):
        processor = (graph or self.graph(depth + 1)) | {
            "ProcessorConfig": {"Mode": self._rng.choice(("INLINE", "DISTRIBUTED"))}
        }
        listed = "States.Array(States.Format('{}a', $), States.Format('{}b', $))"
        items = {"Parameters": {"items.$": listed}, "OutputPath": "$.items"}
        state = {
            "Type": "Map",
            "ItemProcessor": processor,
            "MaxConcurrency": self._rng.randint(0, 1),
        }
        return [items, state, _JOIN]


_JOIN = {"Parameters": {"it.$": "States.Hash(States.JsonToString($), 'MD5')"}, "OutputPath": "$.it"}


def _acts(input):
    if input.get("breaks") or (input.get("breaks_first") and input["place"].endswith(":0")):
        raise Broken
    # A redrive counts retries anew, and what follows must not depend on that.
    return input["place"].rpartition(":")[0]


def expected(definition):
    """The output of a run in which nothing is broken for good."""
    asked = []

    def task(route):
        asked.append(route.input)
        try:
            return _acts(route.input | {"breaks": False})
        except Broken:
            raise Raised("raised", "Broken") from None

    bind = {"functions": {"f": "f"}} if "Resource" in json.dumps(definition) else {}
    run = Run(
        definition, "", task, lambda _: states.Succeeded(_acts(asked[-1] | {"breaks": False})), bind
    )
    return run.output, bind


class MachineWorld(OutsideWorld):
    def __init__(self, *arguments, **named):
        super().__init__(*arguments, **named)
        self.most_calls = 150_000
        self.deploy(handler("f")(self._function))
        self.started, self.succeeded, self.is_mended = Counter(), {}, False
        self._rows = {}

    def _function(self, task):
        place, round = task.input["place"], len(self.tops)
        self.started[place, round] += 1
        self.require(self.started[place, round] == 1, f"{place} ran twice for one entry")
        done = self.succeeded.get(place.rpartition(":")[0])
        # A Retry of a whole Parallel or Map would run it again, and these definitions have none.
        self.require(done is None, f"{place} ran again after it had succeeded as {done}")
        self._rows[task.id] = place.rpartition(":")[0]
        self.sleep(self.rng.choice((0, 0, 3)))
        result = _acts(task.input | ({"breaks": False} if self.is_mended else {}))
        if "token" in task.input and not task.input.get("forgets"):
            # It may come before the handler has returned, and twice.
            for wait in self.rng.sample((0, 0.05, 5, 80), 2):
                self.at(
                    wait, lambda: self.request(lambda it: _send(it, task.input["token"], result))
                )
            return "not the answer"
        return result

    def task_written(self, task, run):
        if task.status is Status.SUCCESS and task.id in self._rows:
            self.succeeded[self._rows[task.id]] = task.id

    @property
    def tops(self):
        return [it for it in self.jobs.values() if not it.parent_task]

    def launch(self, definition, cancel_after=None):
        self.output, bind = expected(definition)
        self.submit({"machine": definition, "input": "", "bind": bind}, cancel_after)

    def ended(self):
        """The last job, as a record, once nothing more happens."""
        self.finish()
        job = self.look(jobs.stored, self.tops[-1].id)
        if job.status is Status.SUCCESS:
            result = json.loads(self.look(payloads.load, job.ref, job.result))
            self.require(result == self.output, f"it gave {result}, and not {self.output}")
        elif job.status is Status.FAILURE:
            is_lost = job.error.type in LOST or "Tolerated" in str(job.error.type)
            self.require(is_lost or job.error.type == "Broken", f"it failed with {job.error}")
        self.run(1)
        return job

    def redriven(self):
        """Retry with nothing broken, which must succeed."""
        self.is_mended = True
        clients.retry(self, self.tops[-1].id)
        return self.ended()


class _Request:
    def __init__(self, stack, body):
        self.stack, self.json = stack, lambda: body


def _send(stack, token, result):
    request = _Request(stack, {"taskToken": token, "output": json.dumps(result)})
    return task_tokens.post(request, "AWSStepFunctions.SendTaskSuccess")


class Machines(OutsideFamily):
    world_type = MachineWorld

    def play(self):
        world, rng, maker = self._world, self._rng, Maker(self._rng)
        definition, cancel_after = maker.graph(), rng.choice((None, None, 0.3, 2, 50))
        if breaks := rng.random() < 0.3:
            broken = maker.joined(*maker.task(), *maker.task(breaks=True))
            definition = maker.joined(*maker.parallel(0, definition, broken), *maker.task())
        world.launch(definition, cancel_after)
        job, may_fail = world.ended(), breaks or cancel_after or not world.is_faultless
        if job.status is not Status.SUCCESS:
            if not may_fail:
                raise Violation(f"it failed for no reason: {job.error}")
            world.faults = faults.Faults()
            if (again := world.redriven()).status is not Status.SUCCESS:
                raise Violation(f"its retry failed: {again.error}")


class ForgottenTokens(Machines):
    """Whatever races with the alarm of an earlier state, a token that is forgotten times out."""

    def play(self):
        world, maker = self._world, Maker(self._rng)
        world.faults = faults.Faults(stall=0.12, repeated=0.5)
        quick = maker.wait()[0] | {"Seconds": 2}
        first = maker.task()[0] | {"TimeoutSeconds": 2}
        world.launch(maker.joined(first, quick, *maker.token(forgets=True)))
        job = world.ended()
        if job.error.type not in LOST or job.finished_at - job.created_at > 2500 * SECOND:
            raise Violation(f"it did not time out: {job.error}")
        if world.calls["set_timer"] > 100:
            raise Violation("its timers multiplied")


class Tosses(Machines):
    """One scheduler may find that the run ends where another finds a Task. Only one is right."""

    def play(self):
        world, maker = self._world, Maker(self._rng)
        world.faults = faults.Faults(repeated=1)
        coin, choice, _, back = maker.toss()
        last = maker.task()[0] | {"InputPath": "$.place", "End": True}
        definition = maker.joined(*maker.task(), coin, choice, last, back)
        world.submit({"machine": definition, "input": "", "bind": {"functions": {"f": "f"}}})
        job = world.look(jobs.stored, world.finish().id)
        if job.result.count("/") != len(world.started):
            raise Violation(f"{job.result} is not what {list(world.started)} gave")
