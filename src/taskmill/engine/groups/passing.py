"""Which steps are passed over, and what a step's end means to the steps after it."""

from taskmill.model.base import ONE, Counts, Error, Status, status_for
from taskmill.model.flow import Flow
from taskmill.model.runs import AnyRun
from taskmill.model.steps import When

COVERED = Counts(failed=1, tolerated=1)
"""A failure that `optional` covers."""


def by_condition(message: str) -> Error:
    return Error("condition", message)


def covers(flow: Flow, error: Error) -> bool:
    """A typo must never pick a branch, so `optional` does not cover a bad reference."""
    if error.code == "unknown":
        return True
    if error.kind != "own" or error.code in ("abandoned", "undo_failed"):
        return False
    return flow.optional if isinstance(flow.optional, bool) else error.type in flow.optional


def fails_job(flow: Flow, error: Error | None) -> bool:
    """Whether a sequence that ends so makes its job fail."""
    return error is not None and status_for(error) is Status.FAILURE and not covers(flow, error)


def as_parent(step: AnyRun, *, is_passed_over: bool) -> Counts:
    """What a final step adds to the tally of each step after it."""
    if is_passed_over:
        return COVERED if step.status is Status.FAILURE else ONE[Status.SUCCESS]
    failed_before = step.error and step.error.code in ("upstream_failed", "fail_fast")
    return ONE[Status.FAILURE if failed_before else step.status]


def skip_reason(when: When, parents: Counts) -> Error | None:
    """Why a step must not run after these parents, if it must not."""
    if when == "always" or (when == "failure" and parents.failed):
        return None
    if when == "failure":
        return Error("not_needed", "No step before this one failed.")
    if parents.failed > parents.tolerated:
        return Error("upstream_failed", "A step before this one failed.")
    if parents.skipped:
        return Error("not_needed", "A step before this one was not needed.")
    return None
