"""Short names for values, the same in every release. Stored runs, builds and chain ids depend on them."""

import hashlib

import orjson

# The first release hashed its own version with every value. Changing this would orphan what it stored.
_SALT = "0.1.0"


def fingerprint(*parts: object) -> str:
    """32 hexadecimal digits that identify JSON-like values, arrays and dataclasses."""
    return hashlib.sha256(orjson.dumps([_SALT, *parts], option=orjson.OPT_SERIALIZE_NUMPY)).hexdigest()[:32]
