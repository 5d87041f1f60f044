"""Saving a schedule. Its job is planned once now, so that a bad one is refused with its cause."""

import functools
import zoneinfo
from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from taskmill import documents
from taskmill.api import replies, saved_views
from taskmill.api import tags as etags
from taskmill.api.web import Reply, Request
from taskmill.documents.others import ScheduleChangesDocument, ScheduleDocument
from taskmill.engine.plans import saved
from taskmill.engine.schedules import cron, cron_advice
from taskmill.engine.schedules import rules as schedules
from taskmill.engine.work import wake
from taskmill.model import namespaces
from taskmill.model.history import NOBODY, Author
from taskmill.model.schedules import SETTINGS, Schedule
from taskmill.problems import Invalid, NotFound, nearest, quoted
from taskmill.stack import Stack
from taskmill.store import records
from taskmill.store import schedules as schedule_store

from . import named

READ_ONLY = replies.Schedule.declared.keys() - ScheduleDocument.model_fields.keys()


def put(request: Request, name: str, namespace: str | None, tags: list[str] | None) -> Reply:
    namespace = namespaces.chosen(request.namespace, namespace)
    schedule = save(request.stack, name, request.json(), namespace, request.author(), tags)
    shown = saved_views.of_schedule(request.stack, schedule)
    return etags.tagged(shown, shown.etag)


def patch(request: Request, name: str, namespace: str | None, tags: list[str] | None) -> Reply:
    schedule = schedule_store.named(request.stack, request.namespace, namespace, name)
    changed = change(request.stack, schedule, request.json(), request.author(), tags)
    warnings = saved.warnings(request.stack, changed, changed.namespace)
    shown = saved_views.of_schedule(request.stack, changed, warnings)
    return etags.tagged(shown, shown.etag)


def save(
    stack: Stack,
    name: str,
    value: Any,
    namespace: str | None = None,
    author: Author = NOBODY,
    tags: Collection[str] | None = None,
) -> Schedule:
    """`tags` are those of If-Match."""
    named.check_name("schedule", name)
    document = documents.check(ScheduleDocument, named.writable(value, READ_ONLY))
    namespace = namespaces.chosen(namespace, document.namespace)
    current = schedule_store.get(stack, namespace, name)
    line, timezone = _checked_times(document.cron, document.timezone, current, stack.clock.now())
    new = Schedule(
        name=name,
        namespace=namespace,
        cron=line,
        timezone=timezone,
        job=_checked_job(stack, document.job, namespace),
        overlap=document.overlap,
        misfire=document.misfire,
        paused=document.paused,
    )
    author = author._replace(reason=document.reason)
    while True:
        _expect(tags, name, current)
        won, current = records.write(stack, schedules.saved(current, new, stack.moment(), author))
        if won and current:
            wake.about(stack, current)
            return current


def change(
    stack: Stack,
    schedule: Schedule,
    value: Any,
    author: Author = NOBODY,
    tags: Collection[str] | None = None,
) -> Schedule:
    """Only what is given is checked, so a schedule whose job has gone bad can still be paused."""
    document = documents.check(ScheduleChangesDocument, named.writable(value, READ_ONLY))
    if document.namespace not in (None, schedule.namespace):
        raise Invalid("namespace: a schedule cannot move to another. Save it there anew.")
    given = {name: getattr(document, name) for name in document.model_fields_set & {*SETTINGS}}
    if "job" in given:
        given |= {"job": _checked_job(stack, given["job"], schedule.namespace), "last_error": None}
    author = author._replace(reason=document.reason)

    def decide(it: Schedule) -> Schedule:
        _expect(tags, it.name, it)
        new = replace(it, **given)
        if given.keys() & {"cron", "timezone"}:
            # A line that brings its own zone replaces the stored one.
            is_in_line = cron_advice.split_zone(new.cron)[0] and "timezone" not in given
            zone = "UTC" if is_in_line else new.timezone
            line, zone = _checked_times(new.cron, zone, it, stack.clock.now())
            new = replace(new, cron=line, timezone=zone)
        return schedules.saved(it, new, stack.moment(), author)

    if (changed := records.change(stack, schedule, decide)) is None:
        raise NotFound(f"There is no schedule {quoted(schedule.name)}.")
    wake.about(stack, changed)
    return changed


def _expect(tags: Collection[str] | None, name: str, current: Schedule | None) -> None:
    etags.expect(tags, current and etags.of_schedule(current), f"the schedule {quoted(name)}")


@functools.cache
def _zones() -> set[str]:
    """Finding them opens hundreds of files."""
    return zoneinfo.available_timezones() - {"localtime"}


def _checked_times(
    given: str, given_zone: str, current: Schedule | None, now: int
) -> tuple[str, str]:
    """The cron line and its zone."""
    in_line, line = cron_advice.split_zone(given)
    timezone = in_line or given_zone
    # UTC may be no choice at all: the client and the dashboard send it when none was made.
    if given_zone not in (timezone, "UTC"):
        raise Invalid(
            f"cron: its zone is {quoted(timezone)}, but timezone is {quoted(given_zone)}. "
            f"Write {quoted(line)}, and give the zone as timezone."
        )
    zones = _zones()
    if timezone not in zones:
        field, hint = "cron" if in_line else "timezone", nearest(timezone, zones)
        raise Invalid(f"{field}: {quoted(timezone)} is no IANA zone.{hint}")
    # A stored line may be one that is refused now, or whose last year has passed. Its schedule
    # can still be paused and edited.
    if current is None or current.cron.split() != line.split():
        try:
            cron_advice.check(line, from_kubernetes=in_line is not None)
        except cron.BadLine as refusal:
            raise Invalid(f"cron: {refusal}") from None
        if next(schedules.runs(line, timezone, now), None) is None:
            raise Invalid(f"cron: {quoted(line)} never fires.")
    return line, timezone


def _checked_job(stack: Stack, value: dict[str, Any], namespace: str | None) -> str:
    text = saved.as_text(value, "a scheduled job can have 256 KB.")
    try:
        saved.check_scheduled(stack, value, namespace)
    except Invalid as refusal:
        raise Invalid(f"job: {refusal}") from None
    return text
