"""What the server and its worker processes tell each other."""

import pickle
import secrets
import select
import socket
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from taskmill.local.blobs import FolderBlobs
from taskmill.ports import Roles
from taskmill.stack import Settings

if TYPE_CHECKING:
    from taskmill.local.emulated import Emulated


class DevError(Exception):
    """A fault in how the stack was asked to start, in words for the user."""


@dataclass(frozen=True)
class Setup:
    """What every worker is told once."""

    code: Path
    own_handlers: tuple[str, ...]
    """The entry points of the stack's own functions, which the nursery imports before it forks."""
    settings: Settings
    database: Path | None
    """None where the boto3 adapters are used."""
    blobs: Path | None
    """None where they are in S3."""
    signing_key: bytes = field(repr=False)
    secrets: dict[str, str] = field(repr=False)
    emulated: "Emulated | None"
    roles: Roles

    def folder_blobs(self) -> FolderBlobs | None:
        if self.blobs is None:
            return None
        return FolderBlobs(self.blobs, self.settings.api_url, self.signing_key)


class Function(NamedTuple):
    name: str
    handler: str
    """A name in `file`, a handler as the template spells it, or `module:name`."""
    timeout_seconds: float
    revision: str = ""
    file: str | None = None
    source: bytes | None = None
    """The file as it last imported, so that a half-made edit breaks no new worker."""
    plain: bool = False


class Reply(NamedTuple):
    payload: bytes
    failed: bool = False
    """If so, the payload has Lambda's `errorType` and `errorMessage`."""


class Trace(NamedTuple):
    """Where an event comes from. As with X-Ray, all that one request sets off shares its root."""

    root: str
    caller: str = ""
    """The function that sent the event."""

    @classmethod
    def new(cls) -> "Trace":
        return cls(f"1-{int(time.time()):08x}-{secrets.token_hex(12)}")

    @classmethod
    def of(cls, header: str) -> "Trace":
        """From X-Amzn-Trace-Id, in which botocore passes on the variable _X_AMZN_TRACE_ID."""
        fields = dict(part.partition("=")[::2] for part in header.split(";"))
        return cls(fields["Root"], fields.get("Caller", "")) if "Root" in fields else cls.new()

    def __str__(self) -> str:
        return f"Root={self.root};Sampled=0;Caller={self.caller}"


Says = Literal[
    "done",
    "invoke",
    "timer",
    "disk full",
    "job ended",
    "job in namespace",
    "abandon",
    "entries",
    "function",
    "call",
]
"""The first field of a worker's message."""

QUESTIONS: frozenset[Says] = frozenset({"entries", "function", "call"})
"""After one of these, the worker waits for an answer."""

LENGTH_BYTES = 4
READ_BYTES = 64 * 1024


class Channel:
    """One end of the socket between the server and a worker. A message is a pickled tuple.

    `multiprocessing.Connection` makes two reads for each message. This reads all that has come.
    """

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._poll = select.poll()
        self._poll.register(connection, select.POLLIN)
        self._unread = bytearray()

    def send(self, *fields: object) -> None:
        data = pickle.dumps(fields)
        self._socket.sendall(len(data).to_bytes(LENGTH_BYTES) + data)

    def has_news(self, seconds: float) -> bool:
        """Whether a message begins, or the other end closes, within this time."""
        return bool(self._unread or self._poll.poll(seconds * 1000))

    def receive(self) -> Any:
        """Raises `EOFError` once the other end has closed."""
        return pickle.loads(self._take(int.from_bytes(self._take(LENGTH_BYTES))))

    def close(self) -> None:
        self._socket.close()

    def _take(self, size: int) -> bytearray:
        while len(self._unread) < size:
            if not (data := self._socket.recv(READ_BYTES)):
                raise EOFError
            self._unread += data
        taken = self._unread[:size]
        del self._unread[:size]
        return taken
