import random

import pytest

from tests.call.made_up import library, pair, random_bases, single, write_alignments, write_fasta


def stretches(result):
    return [(mask.origin, mask.start, mask.end) for mask in result.summary.masks]


@pytest.fixture(scope="module")
def repaired(bases):
    return library(bases, 2500, repaired=9)


def test_end_repair_is_masked_by_distance_from_the_fragments_end(call, repaired):
    result = call(repaired)
    assert stretches(result) == [("fragment end", 0, 9)]
    assert result.summary.levels["CG"].level == pytest.approx(0.7, abs=0.01)
    curve = next(
        it for it in result.summary.bias if (it.origin, it.context) == ("read 2 start", "CG")
    )
    assert sum(curve.methylated[:9]) == 0 < curve.methylated[9]


def test_masks_dont_depend_on_the_contexts_written(call, repaired, small_batches):
    small_batches(500, 5000)
    cpgs, everything = call(repaired), call(repaired, contexts="all")
    assert cpgs.counts.items() <= everything.counts.items()


def test_masks_can_be_switched_off_or_given(call, repaired):
    off = call(repaired, auto_mask=False)
    assert off.summary.levels["CG"].level < 0.66
    assert "still biased" in off.summary.warnings[0]
    given = call(repaired, mask_fragment=(0, 4))
    assert [(it.end, it.automatic) for it in given.summary.masks] == [(4, False)]
    both = call(repaired, mask_fragment=(0, 4), auto_mask=True)
    assert stretches(both) == [("fragment end", 0, 4), ("fragment end", 4, 9)]


@pytest.mark.parametrize("top", [True, False])
@pytest.mark.parametrize(
    ("option", "mask", "lost"),
    [
        ("mask_r1", (9, 0), range(9)),
        ("mask_r1", (0, 9), range(51, 60)),
        ("mask_r2", (9, 0), range(191, 200)),
        ("mask_r2", (0, 9), range(140, 149)),
        ("mask_fragment", (5, 9), [*range(5), *range(191, 200)]),
    ],
)
def test_each_option_acts_on_its_own_end(call, top, option, mask, lost):
    genome = {"chr1": ("C" if top else "G") * 400}
    reads = pair(genome["chr1"], "a", 100, 300, top)
    whole, masked = (
        call(reads, genome, contexts="all", **it).counts for it in ({}, {option: mask})
    )
    assert {it[1] for it in whole.keys() - masked.keys()} == {
        100 + it if top else 299 - it for it in lost
    }


@pytest.mark.parametrize("seed", range(3))
def test_flat_data_lose_nothing(call, bases, seed):
    assert stretches(call(library(bases, 1500, seed))) == []


def test_a_small_panel_is_not_mistaken_for_bias(call):
    # The ends of all fragments fall in unmethylated flanks, and their middles do not.
    bases, chance, reads = random_bases(400, 7, cpg_every=5), random.Random(1), []
    for number in range(3000):
        start, end = chance.randint(100, 140), chance.randint(230, 270)

        def methylated(position):
            return chance.random() < (0.9 if 150 < position < 220 else 0.1)

        reads += pair(bases, f"r{number}", start, end, number % 2 == 0, methylated, length=90)
    result = call(reads, {"chr1": bases})
    assert (result.summary.protocol, stretches(result)) == ("shotgun", [])


def test_an_unknown_enzymes_site_is_not_mistaken_for_bias(call):
    chance = random.Random(2)
    pieces = ["ACGT" + random_bases(56, seed, cpg_every=30) for seed in range(1500)]
    bases = "".join(pieces)

    def methylated(position):
        return chance.random() < (0.2 if position % 60 == 1 else 0.7)

    reads = [
        single(bases, f"r{at}", at + 1, at + 51, True, methylated)
        for at in range(0, len(bases), 60)
    ]
    assert stretches(call(reads, {"chr1": bases})) == []


def test_a_bad_cycle_is_masked_alone(call, bases):
    reads = library(bases, 3000)
    for at, read in enumerate(reads):
        cycle = 59 - 30 if read.flag & 16 else 30
        if read.flag & 0x80 and read.bases[cycle] == ("C" if read.tags["XG"] == "Z:CT" else "G"):
            wrong = {"C": "T", "G": "A"}[read.bases[cycle]]
            reads[at] = read.but(bases=read.bases[:cycle] + wrong + read.bases[cycle + 1 :])
    assert stretches(call(reads, overlap="both")) == [("read 2 start", 30, 31)]


def test_both_ends_of_single_reads_are_masked_and_no_more(call, bases):
    chance, reads = random.Random(3), []
    for start in chance.sample(range(19_900), 5000):

        def methylated(position, start=start):
            return 4 <= position - start < 42 and chance.random() < 0.7

        reads.append(single(bases, f"r{start}", start, start + 50, True, methylated))
    assert stretches(call(reads)) == [("read 1 end", 0, 8), ("fragment start", 0, 4)]


@pytest.mark.parametrize("as_files", [True, False])
def test_only_the_biased_lane_is_masked(tmp_path, bases, repaired, call, call_files, as_files):
    lanes = {"good": library(bases, 2500, seed=1), "bad": repaired}
    if as_files:
        genome = {"chr1": bases}
        paths = [write_alignments(tmp_path / f"{it}.bam", genome, lanes[it]) for it in lanes]
        result = call_files(write_fasta(tmp_path / "genome.fa", genome), paths)
    else:
        reads = [it.but(tags=it.tags | {"RG": f"Z:{lane}"}) for lane in lanes for it in lanes[lane]]
        result = call(reads, header="@RG\tID:good\n@RG\tID:bad\n")
    assert [(it.lane, it.end) for it in result.summary.masks] == [("bad" + ".bam" * as_files, 9)]


def test_qualities_that_depend_on_the_base_are_no_bias(call, bases):
    # Towards its end, read 1 is surer of T and A than read 2 is, and less sure of C and G.
    reads = library(bases, 3000)
    for at, read in enumerate(reads):
        if read.flag & 0x40:
            uneven = "".join("J" if base in "AT" else "H" for base in read.bases)
            qualities = uneven[:15] + "J" * 45 if read.flag & 16 else "J" * 45 + uneven[45:]
            reads[at] = read.but(qualities=qualities)
    assert stretches(call(reads)) == []


def test_biased_overhangs_of_clipped_mates_are_masked(call, bases):
    # Read 2 lost its first 12 bases before alignment, but read 1 runs through them.
    chance, reads = random.Random(4), []
    for start in chance.sample(range(19_900), 1500):

        def methylated(position, start=start):
            return position < start + 48 and chance.random() < 0.7

        first, second = pair(bases, f"r{start}", start, start + 60, True, methylated)
        reads += [first, second.but(bases=second.bases[:48])]
    assert call(reads).summary.levels["CG"].level == pytest.approx(0.7, abs=0.02)
