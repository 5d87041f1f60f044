import functools
from contextlib import ExitStack

import pytest

from tests.local.support import HANDLERS, WORKERS
from tests.support.dev import BACKENDS, NO_TICKS, running_dev

NO_POLLING = "from taskmill.local import api; api.LOOK_SECONDS = api.bounds.WAIT_SECONDS = 99"
"""A client that waits so long, and is not told of its job's end, runs into its own timeout."""


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """One server of each backend, started when first asked for. With no ticks to fall back on."""
    with ExitStack() as running:

        @functools.cache
        def server(backend):
            args = ["--workers", WORKERS, "--plain", f"double={HANDLERS}:double"]
            folder = tmp_path_factory.mktemp(backend)
            return running.enter_context(
                running_dev(
                    folder,
                    backend=backend,
                    handlers=[HANDLERS],
                    tick=NO_TICKS,
                    args=args,
                    prepare=NO_POLLING,
                )
            )

        yield server


@pytest.fixture
def dev(servers):
    """For what is the same code on every backend."""
    return servers("sqlite")


@pytest.fixture(params=BACKENDS)
def each_dev(servers, request):
    return servers(request.param)
