import pytest

from tests.support.aws import running_moto
from tests.support.aws_account import Account
from tests.support.dynalite import running_dynalite


@pytest.fixture(scope="package")
def moto():
    with running_moto() as url:
        yield url


@pytest.fixture(scope="package")
def dynalite():
    with running_dynalite() as url:
        yield url


@pytest.fixture
def account():
    """Through all of botocore, so that its retries and its parsing take part."""
    with Account(wired=True) as account:
        yield account
