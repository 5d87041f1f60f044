"""`Blobs` on S3.

S3 admits that a key is missing only to a role with `s3:ListBucket`, and refuses the others. A
refusal is never taken for absence, which would blame the job for a role that can be mended.

A draft is the only part of a multipart upload, and sealing completes that upload. So a URL takes a
plain PUT, cannot touch the blob afterwards, and nothing is copied.
"""

import hashlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from taskmill.aws.clients import Clients
from taskmill.aws.errors import RequestFailed, request
from taskmill.ports import BlobDraft, NoSuchBlob

PIECE_BYTES = 1_000_000


class S3Blobs:
    def __init__(self, clients: Clients, bucket: str) -> None:
        self._clients = clients
        self._bucket = bucket

    def put(self, name: str, data: bytes) -> None:
        with request("s3:PutObject", self._path(name)):
            self._clients.s3.put_object(Bucket=self._bucket, Key=name, Body=data)

    def get(self, name: str, span: tuple[int, int] | None = None) -> bytes:
        wanted: dict[str, Any] = {"Bucket": self._bucket, "Key": name}
        if span is not None:
            # HTTP has no empty range: S3 would ignore the header and send the whole blob.
            if span[0] >= span[1]:
                if self.size(name) is None:
                    raise NoSuchBlob(name)
                return b""
            wanted["Range"] = f"bytes={span[0]}-{span[1] - 1}"
        try:
            with self._reading("s3:GetObject", name):
                return self._clients.s3.get_object(**wanted)["Body"].read()
        except RequestFailed as failure:
            if failure.code == "InvalidRange":
                return b""
            raise

    def size(self, name: str) -> int | None:
        try:
            with self._reading("s3:GetObject", name):
                return self._clients.s3.head_object(Bucket=self._bucket, Key=name)["ContentLength"]
        except NoSuchBlob:
            return None

    def stream(self, name: str) -> Iterator[bytes]:
        with self._reading("s3:GetObject", name):
            reply = self._clients.s3.get_object(Bucket=self._bucket, Key=name)
            with closing(reply["Body"]) as body:
                yield from body.iter_chunks(PIECE_BYTES)

    def copy(self, source: str, target: str) -> None:
        with self._reading(f"s3:PutObject on {self._path(target)} with s3:GetObject", source):
            self._clients.s3.copy_object(
                Bucket=self._bucket, Key=target, CopySource={"Bucket": self._bucket, "Key": source}
            )

    def url(self, name: str, seconds: int) -> str:
        return self._signed("get_object", name, seconds, ResponseContentType="application/json")

    def upload_url(self, name: str, seconds: int) -> str:
        # The open one is used again, so that a repeated request leaves no older draft behind.
        if not (draft := next(iter(self._drafts(name)), None)):
            with request("s3:PutObject", self._path(name)):
                made = self._clients.s3.create_multipart_upload(Bucket=self._bucket, Key=name)
            draft = made["UploadId"]
        return self._signed("upload_part", name, seconds, UploadId=draft, PartNumber=1)

    def draft(self, name: str) -> BlobDraft | None:
        for draft in self._drafts(name):
            try:
                if part := self._part(name, draft):
                    return BlobDraft(part["Size"], _differs(self._tag(name), part["ETag"]))
            except RequestFailed as failure:
                # Another request has just sealed the blob.
                if failure.code != "NoSuchUpload":
                    raise
        return None

    def seal(self, name: str) -> bool:
        is_same = True
        for draft in self._drafts(name):
            try:
                is_same &= self._complete(name, draft)
            except RequestFailed as failure:
                # Either code means that another request has just sealed the blob.
                if failure.code not in ("NoSuchUpload", "PreconditionFailed"):
                    raise
        return is_same

    def _drafts(self, name: str) -> list[str]:
        with request("s3:ListBucketMultipartUploads", self._bucket):
            found = self._clients.s3.list_multipart_uploads(Bucket=self._bucket, Prefix=name)
        return [it["UploadId"] for it in found.get("Uploads", ()) if it["Key"] == name]

    def _part(self, name: str, draft: str) -> Any:
        """None if nothing has been PUT."""
        with request("s3:ListMultipartUploadParts", self._path(name)):
            found = self._clients.s3.list_parts(Bucket=self._bucket, Key=name, UploadId=draft)
        return next(iter(found.get("Parts", ())), None)

    def _tag(self, name: str) -> str | None:
        try:
            with self._reading("s3:GetObject", name):
                return self._clients.s3.head_object(Bucket=self._bucket, Key=name)["ETag"]
        except NoSuchBlob:
            return None

    def _complete(self, name: str, draft: str) -> bool:
        """A draft with the blob's own bytes replaces it, which starts the blob's lifetime again."""
        if not (part := self._part(name, draft)):
            return True
        if _differs(sealed := self._tag(name), part["ETag"]):
            return False
        wanted: dict[str, Any] = {"Bucket": self._bucket, "Key": name, "UploadId": draft}
        if sealed is None:
            wanted["IfNoneMatch"] = "*"
        with request("s3:PutObject", self._path(name)):
            self._clients.s3.complete_multipart_upload(
                **wanted, MultipartUpload={"Parts": [{"PartNumber": 1, "ETag": part["ETag"]}]}
            )
        return True

    def _signed(self, operation: str, name: str, seconds: int, **more: Any) -> str:
        """It also dies with the credentials that signed it."""
        wanted = {"Bucket": self._bucket, "Key": name, **more}
        with request("Signing a URL"):
            return self._clients.s3.generate_presigned_url(operation, wanted, ExpiresIn=seconds)

    def _path(self, name: str) -> str:
        """As a policy names it."""
        return f"{self._bucket}/{name.partition('/')[0]}/*"

    @contextmanager
    def _reading(self, right: str, name: str) -> Iterator[None]:
        try:
            with request(right, self._path(name)):
                yield
        except RequestFailed as failure:
            # The reply to a HEAD has no body, and so only its status for a code.
            if failure.code in ("NoSuchKey", "404"):
                raise NoSuchBlob(name) from None
            raise


def _differs(blob_tag: str | None, part_tag: str) -> bool:
    # A blob that was stored in one PUT has the tag that its only part would have.
    return blob_tag not in (None, _tag_of_whole(part_tag), part_tag)


def _tag_of_whole(part_tag: str) -> str:
    """S3 tags a multipart object with the MD5 of its parts' MD5s, and their number."""
    digest = hashlib.md5(bytes.fromhex(part_tag.strip('"')), usedforsecurity=False)
    return f'"{digest.hexdigest()}-1"'
