"""Expressions, wherever a reference or a condition may stand."""

import json

import pytest

from tests.e2e.harness import FAIL, echo, ending, probe, refusal, seconds, unique

SKIPPED, RAN, BAD = ("SKIPPED", "condition"), ("SUCCESS", None), ("FAILURE", "invalid_input")
NEVER = {"if": {"expr": "false"}}


def x(text, **more):
    return {"expr": text, **more}


def giving(text, **options):
    return {"type": "echo", "input_from": {"": x(text)}, **options}


def results(server, job, step):
    return [server.result(task) for task in server.tasks(job, step=step)]


def test_values_are_computed_from_the_input_and_from_steps_which_come_first(server):
    steps = {
        "key": echo({"bucket": "b"}, input_from={"/key": x("'orders/' & $input.day & '.csv'")}),
        "sum": giving("$steps.rows.n + $steps.`my batch`[1] + $input.big"),
        "rows": echo({"n": 1}),
        "my batch": {"type": "echo", "items_from": x("[$steps.rows.n .. 3].($ * 10)")},
    }
    result = x("{'key': $steps.key, 'sum': $steps.sum}")
    job = server.run({"input": {"day": "31", "big": 2**64}, "steps": steps, "result": result})
    assert job["result"] == {"key": {"bucket": "b", "key": "orders/31.csv"}, "sum": 2**64 + 21}


VERDICTS = [
    (x("$steps.facts.n < $input.n"), RAN),
    (x("$steps.facts.n = $input.n"), SKIPPED),
    (x("$steps.facts.m < 3"), BAD),
    (x("$steps.facts.list.b = 1"), BAD),
    (x("$steps.facts.n"), BAD),
    (x("'true'"), BAD),
    (x("$steps.facts.list[a = 9].(a = 9)"), BAD),
    (x("$steps.facts.list[a = 9].(a = 9)", default=True), RAN),
    (x("$steps.facts.m = 1", default=True), BAD),
    (x("$exists($steps.facts.m)"), SKIPPED),
    (x("($steps.facts.m ?? 4) = 4"), RAN),
    (x("$steps.facts.n + 1", equals=2), RAN),
    ({"not": x("$steps.facts.m = 1")}, BAD),
    ({"all": [x("true"), {"step": "facts", "path": "/n", "equals": 1}]}, RAN),
    (x("$not($steps.skipped = 1)"), SKIPPED),
    (x("$not($exists($steps.skipped))"), RAN),
    (x("true or $steps.skipped"), RAN),
    (x("$exists($errors.facts)"), SKIPPED),
    (x("$errors.facts.type = 'Timeout'"), SKIPPED),
    (x("$errors.facts = null"), RAN),
    (x("$lookup($errors.failed, 'typo') = 1"), BAD),
    (x("$exists($errors.failed) and $errors.failed.code = 'handler_error'"), RAN),
]


def test_a_condition_is_true_or_false_and_a_typo_picks_no_branch(sqlite):
    steps = {
        "facts": echo({"n": 1, "list": [{"a": 1, "b": 1}, {"a": 2}]}),
        "skipped": echo(**NEVER),
        "failed": probe(FAIL, optional=True, max_attempts=1),
    }
    steps |= {str(at): echo(**{"if": it}, optional=True) for at, (it, _) in enumerate(VERDICTS)}
    job = sqlite.run({"input": {"n": 2}, "steps": steps})
    tasks = sqlite.by_step(job)
    assert [(it, ending(tasks[str(at)])) for at, (it, _) in enumerate(VERDICTS)] == VERDICTS
    assert job["status"] == "FAILURE"
    assert "gives 1, and not true or false" in tasks["4"]["error"]["message"]


def test_a_failure_names_its_place_and_the_nearest_field(sqlite):
    job = sqlite.run({"input": {"rows": 1}, "steps": {"a": giving("$input.rosw")}})
    assert job["error"]["message"] == (
        'input_from: the expression "$input.rosw": There is no field "rosw". Did you mean "rows"?'
    )


def test_reaching_a_step_that_was_passed_over_skips_as_a_reference_does(server):
    steps = {
        "a": echo(**NEVER),
        "input": giving("$steps.a"),
        "items": {"type": "echo", "items_from": x("[$steps.a]")},
        "item": giving("$item + $steps.a", items=[1, 2]),
        "delay": echo(delay_seconds=x("$steps.a")),
        "lanes": echo(items=[{}], batch_concurrency="a"),
        "or else": giving("$steps.a ?? 1"),
        "default": echo(input_from={"": x("$steps.a + 1", default=1)}),
    }
    job = server.run({"steps": steps, "result": x("$steps.a + 1")})
    assert (job["status"], job["result"]) == ("SUCCESS", None)
    listed = server.every(f"/v1/jobs/{job['id']}/steps", "steps")
    assert {it["name"] for it in listed if not it["passed_over"]} == {"or else", "default"}
    job = server.run({"steps": {"a": steps["a"], "b": giving("$steps.a", when="always")}})
    assert ending(server.task(job, "b")) == BAD


