"""Races that only one seed in tens of thousands finds, each set up by hand."""

import copy

import pytest

from functions.gateway import callbacks
from functions.gateway import schedules as deleting
from functions.generator import jobs as submitting
from taskmill.engine.groups import sweep
from taskmill.engine.undo import undo_jobs
from taskmill.engine.work import wake
from taskmill.model.base import Status
from taskmill.model.jobs import JobRow
from taskmill.model.runs import TaskRun
from taskmill.problems import Conflict
from taskmill.sdk.handler import Handler
from taskmill.store import records
from tests.simulator import clients, endings, observe, seeds, sizes
from tests.simulator.early_workload import ENDLESS, play, work
from tests.simulator.faults import Faults
from tests.simulator.saga_workload import Sagas
from tests.simulator.world import World

FREE = {"type": "work", "max_attempts": 1}


def tops(world):
    return [it for it in world.checks.jobs.values() if not (it.parent_task or it.undoes)]


def undos(world):
    checks = world.checks
    return [it.step for _, it in checks.claims if checks.is_undo(it.id)]


def cancel_during_the_insert_of_a_round(world, monkeypatch, seconds):
    """The round's row takes so long to arrive, and that of the job's undo job five seconds."""
    insert, is_first = world.table.insert, iter([True])

    def slowly(row):
        match observe.row(row):
            case observe.Task(index=0) if next(is_first, False):
                clients.cancel(world, tops(world)[-1].id)
                world.sleep(seconds)
            case observe.Job(undoes=ref) if ref and ref == tops(world)[-1].ref:
                world.sleep(5)
        return insert(row)

    monkeypatch.setattr(world.table, "insert", slowly)


@pytest.mark.parametrize("is_retry", [False, True])
@pytest.mark.parametrize("seconds", [2, 8, 20], ids=["before the undo", "during", "after"])
def test_a_round_that_its_loop_never_saw_undoes_nothing(world, monkeypatch, is_retry, seconds):
    steps = {
        "charge": FREE | {"undo": FREE | {"input": {"seconds": 5}}},
        "ship": FREE | {"after": ["charge"], "delay_seconds": 10},
    }
    loop = {"steps": steps, "repeat": {"until": {"path": "/ship", "exists": True}}}
    clients.submit(world, {"steps": {"orders": loop}})
    if is_retry:
        world.run(5)
        clients.cancel(world, tops(world)[0].id, undo=False)
        world.run(60)
        clients.retry(world, tops(world)[0].id)
    cancel_during_the_insert_of_a_round(world, monkeypatch, seconds)
    world.run(300)
    assert undos(world) == ["charge"] * is_retry
    clients.retry(world, tops(world)[-1].id)
    world.run()
    endings.check(world)
    assert tops(world)[-1].status is Status.SUCCESS


@pytest.mark.parametrize(("name", "calls"), [("s5", 2), ("s0", 1)], ids=["reads", "does not read"])
def test_a_retry_calls_a_spawner_again_only_if_what_it_read_has_changed(world, name, calls):
    acts = iter(["permanent"])
    world.troupe.improvise = lambda: (next(acts, "ok"), 0, {})
    world.troupe.spawns[name] = dict(FREE)
    spawner = FREE | {"after": ["first"], "when": "always", "items": [{}]}
    clients.submit(world, {"steps": {"first": FREE, name: spawner}})
    world.run(60)
    clients.retry(world, tops(world)[0].id)
    world.run()
    endings.check(world)
    assert [it.step for _, it in world.checks.claims].count(name) == calls


@pytest.mark.parametrize("acts", [("ok", "permanent"), ("permanent", "ok")], ids=" then ".join)
def test_a_service_answers_both_deliveries_to_a_plain_lambda_alike(new_world, acts):
    world, drawn = new_world(Faults(repeated=1)), iter(acts)
    world.register("plain", "plain")
    # A refusal is reported first, as a success takes a while.
    world.troupe.improvise = lambda: (act := next(drawn, "ok"), 5 * (act == "ok"), {})
    charge = {"type": "plain", "max_attempts": 1, "undo": FREE}
    ship = FREE | {"after": ["charge"], "input": {"acts": ["permanent"]}}
    clients.submit(world, {"steps": {"charge": charge, "ship": ship}})
    world.run()
    endings.check(world)
    assert next(drawn, None) is None
    assert undos(world) == ["charge"] * (acts[0] == "ok")


def test_a_round_with_a_bad_reference_may_fail_before_its_wait_is_over():
    class BadRound(Sagas):
        def _job(self):
            until = {"path": "/nothing", "exists": True}
            repeat = {"until": until, "every_seconds": 30, "input_from": {"/n": {"path": "/none"}}}
            return {"type": "free", "input": {"acts": []}, "repeat": repeat}

    outcome = seeds.run(8, BadRound)
    assert outcome.violation is None
    assert "invalid_input" in {it.code for it in outcome.world.checks.jobs.values()}


