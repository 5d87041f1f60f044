"""`taskmill doctor` on a sound stack, and on one that is broken in each way that it looks for."""

import json
from contextlib import contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner
from werkzeug import Response

from taskmill.cli import main
from taskmill.cli.checkups import CHECKUPS
from tests.support.aws import running_moto
from tests.support.buckets import answering
from tests.support.dev import BACKENDS, NO_TICKS, running_dev

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("doctor")]

UNTRUSTED = """<ErrorResponse><Error><Code>AccessDenied</Code>
<Message>not authorized to perform: sts:AssumeRole</Message></Error></ErrorResponse>"""


def examine(dev, *arguments, key=None):
    given = ["--url", dev.url, "--api-key", key or dev.key, *arguments]
    ran = CliRunner().invoke(main, ["doctor", *given, "--json"], catch_exceptions=False)
    found = json.loads(ran.stdout)
    assert ran.exit_code == (0 if found["ok"] else 1)
    return {it["name"]: it for it in found["checks"]}


@contextmanager
def breakable(folder, **options):
    (fault := folder / "fault").write_text("")
    prepare = f"import runpy; runpy.run_path({str(Path(__file__).with_name('broken.py'))!r})"
    with running_dev(folder, env={"FAULT_FILE": str(fault)}, prepare=prepare, **options) as dev:
        dev.fault = fault
        yield dev


@pytest.fixture(scope="module")
def tickless(tmp_path_factory):
    """As on AWS, no tick comes to a job's help within the doctor's patience."""
    with (
        answering(Response(UNTRUSTED, 403)) as url,
        breakable(
            tmp_path_factory.mktemp("doctor"), tick=NO_TICKS, args=["--aws-endpoint", url]
        ) as dev,
    ):
        yield dev


@pytest.fixture(scope="module")
def ticking(tmp_path_factory):
    with breakable(tmp_path_factory.mktemp("doctor"), tick=0.5) as dev:
        yield dev


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_sound_stack_passes_every_check(tmp_path, backend):
    with (
        running_moto() as url,
        running_dev(tmp_path, backend=backend, tick=4, args=["--aws-endpoint", url]) as dev,
    ):
        found = examine(dev, "--patience", "60")
        assert dev.get("/v1/failures")["tasks"] == []
        assert "taskmill.doctor" not in json.dumps(dev.get("/v1/types"))
    assert [it["status"] for it in found.values()] == ["ok"] * len(CHECKUPS), found
    assert "ms a hop" in found["chain"]["detail"]
    assert "arn:aws:" in found["role"]["detail"]


@pytest.mark.parametrize(
    ("name", "seen", "fix"),
    [
        ("task", "stood still", "invoke STACK-scheduler"),
        ("chain", "stood still", "RecursiveLoop: Allow"),
        ("timer", "stood still", "event source mapping Timers"),
        ("crash", "(running)", "OnFailure destination"),
        ("large value", "s3:PutObject", "jobs*"),
        ("upload", "s3:PutObject", "uploads*"),
        ("callback", "callback URL did not work", "TASKMILL_API_URL"),
        ("role", "sts:AssumeRole", "trust policy"),
    ],
)
def test_it_names_what_is_broken_and_cancels_what_is_stuck(tickless, name, seen, fix):
    tickless.fault.write_text("")
    assert examine(tickless, "--only", "task")["task"]["status"] == "ok"
    tickless.fault.write_text(name)
    patience = "4" if seen in ("stood still", "(running)") else "60"
    found = examine(tickless, "--only", name, "--patience", patience)[name]
    assert found["status"] == "failed"
    assert seen in found["detail"]
    assert fix in found["fix"]
    last = tickless.get(f"/v1/jobs/{tickless.get('/v1/jobs')['jobs'][0]['id']}")
    assert last["finished_at"] or last["history"][-1]["action"] == "cancel"


def test_a_role_that_trusts_the_handler_and_not_the_scheduler_fails(tmp_path):
    with running_moto() as url, breakable(tmp_path, args=["--aws-endpoint", url]) as dev:
        assert examine(dev, "--only", "role")["role"]["status"] == "ok"
        dev.fault.write_text("scheduler's role")
        found = examine(dev, "--only", "role")["role"]
    assert found["status"] == "failed"
    assert "The scheduler cannot use the role" in found["detail"]
    assert "sts:AssumeRole" in found["detail"]


@pytest.mark.parametrize("role", ["scheduler", "monitor"])
def test_it_names_the_tick_that_has_stopped(ticking, role):
    ticking.fault.write_text(name := f"{role} tick")
    examine(ticking, "--only", "task")
    found = examine(ticking, "--only", name, "--only", "backlog", "--patience", "1")
    assert (found[name]["status"], found["backlog"]["status"]) == ("failed", "skipped")
    assert f"{role.title()}Tick" in found[name]["fix"]
    assert examine(ticking, "--only", "backlog")["backlog"]["status"] == "failed"


def test_without_a_key_that_may_write_nothing_else_is_tried(ticking):
    for key in ("wrong", ticking.create_key("read")):
        found = examine(ticking, key=key)
        assert "taskmill keys create" in found.pop("api")["fix"]
        assert {it["status"] for it in found.values()} == {"skipped"}


def test_having_no_role_is_no_failure(ticking):
    given = ["--url", ticking.url, "--api-key", ticking.key, "--only", "role"]
    ran = CliRunner().invoke(main, ["doctor", *given])
    assert ran.exit_code == 0
    assert ran.stdout.splitlines()[1].startswith("skipped  role ")
    assert "--aws-endpoint" in ran.stdout