@pytest.mark.parametrize("chunk_size", [1, 2])
def test_each_item_gets_an_input_of_its_own(server, chunk_size):
    links = {
        "/to/name": x("$uppercase($item.name) & $steps.mark"),
        "/to/from": "mark",
        "/at": x("$context.index"),
        "/mark": "mark",
    }
    items = [{"name": it} for it in "abc"]
    upload = server.upload("\n\n".join(map(json.dumps, items)).encode())
    each = echo({"to": {"k": 1}, "k": 2}, input_from=links, chunk_size=chunk_size)
    steps = {
        "mark": echo("!"),
        "source": echo(items=items),
        "listed": each | {"items": items},
        "uploaded": each | {"items_upload": upload},
        "of a batch": each | {"items_from": "source"},
        "of the input": each | {"items_from": {"of": "input"}},
        "whole": giving("$item * 2", items=[1, 2], input={"dropped": 1}, chunk_size=chunk_size),
        "merged": echo(items=[{"a": 1}, {"a": 2}], input_from={"/at": links["/at"]}),
    }
    job = server.run({"input": items, "steps": steps})
    wanted = [
        {"to": {"k": 1, "name": f"{it}!", "from": "!"}, "k": 2, "at": at, "mark": "!"}
        for at, it in enumerate("ABC")
    ]
    for step in ("listed", "uploaded", "of a batch", "of the input"):
        assert results(server, job, step) == wanted, step
    assert results(server, job, "whole") == [2, 4]
    assert results(server, job, "merged") == [{"a": 1, "at": 0}, {"a": 2, "at": 1}]


def test_one_item_whose_expression_fails_lets_none_run(server):
    job = server.run(probe(items=[{"n": 1}, {"m": 1}], input_from={"/n": x("$item.n")}))
    assert job["error"]["message"].startswith('Item 1: input_from./n: the expression "$item.n"')
    assert not server.journal(job)


def test_a_gap_stays_a_gap(sqlite):
    first = probe(items=[{}, FAIL], tolerated_failures=1, max_attempts=1)
    job = sqlite.run({"steps": {"a": first, "b": giving("$exists($item)", items_from="a")}})
    assert [ending(it) for it in sqlite.tasks(job, step="b")] == [
        RAN,
        ("SKIPPED", "upstream_failed"),
    ]


def test_a_retry_works_an_uploads_items_out_from_the_items_as_read(server):
    upload = server.upload(b"1\n2")
    steps = {"a": echo(10), "b": giving("$item + $steps.a", items_upload=upload)}
    job = server.run({"steps": steps})
    for _ in range(2):
        job = server.finish(server.retry(job, "a"))
        assert results(server, job, "b") == [11, 12]


def test_a_loop_reads_its_last_round_and_its_index(server):
    repeat = {
        "until": x("$last.n >= $input and $context.index = $last.round"),
        "input_from": {"/n": x("$last.n * 2")},
        "every_seconds": x("$last.n / 10"),
        "keep": "all",
    }
    loop = echo({"n": 1}, input_from={"/round": x("$context.index")}, repeat=repeat)
    job = server.run({"input": 4, "steps": {"loop": loop}, "result": "loop"})
    assert job["result"] == [{"n": 2**at, "round": at} for at in range(3)]
    _, second, third = server.tasks(job)
    assert seconds(third["started_at"]) - seconds(second["finished_at"]) >= 0.2


def test_an_undo_reads_its_tasks_result_and_index(server):
    undo = {"type": "echo", "input_from": {"": x("[$last, $context.index, $input]")}}
    steps = {"a": echo(items=[5, 6], undo=undo), "b": probe(FAIL, after=["a"], max_attempts=1)}
    job = server.run({"input": "in", "steps": steps})
    undone = results(server, {"id": job["undo"]["job_id"]}, "a")
    assert undone == [[5, 0, "in"], [6, 1, "in"]]


