"""Where each record lives in the table and in its two indexes. All of it is stored format.

A partition key starts with its record's kind, so that IAM can keep handlers to jobs and tasks.
"""

import zlib

from taskmill.model.api_keys import ApiKey
from taskmill.model.base import Record
from taskmill.model.bursts import Burst
from taskmill.model.events import Event, Listener
from taskmill.model.jobs import JobRow, Listed, ListedFailure, Paused
from taskmill.model.limits import Limit, LimitId, Slot, Waiter
from taskmill.model.locks import Contender, Lock, LockId
from taskmill.model.namespaces import id_in
from taskmill.model.runs import GroupRun, TaskId, TaskRun, holds_failures
from taskmill.model.schedules import Schedule
from taskmill.model.timers import Timer
from taskmill.model.types import Type
from taskmill.model.workflows import Superseded, Workflow
from taskmill.ports import IndexKey, Key

PAGE = 100
"""Tasks in one partition, which takes 1,000 writes a second."""

READY = tuple(f"ready#{number}" for number in range(16))
RUNNING = tuple(f"running#{number}" for number in range(16))
LISTINGS = tuple(f"jobs#{number}" for number in range(8))
FAILURE_SHARDS = 2
"""For each type. A list of all failures reads every one of them."""
FAILURE_SUFFIX = "#failed"

JOB_PREFIX, TASK_PREFIX = "job#", "task#"
TYPES, SCHEDULES, API_KEYS, TIMERS = "type", "schedule", "key", "timer"
WORKFLOWS = "workflow"


