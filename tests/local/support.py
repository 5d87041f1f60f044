from pathlib import Path

import psutil
import pytest

HANDLERS = Path(__file__).with_name("handlers.py")
WORKERS = 2

shares_servers = pytest.mark.xdist_group("local")


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def is_dead(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def attempts(dev, job):
    """Of a job's one task."""
    (task,) = dev.tasks(job)
    return dev.get(f"/v1/tasks/{task['id']}")["attempts"]
