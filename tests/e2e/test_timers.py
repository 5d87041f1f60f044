"""Timers give correctness and wake-ups give speed: either alone ends a job."""

import pytest

from tests.e2e.harness import FAIL, counts, probe, serving
from tests.support.dev import BACKENDS


def test_with_ticks_off_a_chain_of_50_ends(server):
    steps = {str(n): probe(after=[str(n - 1)] if n else []) for n in range(50)}
    job = server.run({"steps": steps})
    assert job["counts"] == counts(succeeded=50)
    assert [entry["step"] for entry in server.journal(job)] == list(steps)


@pytest.mark.parametrize("backend", BACKENDS)
def test_with_wake_ups_off_jobs_end_on_ticks_alone(backend, tmp_path):
    documents = [
        {"steps": {"a": probe({"return": [{}, {}]}), "b": probe(items_from="a")}},
        {"steps": {"a": probe(FAIL), "b": probe(after=["a"])}},
        probe({"attempts": [{"raise": "once"}]}, delay_seconds=0.1),
        probe({"attempts": [{"crash": True}]}),
        {"type": "single", "items": [{}, {}]},
    ]
    with serving(tmp_path, backend, tick=2 if backend == "moto" else 0.2, wakeups=False) as server:
        jobs = [server.submit(document) for document in documents]
        jobs.append(server.cancel(server.submit(probe(delay_seconds=1000))))
        assert [server.finish(job)["counts"] for job in jobs] == [
            counts(succeeded=3),
            counts(failed=1, skipped=1),
            counts(succeeded=1),
            counts(succeeded=1),
            counts(succeeded=2),
            counts(cancelled=1),
        ]
