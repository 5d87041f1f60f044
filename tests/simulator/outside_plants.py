"""Faults to plant in polls and `on_stop`, Step Functions definitions, S3 and expressions."""

from tests.simulator.expression_workload import Computed
from tests.simulator.machines import ForgottenTokens, Machines, Tosses
from tests.simulator.outside import PausedPolls, Polls
from tests.simulator.plants import Plant, in_family
from tests.simulator.s3 import S3Batches

FORGOTTEN = {"workload": ForgottenTokens}

_POLLS = {
    "a stop does not wait for running code": Plant("may_be_at_work", "is_running or ", ""),
    "a stop skips on_stop": Plant("may_be_at_work", " or needs_stop(task)", ""),
    "a stop that waited skips on_stop": Plant("_halted", "result is None and", "False and"),
    "a timeout skips on_stop": Plant("_timed_out", "outside.needs_stop(task)", "False"),
    "on_stop is tried once": Plant("_conclude_stop", "at.now < stopping.until", "False"),
    "on_stop is not asked for": Plant("event", "call=task.call,", ""),
    "a poll forgets the handle": Plant(
        "deferred", "handle=report.handle or old.handle,\n", "handle=report.handle,\n"
    ),
    "a poll frees the slots": Plant(
        "wait", "state=state,", "state=state, slots=(), spent=task.slots,"
    ),
    "a pause holds a poll": Plant(
        "Attempt.objection", ' and self.envelope.call == "attempt"', "", {"workload": PausedPolls}
    ),
}

_MACHINES = {
    "the loser of an insert goes by its own row": Plant(
        "MachineRun._insert", "return stored", "return new", {"workload": Tosses}
    ),
    "a retry starts from the top": Plant("earlier", "return Earlier(old, last)", "return None"),
    "a retry repeats the task before a cancel": Plant(
        "Stepper._redriven", "earlier.has_outcome", "False"
    ),
    "a retry repeats every branch": Plant("tend", "if lineage.earlier and", "if False and"),
    "a handler's result answers its token": Plant(
        "conclude", "task.step.answer_seconds and", "False and"
    ),
    "a second answer ends the task again": Plant(
        "answer", "replace(it, history=noted)", "replace(it, history=())"
    ),
    "an alarm is not set": Plant("armed", "state=Open(), due=time", "state=Open()", FORGOTTEN),
    "an alarm that rings early is dropped": Plant(
        "MachineRun.wake", "self._next_alarm(row, last)", "None", FORGOTTEN
    ),
    "a failed branch is passed over": Plant("outcome", "if row.error is not None:", "if False:"),
}

_S3 = {
    "a pause drops the items that it has read": Plant(
        "_read", "except Paused:\n        save()", "except Paused:"
    ),
    "unpacking goes on from the top": Plant(
        "File._unpack", "for _ in self.blocks:", "for _ in self.blocks[1:]:"
    ),
    "a turn forgets the files before it": Plant(
        "_write", "reached=reached, files=files", "reached=reached"
    ),
    "a turn begins at the wrong item": Plant(
        "_files", "pages(stack, batch, first)", "pages(stack, batch, max(first - 1, 0))"
    ),
    "a stop is lost while it writes": Plant(
        "stop", "return ended(group, error, counts, at)", "return ended(group, None, counts, at)"
    ),
}

_EXPRESSIONS = {
    "every item has the first index": Plant("_read", "first_index + size", "first_index"),
    "any value passes for a condition": Plant(
        "holds",
        'not in (b"true", b"false")',
        '== b""',
    ),
    "reaching a step that was passed over fails": Plant(
        "skip_for_unmet",
        "[sources.unmet]",
        "[]",
    ),
    "a worked-out concurrency is ignored": Plant("with_lanes", "lanes=lanes", "lanes=100"),
}

OUTSIDE_PLANTS = in_family(Polls, _POLLS) | in_family(Machines, _MACHINES)
OUTSIDE_PLANTS |= in_family(S3Batches, _S3) | in_family(Computed, _EXPRESSIONS)
