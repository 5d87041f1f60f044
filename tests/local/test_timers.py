"""The server's timers outlast a call that fails."""

import threading

from taskmill.local.timers import Timers
from tests.support.dev import PATIENCE_SECONDS


def test_a_fault_in_dev_itself_is_printed_with_its_place_and_later_timers_still_run(capsys):
    timers, ran = Timers(), threading.Event()
    timers.after(0, timers.every)
    timers.after(0, ran.set)
    assert ran.wait(PATIENCE_SECONDS)
    timers.close()
    printed = capsys.readouterr().err
    assert "A timer failed" in printed
    assert 'timers.py", line' in printed
