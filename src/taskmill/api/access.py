"""Keeping a key to its namespace. The router asks here, so a new route needs no check of its own
for the job or the task in its path. A list must still filter what it finds.
"""

from collections.abc import Mapping

from taskmill.api.routes.route import JOB, TASK, Route
from taskmill.model.runs import TaskId
from taskmill.problems import Forbidden, NotFound, quoted
from taskmill.stack import Stack
from taskmill.store import jobs


def check(stack: Stack, namespace: str, route: Route, in_path: Mapping[str, str]) -> None:
    """An id of another namespace is refused as an unknown id is, so that its use stays secret."""
    if route.changes_stack:
        raise Forbidden("This changes what all namespaces share, so it needs a key that has none.")
    if JOB in route.parameters:
        jobs.named(stack, in_path[JOB.name], namespace)
    if TASK in route.parameters:
        id = TaskId.parse(given := in_path[TASK.name])
        job = jobs.by_ref(stack, id.job_ref) if id else None
        if job is None or job.namespace != namespace:
            raise NotFound(f"There is no task {quoted(given)}.")
