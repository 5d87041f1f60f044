"""Building a stack: from a function's environment, from a deployed stack's name, in an emulator."""

import copy
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from taskmill import aws
from taskmill.aws import deployed, provision, rows
from taskmill.aws.parameters import Parameters
from taskmill.store import api_keys
from tests.support.aws import fresh_name
from tests.support.aws_account import declared

pytestmark = pytest.mark.xdist_group("emulators")

NEEDED = {"TASKMILL_STACK": "prod", "TASKMILL_TABLE": "table", "TASKMILL_BUCKET": "bucket"}


def test_the_table_that_emulators_get_is_the_templates():
    properties = copy.deepcopy(declared()["Table"]["Properties"])
    for index in properties["GlobalSecondaryIndexes"]:
        # An option, which emulators have no use for.
        del index["WarmThroughput"]
    definition = provision.table_definition()
    assert {name: properties[name] for name in definition} == definition
    assert properties["TimeToLiveSpecification"] == {"AttributeName": rows.EXPIRY, "Enabled": True}
    assert "LocalSecondaryIndexes" not in properties


def test_settings_come_from_the_environment(monkeypatch):
    given = {
        "TASKMILL_API_URL": "https://api.test/",
        "TASKMILL_MAX_JOB_DAYS": "7",
        "TASKMILL_RETENTION_DAYS": "",
        "TASKMILL_ALLOWED_HOSTS": "a.test, b.test:8443,",
    }
    for name, value in (NEEDED | given).items():
        monkeypatch.setenv(name, value)
    settings = aws.from_environment().settings
    assert settings.scheduler_function == "prod-scheduler"
    assert settings.monitor_function == "prod-monitor"
    assert (settings.max_job_days, settings.retention_days) == (7, 14)
    assert settings.api_url == "https://api.test"
    assert settings.allowed_hosts == ("a.test", "b.test:8443")


def test_missing_variables_are_named(monkeypatch):
    monkeypatch.setenv("TASKMILL_STACK", "prod")
    with pytest.raises(RuntimeError, match="lacks TASKMILL_TABLE, TASKMILL_BUCKET"):
        aws.from_environment()


def test_a_bare_handler_loads_nothing_heavy():
    script = """
import sys
from taskmill import handler, runtime
with runtime.invocation() as stack, stack.observer.context(job_id="a"):
    stack.observer.count("Succeeded", "echo")
print(*sys.modules, file=sys.stderr)
"""
    env = os.environ | NEEDED | {"AWS_LAMBDA_INITIALIZATION_TYPE": "on-demand"}
    ran = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, check=True)
    loaded = set(ran.stderr.decode().split())
    assert "botocore.client" in loaded
    assert not loaded & {"boto3", "s3transfer", "aws_lambda_powertools", "pydantic", "jsonschema"}
    assert json.loads(ran.stdout)["Succeeded"] == 1


