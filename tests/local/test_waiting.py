"""What a client that waits for a job costs the server, and who runs a caller's invocation."""

import threading
from queue import SimpleQueue

import pytest

from taskmill.local import job_ends
from taskmill.local.environment import Invocation
from taskmill.local.messages import Function, Reply
from taskmill.local.pool import Pool
from tests.local.support import lines
from tests.support.dev import BACKENDS, NO_TICKS, PATIENCE_SECONDS, running_dev, wait_until

COUNTING = """
from taskmill.local import api, lambdas
api.FIRST_LOOK_SECONDS = api.LOOK_SECONDS = api.bounds.WAIT_SECONDS = 99
call = lambdas.Lambdas.call
def counted(self, function, event):
    if function == self.roles["Gateway"]:
        with open({log!r}, "a") as log:
            print("read", file=log)
    return call(self, function, event)
lambdas.Lambdas.call = counted
"""
"""A client that is not told of an end, or is held for no reason, runs into its own timeout."""


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_new_job_is_read_once_whether_it_ends_before_the_wait_or_in_it(tmp_path, backend):
    log = tmp_path / "reads"
    prepare = COUNTING.format(log=str(log))
    with running_dev(tmp_path, backend=backend, tick=NO_TICKS, prepare=prepare) as dev:

        def reads_to_wait_for(job):
            before = len(lines(log))
            assert dev.get(f"/v1/jobs/{job['id']}?wait=99")["status"] == "SUCCESS"
            return len(lines(log)) - before

        assert reads_to_wait_for(dev.submit({"type": "echo", "delay_seconds": 0.3})) == 1
        job = dev.submit({"type": "echo"})
        wait_until(lambda: dev.get(f"/v1/jobs/{job['id']}")["status"] == "SUCCESS")
        assert [reads_to_wait_for(job), reads_to_wait_for(job)] == [1, 1]
        job = dev.submit({"type": "echo", "delay_seconds": 3600})
        assert dev.get(f"/v1/jobs/{job['id']}?wait=0.1")["status"] == "INIT"


def test_a_job_that_ends_before_its_submission_is_answered_is_not_new():
    ends = job_ends.JobEnds()
    ends.note_end("quick")
    for id in ("quick", "open"):
        ends.note_submitted(id)
    found = [ends.listen(id)[1] for id in ("quick", "unknown", "open", "open")]
    assert found == [False, False, True, False]


def test_old_jobs_are_forgotten_but_not_their_listeners():
    ends = job_ends.JobEnds()
    signal, _ = ends.listen("awaited")
    for number in range(job_ends.REMEMBERED_JOBS + 1):
        ends.note_submitted(str(number))
    assert [ends.listen(id)[1] for id in ("0", "1")] == [False, True]
    assert not signal.is_set()
    ends.note_end("awaited")
    assert signal.is_set()


def test_a_callers_thread_runs_its_own_invocation_and_none_that_queued_behind_it():
    ran = SimpleQueue()

    def invocation(event):
        def done(_, reply):
            ran.put((reply.payload, threading.current_thread()))

        return Invocation(Function("f", "f.handle", 60), event, done)

    class Echoing:
        def offer(self, _):
            pass

        def run(self, running, *_):
            if running.event == b"first":
                # The pool is full, so each of these returns with its invocation still queued.
                pool.submit(invocation(b"event"))
                pool.call(invocation(b"second"))
            return Reply(running.event)

    pool = Pool(Echoing, 1)
    pool.call(invocation(b"first"))
    found = [ran.get(timeout=PATIENCE_SECONDS) for _ in range(3)]
    is_here = [(event, thread is threading.current_thread()) for event, thread in found]
    assert is_here == [(b"first", True), (b"event", False), (b"second", False)]
