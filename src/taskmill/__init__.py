"""Taskmill: a serverless task scheduler for your own AWS account."""

import importlib
from typing import TYPE_CHECKING, Any

from taskmill.sdk.errors import Cancelled, PermanentError, RetryLater
from taskmill.sdk.handler import Handler, handler
from taskmill.sdk.task import Task
from taskmill.version import __version__

if TYPE_CHECKING:
    from taskmill.client import Client

__all__ = [
    "Cancelled",
    "Client",
    "Handler",
    "PermanentError",
    "RetryLater",
    "Task",
    "__version__",
    "handler",
]


def __getattr__(name: str) -> Any:
    # Loaded on use, so that no handler's cold start pays for it.
    if name == "Client":
        from taskmill.client import Client

        return Client
    if name == "testing":
        return importlib.import_module("taskmill.testing")
    raise AttributeError(f"module 'taskmill' has no attribute {name!r}")
