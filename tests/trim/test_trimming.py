import random
import re

import numpy as np
import pytest

from brimstone.library.conversion import classify_reads, copy_strands
from brimstone.library.kinds import NON_DIRECTIONAL, PBAT, RRBS, STRANDS, SWIFT, WGBS, Library
from brimstone.trim.adapters import Adapter
from brimstone.trim.settings import TrimSettings
from brimstone.trim.spans import Trimming
from tests.align.helpers import ILLUMINA, batch_of, convert, random_dna, read_pair


def trim(*mates, library=None, tail=0, **options):
    adapters = tuple(Adapter("Illumina", it, 0.1, True) for it in ILLUMINA[: len(mates)])
    batch, library = batch_of(*mates), library or Library()
    trimming = Trimming(TrimSettings(**options), adapters, tail, library.protocol == RRBS)
    return trimming.apply(batch, copy_strands(batch, library.strands))


def kept(*mates, **options):
    return trim(*mates, **options).kept.tolist()


def genomic(length, seed=1):
    """A converted strand whose end resembles no adapter, poly-G tail or restriction site."""
    return convert(random_dna(random.Random(seed), length - 4)) + "TATG"


def slow_quality_end(qualities, threshold):
    sums = {len(qualities): 0}
    for end in reversed(range(len(qualities))):
        if (total := sum(threshold - it for it in qualities[end:])) < 0:
            break
        sums[end] = total
    return max(sums, key=lambda end: (sums[end], end))


def slow_adapter_start(read, adapter):
    read, adapter = read.replace("C", "T"), adapter[:32].replace("C", "T")
    for start in range(len(read) - 2):
        compared = list(zip(read[start:], adapter, strict=False))
        if sum(a != b for a, b in compared) <= max(len(compared) - 8, 0) // 6:
            return start
    return len(read)


def test_quality_trimming_agrees_with_its_definition():
    rng = random.Random(1)
    qualities = [rng.choices([2, 11, 25, 37], k=rng.randint(0, 60)) for _ in range(500)]
    reads = [("T" * len(it), "".join(chr(33 + q) for q in it)) for it in qualities]
    ends = [end for _, end in kept(reads, trim_quality=20, min_length=1)]
    assert ends == [slow_quality_end(it, 20) for it in qualities]


def test_adapter_search_agrees_with_its_definition():
    rng = random.Random(2)
    reads = []
    for _ in range(1000):
        adapter = "".join(it if rng.random() > 0.1 else rng.choice("ACGT") for it in ILLUMINA[0])
        reads.append((convert(random_dna(rng, rng.randint(0, 90))) + adapter + "A" * 80)[:80])
    ends = [end for _, end in kept(reads, min_length=1)]
    assert ends == [slow_adapter_start(read, ILLUMINA[0]) for read in reads]


def test_overlapping_mates_lose_even_one_base_of_adapter():
    inserts = range(20, 105)
    pairs = [read_pair(genomic(insert, insert), 100) for insert in inserts]
    expected = [[0, min(insert, 100)] for insert in inserts for _ in range(2)]
    assert kept(*zip(*pairs, strict=True)) == expected


def test_mates_that_merely_end_like_an_adapter_stay_whole():
    first, second = genomic(95) + "AGATC", read_pair(genomic(100, seed=2), 100)[1][:95] + "AGATC"
    assert kept([first], [second]) == [[0, 100], [0, 100]]


def test_adapter_dimers_are_too_short():
    assert kept(*zip(read_pair("", 100), read_pair("TTAGT", 100), strict=True)) == [[0, 0]] * 4


def test_poly_g_goes_but_a_few_real_gs_stay():
    tails = ["G" * 40, "G" * 20 + "T" + "G" * 19, "G" * 6]
    trimmed = trim([genomic(59) + "T" + tail for tail in tails])
    assert trimmed.kept[:, 1].tolist() == [60, 60, 66]
    assert trimmed.poly_g.tolist() == [True, True, False]


@pytest.mark.parametrize("strands", STRANDS)
@pytest.mark.parametrize("protocol", [WGBS, RRBS])
@pytest.mark.parametrize("mates", [1, 2])
def test_trimming_does_not_depend_on_methylation(strands, protocol, mates):
    def spans(methylated):
        rng, pairs = random.Random(3), []
        for _ in range(1500):
            words = rng.choices(
                ["CG", "AGATCG", "CGATCT", "A", "C", "G", "T"], k=rng.randint(25, 60)
            )
            pair = read_pair(convert("".join(words), methylated), 70)
            if strands == PBAT or (strands == NON_DIRECTIONAL and rng.random() < 0.5):
                pair.reverse()
            signal = rng.choice([70, rng.randint(42, 70)])
            pairs.append([read[:signal].ljust(70, "G") for read in pair])
        reads = list(zip(*pairs, strict=True))[:mates]
        tail = 2 * (protocol == RRBS)
        return trim(*reads, library=Library(strands, protocol), tail=tail).kept

    unmethylated = spans(False)
    assert (unmethylated[:, 1] < 70).mean() > 0.3
    # In a non-directional library, a rare read's first bases don't show its strand.
    differing = (spans(True) != unmethylated).any(axis=1).mean()
    assert differing <= (0.002 if strands == NON_DIRECTIONAL else 0)


@pytest.mark.parametrize("mates", [1, 2])
def test_rrbs_loses_its_filled_in_bases_at_any_insert_and_keeps_the_first(mates):
    inserts = range(40, 55)
    pairs = [read_pair("CGG" + genomic(insert - 6) + "TTG", 50) for insert in inserts]
    spans = np.array(
        kept(*list(zip(*pairs, strict=True))[:mates], library=Library(protocol=RRBS), tail=2)
    )
    assert spans[::mates][:13].tolist() == [[0, insert - 2] for insert in inserts[:13]]
    if mates == 2:
        assert spans[1::2].tolist() == [[2, min(insert, 50)] for insert in inserts]


def test_an_adaptase_tail_goes_from_both_mates():
    first, second = read_pair(genomic(70) + "CCTCCCTCCC", 100)
    library = Library(protocol=SWIFT)
    assert kept([first], [second], library=library, tail=10) == [[0, 70], [10, 80]]


def test_each_clip_acts_on_its_own_end_after_trimming():
    first, second = read_pair(genomic(80), 100)
    clips = {"clip_r1": 1, "clip_r2": 9, "clip_r1_end": 3, "clip_r2_end": 4}
    assert kept([first], [second], **clips) == [[1, 77], [9, 76]]
    assert kept([first], [second], trim=False, **clips) == [[1, 97], [9, 96]]


def test_strand_evidence_agrees_with_its_definition():
    rng = random.Random(4)
    reads = ["".join(rng.choices("ACGTN", rng.choices([1, 9], k=5), k=50)) for _ in range(500)]
    looks = classify_reads(batch_of(reads), np.tile(np.array([5, 45], np.int32), (500, 1)))
    for read, original, copy in zip(reads, looks.original, looks.copy, strict=True):
        g = len(re.findall("(?=(?<!C)AG|(?<![CT])GG)", read[5:45]))
        c = len(re.findall("(?=CT(?!G)|CC(?![GA]))", read[5:45]))
        assert (original, copy) == (g + c >= 4 and g >= 5 * c, g + c >= 4 and c >= 5 * g)
