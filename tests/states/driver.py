"""Runs a machine in memory as an engine would, storing and reading all that passes between."""

import io
import itertools
from datetime import UTC, datetime
from random import Random

import msgspec

from taskmill import states
from taskmill.states import answers, calls, maps, readers, results
from taskmill.states.effects import Effect, Outcome

START = 1_800_000_000_000


def stored(value, kind):
    return msgspec.json.decode(msgspec.json.encode(value), type=kind)


class Raised(Exception):
    """From a task, with the arguments of `answers.failed`."""


class Bucket(dict):
    def open(self, parameters):
        if parameters["Key"] not in self:
            raise states.StateError(readers.FAILED, "NoSuchKey")
        return io.BytesIO(self[parameters["Key"]])

    def list(self, parameters):
        time = datetime.fromtimestamp(1000, UTC)
        for key in sorted(self):
            if key.startswith(parameters.get("Prefix", "")):
                yield {"Key": key, "Size": len(self[key]), "ETag": '"e"', "LastModified": time}


class Run:
    """`task` takes a route and gives its result. `answer` takes a call that has a token."""

    def __init__(self, definition, input=None, task=None, answer=None, bind=None, objects=()):
        self.machine = states.parse(definition, states.Bind(**bind or {}))
        self.task, self.answer, self.bucket = task, answer, Bucket(objects)
        self.now, self.chance, self.tokens = START, Random(1), itertools.count()
        self.entered, self.effects = [], []
        self.execution = states.Execution("run", "machine", input, START)
        self.end = self.finish(self.execution, states.begin(self.machine, input))

    @property
    def output(self):
        assert isinstance(self.end, states.Succeeded), self.end
        return self.end.output

    @property
    def error(self):
        assert isinstance(self.end, states.Failed), self.end
        return self.end.error

    def of(self, kind):
        return [it for it in self.effects if isinstance(it, kind)]

    def finish(self, execution, position):
        outcome = None
        while True:
            step = states.advance(
                self.machine,
                execution,
                position,
                outcome,
                now=self.now,
                chance=self.chance,
                token=lambda: f"token-{next(self.tokens)}",
            )
            self.entered += step.entered
            self.position = position = stored(step.position, states.Position)
            effect = stored(step.next, Effect | Outcome)
            if isinstance(effect, Outcome):
                return effect
            self.effects.append(effect)
            outcome = self.carry_out(effect, execution, position)

    def carry_out(self, effect, execution, position):
        match effect:
            case states.Wait():
                self.now = effect.until
            case states.Call():
                return self.call(effect, execution)
            case states.RunBranches():
                outputs = []
                for child in effect.children:
                    if isinstance(end := self.finish(execution, child.position), states.Failed):
                        return end
                    outputs.append(end.output)
                return states.Succeeded(outputs)
            case states.RunMap():
                return self.map(effect, execution, position)
        return None

    def call(self, call, execution):
        route = calls.route(call, self.machine.bind, execution)
        if isinstance(route := stored(route, calls.Route | states.Failed), states.Failed):
            return route
        carrier = route.carrier if isinstance(route, calls.BoundTask) else "aws"
        try:
            result = self.task(route)
        except Raised as raised:
            return answers.failed(call.resource, carrier, *raised.args)
        return (
            self.answer(call) if call.token else answers.succeeded(call.resource, carrier, result)
        )

    def map(self, run, execution, position):
        read = readers.read(run.reader, self.bucket) if run.reader else ()
        when = {"now": self.now, "chance": self.chance}
        try:
            children = list(maps.children(self.machine, execution, position, run, read, **when))
        except states.StateError as error:
            return states.Failed(error.error, error.cause)
        ended, failed, stop = [], 0, None
        for child in stored(children, list[states.Child]):
            end = None if stop else self.finish(child.execution or execution, child.position)
            ended.append(results.Ended(child, end, self.now, self.now))
            if isinstance(end, states.Failed):
                failed += child.items
                stop = results.failure(run, end, failed, sum(it.items for it in children))
        if run.writer and run.writer.bucket:
            self.bucket.update(results.files(run, ended))
        return stop or results.outcome(run, ended)


def chain(*given, **top):
    """A definition of these states in a row, named s0, s1 and so on."""
    prefix, made = top.pop("prefix", "s"), {}
    for index, state in enumerate(given):
        way = {"Next": f"{prefix}{index + 1}"} if index + 1 < len(given) else {"End": True}
        leaves = state.get("Type") in ("Choice", "Fail", "Succeed") or state.keys() & {
            "Next",
            "End",
        }
        made[f"{prefix}{index}"] = {"Type": "Pass", **state, **({} if leaves else way)}
    return {"StartAt": f"{prefix}0", "States": made, **top}
