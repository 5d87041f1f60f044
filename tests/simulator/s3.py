"""A user's bucket in the simulated world, and batches that read and write it.

The judge is given each document with the bucket's items written out in it. For a batch's result it
is given what the files hold, so it checks both ends as it does any other batch.
"""

import gzip
import hashlib
import io
import json
from dataclasses import replace

from botocore.exceptions import ClientError, ReadTimeoutError

from taskmill.engine.s3 import sources, writing
from taskmill.engine.work import parts
from taskmill.files import source
from tests.simulator import clients, endings, observe, sizes
from tests.simulator.checks import Violation
from tests.simulator.family import Family
from tests.simulator.faults import Errors
from tests.simulator.world import World

URL = "s3://users/"
NAMES = ("a.jsonl", "a.json", "a.jsonl.gz", "in/")


def refusal(status, code):
    reply = {"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}}
    return ClientError(reply, "S3")


ERRORS = Errors(lambda: refusal(503, "SlowDown"), lambda: ReadTimeoutError(endpoint_url="s3"))


class Users:
    """The `Roles` port, and the client that it gives."""

    def __init__(self, world):
        self._world = world
        self.objects = {}
        self.is_writable = True
        self.on_read = self.on_write = lambda: None

    def check(self, submitter):
        pass

    def client(self, *_, **__):
        return self

    def _call(self, name, key, apply):
        return self._world.call(name, key, apply, errors=ERRORS)

    def _tag(self, key):
        return f'"{hashlib.md5(self.objects[key]).hexdigest()}"'

    def head_object(self, Bucket, Key):
        def head():
            return {"ContentLength": len(self.objects[Key]), "ETag": self._tag(Key)}

        return self._call("size_blob", Key, head)

    def get_object(self, Bucket, Key, Range, IfMatch=None):
        def get():
            self.on_read()
            if IfMatch not in (None, self._tag(Key)):
                raise refusal(412, "PreconditionFailed")
            first, last = map(int, Range.removeprefix("bytes=").split("-"))
            return {"Body": io.BytesIO(self.objects[Key][first : last + 1])}

        return self._call("get_blob", Key, get)

    def list_objects_v2(self, Bucket, Prefix, ContinuationToken=""):
        def page():
            keys = [it for it in sorted(self.objects) if it.startswith(Prefix)]
            keys = [it for it in keys if it > ContinuationToken]
            listed = [
                {"Key": it, "Size": len(self.objects[it]), "ETag": self._tag(it)} for it in keys[:2]
            ]
            return {"Contents": listed} | ({"NextContinuationToken": keys[1]} if keys[2:] else {})

        return self._call("get_blob", Prefix, page)

    def put_object(self, Bucket, Key, Body, ContentType):
        def put():
            self.on_write()
            if not self.is_writable:
                raise refusal(403, "AccessDenied")
            self._world.require(self.objects.get(Key, Body) == Body, f"{Key} was written two ways")
            self.objects[Key] = Body
            if Key.endswith("manifest.json"):
                self.written(URL + Key)

        return self._call("put_blob", Key, put)

    def written(self, url):
        """The lines of a manifest's files, which must be all that its folder has."""
        key = url.removeprefix(URL)
        manifest, folder = json.loads(self.objects[key]), key.removesuffix("manifest.json")
        named = [it["url"].removeprefix(URL) for it in manifest["files"]]
        there = sorted(it for it in self.objects if it.startswith(folder) and it != key)
        self._world.require(named == there, f"{url} names {named}, and there are {there}")
        lines = [json.loads(line) for it in there for line in self.objects[it].splitlines()]
        is_whole = [it["index"] for it in lines] == [*range(manifest["counts"]["total"])]
        self._world.require(is_whole, f"the files of {url} do not have each item once, in order")
        return lines

    def store(self, name, items):
        """Returns the items that the URL then gives."""
        if name.endswith("/"):
            self.objects |= {f"{name}{at}": b"x" * at for at in range(len(items))}
            keys = sorted(it for it in self.objects if it.startswith(name))
            return [
                {"bucket": "users", "key": it, "size": len(self.objects[it])}
                | {"etag": self._tag(it).strip('"')}
                for it in keys
            ]
        text = json.dumps(items) if name.endswith(".json") else "\n".join(map(json.dumps, items))
        pack = name.endswith(".gz")
        self.objects[name] = gzip.compress(text.encode(), mtime=0) if pack else text.encode()
        return items

    def submit(self, name, items, then=None, **options):
        step = {"type": "work", **options}
        document = {"steps": {"main": step | {"items_s3": URL + name, "results_s3": URL + "out/"}}}
        listed = {"steps": {"main": step | {"items": self.store(name, items)}}}
        clients.submit(self._world, document, then)
        self._world.checks.documents[document["name"]] = listed


class S3World(World):
    """Its turns are so short, and its blocks so small, that a few items take several of each."""

    def __enter__(self):
        self.users, self._as_stored = Users(self), observe.result
        self.stack = replace(self.stack, roles=self.users)
        self.patch(
            *sizes.SMALL,
            (sources, "BLOCK_BYTES", 40),
            (source, "PIECE", 16),
            (writing, "FILE_ITEMS", 2),
            (parts, "deadline", lambda stack: stack.clock.now() + 1),
            (observe, "result", self._result),
        )
        self.register("work")
        return super().__enter__()

    def _result(self, stack, task):
        found = self._as_stored(stack, task)
        if not task.is_batch:
            return found
        if found is None:
            raise Violation(f"{task.id} has succeeded, and names no manifest")
        return [it["result"] for it in self.users.written(found["url"])]


class S3Batches(Family):
    world_type = S3World
    functions = ("work", *Family.functions)

    def play(self):
        world, rng = self._world, self._rng
        items = [
            {"tenant": str(at), "acts": ["permanent"] * (rng.random() < 0.15)}
            for at in range(rng.choice((0, 1, 4, 9)))
        ]
        options = {"chunk_size": rng.choice((1, 3)), "tolerated_failures": rng.choice((0, 9))}
        if self._one_in(4):
            # Only the last item fails, as this judge knows nothing of items that are called off.
            options = {
                "fail_fast": True,
                "batch_concurrency": 1,
                "max_attempts": 100,
                "chunk_size": 1,
            }
            items = [*(it | {"acts": []} for it in items), {"acts": ["permanent"]}]
        world.users.submit(rng.choice(NAMES), items, self._accepted, **options)
        world.run(300)
        world.faults = world.faults.calmed()
        world.run()
        endings.check(world)

    def _accepted(self, job_id):
        world = self._world

        def cancel():
            clients.cancel(world, job_id)

        if self._one_in(3):
            world.at(self._rng.expovariate(1), cancel)
        elif self._one_in(4):
            world.users.on_write = lambda: world.at(0, cancel)
