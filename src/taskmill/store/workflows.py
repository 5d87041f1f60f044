"""Finding workflows and their versions."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile

from taskmill import bounds
from taskmill.model.workflows import Superseded, Version, Workflow
from taskmill.problems import NotFound, nearest, quoted
from taskmill.stack import Stack
from taskmill.store import keys, records

MOST_SUGGESTED = 300
"""How many workflows are read to find what a misspelt name meant."""


def get(stack: Stack, namespace: str | None, name: str) -> Workflow | None:
    """Also one that has been deleted."""
    return records.get(stack, Workflow, keys.workflow(namespace, name))


def named(stack: Stack, namespace: str | None, given: str) -> tuple[Workflow, Version]:
    """By NAME, for its latest version, or by NAME@NUMBER. Raises `NotFound`."""
    name, _, number = given.partition("@")
    found = get(stack, namespace, name) if re.fullmatch(bounds.WORKFLOW_PATTERN, given) else None
    if found is None or found.latest is None:
        others = listed(stack, namespace, (None, ""))
        own = islice(takewhile(lambda it: it.namespace == namespace, others), MOST_SUGGESTED)
        hint = nearest(name, {it.name for it in own} - {name})
        within = f" in the namespace {quoted(namespace)}" if namespace else ""
        raise NotFound(f"There is no workflow {quoted(given)}{within}.{hint}")
    last = found.latest.number
    if (wanted := int(number or last)) == last:
        return found, found.latest
    key = keys.superseded(namespace, name, wanted)
    if found.first <= wanted < last and (older := records.get(stack, Superseded, key)):
        return found, older.version
    has = f"version {last}" if found.first == last else f"versions {found.first} to {last}"
    raise NotFound(f"The workflow {quoted(name)} has no version {wanted}, only {has}.")


def listed(stack: Stack, only: str | None, start: tuple[str | None, str]) -> Iterator[Workflow]:
    """Those of one namespace or of all, from the namespace and the name in `start` on."""
    first = keys.workflow(only or start[0], start[1])
    found = records.partition(stack, Workflow, first.pk, first.sk)
    return (it for it in takewhile(lambda it: only in (None, it.namespace), found) if it.latest)
