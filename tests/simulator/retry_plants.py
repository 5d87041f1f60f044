"""Faults to plant in the two rules of retries and undos."""

from tests.simulator.plants import Plant
from tests.simulator.saga_workload import CancelledWork, ChangingLists, FailedUndos, Sagas


def plant(function, right, wrong, workload=Sagas):
    return Plant(function, right, wrong, {"workload": workload})


RETRY_PLANTS = {
    "items are matched by their place": plant(
        "_places", "batch.size == old.size and not fate.is_stale", "batch.size <= old.size"
    ),
    "a step gets another input under its old key": plant(
        "checked", "key is None or key.input is None", "True"
    ),
    "a step with another input gets a new key unasked": plant(
        "checked", "None if key.may_change else", "None if True else"
    ),
    "a handler's use of its key goes unnoticed": plant("_began", "report.key_unread", "True"),
    "a batch's new input goes unnoticed": plant(
        "_has_other_input", "fate.is_stale and", "False and"
    ),
    "a retry runs an item again that had succeeded": plant("item", "or fate.is_forced", "or True"),
    "an item leaves the list unnoticed": plant(
        "objection", "_holds_used_key(stack, run)", "False", ChangingLists
    ),
    "a retry forgets a key": plant(
        "passed_on", "fate.is_forced and key.has_succeeded", "not key.has_succeeded"
    ),
    "what stood is undone": plant("has_stood", "top is not None and", "False and"),
    "a task that acted and then raised is not undone": plant(
        "did_nothing", "return error.type in", "return True or error.type in"
    ),
    "an undo that finds nothing counts as done": plant(
        "end", "task.lineage.lacks_result and", "False and"
    ),
    "a result that comes after a cancel is dropped": plant(
        "_awaited", "at, report.result)", "at)", CancelledWork
    ),
    "a rerun does not repeat a child's failed undo": plant(
        "rerun",
        "job = _following(stack, old, draft.job)",
        "job = replace(draft.job, retry=replace(draft.job.retry, of=old.ref))",
        FailedUndos,
    ),
    "undo: false hides a child's failed undo": plant(
        "_end", "child.status is Status.SUCCESS and ", "", FailedUndos
    ),
    "a retry with no undo repeats the undo": plant(
        "_following", "None if job.retry.skips_undo else ", "", FailedUndos
    ),
    "a retry with no undo repeats a child's undo": plant(
        "_child", "above.retry.skips_undo", "False", FailedUndos
    ),
    "every retry leaves out the undo": plant(
        "_following", "None if job.retry.skips_undo else", "None if True else", FailedUndos
    ),
    "a retry with no undo runs again what still stands": plant(
        "_is_undone", "not (skips_undo and isinstance(step, TaskRun))", "True", FailedUndos
    ),
    "a retry with no undo keeps what was undone": plant(
        "_is_undone", " or keys.is_undone(stack, step)", "", FailedUndos
    ),
}
