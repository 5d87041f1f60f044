"""Running a schedule now, or for each of its times in a range."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from taskmill import bounds, documents
from taskmill.api import replies, views
from taskmill.api.web import Reply, Request, reply
from taskmill.documents.others import RunDocument
from taskmill.engine.plans import submit
from taskmill.engine.schedules import firing
from taskmill.engine.schedules import jobs as runs
from taskmill.engine.schedules import rules as schedules
from taskmill.model import namespaces
from taskmill.model.history import Act, Author, noting
from taskmill.model.jobs import ID_LENGTH, JobRow
from taskmill.model.schedules import Occurrence, Schedule
from taskmill.problems import Conflict, Invalid
from taskmill.stack import SECOND, Stack
from taskmill.store import jobs, keys, records
from taskmill.store import schedules as schedule_store
from taskmill.values import jsontext, times

from .jobs import accept


class Asked(NamedTuple):
    runs: list[Occurrence]
    found: dict[str, JobRow]
    """The jobs that they already have, by id."""
    document: RunDocument

    @property
    def missing(self) -> list[Occurrence]:
        return [it for it in self.runs if it.job_id not in self.found]


def post(
    request: Request, name: str, namespace: str | None, dry_run: bool, key: str | None
) -> Reply:
    stack = request.stack
    schedule = schedule_store.named(stack, request.namespace, namespace, name)
    asked = _ask(stack, schedule, request.optional_json(), key)
    if dry_run:
        found = [asked.found[it.job_id] for it in asked.runs if it.job_id in asked.found]
    else:
        found = _fill(stack, schedule, asked, request.key_name)
    shown = stack.each(lambda it: views.of_job(stack, it, request.base_url, brief=True), found)
    early = sum((job.options.scheduled_for or 0) > job.created_at for job in found)
    early += sum(it.at > stack.clock.now() for it in asked.missing) if dry_run else 0
    warning = f"{early} of these times are yet to come. Their jobs run now, and not again then."
    new = [times.show(it.at, "seconds") for it in asked.missing]
    return reply(replies.ScheduleRuns(jobs=shown, new_times=new, warnings=[warning] * bool(early)))


def run(
    stack: Stack, schedule: Schedule, value: Any, key: str | None, by: str | None = None
) -> list[JobRow]:
    """The job of each time that `value` asks for. A time that has one keeps it."""
    return _fill(stack, schedule, _ask(stack, schedule, value, key), by)


def _ask(stack: Stack, schedule: Schedule, value: Any, key: str | None) -> Asked:
    document = documents.check(RunDocument, value)
    if document.start is not None and document.until is not None:
        zone = ZoneInfo(schedule.timezone)
        start, end = (times.parse_in_zone(it, zone) for it in (document.start, document.until))
        asked = _in_range(schedule, start, end)
    else:
        asked = [_now(stack, schedule, key)]
    stored = records.get_many(stack, JobRow, [keys.job(it.job_id) for it in asked])
    found = {job.id: job for job in stored if jobs.is_kept(job, stack.clock.now())}
    return Asked(asked, found, document)


def _fill(stack: Stack, schedule: Schedule, asked: Asked, by: str | None) -> list[JobRow]:
    made = _make(stack, schedule, asked, Author(by, asked.document.reason)) if asked.missing else []
    found = asked.found | {job.id: job for job in made}
    return [found[it.job_id] for it in asked.runs]


def _now(stack: Stack, schedule: Schedule, key: str | None) -> Occurrence:
    now = stack.clock.now() // SECOND * SECOND
    if key is None:
        return Occurrence(now, stack.token(ID_LENGTH))
    return Occurrence(now, namespaces.id_in(schedule.namespace, "run", schedule.name, key))


def _in_range(schedule: Schedule, start: int, end: int) -> list[Occurrence]:
    if start > end:
        raise Invalid("from: it must be before until.")
    if start < 0 or end > times.parse("3000-01-01T00:00Z"):
        raise Invalid("from and until: they must lie between the years 1970 and 3000.")
    found = schedules.between(schedule, start, end, bounds.BACKFILL_TIMES + 1)
    if len(found) > bounds.BACKFILL_TIMES:
        raise Invalid(
            f"until: a range can have {bounds.BACKFILL_TIMES} of the schedule's times. End this "
            f"one at {times.show(found[-1], 'seconds')}, and begin the next there."
        )
    return [schedule.run_at(at) for at in found]


def _make(stack: Stack, schedule: Schedule, asked: Asked, author: Author) -> list[JobRow]:
    missing = asked.missing
    try:
        # Before any write, so that a refusal leaves nothing behind.
        runs.draft(stack, schedule, missing[0])
    except Invalid as refusal:
        raise Invalid(f"job: {refusal}") from None

    def make(run: Occurrence) -> JobRow:
        draft = runs.draft(stack, schedule, run)
        job = submit.with_options(draft.job, by=author.by)
        if author.reason:
            job = replace(job, history=(author.act("submit", job.created_at),))
        return accept(stack, draft._replace(job=job))[0]

    act = _act(stack, asked, author)
    if schedule.overlap == "skip":
        _line_up(stack, schedule, missing, act)
        return stack.each(make, missing)
    made = stack.each(make, missing)

    def note(it: Schedule) -> Schedule:
        """If it has changed to `skip`, `last_job_id` must stay the job that the others wait for."""
        ran = schedules.ran(it, missing[-1], made[-1]) if it.overlap == "allow" else None
        return replace(ran or it, history=noting(it.history, act))

    records.change(stack, schedule, note)
    return made


def _act(stack: Stack, asked: Asked, author: Author) -> Act:
    if asked.document.start is None:
        return author.act("run", stack.clock.now())
    missing = asked.missing
    first, last = (times.show(it.at, "seconds") for it in (missing[0], missing[-1]))
    span = jsontext.dump({"jobs": len(missing), "first": first, "last": last})
    return author.act("backfill", stack.clock.now(), span.decode())


def _line_up(stack: Stack, schedule: Schedule, missing: Sequence[Occurrence], act: Act) -> None:
    """Before any has a job, as each job joins the line itself, and those come in any order."""
    waiting = schedule_store.waiting(stack, schedule)
    if len(waiting | {run.job_id for run in missing}) > bounds.BACKFILL_TIMES:
        raise Conflict(
            f"{len(waiting)} runs already wait for this schedule, and at most "
            f"{bounds.BACKFILL_TIMES} can. Ask again when more of them have ended."
        )

    def note(it: Schedule) -> Schedule:
        noted = replace(it, history=noting(it.history, act))
        return schedules.asked(noted, missing, stack.moment())

    if accepted := records.change(stack, schedule, note):
        firing.line_up(stack, accepted)
