"""Keys, scopes, and the routes that need neither."""

import pytest

from tests.e2e.harness import HOLD, fetch, probe, refusal, until

READ = [
    ("GET", "/v1/jobs"),
    ("GET", "/v1/jobs/none"),
    ("GET", "/v1/jobs/none/steps"),
    ("GET", "/v1/jobs/none/tasks"),
    ("GET", "/v1/tasks"),
    ("GET", "/v1/tasks/none"),
    ("GET", "/v1/tasks/none/input"),
    ("GET", "/v1/tasks/none/result"),
    ("GET", "/v1/types"),
    ("GET", "/v1/types/echo"),
    ("GET", "/v1/schedules"),
    ("GET", "/v1/schedules/none"),
    ("GET", "/v1/status"),
]
WRITE = [
    ("POST", "/v1/jobs"),
    ("POST", "/v1/uploads"),
    ("POST", "/v1/jobs/none/cancel"),
    ("POST", "/v1/jobs/none/retry"),
    ("POST", "/v1/tasks/none/resolve"),
]
ADMIN = [
    ("PATCH", "/v1/types/none"),
    ("PUT", "/v1/schedules/none"),
    ("DELETE", "/v1/schedules/none"),
]


def test_every_route_of_the_api_needs_a_key(server):
    for method, path in READ + WRITE + ADMIN:
        assert "key" in refusal(fetch(method, server.url + path), 401), path


@pytest.mark.parametrize(
    "header", ["Bearer wrong", "Bearer", "Basic {key}", "{key}", "Bearer {key}x", "Bearer é"]
)
def test_a_wrong_key_is_refused(sqlite, header):
    headers = {"Authorization": header.format(key=sqlite.key)}
    reply = sqlite.request("GET", "/v1/jobs", headers=headers, key=None)
    assert reply.status in (401, 403)
    assert sqlite.key not in refusal(reply, reply.status)


@pytest.mark.parametrize(
    ("scope", "allowed"), [("read", READ), ("write", READ + WRITE), ("admin", READ + WRITE + ADMIN)]
)
def test_a_scope_allows_its_routes_and_no_others(server, scope, allowed):
    key = server.create_key(scope)
    for method, path in READ + WRITE + ADMIN:
        reply = server.request(method, path, key=key, body=None if method == "GET" else b"{}")
        if (method, path) in allowed:
            assert reply.status in (200, 201, 404, 422), (method, path)
        else:
            assert "scope" in refusal(reply, 403), (method, path)


def test_a_revoked_key_stops_working(server):
    key = server.create_key("read")
    assert server.request("GET", "/v1/types", key=key).status == 200
    server.revoke_key(key)
    until(lambda: server.request("GET", "/v1/types", key=key).status in (401, 403))


@pytest.mark.parametrize("path", ["/healthz", "/openapi.json", "/"])
def test_health_the_description_and_the_dashboard_need_no_key(server, path):
    assert fetch("GET", server.url + path).status == 200


def test_no_reply_or_log_shows_a_callback_token(server):
    job = server.submit(probe(HOLD))
    [task] = server.waiting(job, "callback")
    secret = server.journal(job)[0]["callback_url"][-20:]
    of_job, of_task = f"/v1/jobs/{job['id']}", f"/v1/tasks/{task['id']}"
    paths = ["/v1/jobs", "/v1/tasks", of_job, f"{of_job}/tasks", f"{of_job}/steps", of_task]
    replies = [server.request("GET", path) for path in paths]
    replies.append(server.call_back(server.journal(job)[0]["callback_url"], {"result": 1}))
    assert [reply.status for reply in replies] == [200] * 7
    assert not any(secret.encode() in reply.data for reply in replies)
    assert secret not in server.output()


@pytest.mark.parametrize("name", ["none", "a" * 20, "a" * 3000, "%00", "%E2%98%83", "%ff", "a%2Fb"])
def test_what_does_not_exist_is_404(server, name):
    for method, path in READ + WRITE + ADMIN:
        if "none" in path and method != "PUT":
            body = None if method == "GET" else b'{"result": 1}'
            refusal(server.request(method, path.replace("none", name), body=body), 404)


def test_an_unknown_route_or_method_gets_a_problem_document(sqlite):
    refusal(sqlite.request("GET", "/v1/job"), 404)
    reply = sqlite.request("DELETE", "/v1/jobs")
    assert reply.status in (404, 405)
    refusal(reply, reply.status)
