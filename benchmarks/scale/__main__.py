"""Run the largest jobs that Taskmill accepts through `taskmill dev`. Needs Linux.

Prints how long they take here, which says nothing of AWS, and each function's peak memory.
Exits with 1 if a function needed more memory than template.yaml gives it.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ruamel.yaml import YAML

from benchmarks.scale import memory, scenarios
from tests.support.dev import Dev, running_dev
from tests.support.dynalite import running_dynalite

ROOT = Path(__file__).parents[2]
NAMES = ("batch", "cancel", "graph", "upload", "result")
QUICK_SHARE = 0.02
HANDLER_MB = 512
"""For the benchmark's own handlers, which the template does not know."""


@contextmanager
def served(log: Path, dynalite: bool) -> Iterator[Dev]:
    with ExitStack() as cleanup:
        table = (
            [f"--dynamodb-endpoint={cleanup.enter_context(running_dynalite())}"] if dynalite else []
        )
        yield cleanup.enter_context(
            running_dev(
                log.parent,
                backend="moto" if dynalite else "sqlite",
                handlers=[Path(__file__).with_name("handlers.py")],
                args=table,
                env={"PYTHONPATH": str(ROOT)},
                prepare=f"from benchmarks.scale import memory; memory.install({str(log)!r})",
            )
        )


def memory_sizes() -> dict[str, int]:
    resources = YAML().load(ROOT / "template.yaml")["Resources"].values()
    functions = [it["Properties"] for it in resources if it["Type"] == "AWS::Serverless::Function"]
    return {str(it["FunctionName"]).partition("-")[2]: it["MemorySize"] for it in functions}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--only", action="append", choices=NAMES, help="repeatable")
    parser.add_argument("--quick", action="store_true", help="a fiftieth of each size")
    parser.add_argument(
        "--dynalite", action="store_true", help="through the boto3 adapters, which is far slower"
    )
    options = parser.parse_args()

    peaks: dict[str, dict[str, int]] = {}
    for name in options.only or NAMES:
        # A server for each, so that one scenario's memory is not counted in the next.
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "memory.log")
            with served(log, options.dynalite) as dev:
                share = QUICK_SHARE if options.quick else 1
                for what, figure in getattr(scenarios, name)(dev, share):
                    print(f"{name:8}{what:60}{figure:>20}", flush=True)
            peaks[name] = memory.peaks(log)

    sizes, fits = memory_sizes(), True
    print(f"\n{'Peak memory, MB':16}{''.join(f'{name:>8}' for name in peaks)}{'given':>8}")
    for function in sorted({function for found in peaks.values() for function in found}):
        row = [found.get(function, 0) for found in peaks.values()]
        given = sizes.get(function, HANDLER_MB)
        fits &= max(row) <= given
        print(f"{function:16}{''.join(f'{peak:8}' for peak in (*row, given))}")
    return 0 if fits else 1


if __name__ == "__main__":
    sys.exit(main())
