"""`sam build`'s output alone, under the Lambda emulator, with each function held to its role."""

import json
import os
import shutil
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from standardwebhooks import Webhook

from taskmill import aws
from taskmill.aws import provision
from taskmill.layer.build import find_python
from taskmill.stack import Settings
from taskmill.store import api_keys
from tests.deploy import tools
from tests.deploy.cloud import Cloud
from tests.deploy.emulator import Emulated
from tests.support import iam
from tests.support.aws import running_moto
from tests.support.iam import template
from tests.support.iam.template import ROOT, Stack

pytestmark = [tools.shared, pytest.mark.skipif(sys.platform != "linux", reason="Lambda is Linux")]

WEBHOOK_SECRET = "whsec_c2lnbnMgdGhlIHdlYmhvb2tzIG9mIGEgdGVzdA=="


@pytest.fixture(scope="module")
def cloud(stack, built, app, built_app, tmp_path_factory):
    """The core, the app of `taskmill init` and the Node.js example, as three stacks."""
    tools.need(python := find_python(), "Python 3.13")
    folder = tmp_path_factory.mktemp("cloud")
    added = Stack(app / "template.yaml", Core="<stack>")
    roles = template.roles(stack)
    # The example is reached by its tag, which the guard cannot see in a request.
    for statements in roles.values():
        statements += [
            it | {"Condition": {}, "Resource": "*:function:Slugify"}
            for it in statements
            if "StringEquals" in it.get("Condition", {})
        ]
    with running_moto() as url, iam.enforced(folder, roles) as guard:
        clients = aws.Clients.emulated(url)
        cloud = Cloud(clients, provision.create(clients, "built"), partial(Emulated, python))
        env = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
        env |= guard | {"AWS_ENDPOINT_URL": url, "AWS_ENDPOINT_URL_LAMBDA": cloud.lambdas.url}
        try:
            cloud.deploy(stack, built, env | {"TASKMILL_ALLOWED_HOSTS": "127.0.0.1"})
            cloud.deploy(added, built_app, env)
            cloud.deploy(Stack(ROOT / "examples/node/template.yaml", Core="<stack>"), None, env)
            cloud.lambdas.call("built-scheduler", cloud.tick_event)
            yield cloud
        finally:
            cloud.stop()


@pytest.fixture(scope="module")
def key(cloud):
    return api_keys.create(aws.build(cloud.clients, cloud.resources, Settings()), "", "admin")[1]


@pytest.fixture
def receiver():
    class Record(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.received[self.path] = self.headers, body
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Record) as server:
        server.received, server.url = {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def ask(cloud, key, method, path, body=None, expect=200):
    status, data = cloud.request(method, path, key, body)
    assert status == expect, data
    return json.loads(data)


def run(cloud, key, job):
    return cloud.finish(ask(cloud, key, "POST", "/v1/jobs", job, 201)["id"], key)


def test_a_job_runs_from_submission_to_success(cloud, key, receiver):
    cloud.put_secret("taskmill.webhook", WEBHOOK_SECRET)
    cloud.put_secret("crm", "the token")
    people = [{"name": "Ada"}, {"name": "B" * 5000}]
    call = {"url": f"{receiver.url}/call", "secret_headers": {"X-Token": "crm"}}
    steps = {
        "list": {"type": "echo", "input": people},
        "greet": {"type": "greet", "items_from": "list"},
        "tell": {"type": "http", "input": call, "input_from": {"/json": "greet"}},
    }
    hook = {"url": f"{receiver.url}/hook"}

    job = run(cloud, key, {"steps": steps, "delay_seconds": 5, "webhook": hook})
    cloud.lambdas.drain()

    assert (job["status"], job["counts"]["succeeded"]) == ("SUCCESS", 4)
    headers, body = receiver.received["/call"]
    assert json.loads(body) == [{"greeting": f"Hello, {it['name']}!"} for it in people]
    assert headers["X-Token"] == "the token"
    headers, body = receiver.received["/hook"]
    assert Webhook(WEBHOOK_SECRET).verify(body, dict(headers))["data"]["id"] == job["id"]


def test_an_approval_waits_to_be_resolved(cloud, key):
    job = ask(cloud, key, "POST", "/v1/jobs", {"type": "approval"}, 201)
    cloud.lambdas.drain()
    (task,) = ask(cloud, key, "GET", f"/v1/jobs/{job['id']}/tasks")["tasks"]
    assert task["waiting_for"] == "callback"
    ask(cloud, key, "POST", f"/v1/tasks/{task['id']}/resolve", {"result": "yes"})
    assert cloud.finish(job["id"], key)["result"] == "yes"


def test_the_decorators_options_and_schema_reach_the_registry(cloud, key):
    greet = ask(cloud, key, "GET", "/v1/types/greet")
    assert (greet["max_attempts"], greet["timeout_seconds"]) == (5, 60)
    refusal = ask(cloud, key, "POST", "/v1/jobs", {"type": "greet", "input": {}}, 422)
    assert "name" in refusal["detail"]


def test_the_node_example_reports_through_destinations(cloud, key):
    tools.need(shutil.which("node"), "Node.js")
    items = [{"title": "Crème brûlée, again!"}, {"title": "?!"}]
    job = run(cloud, key, {"type": "slugify", "items": items})
    good, bad = ask(cloud, key, "GET", f"/v1/jobs/{job['id']}/tasks")["tasks"]
    assert good["result"] == {"slug": "creme-brulee-again"}
    assert (bad["status"], bad["attempt"]) == ("FAILURE", 1)
    assert "The title has no letters" in bad["error"]["message"]


def test_both_timers_are_understood(cloud, key):
    cloud.lambdas.call("built-monitor", cloud.tick_event)
    status = ask(cloud, key, "GET", "/v1/status")
    assert all(status["timers"][role]["last_run_at"] for role in ("scheduler", "monitor"))


def test_the_layer_has_what_schedules_need(cloud, key):
    schedule = {"cron": "0 9 * * *", "timezone": "Asia/Tokyo", "job": {"type": "echo"}}
    assert cloud.request("PUT", "/v1/schedules/daily", key, schedule)[0] in (200, 201)
    saved = ask(cloud, key, "GET", "/v1/schedules/daily")
    assert "T00:00:00" in saved["next_run_at"]


@pytest.mark.parametrize("path", ["/", "/healthz", "/openapi.json", "/static/main.js"])
def test_the_keyless_routes_are_served(cloud, path):
    status, data = cloud.request("GET", path)
    assert status == 200 and data


def test_a_wrong_key_is_refused(cloud):
    assert cloud.request("GET", "/v1/jobs", "tm_wrong")[0] == 403


def test_the_sample_events_work(cloud):
    def invoke(function, name):
        event = json.loads((ROOT / "sam" / "events" / f"{name}.json").read_text())
        assert event.keys() <= cloud.http_event.keys() | cloud.tick_event.keys()
        return cloud.lambdas.call(f"built-{function}", event)

    job = json.loads(invoke("generator", "submit")["body"])
    invoke("scheduler", "tick")
    cloud.lambdas.drain()
    newest = json.loads(invoke("gateway", "list")["body"])["jobs"][0]
    assert (newest["id"], newest["status"]) == (job["id"], "SUCCESS")
