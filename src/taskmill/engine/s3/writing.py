"""Writing a batch's results for `results_s3`, once its items are final. `layout` says what.

Where a file ends depends only on the items, and never on the clock. So two schedulers that take
the same shift write the same bytes under the same names.
"""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from taskmill import bounds
from taskmill.engine.groups import batches
from taskmill.engine.runs.references import Sources
from taskmill.engine.s3 import layout, places, rules
from taskmill.engine.work import parts, room
from taskmill.engine.work.agenda import Agenda
from taskmill.model.runs import GroupRun
from taskmill.model.states import Ended, Writing
from taskmill.ports import Denied
from taskmill.problems import Invalid
from taskmill.stack import Stack
from taskmill.store import items, payloads, records

FILE_ITEMS = 10_000
FILE_BYTES = 8 * bounds.MB
"""A file ends with the item that takes it over this size."""


def work_shift(agenda: Agenda, batch: GroupRun, began: Writing) -> None:
    stack = agenda.stack
    room.need(stack)
    try:
        agenda.add(_write(stack, batch, began))
    except (Invalid, Denied) as refusal:
        cause = str(refusal)
        agenda.add(
            records.change(stack, batch, lambda it: batches.unwritten(it, cause, stack.moment()))
        )


def _write(stack: Stack, batch: GroupRun, began: Writing) -> GroupRun | None:
    assert batch.batch.results_to is not None
    # Only the first shift asks, since an expression could give another URL each time.
    place = began.prefix or batch.batch.results_to
    prefix = places.of_results(place, Sources(stack, batch.job_ref))
    bucket, folder = places.bucket(stack, batch, prefix), layout.folder(prefix, batch)
    firsts, reached = payloads.load_list(stack, batch.job_ref, began.files, int), began.reached
    deadline = parts.deadline(stack)
    for lines in _files(stack, batch, reached):
        name = folder.under(layout.file_name(reached)).key
        bucket.put(name, b"".join(lines), "application/jsonl")
        firsts.append(reached)
        reached += len(lines)
        if stack.clock.now() >= deadline and reached < (batch.size or 0):
            break
    if reached < (batch.size or 0):
        text = msgspec.json.encode(firsts)
        files = payloads.save(stack, batch.job_ref, text, payloads.INLINE_SHARED)
        state = replace(began, prefix=str(prefix), reached=reached, files=files)
        return records.change(
            stack, batch, lambda it: rules.write_on(it, began, state, stack.moment())
        )
    manifest = layout.manifest(folder, batch, began.counts, firsts)
    bucket.put(folder.under(layout.MANIFEST).key, manifest, "application/json")
    result = layout.result(folder, began.counts).decode()
    return records.change(stack, batch, lambda it: rules.written(it, result, stack.moment()))


def _files(stack: Stack, batch: GroupRun, first: int) -> Iterator[list[bytes]]:
    """The lines of each file, from the item `first` on."""
    lines, size = [], 0
    # An item that `fail_fast` left with no row reads as skipped only once its batch has ended.
    batch = replace(batch, state=Ended(stack.clock.now()))
    for page in items.pages(stack, batch, first):
        for item, result in zip(page, items.results_of(stack, page), strict=True):
            lines.append(line := layout.line(item, result))
            if (size := size + len(line)) >= FILE_BYTES or len(lines) == FILE_ITEMS:
                yield lines
                lines, size = [], 0
    if lines:
        yield lines
