"""The BAM header: the contigs, a read group for each lane, and the program."""

import re
from collections.abc import Sequence
from pathlib import Path

from brimstone.align.genomes import Genomes
from brimstone.core.version import VERSION
from brimstone.formats.bam.stream import Header
from brimstone.library.kinds import Library


def read_group(sample: str, lane: int) -> str:
    return f"{_printable(sample)}.{lane + 1}"


def bam_header(
    genomes: Genomes, sample: str, lanes: Sequence[tuple[Library, str]], aligner: str
) -> Header:
    """Each lane comes as its library and the platform that sequenced it."""
    names, lengths, name = genomes.names, genomes.lengths.tolist(), _printable(sample)
    lines = [
        "@HD\tVN:1.6\tSO:unsorted\tGO:query",
        *(f"@SQ\tSN:{contig}\tLN:{length}" for contig, length in zip(names, lengths, strict=True)),
        *(
            f"@RG\tID:{read_group(sample, lane)}\tSM:{name}\tLB:{name}\tPL:{platform}"
            f"\tDS:{library.header_field()}"
            for lane, (library, platform) in enumerate(lanes)
        ),
        f"@PG\tID:brimstone\tPN:brimstone\tVN:{VERSION}\tDS:aligner={aligner}",
    ]
    return Header(Path(sample), tuple(names), tuple(lengths), tuple(lines))


def _printable(name: str) -> str:
    return re.sub(r"[^!-~]", "_", name)
