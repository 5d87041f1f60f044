"""`taskmill schedules`."""

from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

import click

from taskmill.cli import summary, terminal
from taskmill.cli.compose import compose, job_options
from taskmill.cli.filters import checked_time
from taskmill.cli.group import ListsByDefault
from taskmill.cli.options import (
    completer,
    namespace_option,
    reason_option,
)
from taskmill.cli.remote import Command, remote
from taskmill.client import Client, NotFound, Schedule
from taskmill.client.transport import encode
from taskmill.model.schedules import SETTINGS
from taskmill.values import times


def on_schedule(command: Command) -> Command:
    names = completer(lambda client: (schedule.name for schedule in client.schedules()))
    name_argument = click.argument("schedule", metavar="NAME", shell_complete=names)
    return remote(name_argument(namespace_option(command)))


def _in_its_zone(context: click.Context, flag: click.Parameter, text: str | None) -> str | None:
    """A date goes to the stack as it is, since the stack knows the schedule's zone."""
    try:
        times.parse_in_zone(text or "", UTC)
    except ValueError:
        return checked_time(context, flag, text)
    return text


@click.group(cls=ListsByDefault)
def schedules() -> None:
    """List, set, run, pause and delete schedules. A change needs an admin key."""


@schedules.command("list")
@remote
@namespace_option
def list_all(client: Client, namespace: str | None, as_json: bool) -> None:
    """List the schedules. This is the default."""
    found = client.schedules(namespace=namespace)
    if as_json:
        terminal.print_json_list(found)
        return
    rows = (
        (
            it.name,
            it.namespace,
            it.cron,
            it.timezone,
            "paused" if it.paused else it.next_run_at,
            it.last_job_id,
            it.skipped or None,
            it.last_error,
        )
        for it in found
    )
    header = ["SCHEDULE", "NAMESPACE", "CRON", "ZONE", "NEXT RUN", "LAST JOB", "SKIPPED", "ERROR"]
    empty = "No schedules. To add one: taskmill schedules set --help"
    terminal.print_table(header, rows, empty, sparse="NAMESPACE")
    summary.print_warnings(found)


@schedules.command()
@on_schedule
@click.option("--from", "start", metavar="TIME", help="List runs from this ISO 8601 time on.")
@click.option("--count", type=click.IntRange(1, 1000), metavar="N", help="How many runs to list.")
def show(
    client: Client,
    schedule: str,
    namespace: str | None,
    start: str | None,
    count: int | None,
    as_json: bool,
) -> None:
    """Show a schedule, its next runs, and who changed it."""
    found = client.schedule(schedule, start=start, count=count, namespace=namespace)
    _print(found, as_json)
    summary.print_history(() if as_json else found.history)


@schedules.command("set")
@on_schedule
@click.option("--cron", metavar="LINE", help='As "0 3 * * *", @daily, "cron(...)" or "rate(...)".')
@click.option("--timezone", metavar="ZONE", help="An IANA zone, such as Europe/Oslo. Else UTC.")
@click.option(
    "--overlap", type=click.Choice(["skip", "allow"]), help="While the last job is still open."
)
@click.option("--misfire", type=click.Choice(["once", "skip"]), help="After missed runs.")
@click.option("--paused", is_flag=True, default=None, help="Save it, but do not run it yet.")
@reason_option
@job_options
def save(client: Client, schedule: str, namespace: str | None, as_json: bool, **flags: Any) -> None:
    """Create a schedule for the job in FILE or in the flags, or change what is given of one.

    \b
      taskmill schedules set nightly report.yaml --cron "0 3 * * *"
      taskmill schedules set nightly --timezone Europe/Oslo
    """
    given = {name: flags[name] for name in (*SETTINGS, "reason") if flags.get(name) is not None}
    try:
        current = client.schedule(schedule, namespace=namespace)
    except NotFound:
        if "cron" not in given:
            hint = 'A new schedule needs --cron, such as --cron "0 3 * * *".'
            raise click.UsageError(hint) from None
        job = compose(client, flags, namespace, lazily=False)
        _print(client.set_schedule(schedule, job=job, namespace=namespace, **given), as_json)
        return
    # Encoded before `compose` changes the job, and compared as text, since `True == 1`.
    stored = encode(current.job)
    if encode(job := compose(client, flags, namespace, current.job, lazily=False)) != stored:
        given["job"] = job
    _print(client.change_schedule(schedule, namespace=namespace, **given), as_json)


