"""What only a tick finds: silent handlers, timeouts of days, and schedules that are due."""

from tests.e2e.harness import HOLD, counts, ending, probe, refusal, seconds, unique, until

DAY = 86_400


def pass_ticks(server) -> None:
    """Wait until each timer has run twice more, so that one whole run lies in between."""
    for _ in range(2):
        start = server.now()
        until(
            lambda start=start: all(
                timer["last_run_at"] and seconds(timer["last_run_at"]) > start
                for timer in server.get("/v1/status")["timers"].values()
            )
        )


def test_status_shows_the_timers_running_and_nothing_overdue(ticking):
    pass_ticks(ticking)
    status = ticking.get("/v1/status")
    assert set(status["timers"]) == {"scheduler", "monitor"}
    assert status["overdue_seconds"] == 0


def test_a_silent_handler_is_a_zombie_and_its_late_result_is_dropped(ticking):
    gate = unique()
    late = {"gate": gate, "return": "late"}
    retried = ticking.submit(probe({"attempts": [late], **HOLD}, timeout_seconds=600))
    failed = ticking.submit(probe(late, timeout_seconds=600, on_zombie="fail"))
    ticking.noted(retried), ticking.noted(failed)
    ticking.skip(601)
    [second] = ticking.waiting(retried, "callback")
    assert ending(ticking.task(ticking.finish(failed))) == ("FAILURE", "zombie")
    ticking.open_gate(gate)
    ticking.noted(retried, "end", 2), ticking.noted(failed, "end")
    ticking.resolve(second, result="current")
    assert ticking.finish(retried)["result"] == "current"
    assert ticking.task(retried)["attempts"][0]["error"]["code"] == "zombie"
    assert ending(ticking.task(failed)) == ("FAILURE", "zombie")


def test_heartbeats_keep_a_task_alive_until_it_is_given_up(ticking):
    job = ticking.submit(
        probe({"gate": unique(), "heartbeat": True}, timeout_seconds=600, max_attempts=1)
    )
    ticking.noted(job)
    for _ in range(2):
        ticking.skip(400)
        until(lambda: seconds(ticking.task(job)["deadline_at"]) > ticking.now() + 500)
    pass_ticks(ticking)
    task = ticking.task(job)
    assert (task["status"], task["attempt"]) == ("PROGRESS", 1)
    ticking.resolve(task, error="Given up")
    ticking.noted(job, "cancelled")


def test_a_task_with_a_long_timeout_outlives_its_types_and_is_called_once(ticking):
    gate = unique()
    ticking.configure("tunable", timeout_seconds=300, on_zombie="fail")
    short = ticking.submit({"type": "tunable", "input": {"gate": gate}})
    long = ticking.submit({"type": "tunable", "input": {"gate": gate}, "timeout_seconds": 800})
    ticking.noted(short), ticking.noted(long)
    ticking.skip(400)
    assert ending(ticking.task(ticking.finish(short))) == ("FAILURE", "zombie")
    ticking.open_gate(gate)
    assert (ticking.finish(long)["status"], len(ticking.journal(long))) == ("SUCCESS", 1)


def test_a_missed_callback_is_a_zombie_that_frees_its_slot_and_cannot_report_late(ticking):
    holder = ticking.submit({"type": "single", "input": HOLD, "max_attempts": 1})
    ticking.waiting(holder, "callback")
    others = ticking.submit({"type": "single", "items": [HOLD] * 2})
    ticking.waiting(others, "concurrency", 2)
    ticking.skip(3601)
    assert ending(ticking.task(ticking.finish(holder))) == ("FAILURE", "zombie")
    ticking.waiting(others, "callback")
    refusal(ticking.call_back(ticking.journal(holder)[0]["callback_url"], {"result": 1}), 409)
    pass_ticks(ticking)
    assert len(ticking.journal(others)) == 1
    ticking.finish(ticking.cancel(others))


