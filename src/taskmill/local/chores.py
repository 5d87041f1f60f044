"""What the server has a worker do, as it runs none of the stack's logic in its own process."""

import json
from collections.abc import Iterator
from typing import Any

from taskmill import protocol, runtime
from taskmill.engine.types import register
from taskmill.engine.work import wake
from taskmill.local.aws_events import destination_record, failure
from taskmill.model.base import Record
from taskmill.model.runs import TaskRun
from taskmill.model.states import Claim
from taskmill.model.wake_ups import Look
from taskmill.ports import Key
from taskmill.stack import Stack
from taskmill.store import api_keys, keys, records, types

KEY_NAME = "taskmill dev"


def removed(event: object, context: Any) -> None:
    """Runs in place of a function whose handler a reload removed."""
    raise LookupError("The handler is no longer in its file.")


def register_types(event: object, context: Any) -> dict[str, str]:
    """Returns the error of each type that was refused."""
    stack = runtime.current()
    register.sync(stack)
    return {type.name: type.error for type in types.every(stack) if type.error}


def set_key(secret: str, context: Any) -> None:
    """The key of an earlier run stops working, unless it is this one."""
    stack = runtime.current()
    current, _ = api_keys.create(stack, KEY_NAME, "admin", secret)
    for key in api_keys.every(stack):
        if key.name == KEY_NAME and key.digest != current.digest:
            api_keys.revoke(stack, key)


def recover(started_at: int, context: Any) -> None:
    """Report every invocation that the last run took with it, as Lambda reports a crash.

    Ticks alone would get there too, but only once each attempt's timeout had passed.
    """
    stack = runtime.current()
    for page in _running(stack):
        looks = []
        for record in records.get_many(stack, Record, page):
            if record.updated_at >= started_at:
                continue
            if isinstance(record, TaskRun) and record.claim is not None:
                stack.invoker.invoke(stack.settings.monitor_function, _lost(record, record.claim))
            else:
                looks.append(Look(keys.of(record)))
        wake.now(stack, looks)


def _running(stack: Stack) -> Iterator[list[Key]]:
    for shard in keys.RUNNING:
        after = None
        while True:
            entries, after = stack.rows.index("queue", shard, after=after, limit=keys.PAGE)
            yield [entry.key for entry in entries]
            if after is None:
                break


def _lost(task: TaskRun, claim: Claim) -> bytes:
    event = {"protocol": protocol.VERSION, "row": keys.of(task), "claim": claim.as_sent}
    death = failure("Runtime.ExitError", "taskmill dev stopped") if claim.runner else None
    request_id = (task.began and task.began.request_id) or ""
    return destination_record(task.step.type, request_id, json.dumps(event).encode(), death)
