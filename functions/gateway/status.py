"""The stack's health."""

from taskmill.api import replies
from taskmill.api.web import Reply, Request, reply
from taskmill.engine.work import denials
from taskmill.model.timers import Timer, TimerRole
from taskmill.stack import SECOND
from taskmill.store import keys, records
from taskmill.values import times
from taskmill.version import __version__

HEALTHY_TICKS = 3
TICKING: tuple[TimerRole, ...] = ("scheduler", "monitor")


def healthz(request: Request) -> Reply:
    return reply(replies.Alive(status="ok"))


def get(request: Request) -> Reply:
    stack = request.stack
    assert request.scope
    now, tick = stack.moment()
    since = now - HEALTHY_TICKS * tick
    timers = {timer.role: timer for timer in records.partition(stack, Timer, keys.TIMERS)}
    recent = {role: timer for role, timer in timers.items() if timer.updated_at > since}
    ran = {role: timers[role].updated_at if role in timers else None for role in TICKING}
    do_ticks_run = all(role in recent for role in TICKING)
    denied = recent["denial"].text if "denial" in recent else None
    if not (denied or do_ticks_run):
        denied = denials.of_table(stack, since)
    heads = stack.each(
        lambda shard: stack.rows.index("queue", shard, until=now, limit=1)[0],
        keys.READY + keys.RUNNING,
    )
    oldest = min((entry.at for head in heads for entry in head), default=None)
    is_stalled = "stall" in recent or (oldest or now) <= since
    return reply(
        replies.Health(
            version=__version__,
            scope=request.scope,
            namespace=request.namespace,
            healthy=do_ticks_run and not denied and not is_stalled,
            # AWS's denial can name another namespace's blob or function.
            denied=denied if request.namespace is None else None,
            tick_seconds=stack.settings.tick_seconds,
            timers=replies.LastTicks(
                **{role: replies.LastTick(last_run_at=times.show(at)) for role, at in ran.items()}
            ),
            oldest_due_at=times.show(oldest),
            overdue_seconds=(now - (oldest or now)) / SECOND,
        )
    )
