"""The roles allow what the functions do when they repair faults, which few other tests reach."""

import inspect
import re

from tests.deploy import tools
from tests.simulator import seeds
from tests.simulator.lambdas import Lambdas
from tests.simulator.storage import Bucket, Table
from tests.simulator.world import World
from tests.support.iam import template
from tests.support.iam.site.iam_guard import Need, allows

pytestmark = tools.shared

SEEDS = 100
ARN = "arn:aws:{}:us-east-1:123456789012:{}"


def rows(action, *pks):
    kinds = {re.sub("#(lock#|event#)?.*", r"#\1", pk) for pk in pks}
    return [Need(f"dynamodb:{action}", ARN.format("dynamodb", "table/<table>"), tuple(kinds))]


def blob(action, name):
    return [Need(f"s3:{action}", f"arn:aws:s3:::<bucket>/{name.partition('/')[0]}/")]


def invoke(function):
    name = function if function in ("scheduler", "monitor") else f"task-{function}"
    return [Need("lambda:InvokeFunction", ARN.format("lambda", f"function:<stack>-{name}"))]


def timer(seconds):
    send = [Need("sqs:SendMessage", ARN.format("sqs", "<queue>"))]
    return send if seconds >= 1 else invoke("scheduler")


# What the AWS adapters make of each port call.
NEEDS = {
    (Table, "get"): lambda key: rows("GetItem", key.pk),
    (Table, "get_many"): lambda keys: rows("BatchGetItem", *(key.pk for key in keys)),
    (Table, "range"): lambda pk, **_: rows("Query", pk),
    (Table, "insert"): lambda row: rows("PutItem", row.key.pk),
    (Table, "swap"): lambda row, _: rows("PutItem", row.key.pk),
    (Table, "add"): lambda key, *_: rows("UpdateItem", key.pk),
    (Table, "report"): lambda key, *_: rows("UpdateItem", key.pk),
    (Table, "delete"): lambda key, *_: rows("DeleteItem", key.pk),
    (Bucket, "put"): lambda name, _: blob("PutObject", name),
    (Bucket, "get"): lambda name, *_: blob("GetObject", name),
    (Bucket, "stream"): lambda name: blob("GetObject", name),
    (Bucket, "copy"): lambda source, target: blob("GetObject", source) + blob("PutObject", target),
    (Lambdas, "invoke"): lambda function, _: invoke(function),
    (Lambdas, "call"): lambda function, _: invoke(function),
    (Lambdas, "call_briefly"): lambda function, *_: invoke(function),
    (Lambdas, "set"): lambda _, seconds: timer(seconds),
}


def role_of(process, known):
    """The simulator has one API function, so the code that it runs tells which it stands for."""
    if process is None:
        return None
    if (name := process.function.name) != "api":
        return name if name in ("scheduler", "monitor") else "task-echo"
    frame = inspect.currentframe()
    while frame and process.name not in known:
        if found := re.match(r"functions\.(gateway|generator)", frame.f_globals["__name__"]):
            known[process.name] = found[1]
        frame = frame.f_back
    return known.get(process.name)


def test_every_call_in_the_simulator_is_allowed(stack, monkeypatch):
    seen, known, worlds = set(), {}, []

    def watched(method, needs):
        def call(port, *arguments, **options):
            if role := role_of(worlds[0].loop.process, known):
                seen.update((role, need) for need in needs(*arguments, **options))
            return method(port, *arguments, **options)

        return call

    def entered(world, enter=World.__enter__):
        worlds[:] = [world]
        return enter(world)

    monkeypatch.setattr(World, "__enter__", entered)
    for (port, name), needs in NEEDS.items():
        monkeypatch.setattr(port, name, watched(getattr(port, name), needs))
    for seed in range(SEEDS):
        known.clear()
        assert seeds.run(seed).violation is None

    roles = template.roles(stack)
    assert {role for role, _ in seen} == {
        "gateway",
        "generator",
        "scheduler",
        "monitor",
        "task-echo",
    }
    refused = {
        f"{role} {need}" for role, need in seen if not allows(roles[f"<stack>-{role}"], need)
    }
    assert not refused, "\n".join(sorted(refused))
