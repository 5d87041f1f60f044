"""Wake-ups. They only give speed: whatever one names is in the index too, so none may fail."""

from collections.abc import Sequence

import msgspec

from taskmill.engine.work import denials
from taskmill.model.base import Record
from taskmill.model.wake_ups import Look, Wake
from taskmill.ports import Denied, NoSuchFunction, Unavailable
from taskmill.stack import SECOND, Stack, micros
from taskmill.store import keys

LOOKS_PER_EVENT = 100
LOOKAHEAD_TICKS = 2
"""A tick sets timers this far ahead. It is two, as EventBridge fires anywhere in its minute."""


def send(stack: Stack, event: Wake, function: str | None = None) -> None:
    try:
        stack.invoker.invoke(
            function or stack.settings.scheduler_function, msgspec.json.encode(event)
        )
    except (Unavailable, Denied, NoSuchFunction) as error:
        stack.observer.error("A wake-up was not sent; a tick will take over", error)


def about(stack: Stack, record: Record) -> None:
    """Have the scheduler look at a record that was just written."""
    now(stack, [Look(keys.of(record))])


def now(stack: Stack, looks: Sequence[Look]) -> None:
    for start in range(0, len(looks), LOOKS_PER_EVENT):
        send(stack, Wake(looks=tuple(looks[start : start + LOOKS_PER_EVENT])))


def is_near(stack: Stack, wait: int) -> bool:
    """Whether a timer is set at once for a time that is so far off."""
    return wait <= min(LOOKAHEAD_TICKS * stack.settings.tick, 900 * SECOND)


def at(stack: Stack, looks: Sequence[Look], time: int) -> None:
    """A timer, unless the time is so far off that a tick will set one.

    Tasks back off by the thousand, so their timers come up to a second late. Any other timer comes
    early and its scheduler sleeps off the rest, which keeps a rate or a schedule on time.
    """
    wait, step = time - stack.clock.now(), micros(stack.settings.timer_step_seconds)
    if not is_near(stack, wait):
        return
    if step and wait > 0 and all(look.key.pk.startswith(keys.TASK_PREFIX) for look in looks):
        wait += -wait % step
    event = Wake(looks=tuple(looks), at=time)
    try:
        stack.timers.set(msgspec.json.encode(event), max(wait, 0) / SECOND)
    except (Unavailable, Denied, NoSuchFunction) as error:
        denials.log(stack, "A timer was not set; a tick will take over", error)


def later(stack: Stack, record: Record, time: int) -> None:
    at(stack, [Look(keys.of(record))], time)
