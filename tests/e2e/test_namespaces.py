"""A key with a namespace sees and touches only that namespace."""

import base64
import copy
import itertools
import re
from contextlib import suppress
from urllib.parse import urlencode

import pytest

from taskmill.store import api_keys
from tests.e2e.harness import FAIL, HOLD, echo, fetch, probe, refusal, unique, until

YEARLY = {"cron": "0 0 29 2 *", "job": echo()}
OPEN_TO_ALL = ("/", "/static/{name}", "/openapi.json", "/healthz", "/v1/callbacks/{token}")
"""They take no key. A callback's token is a secret of its own."""


def member(server, namespace: str | None = None):
    """The server, as it answers an admin key of a new namespace."""
    seen = copy.copy(server._dev)
    seen.namespace = namespace or unique()
    with server.stack() as stack:
        seen.key = api_keys.create(stack, "test", "admin", namespace=seen.namespace)[1]
    return type(server)(seen, server._notes, server.backend)


def ids(entries) -> list[str]:
    return [entry["id"] for entry in entries]


class Belongings:
    """Something of every kind, in a namespace. Each has `mark` in whatever text it can hold."""

    def __init__(self, owner) -> None:
        self.owner, self.mark = owner, (mark := unique())
        named = {"name": mark, "labels": {"mark": mark}}
        self.upload = owner.upload(f'"{mark}"\n'.encode())
        held = owner.submit(probe(items=[HOLD | {"mark": mark}] * 3, **named))
        done = owner.run(echo(mark, **named))
        failed = owner.run({"steps": {mark: {"steps": {mark: probe({"refuse": mark})}}}, **named})
        owner.waiting(held, "callback", 3)
        self.jobs = [held, done, failed, owner.child(owner.tasks(failed)[0])]
        self.tasks = [owner.tasks(job)[0] for job in self.jobs]
        assert owner.post("/v1/events", {"key": mark, "data": mark}).status == 201
        self.schedules = [f"{mark}-{number}" for number in range(2)]
        for name in self.schedules:
            assert owner.request("PUT", f"/v1/schedules/{name}", json=YEARLY).status == 200
            saved = owner.request("PUT", f"/v1/workflows/{name}", json={"job": echo(mark)})
            assert saved.status == 200

    def in_path(self, path: str) -> list[str]:
        """A route that names a new kind of thing fails here, until one is added."""
        kinds = {
            "jobs": ids(self.jobs),
            "tasks": ids(self.tasks),
            "schedules": self.schedules[:1],
            "workflows": self.schedules[:1],
            "events": [self.mark],
            "types": ["echo"],
        }
        return kinds[path.split("/")[2]] if "{" in path else [""]

    def in_query(self, name: str, path: str) -> list[str]:
        """A new parameter fails here too, as it may name something."""
        if name in ("cursor", "end_cursor"):
            # Not every list has a second page: a job may have one step.
            return [*filter(None, [self.owner.get(path, limit=1)["cursor"]])]
        return {
            "namespace": [self.owner.namespace],
            "parent": ids(self.jobs[2:3]),
            "label": [f"mark:{self.mark}"],
            "name": [self.mark],
            "search": [self.mark],
            **{it: ["true", "false"] for it in ("paused", "mended", "kept")},
            "type": ["probe"],
            "workflow": self.schedules[:1],
            "limit": ["1"],
            "inputs": ["all"],
            "step": [self.mark],
            "status": ["FAILURE"],
            "since": ["2000-01-01T00:00Z"],
            **{it: [] for it in ("until", "from", "count", "wait", "dry_run")},
        }[name]

    def state(self):
        jobs = [(self.owner.job(job), self.owner.tasks(job)) for job in self.jobs]
        return jobs, *(self.owner.get(f"/v1/{it}") for it in ("jobs", "schedules", "workflows"))

    def shown_in(self, reply, sent: str) -> list[str]:
        """What the reply gives away beyond what the request had in it."""
        text = reply.data.decode()
        for cursor in re.findall(r'"cursor":"(\w+)"', text):
            with suppress(ValueError):
                text += base64.b16decode(cursor).decode()
        secrets = [self.mark, self.upload, self.owner.namespace, *ids(self.jobs)]
        is_refusal = reply.status >= 400
        return [it for it in secrets if it in text and not (is_refusal and it in sent)]


