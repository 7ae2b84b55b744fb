import random
from collections import Counter

import pytest

from tests.call.made_up import library, pair, random_bases, single, write_alignments, write_fasta


def copies(reads, names):
    return [read.but(name=name) for name in names for read in reads]


def test_duplicates_are_those_with_the_same_strand_and_ends(call, bases):
    reads = copies(pair(bases, "", 100, 200), "abc")
    reads += pair(bases, "d", 100, 201) + pair(bases, "e", 100, 200, top=False)
    assert call(reads).summary.reads == {"counted": 6, "duplicate": 4}


@pytest.mark.parametrize("records", [1, 1000])
def test_clips_and_trimming_hide_no_duplicate(call, bases, small_batches, records):
    small_batches(records, 1000)
    top, bottom = single(bases, "a", 100, 200), single(bases, "c", 300, 400, top=False)
    reads = [top, top.but(name="b", start=110, cigar="10S90M")]
    reads += [bottom, single(bases, "d", 330, 400, top=False, cigar="65M5S")]
    reads += [single(bases, f"x{start}", start, start + 50) for start in (103, 105, 310, 320)]
    assert call(reads).summary.reads == {"counted": 6, "duplicate": 2}


def test_duplicates_are_removed_across_lanes(tmp_path, bases, call_files):
    genome, reads = {"chr1": bases}, library(bases, 50)
    lanes = [write_alignments(tmp_path / f"{lane}.bam", genome, reads) for lane in "ab"]
    fasta = write_fasta(tmp_path / "genome.fa", genome)
    assert call_files(fasta, lanes).counts == call_files(fasta, lanes[0]).counts


@pytest.mark.parametrize(("mode", "depth"), [("auto", 1), ("flagged", 2), ("keep", 3)])
def test_one_filter_serves_counts_and_m_bias(call, bases, mode, depth):
    read = single(bases, "a", 100, 200)
    result = call([read, read.but(name="b"), read.but(name="c", flag=0x400)], duplicates=mode)
    assert result.depths == {depth}
    assert {max(curve.methylated) for curve in result.summary.bias if curve.context == "CG"} == {
        depth
    }


@pytest.mark.parametrize(
    "name", ["r{n}:{umi}", "r{n}_{umi}", "m:{n}:{umi}_1:N:0:CGATGT", "m:{n}_1:N:0:CGATGT:{umi}", ""]
)
def test_umis_in_names_or_tags_part_molecules(call, bases, name):
    reads = [
        single(bases, name.format(n=n, umi=umi) or f"r{n}", 100, 200)
        for n, umi in enumerate(["ACGTAC", "ACGTAC", "TTGACA"])
    ]
    if not name:
        umis = ["ACGTAC", "ACGTAC", "TTGACA"]
        reads = [
            it.but(tags=it.tags | {"RX": f"Z:{umi}"}) for it, umi in zip(reads, umis, strict=True)
        ]
    result = call(reads)
    assert result.depths == {2}
    assert result.summary.umis == {f"6 letters in the {'name' if name else 'RX tag'}": 3}
    assert call(reads, ignore_umis=True).depths == {1}


def test_a_sample_index_is_no_umi(call, bases):
    reads = [
        single(bases, f"m:{n}_1:N:0:{index}", 100, 200)
        for n, index in enumerate(["CGATGT", "CGATGA"])
    ]
    assert call(reads).depths == {1}
    amplicon = [single(bases, f"m:{n}:CGATGT", 100, 200) for n in range(100)]
    assert call(amplicon).depths == {100}


