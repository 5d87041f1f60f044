"""`Client`, which has a method for each route. Here are those about the whole stack."""

import os
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Self

from taskmill.api.replies import (
    Health,
)
from taskmill.client.arguments import Id, id_of, time_text
from taskmill.client.reading import Job, TaskRecord
from taskmill.client.running import Runner
from taskmill.client.settings import Administrator
from taskmill.client.transport import Transport


class Client(Runner, Administrator):
    """A stack's HTTP API. Safe to share between threads.

    `url` and `api_key` default to TASKMILL_URL and TASKMILL_API_KEY. `timeout` bounds each
    request in seconds, and one that is throttled, fails or is lost is sent `retries` times more.

    With `stack`, the name of a deployed stack, it needs neither: it uses your AWS credentials, and
    can only `submit` and `send`.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 35,
        retries: int = 5,
        stack: str | None = None,
        region: str | None = None,
    ) -> None:
        if stack is not None and not (url or api_key):
            # Imported late: botocore is slow to load.
            from taskmill.client.keyless import Keyless

            transport: Transport = Keyless(stack, region, timeout, retries)
        elif stack is not None or region is not None:
            raise ValueError("Give a stack's url and api_key, or else its name and region.")
        else:
            transport = Transport(_checked_url(url), _checked_key(api_key), timeout, retries)
        super().__init__(transport, timeout)
        self.url = transport.url

    def jobs(
        self,
        *,
        status: str | None = None,
        labels: Mapping[str, str | None] | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        name: str | None = None,
        type: str | None = None,
        workflow: str | None = None,
        namespace: str | None = None,
        parent: Id | None = None,
        limit: int | None = None,
    ) -> Iterator[Job]:
        """Newest first: top-level jobs, or the children of `parent`. A label whose value is None
        matches any value. `since` counts as within, and `until` does not. `name` is a part of the
        job's, and `type` that of a job of one step."""
        wanted = [k if v is None else f"{k}:{v}" for k, v in (labels or {}).items()]
        filters = {"status": status, "label": wanted or None, "parent": parent and id_of(parent)}
        filters |= {"since": time_text(since), "until": time_text(until), "namespace": namespace}
        filters |= {"name": name, "type": type, "workflow": workflow}
        return (Job(job, self) for job in self._pages("/v1/jobs", "jobs", limit, **filters))

    def failures(
        self,
        *,
        type: str | None = None,
        since: datetime | str | None = None,
        namespace: str | None = None,
        limit: int | None = None,
    ) -> Iterator[TaskRecord]:
        """The failed tasks of all jobs, tolerated ones too, newest first."""
        filters = {"type": type, "since": time_text(since), "namespace": namespace}
        return (
            TaskRecord(it, self) for it in self._pages("/v1/failures", "tasks", limit, **filters)
        )

    def running_tasks(
        self, *, type: str | None = None, namespace: str | None = None, limit: int | None = None
    ) -> Iterator[TaskRecord]:
        """The tasks in PROGRESS, of all jobs."""
        found = self._pages("/v1/tasks", "tasks", limit, type=type, namespace=namespace)
        return (TaskRecord(it, self) for it in found)

    def health(self) -> Health:
        """When each timer last ran, and how overdue the oldest due task is."""
        return Health(**self._transport.call("GET", "/v1/status"))

    def ping(self) -> None:
        """Raises unless the API answers. Needs no key."""
        self._transport.call("GET", "/healthz")

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<taskmill.Client of {self.url}>"


def _checked_url(url: str | None) -> str:
    url = (url or os.environ.get("TASKMILL_URL", "")).strip().rstrip("/")
    if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[^\s?#]*)?", url):
        raise ValueError(
            f"The stack's address is {'no http or https URL' if url else 'not set'}. Set "
            "TASKMILL_URL to the stack's output ApiUrl, or to what `taskmill dev` prints."
        )
    return url


def _checked_key(api_key: str | None) -> str:
    key = (os.environ.get("TASKMILL_API_KEY", "") if api_key is None else api_key).strip()
    if not (key.isascii() and key.isprintable()):
        raise ValueError("The API key has characters that no key has. Check TASKMILL_API_KEY.")
    return key
