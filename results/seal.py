"""Adds and verifies a shard's checksum, which is in the Parquet footer and covers the whole file.

Parquet's own checksums leave out the footer and the page headers, and would accept an intact shard
from another run.
"""

# pyarrow's stubs leave some parameters untyped.
# pyright: reportUnknownMemberType=false

import hashlib

import pyarrow as pa
import pyarrow.parquet as pq

from .rows import WORD_COLUMNS

_KEY, _MARK, _DIGITS = "faultlab.seal", b"sha256:", 64


def _with_checksum(file: bytes, place: bytes) -> bytes:
    before, mark, rest = file.rpartition(_MARK)
    checksum = hashlib.sha256(place + before + rest[_DIGITS:]).hexdigest()
    return before + mark + checksum.encode() + rest[_DIGITS:]


def sealed(rows: pa.Table, place: bytes) -> bytes:
    """Return the rows as a Parquet file with a checksum. `place` identifies the run and shard."""
    file = pa.BufferOutputStream()
    # Building dictionaries of numbers, and statistics, would take longer than all the rest.
    with pq.ParquetWriter(
        file,
        rows.schema,
        compression="zstd",
        use_dictionary=WORD_COLUMNS,  # pyright: ignore[reportArgumentType]
        column_encoding=dict.fromkeys(("fault", "step"), "DELTA_BINARY_PACKED"),
        write_statistics=False,
        write_batch_size=1 << 16,
    ) as writer:
        writer.write_table(rows)
        writer.add_key_value_metadata({_KEY: _MARK.decode() + "0" * _DIGITS})
    return _with_checksum(file.getvalue().to_pybytes(), place)


def unsealed(file: bytes, place: bytes) -> pa.Table | None:
    """Return a shard's rows, or None if the file is damaged or belongs to another run or shard."""
    if file != _with_checksum(file, place):
        return None
    copy = pa.BufferOutputStream()  # `in_arrow_memory` says why Arrow must own the bytes.
    copy.write(file)
    table = pq.ParquetFile(pa.BufferReader(copy.getvalue())).read(use_threads=False)
    metadata = (table.schema.metadata or {}).items()
    return table.replace_schema_metadata({k: v for k, v in metadata if k != _KEY.encode()})


def in_arrow_memory(rows: pa.Table) -> pa.Table:
    """Return a copy of `rows` that refers to no Python object, such as a numpy array.

    Arrow's worker threads can drop their last reference to a buffer after the call has returned.
    Freeing a Python object needs the GIL. A thread that asks for the GIL while the interpreter
    exits is terminated inside a C++ destructor, which aborts the process.
    """
    copy = pa.BufferOutputStream()
    with pa.ipc.new_stream(copy, rows.schema) as writer:
        writer.write_table(rows)
    return pa.ipc.open_stream(copy.getvalue()).read_all()
