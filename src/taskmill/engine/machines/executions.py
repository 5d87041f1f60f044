"""`listExecutions` of a machine's own id, which AWS would know nothing of.

Only a run whose definition has that call is listed, before its first state. So of two that start
together, at least one sees the other.
"""

from collections.abc import Iterator

from taskmill.engine.machines import programs
from taskmill.model.base import Status
from taskmill.model.runs import GroupRun, TaskId
from taskmill.ports import Key
from taskmill.stack import Stack
from taskmill.states import Execution, Succeeded, answers
from taskmill.states.calls import OwnExecutions
from taskmill.states.errors import TIMEOUT
from taskmill.store import items, jobs, keys

USUAL, MOST = 100, 1000
"""Executions in one reply, as on AWS. One call also passes over no more than `MOST`."""

_END_OF_TIME = 10**17


def _partition(stack: Stack, run: GroupRun, which: str) -> str:
    namespace = jobs.fixed_facts(stack, run.job_ref).namespace or ""
    return keys.tally(f"executions#{namespace}#{programs.of(run).name}#{which}", 0, 0).pk


def enter(stack: Stack, run: GroupRun) -> None:
    """Puts the run in two lists. Most calls ask for RUNNING, and read only the short one."""
    if programs.of(run).top is None and programs.parsed(stack, run).lists_executions:
        newest_first = f"{_END_OF_TIME - run.created_at:017}.{run.id}"
        for which in ("open", "all"):
            key = Key(_partition(stack, run, which), newest_first)
            stack.rows.add(key, ["listed"], run.expires_at or 0)


def answer(stack: Stack, asker: GroupRun, route: OwnExecutions) -> Succeeded:
    which = "open" if route.status == "RUNNING" else "all"
    found: list[answers.Listed] = []
    most, token = min(route.most or USUAL, MOST), None
    partition = _partition(stack, programs.top(stack, asker), which)
    for seen, (key, run) in enumerate(_entries(stack, partition, route.token or "")):
        if len(found) == most or (seen == MOST and which == "all"):
            token = key.sk
            break
        if which == "open" and (run is None or run.ended):
            stack.rows.delete(key)
        elif run is not None and route.status in (None, _status(run)):
            found += _listed(stack, run)
    return answers.executions(found, token)


def _entries(stack: Stack, partition: str, start: str) -> Iterator[tuple[Key, GroupRun | None]]:
    def run_of(key: Key) -> tuple[Key, GroupRun | None]:
        id = TaskId.parse(key.sk.partition(".")[2])
        return key, id and items.read_group(stack, id)

    while rows := stack.rows.range(partition, start=start, limit=keys.PAGE):
        yield from stack.each(run_of, [row.key for row in rows])
        if len(rows) < keys.PAGE:
            return
        start = rows[-1].key.sk + " "


def _listed(stack: Stack, run: GroupRun) -> list[answers.Listed]:
    """A run that has entered no state is left out. It has yet to ask, and will see the asker."""
    if not items.stored_page(stack, run.id._replace(item=0), 1):
        return []
    execution: Execution = programs.execution(stack, run)
    stopped_at = run.finished_at and run.finished_at // 1000
    return [answers.Listed(execution, _status(run), stopped_at)]


def _status(run: GroupRun) -> str:
    if run.ended is None:
        return "RUNNING"
    if run.error is None:
        return "SUCCEEDED"
    if run.status is not Status.FAILURE:
        return "ABORTED"
    return "TIMED_OUT" if run.error.type == TIMEOUT else "FAILED"
