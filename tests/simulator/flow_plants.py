"""Faults to plant in conditions, children, loops and undos."""

from tests.simulator.flow_workload import Branches, Chains, Flows
from tests.simulator.plants import Plant


def plant(function, right, wrong, workload=Flows):
    return Plant(function, right, wrong, {"workload": workload})


FLOW_PLANTS = {
    "all is judged as any": plant("holds", "all(verdicts)", "any(verdicts)"),
    "a step runs without the result of one that was passed over": plant(
        "_skip_after", "flows.is_passed_over(stack, parent)", "False", Branches
    ),
    "an optional failure skips the steps after it": plant(
        "skip_reason", "parents.failed > parents.tolerated", "parents.failed"
    ),
    "optional covers a bad reference": plant(
        "covers", 'error.kind != "own"', "error.is_stop", Branches
    ),
    "a failed item reaches the next batch as null": plant(
        "_referenced", ", lacking=segments.GAP_LINE", "", Chains
    ),
    "a child has a random id": plant(
        "_child",
        "job_below(stack, task.child.id,",
        "job_below(stack, stack.token(20),",
    ),
    "a stop does not reach a child": plant("advance", "if stop := task.stop:", "if stop := None:"),
    "a child's error does not reach its task": plant("end", "_error_from(child, task)", "None"),
    "a retry spawns its child afresh": plant(
        "task",
        "old.child.id if old.child else",
        "old.child.id if old.child and not old.child.spawned else",
    ),
    "a loop has one round too many": plant("after_round", "< repeat.max", "<= repeat.max"),
    "a round does not wait": plant("Loop.follow", "micros(wait)", "0"),
    "steps are undone in their own order": plant(
        "plan", "parents[ordinal].append(step.ordinal)", "parents[step.ordinal].append(ordinal)"
    ),
    "a loop is undone from its first round": plant("_to_undo", "-1 if step.is_loop else 1", "1"),
    "a failed undo stops the others": plant("plan", 'when="always"', 'when="success"'),
    "a job ends without its undo": plant("close", "sum.owes_undo and not", "False and not"),
    "a task that may have acted is not undone": plant(
        "did_nothing", '"undeliverable")', '"undeliverable", "zombie")'
    ),
    "an undo does not wait for a cancelled task's code": plant(
        "sweep", "has_undo and not error.skips_undo", "False"
    ),
    "a child is not undone with its parent": plant(
        "_end", " and flows.of(stack, task).spares_children", ""
    ),
    "what was undone keeps its idempotency key": plant(
        "task", "None if is_undone else ", ""
    )._replace(also=plant("brought", "is_settled or", "True or")),
    "a retry does not repeat a failed undo": plant(
        "before_retry", "found and _repeat(agenda, found, job, job.ref)", "found"
    ),
}
