"""The download side of Xet, the storage through which the Hub serves large files to clients that have hf_xet.

A file is a list of terms. Each is a run of chunks in a container, which the protocol calls a xorb.
"""

import hashlib

CHUNK = 1 << 16
XORB = 64 * CHUNK


def reconstruction(size, first, last, url):
    """How to rebuild bytes `first` to `last` of a file. `url` gives the address of the xorb at an offset."""
    terms, places = [], {}
    for start in range(first - first % CHUNK, min(last + 1, size), XORB):
        length = min(XORB, size - start, -(-(last + 1 - start) // CHUNK) * CHUNK)
        count = -(-length // CHUNK)
        name, chunks = hashlib.sha256(url(start).encode()).hexdigest(), {"start": 0, "end": count}
        terms.append({"hash": name, "unpacked_length": length, "range": chunks})
        places[name] = [{"range": chunks, "url": url(start), "url_range": {"start": 0, "end": length + 8 * count - 1}}]
    return {"offset_into_first_range": first % CHUNK, "terms": terms, "fetch_info": places}


def xorb(data, start):
    """The chunks from an offset on, uncompressed, each after its version, stored size, scheme and true size."""
    span, pieces = memoryview(data[start : start + XORB]), []
    for offset in range(0, len(span), CHUNK):
        chunk = span[offset : offset + CHUNK]
        pieces += [2 * (b"\0" + len(chunk).to_bytes(3, "little")), chunk]
    return b"".join(pieces)