def test_an_undo_that_keeps_the_key_of_a_failed_one_keeps_its_callback_url(world, monkeypatch):
    given, refused = [], FREE | {"input": {"acts": ["permanent"]}}

    def shown(task_id, key, token):
        if world.checks.is_undo(task_id):
            given.append((key, token))

    monkeypatch.setattr(world.checks.callbacks, "shown", shown)
    steps = {"charge": FREE | {"undo": refused}, "ship": refused | {"after": ["charge"]}}
    clients.submit(world, {"steps": steps}, lambda id: clients.retry(world, id, undo=False))
    world.run()
    endings.check(world)
    first, second = given
    assert first == second


ORDER = {"steps": {"charge": FREE | {"undo": FREE}}, "after": ["first"]}
SLOW = FREE | {"input": {"seconds": 10}}


def retry_and_cancel(world, after, *rerun_from, undo=True):
    def accepted(id):
        world.at(after, lambda: clients.cancel(world, id, undo=undo))

    clients.retry(world, tops(world)[-1].id, accepted, rerun_from=rerun_from)
    world.run(300)


def test_a_child_that_stood_and_was_kept_is_not_undone_by_a_rerun_that_never_reaches_it(world):
    clients.submit(world, {"steps": {"first": SLOW, "order": ORDER, "other": SLOW}})
    world.run(300)
    retry_and_cancel(world, 5, "other")
    retry_and_cancel(world, 5, "first")
    endings.check(world)
    assert undos(world) == []


def test_a_child_that_replaced_one_that_stood_is_undone_by_a_retry_that_keeps_it(world):
    last = SLOW | {"after": ["order"]}
    clients.submit(world, {"steps": {"first": FREE, "order": ORDER, "last": last}})
    world.run(300)
    retry_and_cancel(world, 5, "order", undo=False)
    retry_and_cancel(world, 5)
    endings.check(world)
    assert undos(world) == ["charge"]


def test_work_whose_undo_failed_has_not_stood_although_its_job_succeeded(world):
    # The charge and its undo, and then the undo that the first retry repeats.
    acts = iter(["raise", "permanent", "permanent"])
    world.troupe.improvise = lambda: (next(acts, "ok"), 0, {})
    steps = {"charge": FREE | {"undo": FREE}, "ship": FREE | {"after": ["charge"]}}
    orders = {"steps": steps, "items": [{}], "tolerated_failures": 1}
    clients.submit(world, {"steps": {"orders": orders}})
    for _ in range(2):
        world.run(300)
        clients.retry(world, tops(world)[-1].id, rerun_from=["orders"])
    world.run()
    endings.check(world)
    assert undos(world) == ["charge"] * 3
    assert [it.status for it in tops(world)] == [Status.SUCCESS] * 3


def test_work_whose_undo_was_waived_stands_once_a_retry_has_succeeded(world):
    # The charge, and the shipping in each of the two retries.
    acts = iter(["ok", "ok", "permanent"])
    world.troupe.improvise = lambda: (next(acts, "ok"), 0, {})
    ship = FREE | {"after": ["charge"], "delay_seconds": 30}
    clients.submit(world, {"steps": {"charge": FREE | {"undo": FREE}, "ship": ship}})
    for request in (
        lambda: clients.configure(world, "work", {"paused": True}),
        lambda: clients.cancel(world, tops(world)[0].id),
        lambda: clients.cancel(world, tops(world)[0].id, undo=False),
        lambda: clients.configure(world, "work", {"paused": False}),
        lambda: clients.retry(world, tops(world)[0].id, undo=False),
    ):
        world.run(10)
        request()
    world.run(300)
    clients.retry(world, tops(world)[-1].id, rerun_from=["ship"])
    world.run()
    endings.check(world)
    assert [it.status for it in tops(world)] == [Status.CANCELLED, Status.SUCCESS, Status.FAILURE]
    assert undos(world) == []


def test_an_answer_is_taken_although_its_write_is_overwritten_before_the_reply(world, monkeypatch):
    """The table's reply is lost, so the gateway sends its write again, and that one fails."""
    swap, replies, tokens = world.table.swap, [], []

    def twice(row, seen):
        is_written = swap(row, seen)
        if world.loop.process.function.name != "api":
            return is_written
        wake.about(world.stack, records.from_row(row))
        world.sleep(5)
        return swap(row, seen)

    def answer(stack):
        return callbacks.answer(stack, *callbacks.by_token(stack, tokens[0]), {"result": 1})

    def defer(task):
        tokens.append(task.callback_url.rpartition("/")[2])
        return task.defer(1000)

    world.judge_by(lambda *_: None)
    world.deploy(Handler("asks", defer, {}))
    world.request(lambda stack: submitting.create(stack, {"type": "asks"}, None))
    world.run(10)
    monkeypatch.setattr(world.table, "swap", twice)
    world.request(answer, replies.append)
    world.run(60)
    world.request(answer, replies.append)
    world.run(60)
    assert [type(it) for it in replies] == [TaskRun, Conflict]
    assert replies[0].status is Status.SUCCESS


