"""Faults to plant in synchronous calls, and in what spares a wide batch its reads."""

from tests.simulator.call_workload import CancelledCalls, CancelledPools, QuickTasks
from tests.simulator.plants import Plant

QUICK = {"workload": QuickTasks}

CALL_PLANTS = {
    "a scheduler does not look at the task that it has called": Plant(
        "call", "agenda.add(_as_replied(task, reply) or records.reload(stack, task))", "pass", QUICK
    ),
    "a handler's reply is believed over a cancel": Plant(
        "_as_replied", "written.body != row.body or ", "", {"workload": CancelledCalls}
    ),
    "a handler counts on being heard however late it is": Plant(
        "Attempt.report",
        "self.stack.clock.now() >= self.envelope.reply_by",
        "not self.envelope.reply_by",
        QUICK,
        also=Plant("call", "wake.later(stack, task, stack.clock.now() + SECOND)", "pass"),
    ),
    "members that wait to be counted are forgotten": Plant(
        "Runner._counts", "it.finish, it.members", "it.finish, it.members[:1]", QUICK
    ),
    "a hang-up counts as a death": Plant(
        "call",
        "agenda.add(current)",
        "current.began and crashes.note("
        "stack, Crashed(keys.of(task), task.claim.token, current.began.request_id, ''))",
        QUICK,
    ),
    "a sweep does not wait out the reads that items trust": Plant(
        "Pool.before_sweep",
        "row.batch.lanes > items.FEW_LANES",
        "False",
        {"workload": CancelledPools},
    ),
}
