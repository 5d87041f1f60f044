"""The part of Lambda that `taskmill dev` plays."""

import json
import os
import subprocess
import sys
import time

import pytest

from tests.local.support import HANDLERS, WORKERS, attempts, is_dead, lines, shares_servers
from tests.support.dev import NO_TICKS, running_dev, wait_until

pytestmark = shares_servers


@pytest.mark.parametrize("how", ["alone", "leaves a child"])
def test_a_crash_reaches_the_monitor_without_a_tick(each_dev, how):
    job = each_dev.run({"type": "exits", "input": how})
    assert job["result"] == "survived"
    error = attempts(each_dev, job)[0]["error"]
    assert error["code"] == "zombie"
    assert "exit status 7" in error["message"]


def test_a_timer_fires_without_a_tick_and_never_early(each_dev):
    started = time.time()
    assert each_dev.run({"type": "echo", "delay_seconds": 1.5})["status"] == "SUCCESS"
    assert time.time() - started >= 1.5


def test_a_plain_function_reports_through_its_destination(each_dev):
    result = each_dev.run({"type": "double", "input": 21})["result"]
    assert result == {"doubled": 42, "function": "local-task-double"}
    failed = each_dev.run({"type": "double", "input": "raise", "max_attempts": 1})
    error = attempts(each_dev, failed)[0]["error"]
    assert (error["code"], error["message"]) == ("handler_error", "ValueError: not a number")


def test_a_handler_runs_under_its_functions_name(dev):
    assert dev.run({"type": "whoami"})["result"] == "local-task-whoami"


def test_prints_and_tracebacks_are_shown_as_plain_text(dev):
    dev.run({"type": "talks"})
    output = dev.output()
    assert "said by the handler\n" in output
    assert f'File "{HANDLERS}"' in output
    assert "LookupError: \\x1b[2Jnothing here" in output
    assert "\x1b" not in output
    assert dev.key not in output


def test_a_pause_holds_back_what_waits_for_a_worker(each_dev, tmp_path):
    dev, log, gate = each_dev, tmp_path / "log", tmp_path / "gate"
    job = dev.submit({"type": "gated", "items": [{"log": str(log), "gate": str(gate)}] * 6})
    wait_until(lambda: len(lines(log)) == WORKERS and len(dev.tasks(job, status="PROGRESS")) == 6)
    assert dev.request("PATCH", "/v1/types/gated", json={"paused": True}).status == 200
    try:
        # A scheduler takes back the claims that no worker has begun.
        wait_until(lambda: len(dev.tasks(job, status="PROGRESS")) == WORKERS)
        gate.touch()
        wait_until(lambda: len(dev.tasks(job, status="SUCCESS")) >= WORKERS)
        assert dev.run({"type": "echo", "items": [1, 2, 3]})["status"] == "SUCCESS"
        assert len(lines(log)) == WORKERS
    finally:
        dev.request("PATCH", "/v1/types/gated", json={"paused": None})
    assert dev.finish(job)["status"] == "SUCCESS"
    assert [task["attempt"] for task in dev.tasks(job)] == [1] * 6


def test_the_handlers_of_a_cancelled_job_give_up_their_workers(dev, tmp_path):
    log, gate = tmp_path / "log", tmp_path / "gate"
    job = dev.submit({"type": "gated", "items": [{"log": str(log), "gate": str(gate)}] * WORKERS})
    wait_until(lambda: len(lines(log)) == WORKERS)
    try:
        dev.request("POST", f"/v1/jobs/{job['id']}/cancel")
        other = dev.submit({"type": "gated", "input": {"log": str(log)}})
        assert dev.finish(other, seconds=30)["status"] == "SUCCESS"
    finally:
        gate.touch()


def test_busy_handlers_stop_neither_the_api_nor_the_scheduler(each_dev, tmp_path):
    dev, log, gate = each_dev, tmp_path / "log", tmp_path / "gate"
    busy = dev.submit({"type": "gated", "items": [{"log": str(log), "gate": str(gate)}] * 40})
    wait_until(lambda: len(lines(log)) >= WORKERS)
    wait_until(lambda: len(dev.tasks(busy, status="PROGRESS")) == 40)
    late = dev.submit({"type": "gated", "input": {"log": str(log)}})
    (task,) = wait_until(lambda: dev.tasks(late, status="PROGRESS"))
    # Another round trip through the scheduler, by which time the claimed task has been queued.
    assert dev.run({"type": "echo", "items": []})["status"] == "SUCCESS"
    assert len(lines(log)) == WORKERS

    gate.touch()
    assert dev.finish(busy)["status"] == dev.finish(late)["status"] == "SUCCESS"
    order = [line.split()[0] for line in lines(log)]
    assert order.index(task["id"]) < 30, "It waited for the whole batch, and did not take turns."


