"""How time and memory grow with `items_s3` and `results_s3`. Needs Linux.

It runs a real `taskmill dev`, with a stand-in for S3 that costs next to nothing. A time is the
processor's, for the whole stack, in microseconds for each item. Exits with 1 if their sum is
over half as long again at ten times the size.
"""

import argparse
import gzip
import logging
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import psutil
from werkzeug import Request, Response

from benchmarks.embedded import print_table
from benchmarks.growth import cpu_seconds, peak_megabytes
from tests.support.buckets import answering
from tests.support.dev import FINAL, running_dev

MOST_GROWTH = 1.5
TAG = {"ETag": '"a"'}
HANDLER = """
from pydantic import BaseModel
from taskmill import Task, handler

class Customer(BaseModel):
    id: int = 0
    name: str = ""
    spent: float = 0

@handler("score", chunk_size=1000)
def score(task: Task[Customer]) -> float:
    return task.input.spent
"""


class Bucket:
    def __init__(self, rows: int, objects: int) -> None:
        lines = (b"%d,Customer %d,%d.25\n" % (at, at, at % 977) for at in range(rows))
        text = b"id,name,spent\n" + b"".join(lines)
        self.files = {"/data/a.csv": text, "/data/a.csv.gz": gzip.compress(text, 1)}
        self.objects = objects
        self.on_put = lambda: None

    @Request.application
    def __call__(self, request: Request) -> Response:
        if request.method == "PUT":
            self.on_put()
            request.get_data()
            return Response()
        if "list-type" in request.args:
            return Response(self._page(int(request.args.get("continuation-token", 0))))
        data = self.files[request.path]
        return Response(data[slice(*request.range.ranges[0])] if request.range else data, 200, TAG)

    def _page(self, first: int) -> str:
        end = min(first + 1000, self.objects)
        each = "<Contents><Key>in/{:09}.png</Key><Size>5</Size><ETag>a</ETag></Contents>"
        token = f"<NextContinuationToken>{end}</NextContinuationToken>" * (end < self.objects)
        listed = "".join(map(each.format, range(first, end)))
        return f"<ListBucketResult>{listed}{token}</ListBucketResult>"


def measure(key: str, size: int) -> list[float]:
    """For each item, the time to read, to run and to write. Then the largest process's MB.

    The first file of results is made before the bucket sees it, and so counts as running.
    """
    bucket = Bucket(0, size) if key.endswith("/") else Bucket(size, 0)
    with tempfile.TemporaryDirectory() as folder, answering(bucket) as endpoint:
        (handlers := Path(folder) / "scoring.py").write_text(HANDLER)
        with running_dev(folder, handlers=[handlers], args=["--aws-endpoint", endpoint]) as dev:
            server, marks = psutil.Process(dev.process.pid), {}

            def mark(name: str) -> None:
                marks.setdefault(name, cpu_seconds(server))

            bucket.on_put = lambda: mark("ran")
            job = {"type": "score", "items_s3": f"s3://data/{key}", "results_s3": "s3://data/out/"}
            mark("began")
            job = dev.submit(job)
            while job["status"] not in FINAL:
                job = dev.get(f"/v1/jobs/{job['id']}?wait=0.2")
                if job["counts"]["total"] > 1:
                    mark("read")
            mark("wrote")
            assert (job["status"], job["counts"]["total"]) == ("SUCCESS", size), job
            phases = pairwise(marks[it] for it in ("began", "read", "ran", "wrote"))
            times = [(end - start) / size * 1e6 for start, end in phases]
            return [*times, max(map(peak_megabytes, dev.processes()))]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.s3", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a fifth of the sizes")
    most = 200_000 if parser.parse_args().quick else 1_000_000
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    rows, is_met = [["", "items", "read", "run", "write", "largest process, MB"]], True
    for key, size in (("a.csv", most), ("a.csv.gz", most), ("in/", most // 4)):
        figures = list(zip(measure(key, size // 10), measure(key, size), strict=True))
        cells = (f"{small:.0f} → {large:.0f}" for small, large in figures)
        rows.append([key, f"{size // 10:,} → {size:,}", *cells])
        is_met &= sum(it[1] for it in figures[:3]) <= MOST_GROWTH * sum(it[0] for it in figures[:3])
    print_table(rows)
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
