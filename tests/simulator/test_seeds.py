import os
import subprocess
import sys

import pytest

from tests.simulator import catching, seeds
from tests.simulator.catching import EVERY_PLANT
from tests.simulator.plants import PLANTS

SEEDS = 2000
QUICK_SEEDS = 50


@pytest.mark.parametrize(
    "first",
    [
        pytest.param(first, marks=[pytest.mark.slow] * (first >= QUICK_SEEDS))
        for first in range(0, SEEDS, 50)
    ],
)
def test_every_promise_holds(first):
    for seed in range(first, first + 50):
        outcome = seeds.run(seed)
        if outcome.violation:
            pytest.fail(seeds.report(seed, outcome), pytrace=False)


@pytest.mark.slow
@pytest.mark.parametrize("name", EVERY_PLANT)
def test_a_planted_fault_is_caught(name):
    seed, violation = catching.catch(name)
    assert violation, "no seed caught it"
    assert not any(slip in violation for slip in ("NameError", "TypeError", "Attribute"))
    assert catching.run(seed, EVERY_PLANT[name]).violation is None


def test_a_seed_replays_exactly_in_another_process():
    """This one goes through the AWS adapters, which draw pauses of their own."""
    seed = next(it for it in range(4, 100, 5) if len(seeds.run(it).world.checks.claims) > 6)

    def trace(hash_seed):
        return subprocess.run(
            [sys.executable, "-m", "tests.simulator", "--replay", str(seed)],
            env=os.environ | {"PYTHONHASHSEED": hash_seed},
            capture_output=True,
            text=True,
            check=True,
        ).stdout

    first = trace("1")
    assert first.count("wrote Task") > 20
    assert first == trace("2")


def test_a_failure_names_its_seed_and_shows_what_led_to_it():
    with PLANTS["a held slot counts as free"].planted():
        seed, outcome = next((n, run) for n in range(100) if (run := seeds.run(n)).violation)
    report = seeds.report(seed, outcome)
    assert f"--replay {seed}" in report
    assert "VIOLATION" in report
    assert "wrote Slot" in report