def test_namespaces_take_turns_for_the_workers_however_many_jobs_each_has(dev, tmp_path):
    log, gate = tmp_path / "log", tmp_path / "gate"
    batch = {"type": "gated", "input": {"log": str(log), "gate": str(gate)}}
    many = [dev.submit(batch | {"items": [{}] * 2, "namespace": "north"}) for _ in range(20)]
    lone = dev.submit(batch | {"items": [{}] * 8, "namespace": "south"})
    wait_until(lambda: len(dev.tasks(lone, status="PROGRESS")) == 8)
    # Another round trip through the scheduler, by which time the claimed tasks have been queued.
    assert dev.run({"type": "echo", "items": []})["status"] == "SUCCESS"

    gate.touch()
    assert {dev.finish(job)["status"] for job in (*many, lone)} == {"SUCCESS"}
    turns = [at for at, line in enumerate(lines(log)) if line.startswith(lone["id"])]
    # By traces alone, half of them would come after all 40 of the others.
    assert turns[4] < 30, turns


@pytest.mark.slow
def test_sleeping_schedulers_hold_up_no_other_job(tmp_path):
    # A scheduler sleeps when a timer is early. Here such a sleep never ends.
    prepare = """if True:
        import sys, threading
        if "taskmill.local.nursery" in sys.orig_argv:
            from taskmill.local.link import Link
            from taskmill.system import SystemClock
            def sleep(*_):
                print("asleep")
                threading.Event().wait()
            SystemClock.sleep = sleep
            Link.set = lambda self, event, _: self.invoke("local-scheduler", event)
    """
    with running_dev(tmp_path, tick=NO_TICKS, prepare=prepare) as dev:
        for _ in range(10):
            dev.submit({"type": "echo", "delay_seconds": 600})
        wait_until(lambda: dev.output().count("asleep") >= 10, seconds=60)
        assert dev.run({"type": "echo"})["status"] == "SUCCESS"


@pytest.mark.slow
def test_a_function_that_times_out_is_killed_with_what_it_started(tmp_path):
    args = ["--function-timeout", 3]
    with running_dev(tmp_path, handlers=[HANDLERS], tick=NO_TICKS, args=args) as dev:
        job = dev.run({"type": "spawns", "input": str(tmp_path / "pids")})
        error = attempts(dev, job)[0]["error"]
        assert error["code"] == "zombie"
        assert "timed out after 3.00 seconds" in error["message"]
        wait_until(lambda: all(map(is_dead, lines(tmp_path / "pids")[0].split())))


def test_a_zombie_runs_on_but_holds_no_worker(tmp_path):
    log = tmp_path / "log"
    stuck = {"log": str(log), "gate": str(tmp_path / "never")}
    with running_dev(tmp_path, handlers=[HANDLERS], tick=0.3, args=["--workers", 1]) as dev:
        job = dev.run({"type": "gated", "input": stuck, "timeout_seconds": 1, "max_attempts": 2})
        assert [it["error"]["code"] for it in attempts(dev, job)] == ["zombie", "zombie"]
        other = {"type": "gated", "input": {"log": str(tmp_path / "other")}}
        assert dev.run(other)["status"] == "SUCCESS"
        assert [is_dead(line.split()[2]) for line in lines(log)] == [False, False]


def test_hung_handlers_of_one_type_stop_no_other(each_dev, tmp_path):
    log, gate = tmp_path / "log", tmp_path / "gate"
    hung = each_dev.submit({"type": "gated", "items": [{"log": str(log), "gate": str(gate)}] * 4})
    wait_until(lambda: len(lines(log)) == WORKERS)
    try:
        assert each_dev.run({"type": "whoami"})["status"] == "SUCCESS"
        assert len(lines(log)) == WORKERS
    finally:
        gate.touch()
    each_dev.finish(hung)


