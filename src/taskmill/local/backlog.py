"""The invocations that wait for one function's workers, and whose turn it is."""

from collections import OrderedDict, deque
from collections.abc import Iterator

from taskmill.local.aws_events import queue_event
from taskmill.local.environment import Invocation
from taskmill.local.messages import Trace

MESSAGES_PER_BATCH = 100


class Backlog:
    """Namespaces take turns, and so do the traces in each: a long one delays no other."""

    def __init__(self) -> None:
        self._waiting: OrderedDict[str | None, OrderedDict[Trace, deque[Invocation]]] = (
            OrderedDict()
        )

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def __iter__(self) -> Iterator[Invocation]:
        for traces in self._waiting.values():
            for waiting in traces.values():
                yield from waiting

    def add(self, invocation: Invocation) -> None:
        traces = self._waiting.setdefault(invocation.namespace, OrderedDict())
        traces.setdefault(invocation.trace, deque()).append(invocation)

    def take(self) -> Invocation:
        """The next invocation. A queue message is merged with those behind it into one batch."""
        namespace, traces = self._waiting.popitem(last=False)
        trace, waiting = traces.popitem(last=False)
        invocation = waiting.popleft()
        if invocation.is_message:
            more = [waiting.popleft() for _ in range(min(len(waiting), MESSAGES_PER_BATCH - 1))]
            invocation.event = queue_event(*(it.event.decode() for it in [invocation, *more]))
        if waiting:
            traces[trace] = waiting
        if traces:
            self._waiting[namespace] = traces
        return invocation

    def take_expired(self, now: float) -> list[Invocation]:
        expired = []
        for namespace, traces in list(self._waiting.items()):
            for trace, waiting in list(traces.items()):
                while waiting and waiting[0].expires_at < now:
                    expired.append(waiting.popleft())
                if not waiting:
                    del traces[trace]
            if not traces:
                del self._waiting[namespace]
        return expired