@pytest.mark.parametrize("pile", [10_000, 40])
def test_amplicons_keep_their_depth_unless_umis_say_otherwise(call, bases, small_batches, pile):
    reads = copies(pair(bases, "", 100, 200), (f"r{n}" for n in range(120)))
    result = call(reads)
    assert (result.summary.protocol, result.depths) == ("amplicon", {120})
    small_batches(pile // 2, pile)
    assert call(reads, duplicates="remove").depths == {1}
    umis = [random_bases(10, seed) for seed in range(40)] * 3
    tagged = copies(reads[:2], (f"r{n}_{umi}" for n, umi in enumerate(umis)))
    assert call(tagged).depths == {40}


def test_a_late_amplicon_overturns_the_first_guess(call, bases, small_batches):
    small_batches(10_000, 100_000)
    chance, long_bases = random.Random(0), bases * 3
    starts = chance.sample(range(50_000), 21_000)
    stray = [single(long_bases, f"s{start}", start, start + 20) for start in starts]
    amplicon = copies([single(long_bases, "", 59_000, 59_030)], (f"r{n}" for n in range(25_000)))
    assert max(call(stray + amplicon, {"chr1": long_bases}).depths) == 25_000


@pytest.mark.parametrize("top", [True, False])
@pytest.mark.parametrize("paired", [True, False])
def test_rrbs_keeps_its_first_base_and_depth_but_not_the_fill_in(call, top, paired):
    bases = "ATTATTAGTACCGGTATTCATCAGATGACTGTTCAGTCAATGCCGGATTATTAGAT"
    first, last = bases.index("CCGG") + 1, bases.rindex("CCGG") + 1
    real, filled = (first, last) if top else (last + 1, first + 1)
    make = pair if paired else lambda *arguments: [single(*arguments)]
    reads = make(bases, "", first, last + 2, top, lambda position: position == real)
    result = call(copies(reads, (f"r{n}" for n in range(20))), {"chr1": bases})
    assert result.summary.protocol == "rrbs"
    assert (result.at(real), result.at(filled)) == ((20, 0), None)


def test_our_aligners_word_on_rrbs_is_taken(call, bases):
    reads = copies([single(bases, "", 100, 200)], "abc")
    assert call(reads, header="@RG\tID:a\tDS:library=directional,rrbs\n").depths == {3}
    assert call(reads, protocol="amplicon").depths == {3}


def tagged(bases, umis):
    return [single(bases, f"r{n}_{umi}", 100, 200) for n, umi in enumerate(umis)]


@pytest.mark.parametrize("pile", [10_000, 40])
def test_a_umi_may_have_one_miscall(call, bases, small_batches, pile):
    small_batches(pile // 2, pile)
    chance = random.Random(1)
    umis = ["".join(chance.choices("ACGT", k=10)) for _ in range(40)]
    misread = [
        umi[: n % 10] + chance.choice("ACGTN") + umi[n % 10 + 1 :] for n, umi in enumerate(umis)
    ]
    assert call(tagged(bases, 2 * umis + misread)).depths == {40}


def test_near_umis_stay_apart_if_both_are_common_or_the_stack_is_crowded(call, bases):
    assert call(tagged(bases, 3 * ["ACGTACGT", "ACGTACGA"])).depths == {2}
    assert call(tagged(bases, ["ACGTACGT", "ACGTACAA"])).depths == {2}
    crowd = {"".join(random.Random(n).choices("ACGT", k=6)) for n in range(400)}
    assert call(tagged(bases, sorted(crowd))).depths == {len(crowd)}


def slow_molecules(umis):
    """How many are left once each likely miscall has gone to its parent."""
    reads, length = Counter(umis), len(umis[0])
    crowding = (len(reads) - 1) / 4**length

    def is_parent(umi, other):
        near = sum(a != b for a, b in zip(umi, other, strict=True)) == 1
        larger = reads[other] >= 2 * reads[umi] - 1 and (reads[other], other) > (reads[umi], umi)
        return near and larger and reads[other] * 0.01 / 3 > reads[umi] * crowding

    return sum(not any(is_parent(umi, other) for other in reads) for umi in reads)


@pytest.mark.parametrize("length", [5, 7, 12])
def test_miscalls_agree_with_their_definition(call, bases, length):
    chance, umis = random.Random(length), []
    for _ in range(25):
        umi, at = "".join(chance.choices("ACGT", k=length)), chance.randrange(length)
        misread = umi[:at] + chance.choice("ACGT") + umi[at + 1 :]
        umis += [umi] * chance.randint(1, 12) + [misread] * chance.randint(0, 3)
    assert call(tagged(bases, umis)).depths == {slow_molecules(umis)}


def test_a_sample_index_in_each_lane_is_no_umi(call, bases):
    reads = [single(bases, f"m:{n}:{('CGATGT', 'TTAGGC')[n % 2]}", 100, 200) for n in range(100)]
    assert call(reads).depths == {100}
