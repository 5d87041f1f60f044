"""Seeded random requests, valid and not: no 500, and every reply as described."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.dev import running_dev

CONFIG = Path(__file__).with_name("schemathesis.toml")
EFFORT = {
    "sqlite": ["--phases=examples,coverage,fuzzing,stateful", "--max-examples=10"],
    "moto": ["--phases=examples,fuzzing", "--max-examples=3"],
}


@pytest.mark.timeout(900)
@pytest.mark.parametrize("backend", EFFORT)
def test_schemathesis_finds_nothing(backend, tmp_path):
    # The server allows no outside host, so no generated URL is ever called.
    with running_dev(tmp_path, backend=backend, tick=60) as dev:
        command = [Path(sys.executable).with_name("schemathesis"), f"--config-file={CONFIG}"]
        command += ["run", f"{dev.url}/openapi.json", "--checks=all", *EFFORT[backend]]
        command += [f"--header=Authorization: Bearer {dev.key}", "--no-color", "--no-shrink"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        print(run.stdout, run.stderr)
        assert run.returncode == 0
        assert "Traceback" not in dev.output()
