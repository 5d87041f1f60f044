"""The client's methods that start jobs, steer them and answer their tasks."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Any

from taskmill.api.replies import (
    Event,
    Plan,
)
from taskmill.client import batches
from taskmill.client.arguments import Id, given, segment, time_text, under_key
from taskmill.client.errors import Invalid
from taskmill.client.reading import Job, Reader, TaskRecord


class Runner(Reader):
    def submit(
        self,
        job: Mapping[str, Any] | str | None = None,
        /,
        *,
        idempotency_key: str | None = None,
        **fields: Any,
    ) -> Job:
        """Submit a job document, or a type's name, with `fields` added to it.

        `items` may be any iterable, and is uploaded if it is large. Without an `idempotency_key`
        one is made up, so that this call's own retries never make a second job.
        """
        with under_key(idempotency_key) as key:
            document, _ = batches.fit(self._transport, _document(job, fields), key)
            made = self._transport.call("POST", "/v1/jobs", document, idempotency_key=key)
        return Job(made, self)

    def run(
        self,
        job: Mapping[str, Any] | str | None = None,
        /,
        *,
        timeout: float | None = None,
        idempotency_key: str | None = None,
        **fields: Any,
    ) -> Job:
        """`submit`, then `wait`."""
        self._transport.check_can_read()
        return self.wait(self.submit(job, idempotency_key=idempotency_key, **fields), timeout)

    def dry_run(self, job: Mapping[str, Any] | str | None = None, /, **fields: Any) -> Plan:
        """Check a job and measure it, but do not run it."""
        document, uploaded = batches.fit(self._transport, _document(job, fields), None)
        plan = Plan(**self._transport.call("POST", "/v1/jobs", document, query={"dry_run": "true"}))
        # The API counts an upload that it has not read as one task.
        for count in plan.keys() & {"tasks", "tasks_in_all"}:
            plan[count] += sum(uploaded) - len(uploaded)
        return plan

    def upload(self, items: Iterable[Any], *, namespace: str | None = None) -> str:
        """Upload items, and return the id for a step's `items_upload`.

        For a job that a handler spawns, give `namespace=task.namespace`.
        """
        with ExitStack() as files:
            return batches.upload(self._transport, batches.spool(items, files), None, namespace)

    def cancel(self, job: Id, *, undo: bool = True, reason: str | None = None) -> Job:
        """Stop a job and its children. `undo=False` skips its undos, or stops those under way."""
        return self._act(job, "cancel", {"undo": None if undo else False, "reason": reason})

    def pause(self, job: Id, *, reason: str | None = None) -> Job:
        """Let no more of its tasks begin, in children too. Those that are running go on."""
        return self._act(job, "pause", {"reason": reason})

    def resume(self, job: Id, *, reason: str | None = None) -> Job:
        return self._act(job, "resume", {"reason": reason})

    def retry(
        self,
        job: Id,
        *,
        from_: str | Iterable[str] = (),
        undo: bool = True,
        reason: str | None = None,
    ) -> Job:
        """A new job that runs what did not succeed, the steps in `from_`, and all after those.

        From those steps on, what had succeeded gets new idempotency keys. See its `warnings`.
        With `undo=False`, it does not repeat the undos that failed, so check that none took effect.
        """
        steps = [from_] if isinstance(from_, str) else list(from_)
        body = {"from": steps or None, "undo": None if undo else False, "reason": reason}
        return self._act(job, "retry", body)

    def _act(self, job: Id, action: str, body: dict[str, Any]) -> Job:
        path = f"/v1/jobs/{segment(job)}/{action}"
        return Job(self._transport.call("POST", path, given(body) or None), self)

    def resolve(
        self,
        task: Id,
        result: Any = None,
        *,
        error: str | None = None,
        type: str | None = None,
        retry: bool = False,
        reason: str | None = None,
    ) -> TaskRecord:
        """End a deferred task's attempt with a result, or an error and perhaps its `type`.

        `task` may be its callback URL, which needs no key and returns only `id` and `status`.
        """
        if error is not None and result is not None:
            raise Invalid("Give a result or an error, not both.")
        body = {"result": result} if error is None else {"error": error, "retry": retry}
        body |= given({"type": type, "reason": reason})
        # Never sent twice: a second request could end the task's next attempt too.
        return TaskRecord(self._transport.call("POST", _answer(task), body, repeatable=False), self)

    def heartbeat(self, task: Id) -> TaskRecord:
        """Restart a deferred task's timeout. `task` may be its callback URL."""
        return TaskRecord(self._transport.call("POST", _answer(task), {"heartbeat": True}), self)

    def send(self, key: str | int, data: Any = None, *, namespace: str | None = None) -> Event:
        """Send an event. Each step of the type `event` that waits for it, now or later, gets it."""
        body = {"key": key, "data": data} | given({"namespace": namespace})
        return Event(**self._transport.call("POST", "/v1/events", body))

    def delete_event(self, key: str | int, *, namespace: str | None = None) -> None:
        # Never sent twice: a second request could delete a later event with this key.
        path, query = f"/v1/events/{segment(str(key))}", {"namespace": namespace}
        self._transport.call("DELETE", path, query=query, repeatable=False)


def _document(job: Mapping[str, Any] | str | None, fields: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(job, Mapping | str | None):
        raise Invalid(f"A job is a mapping or the name of a type, not a {type(job).__name__}.")
    document = {**({"type": job} if isinstance(job, str) else job or {}), **fields}
    if "run_at" in document:
        document["run_at"] = time_text(document["run_at"])
    return document


def _answer(task: Id) -> str:
    if isinstance(task, str) and "/v1/callbacks/" in task:
        return f"/v1/callbacks/{segment(task.rpartition('/')[2])}"
    return f"/v1/tasks/{segment(task)}/resolve"