@pytest.mark.parametrize("many", [{"items": [{}]}, {"repeat": ENDLESS}], ids=["batch", "loop"])
def test_a_cancel_after_a_call_off_ends_clean_up_as_cancelled(many):
    inner = {"slow": work(seconds=60), "tidy": work(after=["slow"], when="always")}
    steps = {"bad": work("refuse", 5), "each": {"steps": inner, **many}}
    with World() as world:
        judge = play(world, {"fail_fast": True, "steps": steps}, {}, cancel_at=20)
    assert [it.code for it in judge.tasks.values() if it.step == "tidy"] == ["cancelled"]


SLOW_EVERY_MINUTE = {"cron": "* * * * *", "job": FREE | {"input": {"seconds": 200}}}


def delete_and_save_again(world, seconds):
    """The new schedule is asked for a run at once, which the judge allows only after the old."""
    clients.delete_schedule(world, "timed")
    world.run(seconds)
    clients.schedule(world, "timed", copy.deepcopy(SLOW_EVERY_MINUTE) | {"paused": True})
    world.run(1)
    clients.run_now(world, "timed", "key")
    world.run(600)
    assert [it.status.final for it in tops(world)] == [True, True]


def test_a_job_that_starts_during_its_schedules_delete_keeps_a_new_schedule_out(world, monkeypatch):
    remove = deleting.remove

    def slowly(stack, schedule):
        while not world.checks.claims:
            world.sleep(1)
        remove(stack, schedule)

    monkeypatch.setattr(deleting, "remove", slowly)
    clients.schedule(world, "timed", copy.deepcopy(SLOW_EVERY_MINUTE))
    world.run(0.5)
    delete_and_save_again(world, 70)


def test_a_job_that_its_deleted_schedule_had_just_named_does_not_start(new_world, monkeypatch):
    # With no tick there is one timer, so no second scheduler puts the job in the lock's line.
    world, write = new_world(Faults(ticks=False)), records.write

    def slowly(stack, record):
        if isinstance(record, JobRow) and [it.state for it in record.tickets] == ["alone"]:
            world.sleep(10)
        return write(stack, record)

    monkeypatch.setattr(records, "write", slowly)
    clients.schedule(world, "timed", copy.deepcopy(SLOW_EVERY_MINUTE))
    while not tops(world):
        world.run(1)
    world.run(1)
    delete_and_save_again(world, 1)


@pytest.mark.parametrize("gate", [{}, {"if": {"of": "input", "path": "/no", "exists": True}}])
def test_a_kept_batch_that_a_stop_ends_starts_nothing_after_it(world, monkeypatch, gate):
    """The step after it is on a page that another scheduler sweeps later."""
    sweep_page, refuses = sweep._sweep_page, {"input": {"acts": ["permanent"]}}

    def slowly(group, row, number, error):
        world.sleep(5 * bool(number))
        sweep_page(group, row, number, error)

    monkeypatch.setattr(sweep, "_sweep_page", slowly)
    world.patch(*sizes.SMALL)
    steps = {"batch": FREE | {"items": [{}]} | gate, "charge": FREE | {"undo": FREE | refuses}}
    steps |= {f"other{n}": dict(FREE) for n in range(2)}
    clients.submit(world, {"steps": steps | {"ship": FREE | refuses | {"after": ["batch"]}}})
    world.run(300)
    world.troupe.improvise = lambda: ("permanent", 0, {})
    clients.retry(world, tops(world)[0].id)
    world.run()
    retry = tops(world)[1]
    assert retry.code == "undo_failed"
    assert not [it.step for _, it in world.checks.claims if it.job_ref == retry.ref]


def test_a_scheduler_that_stalls_past_the_next_retry_repeats_no_undo(world, monkeypatch):
    of_child, is_first, resumed = undo_jobs.of_child, iter([True]), []

    def slowly(agenda, task, undone):
        if next(is_first, False):
            while len(tops(world)) < 3 or not tops(world)[2].status.final:
                world.sleep(1)
            resumed.append(task)
        return of_child(agenda, task, undone)

    refuses = {"input": {"acts": ["permanent"]}}
    steps = {"charge": FREE | {"undo": FREE | refuses}, "ship": FREE | refuses}
    world.troupe.improvise = lambda: ("ok", 0, {})
    clients.submit(world, {"steps": {"order": {"steps": steps}}})
    world.run(60)
    monkeypatch.setattr(undo_jobs, "of_child", slowly)
    world.troupe.improvise = lambda: ("permanent", 0, {})
    for count in (1, 2):
        clients.retry(world, tops(world)[-1].id)
        while len(tops(world)) == count or not tops(world)[-1].status.final:
            world.run(1)
    world.run()
    assert resumed
    assert undos(world) == ["charge"] * 3
