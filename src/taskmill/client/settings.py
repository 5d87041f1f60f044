"""The client's methods for what a stack keeps by name: types, schedules and workflows."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from taskmill.api.replies import (
    Schedule,
    TaskType,
    Workflow,
)
from taskmill.client.arguments import given, only_if, segment, time_text, under_key
from taskmill.client.reading import Job, Reader


class Administrator(Reader):
    def types(self) -> list[TaskType]:
        return [TaskType(**type) for type in self._transport.call("GET", "/v1/types")["types"]]

    def type(self, name: str) -> TaskType:
        return TaskType(**self._transport.call("GET", f"/v1/types/{segment(name)}"))

    def configure(self, name: str, /, *, if_match: str | None = None, **settings: Any) -> TaskType:
        """Change a type's live settings, such as `paused=True`. None clears one.

        A `reason` among them goes in the type's history. Raises `Conflict` unless `if_match`, if
        given, is the type's `etag`.
        """
        path = f"/v1/types/{segment(name)}"
        return TaskType(**self._transport.call("PATCH", path, settings, **only_if(if_match)))

    def schedules(self, *, namespace: str | None = None) -> list[Schedule]:
        found = self._pages("/v1/schedules", "schedules", namespace=namespace)
        return [Schedule(**schedule) for schedule in found]

    def schedule(
        self,
        name: str,
        *,
        start: datetime | str | None = None,
        count: int | None = None,
        namespace: str | None = None,
    ) -> Schedule:
        """A schedule, with its `count` next runs from `start` (five, from now)."""
        query = {"from": time_text(start), "count": count, "namespace": namespace}
        return Schedule(**self._transport.call("GET", _schedule(name), query=query))

    def set_schedule(
        self,
        name: str,
        cron: str,
        job: Mapping[str, Any],
        *,
        timezone: str = "UTC",
        overlap: Literal["skip", "allow"] = "skip",
        misfire: Literal["once", "skip"] = "once",
        paused: bool = False,
        namespace: str | None = None,
        reason: str | None = None,
        if_match: str | None = None,
    ) -> Schedule:
        """Create a schedule, or replace the whole of it.

        Raises `Conflict` unless `if_match`, if given, is its `etag`. "0" stands for none.
        """
        body = {"cron": cron, "job": job, "timezone": timezone, "paused": paused}
        body |= {"overlap": overlap, "misfire": misfire} | ({"reason": reason} if reason else {})
        self._transport.call(
            "PUT", _schedule(name), body, query={"namespace": namespace}, **only_if(if_match)
        )
        return self.schedule(name, namespace=namespace)

    def change_schedule(
        self,
        name: str,
        /,
        *,
        namespace: str | None = None,
        if_match: str | None = None,
        **changes: Any,
    ) -> Schedule:
        """Change only what is given of `set_schedule`'s keywords, such as `paused=True`."""
        self._transport.call(
            "PATCH", _schedule(name), changes, query={"namespace": namespace}, **only_if(if_match)
        )
        return self.schedule(name, namespace=namespace)

    def run_schedule(
        self,
        name: str,
        *,
        start: datetime | str | None = None,
        until: datetime | str | None = None,
        idempotency_key: str | None = None,
        namespace: str | None = None,
        reason: str | None = None,
    ) -> list[Job]:
        """Run it now, or for each of its times from `start` up to but not at `until`.

        A time that has a job keeps it. To run now, `idempotency_key` is as in `submit`.
        """
        body = given({"from": time_text(start), "until": time_text(until), "reason": reason})
        path, query = f"{_schedule(name)}/run", {"namespace": namespace}
        with under_key(idempotency_key) as key:
            made = self._transport.call("POST", path, body, query=query, idempotency_key=key)
        return [Job(job, self) for job in made["jobs"]]

    def delete_schedule(self, name: str, *, namespace: str | None = None) -> None:
        # Never sent twice: a second request would find the schedule gone, and raise `NotFound`.
        query = {"namespace": namespace}
        self._transport.call("DELETE", _schedule(name), query=query, repeatable=False)

    def workflows(self, *, namespace: str | None = None) -> list[Workflow]:
        found = self._pages("/v1/workflows", "workflows", namespace=namespace)
        return [Workflow(**workflow) for workflow in found]

    def workflow(self, name: str, *, namespace: str | None = None) -> Workflow:
        """The latest version of NAME, or NAME@VERSION."""
        query = {"namespace": namespace}
        return Workflow(**self._transport.call("GET", _workflow(name), query=query))

    def set_workflow(
        self,
        name: str,
        job: Mapping[str, Any],
        *,
        input_schema: Mapping[str, Any] | None = None,
        if_version: int | None = None,
        namespace: str | None = None,
        reason: str | None = None,
    ) -> Workflow:
        """Save the next version. `job` is a job document, or has "job" and "input_schema".

        Raises `Conflict` unless `if_version`, if given, is the latest. 0 stands for none.
        """
        body = dict(job) if "job" in job else {"job": job}
        body |= given({"input_schema": input_schema, "reason": reason})
        query = {"namespace": namespace}
        saved = self._transport.call(
            "PUT", _workflow(name), body, query=query, **only_if(if_version)
        )
        return Workflow(**saved)

    def delete_workflow(self, name: str, *, namespace: str | None = None) -> None:
        query = {"namespace": namespace}
        self._transport.call("DELETE", _workflow(name), query=query, repeatable=False)


def _schedule(name: str) -> str:
    return f"/v1/schedules/{segment(name)}"


def _workflow(name: str) -> str:
    return f"/v1/workflows/{segment(name)}"
