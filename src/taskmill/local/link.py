"""The ports that a worker gets from the server, over its connection."""

import json
import os
import threading
from typing import Any

from taskmill import ports
from taskmill.local.messages import Channel, Reply, Says
from taskmill.ports import Unavailable


class Link:
    """`Invoker`, `Timers` and `Registry`."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._lock = threading.RLock()
        self._known: set[str] = set()

    def tell(self, says: Says, *arguments: object) -> None:
        with self._lock:
            try:
                self._channel.send(says, *arguments)
            except ConnectionError:
                # The server has died. A traceback would only land in the user's next prompt.
                os._exit(0)

    def _ask(self, says: Says, *arguments: object) -> Any:
        with self._lock:
            self.tell(says, *arguments)
            return self._channel.receive()[0]

    def invoke(self, function: str, event: bytes) -> None:
        if function not in self._known:
            self.function(function)
        self.tell("invoke", function, event)

    def set(self, event: bytes, seconds: float) -> None:
        self.tell("timer", event, seconds)

    def entries(self) -> dict[str, str]:
        entries: dict[str, str] = self._ask("entries")
        return entries

    def entry(self, name: str) -> str | None:
        return self.entries().get(name)

    def function(self, function: str) -> ports.Function:
        found: ports.Function | None = self._ask("function", function)
        if found is None:
            raise ports.NoSuchFunction(f"There is no function {function}.")
        self._known.add(function)
        return found

    def call_briefly(self, function: str, event: bytes, seconds: float) -> bytes:
        raise Unavailable("Here an event is as quick as a call.")

    def call(self, function: str, event: bytes) -> bytes:
        reply: Reply | None = self._ask("call", function, event)
        if reply is None:
            raise ports.NoSuchFunction(f"There is no function {function}.")
        if reply.failed:
            error = json.loads(reply.payload)
            raise ports.FunctionFailed(
                f"Its function failed: {error['errorType']}: {error['errorMessage']}"
            )
        return reply.payload
