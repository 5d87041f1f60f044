"""Concurrency, keys, rate, pause and priority. A freed slot is taken with no tick."""

from tests.e2e.harness import HOLD, WORKERS, counts, probe, unique, until

BRIEF = {"sleep": 0.03}


def single(orders=None, **options) -> dict:
    """A job of the type whose decorator allows one task at a time."""
    return probe(orders, **options) | {"type": "single"}


def test_a_limit_holds_across_jobs(server):
    size = server.size(10, on_moto=2)
    jobs = [server.submit(single(items=[BRIEF] * size)) for _ in range(2)]
    assert [server.finish(job)["counts"] for job in jobs] == [counts(succeeded=size)] * 2
    assert server.most_at_once(*jobs) == 1


def test_priority_then_age_decides_who_goes_next(server):
    [holder] = server.waiting(server.submit(single(HOLD)), "callback")
    jobs = {}
    for name, priority in [("low", 0), ("old", None), ("high", 9), ("young", 5)]:
        jobs[name] = server.submit(single() | ({} if priority is None else {"priority": priority}))
        [task] = server.waiting(jobs[name], "concurrency")
        assert (task["status"], task["attempt"]) == ("INIT", 0)
    assert server.job(jobs["low"])["status"] == "INIT"
    server.resolve(holder)
    started = {name: server.journal(server.finish(job))[0]["at"] for name, job in jobs.items()}
    assert sorted(started, key=started.get) == ["high", "old", "young", "low"]


def test_when_the_holder_of_the_only_slot_dies_the_others_run(server):
    gate = unique()
    holder = server.submit(single({"gate": gate, "crash": True}, on_zombie="fail"))
    server.noted(holder)
    others = server.submit(single(items=[BRIEF] * 2))
    server.waiting(others, "concurrency", 2)
    server.open_gate(gate)
    assert server.finish(others)["status"] == "SUCCESS"
    assert server.most_at_once(others) == 1


def test_cancelling_a_holder_or_a_waiter_leaks_no_slot(server):
    holder = server.submit(single(HOLD))
    server.waiting(holder, "callback")
    waiter, last = server.submit(single(priority=9)), server.submit(single())
    for job in (waiter, last):
        server.waiting(job, "concurrency")
    server.finish(server.cancel(waiter))
    assert server.journal(last) == []
    server.cancel(holder)
    assert server.finish(last)["status"] == "SUCCESS"
    assert server.journal(waiter) == []


def test_a_task_in_backoff_holds_no_slot(sqlite):
    resting = sqlite.submit(single({"later": 1000}))
    sqlite.waiting(resting, "backoff")
    assert sqlite.run(single())["status"] == "SUCCESS"
    sqlite.cancel(resting)


def test_items_that_wait_on_a_limit_count_towards_batch_concurrency(sqlite):
    job = sqlite.submit(single(items=[HOLD] * 5, batch_concurrency=3))
    for reason, count in (("callback", 1), ("concurrency", 2), ("batch", 2)):
        sqlite.waiting(job, reason, count)
    sqlite.finish(sqlite.cancel(job))


def test_raising_lowering_and_clearing_a_limit_reach_tasks_that_wait(server, tunable):
    server.configure(tunable, max_concurrency=1)
    job = server.submit({"type": tunable, "items": [HOLD] * 5})
    server.waiting(job, "concurrency", 4)
    server.configure(tunable, max_concurrency=2)
    first, second = server.waiting(job, "callback", 2)

    server.configure(tunable, max_concurrency=1)
    server.resolve(first)
    until(lambda: server.job(job)["counts"]["succeeded"] == 1)
    server.waiting(job, "concurrency", 3)
    server.resolve(second)
    server.waiting(job, "callback", 1)
    server.waiting(job, "concurrency", 2)

    server.configure(tunable, max_concurrency=None)
    for task in server.waiting(job, "callback", 3):
        server.resolve(task)
    assert server.finish(job)["status"] == "SUCCESS"


def test_tasks_of_one_type_and_key_take_turns_across_jobs(server):
    key = unique()
    [holder] = server.waiting(server.submit(probe(HOLD, concurrency_key=key)), "callback")
    batch = server.submit(
        probe(items=[{"tenant": key}, {"tenant": unique()}], concurrency_key_from="/tenant")
    )
    assert server.run({"type": "echo", "concurrency_key": key})["status"] == "SUCCESS"
    assert server.waiting(batch, "key")[0]["index"] == 0
    assert [entry["index"] for entry in server.noted(batch)] == [1]
    server.resolve(holder)
    assert server.finish(batch)["status"] == "SUCCESS"


