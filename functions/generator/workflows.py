"""Saving a workflow. Its job is planned once now, so that a bad one is refused with its cause."""

from collections.abc import Collection
from typing import Any

from taskmill import documents
from taskmill.api import replies, saved_views
from taskmill.api import tags as etags
from taskmill.api.web import Reply, Request
from taskmill.documents.others import WorkflowDocument
from taskmill.engine.plans import saved
from taskmill.engine.workflows import versions
from taskmill.model import namespaces
from taskmill.model.history import NOBODY, Author
from taskmill.model.workflows import Version, Workflow
from taskmill.problems import Invalid, quoted
from taskmill.stack import Stack
from taskmill.store import workflows
from taskmill.values import checks

from . import named

READ_ONLY = replies.Workflow.declared.keys() - WorkflowDocument.model_fields.keys()


def put(request: Request, name: str, namespace: str | None, tags: list[str] | None) -> Reply:
    namespace = namespaces.chosen(request.namespace, namespace)
    row = save(request.stack, name, request.json(), namespace, request.author(), tags)
    assert row.latest is not None
    return etags.tagged(saved_views.of_version(row, row.latest, []), row.latest.number)


def save(
    stack: Stack,
    name: str,
    value: Any,
    namespace: str | None = None,
    author: Author = NOBODY,
    tags: Collection[str] | None = None,
) -> Workflow:
    """`tags` are those of If-Match."""
    named.check_name("workflow", name)
    document = documents.check(WorkflowDocument, named.writable(value, READ_ONLY))
    namespace = namespaces.chosen(namespace, document.namespace)
    row = workflows.get(stack, namespace, name) or Workflow(name=name, namespace=namespace)

    def expect(it: Workflow) -> None:
        latest = str(it.latest.number) if it.latest else None
        etags.expect(tags, latest, f"the workflow {quoted(name)}", f"is at version {latest}")

    expect(row)
    given = document.input_schema
    schema = None if given is None else checks.schema_text(given, with_patterns=True)
    job = saved.as_text(document.job, "a workflow can have 256 KB, with its schema.", schema or "")
    new = Version(name, row.next_number, job, schema)
    try:
        # As it was sent, since its text no longer shows a name that was given twice.
        documents.check_job(document.job)
        saved.check_workflow(stack, new, namespace, is_new=True)
    except Invalid as refusal:
        raise Invalid(f"job: {refusal}") from None
    return versions.save(stack, row, new, author._replace(reason=document.reason), expect)
