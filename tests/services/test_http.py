"""The http type, through a real `taskmill dev`."""

import base64
import gzip
import json
import time
from email.utils import formatdate

import pytest

from tests.services.service import endless, raw, reply
from tests.support.dev import wait_until

pytestmark = pytest.mark.xdist_group("services")

SOON = {"initial_seconds": 0.01}
MB = 1024 * 1024


def call(url, options=None, **input):
    return {"type": "http", "input": {"url": url, **input}, "backoff": SOON, **(options or {})}


def task_of(dev, job):
    """The only task, with its attempts, once the job has ended."""
    (task,) = dev.tasks(dev.finish(job)["id"])
    return dev.request("GET", f"/v1/tasks/{task['id']}").json()


def run(dev, url, options=None, **input):
    return task_of(dev, dev.submit(call(url, options, **input)))


def test_json_goes_out_and_comes_back_exactly(dev, service):
    value = {"big": 10**45 + 1, "floats": [30.4, 1e200, -0.0], "text": "\0 é 😀", "none": None}
    endpoint = service.answering(reply(201, value, {"X-Seen": "1\r\nx-seen: 2"}))
    result = run(dev, f"{endpoint.url}?a=1", json=value, headers={"X-Team": "billing"})["result"]

    (seen,) = endpoint.seen
    assert (seen.method, seen.target[-4:]) == ("POST", "?a=1")
    assert repr(json.loads(seen.body)) == repr(value)
    assert seen.headers["Content-Type"] == "application/json"
    assert seen.headers["X-Team"] == "billing"
    assert "Taskmill-Callback-Url" not in seen.headers
    assert list(result) == ["status", "headers", "body"]
    assert (result["status"], result["headers"]["x-seen"]) == (201, "1, 2")
    assert repr(result["body"]) == repr(value)


@pytest.mark.parametrize("method", ["GET", "get"])
def test_a_request_without_json_has_no_body_and_may_bring_its_own_key(dev, service, method):
    endpoint = service.answering(reply(200, b"42\r\n", {"Content-Type": "text/plain"}))
    task = run(dev, endpoint.url, method=method, headers={"IDEMPOTENCY-KEY": "mine"})
    (seen,) = endpoint.seen
    assert (seen.method, seen.body, seen.headers["Content-Type"]) == ("GET", b"", None)
    assert seen.headers.get_all("Idempotency-Key") == ["mine"]
    assert task["result"]["body"] == "42\r\n"


def test_a_file_comes_back_byte_for_byte(dev, service):
    picture = b"\x89PNG" + bytes(range(256)) * 400
    headers = {"Content-Type": "image/png", "Content-Encoding": "gzip"}
    endpoint = service.answering(reply(200, gzip.compress(picture), headers))
    body = run(dev, endpoint.url, method="GET")["result"]["body"]
    assert base64.b64decode(body["base64"]) == picture


def test_passing_faults_are_retried_under_one_key_even_in_a_retried_job(dev, service):
    endpoint = service.answering(reply(503), raw(b""), reply(408, b"slow"), reply())
    failed = run(dev, endpoint.url)
    assert (failed["status"], failed["attempt"]) == ("FAILURE", 3)
    assert failed["error"]["message"].endswith(f"{service.host} answered 408: slow")

    again = dev.request("POST", f"/v1/jobs/{failed['job_id']}/retry").json()
    assert dev.finish(again)["status"] == "SUCCESS"
    dev.run(call(endpoint.url))
    *same, other = [seen.headers["Idempotency-Key"] for seen in endpoint.seen]
    assert same == [same[0]] * 4
    assert other != same[0]


def test_a_refusal_is_permanent_and_quotes_the_service(dev, service):
    task = run(dev, service.answering(reply(402, {"error": "declined"})).url)
    assert (task["status"], task["attempt"]) == ("FAILURE", 1)
    assert task["error"]["message"] == f'{service.host} answered 402: {{"error": "declined"}}'


def test_429_waits_for_retry_after_and_spends_no_attempt(dev, service):
    dates = []

    def by_date(seen, write):
        dates.append(int(time.time()) + 3)
        reply(429, b"", {"Retry-After": formatdate(dates[0], usegmt=True)})(seen, write)

    endpoint = service.answering(reply(429, b"", {"Retry-After": 2}), by_date, reply())
    assert run(dev, endpoint.url, {"max_attempts": 1})["status"] == "SUCCESS"
    first, second, third = endpoint.seen
    assert second.at >= first.at + 2
    assert third.at >= dates[0]


def test_a_redirect_is_not_followed(dev, service):
    target = service.answering(reply())
    task = run(dev, service.answering(reply(307, b"", {"Location": target.url})).url)
    assert (task["status"], task["attempt"]) == ("FAILURE", 1)
    assert "redirects are not followed" in task["error"]["message"]
    assert target.seen == []


def test_a_host_that_is_not_allowed_gets_no_connection(dev, service, forbidden):
    causes = {
        f"{forbidden.url}/": "is not allowed; add it to the stack parameter AllowedHosts",
        f"http://{service.host}@{forbidden.host}/": "user name or password",
        f"http://{forbidden.host}\\@{service.host}/": "is not allowed",
        f"http://{forbidden.host}#@{service.host}/": "is not allowed",
        f"http://localhost:{service.server_port}/": "is not allowed",
    }
    before = service.connections
    job = dev.run({"type": "http", "items": [{"url": url} for url in causes]})
    for task, cause in zip(dev.tasks(job["id"]), causes.values(), strict=True):
        assert (task["status"], task["attempt"]) == ("FAILURE", 1)
        assert cause in task["error"]["message"]
    assert (forbidden.connections, service.connections) == (0, before)


