"""Handlers that do what their input says: `acts` has one for each attempt, then they succeed."""

import zlib
from copy import copy
from functools import partial

from functions.gateway import callbacks
from taskmill import Cancelled, PermanentError, RetryLater
from taskmill.model.types import WEBHOOK_TYPE
from taskmill.ports import Unavailable
from taskmill.problems import Problem
from taskmill.sdk.handler import Handler
from tests.simulator import observe
from tests.simulator.handovers import Given
from tests.support.aws_lambda import Function

TIMEOUT_SECONDS = 200
DEFER_SECONDS = 100
LINGER_SECONDS = (1000, 2000, 3000)
"""Long enough for the rest of a batch to go by, even after faults."""
PROMPT = (
    "ok",
    "slow",
    "raise",
    "permanent",
    "later",
    "die",
    "callback",
    "reject",
    "beat",
    "linger",
)
"""Acts whose end needs no tick."""
SILENT = ("hang", "overrun", "overrun and raise", "forget")


DEFERRING = ("callback", "linger", "reject", "forget", "hand over")


class Scripted(Exception):
    pass


class Quit(Cancelled):
    """A script lets its heartbeat's refusal out."""


def is_scripted(error):
    is_short_list = isinstance(error, ValueError) and "one result for each task" in str(error)
    return is_short_list or isinstance(error, Scripted | PermanentError | Quit)


class Troupe:
    """What the scripts do beyond what their inputs say."""

    def __init__(self):
        self.spawns = {}
        """By step: the document that it spawns in place of returning a result."""
        self.improvise = None
        """Gives the act, its seconds and more of the result, for an input that names no acts."""
        self.bulk_trouble = 0
        """The chance that a bulk handler's call raises, or returns too few results."""


def function(world, type, protocol, *, is_bulk):
    if protocol == "plain":
        entry = partial(_plain, world)
        queueing = {"on_success": "monitor", "event_seconds": 120}
    else:
        code = _bulk if is_bulk else _sdk
        entry, queueing = Handler(type, lambda it: code(world, type, it), {}, is_bulk=is_bulk), {}
    return deployed(type, entry, **queueing)


def deployed(type, entry, **queueing):
    return Function(type, entry, 256, TIMEOUT_SECONDS, retries=0, on_failure="monitor", **queueing)


