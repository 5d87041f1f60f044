"""What the server and its worker processes tell each other."""

from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from taskmill.local.blobs import FolderBlobs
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
    """Of the stack's own functions, to import before any worker is forked."""
    settings: Settings
    database: Path | None
    """None where the boto3 adapters are used."""
    blobs: Path | None
    """None where they are in S3."""
    signing_key: bytes = field(repr=False)
    secrets: dict[str, str] = field(repr=False)
    emulated: "Emulated | None"

    def folder_blobs(self) -> FolderBlobs | None:
        if self.blobs is None:
            return None
        return FolderBlobs(self.blobs, self.settings.api_url, self.signing_key)


class Function(NamedTuple):
    name: str
    handler: str
    """A name in `file`; without one, as the template spells it, or `module:name`."""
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


class Says(Enum):
    """The first field of a worker's message."""

    DONE = auto()
    ASLEEP = auto()
    INVOKE = auto()
    TIMER = auto()
    JOB_ENDED = auto()
    GIVEN_UP = auto()
    PAUSED = auto()
    # The worker waits for an answer to these.
    ENTRIES = auto()
    FUNCTION = auto()
    CALL = auto()
