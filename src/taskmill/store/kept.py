"""The items that a retry keeps of a large batch. They have no rows, and lie many to a blob.

A blob's name follows from its place, so any scheduler can write it again, and no row need list it.
"""

from collections.abc import Sequence
from contextlib import suppress

import msgspec

from taskmill.model.runs import GroupRun, TaskRun
from taskmill.offsets import list_offsets, spell_offsets
from taskmill.ports import NoSuchBlob
from taskmill.stack import Stack
from taskmill.store import cache, keys, payloads

PAGES_PER_BLOB = 5


def per_blob() -> int:
    return PAGES_PER_BLOB * keys.PAGE


def _name(stack: Stack, batch: GroupRun, part: object) -> str:
    return f"{payloads.folder(stack, batch.job_ref).path}kept-{batch.ordinal}-{part}"


def save(stack: Stack, batch: GroupRun, number: int, items: Sequence[TaskRun]) -> None:
    stack.blobs.put(_name(stack, batch, number), msgspec.json.encode(items))


def _load(stack: Stack, batch: GroupRun, number: int) -> dict[int, TaskRun]:
    name = _name(stack, batch, number)
    found: dict[int, TaskRun] | None = cache.recall(stack, name)
    if found is None:
        # Until the batch has been split, a reader finds none.
        with suppress(NoSuchBlob):
            data = stack.blobs.get(name)
            found = {it.index or 0: it for it in msgspec.json.decode(data, type=list[TaskRun])}
            cache.remember(stack, name, found, 10 * len(data))
    return found or {}


def among(stack: Stack, batch: GroupRun, first: int, end: int) -> dict[int, TaskRun]:
    numbers = range(first // per_blob(), -(-end // per_blob())) if batch.lineage.packs_kept else ()
    found = (it for number in numbers for it in _load(stack, batch, number).items())
    return {index: item for index, item in found if first <= index < end}


def others(stack: Stack, batch: GroupRun) -> Sequence[int] | None:
    """Of a batch that has been split: the indexes of the items that have rows, or are to get them.

    None if that is all of them. The first to ask reads every blob, and saves the answer.
    """
    if not batch.lineage.packs_kept:
        return None
    name, size = _name(stack, batch, "others"), batch.size or 0
    found: list[int] | None = cache.recall(stack, name)
    if found is None:
        try:
            found = list_offsets(stack.blobs.get(name).decode())
        except NoSuchBlob:
            numbers = range(-(-size // per_blob()))
            kept = stack.each(lambda number: set(_load(stack, batch, number)), numbers)
            found = sorted(set(range(size)).difference(*kept))
            stack.blobs.put(name, spell_offsets(found).encode())
        cache.remember(stack, name, found, 40 * len(found))
    return found
