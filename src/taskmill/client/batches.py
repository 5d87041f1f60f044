"""Sending a batch's items in the job or, when they do not fit, as an upload."""

import functools
import hashlib
import itertools
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple
from urllib.parse import quote

from taskmill import bounds
from taskmill.client.errors import Invalid, Unavailable
from taskmill.client.transport import Transport, UrlIsSpent, encode
from taskmill.values import jsontext

INLINE_BYTES = 5 * bounds.MB // 2
"""Below the API's limit: Lambda's 6 MB apply to the body once it is escaped, which can double it.

Changing this changes the document of a job, and so breaks repeats under an idempotency key.
"""

AT_ONCE = 100
"""How many items are measured together, so that a large batch is never copied whole."""


class Lines(NamedTuple):
    """Items as JSON Lines, in a file that goes to disk once it is large."""

    file: IO[bytes]
    items: int
    size: int
    digest: str


def spool(
    items: Iterable[Any], files: ExitStack, chunk_size: Callable[[], int] = lambda: bounds.ITEMS
) -> Lines:
    """`chunk_size` may take a request, so it is called only once the items are many."""
    chunk_size = functools.cache(chunk_size)
    file = files.enter_context(SpooledTemporaryFile(INLINE_BYTES))  # noqa: SIM115
    digest, count, size = hashlib.sha256(), 0, 0
    for count, item in enumerate(items, 1):
        try:
            line = encode(item) + b"\n"
        except Invalid as error:
            raise Invalid(f"items.{count - 1}: {error}") from None
        size += len(line)
        if len(line) > bounds.BODY_BYTES:
            raise Invalid(f"items.{count - 1}: it has more than 4 MB, the limit for an item.", 413)
        if count > bounds.MEMBERS and (refusal := bounds.too_many_items(count, chunk_size())):
            raise Invalid(refusal, 422)
        if size > bounds.UPLOAD_BYTES:
            raise Invalid("A step's items can have 4 GB. Split these over several steps.", 413)
        file.write(line)
        digest.update(line)
    file.seek(0)
    return Lines(file, count, size, digest.hexdigest())


def upload(
    transport: Transport, lines: Lines, job_key: str | None = None, namespace: str | None = None
) -> str:
    """The same items under the same `job_key` get the same id, so their job is the same too."""
    key = job_key and hashlib.sha256(f"{job_key} {lines.digest}".encode()).hexdigest()
    query = {"namespace": namespace}
    for number in itertools.count():
        place = transport.call("POST", "/v1/uploads", query=query, idempotency_key=key)
        try:
            transport.signed("PUT", place["url"], lines.file, lines.size)
            break
        except Unavailable as error:
            # A bucket that refuses a large body hangs up before it is sent, and so gives no cause.
            may_be_spent = isinstance(error, UrlIsSpent) or (number == 0 and not error.status)
            if number >= transport.retries or not may_be_spent:
                raise
    return str(place["id"])


def fit(
    transport: Transport, job: Mapping[str, Any], job_key: str | None
) -> tuple[dict[str, Any], list[int]]:
    """A copy of the job with its largest batches uploaded until it fits; and their sizes."""
    document = dict(job)
    steps = [document]
    if isinstance(named := document.get("steps"), Mapping):
        document["steps"] = {n: dict(s) if isinstance(s, Mapping) else s for n, s in named.items()}
        steps = [step for step in document["steps"].values() if isinstance(step, dict)]
    if _surely_fits(document, steps):
        return document, []
    uploaded = []
    with ExitStack() as files:
        batches = [
            (step, spool(step.pop("items"), files, functools.partial(_chunk_size, transport, step)))
            for step in steps
            if _has_items(step)
        ]
        size = len(encode(document)) + sum(lines.size for _, lines in batches)
        for step, lines in sorted(batches, key=lambda batch: -batch[1].size):
            # An upload's id takes room too, so a small batch is better left where it is.
            if size > INLINE_BYTES and lines.size > 10_000:
                step["items_upload"] = upload(transport, lines, job_key)
                size -= lines.size
                uploaded.append(lines.items)
            else:
                step["items"] = jsontext.read(b"[%s]" % b",".join(lines.file))
    return document, uploaded


def _surely_fits(document: dict[str, Any], steps: list[dict[str, Any]]) -> bool:
    """Writing many items at once takes far less time than writing each, as `spool` must."""
    lists = [step["items"] for step in steps if _has_items(step)]
    if not lists or any(type(it) is not list or len(it) > bounds.MEMBERS for it in lists):
        return not lists
    size = 0
    try:
        for some in (it[at : at + AT_ONCE] for it in lists for at in range(0, len(it), AT_ONCE)):
            if not jsontext.is_builtin(some) or (size := size + len(encode(some))) > INLINE_BYTES:
                return False
        return len(encode(document)) <= INLINE_BYTES
    except Invalid:
        # `spool` says which item is at fault.
        return False


def _chunk_size(transport: Transport, step: Mapping[str, Any]) -> int:
    size, type = step.get("chunk_size"), step.get("type")
    if size is None and isinstance(type, str):
        size = transport.call("GET", f"/v1/types/{quote(type, safe='')}").get("chunk_size")
    return size if isinstance(size, int) and size > 0 else 1


def _has_items(step: Mapping[str, Any]) -> bool:
    """Anything doubtful is left as it is, for the API to refuse."""
    items = step.get("items")
    listed = isinstance(items, Iterable) and not isinstance(items, str | bytes | Mapping)
    return listed and not hasattr(items, "model_dump") and step.get("items_upload") is None
