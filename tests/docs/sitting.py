"""One reader working through one page, as test_examples.py describes."""

import json
import os
import re
import shlex
import subprocess
import sys
import types
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.docs.pages import Block
from tests.support.dev import running_dev

PROGRAMS = {"taskmill", "curl", "python", "pytest", "export", "cd", "ls", "cat", "echo", "printf"}
PROGRAMS |= {"head", "tail", "wc", "grep", "sort", "cut", "seq", "mkdir"}
DOCUMENTED_URL = "http://127.0.0.1:8700"


def sit(blocks: list[Block], folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    with ExitStack() as stack:
        sitting = Sitting(blocks, folder, monkeypatch, stack)
        for block in blocks:
            try:
                sitting.follow(block)
            except Exception as error:
                error.add_note(f"In the block at {block.place}")
                raise


class Sitting:
    def __init__(self, blocks, folder, monkeypatch, stack):
        self._monkeypatch = monkeypatch
        self._stack = stack
        self._data = folder / "server"
        self._folder = folder / "work"
        self._data.mkdir()
        self._folder.mkdir()
        self._served = sorted({self._folder / it.file for it in blocks if it.has_handler})
        for block in blocks:
            if block.file:
                (self._folder / block.file).parent.mkdir(parents=True, exist_ok=True)
                with (self._folder / block.file).open("a", encoding="utf-8") as file:
                    file.write(block.text)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self._variables = {**os.environ, "PATH": path, "PWD": str(self._folder), "COLUMNS": "120"}
        self._module = types.ModuleType("page")
        monkeypatch.setitem(sys.modules, "page", self._module)
        monkeypatch.chdir(self._folder)
        monkeypatch.syspath_prepend(self._folder)
        for file in self._folder.glob("*.py"):
            stack.callback(sys.modules.pop, file.stem, None)

    @cached_property
    def dev(self):
        return self._stack.enter_context(running_dev(self._data, handlers=self._served))

    def follow(self, block: Block) -> None:
        if block.marker == "file" and not block.has_handler:
            return
        if block.marker == "edit":
            file = self._folder / block.argument
            self.dev.edit(file, file.read_text(encoding="utf-8") + block.text)
        elif block.language == "python":
            self._python(block)
        elif block.language in ("json", "jsonc", "yaml"):
            self._document(block)
        else:
            for command, expected in _commands(block):
                self._command(command, expected, may_fail=block.marker == "fails")

    def _server_variables(self) -> dict[str, str]:
        return {"TASKMILL_URL": self.dev.url, "TASKMILL_API_KEY": self.dev.key}

    def _fill(self, text: str) -> str:
        if re.search(r"\b(JOB|TASK)_ID\b", text):
            job_id = self.dev.request("GET", "/v1/jobs").json()["jobs"][0]["id"]
            text = re.sub(r"\$?\bJOB_ID\b", job_id, text)
            text = re.sub(r"\$?\bTASK_ID\b", lambda _: self.dev.tasks(job_id)[0]["id"], text)
        return text.replace(DOCUMENTED_URL, self.dev.url)

    def _python(self, block: Block) -> None:
        for name, value in self._server_variables().items():
            self._monkeypatch.setenv(name, value)
        namespace = vars(self._module)
        exec(compile(self._fill(block.text), block.place, "exec"), namespace)
        for name in [name for name in namespace if name.startswith("test_")]:
            namespace.pop(name)()

    def _document(self, block: Block) -> None:
        for value in _values(block):
            if not isinstance(value, dict) or "id" in value or not {"steps", "type"} & set(value):
                assert block.marker is None, "this marker is for jobs"
            elif block.marker == "dry run":
                reply = self.dev.request("POST", "/v1/jobs?dry_run=true", json=value)
                assert reply.status == 200, reply.data
            else:
                job = self.dev.run(value)
                assert job["status"] == (block.argument or "SUCCESS"), self.dev.tasks(job["id"])

    def _command(self, command: str, expected: str, *, may_fail: bool) -> None:
        _refuse_outside_reach(command)
        if command.startswith("taskmill dev"):
            self._check_dev_options(shlex.split(command.replace("\\\n", ""), comments=True)[2:])
            return
        saved = self._data / "variables"
        done = subprocess.run(
            [
                "bash",
                "-aco",
                "pipefail",
                f'{self._fill(command)}\nset -- $?; env -0 >"$0"; exit $1',
                saved,
            ],
            env=self._variables | self._server_variables(),
            cwd=self._variables["PWD"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=120,
        )
        shown = f"$ {command}\n{done.stdout}"
        assert may_fail or done.returncode == 0, shown
        self._variables = dict(it.split("=", 1) for it in saved.read_text().split("\0") if it)
        rest = "".join(done.stdout.split())
        for piece in re.split(r"\.\.\.|\n", expected.replace(DOCUMENTED_URL, self.dev.url)):
            _, found, rest = (
                rest.partition(wanted) if (wanted := "".join(piece.split())) else ("", True, rest)
            )
            assert found, f"{piece.strip()!r} is missing from, or out of order in:\n{shown}"

    def _check_dev_options(self, arguments: list[str]) -> None:
        from taskmill.cli.dev import dev

        arguments = [it for it in arguments if it != "&"]
        for name in arguments:
            if name.endswith(".py"):
                (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
                (self._folder / name).touch()
        dev.make_context("dev", arguments)


def _values(block: Block) -> Iterator[object]:
    """A JSON block may hold several documents, one after another."""
    if block.language == "yaml":
        # Not the safe loader, which refuses CloudFormation's tags.
        yield from YAML().load_all(block.text)
        return
    text = block.text
    if block.language == "jsonc":
        text = re.sub(r'("(?:\\.|[^"\\])*")|//.*', lambda match: match[1] or "", text)
    while text := text.strip():
        value, end = json.JSONDecoder().raw_decode(text)
        yield value
        text = text[end:]


def _commands(block: Block) -> Iterator[tuple[str, str]]:
    """Each command, with the output shown for it."""
    prompt = "$ " if block.language == "console" else ""
    lines = block.text.splitlines()
    while lines:
        command = lines.pop(0).removeprefix(prompt)
        while lines and _is_unfinished(command):
            command += "\n" + lines.pop(0)
        output = []
        while prompt and lines and not lines[0].startswith(prompt):
            output.append(lines.pop(0))
        if shlex.split(command, comments=True):
            yield command, "\n".join(output)


def _is_unfinished(command: str) -> bool:
    if here := re.search(r"<<-? *'?(\w+)", command):
        return not command.endswith(f"\n{here[1]}")
    try:
        shlex.split(command, comments=True)
    except ValueError:
        return True
    return command.endswith(("|", "&&"))


def _refuse_outside_reach(command: str) -> None:
    """A page must not deploy, install or call another host because a marker was forgotten."""
    advice = f"mark this block as 'tested by' or 'not run': {command}"
    lexer = shlex.shlex(
        command.replace("\\\n", "").partition("<<")[0], posix=True, punctuation_chars="|&;()"
    )
    lexer.whitespace_split = True
    parts = [[]]
    for word in lexer:
        if word in ("|", "||", "&&", ";", "("):
            parts.append([])
        elif parts[-1] or not re.match(r"\w+=", word):
            parts[-1].append(word)
    for words in filter(None, parts):
        assert words[0] in PROGRAMS, advice
        assert words[:2] != ["taskmill", "keys"], advice
        assert words[:3] not in (["python", "-m", "pip"], ["python", "-m", "venv"]), advice
        if words[0] != "export":
            addresses = [word for word in words if re.match(r"(--url=)?https?://", word)]
            assert all(DOCUMENTED_URL in address for address in addresses), advice
    assert not re.search(r"TASKMILL_URL=(?!" + re.escape(DOCUMENTED_URL) + ")", command), advice
