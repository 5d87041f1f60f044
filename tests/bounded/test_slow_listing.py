"""A Map's children are listed in one invocation, which may run out of time."""

import pytest

from taskmill.states import maps
from tests.bounded.support import ended
from tests.support.aws_account import Account
from tests.support.meter_machines import iterations


@pytest.mark.parametrize(("slow_tries", "status"), [(1, "SUCCESS"), (1000, "FAILURE")])
def test_a_small_map_fails_only_if_listing_it_stays_slow(monkeypatch, slow_tries, status):
    children, tries = maps.children, iter(range(slow_tries))

    def slowly(*given, **more):
        account.sleep(0 if next(tries, None) is None else 90)
        yield from children(*given, **more)

    monkeypatch.setattr(maps, "children", slowly)
    with Account(ticks=True) as account:
        job_id = account.submit(iterations(2))
        account.run(2400)
        job = ended(account, job_id)
    assert job["status"] == status
    assert status == "SUCCESS" or "can take 80 seconds" in job["error"]["message"]
