import functools
from contextlib import ExitStack

import pytest

from tests.local.support import HANDLERS, WORKERS
from tests.support.dev import BACKENDS, NO_TICKS, running_dev


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """One server of each backend, started when first asked for. With no ticks to fall back on."""
    with ExitStack() as running:

        @functools.cache
        def server(backend):
            args = ["--workers", WORKERS, "--plain", f"double={HANDLERS}:double"]
            folder = tmp_path_factory.mktemp(backend)
            return running.enter_context(
                running_dev(folder, backend=backend, handlers=[HANDLERS], tick=NO_TICKS, args=args)
            )

        yield server


@pytest.fixture
def dev(servers):
    """For what is the same code on every backend."""
    return servers("sqlite")


@pytest.fixture(params=BACKENDS)
def each_dev(servers, request):
    return servers(request.param)
