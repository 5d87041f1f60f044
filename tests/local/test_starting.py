"""Starting and stopping `taskmill dev`, and what it says when it cannot start."""

import os
import re
import signal
import socket
import subprocess
import sys
import urllib.request

import pytest
from click.testing import CliRunner

from taskmill.cli import main
from tests.local.support import HANDLERS, is_dead, lines, shares_servers
from tests.support.dev import running_dev, wait_until

COMMAND = [sys.executable, "-m", "taskmill", "dev", "--port", "0"]


def refusal(folder, *arguments):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], cwd=folder, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 1, done.stderr
    assert done.stderr.startswith("Error: "), done.stderr
    return done.stderr


def handler(type, name="run", options=""):
    return f"import taskmill\n@taskmill.handler({type!r}{options})\ndef {name}(task): pass\n"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            ["x = 1\nimport no_such_module"],
            r'0\.py cannot be imported:\n.*\n +File ".*0\.py", line 2',
        ),
        (["import os\nos._exit(3)"], r"0\.py failed: .*exit status 3"),
        (["x = 1"], r"0\.py has no function with @handler"),
        ([handler("a"), handler("a", "again")], r'type "a": run in .*0\.py, and again in .*1\.py'),
        ([handler("echo")], r'0\.py: run: the type "echo" is built in'),
        ([handler("a", options=", max_attempts=0")], r'Type "a" is refused: .*max_attempts'),
    ],
    ids=["import error", "crash", "no handler", "one type twice", "built-in type", "bad option"],
)
def test_handler_files_that_cannot_be_served(tmp_path, files, message):
    paths = [tmp_path / f"{number}.py" for number in range(len(files))]
    for path, text in zip(paths, files, strict=True):
        path.write_text(text)
    assert re.search(message, refusal(tmp_path, *paths))


def test_an_input_type_that_cannot_be_built_is_refused_in_one_line(tmp_path):
    (file := tmp_path / "app.py").write_text(handler("a").replace("(task)", "(task: 'Missing')"))
    done = subprocess.run([*COMMAND, file], cwd=tmp_path, capture_output=True, text=True)
    cause = "Its function failed: NameError: name 'Missing' is not defined"
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1] == f'Error: {file}: Type "a" is refused: {cause}'


def test_a_decorated_function_is_not_served_as_a_plain_one(tmp_path):
    (tmp_path / "app.py").write_text(handler("a"))
    assert "run is an @handler" in refusal(tmp_path, "--plain", "a=app.py:run")


def test_a_port_that_is_taken(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Cannot listen on port {port}" in refusal(tmp_path, "--port", port)


@shares_servers
def test_a_data_folder_that_is_in_use(dev, tmp_path):
    message = refusal(tmp_path, "--data", dev.data)
    assert f"(process {dev.process.pid}) is using {dev.data}" in message
    assert dev.run({"type": "echo"})["status"] == "SUCCESS"


def test_a_database_that_is_something_else(tmp_path):
    (tmp_path / "rows.sqlite").write_text("a letter to a friend")
    assert "rows.sqlite cannot be opened" in refusal(tmp_path, "--data", tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.py"], "does not exist"),
        (["--tick", "nan"], "number of seconds"),
        (["--workers", "0"], "--workers"),
        (["--allow-host", "https://example.com"], "no scheme"),
        (["--webhook-secret", "hunter2"], "whsec_"),
        (["--secret", "hunter2"], "NAME=VALUE"),
        (["--api-key", "hunter2 hunter2"], "no space"),
        (["--plain", "app.py"], "TYPE=FILE.py:FUNCTION"),
        (["--backend", "sqlite", "--dynamodb-endpoint", "http://127.0.0.1:9"], "does not go with"),
    ],
)
def test_options_that_make_no_sense(arguments, message):
    result = CliRunner().invoke(main, ["dev", *arguments])
    assert result.exit_code == 2
    assert message in result.output
    assert "hunter2" not in result.output


def test_with_no_options_it_prints_a_key_that_lasts_and_ends_cleanly(tmp_path):
    keys = []
    for stop in (signal.SIGINT, signal.SIGTERM):
        with subprocess.Popen(
            COMMAND,
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            text=True,
            # A shell ignores SIGINT in a command that it runs in the background.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as server:
            try:
                exports = (line.strip().partition("=")[2] for line in server.stdout if "=" in line)
                url, key = next(exports), next(exports)
                headers = {"Authorization": f"Bearer {key}"}
                with urllib.request.urlopen(
                    urllib.request.Request(f"{url}/v1/types", None, headers)
                ):
                    keys.append(key)
            finally:
                server.send_signal(stop)
        assert server.returncode == 0
    assert keys[0] == keys[1]
    stored = b"".join(path.read_bytes() for path in (tmp_path / ".taskmill").iterdir())
    assert keys[0].encode() not in stored


def test_killing_only_the_server_ends_every_worker_and_what_it_started(tmp_path):
    with running_dev(tmp_path, handlers=[HANDLERS]) as dev:
        dev.submit({"type": "spawns", "input": str(tmp_path / "pids")})
        pids = wait_until(lambda: lines(tmp_path / "pids"))[0].split()
        pids += [process.pid for process in dev.processes()]
        os.kill(dev.process.pid, signal.SIGKILL)
        wait_until(lambda: all(map(is_dead, pids)), seconds=30)
