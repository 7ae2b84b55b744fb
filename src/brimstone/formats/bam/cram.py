"""CRAM, through htslib: written from a stream of records, and read as one from any locus on."""

import shutil
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import IO, cast

import numpy as np

from brimstone.core.arrays import Int64s
from brimstone.core.errors import InputError
from brimstone.core.files import atomic_output, open_input
from brimstone.core.workers import Workers
from brimstone.formats.bam.records import LAST, Records, record_bytes
from brimstone.formats.bam.samtools import decoded, read_pieces, samtools
from brimstone.formats.bam.stream import LANDMARKS, Header
from brimstone.formats.bam.write import encode_header
from brimstone.genome.contig_names import match_contigs
from brimstone.genome.loci import CONTIG_SHIFT

# Java's readers need version 3.0. Bisulfite reads differ so much from the reference that leaning on
# it would save little, and a file that doesn't can be opened without the FASTA.
_FORMAT = "cram,version=3.0,no_ref=1"
_FILE_DEFINITION = 26  # bytes
_SEVERAL_CONTIGS, _NO_CONTIG = 2**32 - 2, 2**32 - 1
_FEWEST_CONTAINERS = 100  # A smaller file is quicker to read once than to open many times.


def write_cram(output: Path, header: Header, stream: Iterable[Records], threads: int) -> None:
    """Write sorted records, and their index."""
    with atomic_output(output) as unfinished:
        arguments = ["view", "--no-PG", "--write-index", "-@", str(threads), "-O", _FORMAT]
        arguments += ["-o", str(unfinished.absolute()), "-"]
        with (
            samtools(arguments, lambda why: OSError(f"{output} can't be written: {why}")) as child,
            cast(IO[bytes], child.stdin) as pipe,
        ):
            pipe.write(encode_header(header))
            pipe.writelines(map(record_bytes, stream))


@dataclass(frozen=True)
class SortedCram:
    """Meets `SortedRecords`. To start in the middle, htslib is given only the later containers."""

    header: Header
    fasta: Path | None
    head: bytes  # the file up to its first container of records
    loci: Int64s  # of the first record in each container that has one contig
    offsets: Int64s  # and where those start in the file

    @classmethod
    def open(cls, header: Header, fasta: Path | None) -> "SortedCram | None":
        """None for a file that is small, out of order or damaged."""
        with header.source.open("rb") as file, suppress(IndexError):
            containers = list(_list_containers(file))[1:]  # The first holds the header.
            loci, offsets = np.array([it for it in containers if it[0] >= 0]).reshape(-1, 2).T
            if header.claims_order and loci.size >= _FEWEST_CONTAINERS and min(np.diff(loci)) >= 0:
                file.seek(0)
                return cls(header, fasta, file.read(containers[0][1]), loci, offsets)
        return None

    def records(self, workers: Workers, start: int = 0) -> Generator[Records, None, None]:
        before = int(np.searchsorted(self.loci, start))
        offset = int(self.offsets[before - 1]) if before else len(self.head)
        content = chain([self.head], read_pieces(self.header.source, offset))
        threads = 1 + workers.count if workers.executor else 1
        with decoded(self.header.source, content, threads, self.fasta) as (_, stream):
            yield from stream

    def landmarks(self) -> Int64s:
        return self.loci[self.loci != LAST][:: self.loci.size // LANDMARKS + 1]


def is_cram(path: Path) -> bool:
    return path.is_file() and next(read_pieces(path)).startswith(b"CRAM")


def fasta_for_cram(header: Header, fastas: Sequence[Path], folder: Path) -> Path | None:
    """A plain, indexed FASTA of these genomes under the CRAM's names, if it needs one."""
    if not any(line.startswith("@SQ") and "\tM5:" in line for line in header.lines):
        return None
    folder.mkdir(parents=True)
    fasta, index = folder / "genome.fa", folder / "genome.fa.fai"
    if len(fastas) == 1 and next(read_pieces(fastas[0])).startswith(b">"):
        fasta.symlink_to(fastas[0].absolute())
    else:
        with fasta.open("wb") as plain:
            for path in fastas:
                with open_input(path) as original:
                    shutil.copyfileobj(original, plain)
                plain.write(b"\n")

    def refuse(why: str) -> InputError:
        remedy = "Give the FASTA that the CRAM was made with."
        return InputError(fastas[0], f"htslib can't use it for {header.source} ({why})", remedy)

    with samtools(["faidx", str(fasta.absolute())], refuse):
        pass
    rows = dict(line.split("\t", 1) for line in index.read_text().splitlines())
    matches = match_contigs(header.contigs, rows)
    index.write_text("".join(f"{theirs}\t{rows[ours]}\n" for theirs, ours in matches.items()))
    return fasta


def _list_containers(file: IO[bytes]) -> Iterator[tuple[int, int]]:
    """Each container's first locus, or -1 if it has several contigs, and its offset (CRAM 3, 7)."""
    is_version_3 = file.read(_FILE_DEFINITION)[4] == 3
    while is_version_3 and (size := file.read(4)):
        offset, fields = file.tell() - 4, BytesIO(file.read(1024))
        contig, position = _number(fields), _number(fields)
        for is_long in False, False, True, True, False:
            _number(fields, is_long)
        for _ in range(_number(fields)):
            _number(fields)
        locus = (contig << CONTIG_SHIFT) + max(position - 1, 0)
        yield {_SEVERAL_CONTIGS: -1, _NO_CONTIG: LAST}.get(contig, locus), offset
        file.seek(offset + 4 + fields.tell() + 4 + int.from_bytes(size, "little"))


def _number(stream: IO[bytes], is_long: bool = False) -> int:
    """ITF-8, or LTF-8: the first byte's leading ones count the bytes that follow."""
    first = stream.read(1)[0]
    more = min(8 - (first ^ 0xFF).bit_length(), 8 if is_long else 4)
    rest = int.from_bytes(stream.read(more), "big")
    if more == 4 and not is_long:  # Only half of the first and of the last byte count.
        return (first & 15) << 28 | rest >> 8 << 4 | rest & 15
    return (first & 0x7F >> more) << 8 * more | rest
