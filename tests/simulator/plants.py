"""Faults to plant in the product, each one rule taken out of one function's source."""

import inspect
import textwrap
from collections.abc import Mapping
from contextlib import contextmanager, nullcontext
from types import MappingProxyType
from typing import NamedTuple

from tests.simulator import sources
from tests.simulator.tenants import (
    Crowded,
    Interrupted,
    Littered,
    Namespaces,
    Paced,
    Streamed,
    Tenants,
)
from tests.simulator.workload import Backfills, Pools, Workload


class Plant(NamedTuple):
    function: str
    """Its name, or `Class.method`. Of several with that name, `right` says which is meant."""
    right: str
    wrong: str
    faults: Mapping = MappingProxyType({})
    """Forced in every seed, for a plant that needs a rare race and would take thousands.

    `workload` among them chooses the kind of jobs.
    """
    also: "Plant | None" = None
    """The other half of a fault that is in two functions."""

    @contextmanager
    def planted(self):
        function = sources.find(self.function, self.right)
        source = textwrap.dedent(inspect.getsource(function))
        made = {}
        exec(source.replace(self.right, self.wrong), function.__globals__, made)
        changed = made[function.__name__]
        code, function.__code__ = function.__code__, getattr(changed, "fget", changed).__code__
        try:
            with self.also.planted() if self.also else nullcontext():
                yield
        finally:
            function.__code__ = code


def in_family(family, plants):
    """The same plants, for seeds of that family. One that names its own keeps it."""
    return {
        name: it._replace(faults={"workload": family, **it.faults}) for name, it in plants.items()
    }


def takes_over_the_claim(when: str) -> tuple[str, str, str]:
    """A report of which `when` holds is written under the claim of whichever attempt now runs."""
    own = "protocol.claim_of(self.envelope.claim, self._runner, self._reports)"
    stored = '(self.stack.rows.get(self.envelope.row).claim or "").split(".")'
    taken = "protocol.claim_of(it[0], it[1], int(it[2]) + 1)"
    return "Attempt._next", own, f"{taken} if ({when}) and len(it := {stored}) == 3 else {own}"


LATE_INSERTS = {"workload": Pools, "stall": 0.12, "target": ("insert", "task#")}
BACKFILLS = {"workload": Backfills}
TENANTS = {"workload": Tenants, "crash": 0, "throttle": 0, "lost_reply": 0, "stall": 0}
TWO_SETTLERS = {"workload": Pools, "repeated": 0.5, "lost": 0, "wake_ups": True}

