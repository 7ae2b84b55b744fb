import random

import numpy as np
import pysam
import pytest

import brimstone
from brimstone.genome.copies import find_copies
from brimstone.genome.markers import choose_markers
from brimstone.genome.reference import load_reference

rng = random.Random(3)


def dna(length):
    return "".join(rng.choices("ACGT", k=length))


def mutated(bases, rate):
    return "".join(rng.choice("ACGT".replace(b, "")) if rng.random() < rate else b for b in bases)


def flipped(bases):
    return bases[::-1].translate(str.maketrans("ACGT", "TGCA"))


ONE, X, OWN, GAP = dna(60_000), dna(50_000), dna(20_000), "N" * 500


def write(folder, contigs):
    (folder / "g.fa").write_text("".join(f">{name}\n{it}\n" for name, it in contigs.items()))
    return folder / "g.fa"


def copies(folder, **contigs):
    found = find_copies(load_reference(write(folder, contigs)))
    return [(it.contig, round(it.start, -3), round(it.end, -3), it.original) for it in found]


def test_markers_are_those_of_the_definition(tmp_path):
    bases = dna(3000) + "N" + dna(1000)
    reference = load_reference(write(tmp_path, {"a": bases}))
    expected = []
    for at in range(len(bases) - 31):
        if "N" not in (word := bases[at : at + 32]):
            number = int(min(word, flipped(word)).translate(str.maketrans("ACGT", "0123")), 4)
            key = (number + 1) * 0x9E3779B97F4A7C15 % 2**64
            expected += [(key, at)] * (key < 2**64 // 16)
    keys, offsets, _ = choose_markers(reference)
    assert list(zip(keys, offsets - reference.starts[0], strict=True)) == expected != []


@pytest.mark.parametrize(
    "alternate",
    [
        ONE[20_000:28_000],
        flipped(mutated(ONE[20_000:28_000], 0.005)),
        ONE[20_000:22_000] + dna(4000) + ONE[23_000:25_000],
        ONE[:8000],
    ],
    ids=["exact", "another haplotype, reversed", "novel between anchors", "at the start"],
)
def test_an_alternate_locus_is_found_under_any_name(tmp_path, alternate):
    found = copies(tmp_path, KI270763=alternate, one=ONE, NT_187515=alternate)
    assert found == [("KI270763", 0, 8000, "one"), ("NT_187515", 0, 8000, "one")]


@pytest.mark.parametrize(
    ("x", "y", "rate", "own"),
    [("chrX", "chrY", 0.003, OWN), ("CM685", "CM686", 0, OWN), ("X", "Y", 0, OWN + dna(40_000))],
    ids=["two haplotypes", "accessions", "a longer Y"],
)
def test_only_the_pseudoautosomal_ends_of_y_are_copies(tmp_path, x, y, rate, own):
    bases = mutated(X[:6000], rate) + own + mutated(X[-4000:], rate)
    found = copies(tmp_path, one=ONE, **{x: GAP + X, y: bases})
    assert found == [(y, 0, 6000, x), (y, len(bases) - 4000, len(bases), x)]


@pytest.mark.parametrize(
    ("name", "bases"),
    [
        ("two", OWN[:9000] + ONE[20_000:30_000] + OWN[9000:]),
        ("two", OWN + ONE[20_000:30_000]),
        ("two", mutated(ONE[:10_000], 0.008) + OWN),
        ("scaffold", mutated(ONE[20_000:30_000], 0.03)),
        ("chrM", ONE[20_000:30_000]),
        ("short", "ACGT"),
    ],
    ids=["inside", "at one end", "subtelomeres", "diverged", "organelle", "tiny"],
)
def test_true_paralogues_are_no_copies(tmp_path, name, bases):
    assert copies(tmp_path, one=ONE, **{name: bases}) == []


def test_the_scaffolds_of_a_draft_are_no_copies_of_each_other(tmp_path):
    assert copies(tmp_path, rest="N" * 3_000_000, a=ONE[:12_000], b=ONE[2000:8000]) == []


@pytest.mark.parametrize("aligner", ["brimstone", "bowtie2", "last", "merman"])
def test_reads_stay_on_the_chromosome_and_paralogues_stay_ties(tmp_path, program, aligner):
    if aligner in ("bowtie2", "last"):
        program({"last": "lastal"}.get(aligner, aligner))
    two = OWN[:5000] + ONE[40_000:44_000] + OWN[5000:10_000]
    contigs = {"chrY": X[:5000] + OWN[10_000:], "KI1": ONE[20_000:25_000], "chrX": X, "chr1": ONE}
    fasta = write(tmp_path, contigs | {"chr2": two})
    origins = {"chr1": ONE[21_000:], "chrX": X[1000:], "chrY": OWN[12_000:], "tie": ONE[41_000:]}
    (tmp_path / "r.fq").write_text(
        "".join(
            f"@{name}:{at}\n{bases[at : at + 80].replace('C', 'T')}\n+\n{'I' * 80}\n"
            for name, bases in origins.items()
            for at in range(0, 2000, 20)
        )
    )
    bam = brimstone.align_reads(
        fasta, tmp_path / "r.fq", output=tmp_path / "a.bam", aligner=aligner
    )
    with pysam.AlignmentFile(bam) as reads:
        sure = [(it.query_name.split(":")[0], it.reference_name) for it in reads if it.mapq >= 10]
    kinds, counts = np.unique(sure, axis=0, return_counts=True)
    assert kinds.tolist() == [["chr1", "chr1"], ["chrX", "chrX"], ["chrY", "chrY"]]
    assert counts.tolist() == [100, 100, 100]
