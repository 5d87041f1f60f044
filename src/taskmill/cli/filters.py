"""The flags that choose among jobs."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

import click

from taskmill.cli.options import (
    complete_type,
    complete_workflow,
    namespace_option,
    status_option,
    together,
)
from taskmill.values import times

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
TIME_FORMS = "An ISO 8601 time, a date (midnight UTC), or how long ago, such as 90m, 2h or 7d."


def checked_time(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    """Turns a date or an age into the ISO 8601 time that the API takes."""
    if text is None:
        return None
    if ago := re.fullmatch(r"([0-9]{1,4})([smhdw])", text):
        return (datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})).isoformat()
    text += "T00:00:00Z" if re.fullmatch(r"\d{4}-\d\d-\d\d", text) else ""
    try:
        times.parse(text)
    except ValueError as error:
        raise click.BadParameter(f"{error}. Or give a date, or an age such as 2h.") from None
    return text


# A command passes the values of these to `keywords`.
job_filters = together(
    status_option,
    click.option(
        "--label", multiple=True, metavar="NAME[=VALUE]", help="Only those with it. Repeatable."
    ),
    click.option("--since", metavar="TIME", callback=checked_time, help=f"From then. {TIME_FORMS}"),
    click.option("--until", metavar="TIME", callback=checked_time, help="Submitted before then."),
    click.option("--name", metavar="TEXT", help="Only those whose name has this in it."),
    click.option(
        "--type", metavar="TYPE", shell_complete=complete_type, help="Only one-step jobs of it."
    ),
    click.option(
        "--workflow", metavar="NAME", shell_complete=complete_workflow, help="Only jobs of it."
    ),
    namespace_option,
)


def keywords(flags: dict[str, Any]) -> dict[str, Any]:
    """For `Client.jobs`: the filters that were given."""
    labels = {}
    for text in flags["label"]:
        # The API's own form is NAME:VALUE, and no name holds a colon.
        name, mark, value = text.partition("=" if "=" in text.partition(":")[0] else ":")
        labels[name] = value if mark else None
    names = ("status", "since", "until", "name", "type", "workflow", "namespace")
    given = {it: flags[it] for it in names}
    return {name: it for name, it in (given | {"labels": labels}).items() if it}
