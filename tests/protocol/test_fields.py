"""docs/protocol.md names every field of the protocol, and version 1 only ever grows."""

import json
import re
from pathlib import Path

import msgspec
import pytest

from taskmill import protocol

PAGE = Path(__file__).parents[2] / "docs/protocol.md"
FROZEN = json.loads(Path(__file__).with_name("version_1.json").read_text())
"""Deployed handlers rely on all of this. Add to it, and never change what it has."""

REQUIRED = "(required)"

STRUCTS = {
    name: it
    for name, it in vars(protocol).items()
    if isinstance(it, type)
    and issubclass(it, msgspec.Struct)
    and it.__struct_fields__
    and not it.__struct_config__.array_like
}
"""Those that are JSON objects. An array's members have no names on the wire."""


def defaults(struct) -> dict:
    """As JSON has them, by the fields' names on the wire."""
    found = {}
    for it in msgspec.structs.fields(struct):
        default = it.default if it.default_factory is msgspec.NODEFAULT else it.default_factory()
        found[it.encode_name] = (
            REQUIRED if it.required else json.loads(msgspec.json.encode(default))
        )
    return found


@pytest.mark.parametrize("name", STRUCTS)
def test_the_page_names_every_field(name):
    """A name counts if it is all of a piece of code, or is in quotes inside one."""
    code = re.findall(r"`([^`\n]+)`", PAGE.read_text())
    named = {*code, *re.findall(r'"(\w+)"', " ".join(code))}
    assert defaults(STRUCTS[name]).keys() - named == set()


@pytest.mark.parametrize("name", FROZEN["objects"])
def test_no_field_of_version_1_changes_or_vanishes(name):
    frozen, today = FROZEN["objects"][name], defaults(STRUCTS[name])
    # As text, since Python holds 0 and False to be equal.
    assert json.dumps({field: today.get(field, "(gone)") for field in frozen}) == json.dumps(frozen)
    # A handler or a core that is older than a field does not send it.
    assert [field for field in today.keys() - frozen.keys() if today[field] == REQUIRED] == []


@pytest.mark.parametrize("name", FROZEN["arrays"])
def test_no_array_of_version_1_changes_its_order_or_its_length(name):
    assert list(getattr(protocol, name).__match_args__) == FROZEN["arrays"][name]


def test_the_constants_of_version_1_stay():
    assert protocol.VERSION == 1
    assert protocol.DESCRIBE == {"taskmill": {"version": 1, "describe": True}}
    assert (protocol.PAUSE, protocol.claim_of("a", "b", 2)) == ("pause", "a.b.000002")
    assert protocol.idempotency_key("stem", "1") == "5bvikzdtpljvqku6p2vbol74aqxsc7zz"
