import subprocess
import sys
from dataclasses import dataclass

from taskmill import Task
from taskmill.testing import run_handler


def test_the_kit_is_reached_from_the_bare_package():
    code = "import taskmill; print(taskmill.testing.run_handler(lambda task: task.input, 7))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "7\n"


def test_a_dataclass_goes_in_and_comes_out():
    @dataclass
    class Point:
        x: int

    def move(task: Task[Point]):
        return Point(task.input.x + 1)

    assert run_handler(move, {"x": 1}) == {"x": 2}
