"""Keep failed writes and damaged bytes away from the HDF5 library, which crashes or hangs on them.

A file ends with a checksum of all its bytes, which is verified before HDF5 parses any. Files from
version 0.1.0 have none, so the structures that HDF5 itself does not checksum are validated.
"""

import io
import os
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise, product
from math import prod
from pathlib import Path
from typing import Any, BinaryIO

from epikinetics_py.signals import defer_signals

SIGNATURE = b"\x89HDF\r\n\x1a\n"

_TRAILER_MARKER = b"epikinetics-crc32"
_TRAILER_SIZE = len(_TRAILER_MARKER) + 4
_HEAP_SIGNATURE = b"GCOL\x01\0\0\0"
_INDEX_SIGNATURE, _MIN_INDEX_SIZE = b"TREE\x01\0", 2096
_BLOCK_SIZE = 2**22
_FLETCHER_SIZE = 4
# The ratio per doubling can be fixed at a log of 0.
_NEVER_ALL_ZERO = re.compile(r"/posterior/(?!.*per_doubling).*|/sample_stats/(lp|energy|step_size)")


class _ErrorDeferringFile(io.FileIO):
    """Reports every write as complete, and keeps the first failure in ``error``."""

    error: OSError | None = None

    def write(self, data: Any, /) -> int:
        remaining = memoryview(data).cast("B")
        size = len(remaining)
        try:
            while remaining and not self.error:
                remaining = remaining[super().write(remaining) :]
        except OSError as error:
            self.error = error.with_traceback(None)  # Its frame refers to HDF5's own buffer.
        return size

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return 0


def write_checksummed(path: Path, write: Callable[[BinaryIO], object]) -> None:
    """Let ``write`` fill ``path`` through HDF5, and append the checksum.

    HDF5 cannot close a file after one of its writes has raised, and then crashes the interpreter.
    So an `OSError` or a `KeyboardInterrupt` is raised only once HDF5 has finished.
    """
    with defer_signals(), _ErrorDeferringFile(path, "w+") as file:
        try:
            write(file)
        finally:
            if file.error:
                raise file.error
    with path.open("r+b") as written:
        written.write(_compute_trailer(written, path.stat().st_size))


@contextmanager
def open_verified(file: BinaryIO) -> Iterator[Any]:
    """Yield ``file`` as an ``h5py.File``, or raise `ValueError` if it is damaged."""
    import h5py

    size = file.seek(0, os.SEEK_END)
    has_checksum = size != _read_declared_size(file)
    if has_checksum:
        if _compute_trailer(file, size - _TRAILER_SIZE) != file.read():
            raise ValueError("its checksum does not match its content")
    else:
        for offset in _find_all(file, size, _HEAP_SIGNATURE):
            _validate_heap(file, offset, size)
    with h5py.File(file, "r") as opened:
        if not has_checksum:
            _validate_chunks(opened, file, size)
        yield opened


def _compute_trailer(file: BinaryIO, size: int) -> bytes:
    """Return the trailer for the first ``size`` bytes, and leave the position after them."""
    checksum = file.seek(0)
    for start in range(0, size, _BLOCK_SIZE):
        checksum = zlib.crc32(file.read(min(_BLOCK_SIZE, size - start)), checksum)
    return _TRAILER_MARKER + checksum.to_bytes(4, "little")


def _read_declared_size(file: BinaryIO) -> int:
    """Return the superblock's end-of-file address. HDF5 ignores whatever follows it."""
    file.seek(len(SIGNATURE))
    version = int.from_bytes(file.read(1))
    file.seek({0: 40, 1: 44}.get(version, 28))
    return int.from_bytes(file.read(8), "little")


def _find_all(file: BinaryIO, size: int, signature: bytes) -> Iterator[int]:
    """Yield the offset of each structure that starts with ``signature``."""
    for start in range(0, size, _BLOCK_SIZE):
        file.seek(start)
        block, index = file.read(_BLOCK_SIZE + len(signature) - 1), -1
        while (index := block.find(signature, index + 1)) >= 0:
            yield start + index


def _validate_heap(file: BinaryIO, offset: int, file_size: int) -> None:
    """Require that its objects fill a heap of text. HDF5 loops for ever on one of size 0."""
    header = struct.Struct("<H6xQ")  # An object's index and size. The heap's own header is alike.
    file.seek(offset)
    end = offset + header.unpack(file.read(header.size))[1]
    position = offset + header.size
    while position + header.size <= end <= file_size:
        file.seek(position)
        index, size = header.unpack(file.read(header.size))
        if index == 0:  # The free space, whose size includes its header.
            if position + size == end:
                return
            break
        position += header.size + size + -size % 8
    if not 0 <= end - position < header.size:
        raise ValueError(f"the text at byte {offset:,} is malformed")


def _validate_chunks(opened: Any, file: BinaryIO, file_size: int) -> None:
    """Check each array's index. HDF5 would read a chunk that it has lost as NaN or 0."""
    nodes: list[Any] = []
    opened.visititems(lambda _, node: nodes.append(node))
    # An index is padded with zeros, which would pass for a chunk if its address pointed there.
    indexes = _find_all(file, file_size, _INDEX_SIGNATURE)
    extents = [(offset, offset + _MIN_INDEX_SIZE) for offset in indexes]
    for dataset in (node for node in nodes if getattr(node, "fletcher32", False)):
        size = prod(dataset.chunks) * dataset.dtype.itemsize + _FLETCHER_SIZE
        starts = (range(0, *sizes) for sizes in zip(dataset.shape, dataset.chunks, strict=True))
        for start in product(*starts):
            chunk = dataset.id.get_chunk_info_by_coord(start)
            if (
                chunk.filter_mask
                or not chunk.size
                or (chunk.size != size and not dataset.compression)
            ):
                raise ValueError(f"the index of {dataset.name} does not match its shape")
            extents.append((chunk.byte_offset, chunk.byte_offset + chunk.size))
            # This raises if the search that a read makes, which is another one, finds no chunk.
            _, content = dataset.id.read_direct_chunk(start)
            if _is_erased(dataset, content):
                raise ValueError(f"part of {dataset.name} has been erased")
    if any(end > start for (_, end), (start, _) in pairwise(sorted(extents))):
        raise ValueError("an array overlaps another part of the file")


def _is_erased(dataset: Any, content: bytes) -> bool:
    """Bytes that are all 0x00 or all 0xFF pass Fletcher-32, so test whether they can be data."""
    if not content.strip(b"\xff"):
        return bool(dataset.dtype.kind == "f")
    return not content.strip(b"\0") and bool(_NEVER_ALL_ZERO.fullmatch(dataset.name))
