"""A Step Functions definition as a job file."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import click

from taskmill.cli import values
from taskmill.cli.files import source
from taskmill.cli.options import (
    together,
)
from taskmill.problems import Invalid

GROUPS = ("functions", "machines", "states")

options = together(
    click.option(
        "--substitute",
        multiple=True,
        metavar="NAME=VALUE",
        help="Fill ${NAME} in a Step Functions definition. Repeatable.",
    ),
    click.option(
        "--bind",
        multiple=True,
        metavar="GROUP.NAME=TYPE",
        help="Run a definition's functions.NAME or states.NAME as a type, or its machines.NAME as "
        "a workflow. Repeatable.",
    ),
)


def as_job(given: Any) -> Any:
    """A definition is known by its StartAt."""
    return {"machine": given} if isinstance(given, dict) and "StartAt" in given else given


def require(jobs: Collection[Any], flags: Mapping[str, Any]) -> None:
    """Refuses a flag that none of these jobs has a definition for."""
    for flag in ("substitute", "bind"):
        if flags[flag] and not any(map(_holders, jobs)):
            raise click.UsageError(f"--{flag} is for a Step Functions definition. This is none.")


def apply(job: Any, file: str | None, flags: Mapping[str, Any]) -> None:
    """Changes the job, if it has a definition. Of several, `--bind` is for that of `--step`."""
    holders, path = _holders(job), file or "The job"
    # Without the flag, `${...}` may be meant as it is, as in a shell command for a container.
    for holder in holders if flags["substitute"] else ():
        holder["machine"] = _substituted(holder["machine"], path, flags["substitute"])
    if not (flags["bind"] and holders):
        return
    if len(holders) > 1:
        holders = _holders(job["steps"].get(flags.get("step")))
    if len(holders) != 1:
        raise source.BadFile(path, None, 'it has several machines. Give each its own "bind".')
    for given in flags["bind"]:
        # A state's name may hold "=", and that of a type or a workflow cannot.
        place, _, target = given.rpartition("=")
        group, _, name = place.partition(".")
        if group not in GROUPS or not (name and target):
            raise click.UsageError(
                "--bind takes functions.NAME=TYPE, states.NAME=TYPE or machines.NAME=WORKFLOW."
            )
        bind = holders[0].setdefault("bind", {})
        # Whatever else the file has there is left for the stack to refuse.
        if isinstance(bind, dict) and isinstance(bind.setdefault(group, {}), dict):
            bind[group][name] = target


def _holders(step: Any) -> list[dict[str, Any]]:
    """The job, or its steps at any depth, that have a machine."""
    if not isinstance(step, dict):
        return []
    if "machine" in step:
        return [step]
    steps = step.get("steps")
    return [it for one in steps.values() for it in _holders(one)] if isinstance(steps, dict) else []


def _substituted(definition: Any, path: str, pairs: Iterable[str]) -> Any:
    # Imported late: few jobs have a definition.
    from taskmill.states import substitute

    try:
        return substitute(definition, dict(map(values.pair, pairs)))
    except Invalid as refusal:
        raise source.BadFile(path, None, f"{refusal} Give it with --substitute.") from None
