"""Finding what is due: what a wake-up or a timer names or, at a tick, what the index has."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from taskmill.engine.runs import crashes
from taskmill.engine.types import register
from taskmill.engine.work import denials, tick, wake
from taskmill.engine.work.agenda import Agenda
from taskmill.engine.work.runner import Runner
from taskmill.model import wake_ups
from taskmill.model.wake_ups import Look, Wake
from taskmill.ports import Denied, Unavailable
from taskmill.stack import SECOND, Stack
from taskmill.store import keys, records

from .abandon import abandon
from .advance import advance

LONGEST_SLEEP = 5 * SECOND
"""A timer may come up to a second early. Any more is the difference between two clocks."""


def run(stack: Stack, event: dict[str, Any]) -> None:
    if "detail-type" in event:
        _tick(stack)
    else:
        woken(stack, [event])


def woken(stack: Stack, messages: Sequence[Any]) -> None:
    wakes = [wake_ups.decode(message) for message in messages]
    runner = Runner(agenda := Agenda(stack), advance, abandon)
    for crashed in filter(None, (it.crashed for it in wakes)):
        agenda.add(crashes.note(stack, crashed))
    runner.look(look for it in wakes if not it.at for look in it.looks)
    now = stack.clock.now()
    # The timers of a batch whose time has come are read together.
    timers = sorted((it for it in wakes if it.at), key=lambda it: it.at)
    for time, together in groupby(timers, lambda it: max(it.at, now)):
        runner.finish()
        agenda.is_timer = True
        if (early := time - stack.clock.now()) > 0:
            stack.clock.sleep(min(early, LONGEST_SLEEP) / SECOND)
        runner.look(look for timer in together for look in timer.looks)
    runner.finish()
    for cursors in (it.resume for it in wakes if it.resume is not None):
        _walk(stack, cursors)


def _tick(stack: Stack) -> None:
    tick.note_time(stack, "scheduler")
    _walk(stack, dict.fromkeys(keys.READY))
    # Last, as a function that hangs when asked about itself must not hold up any task.
    try:
        register.sync(stack, every_function=False)
    except (Unavailable, Denied, records.Unreadable) as error:
        denials.log(stack, "The registry was not read", error)


def _walk(stack: Stack, cursors: tick.Cursors) -> None:
    runner = Runner(Agenda(stack, is_tick=True), advance, abandon)
    for page in tick.walk(stack, cursors, lookahead=True):
        try:
            runner.look(map(Look, page))
        except (Unavailable, Denied) as error:
            denials.log(stack, "A page was not read", error)
        runner.run_round()
    if cursors:
        wake.send(stack, Wake(resume=cursors))
    runner.finish()
