"""Compresses bytes as BGZF, the blocked gzip of BAM files. Its pieces can simply be joined."""

import struct

from isal import igzip_lib

END_OF_FILE = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")

BLOCK_BYTES = 0xFF00  # leaves room in 64 KiB for data that don't shrink
_HEADER = END_OF_FILE[:16]
_LEVEL = 2  # no slower than 1


def compress(data: bytes | memoryview) -> bytes:
    return b"".join(compress_blocks(data))


def compress_blocks(data: bytes | memoryview) -> list[bytes]:
    """A block for each BLOCK_BYTES of the data."""
    view, blocks = memoryview(data), []
    for start in range(0, len(view), BLOCK_BYTES):
        body = igzip_lib.compress(view[start:][:BLOCK_BYTES], _LEVEL, igzip_lib.COMP_GZIP_NO_HDR)
        blocks.append(_HEADER + struct.pack("<H", len(_HEADER) + len(body) + 1) + body)
    return blocks
