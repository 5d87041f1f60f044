"""`items_from` and `input_from` carry results into later steps."""

import pytest

from tests.e2e.harness import FAIL, counts, ending, probe

SOURCE = {"type": "echo", "input": {"body": {"id": 7, "list": [3, 4], "a/b~": None, "": "blank"}}}


def at(path: str) -> dict:
    return {"step": "source", "path": path}


def run_after_source(server, step: dict) -> dict:
    return server.run({"steps": {"source": SOURCE, "main": {"type": "echo"} | step}})


def test_input_from_places_parts_of_a_result_and_implies_after(server):
    links = {
        "/json/net": at("/body/id"),
        "/second": at("/body/list/1"),
        "/odd~1name": at("/body/a~1b~0"),
        "/blank": at("/body/"),
        "/whole": "source",
    }
    job = run_after_source(
        server, {"input": {"json": {"size": 1}, "second": 0}, "input_from": links}
    )
    task = server.task(job)
    assert (
        task["input"]
        == task["result"]
        == {
            "json": {"size": 1, "net": 7},
            "second": 4,
            "odd/name": None,
            "blank": "blank",
            "whole": SOURCE["input"],
        }
    )
    assert server.get(f"/v1/jobs/{job['id']}/steps")["steps"][1]["after"] == ["source"]


def test_the_empty_pointer_replaces_the_whole_input(sqlite):
    assert (
        sqlite.task(run_after_source(sqlite, {"input_from": {"": at("/body/id")}}))["result"] == 7
    )


def test_items_from_fans_out_and_a_batch_can_feed_another(server):
    steps = {
        "source": SOURCE,
        "first": {"type": "echo", "items_from": at("/body/list")},
        "second": {"type": "echo", "items_from": "first"},
        "last": {
            "type": "echo",
            "input_from": {"/all": "second", "/one": {"step": "second", "path": "/1"}},
        },
    }
    job = server.run({"steps": steps})
    assert (job["status"], job["counts"]) == ("SUCCESS", counts(succeeded=6))
    assert server.by_step(job)["last"]["result"] == {"all": [3, 4], "one": 4}


def test_input_from_reaches_every_item_of_a_batch(server):
    job = run_after_source(
        server, {"items": [{"n": 1}, {"id": 0}], "input_from": {"/id": at("/body/id")}}
    )
    results = [task["result"] for task in server.tasks(job, step="main")]
    assert results == [{"id": 7, "n": 1}, {"id": 0}]


BROKEN = {
    "no such member": ({"input_from": {"/x": at("/body/gone")}}, "/body/gone"),
    "past the end": ({"input_from": {"/x": at("/body/list/2")}}, "/body/list/2"),
    "inside a number": ({"input_from": {"/x": at("/body/id/0")}}, "/body/id/0"),
    "no items": ({"items_from": at("/gone")}, "/gone"),
    "no list": ({"items_from": at("/body")}, "list"),
    "input against the schema": (
        {"type": "resize", "input_from": {"/width": at("/body")}},
        "width",
    ),
    "items against the schema": ({"type": "resize", "items_from": at("/body/list")}, "object"),
    "items that cannot be merged": ({"input": {}, "items_from": at("/body/list")}, "object"),
    "no key": ({"input_from": {"": "source"}, "concurrency_key_from": "/gone"}, "/gone"),
}


@pytest.mark.parametrize(("step", "named"), BROKEN.values(), ids=BROKEN)
def test_a_reference_that_does_not_fit_fails_the_step_as_invalid_input(sqlite, step, named):
    job = run_after_source(sqlite, step)
    assert (job["status"], job["counts"]["open"]) == ("FAILURE", 0)
    task = sqlite.task(job)
    assert ending(task) == ("FAILURE", "invalid_input")
    assert named in task["error"]["message"]


def test_a_reference_to_a_failed_step_skips_or_finds_nothing(server):
    steps = {
        "bad": probe(FAIL),
        "skipped": probe(items_from="bad"),
        "insistent": probe(input_from={"/x": "bad"}, when="always"),
    }
    job = server.run({"steps": steps})
    assert job["counts"] == counts(failed=2, skipped=1)
    tasks = server.by_step(job)
    assert ending(tasks["skipped"]) == ("SKIPPED", "upstream_failed")
    assert ending(tasks["insistent"]) == ("FAILURE", "invalid_input")