def test_no_route_shows_or_changes_anything_of_another_namespace(server):
    theirs, stranger = Belongings(member(server)), member(server)
    # The stranger's own tasks, so that its lists have cursors too.
    own = stranger.submit(probe(items=[HOLD] * 2))
    stranger.waiting(own, "callback", 2)
    before, walked = theirs.state(), set()

    for route, operations in server.get("/openapi.json")["paths"].items():
        keyed = {method.upper(): it for method, it in operations.items() if it["security"]}
        assert len(keyed) == len(operations) or route in OPEN_TO_ALL, route
        for method, operation in keyed.items():
            walked.add(f"{method} {route}")
            body = operation.get("requestBody", {}).get("content", {}).get("application/json")
            options = {"json": body["example"]} if body else {}
            for thing in theirs.in_path(route):
                path = re.sub(r"{\w+}", thing, route)
                queries = [{}] + [
                    {it["name"]: value}
                    for it in operation["parameters"]
                    if it["in"] == "query"
                    for value in theirs.in_query(it["name"], path)
                ]
                for query in queries:
                    target = f"{path}?{urlencode(query)}"
                    reply = stranger.request(method, target, **options)
                    if (method, reply.status) == ("PUT", 200):
                        # A schedule's name is each namespace's own.
                        assert reply.json()["namespace"] == stranger.namespace
                        assert stranger.request("DELETE", path).status == 204
                        continue
                    assert theirs.shown_in(reply, target) == [], (method, target)
                    if route.startswith("/v1/types"):
                        assert reply.status == (200 if method == "GET" else 403), (method, target)
                    elif thing and method != "PUT":
                        nothing = thing.translate(str.maketrans("abcdefg234", "bcdefga342"))
                        usual = stranger.request(method, target.replace(thing, nothing), **options)
                        detail = refusal(usual, 404).replace(nothing, thing)
                        assert refusal(reply, 404) == detail, (method, target)
                    elif reply.status == 200 and reply.json().get("cursor"):
                        while cursor := reply.json()["cursor"]:
                            further = f"{path}?{urlencode(query | {'cursor': cursor})}"
                            reply = stranger.request(method, further)
                            assert theirs.shown_in(reply, "") == [], further
            if method == "GET" and not route.startswith("/v1/types"):
                # The same requests do find something for the owner.
                paths = (re.sub(r"{\w+}", it, route) for it in theirs.in_path(route))
                replies = [theirs.owner.request("GET", it) for it in paths]
                answered = [it for it in replies if it.status == 200]
                # None of their jobs has a machine, so there is no trace or definition to find.
                is_empty = route.endswith("/trace")
                is_found = any(is_empty or theirs.shown_in(it, "") for it in answered)
                assert is_found or route.endswith("/definition"), route

    batch = {"type": "echo", "items_upload": theirs.upload}
    nested = {"steps": {"outer": {"steps": {"inner": batch}}}}
    for job, query in itertools.product((batch, nested), ("", "?dry_run=true")):
        assert "no such upload" in refusal(stranger.post(f"/v1/jobs{query}", job), 422)
        assert theirs.owner.post("/v1/jobs?dry_run=true", job).status == 200

    assert theirs.state() == before
    assert {"POST /v1/jobs/{id}/retry", "DELETE /v1/schedules/{name}", "GET /v1/tasks"} <= walked
    theirs.owner.cancel(theirs.jobs[0])
    stranger.cancel(own)


def test_children_spawns_undos_and_retries_stay_in_the_namespace(server):
    team = member(server)
    steps = {
        "nested": {"steps": {"inner": probe(undo={"type": "record"})}},
        "spawn": probe({"spawn": echo(1)}),
        "last": probe(FAIL, after=["nested", "spawn"]),
    }
    job = team.run({"steps": steps})
    retry = team.finish(team.retry(job))
    children = team.every("/v1/jobs", "jobs", parent=job["id"])
    undo = team.get(f"/v1/jobs/{job['undo']['job_id']}")
    assert [it["namespace"] for it in (job, retry, undo, *children)] == [team.namespace] * 5
    assert ids(team.every("/v1/jobs", "jobs", limit=1)) == ids([retry, job])

    escape = team.run(probe({"spawn": echo(1, namespace="other")}))
    assert "namespace: a child job" in escape["error"]["message"]


def test_a_key_with_no_namespace_sees_all_and_may_name_one(server):
    team = member(server)
    upload = team.upload(b"1\n")
    own = team.run(echo())
    given = server.run({"type": "echo", "items_upload": upload, "namespace": team.namespace})
    plain = server.run(echo())
    assert (given["status"], plain["namespace"]) == ("SUCCESS", None)
    assert ids(server.get("/v1/jobs", limit=3)["jobs"]) == ids([plain, given, own])
    assert server.every("/v1/jobs", "jobs", namespace=team.namespace) == [given, own]
    assert team.every("/v1/jobs", "jobs") == [given, own]
    refusal(team.request("GET", f"/v1/jobs/{plain['id']}"), 404)
    assert team.namespace in refusal(team.post("/v1/jobs", echo(namespace="other")), 403)
    assert team.get("/v1/status")["namespace"] == team.namespace


