"""Copying and checking the items of `items_s3`, all of them before any starts."""

import json
import re
from dataclasses import fields
from functools import partial
from typing import Any

import msgspec

from taskmill import bounds
from taskmill.engine.groups import expand, item_inputs, listings
from taskmill.engine.groups.expand import Stretch
from taskmill.engine.runs.references import Sources
from taskmill.engine.s3 import places, rules
from taskmill.engine.s3.sources import File, Prefix, Shift
from taskmill.engine.work import parts, room
from taskmill.engine.work.agenda import Agenda
from taskmill.files.bookmark import Paused
from taskmill.files.schema import Schema
from taskmill.files.source import TOO_LONG, Options
from taskmill.model.base import bad_reference, error
from taskmill.model.flow import Flow
from taskmill.model.runs import GroupRun
from taskmill.model.states import Reading
from taskmill.model.steps import InS3
from taskmill.model.types import Type
from taskmill.ports import Denied
from taskmill.problems import Invalid
from taskmill.stack import Stack
from taskmill.store import flows, payloads, records, types
from taskmill.values import jsontext
from taskmill.values.checks import ItemCheck


class Progress(msgspec.Struct):
    source: File | Prefix
    schema: str | None
    """The type's, as the first shift found it. A later deploy must not change how cells read."""
    stretches: list[Stretch]


def work_shift(agenda: Agenda, batch: GroupRun, began: Reading) -> None:
    stack = agenda.stack
    room.need(stack)
    only_copies = bool(item_inputs.per_item(flows.of(stack, batch).input_from))
    try:
        progress, is_done = _read(stack, batch, began, only_copies=only_copies)
        segments = expand.segments_of(batch, progress.stretches)
    except (Invalid, Denied) as refusal:
        message = _in_the_steps_terms(str(refusal))
        why = error("denied", message) if isinstance(refusal, Denied) else bad_reference(message)
        decide = partial(rules.unread, began=began, why=why)
    else:
        if not is_done:
            # MessagePack, because a column's sum may be a number that JSON does not have.
            saved = payloads.save(stack, batch.job_ref, msgspec.msgpack.encode(progress), 0)
            decide = partial(rules.read_on, began=began, progress=saved)
        elif only_copies:
            decide = partial(rules.copied, began=began, stored=expand.save(stack, batch, segments))
        else:
            stored = expand.save(stack, batch, segments)
            decide = partial(rules.read, began=began, segments=segments, stored=stored)
            if objection := expand.objection(stack, batch, segments, stored):
                decide = partial(rules.unread, began=began, why=objection)
    agenda.add(records.change(stack, batch, lambda it: decide(it, at=stack.moment())))


def _read(
    stack: Stack, batch: GroupRun, began: Reading, *, only_copies: bool
) -> tuple[Progress, bool]:
    """One shift's progress, and whether it reached the source's end.

    With `only_copies` the items are not checked, since expressions make the inputs from them later.
    """
    asked, item_at = batch.batch.source, batch.batch.item_at
    assert isinstance(asked, InS3)
    sources = Sources(stack, batch.job_ref)
    progress = _progress(stack, batch, asked, began, sources)
    source, shared = progress.source, sources.load(batch.job_ref, batch.input)
    if only_copies:
        check = ItemCheck(None, b"null", None)
    else:
        type = Type(name=batch.step.type, input_schema=progress.schema)
        check = ItemCheck(type, shared, batch.step.key_from, item_at)
    shift = Shift(
        places.bucket(stack, batch, source.url),
        payloads.folder(stack, batch.job_ref),
        stack.clock,
        parts.deadline(stack) - stack.clock.now(),
        Options(**json.loads(asked.options or "{}")),
        _schema(progress.schema, shared, flows.of(stack, batch), item_at),
        lambda note: stack.observer.log(note, task_id=str(batch.id)),
    )
    text, starts = bytearray(), list[int]()

    def save() -> None:
        if starts:
            progress.stretches.append(expand.stretch_of(stack, batch, bytes(text[:-1]), starts))
            # A file with too many items is refused now, and not after it has all been read.
            expand.segments_of(batch, progress.stretches)
            text.clear()
            starts.clear()

    at: Any
    try:
        for at, item in source.items(shift):
            try:
                if len(line := jsontext.dump(item)) > bounds.BODY_BYTES:
                    raise Invalid(TOO_LONG)
                check(line, item)
            except Invalid as refusal:
                raise Invalid(f"{source.where(at)}: {refusal}.") from None
            starts.append(len(text))
            text += line + b"\n"
            if len(text) >= listings.SEGMENT_BYTES or len(starts) > bounds.MEMBERS:
                save()
    except Paused:
        save()
        return progress, False
    save()
    return progress, True


def _progress(
    stack: Stack, batch: GroupRun, asked: InS3, began: Reading, sources: Sources
) -> Progress:
    if began.progress is not None:
        stored = payloads.load(stack, batch.job_ref, began.progress)
        return msgspec.msgpack.decode(stored, type=Progress)
    url = places.of_items(asked, sources)
    type = types.cached(stack, batch.step.type) if batch.step.type else None
    return Progress(Prefix(url) if url.is_prefix else File(url), type and type.input_schema, [])


def _schema(schema: str | None, shared: bytes, flow: Flow, item_at: str | None) -> Schema:
    # With item_at or $item, the type's schema is not that of an item.
    if schema is None or item_at or any(it.reads("item") for it in flow.input_from.values()):
        return Schema(None, (), item_at or "")
    given = msgspec.json.decode(shared, type=dict[str, msgspec.Raw] | None)
    # A reference fills the field that its pointer starts with.
    filled = [key for pointer in flow.input_from for key in jsontext.tokens(pointer)[:1]]
    return Schema(json.loads(schema), {*(given or ()), *filled})


def _in_the_steps_terms(message: str) -> str:
    """The reader's advice names flags of the command line."""
    flags = {f"--{it.name.replace('_', '-')}": it.name for it in fields(Options)}
    named = dict.fromkeys(it for it in re.findall(r"--[a-z-]+", message) if it in flags)
    advice = " and ".join(f'{flag} is "{flags[flag]}"' for flag in named)
    return f'{message} In items_s3, beside "url", {advice}.' if named else message
