"""What AWS was recorded doing, and real definitions."""

import json
from collections import Counter

from taskmill import states
from taskmill.values.equality import same
from tests.states.driver import Raised, Run
from tests.support import data


def rows(name):
    with (data.folder("states") / name).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def replay(case):
    def function(route):
        parameters = route.input["parameters"]
        does = case["lambdas"][parameters["FunctionName"].rpartition(":")[2]]
        if does["does"] == "raise":
            raise Raised("raised", does["errorType"], does["errorMessage"])
        payload = does.get("value", json.loads(parameters["Payload"]))
        return {"StatusCode": 200, "ExecutedVersion": "$LATEST", "Payload": payload}

    try:
        run = Run(case["definition"], case["input"], function)
    except states.InvalidMachine as refused:
        return {"status": "INVALID", "why": str(refused)}
    if isinstance(run.end, states.Succeeded):
        return {"status": "SUCCEEDED", "output": run.output, "entered": run.entered}
    return {"status": "FAILED", "error": run.error, "cause": run.end.cause, "entered": run.entered}


def test_every_recorded_case_ends_as_it_did_on_aws():
    cases, wrong = rows("recorded.jsonl"), {}
    for case in cases:
        expected = case["expect"] | {key: case[key] for key in case.keys() & {"entered"}}
        got = replay(case)
        if not all(key in got and same(got[key], it) for key, it in expected.items()):
            wrong[case["name"]] = got
    assert len(cases) == 977
    assert wrong == {}


def test_real_machines_are_accepted_and_a_refusal_names_its_states():
    accepted, given = Counter(), Counter()
    for row in rows("machines.jsonl"):
        given[row["group"]] += 1
        try:
            states.parse(row["definition"])
            accepted[row["group"]] += 1
        except states.InvalidMachine as refused:
            assert row["group"] == "samples", (row["name"], refused.problems)
            assert all(state for state, _ in refused.problems), refused.problems
    assert accepted["production"] == given["production"] == 52
    assert accepted["samples"] >= 125