def test_over_days_a_delay_ends_an_approval_fails_and_a_job_expires(ticking):
    delayed = ticking.submit(probe(delay_seconds=6 * DAY))
    approval = ticking.submit({"type": "approval"})
    endless = ticking.submit({"steps": {"a": probe({"defer": 40 * DAY}), "b": probe(after=["a"])}})
    ticking.waiting(approval, "callback"), ticking.waiting(endless, "callback")

    ticking.skip(6 * DAY)
    assert ticking.finish(delayed)["status"] == "SUCCESS"
    assert ticking.job(approval)["status"] == "PROGRESS"
    ticking.skip(DAY + 1)
    task = ticking.task(ticking.finish(approval))
    assert (task["status"], task["attempt"]) == ("FAILURE", 1)
    ticking.skip(23 * DAY)
    assert ticking.finish(endless)["status"] == "FAILURE"
    assert ending(ticking.task(endless, "a")) == ("FAILURE", "expired")
    ticking.skip(14 * DAY - 600)
    pass_ticks(ticking)
    assert ticking.job(endless)["counts"]["open"] == 0


def test_schedules_fire_once_each_time_by_their_overlap_misfire_and_pause(ticking):
    def skip_to(second_of_hour: float) -> None:
        ticking.skip((second_of_hour - ticking.now()) % 3600)

    def fired() -> dict[str, int]:
        labels = [it["labels"].get("taskmill.schedule") for it in ticking.get("/v1/jobs")["jobs"]]
        return {name: labels.count(name) for name in schedules}

    def expect(**numbers: int) -> None:
        until(lambda: fired() == numbers, fired)
        pass_ticks(ticking)
        assert fired() == numbers

    endless = probe({"defer": DAY}, labels={"own": "label"})
    schedules = {
        "once": {"job": probe({"return": 1})},
        "punctual": {"job": probe(items=[]), "misfire": "skip"},
        "alone": {"job": endless},
        "together": {"job": endless, "overlap": "allow"},
        "paused": {"job": probe(), "paused": True},
    }
    skip_to(600)
    for name, schedule in schedules.items():
        reply = ticking.request(
            "PUT", f"/v1/schedules/{name}", json={"cron": "0 * * * *"} | schedule
        )
        assert reply.status in (200, 201)

    skip_to(0)
    expect(once=1, punctual=1, alone=1, together=1, paused=0)
    job = ticking.finish(ticking.get("/v1/schedules/once")["last_job_id"])
    assert (job["result"], job["counts"]) == (1, counts(succeeded=1))
    [alone] = ticking.get("/v1/jobs", label="taskmill.schedule:alone")["jobs"]
    assert alone["labels"] == {"own": "label", "taskmill.schedule": "alone"}

    ticking.skip(3 * 3600 + 1200)
    expect(once=2, punctual=1, alone=1, together=2, paused=0)

    ticking.finish(ticking.cancel(alone))
    assert ticking.request("DELETE", "/v1/schedules/together").status in (200, 204)
    skip_to(0)
    expect(once=3, punctual=2, alone=2, together=2, paused=0)
    for name in schedules:
        ticking.request("DELETE", f"/v1/schedules/{name}")


def test_a_removed_type_fails_its_waiting_tasks_and_shows_on_its_schedule(ticking):
    ticking.configure("extra", paused=True)
    parked = ticking.submit({"type": "extra"})
    later = ticking.submit({"steps": {"a": probe(HOLD), "main": {"type": "extra", "after": ["a"]}}})
    schedule = {"cron": "0 * * * *", "job": {"type": "extra"}}
    assert ticking.request("PUT", "/v1/schedules/orphan", json=schedule).status in (200, 201)
    ticking.waiting(parked, "paused")

    ticking.deploy_extra("added")
    pass_ticks(ticking)
    ticking.resolve(ticking.waiting(later, "callback")[0])
    for job in (parked, later):
        task = ticking.task(ticking.finish(job))
        assert ending(task) == ("FAILURE", "undeliverable")
        assert '"extra"' in task["error"]["message"]
    until(lambda: ticking.post("/v1/jobs?dry_run=true", {"type": "extra"}).status == 422)
    assert ticking.run({"type": "added", "input": 1})["result"] == 1
    ticking.skip(3600)
    assert '"extra"' in until(lambda: ticking.get("/v1/schedules/orphan")["last_error"])
