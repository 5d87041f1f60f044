"""`--set` tells a job's options from a step's."""

from pathlib import Path

from taskmill.cli.compose import JOB_OPTIONS
from taskmill.documents.jobs import JobOptionsDocument


def test_the_command_line_knows_every_option_of_a_job():
    assert set(JOB_OPTIONS) == set(JobOptionsDocument.model_fields)


def test_a_graph_takes_a_lock_and_a_debounce_with_no_step_named(taskmill, dev):
    Path("graph.yaml").write_text("steps: {a: {type: echo}}")
    options = ("--set", "lock=books", "--set", "debounce.key=k", "--set", "debounce.seconds=1")
    job = taskmill("submit", "graph.yaml", *options, "--json").json()
    assert (job["lock"], job["debounce_key"]) == ("books", "k")
