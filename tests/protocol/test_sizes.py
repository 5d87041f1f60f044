"""Bounds that keep a handler's side, each record and each file small enough to follow."""

import importlib
import json
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

import msgspec

from taskmill import model, ports, protocol

MOST_MODULES = 30
MOST_FIELDS = 30
MOST_LINES = 400
ROOT = Path(__file__).parents[2]

ENVELOPE = protocol.Envelope(
    protocol=protocol.VERSION,
    row=ports.Key("task#job", "main"),
    claim="token",
    queue="running#0",
    due=0,
    tick=0,
    flags=(protocol.Flag(ports.Key("job#job", "-"), protocol.STOP),),
    scheduler="prod-scheduler",
    folder="jobs/job/",
    id="task",
    job_id="job",
    step="main",
    type="pad",
    attempt=1,
    key_stem="stem",
    input=protocol.Span("input", 0, 4),
    timeout_seconds=60,
    wait_seconds=60,
)
FLAG_ROW = {
    "pk": {"S": "job#job"},
    "sk": {"S": "-"},
    "format": {"N": str(ports.FORMAT)},
    "flag": {"S": protocol.GO},
}
LAMBDA = {
    "AWS_LAMBDA_INITIALIZATION_TYPE": "on-demand",
    "TASKMILL_STACK": "prod",
    "TASKMILL_TABLE": "table",
    "TASKMILL_BUCKET": "bucket",
}


def test_a_handler_that_runs_a_task_loads_few_of_our_modules_and_none_of_the_cores():
    command = [sys.executable, Path(__file__).with_name("lone_task.py")]
    command += map(msgspec.json.encode, (ENVELOPE, FLAG_ROW))
    lines = subprocess.check_output(command, env=os.environ | LAMBDA).splitlines()
    [ran] = [it for it in map(json.loads, lines) if "modules" in it]
    assert "result" in ran["report"]
    assert set(ran["operations"]) == {"UpdateItem", "GetItem", "GetObject", "PutObject", "Invoke"}

    ours = sorted(name for name in ran["modules"] if name.partition(".")[0] == "taskmill")
    assert len(ours) <= MOST_MODULES, ours
    assert not {"taskmill.engine", "taskmill.store", "taskmill.model"} & set(ours)


def test_no_record_has_too_many_fields():
    modules = pkgutil.walk_packages(model.__path__, "taskmill.model.")
    sizes = {
        f"{it.__module__}.{it.__name__}": len(it.__struct_fields__)
        for module in modules
        for it in vars(importlib.import_module(module.name)).values()
        if isinstance(it, type) and issubclass(it, msgspec.Struct)
        if it.__module__.startswith("taskmill.model.")
    }
    assert "taskmill.model.runs.TaskRun" in sizes
    assert {name: size for name, size in sizes.items() if size > MOST_FIELDS} == {}


def test_no_source_file_is_too_long():
    files = [*ROOT.glob("src/**/*.py"), *ROOT.glob("functions/**/*.py")]
    lengths = {str(it.relative_to(ROOT)): it.read_bytes().count(b"\n") for it in files}
    assert "src/taskmill/protocol.py" in lengths
    assert {name: length for name, length in lengths.items() if length > MOST_LINES} == {}
