import pytest

from tests.services.service import serving


@pytest.fixture(scope="session")
def service():
    """The only host that the stack may reach."""
    with serving() as it:
        yield it


@pytest.fixture(scope="session")
def forbidden():
    with serving() as it:
        yield it
