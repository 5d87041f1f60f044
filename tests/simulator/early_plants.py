"""Faults to plant in deadlines, `fail_fast` and workflows."""

from tests.simulator.early_workload import EarlyEnds
from tests.simulator.plants import Plant, in_family

_PLANTS = {
    "a failure dooms no graph": Plant("_doom_graph", ".options.fail_fast:", " is None:"),
    "an optional failure dooms its graph": Plant(
        "after_step", " and not flows.is_passed_over(agenda.stack, step)", ""
    ),
    "a tolerated failure dooms its batch": Plant(
        "_is_one_too_many", "values()) > most", "values()) >= most"
    ),
    "a batch's failures are not added up": Plant(
        "_is_one_too_many", "for it in noted)", "for it in noted[:1])"
    ),
    "clean-up is called off": Plant("sweep", " or step.step.cleans_up", ""),
    "a step whose turn is to come is not called off": Plant(
        "forego", "step.state != Blocked()", "True"
    ),
    "what is called off is no failure to clean up after": Plant(
        "as_parent", ', "fail_fast")', ",)"
    ),
    "a running attempt is cut off": Plant("sweep", "if error.is_call_off and", "if False and"),
    "a wait that begins after the sweep is left": Plant(
        "sweep", "else replace(task, stop=error)", "else None"
    ),
    "a child that was called off succeeds": Plant(
        "closing", "job.doom is not None and", "False and"
    ),
    "calling off stops a child's clean-up": Plant("stop", "if error.is_call_off:", "if False:"),
    "a deadline counts from the submission": Plant("start", "at.now +", "job.created_at +"),
    "a job rests past its deadline": Plant(
        "rest", "job.times_out_at or job.deadline", "job.deadline"
    ),
    "a short deadline waits for a tick": Plant(
        "_open", "wake.later(graph.stack, timed, timed.times_out_at)", "pass"
    ),
    "a child's deadline is taken for its parent's": Plant(
        "_error_from", " or deadlines.has_timed_out(child)", ""
    ),
    "a child runs its workflow's latest version": Plant(
        "plan_child", "None if _spawned(task) else", "None if True else"
    ),
}

EARLY_PLANTS = in_family(EarlyEnds, _PLANTS)