def pages(size: int) -> int:
    """How many pages hold this many steps or items."""
    return -(-size // PAGE)


def job(job_id: str) -> Key:
    return Key(f"job#{job_id}", "-")


def task(id: TaskId) -> Key:
    if id.item is None:
        return Key(f"task#{id.job_ref}#{id.ordinal // PAGE}", f"{id.ordinal % PAGE:02}")
    page = f"{'c' * id.is_chunk}{id.item // PAGE}"
    return Key(f"task#{id.job_ref}#{id.ordinal}.{page}", f"{id.item % PAGE:02}")


def job_ref_of(run: Key) -> str:
    return run.pk.split("#")[1]


def schedule(namespace: str | None, name: str) -> Key:
    """No name has a "~" or a "/", so each namespace's schedules stand together, after the rest."""
    return Key(SCHEDULES, name if namespace is None else f"~{namespace}/{name}")


def workflow(namespace: str | None, name: str) -> Key:
    return Key(WORKFLOWS, schedule(namespace, name).sk)


def superseded(namespace: str | None, name: str, number: int) -> Key:
    return Key(f"workflow#{workflow(namespace, name).sk}", f"{number:09}")


def tally(name: str, level: int, page: int) -> Key:
    return Key(f"tally#{name}#{level}.{page}", "-")


def limit(id: LimitId) -> Key:
    return Key(f"limit#{id.type}#{id.key_digest}", "-")


def heirs(task_id: object) -> Key:
    """The set of the tasks, in retries, that have taken over this task's callback URL."""
    return tally(f"{task_id}#heirs", 0, 0)


def slot(id: LimitId, number: int) -> Key:
    return Key(f"slot#{id.type}#{id.key_digest}", f"{number:05}")


def waiter(id: LimitId, rank: str) -> Key:
    """A type's keys share 32 partitions, so that the ones with a queue can be listed."""
    return Key(f"waiter#{id.type}#{id.key_digest[:1]}", f"{id.key_digest}#{rank}")


def paused(root: str) -> str:
    """The partition of the tasks that a top-level job's pause holds."""
    return f"waiter#{root}#paused"


def event(namespace: str | None, key: str) -> Key:
    return Key(f"event#{id_in(namespace, 'event', key)}", "-")


def listeners(namespace: str | None, key: str) -> str:
    """The partition of the tasks that wait for an event."""
    return f"waiter#{event(namespace, key).pk}"


def lock(id: LockId) -> Key:
    return Key(f"lock#{id_in(id.namespace, f'{id.kind} lock', id.name)}", "-")


def line(id: LockId) -> str:
    """The partition of the jobs that wait for a lock."""
    return f"waiter#{lock(id).pk}"


def burst(namespace: str | None, key: str) -> Key:
    return Key(f"burst#{id_in(namespace, 'burst', key)}", "-")


def of(record: Record) -> Key:
    match record:
        case TaskRun() | GroupRun():
            return task(record.id)
        case JobRow():
            return job(record.id)
        case Listed():
            job_id, _, nonce = record.job_ref.partition("-")
            return Key(job(job_id).pk, f"listed#{nonce}")
        case ListedFailure():
            return Key(record.task_key.pk + FAILURE_SUFFIX, record.task_key.sk)
        case Paused():
            return Key(paused(record.root), f"{record.task_id}.{record.task_version}")
        case Lock():
            return lock(record.id)
        case Contender():
            return Key(line(record.lock), f"{record.at:020}.{record.job_id}")
        case Burst():
            return burst(record.namespace, record.key)
        case Event():
            return event(record.namespace, record.key)
        case Listener():
            return Key(listeners(record.namespace, record.key), record.task_id)
        case Slot():
            return slot(record.limit, record.number)
        case Waiter():
            return waiter(record.limit, record.rank)
        case Limit():
            return limit(record.limit)
        case Type():
            return Key(TYPES, record.name)
        case Schedule():
            return schedule(record.namespace, record.name)
        case Workflow():
            return workflow(record.namespace, record.name)
        case Superseded():
            return superseded(record.namespace, record.version.workflow, record.version.number)
        case ApiKey():
            return Key(API_KEYS, record.digest)
        case Timer():
            return Key(TIMERS, record.role)
    raise TypeError(f"{type(record).__name__} is not stored")


def is_running(record: Record) -> bool:
    """Whether the monitor's tick looks after the record. The scheduler's has the rest."""
    match record:
        case TaskRun():
            return record.watcher == "monitor"
        case Slot():
            return record.task_id is not None
    return False


def shard(shards: tuple[str, ...], key: Key) -> str:
    return shards[zlib.crc32(f"{key.pk} {key.sk}".encode()) % len(shards)]


def queue(record: Record, key: Key) -> IndexKey | None:
    if record.due is None:
        return None
    return IndexKey(shard(RUNNING if is_running(record) else READY, key), record.due)


def listings(parent_id: str | None) -> tuple[str, ...]:
    """The lists of the top-level jobs, or of one job's children."""
    return LISTINGS if parent_id is None else tuple(f"{it}#{parent_id}" for it in LISTINGS)


def namespace_listings(namespace: str) -> tuple[str, ...]:
    return tuple(f"{it}@{namespace}" for it in LISTINGS)


def failure_listings(type: str, namespace: str | None = None) -> tuple[str, ...]:
    within = "" if namespace is None else f"@{namespace}"
    return tuple(f"failed#{number}#{type}{within}" for number in range(FAILURE_SHARDS))


def listing(record: Record, key: Key) -> IndexKey | None:
    if isinstance(record, TaskRun | GroupRun) and holds_failures(record):
        return IndexKey(shard(failure_listings(record.step.type), key), record.finished_at or 0)
    if isinstance(record, ListedFailure):
        lists = failure_listings(record.type, record.namespace)
        return IndexKey(shard(lists, key), record.finished_at)
    if isinstance(record, Listed):
        return IndexKey(shard(namespace_listings(record.namespace), key), record.created_at)
    if not isinstance(record, JobRow) or record.tree.undoes:
        return None
    parent_id = record.tree.parent and record.tree.parent.partition("-")[0]
    return IndexKey(shard(listings(parent_id), key), record.created_at)
