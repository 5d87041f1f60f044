"""The stack's health."""

from typing import Annotated, Literal

from taskmill.api.replies.common import (
    Time,
)
from taskmill.api.view import View, view
from taskmill.model.api_keys import Scope


@view(None)
class LastTick(View):
    last_run_at: Time | None


@view(None)
class LastTicks(View):
    scheduler: LastTick
    monitor: LastTick


@view("Health")
class Health(View):
    version: str
    scope: Annotated[Scope, "Of the key that asked."]
    namespace: Annotated[str | None, "Of the key that asked."]
    healthy: Annotated[bool, "Nothing is three ticks late or denied, and handlers begin."]
    denied: Annotated[
        str | None, "A call that AWS has lately refused the scheduler or the monitor."
    ]
    tick_seconds: float
    timers: LastTicks
    oldest_due_at: Time | None
    overdue_seconds: float


@view("Alive")
class Alive(View):
    status: Literal["ok"]