class Script:
    """One run of an attempt's code. It tells the checks what it does, just before it does it."""

    def __init__(self, world, task_id, attempt, input):
        self._world = world
        self._attempts = world.checks.attempts
        self._about = _about(world, task_id)
        self._is_in_chunk = world.checks.tasks[task_id].is_in_chunk
        self._input, self._finds_nothing = input, False
        input = input if isinstance(input, dict) else {}
        acts, self._seconds = input.get("acts", []), input.get("seconds", 0)
        self._act = acts[attempt - 1] if attempt <= len(acts) else "ok"
        self._result = {
            "task": task_id,
            "attempt": attempt,
            "items": input.get("makes", []),
            "pad": "x" * input.get("pad", 0),
        }
        if world.troupe.improvise and "acts" not in input:
            act, self._seconds, more = world.troupe.improvise()
            self._act = self._as_first_delivery(act)
            self._result |= more
        if self._is_in_chunk and self._act in DEFERRING and world.rng.random() < 0.7:
            self._act = "ok"

    def _as_first_delivery(self, act):
        """A plain Lambda may run one attempt twice, and only one report of that counts. Its service
        honours the key, so it refuses both runs or neither.
        """
        attempt = self._attempts.of(*self._about)
        if self._attempts.courses[self._about[0]].options["protocol"] != "plain":
            return act
        first = attempt.act = attempt.act or act
        return act if self._is_refusal(act) == self._is_refusal(first) else first

    def _is_refusal(self, act):
        optional = self._attempts.courses[self._about[0]].options.get("optional")
        is_listed = isinstance(optional, list) and "Scripted" in optional
        return act == "permanent" or ("raise" in act and is_listed)

    def play(self, task=None, key=None):
        """A plain Lambda has no `task`, and succeeds in place of the acts that need one."""
        try:
            self._call_service(task, key)
            return self._play(task)
        finally:
            self._attempts.code_ended(*self._about)
            self._world.checks.waits.code_ended(self._about)

    def _call_service(self, task, key):
        """One step in four has no service, and never reads its key."""
        checks, act = self._world.checks, self._act
        shown = checks.tasks[self._about[0]]
        if shown.is_webhook:
            return
        if task and not self._is_in_chunk and shown.is_running and shown.attempt == task.attempt:
            checks.callbacks.shown(task.id, copy(task).idempotency_key, _token(task))
        is_refused = self._is_refusal(act) or (task is not None and act == "reject")
        if checks.is_undo(shown.id):
            if not (is_refused or shown.status.final):
                key = self._input.get("idempotency_key")
                has_found = checks.ledger.undo(checks.undos.subject(shown), key)
                self._finds_nothing = key and not has_found and self._input["result"] is None
            return
        graph = checks.graphs[shown.job_ref]
        run = graph.run(shown.step, shown.index)
        run.key = key or copy(task).idempotency_key
        has_read = task is None or reads_parents(shown.step)
        run.has_read_parents = has_read or run.has_read_parents
        spawns = task and task.step in self._world.troupe.spawns
        is_refused |= self._is_in_chunk and bool(spawns or act in DEFERRING)
        # The service never hears from a plain Lambda that Lambda runs again after the task's end.
        if zlib.crc32(shown.step.encode()) % 4 != 1 and not shown.status.final:
            key = key or task.idempotency_key
            checks.ledger.request(
                run, key, self._input, has_read_parents=has_read, takes_effect=not is_refused
            )

    def _play(self, task):
        self._work()
        spawned = task and self._world.troupe.spawns.get(task.step)
        spawned = spawned and not self._world.checks.is_undo(task.id) and spawned
        if self._is_in_chunk and (spawned or self._act in DEFERRING):
            self._attempts.fails(*self._about, "PermanentError", for_good=True)
            return task.spawn(spawned) if spawned else task.defer()
        if self._finds_nothing and self._act in ("callback", "linger", "hand over"):
            self._act = "ok"
        match task and self._act:
            case "later":
                seconds = self._world.rng.choice((0, 3, 70))
                self._attempts.waits(*self._about, seconds)
                raise RetryLater(seconds)
            case "beat":
                self._beat(task)
            case "callback":
                self._attempts.succeeds(*self._about, self._result)
                return self._defer(task, {"result": self._result})
            case "linger":
                self._attempts.succeeds(*self._about, self._result)
                return self._defer(
                    task, {"result": self._result}, self._world.rng.choice(LINGER_SECONDS)
                )
            case "reject":
                retry = self._world.rng.random() < 0.5
                own = self._world.rng.choice(({}, {"type": "Declined"}))
                self._attempts.fails(*self._about, own.get("type", "Rejected"), for_good=not retry)
                return self._defer(task, {"error": "rejected", "retry": retry, **own})
            case "hand over":
                self._attempts.succeeds(*self._about, self._result)
                self._hand_over(task, {"result": self._result}, self._world.rng.choice((0, 1, 60)))
                self._attempts.fails(*self._about, "Scripted", for_good=False)
                raise Scripted
            case "forget":
                return self._defer(task, None)
        if spawned:
            self._attempts.spawns(*self._about, spawned)
            return task.spawn(spawned)
        if self._finds_nothing:
            self._attempts.finds_nothing(*self._about)
            return None
        self._attempts.succeeds(*self._about, self._result)
        return self._result

    def _work(self):
        world, act = self._world, self._act
        world.sleep(self._seconds)
        match act:
            case "slow":
                world.sleep(world.rng.uniform(0, 8))
            case "overrun" | "overrun and raise":
                # Past a step's short timeout and the tick after it, so that it reports too late.
                world.sleep(world.rng.uniform(60, TIMEOUT_SECONDS - 5))
            case "hang":
                world.sleep(2 * TIMEOUT_SECONDS)
            case "die":
                world.die()
        if act in ("raise", "overrun and raise"):
            self._attempts.fails(*self._about, "Scripted", for_good=False)
            raise Scripted("é" * world.rng.choice((1, 5000)))
        if act == "permanent":
            self._attempts.fails(*self._about, "PermanentError", for_good=True)
            raise PermanentError("scripted")

    def _beat(self, task):
        for _ in range(3):
            self._world.sleep(4)
            asked_at = self._world.loop.now
            try:
                task.heartbeat()
            except Cancelled:
                if self._world.rng.random() < 0.5:
                    raise Quit from None
                return
            self._attempts.beat(*self._about, asked_at)

    def _defer(self, task, answer, delay=0):
        self._hand_over(task, answer, delay)
        self._attempts.defers(*self._about, delay + DEFER_SECONDS)
        return task.defer(delay + DEFER_SECONDS)

    def _hand_over(self, task, answer, delay):
        """Give the callback URL to a service, which sends `answer` if there is one."""
        world, token = self._world, _token(task)
        self._attempts.of(*self._about).url = token
        world.checks.callbacks.handed_out(task.id, task.attempt, task.idempotency_key, token)

        def send(stack):
            replied = world.checks.callbacks.answering(token)
            try:
                reply = callbacks.answer(stack, *callbacks.by_token(stack, token), answer)
            except Problem as refusal:
                reply = refusal
            replied(reply)

        def call_back():
            self._attempts.answered(*self._about)
            world.request(send)

        # It may come before the handler has returned, and twice.
        for wait in world.rng.sample((0, 0.05, 5, 80), 2) if answer else ():
            world.at(delay + wait, call_back)


