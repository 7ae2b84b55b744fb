import random
import re

import numpy as np
import pysam
import pytest

from brimstone.align.pipeline import align_reads
from brimstone.library.umis import is_sample_index, rx_tags
from tests.call.made_up import convert, random_bases, write_fasta

NAME = "A01:7:HGCATDRXX:1:1101:1452:1000"
HEADERS = {
    f"{NAME}:CAAGAG 1:N:0:AATGACGC": "CAAGAG",  # BCL Convert
    f"{NAME}:CGTGCGCC+rCGCTCGAG 1:N:0:AGATGAGC+GAACACGA": "CGTGCGCC-CGCTCGAG",
    f"{NAME}:rCGNTCGAG 2:Y:18:3": "CGNTCGAG",
    f"{NAME}:ATG+CAC": "ATG-CAC",
    f"{NAME}:AAGGTT_CCATGA 1:N:0:AATGACGC": "AAGGTT-CCATGA",  # fastp
    f"{NAME}:UMI_AAGGTT 1:N:0:AATGACGC": "AAGGTT",
    f"{NAME}_GTCAGT 1:N:0:AATGACGC": "GTCAGT",  # umi_tools
    "SRR1.7_GTCAGT/1": "GTCAGT",
    f"{NAME} 1:N:0:AATGACGC:CAAGAG": "CAAGAG",  # Bismark
    f"{NAME} 1:N:0:AATGACGC+TTGACCAG:CAAGA_TTGAC": "CAAGA-TTGAC",
    f"{NAME}/1\tBC:Z:AATGACGC\tRX:Z:CAAG-TTGA\tQX:Z:AAAA-CCCC": "CAAG-TTGA",  # samtools
    f"SRR1.7 {NAME}:CAAGAG length=100": "CAAGAG",
    f"{NAME} 1:N:0:AATGACGC": "",
    f"{NAME} 1:N:0:AATGACGC+TTGACCAG": "",
    f"{NAME}\tBC:Z:AATGACGC": "",
    "HWI-ST:1:5:1101:1452#ACGTAC/1": "",
    "M1:7:GATTACA:1:1101:1452:1000": "",
    "cat_TAGGED_7": "",
    "r": "",
}


def umis_of(headers):
    ends = np.cumsum([len(it) for it in headers])
    text = np.frombuffer("".join(headers).encode(), np.uint8)
    tags, offsets = rx_tags(text, np.column_stack([[0, *ends[:-1]], ends]))
    return [bytes(it)[3:-1].decode() for it in np.split(tags, offsets[1:-1])]


def test_umis_are_found_where_each_tool_puts_them():
    assert dict(zip(HEADERS, umis_of(list(HEADERS)), strict=True)) == HEADERS


def test_and_in_the_names_that_bismark_makes_of_those_headers():
    assert umis_of([re.sub(r"\s", "_", it) for it in HEADERS]) == list(HEADERS.values())


def test_any_text_gives_bases_that_it_holds():
    chance = random.Random(1)
    words = ["ACGT", "N", "r", ":", "_", "+", " ", "RX:Z:", "1:N:0:", "7"]
    headers = ["".join(chance.choices(words, k=chance.randint(1, 9))) for _ in range(3000)]
    for header, umi in zip(headers, umis_of(headers), strict=True):
        assert re.fullmatch("([ACGTN]+(-[ACGTN]+)*)?", umi)
        assert re.search(umi.replace("-", "[+_]r?"), header)


@pytest.mark.parametrize(
    ("kinds", "places", "groups", "is_index"),
    [(1, 90, 1, True), (4, 90, 1, True), (4, 1, 1, True), (32, 90, 1, False), (1, 90, 40, True)],
)
def test_an_index_recurs_within_a_read_group(kinds, places, groups, is_index):
    umi, place, group = np.random.default_rng(1).integers(0, (kinds, places, groups), (900, 3)).T
    assert is_sample_index(umi + 100 * group, place, group)[0] == is_index


def test_a_few_molecules_with_many_copies_have_true_umis():
    molecule = np.arange(900) % 6
    assert is_sample_index(molecule, molecule, 0 * molecule) == (False, True)


@pytest.mark.parametrize(
    ("header", "tag"),
    [
        ("r{n} 1:N:0:ACGTAC:{one}_{two}", "{one}-{two}"),
        ("r{n}\tRX:Z:{one}", "{one}"),
        ("r{n}:{one}+r{two} 1:N:0:ACGTAC", "{one}-{two}"),
        ("r{n}:ACGTAC", None),
    ],
)
def test_the_aligner_carries_them_to_rx(tmp_path, header, tag):
    bases, chance = random_bases(5000), random.Random(1)
    fields = [
        {"n": n, "one": "".join(chance.choices("ACGT", k=6)), "two": "ACGGT"} for n in range(60)
    ]
    (tmp_path / "r.fq").write_text(
        "".join(
            f"@{header.format(**it)}\n{convert(bases, at, at + 60, True)}\n+\n{'I' * 60}\n"
            for it, at in zip(fields, range(10, 5000, 70), strict=False)
        )
    )
    fasta = write_fasta(tmp_path / "g.fa", {"chr1": bases})
    with pysam.AlignmentFile(
        align_reads(fasta, tmp_path / "r.fq", output=tmp_path / "r.bam")
    ) as bam:
        found = [dict(read.get_tags()).get("RX") for read in bam]
    assert found == [tag and tag.format(**it) for it in fields]
