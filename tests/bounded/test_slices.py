"""Whatever is found in the text must be what the json module finds in the parsed value."""

import json
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from taskmill.values import slices
from taskmill.values.jsontext import dump
from taskmill.values.slices import PATTERN_DEPTH, STRIDE, JsonText

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)

# No low surrogate: after a high one, its escape would be read back as one character.
texts = st.text(st.sampled_from('"\\[]{},:/~01 \n\0é😀\ud83d'), max_size=6)
scalars = st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | texts


def wrapped(value, depth):
    for level in range(depth):
        value = ["]", value, "["] if level % 2 else {"}": value, "{": level}
    return value


values = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(texts, inner, max_size=4)
        | st.builds(wrapped, inner, st.integers(PATTERN_DEPTH - 2, PATTERN_DEPTH + 2))
    ),
    max_leaves=8,
)


def places(value, path=()):
    """Every path into the value with the text that is there, and some that lead nowhere."""
    yield path, dump(value)
    members = {}
    if isinstance(value, list | dict):
        members = value if isinstance(value, dict) else {str(n): it for n, it in enumerate(value)}
    for token in {"", "0", "00", "-", "-1", '"', str(len(members)), "9" * 10} - members.keys():
        yield (*path, token), None
    for token, inner in members.items():
        yield from places(inner, (*path, token))


@pytest.mark.parametrize("remembered", [2, slices.MOST_REMEMBERED])
@seeded
@given(values, st.randoms(use_true_random=True))
def test_every_path_finds_its_value_in_any_order_of_asking(remembered, value, chance):
    text = JsonText(dump(value))
    wanted = list(places(json.loads(text.data)))
    with mock.patch.object(slices, "MOST_REMEMBERED", remembered):
        for path, found in chance.choices(wanted, k=60):
            assert text.select(path) == found, path


@seeded
@given(st.lists(values, max_size=5))
def test_a_list_can_be_read_on_from_after_any_element(value):
    text = JsonText(dump(value))
    found = list(text.elements(0))
    assert [json.loads(element) for element, _ in found] == value
    for number, (_, after) in enumerate(found, 1):
        assert list(text.elements(after)) == found[number:]


@settings(seeded, max_examples=25)
@given(
    st.lists(values, min_size=1, max_size=3),
    st.sampled_from([STRIDE, 3 * STRIDE - 1, 3 * STRIDE, 3 * STRIDE + 1]),
    st.permutations([n * STRIDE + off for n in range(1, 5) for off in (-1, 0, 1)]),
)
def test_a_long_list_gives_its_elements_and_none_of_its_neighbours(some, size, indexes):
    long = [[n, some[n % len(some)]] if n % 2 else some[n % len(some)] for n in range(size)]
    text = JsonText(dump([long, *range(2 * STRIDE)]))
    for index in indexes:
        assert text.select(["0", str(index)]) == (dump(long[index]) if index < size else None)


@settings(seeded, max_examples=50)
@given(*[st.dictionaries(st.sampled_from("ab") | texts, values, max_size=3)] * 2)
def test_merging_two_objects_gives_the_text_of_the_merged_dicts(shared, own):
    assert JsonText(dump(shared)).under(JsonText(dump(own))) == dump(shared | own)


def test_nesting_far_past_pythons_own_limit_is_passed_over_and_into():
    deep = b'[{"a":' * 20_000 + b'"]}"' + b"}]" * 20_000
    text = JsonText(b'[%b,"next"]' % deep)
    assert text.select(["1"]) == b'"next"'
    assert text.select(["0"]) == deep
    assert text.select(["0"] + ["0", "a"] * 20_000) == b'"]}"'


@pytest.mark.parametrize("is_list", [True, False])
def test_many_references_into_one_text_pass_over_it_about_once(is_list):
    size = 100 * STRIDE
    text = JsonText(dump(list(range(size)) if is_list else {str(n): n for n in range(size)}))
    with mock.patch.object(slices, "_past", side_effect=slices._past) as passes:
        for number in range(size - 50, size):
            assert text.select([str(number)]) == b"%d" % number
    assert passes.call_count < (size if is_list else 2.1 * size)


def test_a_reference_to_each_element_passes_over_each_about_once():
    size = 4 * STRIDE
    text = JsonText(dump(list(range(size))))
    with mock.patch.object(slices, "_past", side_effect=slices._past) as passes:
        for token in sorted(map(str, range(size))):
            assert text.select([token]) == token.encode()
    assert passes.call_count <= 2 * size
