"""S3 by the other ways in: the builder, the test kit and the command line's flags."""

import json
import subprocess
import sys
import zipfile
from dataclasses import fields
from io import BytesIO

import click
import pytest
from pydantic import BaseModel
from werkzeug import Response

from taskmill import Graph, Task, handler
from taskmill.aws.roles import LocalRoles
from taskmill.builder import in_s3
from taskmill.cli import compose
from taskmill.documents.s3 import FileOptionsDocument
from taskmill.engine.s3 import sources
from taskmill.files.source import Options
from taskmill.ports import Submitter
from taskmill.testing import run_job
from tests.support.aws import running_moto
from tests.support.buckets import answering


class Sale(BaseModel):
    code: str
    amount: float


@handler("double")
def double(task: Task[Sale]) -> dict[str, float]:
    return {task.input.code: task.input.amount * 2}


@pytest.fixture(scope="module")
def aws():
    with running_moto() as url:
        s3 = LocalRoles(url).client(Submitter(), "s3")
        s3.create_bucket(Bucket="kit")
        yield url, s3


def test_a_built_graph_reads_cells_by_its_types_schema_and_writes(aws):
    url, s3 = aws
    s3.put_object(Bucket="kit", Key="a.csv", Body="code;sum\n007;1.250\n")
    graph = Graph()
    named = graph.step("echo", "s3://kit/a.csv")
    file = in_s3(named.result, decimal=",", rename={"sum": "amount"})
    written = graph.batch(double, file).write_to(graph.input)
    job = run_job(
        graph.returns(written.result.url).job("s3://kit/out/"), [double], aws_endpoint=url
    )
    key = job.result.removeprefix("s3://kit/").replace("manifest.json", "00000000.jsonl")
    assert json.load(s3.get_object(Bucket="kit", Key=key)["Body"])["result"] == {"007": 2500}


def test_the_builder_takes_urls_that_f_strings_make_from_the_running_job(aws):
    url, s3 = aws
    s3.put_object(Bucket="kit", Key="monday.csv", Body="code,amount\n007,2\n")
    graph = Graph()
    written = graph.batch(double, f"s3://kit/{graph.input}.csv").write_to(
        f"s3://kit/{graph.input}/"
    )
    job = run_job(graph.returns(written.result.url).job("monday"), [double], aws_endpoint=url)
    assert job.result.startswith("s3://kit/monday/")
    key = job.result.removeprefix("s3://kit/").replace("manifest.json", "00000000.jsonl")
    assert json.load(s3.get_object(Bucket="kit", Key=key)["Body"])["result"] == {"007": 4}


def test_the_builder_takes_plain_urls():
    graph = Graph()
    graph.batch("echo", "s3://kit/in/", results_s3="s3://kit/out/")
    step = {"type": "echo", "items_s3": "s3://kit/in/", "results_s3": "s3://kit/out/"}
    assert graph["steps"] == {"echo": step}


def test_an_item_that_does_not_fit_is_named_by_its_line(aws):
    url, s3 = aws
    s3.put_object(Bucket="kit", Key="b.jsonl", Body='{"code": "a", "amount": 1}\n\n{"code": "b"}')
    job = run_job({"type": "double", "items_s3": "s3://kit/b.jsonl"}, [double], aws_endpoint=url)
    assert "s3://kit/b.jsonl, line 3: it does not fit" in job.error["message"]


def test_a_workbook_is_judged_by_its_size_unzipped(aws, monkeypatch):
    url, s3 = aws
    monkeypatch.setattr(sources, "WORKBOOK_BYTES", 5000)
    with zipfile.ZipFile(data := BytesIO(), "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet1.xml", " " * 5001)
    s3.put_object(Bucket="kit", Key="a.xlsx", Body=data.getvalue())
    job = run_job({"type": "echo", "items_s3": "s3://kit/a.xlsx"}, aws_endpoint=url)
    assert "Save its sheet as CSV" in job.error["message"]


@pytest.mark.parametrize(("key", "right"), [("a.csv", "s3:GetObject"), ("in/", "s3:ListBucket")])
def test_a_denied_read_fails_at_once_and_names_the_right(key, right):
    with answering(Response(status=403)) as url:
        job = run_job({"type": "echo", "items_s3": f"s3://kit/{key}"}, aws_endpoint=url)
    assert job.error["code"] == "denied"
    assert job.error["message"].startswith(f"{right} on s3://kit/{key}")


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ([], "s3://kit/a"),
        (
            ["--delimiter", "tab", "--verbatim", "id", "--ragged"],
            {"url": "s3://kit/a", "delimiter": "\t", "ragged": True, "verbatim": ["id"]},
        ),
    ],
)
def test_the_flags_of_items_become_its_options(flags, wanted):
    command = click.command()(compose.job_options(lambda **_: None))
    given = command.make_context("submit", ["--type", "echo", "--items", "s3://kit/a", *flags])
    assert json.loads(json.dumps(compose.compose(None, given.params, None)))["items_s3"] == wanted


def test_every_flag_of_items_is_an_option():
    assert list(FileOptionsDocument.model_fields) == [it.name for it in fields(Options)]


@pytest.mark.slow
def test_no_function_loads_the_readers_at_its_start():
    roles = ", ".join(
        f"functions.{it}.app" for it in ("gateway", "generator", "scheduler", "monitor")
    )
    script = f"import sys, {roles}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "functions.scheduler.advance" in loaded
    assert "taskmill.files" not in loaded
    assert "taskmill.engine.s3.places" not in loaded
