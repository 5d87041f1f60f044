"""The monitor's entry point: EventBridge ticks, and the records of Lambda destinations."""

from typing import Any

from taskmill import runtime

from . import repair


def handle(event: dict[str, Any], context: Any) -> None:
    with runtime.invocation() as stack:
        repair.run(stack, event)
