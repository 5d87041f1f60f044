"""With ten times the items and a value ten times as large, the work is ten times as much."""

import copy
import gc
import heapq
import operator
import pickle
from unittest import mock

import pytest

from benchmarks.features import traffic
from taskmill import PermanentError, bulk_handler, handler
from taskmill.engine.plans import submit
from taskmill.model.runs import TaskId
from taskmill.sdk import task as sdk
from taskmill.sdk.lending import Loan
from taskmill.store import items, upgrade
from taskmill.testing import run_job
from taskmill.testing.sandbox import Sandbox
from taskmill.values import jsontext
from tests.bounded.support import ended, retry, tasks
from tests.support.aws_account import Account


def deploy(account, code):
    account.register(handler("work")(code))
    account.tick()


def over(value, size):
    each = {"type": "work", "items": list(range(size)), "after": ["table"]}
    each |= {"chunk_size": 10, "batch_concurrency": 1}
    return {"steps": {"table": {"type": "echo", "input": value}, "each": each}}


def test_the_chunks_of_a_process_read_and_parse_a_parents_result_once(account):
    deploy(account, lambda task: task.results["table"][str(task.input)]["n"])
    table = {str(it): {"n": it, "text": "x" * 300} for it in range(60)}
    text = jsontext.dump(table)
    job = account.submit(over(table, 60))
    with mock.patch.object(jsontext, "read", wraps=jsontext.read) as read:
        assert ended(account, job)["status"] == "SUCCESS"
    assert [it["result"] for it in tasks(account, job, "each")] == list(range(60))
    # One is echo's own, and the chunks have two processes at most.
    assert sum(it.args[0] == text for it in read.call_args_list) <= 3


def test_an_item_does_not_see_what_another_did_to_a_parents_result(account):
    def work(task):
        rows = task.results["table"]["rows"]
        return rows.pop() if task.input % 7 == 3 else rows[-1]

    deploy(account, work)
    ended(account, job := account.submit(over({"rows": list(range(5000))}, 20)))
    assert [it["result"] for it in tasks(account, job, "each")] == [4999] * 20


def take_out(task):
    return task.results["table"]["rows"][task.input % 2].pop("n")


@bulk_handler("work")
def take_out_of_all(tasks):
    held = [it.results["table"]["rows"][it.input % 2] for it in tasks]
    return [it.pop("n") for it in held]


@pytest.mark.parametrize("work", [take_out, take_out_of_all])
def test_items_that_change_a_result_do_not_each_parse_it(work):
    table = {"rows": [{"n": it} for it in range(1000)]}
    with mock.patch.object(jsontext, "read", wraps=jsontext.read) as read:
        job = run_job(over(table, 60), {"work": work})
    assert job.results["each"] == [0, 1] * 30
    assert sum(it.args[0] == jsontext.dump(table) for it in read.call_args_list) <= 3


def test_items_do_not_each_build_the_errors_of_a_batch():
    def refuse(task):
        raise PermanentError(f"No {task.input}.")

    document = over(None, 100)
    document["steps"]["table"] = {"type": "refuse", "items": [*range(100)], "chunk_size": 100}
    document["steps"]["table"]["optional"] = True
    work = {"refuse": refuse, "work": lambda it: it.item_errors["table"][7].pop("message")}
    with mock.patch.object(sdk, "asdict", wraps=sdk.asdict) as built:
        assert run_job(document, work).results["each"] == ["No 7."] * 100
    assert built.call_count <= 200


TEXT = b'{"a":[3,2,1,{"c":[2,1.50]}]}'
CHANGES = [
    lambda it: it.update(b=1),
    lambda it: it["a"][3].clear(),
    lambda it: it["a"].__setitem__(0, 3.0),
    lambda it: heapq.heapify(it["a"][3]["c"]),
    lambda it: heapq.heappush(it.get("a")[2:][1].get("c"), 0),
    lambda it: [heapq.heappop(inner) for inner in {**[*it["a"]][3]}.values()],
    lambda it: it.get("a").pop()["c"].append(1),
    lambda it: it.setdefault("a")[2:][1].clear(),
    lambda it: [*{**it}["a"]][3].clear(),
    lambda it: next(reversed(dict(it)["a"])).clear(),
    lambda it: next(iter(it.values())).copy()[3].clear(),
    lambda it: ([1] + it.popitem()[1])[4].clear(),
    lambda it: operator.iadd(it["a"], it["a"][3]["c"]),
    lambda it: it.update(b=(own := [0]), c=len(operator.iadd(own, it["a"]))),
    lambda it: copy.copy(it)["a"].clear(),
    lambda it: (({} | it)["a"] * 2)[3].clear(),
]


@pytest.mark.parametrize("is_alone", [True, False])
@pytest.mark.parametrize("change", CHANGES)
def test_no_change_to_a_loan_reaches_another_item(change, is_alone):
    loan, plain = Loan(lambda: jsontext.read(TEXT)), jsontext.read(TEXT)
    other, value = loan.take(is_alone=is_alone), loan.take(is_alone=is_alone)
    assert (value is other) == is_alone
    change(value), change(plain)
    assert (value, type(pickle.loads(pickle.dumps(value)))) == (plain, dict)
    assert is_alone or jsontext.dump(other) == TEXT
    assert jsontext.dump(loan.take(is_alone=is_alone)) == TEXT


