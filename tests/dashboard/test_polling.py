"""What watching costs, counted in requests on a clock that the test moves."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import new_profile
from tests.dashboard.visit import TOGETHER
from tests.support.dev import wait_until

pytestmark = TOGETHER

COUNT_READS = """
    window.reads = { sent: [], open: 0 };
    const realFetch = fetch;
    window.fetch = async (url, options) => {
        if (!String(url).includes("/v1/")) return realFetch(url, options);
        reads.sent.push(url.pathname + url.search);
        reads.open++;
        try {
            const reply = await realFetch(url, options);
            const text = await reply.text();
            return Object.assign(reply, { text: async () => text });
        } finally {
            reads.open--;
        }
    };
"""
SET_HIDDEN = """value => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
}"""
PAIR = {"a": {"type": "echo"}, "b": {"type": "echo", "after": ["a"]}}


@pytest.fixture
def profile(browser):
    """A false clock stays with its profile."""
    with new_profile(browser) as profile:
        yield profile


@pytest.fixture
def reads_in(page):
    """A function that lets seconds pass, and gives the requests made meanwhile."""
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    page.add_init_script(COUNT_READS)

    def settle():
        wait_until(lambda: page.evaluate("reads.open") == 0, "replies")

    def reads_in(seconds):
        settle()
        page.evaluate("reads.sent = []")
        for _ in range(seconds // 5):
            page.clock.fast_forward(5000)
            settle()
        return page.evaluate("reads.sent")

    return reads_in


def test_a_quiet_job_is_read_ever_less_and_never_while_hidden(dev, visit, page, reads_in):
    job = dev.submit({"steps": PAIR, "delay_seconds": 3600})
    visit.open_job(job)
    expect(page.locator(".box")).to_have_count(2)
    assert len(reads_in(20)) >= 3 * 3
    reads_in(80)
    assert 3 <= len(reads_in(60)) <= 3 * 2

    page.evaluate(SET_HIDDEN, True)
    assert reads_in(60) == []
    dev.request("POST", f"/v1/jobs/{job['id']}/cancel")
    dev.finish(job)
    page.evaluate(SET_HIDDEN, False)
    expect(visit.status).to_have_text("Cancelled")


def test_nothing_is_read_for_a_job_that_has_ended_or_a_page_that_was_left(
    dev, visit, page, reads_in
):
    job = dev.run({"steps": PAIR})
    visit.open("jobs")
    page.locator(f"[data-key='{job['id']}'] a.main").click()
    visit.button("b: Succeeded").click()
    expect(visit.value("Result")).to_be_visible()
    assert reads_in(60) == []


def test_a_batch_of_100000_is_watched_with_two_small_reads(dev, visit, page, reads_in):
    job = dev.submit({"type": "echo", "items": [0] * 120, "delay_seconds": 3600})
    wait_until(lambda: len(dev.get(f"/v1/jobs/{job['id']}/tasks")["tasks"]) == 100, "the split")
    # Only the counts are enlarged: they are all that the page learns of a batch's size.
    counts = job["counts"] | {"total": 100_000, "open": 58_000, "succeeded": 41_999, "failed": 1}
    page.route(f"**/v1/jobs/{job['id']}", lambda it: it.fulfill(json=job | {"counts": counts}))
    visit.open_job(job)
    expect(visit.rows).to_have_count(50)
    expect(page.locator(".overall")).to_have_text("41,999 succeeded1 failed58,000 open42%")
    assert page.locator(".overall i[data-status=FAILURE]").bounding_box()["width"] >= 3
    path = f"/v1/jobs/{job['id']}"
    assert set(reads_in(10)) == {path, f"{path}/tasks?limit=50"}


def test_an_outage_keeps_the_last_view_and_then_clears(visit, page, reads_in):
    visit.open("types")
    expect(visit.link("echo")).to_be_visible()
    page.route("**/v1/types", lambda it: it.fulfill(status=503, json={"message": "Busy"}), times=1)
    reads_in(10)
    expect(page.locator(".stale")).to_have_text("The API answered 503. This may be out of date.")
    expect(visit.link("echo")).to_be_visible()
    reads_in(20)
    expect(page.locator(".stale")).to_be_empty()
