"""Each of a server's processes runs this first. It sets the clock forward by what a file says."""

import mmap
import os
import time
from pathlib import Path

with Path(os.environ["E2E_FOLDER"], "skipped").open("rb") as file:
    skipped = memoryview(mmap.mmap(file.fileno(), 8, access=mmap.ACCESS_READ)).cast("q")

real_time_ns = time.time_ns
time.time_ns = lambda: real_time_ns() + skipped[0]
time.time = lambda: time.time_ns() / 1e9
