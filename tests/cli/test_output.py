"""Whatever users wrote stays text, in a terminal and in a spreadsheet."""

import csv
import io
import json
import re

import pytest

HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b1m\r\u202e[red]é[/b]\ud800"
COUNTS = {"total": 1, "open": 0, "succeeded": 0, "failed": 1, "cancelled": 0, "skipped": 0}


class Anything(dict):
    """A reply with the fields of every document, and hostile text in each."""

    def __init__(self):
        texts = """id name step type job_id concurrency_key waiting_for input result retry_of cron
            timezone overlap misfire job last_job_id last_error last_run_at next_run_at created_at
            finished_at started_at run_at protocol input_schema request_id traceback attempt
            namespace"""
        super().__init__(dict.fromkeys(texts.split(), HOSTILE))
        self.update(status="FAILURE", index=0, counts=COUNTS, cancel_requested=False, paused=False)
        self.update(labels={HOSTILE: HOSTILE}, after=[HOSTILE], next_runs=[HOSTILE], cursor=None)
        self.update(error={"code": HOSTILE, "message": HOSTILE})
        self.update(skipped=1, warnings=[HOSTILE], history=[])
        self.update(waiting_runs=1, skips=[{"count": 1, "reason": HOSTILE, "last_at": HOSTILE}])
        one = dict(self)
        self.update(dict.fromkeys(("jobs", "tasks", "steps", "schedules", "attempts"), (one,)))


@pytest.mark.parametrize(
    "command",
    ["jobs", "status j", "steps j", "tasks j", "task j", "schedules", "schedules show s"],
)
def test_no_text_reaches_the_terminal_as_a_control(taskmill, stub, command):
    stub.script = [(200, Anything())]
    for flags in ([], ["--json"]):
        # What is left once the command's own colours are gone.
        output = re.sub(r"\x1b\[[0-9]+m", "", taskmill(*command.split(), *flags).output)
        assert output.replace("\n", "").isprintable()
        assert "[red]é[/b]" in output
    assert json.dumps(HOSTILE) in json.dumps(json.loads(output.splitlines()[0]))


def test_nor_does_an_errors_text(taskmill, stub):
    stub.script = [(422, {"detail": HOSTILE})]
    assert taskmill("status", "j", code=1).stderr.startswith(r"Error: \x1b]0;title\x07")
    assert "\x1b" not in taskmill("\x1b[2J", code=2).stderr


@pytest.mark.parametrize("text", ["é😀", "\x7f", "\x9b1m", "\u202e", "\u2028", "\ud800", "a_url"])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_result_is_one_harmless_line_however_its_handler_wrote_it(taskmill, stub, text, indent):
    task = {"id": "t", "status": "SUCCESS", "result": {text: [text]}, "error": None}
    page = json.dumps({"results": [task, task], "cursor": None}, ensure_ascii=False, indent=indent)
    sent = page.encode(errors="backslashreplace")
    stub.script = [(200, {"id": "j", "status": "SUCCESS"}), (200, sent)]
    lines = taskmill("results", "j").stdout_bytes.decode().splitlines()
    assert [json.loads(line) for line in lines] == [task, task]
    assert all(line.isprintable() for line in lines)


def exported(taskmill, stub, results, *flags):
    task = {"id": "t", "step": "=step", "index": None, "status": "SUCCESS", "error": None}
    page = {"results": [task | {"result": result} for result in results], "cursor": None}
    stub.script = [(200, {"id": "j", "status": "SUCCESS"}), (200, page)]
    return taskmill("results", "j", "--csv", *flags).stdout_bytes.decode()


def rows(text, **dialect):
    return list(csv.DictReader(io.StringIO(text, newline=""), **dialect))


def test_no_cell_becomes_a_formula(taskmill, stub):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\tx", "\rx", " =1", "\n=1", "\uff1d1"]
    plain = ["a=b", "a\n- b", "", 'say "hi", twice']
    found = rows(exported(taskmill, stub, [*formulas, *plain, -1.5, 10**30, "a;=1"]))
    assert [row["result"] for row in found] == [
        *(f"'{text}" for text in formulas),
        *plain,
        *("-1.5", str(10**30), "a;'=1"),
    ]
    assert found[0]["step"] == "'=step"


def test_objects_get_a_column_for_each_key_of_any_row(taskmill, stub):
    results = [{"a": 1}, {"b": [True], "": "x"}, "text", None]
    text = exported(taskmill, stub, results, "--delimiter", ";", "--bom")
    assert text.startswith("\ufeff")
    found = rows(text[1:], delimiter=";")
    assert list(found[0])[4:] == ["result.a", "result.b", "result.", "result", "error"]
    assert [list(row.values())[4:-1] for row in found] == [
        ["1", "", "", ""],
        ["", "[true]", "x", ""],
        ["", "", "", "text"],
        ["", "", "", ""],
    ]


def test_an_object_of_very_many_keys_stays_one_cell(taskmill, stub):
    counts = {f"word{n}": n for n in range(201)}
    assert json.loads(rows(exported(taskmill, stub, [counts]))[0]["result"]) == counts
