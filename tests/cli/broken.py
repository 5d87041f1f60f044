"""Runs first in each process of a `taskmill dev`. The file `fault` says what is broken just now."""

import os
from pathlib import Path

from taskmill.aws.roles import LocalRoles
from taskmill.engine.work import wake
from taskmill.local import blobs, lambdas
from taskmill.model.runs import TaskRun
from taskmill.ports import Denied

FAULT = Path(os.environ["FAULT_FILE"])
calls = []


def breaks(owner, name, fault, instead, when=lambda *_: True):
    real = getattr(owner, name)

    def either(*given, **named):
        is_broken = FAULT.read_text() == fault and when(*given)
        return (instead if is_broken else real)(*given, **named)

    setattr(owner, name, either)


def nothing(*_, **__):
    pass


def denied(*_):
    raise Denied("s3:PutObject is denied.")


def untrusted(*_, **__):
    raise Denied("sts:AssumeRole failed with AccessDenied.")


def is_the_17th(*_):
    calls.append(None)
    return len(calls) == 17


breaks(lambdas.Lambdas, "invoke", "task", nothing, lambda _, name, *__: "scheduler" in name)
breaks(lambdas.Lambdas, "invoke", "chain", nothing, is_the_17th)
breaks(wake, "at", "timer", nothing)
breaks(lambdas.Lambdas, "_tell_monitor", "crash", nothing)
breaks(blobs.FolderBlobs, "put", "large value", denied)
breaks(blobs.FolderBlobs, "seal", "upload", denied)
breaks(TaskRun, "callback_token", "callback", lambda *_: "of-another-stack")
breaks(LocalRoles, "client", "scheduler's role", untrusted, lambda *given: given[2] == "s3")
breaks(lambdas.Lambdas, "tick", "scheduler tick", nothing, lambda _, role: role == "Scheduler")
breaks(lambdas.Lambdas, "tick", "monitor tick", nothing, lambda _, role: role == "Monitor")
