"""Handlers that do what their input says: `acts` has one for each attempt, then they succeed."""

import json

from functions.gateway import callbacks
from taskmill import Cancelled, PermanentError, RetryLater
from taskmill.model.types import WEBHOOK_TYPE
from taskmill.sdk.handler import Handler, run
from tests.simulator.lambdas import Function

TIMEOUT_SECONDS = 200
PROMPT = ("ok", "slow", "raise", "permanent", "later", "die", "callback", "beat")
"""Acts whose end needs no tick."""
SILENT = ("hang", "overrun", "forget")


class Scripted(Exception):
    pass


def function(world, type, protocol):
    if protocol == "plain":
        return Function(lambda stack, event, _: _plain(world, event), TIMEOUT_SECONDS, "plain")
    handler = Handler(type, lambda task: _sdk(world, type, task), {})
    return Function(
        lambda stack, event, request_id: run(handler, stack, event, request_id),
        TIMEOUT_SECONDS,
        "sdk",
        lambda event: handler(json.loads(event), None),
    )


def act_of(input, attempt):
    acts = input.get("acts", [])
    return acts[attempt - 1] if attempt <= len(acts) else "ok"


def _result(task_id, attempt, input):
    items = input.get("makes", [])
    return {"task": task_id, "attempt": attempt, "items": items, "pad": "x" * input.get("pad", 0)}


def _common(world, act, input):
    world.sleep(input.get("seconds", 0))
    match act:
        case "slow":
            world.sleep(world.rng.uniform(0, 8))
        case "overrun":
            # Past a step's short timeout and the tick after it, so that it reports too late.
            world.sleep(world.rng.uniform(60, TIMEOUT_SECONDS - 5))
        case "hang":
            world.sleep(2 * TIMEOUT_SECONDS)
        case "die":
            world.die()
        case "raise":
            raise Scripted("é" * world.rng.choice((1, 5000)))
        case "permanent":
            raise PermanentError("scripted")


def _plain(world, event):
    about, input = event["taskmill"], event["input"]
    world.checks.given(about["task_id"], input, event["results"], about["idempotency_key"])
    _common(world, act_of(input, about["attempt"]), input)
    return _result(about["task_id"], about["attempt"], input)


def _sdk(world, type, task):
    world.checks.code_started(task.id, task.attempt)
    if type == WEBHOOK_TYPE:
        return world.checks.announced(task.input["message"])
    world.checks.given(task.id, task.input, dict(task.results), task.idempotency_key)
    act, result = act_of(task.input, task.attempt), _result(task.id, task.attempt, task.input)
    _common(world, act, task.input)
    match act:
        case "later":
            raise RetryLater(world.rng.choice((0, 3, 70)))
        case "beat":
            for _ in range(3):
                world.sleep(4)
                try:
                    task.heartbeat()
                except Cancelled:
                    break
        case "callback":
            token = task.callback_url.rpartition("/")[2]
            # It may come before the handler has returned, and twice.
            for wait in world.rng.sample((0, 0.05, 5, 80), 2):
                world.at(wait, lambda: _call_back(world, token, {"result": result}))
            return task.defer(100)
        case "forget":
            return task.defer(100)
    return result


def _call_back(world, token, document):
    world.request(
        lambda stack: callbacks.answer(stack, *callbacks.by_token(stack, token), document)
    )
