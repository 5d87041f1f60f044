"""kill -9 on every process of a stack in the middle of its jobs, and a restart."""

from collections import Counter
from contextlib import ExitStack

import pytest

from taskmill.model.base import Status
from taskmill.store import tasks
from tests.local.support import HANDLERS, lines
from tests.support.dev import running_dev, wait_until
from tests.support.dynalite import running_dynalite

LARGE = "x" * 100_000
"""Too large for a row, so it is lost unless blobs outlive the process too."""


@pytest.mark.parametrize(("table", "kills"), [("sqlite", 3), ("dynalite", 1)])
def test_every_accepted_job_ends_and_no_finished_task_runs_again(tmp_path, table, kills):
    log, gate = tmp_path / "log", tmp_path / "gate"
    items = 150 * kills if table == "sqlite" else 40

    def step(**input):
        return {"type": "gated", "input": {"log": str(log), **input}, "max_attempts": 10}

    with ExitStack() as running:
        backend, args = "sqlite", []
        if table == "dynalite":
            url = running.enter_context(running_dynalite())
            backend, args = "moto", ["--dynamodb-endpoint", url]
        dev = running.enter_context(
            running_dev(tmp_path, backend=backend, handlers=[HANDLERS], tick=2, args=args)
        )
        graph = {
            "large": step(result=LARGE),
            "held": step(gate=str(gate)) | {"after": ["large"]},
            "last": {"type": "echo", "after": ["held"], "input_from": {"/large": "large"}},
        }
        held = dev.submit({"steps": graph})
        approval = dev.submit({"type": "approval"})
        wait_until(lambda: len(lines(log)) == 2)
        wait_until(lambda: dev.tasks(approval)[0]["waiting_for"] == "callback")
        chain = {str(n): step() | {"after": [str(n - 1)] * (n > 0)} for n in range(10)}
        batch = step() | {"items": [{}] * items, "batch_concurrency": 10}
        jobs = [held, dev.submit({"steps": chain}), dev.submit(batch)]

        finished = {}
        for kill in range(1, kills + 1):
            wait_until(lambda kill=kill: len(lines(log)) > kill * items // (kills + 2))
            # Accepted a moment before the kill.
            jobs.append(dev.submit(step()))
            dev.kill()
            begun = Counter(line.split()[0] for line in lines(log))
            with dev.stack() as stack:
                stored = (tasks.get_task(stack, id) for id in begun)
                finished = {
                    str(it.id): begun[str(it.id)] for it in stored if it.status is Status.SUCCESS
                } | finished
            dev.start()
        gate.touch()

        ended = [dev.finish(job) for job in jobs]
        assert {job["status"] for job in ended} == {"SUCCESS"}
        assert sum(job["counts"]["succeeded"] for job in ended) == 3 + 10 + items + kills
        runs = Counter(line.split()[0] for line in lines(log))
        assert len(runs) == 2 + 10 + items + kills
        assert len(finished) > 1
        assert {id: runs[id] for id in finished} == finished
        assert max(Counter(line.rpartition(" ")[0] for line in lines(log)).values()) == 1

        _, interrupted, last = dev.tasks(held)
        assert last["result"] == {"large": LARGE}
        # Its timeout is 900 s: only the restart can have told of its death.
        first = dev.get(f"/v1/tasks/{interrupted['id']}")["attempts"][0]
        assert "taskmill dev stopped" in first["error"]["message"]
        (waiting,) = dev.tasks(approval)
        assert (waiting["attempt"], waiting["waiting_for"]) == (1, "callback")
