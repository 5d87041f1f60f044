"""One behaviour of `Blobs`, wherever the blobs are kept."""

import random
import uuid

import pytest
import urllib3

from taskmill.aws import Clients, provision
from taskmill.aws.blobs import S3Blobs
from taskmill.local.blobs import FolderBlobs
from taskmill.ports import NoSuchBlob
from taskmill.testing import ports
from tests.simulator.world import World
from tests.support import meter
from tests.support.aws import fresh_name
from tests.support.aws_services import Bucket
from tests.support.aws_wire import Wired

pytestmark = pytest.mark.xdist_group("emulators")


@pytest.fixture(scope="module", params=["folder", "test kit", "moto", "model", "simulator"])
def backend(request):
    return request.param


@pytest.fixture(scope="module")
def blobs(backend, request, tmp_path_factory):
    if backend == "folder":
        return FolderBlobs(tmp_path_factory.mktemp("blobs"), "http://127.0.0.1:9", b"key")
    if backend == "test kit":
        return ports.Blobs()
    if backend == "simulator":
        return World().stack.blobs
    if backend == "moto":
        clients = Clients.emulated(request.getfixturevalue("moto"))
        return S3Blobs(clients, provision.create_bucket(clients, fresh_name()))
    bucket = Bucket(meter.Usage())
    return S3Blobs(Wired(lambda _, operation, it: getattr(bucket, operation)(**it)), "bucket")


@pytest.fixture
def name():
    return f"jobs/{uuid.uuid4().hex}/a-1.b_2"


@pytest.mark.parametrize("data", [b"", bytes(range(256))], ids=["empty", "every byte"])
def test_a_blob_comes_back_as_it_was_last_put(blobs, name, data):
    blobs.put(name, b"replaced")
    blobs.put(name, data)
    assert blobs.get(name) == b"".join(blobs.stream(name)) == data
    assert blobs.size(name) == len(data)


@pytest.mark.parametrize("span", [(0, 1), (2, 5), (0, 6), (4, 99), (0, 0), (3, 3), (6, 6), (6, 9)])
def test_a_span_is_a_slice(blobs, name, span):
    blobs.put(name, b"abcdef")
    assert blobs.get(name, span) == b"abcdef"[slice(*span)]


def test_a_stream_comes_in_pieces_of_a_megabyte_at_most(blobs, name):
    data = random.Random(0).randbytes(2_500_000)
    blobs.put(name, data)
    pieces = list(blobs.stream(name))
    assert max(map(len, pieces)) <= 1024 * 1024
    assert b"".join(pieces) == data


def test_a_copy_stands_on_its_own(blobs, name):
    blobs.put(name, b"first")
    blobs.copy(name, f"{name}-copy")
    blobs.put(name, b"second")
    assert blobs.get(f"{name}-copy") == b"first"


def test_a_missing_blob_has_no_size(blobs, name):
    blobs.put(f"{name}/inside", b"x")
    assert blobs.size(name) is None


@pytest.mark.parametrize(
    "read",
    [
        lambda blobs, name: blobs.get(name),
        lambda blobs, name: blobs.get(name, (0, 5)),
        lambda blobs, name: blobs.get(name, (0, 0)),
        lambda blobs, name: list(blobs.stream(name)),
        lambda blobs, name: blobs.copy(name, f"{name}-copy"),
    ],
    ids=["get", "span", "empty span", "stream", "copy"],
)
def test_reading_a_missing_blob_says_so(blobs, name, read):
    with pytest.raises(NoSuchBlob):
        read(blobs, name)
    assert blobs.size(f"{name}-copy") is None


@pytest.mark.parametrize("backend", ["moto"], indirect=True)
def test_signed_urls_need_no_header(blobs, name):
    assert urllib3.request("PUT", blobs.upload_url(name, 60), body=b"[1]").status == 200
    assert (blobs.draft(name), blobs.size(name)) == ((3, False), None)
    assert blobs.seal(name)
    assert blobs.draft(name) is None
    reply = urllib3.request("GET", blobs.url(name, 60))
    assert (reply.data, reply.headers["Content-Type"]) == (b"[1]", "application/json")
