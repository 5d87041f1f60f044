"""What a schedule's firing costs, and how soon a run that waits behind it starts."""

from functions.gateway.schedules import remove
from functions.generator import runs
from functions.generator.schedules import save
from taskmill import handler
from taskmill.store import schedules
from tests.support.aws_account import Account
from tests.support.meter import MILLION

RELEASED_DOLLARS = 31.05
"""For a million firings in release 6636d8b, measured in the same way."""


def used(overlap):
    """By five firings, and the ticks meanwhile."""
    with Account(ticks=True) as account:
        account.tick()
        job = {"type": "echo", "input": "x" * 198}
        document = {"cron": "*/5 * * * *", "overlap": overlap, "job": job}
        if overlap:
            account.using(lambda stack: save(stack, "s", document))
        account.run(600)
        account.usage.clear()
        account.run(1500)
        return account.usage["write_units"], account.usage.dollars()


def test_a_firing_that_may_not_overlap_takes_one_more_write_than_one_that_may():
    (idle_units, idle), (allow_units, _), (skip_units, skip) = map(used, (None, "allow", "skip"))
    assert (allow_units - idle_units, skip_units - idle_units) == (5 * 20, 5 * 21)
    assert (skip - idle) / 5 * MILLION <= 1.05 * RELEASED_DOLLARS


def beside_a_firing(act):
    """The starts and ends of jobs of 20 seconds, if `act` asks for one while the clock's runs."""
    times = []

    def work(task):
        times.append(account.now() / 1e6)
        account.sleep(20)
        times.append(account.now() / 1e6)

    with Account(ticks=True) as account:
        account.register(handler("work")(work))
        account.tick()
        document = {"cron": "*/5 * * * *", "job": {"type": "work"}}
        account.using(lambda stack: save(stack, "s", document))
        account.run(600, until=lambda: times)
        account.using(lambda stack: act(stack, document))
        account.run(200)
    return times


def run_now(stack, _):
    runs.run(stack, schedules.get(stack, None, "s"), {}, None)


def test_a_run_starts_as_soon_as_the_clocks_job_has_ended():
    began, ended, next_began, _ = beside_a_firing(run_now)
    assert ended - began >= 20
    assert 0 < next_began - ended < 2


def test_a_schedule_that_is_deleted_and_saved_again_still_waits_for_its_job():
    def anew(stack, document):
        remove(stack, schedules.get(stack, None, "s"))
        save(stack, "s", document)
        run_now(stack, document)

    began, ended, next_began, _ = beside_a_firing(anew)
    assert ended - began >= 20
    assert 0 < next_began - ended < 2
