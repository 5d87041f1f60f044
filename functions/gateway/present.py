"""A task as the API shows it, and why it waits."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, cast

from msgspec import Raw

from taskmill import bounds
from taskmill.api import replies, views
from taskmill.api.view import V
from taskmill.api.web import Request
from taskmill.engine.groups.jobs import obstacle
from taskmill.engine.undo import done
from taskmill.engine.undo import rules as undos
from taskmill.model.base import Status
from taskmill.model.limits import LimitId
from taskmill.model.places import InChunk
from taskmill.model.runs import AnyRun, GroupRun, TaskId, TaskRun
from taskmill.model.states import (
    Awaited,
    Blocked,
    Ended,
    Parked,
    Preparing,
    Queued,
    Running,
    Sent,
    Unsent,
)
from taskmill.model.steps import ToUndo
from taskmill.protocol import Payload, Span
from taskmill.stack import SECOND
from taskmill.store import flows, items, jobs, keys, limits, payloads, segments, tasks, types
from taskmill.values import times


class Presenter:
    """Reads each job, batch and limit that explains a wait once for a whole page."""

    def __init__(self, request: Request) -> None:
        stack = self._stack = request.stack
        self._base_url = request.base_url
        self._job = cache(lambda ref: jobs.by_ref(stack, ref))
        self._is_paused = cache(lambda ref: jobs.flags_of(stack, ref).is_paused)
        self._step = cache(lambda id: tasks.get(stack, id))
        self._undo_job = cache(lambda ref: views.undo_job(stack, self._job(ref)))
        self._undo_steps = cache(self._page_of_steps)
        self._undo_items = cache(
            lambda id, at: items.page(stack, cast(GroupRun, self._step(id)), at)
        )
        self._last_position = 0
        self._limit = cache(lambda id: limits.get(stack, id))
        self._type = cache(lambda name: types.read(stack, name))

    def tasks(self, steps: Sequence[AnyRun]) -> list[replies.TaskSummary]:
        return self._each(self.task, steps)

    def results(self, steps: Sequence[AnyRun]) -> list[replies.TaskResult]:
        return self._each(self._result, steps)

    def _each(self, show: Callable[[AnyRun, Raw | None], V], steps: Sequence[AnyRun]) -> list[V]:
        """One thread takes all the tasks of a job, or each thread would read what they share."""
        by_job: dict[str, list[AnyRun]] = defaultdict(list)
        for step in steps:
            by_job[step.job_ref].append(step)

        def of_job(some: list[AnyRun]) -> Iterator[V]:
            return iter(list(map(show, some, self._results_of(some))))

        shown = dict(zip(by_job, self._stack.each(of_job, list(by_job.values())), strict=True))
        return [next(shown[step.job_ref]) for step in steps]

    def _results_of(self, steps: list[AnyRun]) -> list[Raw | None]:
        """Those of one job's tasks. The items of a chunk share a blob, which is read once."""
        together: dict[int, Payload | None] = {}
        alone: list[int] = []
        for at, it in enumerate(steps):
            state = it.state
            if not (isinstance(state, Ended) and state.error is None and isinstance(it, TaskRun)):
                continue
            if not isinstance(result := state.result, Span):
                together[at] = result
            elif result.end - result.start <= views.INLINE_RESULT:
                if isinstance(it.place, InChunk):
                    together[at] = result
                else:
                    alone.append(at)
        stack, found = self._stack, list[Raw | None]([None] * len(steps))
        texts = payloads.load_many(stack, steps[0].job_ref, list(together.values()))
        texts += stack.each(lambda at: tasks.read_result(stack, steps[at]), alone)
        for at, text in zip([*together, *alone], texts, strict=True):
            found[at] = Raw(text)
        return found

    def _result(self, step: AnyRun, result: Raw | None) -> replies.TaskResult:
        """`result` is that of a task that has succeeded, if it has been read already."""
        id = step.id
        status, error = (step.status, step.error) if result is None else (Status.SUCCESS, None)
        shown: dict[str, Any] = {
            "id": str(id),
            "step": step.step.name,
            "index": id.item if step.step.flow is None else self._index(step),
            "status": status,
            **self._value(step, result),
            "error": error and views.of_error(error),
        }
        if isinstance(step, TaskRun) and step.child and views.child_id(self._stack, step):
            shown["child_id"] = step.child.id
        if error and flows.is_passed_over(self._stack, step):
            shown["passed_over"] = True
        if self._undo_job(step.job_ref) and (undo := self._undo(step)):
            shown["undo"] = undo
        return cast(replies.TaskResult, shown)

    def _value(self, step: AnyRun, result: Raw | None) -> dict[str, Any]:
        if result is None:
            return views.of_result(self._stack, step, self._base_url)
        return {"result": result}

    def task(self, step: AnyRun, result: Raw | None = None) -> replies.TaskSummary:
        """A batch whose items are not known, or never will be, shows as one task."""
        task = step if isinstance(step, TaskRun) else None
        handle = task and task.handle
        shown: dict[str, Any] = (
            {} if isinstance(handle, Span) else {"handle": Raw(handle or "null")}
        )
        begun = task if task and task.started_at else None
        child_id, wait = views.child_id(self._stack, task), self.waiting_for(step)
        event = step.state if isinstance(step.state, Parked) and wait == "event" else None
        deadline = begun.deadline if begun and not step.status.final else None
        return replies.TaskSummary(
            id=str(step.id),
            job_id=step.job_id,
            step=step.step.name,
            index=self._index(step),
            type=step.step.type or None,
            status=views.of_status(step.status),
            attempt=task.attempt if task else 0,
            concurrency_key=step.concurrency_key,
            **self._value(step, result),
            error=views.of_error(step.error),
            passed_over=flows.is_passed_over(self._stack, step),
            kept=step.is_kept,
            child_id=child_id,
            **shown,
            undo=self._undo(step),
            waiting_for="start" if wait == "children" and child_id is None else wait,
            event_key=event and event.key,
            not_before=times.show(step.not_before),
            started_at=times.show(begun.started_at if begun else None),
            deadline_at=times.show(event.until if event else deadline),
            finished_at=times.show(step.finished_at if step.status.final else None),
            updated_at=times.show(
                max(step.updated_at, step.finished_at or 0, (begun and begun.started_at) or 0)
            ),
        )

    def _index(self, run: AnyRun) -> int | None:
        """A batch of undos lists only the items that have one, and each shows its item's index."""
        position = run.id.item
        # Of all items, only those of such a batch have a flow of their own.
        if position is None or run.step.flow is None:
            return position
        batch = self._step(run.id.of_step)
        if not isinstance(batch, GroupRun) or batch.is_loop:
            return position
        if not isinstance(batch.batch.source, ToUndo):
            return position
        return int(segments.line(self._stack, run.job_ref, batch.segments, position)[0])

    def _page_of_steps(self, job_ref: str, first: int) -> dict[int, AnyRun]:
        return {it.ordinal: it for it in tasks.step_page(self._stack, job_ref, first, bounds.STEPS)}

    def _undo(self, task: AnyRun) -> replies.TaskUndo | None:
        is_final = isinstance(task, TaskRun) and task.status.final
        if not (undo_job := is_final and self._undo_job(task.job_ref)):
            return None
        ordinal = task.ordinal
        undo = self._undo_steps(undo_job.ref, ordinal - ordinal % keys.PAGE).get(ordinal)
        if isinstance(undo, GroupRun) and (index := task.id.item) is not None:
            if (
                position := done.position_of(self._stack, undo, index, self._last_position)
            ) is None:
                return None
            self._last_position, offset = position, position % items.page_size(undo)
            undo = self._undo_items(undo.id, position - offset)[offset]
        if undo is None or not undos.undoes_something(undo):
            return None
        status, error = views.of_status(undo.status), views.of_error(undo.error)
        return replies.TaskUndo(task_id=str(undo.id), status=status, error=error)

    def waiting_for(self, step: AnyRun) -> str | None:
        """A pause stands in for whatever else keeps a task whose turn and time have come."""
        wait = self._next_obstacle(step)
        is_ready = wait in ("start", "batch", "key", "rate", "concurrency")
        return "paused" if is_ready and self._is_paused(step.job_ref) else wait

    def _next_obstacle(self, run: AnyRun) -> str | None:
        now = self._stack.clock.now()
        match state := run.state:
            case Ended() | Awaited() | Running() | Parked(cause="stop"):
                return None
            case Blocked():
                return self._blocked_for(run, now)
            case Parked(cause="callback" | "poll" | "on_stop" | "children" | "event"):
                return state.cause
            case Parked(cause="time" | "backoff") if state.until > now:
                return state.cause
            case Preparing() if state.not_before > now:
                return "time"
            case Sent() | Unsent() if isinstance(run, TaskRun) and run.call != "attempt":
                return "poll" if run.call == "poll" else "on_stop"
            case Sent() | Unsent():
                return "start"
        type = self._type(run.step.type) if isinstance(run, TaskRun) else None
        if type is not None and type.is_held:
            return "paused"
        if not isinstance(state, Queued) or type is None:
            return "start"
        if state.limit.key_digest:
            return "key"
        policy = type.policy()
        if policy.rate_per_second and (
            not policy.max_concurrency or self._limit(LimitId(type.name)).wake_at > now - SECOND
        ):
            return "rate"
        return "concurrency" if policy.max_concurrency else "start"

    def _blocked_for(self, step: AnyRun, now: int) -> str:
        if isinstance(step, TaskRun) and step.index is not None:
            batch = self._step(TaskId(step.job_ref, step.ordinal))
            if isinstance(batch, GroupRun) and not batch.is_blocked:
                if (batch.not_before or 0) > now:
                    return "time"
                lanes = 1 if batch.is_loop else batch.batch.lanes
                return "batch" if step.index >= lanes * batch.chunk_size else "start"
        if step.step.after is not None:
            return "dependency"
        job = self._job(step.job_ref)
        wait = job and obstacle(job, self._stack.moment())
        if wait and wait.cause in ("schedule", "lock", "debounce"):
            return wait.cause
        return "time" if job and job.options.run_at > now else "start"