def test_a_loan_checks_only_the_lists_that_an_item_reached():
    loan = Loan(lambda: {str(it): {"tags": [it]} for it in range(1000)})
    kind = type(loan.take(is_alone=True)["0"]["tags"])
    with mock.patch.object(kind, "__ne__", return_value=False) as compare:
        found = [loan.take(is_alone=True)[str(it)]["tags"][0] for it in range(1000)]
    assert (found, compare.call_count) == ([*range(1000)], 1000)


def graphs(size, text):
    steps = {
        "whole": {"type": "work"},
        "part": {"type": "echo", "input_from": {"": {"expr": "$input.n"}}},
        "deeper": {"steps": {"whole": {"type": "work"}}},
    }
    return {"steps": {"each": {"steps": steps, "items": numbered(size), "input": {"text": text}}}}


def numbered(size):
    return [{"n": it} for it in range(size)]


def test_a_batch_of_graphs_stores_its_shared_input_once():
    def stored(size):
        seen, text = [], "x" * 5000 * size
        with Account(ticks=True) as account:
            deploy(account, lambda task: seen.append(task.input))
            assert ended(account, account.submit(graphs(size, text)))["status"] == "SUCCESS"
            assert sorted(seen, key=lambda it: it["n"])[::2] == [
                it | {"text": text} for it in numbered(size)
            ]
            return sum(map(len, account.bucket.objects.values()))

    assert stored(10) <= 10 * stored(1)


def test_a_scheduler_fetches_a_shared_input_once_for_all_children():
    part = {"type": "echo", "input_from": {"": {"of": "input", "path": "/n"}}}
    each = {"steps": {"part": part}, "items": numbered(20), "input": {"text": "x" * 50_000}}
    with traffic.counted() as counts:
        assert run_job({"steps": {"each": each}}).status == "SUCCESS"
    assert counts["read"] < 10 * 50_000


def test_a_retried_child_reads_the_shared_input_from_its_own_tree(account):
    seen, text = [], "x" * 5000

    def work(task):
        seen.append((task.idempotency_key, task.input))
        if len(seen) <= 2:
            raise PermanentError("not yet")

    deploy(account, work)
    ended(account, old := account.submit(graphs(1, text)))
    new = retry(account, old)
    assert ended(account, new)["status"] == "SUCCESS"
    assert dict(seen[:2]) == dict(seen[2:])
    for name in [it for it in account.bucket.objects if old in it]:
        del account.bucket.objects[name]
    [item] = tasks(account, new)
    shown = account.get(f"/v1/tasks/{tasks(account, item['child_id'], 'whole')[0]['id']}")
    assert shown["input"] == seen[0][1] == {"text": text, "n": 0}


WORK = {"Type": "Task", "Resource": "arn:aws:lambda:us-east-1:123456789012:function:work"}
IN_MACHINE = {
    "machine": {"StartAt": "Work", "States": {"Work": WORK | {"End": True}}},
    "bind": {"states": {"Work": "work"}},
}
IN_LOOP = {"steps": {"loop": {"type": "work", "repeat": {"until": {"path": "", "equals": 1}}}}}


@pytest.mark.parametrize("child", [IN_LOOP, IN_MACHINE])
def test_loops_and_machines_keep_no_copy_of_a_shared_input_and_keep_their_keys(account, child):
    seen, text = [], "x" * 50_000

    def work(task):
        seen.append((task.idempotency_key, task.input))
        if len(seen) <= 10:
            raise PermanentError("not yet")
        return 1

    deploy(account, work)
    each = child | {"items": numbered(10), "input": {"text": text}}
    ended(account, old := account.submit({"steps": {"each": each}}))
    if child is IN_LOOP:
        assert sum(map(len, account.bucket.objects.values())) < 2 * len(text)
    assert ended(account, retry(account, old))["status"] == "SUCCESS"
    assert dict(seen[:10]) == dict(seen[10:])
    assert sorted(it["n"] for it in dict(seen).values() if it["text"] == text) == [*range(10)]


def test_machines_store_a_shared_input_once_and_can_give_it_back(account):
    deploy(account, lambda task: task.input["n"])
    batch = {"items": numbered(10), "input": {"text": (text := "x" * 50_000)}}
    assert ended(account, account.submit(IN_MACHINE | batch))["status"] == "SUCCESS"
    assert sum(map(len, account.bucket.objects.values())) < 2 * len(text)
    same = {"StartAt": "End", "States": {"End": {"Type": "Succeed"}}}
    ended(account, job := account.submit({"machine": same} | batch))
    assert [account.get(f"/v1/tasks/{it['id']}")["result"] for it in tasks(account, job)] == [
        it | {"text": text} for it in numbered(10)
    ]


def test_the_collector_need_not_search_the_items_that_a_reader_holds():
    job = run_job({"type": "echo", "items": [*range(2000)], "chunk_size": 1000})
    stack, task = Sandbox.of(job).stack, next(iter(job.tasks()))
    batch = items.read_group(stack, TaskId.parse(task.id))
    gc.collect()
    before = len(gc.get_objects())
    held = list(items.pages(stack, batch))
    assert len(gc.get_objects()) - before < 1.5 * sum(map(len, held))


def test_each_planned_step_is_decoded_once():
    decoded, real = [], upgrade.plan

    def plan(*arguments):
        decoded.extend(found := real(*arguments))
        return found

    steps = {f"s{it}": {"type": "echo"} for it in range(45)}
    with mock.patch.object(submit, "STEPS_PER_PART", 10), mock.patch.object(upgrade, "plan", plan):
        assert run_job({"steps": steps}).counts.succeeded == 45
    assert sorted(it.ordinal for it in decoded) == [*range(45)]
