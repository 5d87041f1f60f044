"""Types, and the options that steps, live settings and decorators share."""

from typing import Any, Literal

from msgspec import structs

from taskmill.model.base import Record, Value

WEBHOOK_TYPE = "taskmill.webhook"

OnZombie = Literal["retry", "fail"]
Protocol = Literal["sdk", "plain"]


class Backoff(Value, frozen=True):
    initial_seconds: float = 1
    factor: float = 2
    max_seconds: float = 300


class Options(Value, frozen=True):
    """One layer of settings. None leaves a setting to the layer below."""

    max_attempts: int | None = None
    backoff: Backoff | None = None
    timeout_seconds: float | None = None
    on_zombie: OnZombie | None = None
    batch_concurrency: int | None = None
    tolerated_failures: int | None = None
    # Types only.
    paused: bool | None = None
    max_concurrency: int | None = None
    key_concurrency: int | None = None
    rate_per_second: float | None = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in structs.asdict(self).items() if value is not None}


class Policy(Value, frozen=True):
    """The settings in force, once every layer is applied."""

    timeout_seconds: float
    max_attempts: int = 3
    backoff: Backoff = Backoff()
    on_zombie: OnZombie = "retry"
    batch_concurrency: int = 100
    tolerated_failures: int = 0
    paused: bool = False
    max_concurrency: int | None = None
    key_concurrency: int = 1
    rate_per_second: float | None = None


class Type(Record, frozen=True, kw_only=True, tag="type"):
    name: str
    function: str = ""
    """Empty if the type was removed or has never been readable."""
    protocol: Protocol = "sdk"
    function_timeout_seconds: float = 900
    input_schema: str | None = None
    defaults: Options = Options()
    live: Options = Options()
    source: str = ""
    """A digest of the registry entry and the function's revision that the fields above copy."""
    error: str | None = None
    """Why the registry's current entry could not be copied."""
    recheck_from: str = ""
    """While due: where to go on checking the keys' queues against changed settings."""

    def policy(self, step: Options | None = None) -> Policy:
        layers = self.defaults.given() | self.live.given() | (step.given() if step else {})
        layers.setdefault("timeout_seconds", self.function_timeout_seconds)
        return Policy(**layers)
