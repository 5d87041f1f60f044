"""Reading and deleting workflows. The generator saves them."""

from urllib.parse import unquote

from taskmill.api import replies, saved_views, tags
from taskmill.api.web import Reply, Request, reply
from taskmill.engine.workflows import versions
from taskmill.model import namespaces
from taskmill.model.workflows import Version, Workflow
from taskmill.problems import Invalid, NotFound, quoted
from taskmill.stack import Stack
from taskmill.store import workflows

from . import named


def list_all(request: Request, namespace: str | None, limit: int, cursor: str | None) -> Reply:
    stack, only = request.stack, namespaces.chosen(request.namespace, namespace)
    found = workflows.listed(stack, only, named.start_of(cursor))
    shown, resume = named.page(stack, found, lambda it: _show(stack, it, it.latest), limit)
    return reply(replies.WorkflowPage(workflows=shown, cursor=resume))


def get(request: Request, name: str, namespace: str | None) -> Reply:
    shown = _show(request.stack, *_named(request, name, namespace))
    return tags.tagged(shown, shown.version)


def delete(request: Request, name: str, namespace: str | None) -> Reply:
    row, _ = _named(request, name, namespace)
    if row.name != unquote(name):
        raise Invalid("A workflow is deleted with all its versions, so give its name alone.")
    versions.delete(request.stack, row)
    return Reply(204, {})


def _named(request: Request, name: str, namespace: str | None) -> tuple[Workflow, Version]:
    if request.namespace is not None and namespace not in (None, request.namespace):
        raise NotFound(f"There is no workflow {quoted(unquote(name))}.")
    return workflows.named(request.stack, request.namespace or namespace, unquote(name))


def _show(stack: Stack, row: Workflow, version: Version | None) -> replies.Workflow:
    # Imported late: reads, which are most requests, do not need pydantic.
    from taskmill.engine.plans import saved

    assert version is not None
    return saved_views.of_version(row, version, saved.warnings(stack, version, row.namespace))
