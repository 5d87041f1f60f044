"""A job's payloads, as the core reads and writes them. `folders.Folder` does so for both sides."""

import functools
import math
from collections.abc import Sequence
from typing import Any, TypeVar, cast

import msgspec

from taskmill import bounds
from taskmill.folders import INLINE_INPUT as INLINE_INPUT
from taskmill.folders import INLINE_RESULT as INLINE_RESULT
from taskmill.folders import INLINE_SHARED as INLINE_SHARED
from taskmill.folders import SMALL_BYTES as SMALL_BYTES
from taskmill.folders import Folder, Pack
from taskmill.folders import size as size
from taskmill.model.jobs import NONCE_LENGTH
from taskmill.model.namespaces import UPLOAD_LENGTH
from taskmill.problems import Invalid
from taskmill.protocol import Payload, Span
from taskmill.stack import Settings, Stack
from taskmill.store import cache
from taskmill.values.slices import JsonText

T = TypeVar("T")

INLINE_FLOW = 700
"""A step's flow is read each time that one of its tasks starts."""

PACK = "pack"
HANDED = "handed"

USUAL_DAYS = 54
"""The least that the bucket keeps the folders with no number. It is part of the stored format."""

UNJOINED = Span("unjoined", 0, bounds.RESULT_BYTES + 1)
"""The result of a child job whose parts are too large to be joined. There is no such blob.

The child succeeds, since its work is done, and only a reader of this result is refused.
"""


def handed(size: int) -> Span:
    """Stands for a child job's input, of this size. There is no such blob: see `store.handed`."""
    return Span(HANDED, 0, size)


def is_handed(payload: Payload | None) -> bool:
    return isinstance(payload, Span) and payload == handed(payload.end)


class Oversized(Invalid):
    """A value that is put together from others would be larger than a result may be."""


def require_joined(payload: Payload | None, what: str = "The child job's result") -> None:
    if isinstance(payload, Span) and payload.name == UNJOINED.name:
        raise Oversized(
            f"{what} would be over the limit of 50 MB, so only its steps have results. "
            'Give the child graph a "result" that names the part which is needed, or read its '
            "steps with taskmill results --children"
        )


def blob_days(settings: Settings) -> int:
    """How long a new job's blobs are kept: a week longer than its rows, which last 3 days more."""
    return math.ceil(settings.max_job_days + settings.retention_days) + 10


def days_mark(settings: Settings) -> str:
    """The end of a new job's nonce and of a new upload's id. It is empty for the usual days.

    It picks the folder of their blobs, and the bucket has a fixed rule for each folder. So no later
    change of the stack's parameters makes a blob expire before its rows.
    """
    days = blob_days(settings)
    return "" if days == USUAL_DAYS else str(days)


def folder(stack: Stack, job_ref: str) -> Folder:
    mark = job_ref.partition("-")[2][NONCE_LENGTH:]
    return Folder(stack, f"{_folder('jobs', mark)}/{job_ref}/")


def save(stack: Stack, job_ref: str, data: bytes, inline: int) -> Payload:
    return folder(stack, job_ref).save(data, inline)


def load(stack: Stack, job_ref: str, payload: Payload | None) -> bytes:
    require_joined(payload)
    if is_handed(payload):
        # Imported late, as that module reads rows, and those that read rows import this one.
        from taskmill.store.handed import load as load_handed

        return load_handed(stack, job_ref)
    return folder(stack, job_ref).load(payload)


def load_many(stack: Stack, job_ref: str, stored: Sequence[Payload | None]) -> list[bytes]:
    for payload in stored:
        require_joined(payload)
    return folder(stack, job_ref).load_many(stored)


def upload_name(upload_id: str) -> str:
    return f"{_folder('uploads', upload_id[UPLOAD_LENGTH:])}/{upload_id}"


def _folder(kind: str, mark: str) -> str:
    return f"{kind}-{mark}" if mark else kind


def text(stack: Stack, job_ref: str, payload: Payload | None) -> JsonText:
    """For a payload that many tasks take parts of. A blob never changes, so it is remembered."""
    if not isinstance(payload, Span):
        return JsonText(load(stack, job_ref, payload))

    def read() -> tuple[JsonText, int]:
        found = JsonText(load(stack, job_ref, payload))
        return found, found.most_bytes

    if size(payload) > SMALL_BYTES:
        return cache.load_once(stack, (job_ref, payload), JsonText, read)
    found: JsonText | None = cache.recall(stack, (job_ref, payload))
    if found is None:
        found, weight = read()
        cache.remember(stack, (job_ref, payload), found, weight)
    return found


def load_list(stack: Stack, job_ref: str, payload: Payload | None, kind: type[T]) -> list[T]:
    return _list_decoder(cast(type, kind)).decode(load(stack, job_ref, payload)) or []


def load_lists(
    stack: Stack, job_ref: str, stored: Sequence[Payload | None], kind: type[T]
) -> list[list[T]]:
    """Thousands of lists may lie in one pack."""
    decode = _list_decoder(cast(type, kind)).decode
    if not any(isinstance(it, Span) for it in stored):
        return [decode(it or "null") or [] for it in cast("Sequence[str | None]", stored)]
    return [decode(text) or [] for text in load_many(stack, job_ref, stored)]


@functools.cache
def _list_decoder(kind: Any) -> "msgspec.json.Decoder[Any]":
    return msgspec.json.Decoder(list[kind] | None)


def copy(stack: Stack, payload: Payload | None, source_ref: str, target_ref: str) -> None:
    """Make a payload readable from a retry, whose blobs will outlive the source's.

    The pack holds many payloads, so the retry copies it once, when it is planned.
    """
    if isinstance(payload, Span) and payload.name not in (PACK, UNJOINED.name, HANDED):
        stack.blobs.copy(
            *(folder(stack, it).path + payload.name for it in (source_ref, target_ref))
        )


def packed(pack: Pack, value: Any) -> Payload:
    """For one of our own lists, such as a step's edges."""
    return pack.add(msgspec.json.encode(value), INLINE_SHARED)
