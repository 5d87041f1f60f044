"""A job for each feature, by its size."""

import csv
import gzip
import io
import json
from collections.abc import Callable
from typing import Any, NamedTuple

BUCKET = "features"
ECHO = {"type": "echo"}
PICKY = {"type": "picky"}
SIZE = {"type": "size"}
FAILING = ECHO | {"input_from": {"": {"expr": "$error('so that the job fails')"}}}
WORKFLOWS = {
    "tidy": {"steps": {"first": ECHO, "second": ECHO | {"input_from": {"": "first"}}}},
}


class Feature(NamedTuple):
    job: Callable[[int], dict[str, Any]]
    size: int
    status: str = "SUCCESS"


def order(n: int) -> dict[str, Any]:
    lines = [{"sku": f"S-{n * it % 97}", "price": it + 0.25} for it in range(n % 4 + 1)]
    return {"id": n, "customer": f"Zoë {n % 13}", "total": n * 7 % 1000, "lines": lines}


def orders(size: int) -> list[dict[str, Any]]:
    return [order(n) for n in range(size)]


def objects(size: int) -> dict[str, bytes]:
    """What the bucket must hold for the jobs of this size."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [("id", "customer", "total"), *((n, f"Zoë {n}", n / 4) for n in range(size))]
    )
    table = text.getvalue().encode()
    return {
        f"{size}.csv": table,
        f"{size}.csv.gz": gzip.compress(table),
        f"{size}.json": json.dumps(orders(size)).encode(),
    }


def chain(size: int, link: Callable[[str], dict[str, Any]], **more: Any) -> dict[str, Any]:
    steps = {f"s{n}": ECHO | link(f"s{n - 1}") for n in range(1, size)}
    return {"steps": {"s0": ECHO | {"input": order(3)}} | steps | more}


def after_list(size: int, **step: Any) -> dict[str, Any]:
    return {"steps": {"list": ECHO | {"input": orders(size)}, "each": ECHO | step}}


def joined(size: int) -> dict[str, Any]:
    steps = {f"s{n}": ECHO | {"input": order(n)} for n in range(size)}
    total = {"expr": "$sum([" + ",".join(f"$steps.{it}.total" for it in steps) + "])"}
    return {"steps": steps | {"sum": ECHO | {"input_from": {"": total}}}}


def looking_up(size: int, type: str) -> dict[str, Any]:
    """Each process parses the list once, so both sizes get the same number of lanes."""
    return after_list(size, type=type, items=list(range(size)), after=["list"], batch_concurrency=2)


def with_failures(size: int) -> dict[str, Any]:
    job = looking_up(size, "excuse")
    job["steps"]["list"] = PICKY | {"items": orders(size), "chunk_size": 100, "optional": True}
    return job


def sharing(size: int, **step: Any) -> dict[str, Any]:
    """A batch whose items all get one text, which grows with their number."""
    each = {"items": [{"n": n} for n in range(size)], "input": {"text": "terms " * 40 * size}}
    return {"steps": {"each": each | step}}


def from_s3(name: str) -> dict[str, Any]:
    return {
        "type": "typed",
        "items_s3": f"s3://{BUCKET}/{name}",
        "results_s3": f"s3://{BUCKET}/results/",
    }


def parallel(size: int) -> dict[str, Any]:
    states = ({f"B{n}": {"Type": "Pass", "InputPath": "$.id", "End": True}} for n in range(size))
    branches = [{"StartAt": min(it), "States": it} for it in states]
    return machine({"All": {"Type": "Parallel", "Branches": branches, "End": True}}, order(3))


def long_machine(size: int) -> dict[str, Any]:
    states = {f"S{n}": TASK | {"Next": f"S{n + 1}"} for n in range(size)}
    job = machine(states | {f"S{size}": {"Type": "Succeed"}}, order(3))
    return job | {"bind": {"functions": {"work": "echo"}}}


def machine(states: dict[str, Any], input: Any, **more: Any) -> dict[str, Any]:
    definition = {"StartAt": next(iter(states)), "States": states, **more}
    tasks = {"Work": "echo"} if "'Work'" in repr(states) else {}
    return {"machine": definition, "input": input, "bind": {"states": tasks}}


def counting(size: int, body: dict[str, Any]) -> dict[str, Any]:
    add = {"Type": "Pass", "Parameters": {"n.$": "States.MathAdd($.n, 1)"}, "Next": "More"}
    again = {"Variable": "$.n", "NumericLessThan": size, "Next": next(iter(body), "Add")}
    more = {"Type": "Choice", "Choices": [again], "Default": "Done"}
    return machine(body | {"Add": add, "More": more, "Done": {"Type": "Succeed"}}, {"n": 0})


def mapped(size: int, state: dict[str, Any], mode: str = "INLINE", **fields: Any) -> dict[str, Any]:
    processor = {"StartAt": "Work" if "Resource" in state else "Keep"}
    processor["States"] = {processor["StartAt"]: state | {"End": True}}
    if mode != "INLINE":
        processor["ProcessorConfig"] = {"Mode": mode, "ExecutionType": "STANDARD"}
    each = {"Type": "Map", "ItemProcessor": processor, "End": True}
    language = {"QueryLanguage": "JSONata"} if "Items" in fields else {}
    return machine({"Each": each | fields}, {"orders": orders(size), "day": 1}, **language)


TASK = {"Type": "Task", "Resource": "arn:aws:lambda:us-east-1:123456789012:function:work"}
SELECTED = {"ItemsPath": "$.orders", "ItemSelector": {"it.$": "$$.Map.Item.Value", "d.$": "$.day"}}

ONCE = {"until": {"path": "", "gt": 0}}
KEEP_N = {"StartAt": "Keep", "States": {"Keep": {"Type": "Pass", "InputPath": "$.n", "End": True}}}

FEATURES = {
    "steps side by side": Feature(
        lambda n: chain(
            n,
            lambda _: {"after": ["s0"]},
            last={"type": "gather", "after": [f"s{it}" for it in range(n)]},
        ),
        30,
    ),
    "one large value": Feature(
        lambda n: after_list(
            n, input_from={"/all": "list", "/one": {"step": "list", "path": "/1"}}
        ),
        1000,
    ),
    "steps that each read a part": Feature(
        lambda n: {
            "input": orders(n),
            "steps": {
                f"s{it}": ECHO | {"input_from": {"": {"of": "input", "path": f"/{it}"}}}
                for it in range(n)
            },
        },
        30,
    ),
    "any over one value": Feature(
        lambda n: after_list(
            n,
            **{"if": {"any": [{"step": "list", "path": f"/{it}/id", "lt": 0} for it in range(n)]}},
        ),
        90,
    ),
    "skipped chain": Feature(
        lambda n: chain(n, lambda it: {"after": [it]}, s0=FAILING), 30, "FAILURE"
    ),
    "fail_fast in a graph": Feature(
        lambda n: chain(n, lambda _: {"delay_seconds": 600}, s0=FAILING) | {"fail_fast": True},
        30,
        "FAILURE",
    ),
    "fail_fast in a batch": Feature(
        lambda n: PICKY | {"items": orders(n), "fail_fast": True, "tolerated_failures": "10%"},
        30,
        "FAILURE",
    ),
    "items that fail": Feature(lambda n: PICKY | {"items": orders(n)}, 30, "FAILURE"),
    "chunks that fail": Feature(
        lambda n: PICKY | {"items": orders(n), "chunk_size": 100}, 200, "FAILURE"
    ),
    "chunks that read a result": Feature(lambda n: looking_up(n, "look-up"), 300),
    "chunks that read it in bulk": Feature(lambda n: looking_up(n, "look-up-all"), 300),
    "chunks that change a result": Feature(lambda n: looking_up(n, "take-out"), 300),
    "chunks that read errors": Feature(with_failures, 200),
    "concurrency limit": Feature(lambda n: {"type": "limited", "items": orders(n)}, 30),
    "rate limit": Feature(lambda n: {"type": "paced", "items": orders(n)}, 30),
    "polls of one task": Feature(lambda n: {"type": "poll", "input": n}, 20),
    "items that poll": Feature(lambda n: {"type": "poll", "items": [1] * n}, 20),
    "spawned batch": Feature(lambda n: {"type": "spawn", "input": ECHO | {"items": orders(n)}}, 30),
    "items that spawn": Feature(
        lambda n: {"type": "spawn", "items": [ECHO | {"input": it} for it in orders(n)]}, 15
    ),
    "tree of spawns": Feature(lambda n: {"type": "halve", "input": n}, 9),
    "graphs on a shared input": Feature(lambda n: sharing(n, steps={"size": SIZE}), 12),
    "loops on a shared input": Feature(
        lambda n: sharing(n, steps={"size": SIZE | {"repeat": ONCE}}), 12
    ),
    "machines on a shared input": Feature(lambda n: sharing(n, machine=KEEP_N), 12),
    "loop of graphs": Feature(
        lambda n: {
            "steps": {
                "each": {
                    "steps": {"only": ECHO},
                    "repeat": {"until": {"expr": f"$context.index >= {n - 1}"}, "max": n},
                }
            }
        },
        12,
    ),
    "machine of many states": Feature(long_machine, 30),
    "machine's parallel": Feature(parallel, 15),
    "machine's distributed map": Feature(
        lambda n: mapped(n, {"Type": "Pass"}, mode="DISTRIBUTED", **SELECTED), 15
    ),
    "chain of references": Feature(lambda n: chain(n, lambda it: {"input_from": {"": it}}), 30),
    "chain of expressions": Feature(
        lambda n: chain(
            n, lambda it: {"input_from": {"/total": {"expr": f"$steps.{it}.total + 1"}}}
        ),
        30,
    ),
    "chain of conditions": Feature(
        lambda n: chain(n, lambda it: {"if": {"expr": f"$steps.{it}.id = 3"}, "input": {"id": 3}}),
        30,
    ),
    "expression over all steps": Feature(joined, 30),
    "expression over a list": Feature(
        lambda n: after_list(
            n, input_from={"": {"expr": "$steps.list{customer: $sum(lines.price)}"}}
        ),
        300,
    ),
    "items from a step": Feature(lambda n: after_list(n, items_from="list"), 50),
    "items with an expression": Feature(
        lambda n: after_list(
            n, items_from="list", input_from={"/of": {"expr": "$item.id / $count($steps.list)"}}
        ),
        50,
    ),
    "chunks with an expression": Feature(
        lambda n: after_list(
            n,
            items_from={"expr": "$steps.list[total >= 0]"},
            input_from={"/label": {"expr": "$item.customer & '/' & $steps.list[0].id"}},
            chunk_size=100,
        ),
        300,
    ),
    "chunks, placed": Feature(
        lambda n: (
            ECHO | {"items": orders(n), "input": {"a": {}}, "item_at": "/a/b", "chunk_size": 100}
        ),
        1000,
    ),
    "chunks, merged": Feature(
        lambda n: ECHO | {"items": orders(n), "input": {"day": 1}, "chunk_size": 100}, 1000
    ),
    "items with keys": Feature(
        lambda n: ECHO | {"items": orders(n), "concurrency_key_from": "/customer"}, 50
    ),
    "loop": Feature(
        lambda n: (
            ECHO
            | {
                "input": 0,
                "repeat": {
                    "until": {"expr": f"$last >= {n - 1}"},
                    "input_from": {"": {"expr": "$last + 1"}},
                    "max": n,
                    "keep": "all",
                },
            }
        ),
        30,
    ),
    "nested graphs": Feature(
        lambda n: {"steps": {"each": WORKFLOWS["tidy"] | {"items": orders(n)}}}, 15
    ),
    "workflows": Feature(
        lambda n: {"steps": {"each": {"workflow": "tidy", "items": orders(n)}}}, 15
    ),
    "events": Feature(
        lambda n: {"type": "event", "items": [{"key": f"k{it % 10}"} for it in range(n)]}, 30
    ),
    "undone chain": Feature(
        lambda n: chain(
            n, lambda it: {"after": [it], "undo": ECHO}, last=FAILING | {"after": [f"s{n - 1}"]}
        ),
        30,
        "FAILURE",
    ),
    "undone items": Feature(
        lambda n: {
            "steps": {
                "each": ECHO | {"items": orders(n), "undo": ECHO},
                "last": FAILING | {"after": ["each"]},
            }
        },
        30,
        "FAILURE",
    ),
    "failure after chunks": Feature(
        lambda n: {
            "steps": {
                "each": ECHO | {"items": orders(n), "chunk_size": 100},
                "next": ECHO | {"items_from": "each", "chunk_size": 100},
                "last": FAILING | {"after": ["next"]},
            }
        },
        1000,
        "FAILURE",
    ),
    "machine's pure loop": Feature(lambda n: counting(n, {}), 200),
    "machine's tasks": Feature(lambda n: counting(n, {"Work": TASK | {"Next": "Add"}}), 30),
    "machine's map of tasks": Feature(lambda n: mapped(n, TASK, **SELECTED), 20),
    "machine's pure map": Feature(lambda n: mapped(n, {"Type": "Pass"}, **SELECTED), 30),
    "machine's map in JSONata": Feature(
        lambda n: mapped(
            n,
            TASK,
            Items="{% $states.input.orders %}",
            ItemSelector={
                "it": "{% $states.context.Map.Item.Value %}",
                "d": "{% $states.input.day %}",
            },
        ),
        20,
    ),
    "calls to AWS": Feature(
        lambda n: {
            "type": "aws",
            "input": {"service": "s3", "action": "HeadBucket", "parameters": {"Bucket": BUCKET}},
            "items": [{}] * n,
        },
        10,
    ),
    "CSV and results in S3": Feature(lambda n: from_s3(f"{n}.csv"), 1000),
    "gzip and results in S3": Feature(lambda n: from_s3(f"{n}.csv.gz"), 1000),
    "JSON and results in S3": Feature(lambda n: from_s3(f"{n}.json"), 1000),
}
EVENTS = {f"k{n}": order(n) for n in range(10)}
