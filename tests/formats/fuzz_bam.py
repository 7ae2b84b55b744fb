"""Calls BAMs with damaged records. Run as `python -m tests.formats.fuzz_bam FOLDER ROUNDS`.

With NUMBA_BOUNDSCHECK=1, a kernel that reads out of bounds raises IndexError.
"""

import gzip
import random
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pysam
import pytest

from brimstone.call.decode.names import hash_bytes
from brimstone.call.pipeline import call_sample
from brimstone.call.settings import CallSettings
from brimstone.core.errors import InputError
from brimstone.counts.store import open_store
from brimstone.genome.reference import load_reference
from tests.call.chemistries.test_long_reads import FORMS, ragged, tagged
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
        hash_bytes(np.zeros(16, np.uint8), 0, 100)
    reads = [
        it.but(tags={"CV": "A:T"}) if len(it.name) == 3 else it
        for it in ragged_library(genome, 200, 0)
    ]
    bam = write_alignments(folder / "sound.bam", genome, reads)
    settings = CallSettings(CONTEXTS, protocol="rrbs", duplicates="remove")
    call_sample(reference, [bam], folder / "sound.cov", settings, 1)


def damage_modifications(read, chance):
    """Still valid SAM, so that the damage reaches the parser of MM and ML."""
    mm, ml = read.tags["MM"], read.tags["ML"]
    at = chance.choice([2 + chance.randrange(6), chance.randint(2, len(mm)), len(mm) - 1])
    new = chance.choice([*"ACGTUN+-.?,;mh019", "", ",0", "9" * 25, ";N-mh,0", "m" * 300])
    changes = [
        {"MM": mm[:at] + new + mm[at + chance.randrange(3) :]},
        {"MM": mm[:at]},
        {"ML": chance.choice([ml + ",1", "B:C,1", "B:C", "B:i,1", "Z:1", "i:1"])},
        {"MN": f"i:{chance.choice([-1, 0, len(read.bases), 2**31 - 1])}"},
    ]
    tags = read.tags | chance.choices(changes, [6, 1, 1, 1])[0]
    if chance.random() < 0.3:  # Then ML's length no longer bounds the list.
        del tags["ML"]
    return read.but(tags=tags)


def call_long_reads(folder, rounds):
    """Reads whose tags are damaged, as text or as bytes, must be counted or left out."""
    chance, genome = random.Random(1), {"chr1": random_bases(6100, 3)}
    reference = load_reference(write_fasta(folder / "long.fa", genome))
    bam, store, settings = folder / "long.bam", folder / "long.parquet", CallSettings(CONTEXTS)
    sound = [
        tagged(ragged(genome["chr1"], chance, ""), it, lambda *_: chance.random() < 0.5, lambda: 80)
        for it in FORMS * 4
    ]
    reads = [
        damage_modifications(chance.choice(sound), chance).but(name=f"r{number}")
        for number in range(20 * rounds)
    ]
    fates = call_sample(reference, [write_alignments(bam, genome, reads)], store, settings, 1).reads
    assert sum(fates.values()) == len(reads)
    assert fates["counted"] > rounds < fates["stale MM tag"]
    header = gzip.decompress(write_alignments(bam, genome, []).read_bytes())
    for read in chance.choices(sound, k=rounds // 5):
        record = gzip.decompress(write_alignments(bam, genome, [read.but(name="r")]).read_bytes())
        record = bytearray(record[len(header) :])
        at = chance.choice([record.rindex(b"MMZ"), record.rindex(b"MLB") - 1]) + chance.randrange(6)
        record[at : at + 4] = chance.choice(EXTREMES)
        write_bgzf(bam, header + record)
        with suppress(InputError):
            call_sample(reference, [bam], store, settings, 1)


def main(folder, rounds):
    pysam.set_verbosity(0)
    chance, genome = random.Random(0), {"chr1": random_bases(330, 1), "chr2": random_bases(320, 2)}
    reference = load_reference(write_fasta(folder / "genome.fa", genome))
    call_sound_reads(folder, genome, reference)
    call_long_reads(folder, rounds)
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