def test_the_context_and_the_time_are_the_first_top_level_jobs(server):
    seen = giving("[$context, $millis(), $now(), $context.scheduled_for ?? 'none']")
    inner = {"steps": {"seen": seen}, "result": "seen"}
    steps = {"top": seen, "each": {"items": [1, 2], "steps": {"in": inner}, "result": "in"}}
    name = unique()
    first = server.run({"name": name, "steps": steps, "result": x("[[$steps.top], $steps.each]")})
    [top], (_, second) = results(server, first, "top"), results(server, first, "each")
    assert top[0] == {"job_id": first["id"], "name": name, "scheduled_for": None, "index": None}
    assert top[1] / 1000 == pytest.approx(seconds(first["created_at"]), abs=0.002)
    assert second == [top[0] | {"index": 1}, top[1], top[2], "none"]
    job = first
    for _ in range(2):
        job = server.finish(server.retry(job, "top", "each"))
        assert job["result"] == first["result"]


def test_a_delay_and_a_batchs_concurrency_may_be_worked_out(server):
    steps = {
        "plan": echo({"wait": 0.4, "lanes": 2}),
        "late": echo(delay_seconds={"step": "plan", "path": "/wait"}),
        "few": probe({"sleep": 0.1}, items=[{}] * 5, batch_concurrency=x("$steps.plan.lanes - 1")),
    }
    job = server.run({"steps": steps})
    assert (job["counts"]["succeeded"], server.most_at_once(job)) == (7, 1)
    tasks = server.by_step(job)
    assert seconds(tasks["late"]["started_at"]) - seconds(tasks["plan"]["finished_at"]) >= 0.4


def test_an_amount_that_is_out_of_bounds_fails_its_step(sqlite):
    bad = ("'1'", "-1", "1e9", "null", "true")
    steps = {f"delay {it}": echo(delay_seconds=x(it)) for it in bad}
    steps |= {f"lanes {it}": echo(items=[{}], batch_concurrency=x(it)) for it in (*bad, "0", "1.5")}
    steps["every"] = echo(repeat={"until": x("false"), "every_seconds": x("-1")})
    job = sqlite.run({"steps": steps})
    for step in sqlite.every(f"/v1/jobs/{job['id']}/steps", "steps"):
        assert ending(step) == BAD, step
        assert "and must be a" in step["error"]["message"]


def test_only_brackets_keep_a_list_of_one(sqlite):
    steps = {
        "bare": {"type": "echo", "items_from": x("$input.id")},
        "kept": {"type": "echo", "items_from": x("[$input.id]")},
    }
    job = sqlite.run({"input": [{"id": 1}], "steps": steps})
    assert results(sqlite, job, "kept") == [1]
    assert "gives 1, which is no list" in job["error"]["message"]


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (giving("1 +"), "b.input_from: Bad syntax"),
        (
            echo(input_from={"/n": x("$steps.cuont")}),
            'input_from./n: There is no step "cuont". Did you mean "count"?',
        ),
        (giving("$input == 1"), 'JSONata has "="'),
        (giving("$inptu"), 'Did you mean "$input"?'),
        (giving("$uppercse('a')"), 'Did you mean "$uppercase"?'),
        (giving("$context.jobid"), 'Did you mean "job_id"?'),
        (giving("$steps"), "must be followed by a step"),
        (giving("$eval('1')"), "$eval is refused"),
        (giving("$random()"), "a retry must compute the same"),
        (giving("$item"), "$item has a value only in a batch's input_from"),
        (giving("$last"), "$last has a value only in"),
        (giving("$steps.b"), "cycle"),
        (giving("$item", items=[1], item_at="/a"), "b.item_at: input_from is worked out"),
        (echo(items=[{}], **{"if": x("$item")}), "b.if: $item has"),
        (echo(items_from=x("$item")), "b.items_from: $item has"),
        (echo(**{"if": x("true", step="count")}), 'only one of "expr" and "step"'),
        (echo(**{"if": x("true", default=1)}), "must be true or false"),
        (echo(**{"if": x(None)}), "give a test"),
        (echo(**{"if": x(True)}), "b.if.expr"),
        (
            echo(delay_seconds={"exp": "1"}),
            'delay_seconds: unknown field "exp". Did you mean "expr"?',
        ),
        (echo(delay_seconds="10m"), "b.delay_seconds: Input should be a valid number"),
        (echo(delay_seconds=x("$nope")), "b.delay_seconds: There is no variable"),
        (echo(batch_concurrency=x("1")), "batch_concurrency needs"),
        (
            echo(repeat={"until": x("$lats")}),
            'repeat.until: There is no variable or function $lats here. Did you mean "$last"?',
        ),
        ({"steps": {"c": giving("$steps.count")}}, "steps.b.steps.c.input_from: There is no step"),
    ],
)
def test_a_bad_expression_is_refused_with_its_place(sqlite, step, said):
    assert said in refusal(sqlite.post("/v1/jobs", {"steps": {"count": echo(), "b": step}}), 422)
