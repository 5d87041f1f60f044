import pytest

from tests.support.dev import BACKENDS, running_dev


@pytest.fixture(scope="session", params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def described_dev(backend, tmp_path_factory):
    """It allows no outside host, so no generated URL is ever called."""
    with running_dev(tmp_path_factory.mktemp("openapi"), backend=backend, tick=60) as dev:
        yield dev
