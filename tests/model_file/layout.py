"""A reader and writer of model files made from docs/model-file.md alone, for tampering."""

import hashlib
import json
import math
import struct
from pathlib import Path

import numpy as np

FIXTURE_FOLDER = Path(__file__).parent / "fixtures"


def unpack(path):
    raw = Path(path).read_bytes()
    (n_text,) = struct.unpack_from("<Q", raw, 16)
    return json.loads(raw[64 : 64 + n_text]), bytearray(raw[64 + n_text :])


def pack(path, document, data, version=1):
    text = document if isinstance(document, bytes) else json.dumps(document).encode()
    text += b" " * (-len(text) % 8)
    header = b"\x89KMX\r\n\x1a\n" + struct.pack("<QQQ", version, len(text), len(data))
    Path(path).write_bytes(header + hashlib.sha256(text + data).digest() + text + data)
    return path


def array(node, data):
    """Return an array that writes through to `data`."""
    dtype = np.dtype(node["dtype"]).newbyteorder("<")
    cells = np.frombuffer(data, dtype, math.prod(node["shape"]), node["offset"])
    return cells.reshape(node["shape"])


def add_array(values, data):
    node = {"type": "array", "dtype": values.dtype.name, "shape": values.shape, "offset": len(data)}
    data += values.tobytes() + bytes(-values.nbytes % 8)
    return node
