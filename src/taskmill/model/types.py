"""A registered type, and the layers of its settings."""

import functools
from typing import Literal

from taskmill.model.base import Record
from taskmill.model.history import History
from taskmill.settings import Options, Policy

WEBHOOK_TYPE = "taskmill.webhook"

Protocol = Literal["sdk", "plain"]


class Type(Record, frozen=True, kw_only=True, tag="type"):
    name: str
    function: str = ""
    """Empty if the type was removed or has never been readable."""
    protocol: Protocol = "sdk"
    sdk_protocol: int = 0
    """The version of the handler protocol that its SDK speaks. 0 if that knows of none."""
    refuses_chunks: bool = False
    takes_calls: bool = False
    """Its SDK knows what to do when a scheduler waits for it: see `engine.runs.calls`."""
    is_bulk: bool = False
    """Its function takes all the items of a chunk in one call."""
    has_on_stop: bool = False
    checks_inputs: bool = False
    """Its function is asked about a job's inputs before the job is accepted."""
    needs_role: bool = False
    function_timeout_seconds: float = 900
    input_schema: str | None = None
    schema_is_registered: bool = False
    """The schema is the registry entry's, so the handler's own model may not check it."""
    defaults: Options = Options()
    live: Options = Options()
    history: History = ()
    source: str = ""
    """A digest of the registry entry and the function's revision that the fields above copy."""
    entry_digest: str = ""
    """Of the entry last read, even a wrong one. A tick sees a change by it, without Lambda."""
    error: str | None = None
    """Why the registry's current entry could not be copied."""
    recheck_from: str = ""
    """While due: where to go on checking the keys' queues against changed settings."""

    @property
    def is_outdated(self) -> bool:
        """Its function could not read an envelope, so its tasks wait until it is upgraded."""
        return self.protocol == "sdk" and self.sdk_protocol < 1

    @property
    def is_held(self) -> bool:
        return self.is_outdated or self.policy().paused

    @property
    def takes_chunks(self) -> bool:
        return self.protocol == "sdk" and not self.refuses_chunks

    def takes_items_singly(self, policy: Policy) -> bool:
        """Whether each invocation must get only one item of a chunk.

        A rate counts calls of the function, and a scheduler can only space out invocations. And a
        death fails every item that may have begun, unless the policy lets such an item run again.
        """
        fails_if_silent = policy.on_zombie == "fail" or "Timeout" in policy.no_retry_on
        is_at_most_once = policy.max_attempts == 1 or fails_if_silent
        return not self.is_bulk and bool(policy.rate_per_second or is_at_most_once)

    def policy(self, step: Options | None = None) -> Policy:
        return _policy(self.function_timeout_seconds, self.defaults, self.live, step)


@functools.lru_cache(maxsize=256)
def _policy(timeout: float, defaults: Options, live: Options, step: Options | None) -> Policy:
    """Remembered, since a scheduler asks several times for each task."""
    layers = defaults.given() | live.given() | (step.given() if step else {})
    return Policy(**{"timeout_seconds": timeout, **layers})
