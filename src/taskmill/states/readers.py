"""The items of an ItemReader, from objects that the caller fetches."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest
from typing import IO, Any, Protocol

from taskmill.bounds import MB
from taskmill.states import values
from taskmill.states.effects import Reader
from taskmill.states.errors import StateError
from taskmill.states.maps import Item, items_of
from taskmill.values import jsontext

FAILED = "States.ItemReaderFailed"
DELIMITERS = {"COMMA": ",", "PIPE": "|", "SEMICOLON": ";", "SPACE": " ", "TAB": "\t"}
JSON_BYTES = 64 * MB
"""Of a JSON file, which is parsed whole. The other formats are read a line at a time."""


class Objects(Protocol):
    """S3. Where it refuses, the caller raises `StateError(FAILED, reason)`."""

    def open(self, parameters: dict[str, Any]) -> IO[bytes]:
        """The body of GetObject."""

    def list(self, parameters: dict[str, Any]) -> Iterable[dict[str, Any]]:
        """The Contents of every page of ListObjectsV2, as botocore gives them."""


def read(reader: Reader, objects: Objects) -> Iterator[Item]:
    try:
        yield from islice(_all(reader, objects), reader.config.get("MaxItems") or None)
    except (ValueError, csv.Error, gzip.BadGzipFile, zlib.error, EOFError, RecursionError) as error:
        raise StateError(FAILED, f"The items cannot be read: {error}") from None


def _all(reader: Reader, objects: Objects) -> Iterator[Item]:
    parameters, config = reader.parameters, reader.config
    if reader.action == "listObjectsV2":
        for entry in objects.list(parameters):
            if config.get("Transformation") != "LOAD_AND_FLATTEN":
                yield Item(_listed(entry), None, f"S3://{parameters['Bucket']}")
            elif entry["Size"]:
                file = {"Bucket": parameters["Bucket"], "Key": entry["Key"]}
                yield from _file(objects, file, config)
    elif config.get("ManifestType") == "ATHENA_DATA":
        for url in filter(None, map(str.strip, _lines(objects, parameters))):
            bucket, _, key = url.removeprefix("s3://").partition("/")
            yield from _file(objects, {"Bucket": bucket, "Key": key}, config)
    elif config.get("ManifestType") or config["InputType"] == "MANIFEST":
        yield from _inventory(objects, parameters)
    else:
        yield from _file(objects, parameters, config)


def _listed(entry: dict[str, Any]) -> dict[str, Any]:
    return {
        "Etag": entry["ETag"],
        "Key": entry["Key"],
        "LastModified": int(entry["LastModified"].timestamp()),
        "Size": entry["Size"],
        "StorageClass": entry.get("StorageClass", "STANDARD"),
    }


def _inventory(objects: Objects, parameters: dict[str, Any]) -> Iterator[Item]:
    manifest = _document(objects, parameters)
    try:
        headers = [it.strip() for it in manifest["fileSchema"].split(",")]
        keys = [it["key"] for it in manifest["files"]]
    except (KeyError, TypeError, AttributeError):
        raise ValueError("the manifest is not that of an S3 inventory.") from None
    config = {"InputType": "CSV", "CSVHeaderLocation": "GIVEN", "CSVHeaders": headers}
    for key in keys:
        yield from _file(objects, {"Bucket": parameters["Bucket"], "Key": key}, config)


def _file(objects: Objects, file: dict[str, Any], config: dict[str, Any]) -> Iterator[Item]:
    source = f"S3://{file['Bucket']}/{file['Key']}"
    if config["InputType"] == "JSON":
        return items_of(_pointed(_document(objects, file), config.get("ItemsPointer", "")), source)
    lines = _lines(objects, file)
    if config["InputType"] == "JSONL":
        return (Item(values.decode(it), None, source) for it in lines if it.strip())
    return (Item(it, None, source) for it in _rows(lines, config))


def _text(objects: Objects, file: dict[str, Any]) -> IO[str]:
    if file["Key"].endswith(".zstd"):
        raise ValueError("of compressed files, only those in gzip can be read.")
    body: Any = objects.open(file)
    body = gzip.open(body) if file["Key"].endswith(".gz") else body  # noqa: SIM115
    return io.TextIOWrapper(body, encoding="utf-8-sig", newline="")


def _lines(objects: Objects, file: dict[str, Any]) -> Iterator[str]:
    with _text(objects, file) as text:
        while line := text.readline(values.DATA_BYTES + 1):
            if len(line) > values.DATA_BYTES:
                raise ValueError(f"a line is over {values.DATA_BYTES // MB} MB.")
            yield line


def _document(objects: Objects, file: dict[str, Any]) -> Any:
    with _text(objects, file) as text:
        if len(whole := text.read(JSON_BYTES + 1)) > JSON_BYTES:
            raise ValueError(f"a JSON file can be {JSON_BYTES // MB} MB. Use JSONL for more.")
        return values.decode(whole)


def _pointed(value: Any, pointer: str) -> Any:
    for part in jsontext.tokens(pointer):
        if isinstance(value, list) and part.isdecimal() and int(part) < len(value):
            value = value[int(part)]
        else:
            value = value.get(part) if isinstance(value, dict) else None
    if not isinstance(value, list | dict):
        raise ValueError(f"there is no array or object at {pointer or 'the top'}.")
    return value


def _rows(lines: Iterator[str], config: dict[str, Any]) -> Iterator[dict[str, str]]:
    """As on AWS, a row that is short gets empty texts, and one that is long loses the rest."""
    delimiter = DELIMITERS[config.get("CSVDelimiter", "COMMA")]
    # A backslash escapes another, a quote or the delimiter, and is dropped before anything else.
    rows = filter(None, csv.reader(lines, delimiter=delimiter, escapechar="\\"))
    headers = config["CSVHeaders"] if config.get("CSVHeaderLocation") == "GIVEN" else next(rows, [])
    for row in rows:
        yield dict(zip_longest(headers, row[: len(headers)], fillvalue=""))
