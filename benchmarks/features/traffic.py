"""What a job asks of the table and the bucket under `run_job`. No other load changes this."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

from taskmill.testing.ports import Blobs, Events
from taskmill.testing.rows import MemoryRows

PORTS = {
    MemoryRows: ("get", "get_many", "insert", "swap", "report", "delete", "add", "range", "index"),
    Blobs: ("put", "get"),
    Events: ("invoke", "call"),
}


@contextmanager
def counted() -> Iterator[Counter[str]]:
    """The `calls` to the ports meanwhile, the bytes `sent` in them, and those `read` back."""
    counts = Counter[str]()

    def counting(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **named: Any) -> Any:
            answer = method(*arguments, **named)
            counts.update(calls=1, sent=_bytes(arguments), read=_bytes(answer))
            return answer

        return call

    with ExitStack() as patches:
        for port, names in PORTS.items():
            for name in names:
                patches.enter_context(mock.patch.object(port, name, counting(getattr(port, name))))
        yield counts


def _bytes(value: Any) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list | set | frozenset):
        return sum(map(_bytes, value))
    return len(value) if isinstance(value, bytes | str) else 0
