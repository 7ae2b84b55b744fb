"""Compresses bytes as BGZF, the blocked gzip of BAM files. Its pieces can simply be joined."""

import struct

from isal import igzip_lib

END_OF_FILE = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")

_BLOCK_BYTES = 0xFF00  # leaves room in 64 KiB for data that don't shrink
_HEADER = END_OF_FILE[:16]
_LEVEL = 1


def compress(data: bytes | memoryview) -> bytes:
    view = memoryview(data)
    parts: list[bytes] = []
    for start in range(0, len(view), _BLOCK_BYTES):
        block = view[start : start + _BLOCK_BYTES]
        body = igzip_lib.compress(block, _LEVEL, igzip_lib.COMP_GZIP_NO_HDR)
        parts += (_HEADER, struct.pack("<H", len(_HEADER) + len(body) + 1), body)
    return b"".join(parts)
