"""Claiming a task, and invoking the function of its type."""

from functools import partial

from msgspec.structs import replace

from taskmill.engine.chunks import rules as chunks
from taskmill.engine.groups import jobs, start
from taskmill.engine.runs import attempts, calls, envelope, outcomes, paused, plain
from taskmill.engine.runs.attempts import Failed
from taskmill.engine.types import register
from taskmill.engine.work import denials, tick, wake
from taskmill.engine.work.agenda import Agenda, Call
from taskmill.model.base import error
from taskmill.model.limits import HeldSlot
from taskmill.model.runs import AnyRun, TaskRun
from taskmill.model.states import Claim, Terms
from taskmill.model.types import Type
from taskmill.ports import Denied, NoSuchFunction, Unavailable
from taskmill.problems import quoted
from taskmill.stack import Stack
from taskmill.store import cache, items, keys, pages, records, types
from taskmill.store import jobs as job_store


def type_for(agenda: Agenda, task: TaskRun) -> Type | None:
    """The task's type. If that has been removed, this fails the task and returns None."""
    # No submission has looked the webhook's type up, and the stack's first tick may be yet to come.
    type = (register.current if task.is_webhook else types.cached)(agenda.stack, task.step.type)
    if type is not None and type.function:
        return type
    if task.is_webhook and type is not None and type.error:
        raise Unavailable("The webhook's function does not answer.")
    message = f"The type {quoted(task.step.type)} is no longer registered."
    start.end(agenda, task, error("undeliverable", message))
    return None


def claim(
    agenda: Agenda,
    task: TaskRun,
    type: Type,
    slot: HeldSlot | None = None,
    *,
    may_call: bool = False,
) -> tuple[bool, TaskRun | None]:
    """Claim the task if its row is as it was read. Only the winner of that write dispatches.

    With `may_call`, no limit has timed this claim, so its dispatch may wait for the agenda's round.
    """
    stack, policy = agenda.stack, type.policy(task.step.options)
    if task.chunk is not None:
        singly = type.takes_items_singly(policy)
        taken = chunks.take(task.chunk, stack.clock.now(), singly=singly)
        task = replace(task, chunk=pages.tidied(stack, task.job_ref, taken))
    wanted = attempts.claim(
        task,
        _new_claim(stack, task, type),
        stack.moment(),
        plain=type.protocol == "plain",
        secret=stack.token(20),
        slot=slot,
    )
    won, current = records.write(stack, wanted)
    if won and current and current.state == wanted.state:
        send = partial(_send, agenda, current, type, may_be_unswept=not task.updated_at)
        if may_call and agenda.may_call and calls.is_worthwhile(stack, current, type):
            agenda.calls.append(Call(current, send))
        else:
            send(False)
    return won, current


def _new_claim(stack: Stack, task: TaskRun, type: Type) -> Claim:
    terms = Terms.of(type.policy(task.step.options))
    return Claim(stack.token(6), terms, on_stop=type.has_on_stop and task.chunk is None)


def call_again(agenda: Agenda, task: TaskRun, until: int) -> None:
    """A poll or a call of `on_stop`, if its time has come. No limit holds either back."""
    stack = agenda.stack
    if until > stack.clock.now():
        _rest(stack, task, until)
    elif (type := type_for(agenda, task)) is not None:
        wanted = attempts.claim_again(task, _new_claim(stack, task, type), stack.moment())
        won, current = records.write(stack, wanted)
        if not won:
            agenda.add(current)
        elif current and current.state == wanted.state:
            _send(agenda, current, type, False, may_be_unswept=False)


def _rest(stack: Stack, task: TaskRun, until: int) -> None:
    """Only the scheduler that makes this write sets a timer, or each poll would have more of them.

    If that timer is near enough to be set now, the row is due so late that no tick sets another.
    """
    now, ahead = stack.clock.now(), wake.LOOKAHEAD_TICKS * stack.settings.tick
    if task.due is not None and task.due in (until, until + ahead):
        return
    due = until + ahead if wake.is_near(stack, until - now) else until
    if records.write(stack, replace(task, due=due))[0]:
        wake.later(stack, task, until)


def resend(agenda: Agenda, task: TaskRun) -> None:
    stack = agenda.stack
    if (type := type_for(agenda, task)) is None:
        return
    if type.is_held and task.call == "attempt":
        withdraw(agenda, task)
        return
    terms, is_plain = Terms.of(type.policy(task.step.options)), type.protocol == "plain"
    again = records.change(
        stack, task, lambda it: attempts.resent(it, terms, stack.moment(), plain=is_plain)
    )
    if again is not None and again.claim is not None and not again.claim.runner:
        _note_stall(stack, again.claim)
        _send(
            agenda,
            again,
            type,
            False,
            may_be_unswept=again.index is not None and again.call == "attempt",
        )


