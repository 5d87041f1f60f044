"""One behaviour of `Rows`, wherever the rows are kept."""

import itertools
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from taskmill.aws import Clients
from taskmill.aws.rows import DynamoRows
from taskmill.local.rows import SqliteRows
from taskmill.ports import MAX_ROW_BYTES, Entry, IndexKey, Key, Row, RowTooLarge
from taskmill.system import SystemClock, one_by_one
from taskmill.testing.sandbox import Sandbox
from tests.simulator.faults import Faults
from tests.simulator.world import World
from tests.support import meter
from tests.support.aws import fresh_rows
from tests.support.aws_table import Table
from tests.support.aws_wire import Direct

pytestmark = pytest.mark.xdist_group("emulators")

NOW = 1_893_456_000_123_457


BACKENDS = ["sqlite", "test kit", "moto", "dynalite", "model", "short pages", "simulator"]


@pytest.fixture(scope="module", params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture(scope="module")
def rows(backend, request, tmp_path_factory):
    if backend == "sqlite":
        rows = SqliteRows(tmp_path_factory.mktemp("rows") / "rows.db")
        request.addfinalizer(rows.close)
        return rows
    if backend == "test kit":
        return Sandbox({}, (), {}).stack.rows
    if backend == "simulator":
        table = World(faults=Faults(short_page=0.3)).table
        # The simulator's checks would take these rows for damaged records.
        table.watchers.clear()
        return table
    if backend in ("moto", "dynalite"):
        return fresh_rows(Clients.emulated(request.getfixturevalue(backend)))
    table = Table(meter.Usage())
    if backend == "short pages":
        sizes = itertools.cycle([2, 0, 1, 40])
        table.most_items = lambda asked: min(asked, next(sizes))
    clients = Direct(lambda _, operation, parameters: getattr(table, operation)(**parameters))
    return DynamoRows(clients, "table", one_by_one, SystemClock())


@pytest.fixture
def name():
    """A partition, or a list of an index, that no other test uses."""
    return uuid.uuid4().hex


@pytest.fixture
def key(name):
    return Key(name, "-")


def fill(rows, name, times, index="queue"):
    entries = [Entry(Key(f"{name}#{n % 3}", f"{n:03}"), at) for n, at in enumerate(times)]
    for entry in entries:
        assert rows.insert(Row(entry.key, 1, "", **{index: IndexKey(name, entry.at)}))
    return entries


def walk(rows, name, index="queue", after=None, limit=2, **options):
    found = []
    while True:
        entries, after = rows.index(index, name, after=after, limit=limit, **options)
        assert len(entries) <= limit
        found += entries
        if after is None:
            return found


def test_a_row_comes_back_with_every_field(rows, key):
    row = Row(
        key, NOW, "{}", IndexKey("ready#1", NOW + 1), IndexKey("jobs#2", 0), 4_102_444_800, format=7
    )
    assert rows.get(key) is None
    assert rows.insert(row)
    assert rows.get(key) == row


@pytest.mark.parametrize("body", ["", "007", "a\0b", " \r\n ", "Zoë 任务 🏭 \u2028", '"\\'])
def test_a_body_is_any_text(rows, key, body):
    rows.insert(Row(key, 1, body))
    assert rows.get(key) == Row(key, 1, body)


def test_insert_leaves_an_existing_row_alone(rows, key):
    rows.insert(Row(key, 1, "first"))
    assert not rows.insert(Row(key, 2, "second"))
    assert rows.get(key).body == "first"


def test_swap_needs_the_very_version_that_was_seen(rows, key):
    rows.insert(Row(key, NOW, "first"))
    assert not rows.swap(Row(key, NOW + 5, "early"), NOW - 1)
    assert not rows.swap(Row(key, NOW + 5, "late"), NOW + 1)
    assert rows.swap(Row(key, NOW + 1, "second"), NOW)
    assert not rows.swap(Row(key, NOW + 1, "repeated"), NOW)
    assert rows.get(key) == Row(key, NOW + 1, "second")


@pytest.mark.parametrize("seen", [0, 1])
def test_swap_never_creates_a_row(rows, key, seen):
    assert not rows.swap(Row(key, 2, "x"), seen)
    assert rows.get(key) is None


def test_swap_drops_what_the_new_row_lacks(rows, key, name):
    rows.insert(Row(key, 1, "x", IndexKey(name, 5), IndexKey(name, 6), 4_102_444_800))
    rows.swap(Row(key, 2, "y"), 1)
    assert rows.get(key) == Row(key, 2, "y")
    assert walk(rows, name) == walk(rows, name, "listing") == []


def test_delete_with_a_version_is_conditional(rows, key, name):
    rows.insert(Row(key, 5, "x", IndexKey(name, 1)))
    assert not rows.delete(key, 4)
    assert rows.get(key) is not None
    assert rows.delete(key, 5)
    assert not rows.delete(key, 5)
    assert (rows.get(key), walk(rows, name)) == (None, [])


def test_delete_without_a_version_always_succeeds(rows, key):
    rows.insert(Row(key, 5, "x"))
    assert rows.delete(key)
    assert rows.delete(key)
    assert rows.get(key) is None


def test_members_accumulate_and_repeats_change_nothing(rows, key):
    assert rows.add(key, ["1s", "1s"], 4_102_444_800) == {"1s"}
    assert rows.add(key, ["1s"], 4_102_444_800) == {"1s"}
    assert rows.add(key, {"2f", "3=1,0"}, 4_102_444_801) == {"1s", "2f", "3=1,0"}
    members = frozenset({"1s", "2f", "3=1,0"})
    assert rows.get(key) == Row(key, 0, "", expires_at=4_102_444_801, members=members)


def test_get_many_takes_any_number_of_keys_with_repeats_and_gaps(rows, name):
    stored = [Row(Key(name, f"{n:03}"), 1, str(n)) for n in range(0, 230, 19)]
    for row in stored:
        rows.insert(row)
    wanted = [Key(name, f"{n:03}") for n in range(230)]
    assert rows.get_many(wanted + wanted[:30]) == {row.key: row for row in stored}
    assert rows.get_many([]) == {}


def test_range_is_in_the_order_of_utf8_bytes(rows, name):
    # In UTF-16, the factory would come before the halfwidth katakana.
    sort_keys = ["#", "10", "9", "B", "a", "a ", "a#1", "é", "ｱ", "🏭"]
    for sk in reversed(sort_keys):
        rows.insert(Row(Key(name, sk), 1, ""))
    rows.insert(Row(Key(f"{name}0", "a"), 1, ""))

    def found(**options):
        return [row.key.sk for row in rows.range(name, **options)]

    assert found(limit=100) == found(limit=10) == sort_keys
    assert found(limit=3) == sort_keys[:3]
    assert found(start="a", limit=2) == ["a", "a "]
    assert found(start="a!", limit=100) == sort_keys[6:]
    assert found(start="🏮", limit=100) == []


def test_range_reads_on_past_a_page_of_one_megabyte(rows, name):
    for n in range(9):
        rows.insert(Row(Key(name, str(n)), 1, "x" * 300_000))
    assert [row.key.sk for row in rows.range(name, limit=8)] == list("01234567")


@pytest.mark.parametrize("index", ["queue", "listing"])
def test_an_index_is_in_the_order_of_its_numbers(rows, name, index):
    entries = sorted(fill(rows, name, [100, NOW + 1, 9, NOW, 0], index), key=lambda it: it.at)
    assert walk(rows, name, index) == entries
    assert walk(rows, name, index, descending=True) == entries[::-1]
    assert walk(rows, name, index, until=NOW) == entries[:4]
    assert walk(rows, name, index, until=NOW - 1, descending=True) == entries[2::-1]
    assert walk(rows, name, "listing" if index == "queue" else "queue") == []


@pytest.mark.parametrize("descending", [False, True])
def test_paging_through_equal_times_gives_each_row_once(rows, name, descending):
    entries = fill(rows, name, [7] * 9)
    assert sorted(walk(rows, name, descending=descending)) == sorted(entries)


def test_paging_goes_on_after_the_rows_read_have_left_the_index(rows, name):
    entries = fill(rows, name, [1, 2, 2, 2, 2, 2, 3])
    found, after = [], None
    while True:
        page, after = rows.index("queue", name, after=after, limit=2)
        found += page
        for entry in page:
            assert rows.swap(Row(entry.key, 2, ""), 1)
        if after is None:
            break
    assert sorted(found) == sorted(entries)


def test_paging_may_resume_beyond_an_earlier_bound(rows, name):
    first, second, third = fill(rows, name, [10, 20, 30])
    assert walk(rows, name, after=second, until=15) == []
    assert walk(rows, name, after=third, until=15, descending=True) == [first]


def test_a_swap_moves_the_row_between_lists(rows, key, name):
    rows.insert(Row(key, 1, "", IndexKey(name, 5)))
    rows.swap(Row(key, 2, "", IndexKey(f"{name}+", 6)), 1)
    assert (walk(rows, name), walk(rows, f"{name}+")) == ([], [Entry(key, 6)])


def sized(key, size, letter="x"):
    """A row of exactly this size, by DynamoDB's rules."""
    others = len(f"pk{key.pk}sk{key.sk}bodyupdated_atformat") + 2 + 2
    count, rest = divmod(size - others, len(letter.encode()))
    return Row(key, 1, letter * count + "x" * rest)


def test_a_row_of_400_kb_fits(rows, key, backend):
    # moto's own limit is 405,000 bytes.
    row = sized(key, 404_000 if backend == "moto" else MAX_ROW_BYTES)
    assert rows.insert(row)
    assert rows.get(key) == row


def test_a_row_of_one_byte_more_is_refused_and_nothing_is_written(rows, key, backend):
    # dynalite counts characters where DynamoDB counts bytes.
    large = sized(key, MAX_ROW_BYTES + 1, "x" if backend == "dynalite" else "任")
    with pytest.raises(RowTooLarge):
        rows.insert(large)
    assert rows.insert(Row(key, 5, "small"))
    with pytest.raises(RowTooLarge):
        rows.swap(large, 5)
    assert rows.get(key) == Row(key, 5, "small")


def test_members_count_towards_the_size(rows, key, backend):
    rows.add(key, ["a" * 300_000], 4_102_444_800)
    with pytest.raises(RowTooLarge):
        rows.add(key, ["b" * 110_000], 4_102_444_800)
    # moto applies an update that it refuses.
    if backend != "moto":
        assert rows.get(key).members == {"a" * 300_000}


@pytest.mark.parametrize("backend", ["sqlite", "dynalite"], indirect=True)
def test_of_simultaneous_writers_one_wins_and_no_member_is_lost(rows, key, name):
    tally, writers = Key(name, "tally"), range(2, 18)
    with ThreadPoolExecutor(len(writers)) as pool:
        assert sum(pool.map(lambda _: rows.insert(Row(key, 1, "")), writers)) == 1
        assert sum(pool.map(lambda n: rows.swap(Row(key, n, ""), 1), writers)) == 1
        sizes = pool.map(lambda n: len(rows.add(tally, [str(n)], 4_102_444_800)), writers)
        assert sorted(sizes) == list(range(1, len(writers) + 1))
