"""One worker process: like a Lambda's environment, it runs one invocation at a time."""

import json
import os
import pkgutil
import random
import sys
import time
import traceback
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path

from taskmill import runtime
from taskmill.local import console, loader, neighbours
from taskmill.local.aws_events import failure, function_arn
from taskmill.local.link import Link, WatchedRows, YieldingClock
from taskmill.local.protocol import Function, Reply, Says, Setup
from taskmill.local.rows import SqliteRows
from taskmill.stack import Stack
from taskmill.system import SystemClock, in_turn

REPLY_BYTES = 6 * 1024 * 1024
"""Lambda's limit."""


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


def serve(connection: Connection, setup: Setup) -> None:
    # A handler's own child must not keep the connection open, or its parent's death goes unseen.
    os.register_at_fork(after_in_child=connection.close)
    link = Link(connection)
    runtime.bind(_stack(setup, link))
    entry_points: dict[tuple[object, str], loader.EntryPoint] = {}
    while True:
        fields, request_id, event = connection.recv()
        function = Function(*fields)
        os.environ["AWS_LAMBDA_FUNCTION_NAME"] = function.name
        try:
            if function.file is not None:
                neighbours.enter(Path(function.file).parent)
            if (place := (function.file, function.handler)) not in entry_points:
                entry_points[place] = _entry_point(function)
            returned = entry_points[place](json.loads(event), Context(function, request_id))
            reply = _reply(returned)
        except Exception as error:
            console.say(f"{function.name} raised\n{console.trace(error)}")
            reply = failure(type(error).__name__, str(error), traceback.format_exception(error))
        sys.stdout.flush()
        link.tell(Says.DONE, *reply)


def _reply(returned: object) -> Reply:
    try:
        payload = json.dumps(returned, ensure_ascii=False).encode(errors="backslashreplace")
    except (TypeError, ValueError) as error:
        return failure("Runtime.MarshalError", f"Unable to marshal response: {error}")
    if len(payload) > REPLY_BYTES:
        return failure("Function.ResponseSizeTooLarge", "The response is over 6 MB.")
    return Reply(payload)


def _entry_point(function: Function) -> loader.EntryPoint:
    found: loader.EntryPoint
    if function.file is not None:
        found = getattr(loader.load_file(Path(function.file), function.source), function.handler)
    elif ":" in function.handler:
        found = pkgutil.resolve_name(function.handler)
    else:
        found = loader.entry_point(function.handler)
    return found


def _stack(setup: Setup, link: Link) -> Stack:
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
            each=in_turn,
            observer=console.Console(),
            settings=setup.settings,
        )
    return replace(
        stack,
        rows=WatchedRows(stack.rows, link),
        blobs=blobs or stack.blobs,
        clock=YieldingClock(link),
        observer=console.Console(),
    )