PLANTS = {
    "a claim has no condition": Plant(
        "claim",
        "records.write(stack, wanted)",
        "records.write(stack, records.replace("
        "wanted, updated_at=(records.reload(stack, wanted) or wanted).updated_at))",
        {"repeated": 0.5, "target": None},
    ),
    "begin ignores the nonce": Plant(
        "Attempt.begin", "moves_row=True)", "moves_row=True) or not setattr(self, 'is_over', False)"
    ),
    "duplicates share the nonce": Plant(
        "Attempt.__init__", "stack.token(8)", "str(envelope.attempt)"
    ),
    "a loser writes without deciding again": Plant(
        "change",
        "decide(record)",
        "decide(record) if not _ else replace(wanted, updated_at=record.updated_at)",
    ),
    "any attempt may report": Plant(
        *takes_over_the_claim("fields"),
        {"workload": Workload, "late": 0.2, "repeated": 0.5, "stall": 0.03, "target": None},
    ),
    "a stale attempt's failure ends the current one": Plant(
        *takes_over_the_claim('fields.get("error")'),
        {"workload": Workload, "late": 0.2, "repeated": 0.5, "stall": 0.03, "target": None},
    ),
    "max_attempts is ignored": Plant("wait_after", "terms.max_attempts", "100"),
    "on_zombie is ignored": Plant("zombie", 'terms.on_zombie == "retry"', "True"),
    "RetryLater spends an attempt": Plant(
        "conclude",
        "_again(task, None,",
        "_again(replace(task, failures=task.failures + 1), None,",
    ),
    "a throttle inside the handler spends an attempt": Plant(
        "wait_seconds", "isinstance(error, Unavailable)", "False"
    ),
    "a claim that never began is a zombie": Plant(
        "review", "case Sent():", "case Sent() if False:"
    ),
    "the monitor ignores the deadline": Plant("review", "at.now < deadline", "False"),
    "a duplicate's crash ends the attempt": Plant(
        "note",
        " or task.began.request_id != crashed.request_id",
        "",
        {"workload": Workload, "crash": 0.04, "repeated": 1, "target": ("get", "task#")},
    ),
    "a claim leaves the index": Plant(
        "_dispatched", "Sent(claim, deadline), due=at.soon", "Sent(claim, deadline), due=None"
    ),
    "ending leaves a distant due time": Plant(
        "end", "due=by(task, at.soon)", "due=task.due and at.now + 10**12"
    ),
    "a task leaves the index before its successors enter": Plant(
        "settle",
        "    try:\n",
        "    records.change(group.stack, member, tasks.unindex)\n    try:\n",
    ),
    "a tally counts repeats": Plant(
        "add",
        "_spell(position % fan, counts) for",
        "_spell(position % fan + 100 * stack.clock.now(), counts) for",
    ),
    "splitters overwrite rows": Plant(
        "create",
        "stack.rows.insert(to_row(replace(record, updated_at=stack.clock.now())))",
        "write(stack, replace(record, updated_at=(reload(stack, record) or record).updated_at))",
    ),
    "steps start before every row exists": Plant(
        "split", "    if parts.run(", "    if True | parts.run("
    ),
    "a job opens although some of its rows were refused": Plant(
        "_with_rows_or_plan",
        'stack.observer.error("A scheduler will split the job", error, job_id=job.id)',
        "return go_on(job, stack.moment())",
        {"throttle": 0.7, "target": ("insert", "task#")},
    ),
    "a job's insert has no condition": Plant(
        "commit",
        "jobs.is_kept(current, stack.clock.now())",
        "current.nonce == job.nonce",
    ),
    "cancel does not index the job": Plant("stop", "due=by(job, at.soon)", "due=None"),
    "the cancel flag is trusted for ever": Plant(
        "Attempt._recent_flags",
        "0 <= self.stack.clock.now() - read_at < TRUSTED",
        "True",
        {"throttle": 0.15, "target": ("invoke", "scheduler"), "lost": 0.3},
    ),
    "a slow read of the cancel flag is trusted": Plant(
        "Attempt.objection",
        "if self._knows_flags():",
        "if True:",
        {"workload": Workload, "stall": 0.12, "target": ("get", "job#")},
    ),
    "a batch starts every item": Plant(
        "Pool.openers", "min(self.tally.size, row.batch.lanes)", "self.tally.size"
    ),
    "a lane takes no item of another": Plant(
        "Pool._find_waiting", "width == 1 or batch.state == drained", "True", {"workload": Pools}
    ),
    "an item's row is dispatched without a look at the stop flag": Plant(
        "claim", "not task.updated_at", "False", LATE_INSERTS
    ),
    "an item joins a queue without a look at the stop flag": Plant(
        "_store_items", "items.stop_of(stack, id)", "None", LATE_INSERTS
    ),
    "an item is sent again without a look at the stop flag": Plant(
        "resend", "again.index is not None", "False", LATE_INSERTS | {"crash": 0.04}
    ),
    "a lane takes an item before it records the choice": Plant(
        "Pool._redirect",
        "records.change(self.stack, item, redirect)",
        "lanes.redirect(item, lost, other, self._order)",
        TWO_SETTLERS,
    ),
    "the loser of a lane's choice follows its own": Plant(
        "Pool._redirect",
        "records.reload(self.stack, item)",
        "lanes.redirect(item, lost, other, self._order)",
        TWO_SETTLERS,
    ),
    "an item changes its admitter twice": Plant(
        "taken_by",
        "if is_free(item, order)",
        "if is_free(item, order) or succession(item, order)[0] != _default(item, order)[0]",
        {"workload": Pools},
    ),
    "a task waits without looking for room again": Plant(
        "_enqueue",
        "    stack.each(lambda waiter: records.create(stack, waiter), waiters)\n"
        "    served = _look_for_room(agenda, id, type, waiters, freed)\n",
        "    served = Queue(agenda, id).serve()\n"
        "    stack.each(lambda waiter: records.create(stack, waiter), waiters)\n",
    ),
    "a vacated slot does not read the queue again": Plant(
        "offer", "Queue(agenda, vacant.limit).serve()", "pass"
    ),
    "anyone may free a slot": Plant("if_still_held", " and slot.token == held.token", ""),
    "a taken slot is not indexed": Plant("take", "token=token, due=due", "token=token, due=None"),
    "the monitor frees a slot whose claim is on its way": Plant(
        "_audit",
        "_, task = records.write(stack, task)",
        "pass",
        {"stall": 0.12, "target": ("swap", "task#")},
    ),
    "a claim that seems lost gives its slot away": Plant(
        "Slots.not_written",
        "not (task and rules.has_landed(slot, task))",
        "True",
        {"stall": 0.12, "lost_reply": 0.3, "target": ("swap", "task#")},
    ),
    "a held slot counts as free": Plant("Slots.room", "slot.task_id is None", "True"),
    "a lap never ends at a newer job": Plant(
        "is_in_lap", " and not is_late", "", TENANTS | {"workload": Streamed}
    ),
    "a slot forgets whom it served": Plant(
        "Slots.take", "turns.given(taken, turn)", "taken", TENANTS
    ),
    "a rate forgets whom it served": Plant(
        "Rate.reserve", "turns.given(taken, it.turn)", "taken", TENANTS
    ),
    "all priorities share one lap": Plant(
        "with_turn",
        "level(it.place) != level(turn.place)",
        "False",
        TENANTS | {"workload": Interrupted},
    ),
    "each child is a fair key of its own": Plant(
        "_fair_key", "job.tree.root is not None", "False", TENANTS
    ),
    "each job of a named key has turns of its own": Plant(
        "fair_key", "job.options.fair_key is not None", "False", TENANTS
    ),
    "namespaces have no shares": Plant(
        "in_share", "job.namespace is None", "True", TENANTS | {"workload": Namespaces}
    ),
    "the first namespace has every turn": Plant(
        "last_share", "if served", "if False", TENANTS | {"workload": Namespaces}
    ),
    "a lost slot costs a key its turn": Plant(
        "Queue._pace",
        "self.rate.give_back(lost)",
        "pass",
        TENANTS | {"workload": Paced, "repeated": 0.5},
    ),
    "a waiter's slot is left vacant until its time": Plant(
        "Queue._serve",
        "    slot = grant.slot and",
        "    stack.clock.sleep(max(grant.time - stack.clock.now(), 0) / SECOND)\n"
        "    slot = grant.slot and",
        TENANTS | {"workload": Crowded, "repeated": 0.5},
    ),
    "a stray entry costs a turn": Plant(
        "Queue._waiting", "self._stray.append(waiter)", "pass", TENANTS | {"workload": Littered}
    ),
    "the rate forgets the last dispatch": Plant(
        "dispatch_times", "max(now + SETUP, limit.last_at + gap)", "now"
    ),
    "a firing's job has a random id": Plant(
        "_job_of",
        "schedule, run, is_by",
        "schedule, type(run)(run.at, stack.token(20)), is_by",
        BACKFILLS,
    ),
    "a backfill makes the clock skip its time": Plant(
        "_is_busy", "not is_asked_for", "True", BACKFILLS
    ),
    "saving a schedule forgets its firing": Plant(
        "saved",
        "replace(old, last",
        "replace(old, firing=None, last",
        BACKFILLS | {"throttle": 0.3, "target": ("swap", "job#")},
    ),
    "a backfill waits for no job": Plant("draft", 'schedule.overlap == "skip"', "False", BACKFILLS),
    "a backfill runs its newest time first": Plant(
        "of", "{record.at:020}", "{10**18 - record.at:020}", BACKFILLS
    ),
    "a backfill's jobs join the line in any order": Plant(
        "_line_up", "asked(noted, missing", "asked(noted, ()", BACKFILLS
    ),
    "a firing runs alone beside a job that holds the lock": Plant(
        "_start_alone",
        " or not line.is_idle(stack, schedule.lock):\n        return False\n    if (last :=",
        ":\n        return False\n    if False and (last :=",
        BACKFILLS,
    ),
    "a lock's holder starts beside a job that runs alone": Plant(
        "serve", "last and not last.ended and", "False and", BACKFILLS
    ),
    "no tick looks after a lock that is to pass on": Plant(
        "end", " or job.lined_tickets", "", BACKFILLS
    ),
    "a run with no job yet loses its place": Plant(
        "serve",
        "job is None or job.awaited_lock",
        "job and job.awaited_lock",
        BACKFILLS | {"throttle": 0.3, "target": ("insert", "job#")},
    ),
}
