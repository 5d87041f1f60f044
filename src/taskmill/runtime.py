"""The stack that this process serves: AWS on first use, unless `dev` or a test binds one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from taskmill.stack import Stack
from taskmill.system import starting_up

_bound: Stack | None = None


def bind(stack: Stack | None) -> Stack | None:
    """Serve `stack` from now on, and return the one served before."""
    global _bound
    previous, _bound = _bound, stack
    return previous


def current() -> Stack:
    global _bound
    if _bound is None:
        from taskmill.aws import from_environment

        _bound = from_environment()
    return _bound


@contextmanager
def invocation() -> Iterator[Stack]:
    """The stack for one invocation. Lambda freezes the process on return, so metrics go first."""
    stack = current()
    try:
        yield stack
    finally:
        stack.observer.flush()


# Lambda gives start-up more processor than a small function's invocations, and provisioned
# concurrency runs it ahead of time.
if {"AWS_LAMBDA_INITIALIZATION_TYPE", "TASKMILL_TABLE"} <= os.environ.keys():
    with starting_up():
        current()
