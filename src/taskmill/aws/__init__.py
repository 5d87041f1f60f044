"""The ports on AWS. Only this package and the `aws` type import botocore."""

import os
import random
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from taskmill.aws.blobs import S3Blobs
from taskmill.aws.clients import THREADS, Clients
from taskmill.aws.invoker import LambdaInvoker
from taskmill.aws.observer import CloudWatchObserver
from taskmill.aws.rows import DynamoRows
from taskmill.stack import Settings, Stack
from taskmill.system import SystemClock, Threads

__all__ = ["Clients", "Resources", "build", "from_environment"]


class Resources(NamedTuple):
    stack: str
    table: str
    bucket: str
    queue_url: str = ""
    """Only the scheduler sets timers."""
    failed_events_url: str = ""
    """Only the generator writes to it."""

    def settings(self, api_url: str) -> Settings:
        """The defaults, with the functions named as template.yaml names them."""
        return Settings(f"{self.stack}-scheduler", f"{self.stack}-monitor", api_url.rstrip("/"))


def build(clients: Clients, resources: Resources, settings: Settings) -> Stack:
    """Makes no client and no request: each waits for its first use."""
    clock, each = SystemClock(), Threads(THREADS)
    invoker = LambdaInvoker(clients)

    def keep_failed_event(record: str) -> None:
        from taskmill.aws import failed_events

        failed_events.keep(clients, resources.failed_events_url, record)

    return Stack(
        rows=DynamoRows(clients, resources.table, each, clock),
        blobs=S3Blobs(clients, resources.bucket),
        invoker=invoker,
        timers=_on_use(
            "timers",
            "SqsTimers",
            clients,
            resources.queue_url,
            invoker,
            settings.scheduler_function,
        ),
        registry=_on_use("registry", "SsmRegistry", clients, resources.stack, clock),
        secrets=_on_use("secrets", "SsmSecrets", clients, resources.stack, clock),
        roles=_on_use("roles", "AssumedRoles", clients, resources.stack, clock),
        clock=clock,
        chance=random.SystemRandom(),
        each=each,
        observer=CloudWatchObserver(resources.stack, clock),
        settings=settings,
        keep_failed_event=keep_failed_event,
    )


def _on_use(module: str, name: str, *arguments: object) -> Any:
    """An adapter that is imported and made when it is first called. No handler needs most."""

    @cache
    def adapter() -> Any:
        return getattr(import_module(f"{__name__}.{module}"), name)(*arguments)

    class Proxy:
        def __getattr__(self, method: str) -> Any:
            return getattr(adapter(), method)

    return Proxy()


CALL_SECONDS = 0.15
"""About what two deliveries of an event take, which a call saves."""


def from_environment() -> Stack:
    """The stack that this Lambda function's environment variables describe."""
    get = os.environ.get
    needed = ("TASKMILL_STACK", "TASKMILL_TABLE", "TASKMILL_BUCKET")
    if missing := [name for name in needed if not get(name)]:
        raise RuntimeError(
            f"This function's environment lacks {', '.join(missing)}. Set them in its template, "
            "or run the handler with `taskmill dev` or taskmill.testing."
        )
    stack, table, bucket = (os.environ[name] for name in needed)
    hosts = (host.strip() for host in get("TASKMILL_ALLOWED_HOSTS", "").split(","))
    queues = get("TASKMILL_QUEUE_URL", ""), get("TASKMILL_FAILED_EVENTS_URL", "")
    resources = Resources(stack, table, bucket, *queues)
    defaults = resources.settings(get("TASKMILL_API_URL", ""))
    settings = replace(
        defaults,
        max_job_days=float(get("TASKMILL_MAX_JOB_DAYS") or defaults.max_job_days),
        retention_days=float(get("TASKMILL_RETENTION_DAYS") or defaults.retention_days),
        call_seconds=CALL_SECONDS,
        allowed_hosts=tuple(filter(None, hosts)),
    )
    clients = Clients()
    if get("AWS_LAMBDA_INITIALIZATION_TYPE"):
        # Nearly every invocation needs these, and the first should not wait for them midway.
        _ = clients.dynamodb, clients.functions
    return build(clients, resources, settings)
