"""Workflows in a sandbox, where one document stands in for every version of its name."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from msgspec.structs import replace

from taskmill import bounds
from taskmill.client import Invalid
from taskmill.model.workflows import Superseded
from taskmill.store import records, workflows
from taskmill.testing.sandbox import Sandbox

T = TypeVar("T")


def save(
    sandbox: Sandbox,
    name: str,
    document: Mapping[str, Any],
    namespace: str | None,
    callers: Iterable[Any],
) -> None:
    """Save it through the API, and then under each number that `callers` ask for."""
    saved = sandbox.client.set_workflow(name, document, namespace=namespace)
    row, version = workflows.named(sandbox.stack, saved.namespace, name)
    asked = (it.partition("@") for caller in callers for it in _named_in(caller))
    numbers = {version.number, *(int(number) for it, _, number in asked if it == name and number)}
    for number in numbers:
        older = Superseded(namespace=row.namespace, version=replace(version, number=number))
        records.create(sandbox.stack, older)
    records.write(sandbox.stack, replace(row, latest=replace(version, number=max(numbers))))


def save_all(sandbox: Sandbox, workflows: Mapping[str, Any], job: Mapping[str, Any]) -> None:
    """The workflows that a test gives with its job, without their webhooks. Raises `Invalid`."""

    def attempt(name: str) -> str | None:
        given = workflows[name]
        document = dict(given) if "job" in given else {"job": given}
        document["job"] = {field: it for field, it in document["job"].items() if field != "webhook"}
        try:
            save(sandbox, name, document, job.get("namespace"), [job, *workflows.values()])
        except Invalid as refusal:
            return f"workflows.{name}: {refusal}"
        return None

    if refusals := in_any_order(workflows, attempt):
        raise Invalid("\n".join(refusals.values()), 422)


def in_any_order(names: Collection[str], attempt: Callable[[str], T | None]) -> dict[str, T]:
    """One workflow may name another, so each is tried until no more succeed. Gives the refusals."""
    while True:
        refusals = {name: it for name in names if (it := attempt(name)) is not None}
        if len(refusals) == len(names):
            return refusals
        names = refusals


def _named_in(document: Any) -> Iterator[str]:
    if isinstance(document, Mapping):
        bound = bind.get("machines") if isinstance(bind := document.get("bind"), Mapping) else None
        for name in (
            document.get("workflow"),
            *(bound.values() if isinstance(bound, Mapping) else ()),
        ):
            if isinstance(name, str) and re.fullmatch(bounds.WORKFLOW_PATTERN, name):
                yield name
        steps = document.get("steps")
        for part in (document.get("job"), *(steps.values() if isinstance(steps, Mapping) else ())):
            yield from _named_in(part)