def _token(task):
    return task.callback_url.rpartition("/")[2]


def reads_parents(step):
    return zlib.crc32(step.encode()) % 8 < 4


def _plain(world, event, _):
    about, input = event["taskmill"], event["input"]
    world.checks.attempts.started(about["task_id"], about["attempt"])
    world.checks.pauses.code_started(about["task_id"], about["attempt"])
    given = Given(input, event["results"], about["errors"], None)
    world.checks.handovers.check(about["task_id"], given)
    return Script(world, about["task_id"], about["attempt"], input).play(
        key=about["idempotency_key"]
    )


def _about(world, task_id):
    """An item in a chunk may run twice under one number, so an attempt goes by its claim's."""
    return task_id, observe.dispatched(world.loop.process.event)[1]


def _sdk(world, type, task):
    _start(world, [task])
    return _act(world, type, task)


def _bulk(world, type, tasks):
    _start(world, tasks)
    if world.rng.random() < world.troupe.bulk_trouble:
        error = world.rng.choice((Scripted, ValueError))
        for task in tasks:
            world.checks.attempts.fails(*_about(world, task.id), error.__name__, for_good=False)
            world.checks.attempts.code_ended(*_about(world, task.id))
            world.checks.waits.code_ended(_about(world, task.id))
        if error is Scripted:
            raise Scripted
        return [None] * (len(tasks) - 1)
    results = []
    for task in tasks:
        try:
            results.append(_act(world, type, task))
        except Exception as error:
            results.append(error)
    return results


def _start(world, tasks):
    """One call of the function."""
    checks = world.checks
    if checks.tasks[tasks[0].id].is_in_chunk:
        checks.chunks.called({task.id: task.attempt for task in tasks})
    for task in tasks:
        checks.code_started(*_about(world, task.id))
        checks.attempts.started(*_about(world, task.id))


def _act(world, type, task):
    checks = world.checks
    try:
        if type == WEBHOOK_TYPE:
            checks.announced(task.input["message"])
        else:
            checks.handovers.check(task.id, _given(task))
        return Script(world, task.id, task.attempt, task.input).play(task)
    except Unavailable:
        checks.attempts.waits(*_about(world, task.id), 0)
        checks.waits.code_ended(_about(world, task.id))
        raise


def _given(task):
    """One step in two is checked through a copy, so that its report says that it read nothing."""
    task = task if reads_parents(task.step) else copy(task)
    errors = task.errors, dict(task.item_errors)
    return Given(task.input, dict(task.results), *errors)
