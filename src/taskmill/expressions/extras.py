"""What AWS adds to both JSONata and JSONPath. It loads nothing of JSONata."""

import hashlib
import uuid
from random import Random

HASHES = ("MD5", "SHA-1", "SHA-256", "SHA-384", "SHA-512")


def digest(data: bytes, algorithm: str) -> str:
    """`algorithm` is one of `HASHES`."""
    return hashlib.new(algorithm.replace("-", "").lower(), data, usedforsecurity=False).hexdigest()


def new_uuid(chance: Random) -> str:
    return str(uuid.UUID(int=chance.getrandbits(128), version=4))
