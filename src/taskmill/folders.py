"""A job's blobs, as a handler and the core both read and write them."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from taskmill.ports import Denied
from taskmill.protocol import Fault, Payload, Span
from taskmill.stack import Stack

# How values travel: inline while they are small, and otherwise in a blob.
# Each kilobyte on a row is billed at every write of it, and a blob costs as much as eight of those.

INLINE_INPUT = 1024
INLINE_RESULT = 3500
INLINE_SHARED = 300
"""For text that is copied to many rows, or that a row rarely needs."""

SMALL_BYTES = 256 * 1024
"""A scheduler reads this much for one record beside its other work. For more, it makes room."""

F = TypeVar("F", bound=Fault)

_start, _end = attrgetter("start"), attrgetter("end")


def size(payload: Payload | None) -> int:
    if isinstance(payload, Span):
        return payload.end - payload.start
    return 4 if payload is None else len(payload.encode())


class Folder(NamedTuple):
    """One job's blobs."""

    stack: Stack
    path: str

    def save(self, data: bytes, inline: int) -> Payload:
        """A blob's name is random, so that a writer who then loses its row overwrites nothing."""
        if len(data) <= inline:
            return data.decode()
        name = self.stack.token(12)
        self.stack.blobs.put(self.path + name, data)
        return Span(name, 0, len(data))

    def save_texts(self, fault: F) -> F:
        """The fault with its long texts in blobs, so that it fits the task's row."""
        try:
            return fault.with_texts(lambda text: self.save(text.encode(), INLINE_SHARED))
        except Denied as denial:
            message = f"{fault.message} (Its traceback and log were not stored: {denial})"
            return replace(fault.without_texts(), message=message)

    def load(self, payload: Payload | None) -> bytes:
        if isinstance(payload, Span):
            return self.stack.blobs.get(self.path + payload.name, (payload.start, payload.end))
        return b"null" if payload is None else payload.encode()

    def load_many(self, stored: Sequence[Payload | None]) -> list[bytes]:
        """With one read of each blob, from the first byte that is wanted of it to the last."""
        wanted: dict[str, list[Span]] = defaultdict(list)
        for it in stored:
            if isinstance(it, Span):
                wanted[it.name].append(it)
        starts = {name: min(map(_start, some)) for name, some in wanted.items()}
        spans = [Span(name, starts[name], max(map(_end, some))) for name, some in wanted.items()]
        blobs = dict(zip(wanted, self.stack.each(self.load, spans), strict=True))
        return [
            blobs[it.name][it.start - starts[it.name] : it.end - starts[it.name]]
            if isinstance(it, Span)
            else self.load(it)
            for it in stored
        ]


class Pack:
    """Gathers many payloads into one blob."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._data = bytearray()

    def add(self, data: bytes, inline: int) -> Payload:
        return data.decode() if len(data) <= inline else self.span(data)

    def span(self, data: bytes) -> Span:
        self._data += data
        return Span(self.name, len(self._data) - len(data), len(self._data))

    def store(self, folder: Folder) -> None:
        if self._data:
            folder.stack.blobs.put(folder.path + self.name, bytes(self._data))