def test_of_too_many_abandoned_handlers_the_oldest_is_killed(tmp_path):
    log = tmp_path / "log"
    stuck = {"type": "gated", "input": {"log": str(log), "gate": str(tmp_path / "never")}}
    few = "from taskmill.local import pool; pool.MOST_EXTRA = 2"
    with running_dev(tmp_path, handlers=[HANDLERS], args=["--workers", 1], prepare=few) as dev:
        for number in range(1, 5):
            job = dev.submit(stuck)
            wait_until(lambda number=number: len(lines(log)) == number)
            dev.request("POST", f"/v1/jobs/{job['id']}/cancel")
        pids = [line.split()[2] for line in lines(log)]
        wait_until(lambda: [is_dead(pid) for pid in pids] == [True, True, False, False])
        wait_until(lambda: dev.output().count("too many that were given up") == 2)


def test_types_share_no_process(each_dev):
    spoiled = each_dev.run({"type": "spoils"})["result"]
    clean = each_dev.run({"type": "inspects"})["result"]
    assert clean["pid"] != spoiled
    assert clean["spoiled"] is None
    # Its alarm goes off between two tasks, and costs the next of its own type no attempt.
    wait_until(lambda: is_dead(spoiled))
    assert [it["error"] for it in attempts(each_dev, each_dev.run({"type": "spoils"}))] == [None]


def test_a_tick_that_is_stuck_on_one_job_stops_no_other(tmp_path):
    # Only ticks move work here, and each that dispatches the type "whoami" never returns.
    prepare = """if True:
        import threading
        from taskmill.local import lambdas
        from taskmill.local.link import Link
        lambdas.TICK_PATIENCE_SECONDS = 0.3
        def invoke(self, function, event, invoke=Link.invoke):
            if function == "local-task-whoami":
                print("stuck")
                threading.Event().wait()
            invoke(self, function, event)
        Link.invoke = invoke
    """
    options = {"handlers": [HANDLERS], "tick": 0.2, "wakeups": False, "prepare": prepare}
    with running_dev(tmp_path, **options) as dev:
        dev.submit({"type": "whoami"})
        wait_until(lambda: "stuck" in dev.output())
        assert dev.finish(dev.submit({"type": "echo"}), seconds=60)["status"] == "SUCCESS"


@pytest.mark.slow
def test_a_queued_event_meets_the_reloaded_code_and_a_plain_one_may_wait(tmp_path):
    file, log, gate = tmp_path / "app.py", tmp_path / "log", tmp_path / "gate"
    text = (
        f"import runpy, taskmill\nshared = runpy.run_path({str(HANDLERS)!r})\n"
        "def run(task):\n"
        f"    shared['note']({str(log)!r}, 'began'), shared['wait_for']({str(gate)!r})\n"
        "    return VERSION\n"
        "version = taskmill.handler('version')(run)\n"
        "def plain(event, context): return run(event)\n"
    )
    file.write_text(text.replace("VERSION", "1"))
    args = ["--workers", 1, "--plain", f"plain={file}:plain"]
    with running_dev(tmp_path, handlers=[file], tick=0.5, args=args) as dev:
        running = [dev.submit({"type": type}) for type in ("version", "plain")]
        wait_until(lambda: len(lines(log)) == 2)
        queued = dev.submit({"type": "version"})
        wait_until(lambda: dev.tasks(queued, status="PROGRESS"))
        dev.edit(file, text.replace("VERSION", "22"))
        plain = dev.submit({"type": "plain", "timeout_seconds": 2, "max_attempts": 1})
        # For longer than three ticks and its timeout.
        assert dev.get(f"/v1/jobs/{plain['id']}?wait=5")["status"] == "PROGRESS"
        gate.touch()
        assert [dev.finish(job)["result"] for job in (*running, queued, plain)] == [1, 1, 22, 22]


def source(type, result):
    return (
        "from taskmill import handler\nfrom . import words\n\n"
        f"@handler({json.dumps(type)})\ndef run(task):\n    return {result}\n"
    )


