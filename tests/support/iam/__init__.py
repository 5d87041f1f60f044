"""Holds each function of a local stack to its role in template.yaml, which moto does not."""

import json
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.support.iam import template

SITE = Path(__file__).parent / "site"


@contextmanager
def enforced(folder: Path, roles: dict[str, list[dict]] | None = None) -> Iterator[dict[str, str]]:
    """Environment variables under which AWS calls are checked. On exit, any refusal fails.

    A call is checked in a process that has AWS_LAMBDA_FUNCTION_NAME, TASKMILL_STACK, TASKMILL_TABLE
    and TASKMILL_BUCKET, and refused with AccessDeniedException as on AWS.
    """
    if roles is None and not template.has_sam():
        warnings.warn("IAM rights are not checked: run `make tools` first.", stacklevel=1)
        yield {}
        return
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "iam-roles.json").write_text(json.dumps(roles or template.roles()))
    (folder / "iam-calls.txt").write_text("")
    paths = filter(None, (str(SITE), os.environ.get("PYTHONPATH")))
    try:
        yield {"PYTHONPATH": os.pathsep.join(paths), "IAM_GUARD_FOLDER": str(folder)}
    finally:
        refused = "\n".join(sorted(calls(folder, "refused")))
        assert not refused, f"template.yaml's roles do not allow:\n{refused}"


def calls(folder: Path, verdict: str) -> set[str]:
    """Each kind of call that was "allowed" or "refused", as `FUNCTION ACTION TARGET`."""
    lines = (line.partition(" ") for line in (folder / "iam-calls.txt").read_text().splitlines())
    return {call for given, _, call in lines if given == verdict}