def test_idempotency_keys_are_each_namespaces_own(server):
    one, other, headers = member(server), member(server), {"Idempotency-Key": unique()}
    jobs = [it.submit(echo(number), headers) for number, it in enumerate((one, other, server))]
    assert len(set(ids(jobs))) == 3
    for sender, job in ((one, echo(0)), (server, echo(0, namespace=one.namespace))):
        again = sender.post("/v1/jobs", job, headers=headers)
        assert (again.status, again.json()["id"]) == (200, jobs[0]["id"])
    uploads = [
        it.request("POST", "/v1/uploads", headers=headers).json() for it in (one, one, other)
    ]
    assert uploads[0]["id"] == uploads[1]["id"] != uploads[2]["id"]


def test_a_spawn_takes_only_an_upload_of_its_own_namespace(server):
    team, other = member(server), member(server)
    for_team = server.request("POST", f"/v1/uploads?namespace={team.namespace}").json()
    fetch("PUT", for_team["url"], b"1\n")
    refusal(other.request("POST", f"/v1/uploads?namespace={team.namespace}"), 403)

    def spawning(upload, depth):
        job = {"type": "echo", "items_upload": upload}
        for _ in range(depth):
            job = {"steps": {"inner": job}}
        return team.task(team.run(probe({"spawn": job})))

    assert spawning(for_team["id"], 0)["result"] == [1]
    for upload, depth in (other.upload(b"2\n"), 0), (server.upload(b"3\n"), 2):
        assert "no such upload" in spawning(upload, depth)["error"]["message"]


def test_a_concurrency_key_holds_back_only_its_own_namespace(server):
    team, other, step = member(server), member(server), {"concurrency_key": unique()}
    [holder] = team.waiting(team.submit(probe(HOLD, **step)), "callback")
    second = team.submit(probe(**step))
    team.waiting(second, "key")
    assert {it.run(probe(**step))["status"] for it in (other, server)} == {"SUCCESS"}
    team.resolve(holder)
    assert team.finish(second)["status"] == "SUCCESS"


def test_schedule_names_are_each_namespaces_own(server):
    name, stem = unique(), unique()
    # One namespace's name begins with the other's.
    one, other = member(server, stem), member(server, f"{stem}.b")
    path = f"/v1/schedules/{name}"
    for number, it in enumerate((server, one, other)):
        assert it.request("PUT", path, json=YEARLY | {"job": echo(number)}).status == 200
    assert [it.get(path)["job"]["input"] for it in (server, one, other)] == [0, 1, 2]
    assert one.every("/v1/schedules", "schedules") == [server.get(path, namespace=stem)]
    every = server.every("/v1/schedules", "schedules", limit=1)
    listed = [it["namespace"] for it in every if it["name"] == name]
    assert sorted(listed, key=str) == sorted([None, stem, other.namespace], key=str)

    refusal(one.request("PUT", path, json=YEARLY | {"job": echo(namespace="other")}), 403)
    # As it was read, it says where it belongs.
    assert server.request("PUT", path, json=one.get(path) | {"paused": True}).status == 200
    assert [it.get(path)["paused"] for it in (server, one, other)] == [False, True, False]
    assert one.request("DELETE", path).status == 204
    assert [it.request("GET", path).status for it in (server, one, other)] == [200, 404, 200]


def test_a_namespaces_running_tasks_are_paged_among_many_of_others(sqlite):
    team, crowd = member(sqlite), member(sqlite)
    jobs = {team: team.submit(probe(items=[HOLD] * 20))}
    held = team.waiting(jobs[team], "callback", 20)
    jobs[crowd] = crowd.submit(probe(items=[HOLD] * 20))
    until(lambda: len(crowd.every("/v1/tasks", "tasks")) == 20)
    for limit in (1, 3, 100):
        pages = list(team.pages("/v1/tasks", "tasks", limit=limit))
        assert max(map(len, pages)) <= limit
        assert sorted(ids(itertools.chain(*pages))) == sorted(ids(held))
    assert len(sqlite.every("/v1/tasks", "tasks", namespace=team.namespace)) == 20
    for it, job in jobs.items():
        it.cancel(job)


@pytest.mark.parametrize("name", ["", "a/b", "a\nb", "a\n", "~", "x" * 101, 7])
def test_a_bad_namespace_is_refused(sqlite, name):
    for headers in ({}, {"Idempotency-Key": "k"}):
        reply = sqlite.post("/v1/jobs", echo(namespace=name), headers=headers)
        assert refusal(reply, 422).startswith("namespace: ")
