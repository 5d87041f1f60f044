"""What users ask of a simulated stack, through the code behind each route."""

import json

from functions.gateway import actions, types
from functions.gateway import schedules as deleting
from functions.generator import jobs as submitting
from functions.generator import retry as retrying
from functions.generator import runs, schedules
from taskmill.engine.groups import jobs as job_rules
from taskmill.problems import Conflict, Problem
from taskmill.stack import SECOND
from taskmill.store import jobs, payloads
from taskmill.store import schedules as schedule_store
from taskmill.values import times


def name(world, document):
    """Checks find a job's document by its name."""
    document.setdefault("name", f"job {len(world.checks.documents)}")
    world.checks.documents[document["name"]] = document
    return document


def _accepted(world, then):
    def ended(reply):
        if isinstance(reply, Problem):
            world.fail(f"a valid request was refused: {reply}")
        elif then:
            then(reply)

    return ended


def submit(world, document, then=None, *, callers=1):
    """All callers use one idempotency key. `then` gets the job's id, once."""
    key, replies = name(world, document)["name"], []
    world.checks.waits.asked_at[key] = world.loop.now

    def replied(reply):
        replies.append(reply)
        world.checks.waits.confirmed_at.setdefault(key, world.loop.now)
        if len({job.ref for job, _ in replies}) > 1 or sum(is_new for _, is_new in replies) > 1:
            world.fail(f"the idempotency key {key!r} made two jobs")
        if then and len(replies) == 1:
            then(reply[0].id)

    for _ in range(callers):
        world.request(
            lambda stack: submitting.create(stack, document, key), _accepted(world, replied)
        )


def upload(world, items):
    id = world.stack.token(26)
    world.checks.uploads[id] = items
    lines = "\n".join(map(json.dumps, items)).encode()
    world.look(lambda stack: stack.blobs.put(payloads.upload_name(id), lines))
    return id


def cancel(world, job_id, *, undo=True, then=None):
    world.checks.cancel_asked.add(job_id)
    if not undo:
        world.checks.undo_waived.add(job_id)

    def replied(_):
        world.checks.cancelled_at.setdefault(job_id, world.loop.now)
        if not undo:
            world.checks.undo_waived_at.setdefault(job_id, world.loop.now)
        if then:
            then()

    world.request(
        lambda stack: actions.stop(stack, jobs.named(stack, job_id), undo=undo),
        _accepted(world, replied),
    )


def pause(world, job_id, then=None):
    """`then` gets a function that ends the pause: with a resume, or with `cancels` a cancel."""
    pauses = world.checks.pauses
    asked = pauses.asked(job_id)

    def act(rule, replied):
        world.request(
            lambda stack: actions.act(stack, jobs.named(stack, job_id), rule),
            _accepted(world, lambda _: replied()),
        )

    def end(then=None, *, cancels=False):
        def ended():
            asked.ended_at = world.loop.now
            if then:
                then()

        pauses.ending(job_id, asked)
        if cancels:
            cancel(world, job_id, then=ended)
        else:
            act(job_rules.resume, ended)

    def confirmed():
        asked.confirmed_at = world.loop.now
        if then:
            then(end)

    act(job_rules.pause, confirmed)


def retry(world, job_id, then=None, tries=6, rerun_from=(), *, undo=True):
    """Asks again a few times while the job is open. The first to ask sets the options."""
    named = world.checks.rerun_from.setdefault(job_id, rerun_from)

    def ask(stack):
        checks, job = world.checks, jobs.named(stack, job_id)
        # Undos are left out only by an operator who has seen that no failed one took effect.
        if job.status.final and job_id not in checks.retried_without_undo:
            checks.retried_without_undo[job_id] = not (
                undo or checks.ledger.has_unconfirmed_undo(checks.graphs[job.ref].first)
            )
        return retrying.retry(stack, job, named, undo=not checks.retried_without_undo.get(job_id))

    def replied(reply):
        if not isinstance(reply, Conflict):
            _accepted(world, then and (lambda it: then(it[0].id)))(reply)
        elif tries:
            world.at(
                20 * 2 ** (6 - tries), lambda: retry(world, job_id, then, tries - 1, undo=undo)
            )

    world.request(ask, replied)


def configure(world, type, changes, then=None):
    confirmed = world.checks.limits.changed(type, changes)

    def replied(_):
        confirmed()
        if then:
            then()

    world.request(lambda stack: types.configure(stack, type, changes), _accepted(world, replied))


def schedule(world, schedule_name, document, then=None):
    name(world, document["job"])
    world.checks.schedules.documents[schedule_name] = document
    world.request(
        lambda stack: schedules.save(stack, schedule_name, document),
        _accepted(world, then and (lambda _: then())),
    )


def _on_schedule(world, schedule_name, work, then):
    def request(stack):
        found = schedule_store.get(stack, None, schedule_name)
        return work(stack, found) if found else []

    world.request(request, _accepted(world, then))


def run_now(world, schedule_name, key, then=None):
    """`then` gets the jobs."""
    world.checks.schedules.keys[schedule_name].add(key)
    _on_schedule(world, schedule_name, lambda stack, it: runs.run(stack, it, {}, key), then)


def backfill(world, schedule_name, minutes, then=None):
    """`minutes` is a range, counted from 1970, in which the schedule fires at each step."""
    start, until = (times.show(it * 60 * SECOND) for it in (minutes.start, minutes.stop))
    asked = [it * 60 * SECOND for it in minutes]
    world.checks.schedules.ranges[schedule_name].append(set(asked))

    def run(stack, schedule):
        jobs = runs.run(stack, schedule, {"from": start, "until": until}, None)
        world.require(
            [it.options.scheduled_for for it in jobs] == asked, "a backfill has the wrong times"
        )
        return jobs

    _on_schedule(world, schedule_name, run, then)


def pause_schedule(world, schedule_name):
    changes = {"paused": True}
    world.checks.schedules.pausing(schedule_name)
    _on_schedule(world, schedule_name, lambda stack, it: schedules.change(stack, it, changes), None)


def delete_schedule(world, schedule_name):
    world.checks.schedules.deleting(schedule_name)
    _on_schedule(world, schedule_name, deleting.remove, None)
