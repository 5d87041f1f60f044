"""A parsed definition. It holds compiled queries, so it is cached in memory and never stored."""

from dataclasses import dataclass, field
from typing import Any

from taskmill.states.resources import Bind, Resource, Target
from taskmill.states.scope import Query, Scope


def unchanged(root: Any, scope: Scope) -> Any:
    return root


@dataclass(slots=True)
class Exit:
    """One way out of a state: its own, a choice rule's or a catcher's."""

    next: str | None
    """None where the run ends."""
    assign: Query | None
    output: Query
    """Takes the result, and gives the next state's input."""


@dataclass(slots=True)
class Retrier:
    errors: list[str]
    interval: int
    attempts: int
    rate: float
    most_seconds: int | None
    jitter: bool


@dataclass(slots=True)
class Branch:
    start: str
    mentions: frozenset[str]
    """Each word that follows a `$` in it. Its runs are given only the variables so named."""


@dataclass(slots=True)
class Pass:
    """A Succeed state is one too."""

    result: Query


@dataclass(slots=True)
class Choice:
    rules: list[tuple[Query, Exit]]


@dataclass(slots=True)
class Fail:
    error: Query | None
    cause: Query | None


@dataclass(slots=True)
class Wait:
    seconds: Query | None
    timestamp: Query | None


@dataclass(slots=True)
class Task:
    resource: Resource
    arguments: Query
    timeout: Query | None
    heartbeat: Query | None
    target: Target


@dataclass(slots=True)
class Parallel:
    arguments: Query
    branches: list[Branch]


@dataclass(slots=True)
class Batcher:
    most_items: Query | None
    most_bytes: Query | None
    input: Query | None


@dataclass(slots=True)
class Map:
    processor: Branch
    distributed: bool
    label: str | None
    items: Query
    selector: Query | None
    concurrency: Query | None
    tolerated_count: Query | None
    tolerated_percentage: Query | None
    reader: Query | None
    batcher: Batcher | None
    writer: Query | None
    uses_s3: bool
    """Its reader or its writer names a bucket."""


Work = Pass | Choice | Fail | Wait | Task | Parallel | Map


@dataclass(slots=True)
class State:
    work: Work
    input: Query = unchanged
    exit: Exit | None = None
    """None for a Fail state, and for a Choice with no Default."""
    selector: Query = unchanged
    retriers: list[Retrier] = field(default_factory=list)
    catchers: list[tuple[list[str], Exit]] = field(default_factory=list)

    @property
    def exits(self) -> list[Exit]:
        rules = self.work.rules if isinstance(self.work, Choice) else []
        own = [self.exit] if self.exit else []
        return [*(it for _, it in rules), *own, *(it for _, it in self.catchers)]


@dataclass(slots=True)
class Machine:
    start: str
    states: dict[str, State]
    """Those of its branches and item processors too."""
    timeout_seconds: int | None
    bind: Bind