@pytest.mark.parametrize("setting", ["enable", "disable"])
def test_a_cold_start_is_not_searched_for_garbage_and_leaves_the_collector_as_it_was(setting):
    script = f"""
import gc, sys
gc.{setting}()
searched = []
gc.callbacks.append(lambda *_: searched.append(sys.modules["taskmill.runtime"]._bound is None)
    if "botocore" in sys.modules else None)
import taskmill
print(any(searched), gc.isenabled())
"""
    env = os.environ | NEEDED | {"AWS_LAMBDA_INITIALIZATION_TYPE": "on-demand"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert printed.split() == ["False", str(setting == "enable")]


@pytest.mark.parametrize("freezes", [False, True])
def test_a_cold_start_freezes_nothing_of_a_users_and_thaws_nothing(freezes):
    script = f"""
import gc, weakref
class Model: pass
model = Model()
model.cycle, alive = model, weakref.ref(model)
if {freezes}: gc.freeze()
threshold = gc.get_threshold()
import taskmill
del model
gc.collect()
print(alive() is not None, gc.get_threshold() == threshold)
"""
    env = os.environ | NEEDED | {"AWS_LAMBDA_INITIALIZATION_TYPE": "on-demand"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert printed.split() == [str(freezes), "True"]


def test_threads_share_one_client_whose_pool_has_room_for_them_all():
    clients = aws.Clients()
    with ThreadPoolExecutor(8) as pool:
        (client,) = set(pool.map(lambda _: clients.dynamodb, range(8)))
    assert client.meta.config.max_pool_connections > aws.THREADS


def test_an_emulators_clients_take_nothing_from_the_users_aws_settings(monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "gone")
    monkeypatch.setenv("AWS_DEFAULTS_MODE", "mobile")
    clients = aws.Clients.emulated("http://127.0.0.1:1", {"dynamodb": "http://127.0.0.1:2"})
    assert clients.dynamodb.meta.endpoint_url == "http://127.0.0.1:2"
    assert clients.sqs.meta.endpoint_url == "http://127.0.0.1:1"
    assert clients.session.get_config_variable("defaults_mode") == "legacy"
    assert clients.session.get_credentials().access_key == "taskmill"


@pytest.fixture
def deploy(moto, monkeypatch):
    """Deploys a stack with these outputs. moto's CloudFormation needs packages that we lack."""
    stacks = {}

    def describe(params, **_):
        if (name := params["body"]["StackName"]) not in stacks:
            error = {"Code": "ValidationError", "Message": f"Stack with id {name} does not exist"}
            return SimpleNamespace(status_code=400), {"Error": error}
        outputs = [{"OutputKey": key, "OutputValue": it} for key, it in stacks[name].items()]
        return SimpleNamespace(status_code=200), {"Stacks": [{"Outputs": outputs}]}

    def clients(**options):
        # With nothing chosen, an emulator's patient timeouts, which a loaded machine needs.
        made = aws.Clients(**options) if any(options.values()) else aws.Clients.emulated(moto)
        made.session.register("before-call.cloudformation.DescribeStacks", describe)
        return made

    def deploy(outputs):
        stacks[name := fresh_name()] = outputs
        return name

    monkeypatch.setattr(deployed, "Clients", clients)
    return deploy


def test_a_deployed_stack_is_found_by_its_name(moto, deploy):
    clients = aws.Clients.emulated(moto)
    resources = provision.create(clients, fresh_name())
    assert provision.create(clients, resources.stack) == resources
    outputs = {"ApiUrl": "https://api.test/", "TableName": resources.table, "BucketName": "b"}
    name = deploy(outputs)

    found = deployed.connect(name)
    key, secret = api_keys.create(found.stack, "ci", "read")
    assert found.api_url == "https://api.test"
    assert api_keys.find(aws.build(clients, resources, found.stack.settings), secret).id == key.id
    assert found.secrets.put("taskmill.webhook", "first", overwrite=False)
    assert not found.secrets.put("taskmill.webhook", "second", overwrite=False)
    assert Parameters(clients, name, "secrets").get("taskmill.webhook") == "first"
    stored = clients.ssm.get_parameter(Name=f"/taskmill/{name}/secrets/taskmill.webhook")
    assert stored["Parameter"]["Type"] == "SecureString"


def test_a_stack_that_cannot_be_reached_says_why(deploy, monkeypatch, tmp_path):
    def reason(name, **options):
        with pytest.raises(deployed.Unreachable) as raised:
            deployed.connect(name, **options)
        return str(raised.value)

    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    assert 'no stack "absent" in eu-west-1' in reason("absent", region="eu-west-1")
    assert "not Taskmill's own stack" in reason(deploy({"Other": "1"}))
    assert "(misspelt) could not be found" in reason("prod", profile="misspelt")
    (tmp_path / "config").write_text("[profile bare]\n")
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    assert "--region" in reason("prod", profile="bare")
