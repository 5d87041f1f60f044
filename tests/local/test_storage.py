"""What SQLite and the blob folder do beyond the ports' contracts."""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from urllib.parse import parse_qsl, urlsplit

import pytest

from taskmill.local.blobs import FolderBlobs
from taskmill.local.rows import FILE_FORMAT, NewerFormat, SqliteRows
from taskmill.ports import Key, NoSuchBlob, Row, Unavailable

COUNTER = Key("counter", "-")
RACER = """
import sys
from taskmill.local.rows import SqliteRows
from taskmill.ports import Key
rows = SqliteRows(sys.argv[1])
print(flush=True)
sys.stdin.read()
for turn in range(300):
    rows.add(Key("set", "-"), [f"{sys.argv[2]}.{turn}"], 1)
    while True:
        row = rows.get(Key("counter", "-"))
        if rows.swap(row._replace(updated_at=row.updated_at + 1), row.updated_at):
            break
"""


def test_processes_that_race_on_one_file_lose_no_write(tmp_path):
    with closing(SqliteRows(tmp_path / "rows")) as rows:
        rows.insert(Row(COUNTER, 0, ""))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command = [sys.executable, "-c", RACER, tmp_path / "rows"]
        racers = [subprocess.Popen([*command, name], **pipes) for name in "abc"]
        for racer in racers:
            racer.stdout.readline()
        for racer in racers:
            racer.stdin.close()
        assert [racer.wait() for racer in racers] == [0, 0, 0]
        assert rows.get(COUNTER).updated_at == 900
        assert len(rows.get(Key("set", "-")).members) == 900


def test_a_checkpoint_moves_what_another_process_wrote_from_the_log_to_the_file(tmp_path):
    file = tmp_path / "rows"
    with closing(SqliteRows(file)) as server, closing(SqliteRows(file)) as worker:
        worker.insert(Row(COUNTER, 0, "a body to look for"))
        assert b"a body to look for" not in file.read_bytes()
        server.checkpoint()
        assert b"a body to look for" in file.read_bytes()


def test_a_file_of_a_later_release_is_refused(tmp_path):
    SqliteRows(tmp_path / "rows").close()
    with closing(sqlite3.connect(tmp_path / "rows")) as file:
        assert file.execute("PRAGMA user_version").fetchone() == (FILE_FORMAT,)
        file.execute(f"PRAGMA user_version = {FILE_FORMAT + 1}")
    with pytest.raises(NewerFormat, match=f"has format {FILE_FORMAT + 1}"):
        SqliteRows(tmp_path / "rows")


def test_only_expired_rows_are_deleted():
    rows = SqliteRows(":memory:")
    for n in range(6000):
        rows.insert(Row(Key("p", f"{n:04}"), 1, "", expires_at=(99, 100, None)[n % 3]))
    rows.delete_expired(100)
    left = [int(row.key.sk) for row in rows.range("p", limit=6000)]
    assert left == [n for n in range(6000) if n % 3]


@pytest.fixture
def blobs(tmp_path):
    return FolderBlobs(tmp_path / "blobs", "http://127.0.0.1:1", b"key")


@pytest.mark.parametrize("name", ["../secret", "a/../../secret", "/secret", "", "a"])
def test_no_name_leads_out_of_the_folder_or_to_a_folder(blobs, tmp_path, name):
    blobs.put("a/b", b"inside")
    (tmp_path / "secret").write_text("outside")
    assert blobs.size(name) is None
    with pytest.raises(NoSuchBlob):
        blobs.get(name)


def test_a_write_that_breaks_off_leaves_the_old_blob(blobs, tmp_path):
    def pieces():
        yield b"new"
        raise ConnectionResetError

    blobs.put("a", b"old")
    with pytest.raises(Unavailable):
        blobs.write("a", pieces())
    assert blobs.get("a") == b"old"
    assert [path.name for path in (tmp_path / "blobs").iterdir()] == ["a"]


def test_a_url_is_good_for_one_name_and_method_until_it_expires(blobs):
    def signed(seconds):
        return dict(parse_qsl(urlsplit(blobs.url("a", seconds)).query))

    assert blobs.allows("a", "GET", **signed(60))
    assert not blobs.allows("a", "PUT", **signed(60))
    assert not blobs.allows("b", "GET", **signed(60))
    assert not blobs.allows("a", "GET", **signed(-1))
    assert not blobs.allows("a", "GET", **signed(-1) | {"expires": signed(60)["expires"]})


def test_only_old_blobs_are_deleted(blobs, tmp_path):
    for name in ("jobs/old/a", "jobs/mixed/old", "jobs/mixed/new"):
        blobs.put(name, b"x")
    for name in ("jobs/old/a", "jobs/old", "jobs/mixed/old"):
        os.utime(tmp_path / "blobs" / name, (0, 0))
    blobs.delete_older_than(time.time() - 60)
    left = {path.name for path in (tmp_path / "blobs/jobs").rglob("*")}
    assert left == {"mixed", "new"}
