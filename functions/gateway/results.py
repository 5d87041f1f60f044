"""Listing a job's results in bulk, perhaps with the tasks' inputs."""

from msgspec import Raw

from taskmill.api import replies, views
from taskmill.api.web import PAGE_BYTES, Reply, Request, reply
from taskmill.model.base import Status
from taskmill.model.runs import AnyRun
from taskmill.model.states import Ended
from taskmill.protocol import Span
from taskmill.store.inputs import Found, Inputs

from . import task_pages
from .present import Presenter

OTHER_FIELDS = 300
"""The most bytes that a task takes on a page beside its values, its step's name and its error."""

BLOB_READ = PAGE_BYTES // 1000
"""An input that takes a read of its own counts as so many bytes, which bounds a page's reads."""


def list_results(
    request: Request,
    id: str,
    status: Status | None,
    step: str | None,
    inputs: str,
    limit: int,
    cursor: str | None,
    end_cursor: str | None,
) -> Reply:
    stack, reader = request.stack, Inputs(request.stack, views.INLINE_RESULT)

    def weighed(task: AnyRun) -> tuple[tuple[AnyRun, Found | None], int]:
        size = OTHER_FIELDS + 6 * len(task.step.name)
        if isinstance(state := task.state, Ended) and state.error is None:
            size += task_pages.shown_bytes(state.result)
        elif error := task.error:
            size += 6 * len(error.message)
        if inputs == "none" or (inputs == "failed" and task.status is not Status.FAILURE):
            return (task, None), size
        input = reader.find(task)
        own = most if (most := input.size) <= views.INLINE_RESULT else 0
        return (task, input), size + (max(own, BLOB_READ) if isinstance(input.own, Span) else own)

    found, cursor = task_pages.page_of_tasks(
        stack, id, status, step, limit, cursor, weighed, end_cursor=end_cursor
    )
    is_whole = status is None and end_cursor is None
    later = task_pages.later_cursors(stack, id, cursor, len(found)) if is_whole else []
    shown = Presenter(request).results([task for task, _ in found])

    def add_input(at: int) -> None:
        task, input = found[at]
        if input is not None and input.size > views.INLINE_RESULT:
            shown[at]["input_url"] = views.input_url(task, request.base_url)
        elif input is not None:
            shown[at]["input"] = Raw(reader.read(input))

    if inputs != "none":
        stack.each(add_input, range(len(found)))
    # Given to the constructor, each of thousands of entries would be copied into a view.
    page = replies.ResultPage(results=[], cursor=cursor, later_cursors=later)
    return reply(page | {"results": shown})
