"""Reads a FASTA as base codes, in pieces, so that memory doesn't depend on contig length."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from brimstone.core.errors import InputError
from brimstone.core.files import open_input
from brimstone.core.truncation import check_bgzip_end
from brimstone.genome.bases import CODES, NOT_A_BASE

_PIECE_BYTES = 1 << 24
_LONGEST_HEADER = 1 << 20
_BLANKS = b" \t\r\n"
# The SAM specification's rule for the name of a reference sequence.
_SAM_NAME = re.compile(rb"[0-9A-Za-z!#$%&+./:;?@^_|~-][0-9A-Za-z!#$%&*+./:;=?@^_|~-]*")


def read_fasta(path: Path) -> Iterator[tuple[str, bytes]]:
    """Yield each contig's name with no bases, and then with each piece of its sequence."""
    lines_by_name: dict[str, int] = {}
    name, line = None, 1
    with open_input(path) as stream:
        check_bgzip_end(path)
        while text := stream.read(_PIECE_BYTES) + stream.readline(_LONGEST_HEADER):
            if name is None:
                text = text.removeprefix(codecs.BOM_UTF8)
            for part in re.split(rb"(>[^\r\n]*)", text) if b">" in text else [text]:
                if part.startswith(b">"):
                    name = _contig_name(path, part, line, lines_by_name)
                    yield name, b""
                elif name is not None:
                    yield name, _encode(path, part, line)
                elif part.strip():
                    raise InputError(
                        path,
                        "this is not FASTA, which starts with a '>' line",
                        "Give the reference genome's FASTA file.",
                        line,
                    )
                line += part.count(b"\n")


def _contig_name(path: Path, header: bytes, line: int, lines_by_name: dict[str, int]) -> str:
    word = next(iter(header[1:].split()), b"")
    name = word.decode(errors="replace")
    if not _SAM_NAME.fullmatch(word):
        raise InputError(
            path,
            f"{name[:60]!r} can't be the name of a contig in a BAM file",
            "Name it with letters, digits and _ . - | only.",
            line,
        )
    if name in lines_by_name:
        raise InputError(
            path,
            f"the contig name {name!r} is already used on line {lines_by_name[name]}",
            "Rename or remove one of the two; a name ends at the first space.",
            line,
        )
    lines_by_name[name] = line
    return name


def _encode(path: Path, letters: bytes, line: int) -> bytes:
    codes = letters.translate(CODES.tobytes(), _BLANKS)
    if NOT_A_BASE in codes:
        stray = letters.translate(None, _BLANKS)[codes.index(NOT_A_BASE)]
        raise InputError(
            path,
            f"{chr(stray)!r} is not a base",
            "Give a DNA FASTA file, with the letters ACGT, N or IUPAC codes.",
            line + letters.count(b"\n", 0, letters.index(stray)),
        )
    return codes
