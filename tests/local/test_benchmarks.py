"""The benchmarks' jobs are the ones that their tables name."""

import pytest

from benchmarks import embedded
from tests.local.support import shares_servers


@shares_servers
@pytest.mark.parametrize(
    ("stages", "shape"),
    [
        ([1], {"steps": 1, "tasks": 1, "edges": 0, "depth": 1}),
        ([1] * 50, {"steps": 50, "tasks": 50, "edges": 49, "depth": 50}),
        ([1000], {"steps": 1, "tasks": 1000, "edges": 0, "depth": 1}),
        ([1, 200, 1], {"steps": 3, "tasks": 202, "edges": 2, "depth": 3}),
    ],
)
def test_a_workload_has_its_shape(dev, stages, shape):
    reply = dev.request("POST", "/v1/jobs?dry_run=true", json=embedded.document(stages))
    assert reply.json() == shape
