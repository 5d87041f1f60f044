"""Cancelling a job."""

from tests.e2e.harness import FAIL, HOLD, counts, ending, probe, refusal, unique

CANCELLED = ("CANCELLED", "cancelled")


def test_cancelling_a_graph_with_an_on_failure_step_ends_it_and_the_counts_add_up(server):
    steps = {
        "done": probe(),
        "held": probe(HOLD, after=["done"]),
        "batch": probe(items=[{}, {}], after=["held"]),
        "found": probe(items_from="held"),
        "alert": probe(after=["held"], when="failure"),
        "tidy": probe(after=["batch"], when="always"),
    }
    job = server.submit({"steps": steps})
    server.waiting(job, "callback")
    assert server.cancel(job)["id"] == job["id"]
    refusal(server.call_back(server.journal(job)[1]["callback_url"], {"result": []}), 409)
    job = server.finish(job)
    assert (job["status"], job["counts"]) == ("CANCELLED", counts(succeeded=1, cancelled=6))
    assert [ending(task) for task in server.tasks(job)] == [("SUCCESS", None)] + [CANCELLED] * 6
    assert [entry["step"] for entry in server.journal(job)] == ["done", "held"]


def test_cancelled_outranks_failed(sqlite):
    job = sqlite.submit(
        {"steps": {"bad": probe(FAIL), "held": probe(HOLD, after=["bad"], when="always")}}
    )
    sqlite.waiting(job, "callback")
    sqlite.cancel(job)
    job = sqlite.finish(job)
    assert (job["status"], job["counts"]) == ("CANCELLED", counts(failed=1, cancelled=1))


def test_running_code_goes_on_but_its_result_is_dropped(server):
    gate = unique()
    job = server.submit(probe({"gate": gate, "return": "late"}))
    server.noted(job)
    server.cancel(job)
    assert server.finish(job)["status"] == "CANCELLED"
    assert server.journal(job, "end") == []
    server.open_gate(gate)
    server.noted(job, "end")
    task = server.task(job)
    assert (ending(task), task["result"]) == (CANCELLED, None)


def test_a_heartbeat_tells_the_handler(server):
    job = server.submit(probe({"gate": unique(), "heartbeat": True}))
    server.noted(job)
    server.cancel(job)
    server.noted(job, "cancelled")
    assert ending(server.task(server.finish(job))) == CANCELLED


def test_a_delayed_job_ends_without_waiting_for_its_time(server):
    job = server.submit(probe(items=[{}, {}], delay_seconds=86_400))
    server.cancel(job)
    assert server.finish(job)["counts"] == counts(cancelled=2)


def test_cancelling_a_job_that_has_ended_changes_nothing(server):
    job = server.run(probe())
    assert server.cancel(job) == job == server.job(job)


def test_submitted_and_cancelled_at_once_no_task_begins_after_a_second(server):
    cancelled = []
    for _ in range(server.size(200, on_moto=3)):
        job = server.submit({"steps": {"a": probe({"sleep": 0.01}), "b": probe(after=["a"])}})
        server.cancel(job)
        cancelled.append((job, server.now()))
    for job, replied_at in cancelled:
        ended = server.finish(job)
        assert ended["counts"]["succeeded"] + ended["counts"]["cancelled"] == 2
        assert ended["status"] == "CANCELLED" or ended["counts"] == counts(succeeded=2)
        assert all(entry["at"] <= replied_at + 1 for entry in server.journal(job))
