"""The event that hands a claim to a handler: see docs/protocol.md."""

import msgspec

from taskmill import protocol
from taskmill.engine.chunks import rules as chunks
from taskmill.engine.runs import parents
from taskmill.model.chunks import Chunk
from taskmill.model.runs import TaskRun
from taskmill.model.types import Type
from taskmill.protocol import Envelope, Items, Segment, Span, Taken
from taskmill.stack import Stack
from taskmill.store import chunks as chunk_store
from taskmill.store import handed, jobs, keys, payloads, segments, tasks

WAIT_SECONDS = 86_400


def event(stack: Stack, task: TaskRun, type: Type, reply_by: int = 0) -> bytes:
    assert task.claim is not None and task.due is not None
    job, policy = jobs.fixed_facts(stack, task.job_ref), type.policy(task.step.options)
    key = keys.of(task)
    callback = f"{stack.settings.api_url}/v1/callbacks/{task.open_token}"
    holder = handed.holder(stack, task)
    envelope = Envelope(
        protocol=protocol.VERSION,
        row=key,
        claim=task.claim.token,
        queue=keys.shard(keys.RUNNING, key),
        due=task.due,
        tick=stack.settings.tick,
        flags=() if task.is_webhook or task.call == "stop" else jobs.flags_for(job),
        scheduler=stack.settings.scheduler_function,
        folder=payloads.folder(stack, task.job_ref).path,
        id=str(task.id.of_step if task.chunk else task.id),
        job_id=task.job_id,
        step=task.step.name,
        type=task.step.type,
        attempt=task.attempt,
        waits=max(task.attempt - 1 - task.failures, 0),
        failures=task.failures,
        index=None if task.chunk else tasks.shown_index(stack, task),
        namespace=job.namespace,
        scheduled_for=job.options.scheduled_for,
        is_keyless=job.options.is_keyless,
        call=task.call,
        handle=task.handle,
        key_stem=task.key_stem,
        key=task.lineage.key and task.lineage.key.key,
        callback_url=None if task.chunk else callback,
        input=(None if task.chunk else holder.input) or "null",
        shared=holder.shared or "null",
        input_folder=None if holder is task else payloads.folder(stack, holder.job_ref).path,
        input_schema=type.input_schema if type.schema_is_registered else None,
        parents=parents.at_hand(stack, task),
        items=task.chunk and _items(stack, task, task.chunk, policy.timeout_seconds),
        timeout_seconds=policy.timeout_seconds,
        wait_seconds=(task.step.options and task.step.options.timeout_seconds) or WAIT_SECONDS,
        keep_logs=policy.keep_logs,
        reply_by=reply_by,
        step_max_attempts=task.step.options and task.step.options.max_attempts,
    )
    return msgspec.json.encode(envelope)


def _items(stack: Stack, task: TaskRun, chunk: Chunk, timeout_seconds: float) -> Items:
    if task.input is None:
        listed = segments.of(stack, task.job_ref, chunk.nearby)
        end = chunk.first + chunk.size
        nearby = tuple(it for it in listed if it.first < end and chunk.first < it.first + it.size)
    else:
        nearby = (Segment(chunk.first, chunk.size, task.input),)
    on_row = [page for page in chunk.pages if not isinstance(page.entries, Span)]
    return Items(
        first=chunk.first,
        taken=tuple(
            Taken(it.items, it.attempts + 1, it.attempts - it.failures) for it in chunk.taken
        ),
        segments=nearby,
        report_seconds=chunks.report_seconds(timeout_seconds),
        room=payloads.INLINE_RESULT - len(msgspec.json.encode(on_row)),
        item_at=chunk.item_at,
        keys=chunk_store.keys_of_taken(stack, task, chunk),
    )
