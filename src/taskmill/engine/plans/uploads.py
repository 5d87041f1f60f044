"""The uploads that a job document names. Once a job has named one, no PUT changes its items."""

from collections.abc import Callable, Iterator
from typing import Any

from taskmill.engine.work import parts
from taskmill.model import namespaces
from taskmill.problems import Invalid
from taskmill.stack import Stack
from taskmill.store import payloads

MISSING = "there is no such upload. PUT the items to its URL first."


def named_in(document: Any, place: str = "") -> Iterator[tuple[str, str]]:
    """The place and the id of each upload in a job document, however deep. It may be unchecked."""
    if not isinstance(document, dict):
        return
    if isinstance(upload_id := document.get("items_upload"), str):
        yield f"{place}items_upload", upload_id
    if isinstance(steps := document.get("steps"), dict):
        for name, step in steps.items():
            yield from named_in(step, f"{place}steps.{name}.")


def take(stack: Stack, document: Any, namespace: str | None) -> None:
    """Seal the uploads of a checked document, just submitted or spawned. Raises `Invalid`."""
    _accept(stack, document, namespace, stack.blobs.seal)


def check(stack: Stack, document: Any, namespace: str | None) -> None:
    """For a dry run: raises as `take` would, and leaves each upload open to another PUT."""

    def could_seal(name: str) -> bool:
        return (draft := stack.blobs.draft(name)) is None or not draft.conflicts

    _accept(stack, document, namespace, could_seal)


def _accept(
    stack: Stack, document: Any, namespace: str | None, accepts: Callable[[str], bool]
) -> None:
    """Another namespace's upload is refused in the words for one that does not exist."""
    places = {upload_id: place for place, upload_id in named_in(document)}
    for upload_id, place in places.items():
        if namespace is not None and not upload_id.startswith(
            namespaces.upload_id(namespace, upload_id)
        ):
            raise Invalid(f"{place}: {MISSING}")
    deadline = parts.deadline(stack)

    def accept(upload_id: str) -> None:
        if stack.clock.now() <= deadline and not accepts(payloads.upload_name(upload_id)):
            raise Invalid(
                f"{places[upload_id]}: other items were PUT after a job had named this upload. "
                "Make a new upload for them, under another Idempotency-Key if it had one."
            )

    stack.each(accept, list(places))


def size(stack: Stack, name: str) -> int | None:
    """Sealed or not. None if there is no such upload."""
    if (found := stack.blobs.size(name)) is not None:
        return found
    draft = stack.blobs.draft(name)
    # With no draft, another request may have sealed the upload since the first read.
    return stack.blobs.size(name) if draft is None else draft.size


def sealed_size(stack: Stack, name: str) -> int | None:
    """None if there is no such upload. One that `take` had no time for is sealed now."""
    if (found := stack.blobs.size(name)) is None:
        stack.blobs.seal(name)
        return stack.blobs.size(name)
    return found