def withdraw(agenda: Agenda, task: TaskRun) -> None:
    """Take back a claim that no handler has begun. Any event of it that is still about is void."""
    stack = agenda.stack

    def decide(it: TaskRun) -> TaskRun | None:
        return attempts.withdraw(it, stack.moment()) if it.state == task.state else None

    agenda.add(records.change(stack, task, decide))


def _note_stall(stack: Stack, claim: Claim) -> None:
    """A task that is sent again and again is never overdue, and yet its work is not moving."""
    now, gap = stack.moment()
    if now - claim.first_resent_at > 2 * gap and now - (cache.recall(stack, "stall") or 0) > gap:
        cache.remember(stack, "stall", now)
        tick.note_time(stack, "stall")


def _send(agenda: Agenda, task: TaskRun, type: Type, waits: bool, *, may_be_unswept: bool) -> None:
    """A batch's sweep passes over an item that has no row yet. So whoever has inserted the row
    reads the batch's stop before it dispatches, and so does a resend, in case that one died.
    """
    stack = agenda.stack
    assert task.claim is not None
    token = task.claim.token
    try:
        if may_be_unswept and (stop := items.stop_after_insert(stack, task)):
            start.end(agenda, task, stop)
            return
        mark_started(stack, task.job_ref)
        if task.lineage.key and (url := task.lineage.key.callback) and not task.answered:
            # The URL names a task of an earlier job, from which the gateway must find this one.
            stack.rows.add(keys.heirs(url.partition(".")[0]), [str(task.id)], task.expires_at or 0)
        if isinstance(event := _event(stack, task, type, waits), Failed):
            agenda.add(outcomes.conclude(stack, task, event))
        elif event is None:
            withdraw(agenda, task)
        elif not waits:
            stack.invoker.invoke(type.function, event)
        elif not calls.call(agenda, task, type, event):
            stack.invoker.invoke(type.function, envelope.event(stack, task, type))
    except NoSuchFunction as cause:
        message = f"The function of type {quoted(type.name)} cannot be invoked: {cause}"
        agenda.add(outcomes.conclude(stack, task, Failed(error("undeliverable", message), True)))
    except Denied as denial:
        denials.log(stack, "A dispatch was denied", denial, **outcomes.about(task))
        why = error("undeliverable", f"The scheduler cannot dispatch the task: {denial}")
        jitter = stack.chance.random()

        def count(it: TaskRun) -> TaskRun | None:
            return attempts.false_start(it, token, why, stack.moment(), jitter)

        agenda.add(records.change(stack, task, count))
    except Unavailable as cause:
        stack.observer.error("A dispatch will be sent again", cause, **outcomes.about(task))
        agenda.add(
            records.change(stack, task, lambda it: attempts.undelivered(it, token, stack.moment()))
        )


def _event(stack: Stack, task: TaskRun, type: Type, waits: bool) -> bytes | Failed | None:
    """None if the task's job is known to be paused or stopped."""
    if task.chunk is not None and not type.takes_chunks:
        message = (
            f"The function of type {quoted(type.name)} no longer takes chunks. Deploy one that "
            "does and retry the job, or submit the job again."
        )
        return Failed(error("undeliverable", message), retry=False)
    if type.protocol == "plain":
        return plain.event(stack, task, type)
    if not task.is_webhook and task.call == "attempt" and paused.is_likely(stack):
        flags = job_store.flags_of(stack, task.job_ref)
        if flags.stop or flags.is_paused:
            return None
    return envelope.event(stack, task, type, calls.reply_by(stack) if waits else 0)


def note_started(stack: Stack, run: AnyRun) -> None:
    """A task that has run shows that its job has started, which saves reading the job."""
    if isinstance(run, TaskRun) and run.began and not run.is_kept:
        cache.remember(stack, (run.job_ref, "started"), True)


def mark_started(stack: Stack, job_ref: str) -> None:
    if cache.recall(stack, (job_ref, "started")):
        return
    # Noted first, so that a hundred first claims do not all race for the job's row.
    cache.remember(stack, (job_ref, "started"), True)
    try:
        started = records.change(stack, job_store.fixed_facts(stack, job_ref), jobs.started)
    except (Unavailable, Denied):
        cache.remember(stack, (job_ref, "started"), False)
        raise
    if started is not None:
        job_store.remember(stack, started)
