"""The bytes of a model file: a fixed header, a JSON document, and raw arrays."""

import hashlib
import json
import os
import struct
from typing import Any, BinaryIO

import numpy as np

from kernel_mix.io.model_file.records import Invalid, Unreadable, require
from kernel_mix.runtime.memory import require_memory
from kernel_mix.runtime.types import Array

FORMAT_VERSION = 1
#: As in PNG, the high bit and the line ends show a transfer in text mode.
MAGIC = b"\x89KMX\r\n\x1a\n"
#: The magic, the version, the lengths of the document and of the arrays, and their SHA-256.
_HEADER = struct.Struct("<8sQQQ32s")
_ALIGNMENT = 8
#: What a byte of JSON can grow to as Python objects, parsed and decoded.
_JSON_GROWTH = 60


class ArrayStore:
    """The arrays of a file by offset. Each is taken once, so a small file cannot grow."""

    def __init__(self, data: Array | None = None) -> None:
        self._data = data
        self.parts: dict[int, Array] = {}
        self.size = 0 if data is None else len(data)
        self._n_taken = 0

    def add(self, array: Array) -> int:
        """Keep an array, without copying if it is contiguous; return its offset."""
        offset = self.size
        if array.size:
            flat = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1)
            self.parts[offset] = flat.view(np.uint8)
            self.size += array.nbytes + -array.nbytes % _ALIGNMENT
        return offset

    def take(self, offset: int, n_bytes: int) -> Array:
        """Return the bytes of one array."""
        self._n_taken += n_bytes
        fits = max(offset + n_bytes, self._n_taken) <= self.size
        require(fits, "it claims an array with more data than the file has")
        require(offset % _ALIGNMENT == 0, f"an array's offset is no multiple of {_ALIGNMENT}")
        if self._data is not None:
            return self._data[offset : offset + n_bytes]
        return self.parts[offset] if n_bytes else np.empty(0, np.uint8)


def write_container(file: BinaryIO, document: Any, arrays: ArrayStore) -> None:
    """Write a document and the arrays that it refers to."""
    text = json.dumps(document, allow_nan=False, separators=(",", ":")).encode("ascii")
    text += b" " * (-len(text) % _ALIGNMENT)
    chunks: list[Any] = [text]
    for part in arrays.parts.values():
        chunks += [part.data, bytes(-len(part) % _ALIGNMENT)]
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    file.write(_HEADER.pack(MAGIC, FORMAT_VERSION, len(text), arrays.size, digest.digest()))
    file.writelines(chunks)


def read_container(file: BinaryIO) -> tuple[Any, ArrayStore]:
    """Return the document and the arrays, after checking every length and the checksum."""
    n_text, n_data, checksum = _read_header(file)
    require_memory(_JSON_GROWTH * n_text + n_data, "Opening it", "Use a larger machine.")
    text, data = file.read(n_text), np.fromfile(file, np.uint8, n_data)
    digest = hashlib.sha256(text)
    digest.update(data.data)
    if digest.digest() != checksum:
        raise Unreadable("the model file is damaged: its checksum is wrong. Copy it again.")
    try:
        return json.loads(text.decode("utf-8"), parse_constant=_no_constant), ArrayStore(data)
    except (ValueError, RecursionError) as error:
        raise Invalid("its document is not JSON") from error


def _no_constant(name: str) -> None:
    raise ValueError(f"JSON has no {name}.")


def _read_header(file: BinaryIO) -> tuple[int, int, bytes]:
    header, size = file.read(_HEADER.size), os.fstat(file.fileno()).st_size
    if not header:
        raise Unreadable("the file is empty, so it is not a kernel_mix model file.")
    if not MAGIC.startswith(header[: len(MAGIC)]):
        raise Unreadable(
            "this is not a kernel_mix model file. Those are written by save_model, and by "
            "'kernel-mix fit' as model.kmx; a pickle or joblib file is never opened."
        )
    if size < _HEADER.size:
        raise Unreadable(f"the model file is truncated after {size} bytes. Copy it again.")
    _, version, n_text, n_data, checksum = _HEADER.unpack(header)
    if version > FORMAT_VERSION:
        raise Unreadable(
            f"the model file has format version {version}, newer than the {FORMAT_VERSION} that "
            "this release reads. Upgrade kernel-mix."
        )
    expected = _HEADER.size + n_text + n_data
    if size != expected:
        raise Unreadable(
            f"the model file is {'truncated' if size < expected else 'damaged'}: it has {size:,} "
            f"bytes, but its header says {expected:,}. Copy it again."
        )
    require(version > 0, "there is no format version 0")
    return n_text, n_data, checksum
