"""Each planted fault still has its place. That the simulator catches it is a slow test."""

import pytest

from tests.simulator import sources
from tests.simulator.catching import EVERY_PLANT


@pytest.mark.parametrize("name", EVERY_PLANT)
def test_a_fault_is_planted_in_its_function_and_taken_out_again(name):
    plant = EVERY_PLANT[name]
    function = sources.find(plant.function, plant.right)
    code = function.__code__
    with plant.planted():
        assert function.__code__ is not code
    assert function.__code__ is code


def test_a_function_that_is_missing_or_ambiguous_is_refused():
    with pytest.raises(LookupError, match="No no_such_function has"):
        sources.find("no_such_function", "return")
    with pytest.raises(LookupError, match="in each of"):
        sources.find("handle", "def handle")
