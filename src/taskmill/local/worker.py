"""One worker process: like a Lambda's environment, it runs one invocation at a time."""

import functools
import json
import os
import pkgutil
import random
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from taskmill import runtime
from taskmill.local import console, disk, hints, loader
from taskmill.local.aws_events import TICK, failure, function_arn
from taskmill.local.link import Link
from taskmill.local.messages import Channel, Function, Reply, Setup, Trace
from taskmill.local.rows import SqliteRows
from taskmill.local.template import HANDLER_PREFIX
from taskmill.ports import Row
from taskmill.stack import Stack
from taskmill.system import SystemClock, Threads, one_by_one

REPLY_BYTES = 6 * 1024 * 1024
"""Lambda's limit."""

TICK_THREADS = 4


class Context:
    """What Lambda's Python runtime passes as a handler's second argument."""

    function_version = "$LATEST"
    memory_limit_in_mb = "512"
    log_stream_name = "local"
    identity = client_context = None

    def __init__(self, function: Function, request_id: str) -> None:
        self.aws_request_id = request_id
        self.function_name = function.name
        self.invoked_function_arn = function_arn(function.name)
        self.log_group_name = f"/aws/lambda/{function.name}"
        self._deadline = time.monotonic() + function.timeout_seconds

    def get_remaining_time_in_millis(self) -> int:
        return max(0, int((self._deadline - time.monotonic()) * 1000))


def serve(channel: Channel, setup: Setup) -> None:
    # A handler's own child must not keep the channel open, or its parent's death goes unseen.
    os.register_at_fork(after_in_child=channel.close)
    link = Link(channel)
    stack = tick_stack = None
    while True:
        fields, request_id, trace_root, event = channel.receive()
        # The server names the function only when it is not that of the last event.
        if fields is not None:
            function = Function(*fields)
            os.environ["AWS_LAMBDA_FUNCTION_NAME"] = function.name
        if setup.emulated:
            os.environ["_X_AMZN_TRACE_ID"] = str(Trace(trace_root, function.name))
        try:
            if stack is None:
                stack = _stack(setup, link, is_handler=function.name.startswith(HANDLER_PREFIX))
                # On SQLite, threads only cost time. But a tick meets every job's records, and as on
                # AWS it must not leave the rest waiting behind a slow one.
                each = Threads(TICK_THREADS) if stack.each is one_by_one else stack.each
                tick_stack = replace(stack, each=each)
            runtime.bind(tick_stack if event == TICK else stack)
            returned = _entry_point(function)(json.loads(event), Context(function, request_id))
            reply = _reply(returned)
        except Exception as error:
            console.say(f"{function.name} raised\n{console.trace(error)}")
            reply = failure(type(error).__name__, str(error), traceback.format_exception(error))
        with suppress(OSError):
            sys.stdout.flush()
        link.tell("done", *reply)


_to_json = json.JSONEncoder(ensure_ascii=False).encode


def _reply(returned: object) -> Reply:
    try:
        payload = _to_json(returned).encode(errors="backslashreplace")
    except (TypeError, ValueError) as error:
        return failure("Runtime.MarshalError", f"Unable to marshal response: {error}")
    if len(payload) > REPLY_BYTES:
        return failure("Function.ResponseSizeTooLarge", "The response is over 6 MB.")
    return Reply(payload)


@functools.cache
def _entry_point(function: Function) -> loader.EntryPoint:
    found: loader.EntryPoint
    if ":" in function.handler:
        found = pkgutil.resolve_name(function.handler)
    elif function.file and function.source is not None:
        found = getattr(loader.load_file(Path(function.file), function.source), function.handler)
    else:
        found = loader.entry_point(function.handler)
    return found


def _stack(setup: Setup, link: Link, *, is_handler: bool) -> Stack:
    blobs = setup.folder_blobs()
    if setup.database is None:
        # The nursery has built it.
        stack = runtime.current()
    else:
        assert blobs is not None
        stack = Stack(
            rows=SqliteRows(setup.database),
            blobs=blobs,
            invoker=link,
            timers=link,
            registry=link,
            secrets=setup.secrets,
            clock=SystemClock(),
            chance=random.SystemRandom(),
            each=one_by_one,
            observer=console.Console(),
            settings=setup.settings,
        )
    rows: Any = _Watched(stack.rows, link, waits_for_room=is_handler)
    watched_blobs: Any = _Watched(blobs or stack.blobs, link, waits_for_room=is_handler)
    return replace(
        stack, rows=rows, blobs=watched_blobs, roles=setup.roles, observer=console.Console()
    )


class _Watched:
    """`Rows` or `Blobs`, which tells the server of a full disk and gives it `hints`.

    A handler waits for room, since it holds the only copy of its result. A role's write fails at
    once, since the next tick repeats its work.
    """

    def __init__(self, port: Any, link: Link, *, waits_for_room: bool) -> None:
        self._port = port
        self._link = link
        self._waits_for_room = waits_for_room

    def __getattr__(self, name: str) -> Callable[..., Any]:
        setattr(self, name, call := functools.partial(self._call, getattr(self._port, name)))
        return call

    def swap(self, row: Row, seen: int) -> Any:
        if won := self._call(self._port.swap, row, seen):
            hints.give(self._link, row)
        return won

    def _call(self, method: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        while True:
            try:
                return method(*arguments, **named)
            except disk.DiskFull:
                self._link.tell("disk full")
                if not self._waits_for_room:
                    raise
                time.sleep(disk.RETRY_SECONDS)
