import json

import pytest
from click.testing import CliRunner

from taskmill.cli import main
from tests.client.servers import client, closed_url, dev, pauses, stub

__all__ = ["client", "closed_url", "dev", "pauses", "stub"]


@pytest.fixture
def taskmill(request, tmp_path, monkeypatch):
    """Runs the command in this process and an empty folder, against the test's `dev` or `stub`."""
    monkeypatch.chdir(tmp_path)
    server = request.getfixturevalue("dev" if "dev" in request.fixturenames else "stub")
    env = {"TASKMILL_URL": server.url, "TASKMILL_API_KEY": getattr(server, "key", "key")}

    def run(*args, input=None, code=0, **variables):
        result = CliRunner().invoke(
            main, args, input, env | variables, False, color=True, prog_name="taskmill"
        )
        assert result.exit_code == code, result.output
        result.json = lambda: json.loads(result.stdout)
        result.lines = lambda: [json.loads(line) for line in result.stdout.splitlines()]
        return result

    return run
