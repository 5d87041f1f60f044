"""All that a running `dev` knows of jobs and tasks: three things seen in rows as written.

Lambda starts a thousand environments at once, and `dev` only a few, so here events queue where on
AWS they would not. These hints keep that from showing.
"""

from taskmill.local.link import Link
from taskmill.model.base import Status
from taskmill.model.jobs import JobRow
from taskmill.model.runs import TaskRun
from taskmill.ports import Row
from taskmill.store import keys, records


def give(link: Link, row: Row) -> None:
    if not _may_be_news(row):
        return
    match records.from_row(row):
        case JobRow() as job if job.status.final:
            # So that a client with ?wait= needs no worker to poll for it.
            link.tell("job ended", job.id)
        case JobRow() as job if job.namespace is not None:
            # So that namespaces take turns for a function's workers.
            link.tell("job in namespace", job.id, job.namespace)
        case TaskRun() as task if task.attempt and task.status is not Status.PROGRESS:
            # Its handler may still run, but nobody waits for it.
            last = task.began or (task.past[-1] if task.past else None)
            link.tell("abandon", last and last.request_id)


def _may_be_news(row: Row) -> bool:
    """Nearly every write is of a healthy task or an open job, and is spared the decoding."""
    if row.key.pk.startswith(keys.TASK_PREFIX):
        return '"zombie"' in row.body or '"cancelled"' in row.body
    is_job = row.key.pk.startswith(keys.JOB_PREFIX)
    return is_job and ('"k":"ended"' in row.body or '"namespace"' in row.body)
