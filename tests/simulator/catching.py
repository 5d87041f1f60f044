"""Every planted fault, and the search for a seed that catches it.

Run this module to note in caught_by.json which seed now catches each.
"""

import json
from pathlib import Path

from tests.simulator import seeds
from tests.simulator.callback_plants import CALLBACK_PLANTS
from tests.simulator.chunk_plants import CHUNK_PLANTS
from tests.simulator.early_plants import EARLY_PLANTS
from tests.simulator.flow_plants import FLOW_PLANTS
from tests.simulator.incident_plants import INCIDENT_PLANTS
from tests.simulator.outside_plants import OUTSIDE_PLANTS
from tests.simulator.plants import PLANTS
from tests.simulator.protocol_plants import PROTOCOL_PLANTS
from tests.simulator.retry_plants import RETRY_PLANTS
from tests.simulator.wait_plants import WAIT_PLANTS

MOST_SEEDS = 2000
EVERY_PLANT = PLANTS | FLOW_PLANTS | CHUNK_PLANTS | INCIDENT_PLANTS | PROTOCOL_PLANTS | RETRY_PLANTS
EVERY_PLANT |= WAIT_PLANTS | EARLY_PLANTS | OUTSIDE_PLANTS | CALLBACK_PLANTS
HINTS = Path(__file__).with_name("caught_by.json")
LAST_CAUGHT_BY = json.loads(HINTS.read_text(encoding="utf-8"))
"""A seed to try first, for faults that take long to find. A stale one costs only time."""


def run(seed, plant):
    return seeds.run(seed, **{"workload": seeds.GENERAL[seed % len(seeds.GENERAL)], **plant.faults})


def catch(name):
    """A seed that finds the fault, and what it finds. None and None if there is none."""
    plant = EVERY_PLANT[name]
    with plant.planted():
        for seed in (LAST_CAUGHT_BY.get(name, 0), *range(1, MOST_SEEDS)):
            if violation := run(seed, plant).violation:
                return seed, violation
    return None, None


if __name__ == "__main__":
    found = {name: seed for name in sorted(EVERY_PLANT) if (seed := catch(name)[0])}
    HINTS.write_text(json.dumps(found, indent=2) + "\n", encoding="utf-8")
