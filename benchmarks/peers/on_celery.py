"""Celery, with one Redis for its queue and its results. The argument is Redis's `appendfsync`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import celery

from benchmarks.peers import workloads

app = celery.Celery()
# By default a worker acknowledges a task before it runs, so a crash would lose it. Ours loses none.
app.conf.update(task_acks_late=True, task_reject_on_worker_lost=True)
app.conf.update(worker_enable_remote_control=False)


@app.task(name="nothing")
def nothing() -> None:
    pass


def run(stages: list[int]) -> None:
    parts = [
        nothing.si() if n == 1 else celery.group([nothing.si() for _ in range(n)]) for n in stages
    ]
    (celery.chain(parts) if parts[1:] else parts[0]).delay().get(workloads.PATIENCE_SECONDS)


@contextmanager
def scheduler(folder: Path) -> Iterator[workloads.Run]:
    port = workloads.free_port()
    url = f"redis://{workloads.HOST}:{port}"
    app.conf.update(broker_url=url, result_backend=url)
    redis = f"redis-server --bind {workloads.HOST} --port {port} --appendonly yes --appendfsync"
    worker = (
        f"-m celery --app {__spec__.name} --broker {url} --result-backend {url} worker "
        "--prefetch-multiplier 64 --without-gossip --without-mingle --without-heartbeat"
    )
    with workloads.process(folder, *redis.split(), sys.argv[1]):
        workloads.wait_for_port(port)
        with workloads.process(folder, sys.executable, *worker.split()):
            yield run


if __name__ == "__main__":
    workloads.report(scheduler)