def test_changed_files_are_reloaded(tmp_path):
    (package := tmp_path / "code/greetings").mkdir(parents=True)
    (package / "__init__.py").touch()
    file, neighbour = package / "app.py", package / "words.py"
    file.write_text(source("greet", "words.HELLO"))
    neighbour.write_text("HELLO = 'hello'")
    with running_dev(tmp_path, handlers=[file], tick=NO_TICKS) as dev:
        assert dev.run({"type": "greet"})["result"] == "hello"

        dev.edit(file, source("greet", "words.HELLO.upper()"))
        assert dev.run({"type": "greet"})["result"] == "HELLO"

        # Of the same size and in the same second, which is all that a .pyc file remembers.
        stamp = neighbour.stat().st_mtime_ns // 10**9 * 10**9
        draft = package / "draft"
        draft.write_text("HELLO = 'howdy'")
        os.utime(draft, ns=(stamp, stamp))
        draft.replace(neighbour)
        wait_until(lambda: dev.output().count("Reloaded") == 2)
        assert dev.run({"type": "greet"})["result"] == "HOWDY"

        dev.edit(file, source("greet", "("))
        assert "SyntaxError" in dev.output()
        # Enough items to need new workers, which must get the last good version too.
        batch = dev.run({"type": "greet", "items": [0] * 20})
        assert {task["result"] for task in dev.tasks(batch)} == {"HOWDY"}

        dev.edit(file, source("wave", "1"))
        assert dev.run({"type": "wave"})["result"] == 1
        wait_until(lambda: dev.request("POST", "/v1/jobs", json={"type": "greet"}).status == 422)


def test_a_job_that_is_submitted_just_after_a_save_runs_the_saved_code(tmp_path):
    (package := tmp_path / "counting").mkdir()
    (package / "__init__.py").touch()
    (package / "words.py").touch()
    (file := package / "app.py").write_text(source("count", "0"))
    with running_dev(tmp_path, handlers=[file], tick=NO_TICKS) as dev:
        for number in (1, 22, 333):
            file.write_text(source("count", str(number)))
            assert dev.run({"type": "count"})["result"] == number


@pytest.mark.parametrize("are_packages", [False, True])
def test_handlers_in_two_folders_each_get_their_own_neighbours(tmp_path, are_packages):
    for name in "ab":
        (folder := tmp_path / name).mkdir()
        if are_packages:
            (folder / "__init__.py").touch()
        (folder / "util.py").write_text(f"NAME = {name!r}\n")
        (folder / "late.py").write_text(f"calls = [{name!r}]\n")
        (folder / "app.py").write_text(
            "import taskmill, util\n"
            f"@taskmill.handler({name!r})\n"
            "def run(task):\n"
            "    import late\n"
            "    late.calls.append(util.NAME)\n"
            "    return ''.join(late.calls)\n"
        )
    files = [tmp_path / name / "app.py" for name in "ab"]
    with running_dev(tmp_path / "dev", handlers=files, args=["--workers", 1]) as dev:
        assert [dev.run({"type": it})["result"] for it in "abab"] == ["aa", "bb", "aaa", "bbb"]
        dev.edit(tmp_path / "a/util.py", "NAME = 'edited'\n")
        assert dev.run({"type": "a"})["result"] == "aedited"


def test_a_handler_that_one_file_imports_from_another_is_one_handler(tmp_path):
    (first := tmp_path / "first.py").write_text(
        "import taskmill\nrun = taskmill.handler('one')(lambda _: 1)\n"
    )
    (second := tmp_path / "second.py").write_text("from first import run\n")
    with running_dev(tmp_path / "dev", handlers=[second, first]) as dev:
        assert dev.run({"type": "one"})["result"] == 1


def test_a_handler_under_another_decorator_is_served_through_it(tmp_path):
    (file := tmp_path / "traced.py").write_text(
        "import functools, taskmill\n"
        "def traced(inner):\n"
        "    return functools.wraps(inner)(lambda *it: print('traced') or inner(*it))\n"
        "@traced\n"
        "@taskmill.handler('one')\n"
        "def run(task): return 1\n"
    )
    with running_dev(tmp_path / "dev", handlers=[file]) as dev:
        before = dev.output().count("traced\n")
        assert dev.run({"type": "one"})["result"] == 1
        assert dev.output().count("traced\n") == before + 1


def test_a_worker_whose_server_has_died_ends_in_silence():
    code = (
        "import socket\n"
        "from taskmill.local.messages import Channel\n"
        "from taskmill.local.link import Link\n"
        "ours, servers = socket.socketpair()\n"
        "servers.close()\n"
        "Link(Channel(ours)).set(b'{}', 1)\n"
        "print('went on')\n"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