@pytest.mark.parametrize(
    ("input", "cause"),
    [
        ({"url": "ftp://127.0.0.1/"}, '"/url"'),
        ({"body": 1}, "'body' was unexpected"),
        ({"method": "CONNECT"}, "is not one of"),
        ({"headers": {"A": "1\r\nB: 2"}}, "on one line"),
        ({"headers": {"A": "1\n"}}, "on one line"),
        ({"headers": {"A: 1\r\nB": "2"}}, "not a header's name"),
        ({"headers": {"hOsT": "other"}}, "Taskmill sets this header itself"),
        ({"secret_headers": {"Content-Length": "crm"}}, "Taskmill sets this header itself"),
        ({"secret_headers": {"A": "taskmill.webhook"}}, "this secret is Taskmill's own"),
        ({"secret_headers": {"A": "../types/echo"}}, '"/secret_headers/A"'),
    ],
)
def test_a_bad_input_is_refused_at_submission(dev, service, input, cause):
    refusal = dev.request("POST", "/v1/jobs", json=call(**{"url": service.url} | input))
    assert refusal.status == 422
    assert cause in refusal.json()["detail"]


def test_a_bad_input_from_another_step_sends_nothing(dev, service):
    endpoint = service.answering(reply())
    items = [{"headers": {"A": "1\r\nB: 2"}}, {"secret_headers": {"A": "taskmill.webhook"}}]
    steps = {
        "list": {"type": "echo", "input": items},
        "send": call(endpoint.url, {"items_from": "list"}),
    }
    tasks = dev.tasks(dev.run({"steps": steps})["id"])
    assert [it["error"]["code"] for it in tasks if it["step"] == "send"] == ["invalid_input"] * 2
    assert endpoint.seen == []


def test_a_secret_reaches_the_service_and_nothing_else(dev, service, token):
    def quoting(status):
        def answer(seen, write):
            sent = seen.headers["Authorization"]
            body = json.dumps({"sent": sent, sent.split()[1]: 1}).replace("/", "\\/").encode()
            reply(status, body, {"X-Sent": sent})(seen, write)

        return answer

    endpoint = service.answering(quoting(500), raw(f"{token}\r\n\r\n".encode()), quoting(200))
    task = run(
        dev, endpoint.url, headers={"authorization": "x"}, secret_headers={"Authorization": "crm"}
    )
    assert [it.headers.get_all("Authorization") for it in endpoint.seen] == [
        [f"Bearer {token}"]
    ] * 3
    assert task["result"]["body"] == {"sent": "[secret]", "[secret]": 1}
    assert task["result"]["headers"]["x-sent"] == "[secret]"
    assert '"sent": "[secret]"' in task["attempts"][0]["error"]["message"]
    assert token.partition("/")[0] not in json.dumps(task) + dev.output()


@pytest.mark.parametrize(
    ("name", "cause"), [("absent", 'there is no secret "absent"'), ("lines", "on one line")]
)
def test_a_secret_that_cannot_be_sent_is_named_but_not_shown(dev, service, token, name, cause):
    endpoint = service.answering(reply())
    task = run(dev, endpoint.url, secret_headers={"Authorization": name})
    assert (task["status"], task["attempt"], endpoint.seen) == ("FAILURE", 1, [])
    assert cause in task["error"]["message"]
    assert token not in json.dumps(task) + dev.output()


def test_a_body_may_reach_its_limit_but_not_pass_it(dev, service):
    def of_size(size):
        packed = gzip.compress(b"x" * size, 1)
        return service.answering(reply(200, packed, {"Content-Encoding": "gzip"})).url

    at, past = run(dev, of_size(10 * MB)), run(dev, of_size(10 * MB + 1))
    assert at["status"] == "SUCCESS"
    assert (past["status"], past["attempt"]) == ("FAILURE", 1)
    assert "over the limit of 10 MB" in past["error"]["message"]


def test_a_dripping_reply_ends_within_the_timeout(dev, service):
    endpoint = service.answering(endless(b"HTTP/1.1 200 OK\r\n\r\n", b"x", 0.2))
    task = run(dev, endpoint.url, {"timeout_seconds": 8, "max_attempts": 1})
    assert task["error"]["code"] == "handler_error"
    assert "took over 6.4 seconds" in task["error"]["message"]


def post_back(dev, seen, answer):
    url = seen.headers["Taskmill-Callback-Url"]
    assert url.startswith(f"{dev.url}/v1/callbacks/")
    return dev.request("POST", url, json=answer).status


def test_a_callback_gives_the_result_and_is_good_for_one_attempt(dev, service):
    endpoint = service.answering(reply(202))
    job = dev.submit(call(endpoint.url, callback=True))
    wait_until(lambda: dev.tasks(job["id"])[0]["waiting_for"] == "callback")
    assert post_back(dev, endpoint.request(1), {"error": "no room", "retry": True}) == 200
    second = endpoint.request(2)
    assert post_back(dev, endpoint.request(1), {"result": "late"}) == 409
    assert post_back(dev, second, {"result": {"id": 7}}) == 200
    assert dev.finish(job)["result"] == {"id": 7}


def test_a_callback_before_the_reply_wins(dev, service):
    def eager(seen, write):
        post_back(dev, seen, {"result": "early"})
        reply(500)(seen, write)

    task = run(dev, service.answering(eager).url, callback=True)
    assert (task["result"], task["attempt"]) == ("early", 1)


def test_an_error_never_shows_the_callback_token(dev, service):
    endpoint = service.answering(lambda seen, write: reply(400, dict(seen.headers))(seen, write))
    task = run(dev, endpoint.url, callback=True)
    assert "[secret]" in task["error"]["message"]
    assert endpoint.request().headers["Taskmill-Callback-Url"][-26:] not in json.dumps(task)
