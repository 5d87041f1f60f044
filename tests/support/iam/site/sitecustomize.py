"""Python runs this at the start of every process that has this folder on its PYTHONPATH."""

import iam_guard

iam_guard.install()
