"""The BAM header: the contigs, a read group for each lane, and the program."""

import re
from collections.abc import Sequence

from brimstone.align.genomes import Genomes
from brimstone.core.version import VERSION
from brimstone.formats.bam.read import encode_header
from brimstone.library.kinds import Library


def read_group(sample: str, lane: int) -> str:
    return f"{_printable(sample)}.{lane + 1}"


def bam_header(genomes: Genomes, sample: str, libraries: Sequence[Library], aligner: str) -> bytes:
    contigs = list(zip(genomes.names, genomes.lengths.tolist(), strict=True))
    name = _printable(sample)
    lines = [
        "@HD\tVN:1.6\tSO:unsorted\tGO:query",
        *(f"@SQ\tSN:{contig}\tLN:{length}" for contig, length in contigs),
        *(
            f"@RG\tID:{read_group(sample, lane)}\tSM:{name}\tLB:{name}\tDS:{it.header_field()}"
            for lane, it in enumerate(libraries)
        ),
        f"@PG\tID:brimstone\tPN:brimstone\tVN:{VERSION}\tDS:aligner={aligner}",
    ]
    return encode_header(lines, contigs)


def _printable(name: str) -> str:
    return re.sub(r"[^!-~]", "_", name)
