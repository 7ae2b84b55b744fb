"""Writes a stream of records as BAM, compressing on all threads, and indexes it as it goes."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from brimstone.core import bgzf
from brimstone.core.files import atomic_output
from brimstone.formats.bam.index import INDEX_SUFFIXES, Chunks, find_chunks, write_index
from brimstone.formats.bam.records import Records, record_bytes
from brimstone.formats.bam.stream import Header


class Blocks(NamedTuple):
    """Consecutive records, compressed. Any thread can make them, and they are simply joined."""

    data: bytes
    chunks: Chunks | None  # for the index


def compress_records(records: Records, *, indexed: bool = False) -> Blocks:
    blocks = bgzf.compress_blocks(record_bytes(records))
    chunks = find_chunks(records, [len(it) for it in blocks]) if indexed else None
    return Blocks(b"".join(blocks), chunks)


def write_bam(
    output: Path, header: Header, stream: Iterable[Blocks], *, indexed: bool = False
) -> None:
    """To be `indexed`, the records must be in order of position and compressed for that."""
    chunks: list[tuple[int, Chunks]] = []
    with atomic_output(output) as unfinished, unfinished.open("wb") as file:
        file.write(bgzf.compress(encode_header(header)))
        for blocks in stream:
            if blocks.chunks is not None:
                chunks.append((file.tell(), blocks.chunks))
            file.write(blocks.data)
        file.write(bgzf.END_OF_FILE)
        if indexed:
            write_index(unfinished, header.lengths, chunks)
        for suffix in INDEX_SUFFIXES:  # That of an older file would lead readers astray.
            Path(f"{output}{suffix}").unlink(missing_ok=True)


def encode_header(header: Header) -> bytes:
    """The bytes that start a BAM."""

    def number(value: int) -> bytes:
        return value.to_bytes(4, "little")

    def sized(text: str) -> bytes:
        return number(len(text.encode())) + text.encode()

    contigs = zip(header.contigs, header.lengths, strict=True)
    listed = [sized(f"{name}\0") + number(length) for name, length in contigs]
    text = "".join(f"{line}\n" for line in header.lines)
    return b"".join([b"BAM\1", sized(text), number(len(listed)), *listed])
