"""The servers that the suite shares. A test that takes `server` runs on both backends."""

from contextlib import ExitStack

import pytest

from tests.e2e.harness import serving
from tests.support.dev import BACKENDS, NO_TICKS

SERVERS = [pytest.param(it, marks=pytest.mark.xdist_group(f"e2e-{it}")) for it in BACKENDS]
TESTS_PER_MOTO = 40
"""moto's queries slow down as its table grows."""


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    running = {}

    def server_for(backend):
        if backend == "moto" and backend in running and running[backend][2] == TESTS_PER_MOTO:
            running.pop(backend)[0].close()
        if backend not in running:
            stack = ExitStack()
            folder = tmp_path_factory.mktemp(backend)
            server = stack.enter_context(serving(folder, backend, tick=NO_TICKS))
            running[backend] = [stack, server, 0]
        running[backend][2] += 1
        return running[backend][1]

    with ExitStack() as stacks:
        yield server_for
        for stack, _, _ in running.values():
            stacks.push(stack)


@pytest.fixture(params=SERVERS)
def server(request, shared):
    """It has no ticks, so its tests pass on wake-ups and timers alone."""
    return shared(request.param)


@pytest.fixture(params=SERVERS[:1])
def sqlite(request, shared):
    """For what never reaches a backend, or is too large for moto."""
    return shared(request.param)


@pytest.fixture(
    scope="module",
    params=[pytest.param(it, marks=pytest.mark.xdist_group(f"e2e-ticks-{it}")) for it in BACKENDS],
)
def ticking(request, tmp_path_factory):
    """For what only a tick finds. Its clock may be set forward."""
    tick = 3 if request.param == "moto" else 0.25
    with serving(tmp_path_factory.mktemp("ticking"), request.param, tick=tick) as server:
        yield server


@pytest.fixture
def tunable(server):
    """The name of a type whose live settings the test may change."""
    yield "tunable"
    live = server.get("/v1/types/tunable")["live"]
    server.configure("tunable", **dict.fromkeys(live))
