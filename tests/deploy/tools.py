"""Running sam, and marking the tests that share its builds."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.iam.template import ROOT, SAM

shared = pytest.mark.xdist_group("deploy")


def need(found: object, what: str) -> None:
    if not found:
        assert os.environ.get("CI") != "true", f"CI needs {what}."
        pytest.skip(f"needs {what}")


def run(*command: str | Path, cwd: Path = ROOT, env: dict[str, str] | None = None) -> str:
    quiet = {"SAM_CLI_TELEMETRY": "0", "__SAM_CLI_APP_DIR": str(SAM / "home")}
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | quiet | (env or {}), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sam(*arguments: str | Path, cwd: Path = ROOT) -> str:
    return run(SAM / "bin" / "sam", *arguments, cwd=cwd)
