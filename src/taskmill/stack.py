"""The bundle of ports and settings that all logic receives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from taskmill import ports

SECOND = 1_000_000
DAY = 86_400 * SECOND


def micros(seconds: float) -> int:
    return round(seconds * SECOND)


class Moment(NamedTuple):
    now: int
    tick: int

    @property
    def soon(self) -> int:
        """The due time of a record that a wake-up should move on long before a tick has to."""
        return self.now + self.tick // 2


@dataclass(frozen=True, slots=True)
class Settings:
    scheduler_function: str = "scheduler"
    monitor_function: str = "monitor"
    api_url: str = ""
    """Without a final slash. Empty in the functions behind the API, which see it in requests."""
    tick_seconds: float = 60
    work_seconds: float = 40
    """How long an invocation takes on new work before it hands the rest on."""
    timer_step_seconds: float = 1
    """SQS delays a timer by whole seconds. 0 is for timers that keep any time."""
    call_seconds: float = 0
    """How long a scheduler waits for a quick handler's reply. 0 where events come without delay."""
    type_cache_seconds: float = 5
    max_job_days: float = 30
    retention_days: float = 14
    allowed_hosts: tuple[str, ...] = ()

    @property
    def tick(self) -> int:
        return micros(self.tick_seconds)


def _no_queue(record: str) -> None:
    raise ports.Denied("This stack has no queue for failed events.")


class NoRoles:
    """`Roles` for a local stack that was told of no AWS."""

    def check(self, submitter: ports.Submitter) -> None:
        raise ports.NoRole(
            "A local stack calls only the AWS that you name. Start `taskmill dev` with "
            "--aws-endpoint URL or --aws-profile NAME, or give run_job an aws_endpoint."
        )

    def client(self, submitter: ports.Submitter, *_: Any, **__: Any) -> None:
        self.check(submitter)


@dataclass(frozen=True, slots=True)
class Stack:
    rows: ports.Rows
    blobs: ports.Blobs
    invoker: ports.Invoker
    timers: ports.Timers
    registry: ports.Registry
    secrets: ports.Secrets
    clock: ports.Clock
    chance: ports.Chance
    each: ports.Parallel
    observer: ports.Observer
    settings: Settings
    roles: ports.Roles = field(default_factory=NoRoles)
    keep_failed_event: Callable[[str], None] = _no_queue
    """Takes the JSON record of a message that made no job. Only a stack on SQS gets messages."""
    cache: dict[Any, Any] = field(default_factory=dict)
    """What one process remembers between invocations."""
    has_room: bool = False
    """The scheduler does nothing else meanwhile: see `engine/work/room.py`."""

    def moment(self) -> Moment:
        return Moment(self.clock.now(), self.settings.tick)

    def token(self, length: int) -> str:
        """Random lower-case letters and digits, five bits each."""
        return spell(self.chance.randbytes(length), length)


_LETTERS = "abcdefghijklmnopqrstuvwxyz234567"


def spell(data: bytes, length: int) -> str:
    """The first bits of `data` as text that needs no escaping anywhere."""
    # The same as lower-case base 32, which the standard library takes several times as long for.
    bits = int.from_bytes(data) >> (8 * len(data) - 5 * length)
    return "".join([_LETTERS[bits >> shift & 31] for shift in range(5 * length - 5, -1, -5)])
