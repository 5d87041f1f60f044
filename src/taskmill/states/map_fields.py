"""Reads the fields of a Map state."""

import re
from collections.abc import Callable
from typing import Any

from taskmill.states import paths
from taskmill.states.effects import Reader, Writer
from taskmill.states.errors import Refused
from taskmill.states.fields import ARRAY, FILLED_ARRAY, TEXT, Fields, Kind, checked, one_of, whole
from taskmill.states.machine import Batcher, Branch, Map, unchanged
from taskmill.states.readers import DELIMITERS
from taskmill.states.scope import Query, Scope
from taskmill.values.equality import is_number

_COUNT = whole(0)
_PERCENTAGE = Kind("a number from 0 to 100", lambda it: is_number(it) and 0 <= it <= 100)
_ITEMS = Kind("an array or an object", lambda it: isinstance(it, list | dict))
_LABEL = Kind(
    "1 to 40 characters, with no space, control character, bracket or sign such as : or *",
    lambda it: (
        isinstance(it, str)
        and bool(re.fullmatch(r'[^\s\x00-\x1f\x7f-\x9f?*<>{}\[\]:;,\\|^~$#%&`"]{1,40}', it))
    ),
)
_S3 = re.compile(r"arn:[\w-]+:states:::(?:aws-sdk:)?s3:(\w+)")
_READER_CONFIG: dict[str, Callable[[Any], Any]] = {
    "InputType": one_of("CSV", "JSON", "JSONL", "MANIFEST"),
    "ManifestType": one_of("S3_INVENTORY", "ATHENA_DATA"),
    "CSVHeaderLocation": one_of("FIRST_ROW", "GIVEN"),
    "CSVHeaders": lambda given: [TEXT(it) for it in FILLED_ARRAY(given)],
    "CSVDelimiter": one_of(*DELIMITERS),
    "ItemsPointer": Kind("a JSON Pointer", lambda it: isinstance(it, str) and it[:1] in "/"),
    "Transformation": one_of("NONE", "LOAD_AND_FLATTEN"),
}


def is_distributed(config: Fields) -> bool:
    """Reads a ProcessorConfig."""
    config.get("ExecutionType", one_of("STANDARD", "EXPRESS"))
    return bool(config.get("Mode", one_of("INLINE", "DISTRIBUTED")) == "DISTRIBUTED")


def read(fields: Fields, processor: Branch, distributed: bool) -> Map:
    if not distributed:
        for name in ("ItemReader", "ItemBatcher", "ResultWriter"):
            if name in fields.given:
                raise Refused(f"{name} needs the Mode DISTRIBUTED in ProcessorConfig.")
    items = fields.template("Items") if fields.jsonata else fields.get("ItemsPath", paths.parse)
    older = not fields.jsonata and fields.at_most_one("ItemSelector", "Parameters") == "Parameters"
    return Map(
        processor,
        distributed,
        fields.get("Label", _LABEL),
        checked(items or unchanged, "the items", _ITEMS if distributed else ARRAY, fields.jsonata),
        fields.template("Parameters" if older else "ItemSelector"),
        fields.computed("MaxConcurrency", _COUNT),
        fields.computed("ToleratedFailureCount", _COUNT),
        fields.computed("ToleratedFailurePercentage", _PERCENTAGE),
        fields.get("ItemReader", fields.part(_reader)),
        fields.get("ItemBatcher", fields.part(_batcher)),
        fields.get("ResultWriter", fields.part(_writer)),
        "ItemReader" in fields.given or "Resource" in fields.given.get("ResultWriter", ()),
    )


def _s3(fields: Fields, *actions: str) -> tuple[Any, Query]:
    found = _S3.fullmatch(fields.need("Resource", TEXT))
    if not found or found[1] not in actions:
        raise Refused(f"Resource: It must be arn:aws:states:::s3:{' or s3:'.join(actions)}.")
    name = "Arguments" if fields.jsonata else "Parameters"
    fields.need(name, lambda it: it)
    needed = ["Bucket", "Key"] if found[1] == "getObject" else ["Bucket"]
    kind = Kind(
        f"an object of texts, with {' and '.join(needed)}",
        lambda it: (
            isinstance(it, dict)
            and all(isinstance(it.get(key), str) for key in needed)
            and isinstance(it.get("Prefix", ""), str)
        ),
    )
    return found[1], checked(fields.template(name) or unchanged, name, kind, fields.jsonata)


def _reader_config(fields: Fields) -> tuple[dict[str, Any], Query | None]:
    config = {name: it for name, kind in _READER_CONFIG.items() if (it := fields.get(name, kind))}
    if config.get("CSVHeaderLocation") == "GIVEN":
        fields.need("CSVHeaders", FILLED_ARRAY)
    return config, fields.computed("MaxItems", _COUNT)


def _reader(fields: Fields) -> Query:
    action, arguments = _s3(fields, "getObject", "listObjectsV2")
    config, most = fields.get("ReaderConfig", fields.part(_reader_config)) or ({}, None)
    opens = action == "getObject" or config.get("Transformation") == "LOAD_AND_FLATTEN"
    if opens and "InputType" not in config and config.get("ManifestType") != "S3_INVENTORY":
        raise Refused("ReaderConfig: InputType is required.")

    def reader(root: Any, scope: Scope) -> Reader:
        limit = {"MaxItems": int(most(root, scope))} if most else {}
        return Reader(action, arguments(root, scope), config | limit)

    return reader


def _batcher(fields: Fields) -> Batcher:
    batcher = Batcher(
        fields.computed("MaxItemsPerBatch", whole(1)),
        fields.computed("MaxInputBytesPerBatch", whole(1)),
        fields.template("BatchInput"),
    )
    if not batcher.most_items and not batcher.most_bytes:
        raise Refused("MaxItemsPerBatch or MaxInputBytesPerBatch is required.")
    return batcher


def _writer_config(fields: Fields) -> tuple[str | None, bool]:
    transformation = fields.get("Transformation", one_of("NONE", "COMPACT", "FLATTEN"))
    return transformation, fields.get("OutputType", one_of("JSON", "JSONL")) == "JSONL"


def _writer(fields: Fields) -> Query:
    config = fields.get("WriterConfig", fields.part(_writer_config))
    transformation, lines = config or (None, False)
    if config and "Resource" not in fields.given:
        return lambda root, scope: Writer(transformation or "COMPACT", lines)
    _, arguments = _s3(fields, "putObject")

    def writer(root: Any, scope: Scope) -> Writer:
        place = arguments(root, scope)
        return Writer(transformation or "NONE", lines, place["Bucket"], place.get("Prefix", ""))

    return writer
