"""The stated limits on input, and holding a text to a size."""

import re

MB = 1024 * 1024

BODY_BYTES = 4 * MB
DEPTH = 100
STEPS = 10_000
EDGES = 100_000
MEMBERS = 100_000
"""Of one batch: its chunks or, if it has none, its items."""
ITEMS = 10_000_000
ROUNDS = 10_000
NESTING = 20
CHILDREN = 1_000_000
UPLOAD_BYTES = ITEMS_BYTES = 4096 * MB
RESULT_BYTES = 50 * MB
STEP_NAME = 200
KEY_LENGTH = 255
"""Of an idempotency key."""
REASON = 500
SAVED_JOB_BYTES = 256 * 1024
"""Of a schedule or a workflow."""
BACKFILL_TIMES = 500
"""In one request, and waiting for one schedule."""
SCHEMA_BYTES = 100 * 1024
EVENT_BYTES = 1_000_000
EVENT_KEY = 500
EVENT_DATA_BYTES = 128 * 1024
"""Its row holds the JSON as a string, whose escapes can double it."""
SECONDS = 366 * 86_400
RESULTS_PAGE = 10_000
"""The most tasks on one page of a job's results."""
WAIT_SECONDS = 25
RESERVED_PREFIX = "taskmill."
DOCTOR_TYPE = f"{RESERVED_PREFIX}doctor"
"""The one reserved type that a job may name. No list of types shows it."""
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"
"""Types, schedules and namespaces: their names appear in URLs and in SSM parameter names."""
WORKFLOW_PATTERN = NAME_PATTERN.removesuffix("$") + r"(@[1-9][0-9]{0,8})?$"


def too_many_items(count: int, chunk_size: int) -> str | None:
    """Why a step cannot have this many, if it cannot."""
    if count > ITEMS:
        return f"A step can have {ITEMS:,} items, and there are more."
    if count <= MEMBERS * chunk_size:
        return None
    if chunk_size == 1:
        return (
            f"A step can have {MEMBERS:,} items that run singly, and there are more. "
            f"In chunks it can have {ITEMS:,}: see chunk_size."
        )
    return f"A step can have {MEMBERS:,} chunks, and in chunks of {chunk_size:,} there are more."


def wait_seconds(text: str) -> float | None:
    """What `?wait=` asks for, or None if it is to be refused."""
    is_number = re.fullmatch(r"[0-9]{1,2}(\.[0-9]+)?(e-[0-9]+)?", text)
    return float(text) if is_number and float(text) <= WAIT_SECONDS else None


def clip(text: str, size: int) -> str:
    """`text` as valid Unicode of about `size` bytes at most, whatever it held."""
    data = text[: size + 1].encode(errors="backslashreplace")
    return data[:size].decode(errors="ignore") + ("…" if len(data) > size else "")