@schedules.command()
@on_schedule
@click.option(
    "--from",
    "start",
    metavar="TIME",
    callback=_in_its_zone,
    help="A date or a time in the schedule's zone, an ISO 8601 time, or how long ago, such as 7d.",
)
@click.option("--until", metavar="TIME", callback=_in_its_zone, help="This time is left out.")
@click.option("--idempotency-key", metavar="KEY", help="A repeat under it gets the same job back.")
@reason_option
def run(client: Client, schedule: str, as_json: bool, **given: Any) -> None:
    """Run a schedule now, or once for each of its times in a range. Prints the jobs' ids.

    A time that has a job keeps it. Under --overlap skip, the jobs run one after another.

    \b
      taskmill schedules run nightly
      taskmill schedules run nightly --from 2027-03-01 --until 2027-03-08
    """
    if (given["start"] is None) != (given["until"] is None):
        raise click.UsageError("Give both --from and --until, or neither.")
    jobs = client.run_schedule(schedule, **given)
    if as_json:
        terminal.print_json_list(jobs)
        return
    for job in jobs:
        click.echo(job.id)
    if not jobs:
        terminal.note("The schedule has no time in that range.")
        return
    if given["start"] is not None:
        zone = ZoneInfo(client.schedule(schedule, namespace=given["namespace"]).timezone)
        moments = (times.parse(str(job.scheduled_for)) for job in (jobs[0], jobs[-1]))
        first, last = (times.to_datetime(at).astimezone(zone) for at in moments)
        span = f"from {first.isoformat()} to {last.isoformat()}"
        terminal.note(f"Times: {len(jobs)}, {span}. Ended already: {sum(it.done for it in jobs)}.")
        if last > datetime.now(UTC):
            terminal.note("Warning: a time that is yet to come runs now, and not again then.")


@schedules.command()
@on_schedule
@reason_option
def pause(client: Client, schedule: str, as_json: bool, **given: Any) -> None:
    """Let its times pass with no job, until it is resumed."""
    _print(client.change_schedule(schedule, paused=True, **given), as_json)


@schedules.command()
@on_schedule
@reason_option
def resume(client: Client, schedule: str, as_json: bool, **given: Any) -> None:
    """Make jobs again."""
    _print(client.change_schedule(schedule, paused=False, **given), as_json)


@schedules.command()
@on_schedule
def delete(client: Client, schedule: str, namespace: str | None, as_json: bool) -> None:
    """Delete a schedule. Its jobs stay, but those that wait for their turn are cancelled."""
    client.delete_schedule(schedule, namespace=namespace)
    if as_json:
        terminal.print_json({"name": schedule, "deleted": True})
    else:
        terminal.note(f"Deleted the schedule {schedule}.")


def _print(schedule: Schedule, as_json: bool) -> None:
    if as_json:
        terminal.print_json(schedule)
        return
    skips = [f"{it.count} for {it.reason}, last {it.last_at}" for it in schedule.skips]
    terminal.print_fields(
        {
            "schedule": schedule.name,
            "namespace": schedule.namespace,
            **{name: schedule[name] for name in SETTINGS},
            "job": terminal.brief(schedule.job),
            "next runs": None if schedule.paused else ", ".join(schedule.next_runs),
            "last run": schedule.last_run_at,
            "last job": schedule.last_job_id,
            "last error": schedule.last_error,
            "waiting runs": schedule.waiting_runs or None,
            "skipped": "; ".join(skips) or None,
        }
    )
    summary.print_warnings([schedule])
