"""DBOS on SQLite in WAL mode, polling every 5 ms where its default is a second.

Every task goes through its queue, as it must to be spread over workers.
"""

import sqlite3
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy
from dbos import DBOS, DBOSClient

from benchmarks.peers import workloads

POLL = {"polling_interval_sec": 0.005}
QUEUE = "queue"


@DBOS.workflow(name="nothing")
def nothing() -> None:
    pass


@DBOS.workflow(name="in_stages")
def in_stages(stages: list[int]) -> None:
    for size in stages:
        queued = [DBOS.enqueue_workflow(QUEUE, nothing) for _ in range(size)]
        DBOS.wake_queue(QUEUE)
        for task in queued:
            task.get_result(**POLL)


def serve(url: str) -> None:
    DBOS(config={"name": "benchmark", "system_database_url": url, "enable_otlp": False})
    DBOS.launch()
    DBOS.register_queue(QUEUE, **POLL)
    Path("serving").touch()
    threading.Event().wait()


@contextmanager
def scheduler(folder: Path) -> Iterator[workloads.Run]:
    def run(stages: list[int]) -> None:
        name, arguments, count = "in_stages", [stages], 1
        # One stage needs no parent, and is quickest when queued in one transaction.
        if len(stages) == 1:
            name, arguments, count = "nothing", [], stages[0]
        options = {"queue_name": QUEUE, "workflow_name": name}
        with database.begin() as link:
            queued = [
                client.enqueue_in_transaction(link, options, *arguments) for _ in range(count)
            ]
        for workflow in queued:
            workflow.get_result(**POLL)

    with closing(sqlite3.connect(folder / "state.sqlite")) as file:
        file.execute("PRAGMA journal_mode = WAL")
    url = f"sqlite:///{folder}/state.sqlite"
    code = f"from {__spec__.name} import serve; serve({url!r})"
    with workloads.process(folder, sys.executable, "-c", code):
        workloads.wait_for((folder / "serving").exists)
        client = DBOSClient(system_database_url=url)
        database = sqlalchemy.create_engine(url, connect_args={"timeout": 60})
        yield run


if __name__ == "__main__":
    workloads.report(scheduler)