def test_raising_key_concurrency_reaches_tasks_that_wait(server, tunable):
    job = server.submit({"type": tunable, "items": [HOLD] * 3, "concurrency_key": unique()})
    server.waiting(job, "key", 2)
    server.configure(tunable, key_concurrency=2)
    server.waiting(job, "callback", 2)
    server.waiting(job, "key", 1)
    server.finish(server.cancel(job))


def test_2000_tasks_blocked_on_one_key_do_not_delay_another(sqlite):
    blocked = sqlite.submit(
        probe(items=[HOLD] * 2001, concurrency_key=unique(), batch_concurrency=10_000)
    )
    sqlite.noted(blocked)
    assert sqlite.run(probe(concurrency_key=unique()))["status"] == "SUCCESS"
    assert len(sqlite.journal(blocked)) == 1
    assert sqlite.finish(sqlite.cancel(blocked))["counts"] == counts(cancelled=2001)


def test_tasks_under_both_limits_keep_to_both_and_all_end(server, tunable):
    server.configure(tunable, max_concurrency=2)
    items = [BRIEF] * server.size(8, on_moto=2)
    jobs = [
        server.submit({"type": tunable, "items": items, "concurrency_key": unique()})
        for _ in range(3)
    ]
    assert [server.finish(job)["status"] for job in jobs] == ["SUCCESS"] * 3
    assert [server.most_at_once(job) for job in jobs] == [1, 1, 1]
    assert server.most_at_once(*jobs) <= 2


def test_a_task_that_waits_for_its_key_holds_no_slot_of_its_type(server, tunable):
    key = unique()
    server.configure(tunable, max_concurrency=2)
    blocked = server.submit({"type": tunable, "items": [HOLD] * 3, "concurrency_key": key})
    server.waiting(blocked, "key", 2)
    assert server.run({"type": tunable})["status"] == "SUCCESS"
    server.finish(server.cancel(blocked))


def test_a_rate_spaces_dispatches_and_retries_count(server, tunable):
    server.configure(tunable, rate_per_second=2.5)
    submitted_at = server.now()
    job = server.run({"type": tunable, "items": [{"attempts": [{"raise": "once"}]}] * 3})
    starts = [entry["at"] - submitted_at for entry in server.journal(job)]
    assert len(starts) == 6
    # Load can delay one start and so shorten the next gap, but cannot bring any start forward.
    assert all(at >= turn / 2.5 for turn, at in enumerate(sorted(starts)))


def test_a_task_waits_for_a_slow_rate_until_it_is_cleared(server, tunable):
    server.configure(tunable, rate_per_second=0.001)
    job = server.submit({"type": tunable, "items": [{}] * 3})
    # The first waits too, if this type had a dispatch in the last 1,000 seconds.
    until(lambda: [task["waiting_for"] for task in server.tasks(job)].count("rate") >= 2)
    server.configure(tunable, rate_per_second=None)
    assert server.finish(job)["status"] == "SUCCESS"


def test_pausing_lets_running_attempts_finish_and_drops_nothing(server, tunable):
    gate = unique()
    running = server.submit({"type": tunable, "input": {"gate": gate}})
    server.noted(running)
    assert server.configure(tunable, paused=True)["paused"] is True
    job = server.submit({"type": tunable, "items": [{}] * 3, "max_attempts": 1})
    server.open_gate(gate)
    assert server.finish(running)["status"] == "SUCCESS"
    assert server.run(probe())["status"] == "SUCCESS"
    server.waiting(job, "paused", 3)
    assert server.journal(job) == []
    server.configure(tunable, paused=False)
    assert server.finish(job)["status"] == "SUCCESS"
    assert [task["attempt"] for task in server.tasks(job)] == [1, 1, 1]


def test_a_task_that_waits_for_a_worker_waits_for_start_and_spends_nothing(sqlite):
    gate = unique()
    busy = sqlite.submit(probe(items=[{"gate": gate}] * WORKERS))
    sqlite.noted(busy, count=WORKERS)
    job = sqlite.submit(probe(max_attempts=1))
    until(lambda: sqlite.task(job)["status"] == "PROGRESS")
    sqlite.waiting(job, "start")
    sqlite.open_gate(gate)
    assert sqlite.finish(job)["status"] == "SUCCESS"
