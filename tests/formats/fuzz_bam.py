"""Calls BAMs with damaged records. Run as `python -m tests.formats.fuzz_bam FOLDER ROUNDS`.

With NUMBA_BOUNDSCHECK=1, a kernel that reads out of bounds raises IndexError.
"""

import gzip
import random
import sys
from pathlib import Path

import numpy as np
import pysam
import pytest

from brimstone.call.decode.names import hash_bytes
from brimstone.call.pipeline import call_sample
from brimstone.call.settings import CallSettings
from brimstone.core.errors import InputError
from brimstone.counts.store import open_store
from brimstone.formats.bam.records import as_words
from brimstone.genome.reference import load_reference
from tests.call.made_up import (
    ragged_library,
    random_bases,
    write_alignments,
    write_bgzf,
    write_fasta,
)
from tests.call.slow_caller import slow_counts

CONTEXTS = ("CG", "CHG", "CHH")
MORE_TAGS = {"AS": "i:-300", "XP": "f:0.5", "RX": "Z:ACGTAC", "ZB": "B:s,1,2", "RG": "Z:lane"}
EXTREMES = [b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"CVAT", b"ZZBi"]


def damage(record, chance):
    record = bytearray(record)
    for _ in range(chance.choice([1, 1, 2, 5])):
        # Mostly the fixed fields, the name and the CIGAR, or the tags.
        at = chance.choice([chance.randrange(60), len(record) - chance.randint(1, 50)])
        new = chance.choice([chance.randbytes(1), bytes([record[at] ^ 1 << chance.randrange(8)])])
        new = chance.choice(EXTREMES) if chance.random() < 0.3 else new
        record[at : at + len(new)] = new
    return record


def is_comparable(bam):
    """Whether htslib reads it, and the slow caller's assumptions hold."""
    try:
        with pysam.AlignmentFile(str(bam)) as file:
            return all(
                read.get_tag("XG") in ("CT", "GA")
                and read.get_tag("XR") in ("CT", "GA")
                and min(read.reference_id, read.reference_start) >= 0
                and read.query_name
                and read.query_qualities
                and read.reference_length < 300
                for read in file
            )
    except (OSError, KeyError, ValueError, TypeError):
        return False


def call_sound_reads(folder, genome, reference):
    """Every kernel must stay in bounds on many ragged reads too, and the check must be on."""
    with pytest.raises(IndexError):
        hash_bytes(as_words(np.zeros(16, np.uint8)), 0, 100)
    reads = [
        it.but(tags={"CV": "A:T"}) if len(it.name) == 3 else it
        for it in ragged_library(genome, 200, 0)
    ]
    bam = write_alignments(folder / "sound.bam", genome, reads)
    settings = CallSettings(CONTEXTS, protocol="rrbs", duplicates="remove")
    call_sample(reference, [bam], folder / "sound.cov", settings, 1)


def main(folder, rounds):
    pysam.set_verbosity(0)
    chance, genome = random.Random(0), {"chr1": random_bases(330, 1), "chr2": random_bases(320, 2)}
    reference = load_reference(write_fasta(folder / "genome.fa", genome))
    call_sound_reads(folder, genome, reference)
    settings = CallSettings(CONTEXTS, duplicates="keep", overlap="both", variant_filter=False)
    bam, store = folder / "reads.bam", folder / "counts.parquet"
    header = gzip.decompress(write_alignments(bam, genome, []).read_bytes())
    refused = compared = 0
    for seed in range(rounds):
        read = ragged_library(genome, 1, seed)[0]
        write_alignments(bam, genome, [read.but(tags=read.tags | MORE_TAGS, mapq=60)])
        record = gzip.decompress(bam.read_bytes())[len(header) :]
        write_bgzf(bam, header + damage(record, chance))
        try:
            call_sample(reference, [bam], store, settings, 1)
        except InputError:
            refused += 1
            continue
        if is_comparable(bam):
            compared += 1
            counts = {
                (block.chrom, position): (methylated, unmethylated)
                for block in open_store(store).blocks()
                for position, _, _, methylated, unmethylated in zip(*block[1:], strict=True)
            }
            assert counts == slow_counts(bam, genome, CONTEXTS, overlap="both"), f"round {seed}"
    print(refused, compared)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
