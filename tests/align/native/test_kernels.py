"""Each kernel of our aligner against a slow twin written from its definition."""

import random
from itertools import combinations, pairwise
from math import prod

import numpy as np
import pytest
from scipy import stats

from brimstone.align.native import lookup, mapq, scores
from brimstone.align.native.gapped import MATRIX_SHAPE, extend_hits
from brimstone.align.native.index import open_index
from brimstone.align.native.pairing import InsertSizes, rescue
from brimstone.align.native.seeds import FOUND, KEY_BITS, find_seeds, room_for_seeds
from brimstone.align.native.text import MARGIN
from brimstone.align.native.ungapped import check_candidates, score_block
from brimstone.align.native.workspace import MOST_SEEDS, READ, load_read
from brimstone.genome.bases import encode
from brimstone.genome.reference import GUARD, load_reference
from tests.align.helpers import convert, random_dna, reverse_complement

ORIGIN = MARGIN + GUARD  # of the first contig, in the text
HUFFMAN = {"C": "0", "T": "0", "A": "10", "G": "11"}


def mutated(rng, bases, rate):
    return "".join(rng.choice("ACGT") if rng.random() < rate else base for base in bases)


@pytest.fixture(scope="module")
def genome():
    rng = random.Random(1)
    repeat = random_dna(rng, 200)
    return "".join(mutated(rng, repeat, 0.03) + random_dna(rng, 150) for _ in range(30))


@pytest.fixture(scope="module")
def index(genome, tmp_path_factory):
    fasta = tmp_path_factory.mktemp("kernels") / "genome.fa"
    fasta.write_text(f">one\n{genome}\n")
    return open_index(load_reference(fasta))[0]


def loaded(bases, qualities=None):
    read = np.zeros(1, READ)[0]
    load_read(read, encode(bases), np.array(qualities or [35] * len(bases), np.uint8), False)
    return read


def check(read, index, *diagonals):
    read["candidates"][: len(diagonals)], read["candidate_count"] = diagonals, len(diagonals)
    check_candidates(read, index.text, np.empty(MATRIX_SHAPE, np.int16))


def seeded(bases, index, matches, qualities=None):
    """A read with the candidates of all its seeds, each allowed so many matches."""
    reads = np.array([loaded(bases, qualities)])
    read = reads[0]
    read["found_count"] = find_seeds(encode(bases), index.seed_bits, read["found"])
    lookup.choose_seeds(read, index, MOST_SEEDS)
    lookup.find_buckets(read, index)
    lookup.locate_seeds(reads, np.arange(1), index, np.empty(MOST_SEEDS + 1, lookup.SEARCH))
    read["serial"], seen = 1, np.zeros(lookup.SEEN_SLOTS, np.int64)
    lookup.list_candidates(read, index, seen, matches * read["seed_count"], 0)
    return read


def seeds_of(bases, seed_bits):
    seeds = np.zeros(room_for_seeds(len(bases)), FOUND)
    return seeds[: find_seeds(encode(bases), seed_bits, seeds)]


def slow_key(bases):
    return "".join(HUFFMAN[base] for base in bases.partition("N")[0][:KEY_BITS])[:KEY_BITS]


def slow_base_score(base, quality, text_base):
    code = "ACGT".index(base)
    same = HUFFMAN[base] == HUFFMAN[text_base]
    return int(scores.MATCH[code, quality]) - (0 if same else int(scores.LOSS[code, quality]))


def slow_ungapped(bases, qualities, text):
    each = list(map(slow_base_score, bases, qualities, text))
    return max(
        sum(each[first:after]) - scores.CLIP * ((first > 0) + (after < len(bases)))
        for after in range(len(bases) + 1)
        for first in range(after)
    )


def slow_gapped(bases, qualities, text):
    """Gotoh's recurrence over the whole matrix."""
    opening, extending = scores.GAP_OPEN + scores.GAP_EXTEND, scores.GAP_EXTEND
    above, inserting, best = [0] * (len(text) + 1), [-np.inf] * (len(text) + 1), 0
    for offset, (base, quality) in enumerate(zip(bases, qualities, strict=True)):
        row, deleting = [-scores.CLIP], -np.inf
        for column, text_base in enumerate(text, 1):
            inserting[column] = max(inserting[column] - extending, above[column] - opening)
            deleting = max(deleting - extending, row[-1] - opening)
            matched = above[column - 1] + slow_base_score(base, quality, text_base)
            row.append(max(matched, inserting[column], deleting, -scores.CLIP))
        best = max(best, max(row) - scores.CLIP * (offset < len(bases) - 1))
        above = row
    return best


def slow_score_of_hit(hit, bases, qualities, genome):
    offset = hit["first"]
    position = hit["start_diagonal"] + offset - ORIGIN
    score = -scores.CLIP * (int(offset > 0) + int(hit["after"] < len(bases)))
    for operation in hit["operations"][: hit["operation_count"]][::-1].tolist():
        length, code = operation >> 4, "MID"[operation & 15]
        if code == "M":
            span = slice(offset, offset + length)
            score += sum(map(slow_base_score, bases[span], qualities[span], genome[position:]))
        else:
            score -= scores.GAP_OPEN + length * scores.GAP_EXTEND
        offset, position = offset + length * (code != "D"), position + length * (code != "I")
    assert (offset, position + ORIGIN - offset) == (hit["after"], hit["end_diagonal"])
    return score


def test_scores_do_not_tell_c_from_t():
    for table in scores.MATCH, scores.LOSS, scores.ERROR:
        assert table[1].tolist() == table[3].tolist()


@pytest.mark.parametrize(("seed_bits", "spacing"), [(20, 4.7), (30, 8)])
def test_seeds_are_evenly_spread_and_keyed_by_what_follows(seed_bits, spacing):
    bases = random_dna(random.Random(2), 5000) + "N" + random_dna(random.Random(3), 100)
    seeds = seeds_of(bases, seed_bits)
    assert len(bases) / len(seeds) == pytest.approx(spacing, rel=0.1)
    for seed in seeds:
        key = slow_key(bases[seed["offset"] :])
        assert min(seed["bits"], KEY_BITS) == len(key) >= seed_bits
        assert f"{seed['key']:056b}".startswith(key)


def test_a_converted_read_chooses_the_seeds_of_its_origin(genome):
    whole = set(seeds_of(genome, 20)["offset"].tolist())
    for start in range(0, 3000, 101):
        own = set((start + seeds_of(convert(genome[start : start + 80]), 20)["offset"]).tolist())
        assert whole & set(range(start, start + 60)) <= own <= whole


def test_the_index_holds_every_seed_of_both_strands_in_order(genome, index):
    last_origin = len(index.text) * 32 - ORIGIN - len(genome)
    expected = [
        origin + offset
        for origin, strand in ((ORIGIN, genome), (last_origin, reverse_complement(genome)))
        for offset in seeds_of(strand, index.seed_bits)["offset"].tolist()
    ]
    entries = index.entries[:-1]
    assert sorted(entries & ((1 << index.position_bits) - 1)) == sorted(expected)
    buckets = np.repeat(np.arange(len(index.buckets) - 1), np.diff(index.buckets))
    assert np.lexsort((entries, buckets)).tolist() == list(range(len(entries)))


@pytest.mark.parametrize("most", [1, 5, 40])
def test_each_seed_is_the_shortest_with_few_enough_matches(genome, index, most):
    offsets = seeds_of(genome, index.seed_bits)["offset"].tolist()
    keys = {ORIGIN + offset: slow_key(genome[offset:]) for offset in offsets}
    for start in 100, 900, 5200:
        bases = mutated(random.Random(start), genome[start : start + 120], 0.02)
        read = seeded(bases, index, most)
        expected = set()
        for offset in read["seeds"]["offset"][: read["seed_count"]].tolist():
            key = slow_key(bases[offset:])
            for bits in range(index.seed_bits, len(key) + 1):
                matches = {at - offset for at, own in keys.items() if own.startswith(key[:bits])}
                if len(matches) <= most:
                    expected |= matches
                    break
        found = set(read["candidates"][: read["candidate_count"]].tolist())
        assert {diagonal for diagonal in found if diagonal < ORIGIN + len(genome)} == expected
        assert expected or most == 1


def test_ungapped_scores_agree_with_trying_every_span(genome, index):
    rng = random.Random(4)
    for length in (30, 63, 64, 65, 128, 150) * 5:
        start, tail = rng.randrange(9000), rng.choice([0, 0, 3, length // 4])
        text = genome[start : start + length]
        bases = random_dna(rng, tail) + convert(mutated(rng, text[tail:], 0.04))
        qualities = rng.choices([8, 20, 37], k=length)
        read = loaded(bases, qualities)
        check(read, index, ORIGIN + start)
        assert read["hits"][0]["score"] == slow_ungapped(bases, qualities, text)
        assert read["hits"][0]["score"] == slow_score_of_hit(
            read["hits"][0], bases, qualities, genome
        )


@pytest.mark.parametrize("length", [20, 64, 87])
def test_a_block_of_candidates_is_scored_as_each_would_be(genome, index, length):
    rng, matrix = random.Random(length), np.empty(MATRIX_SHAPE, np.int16)
    bases, qualities = convert(genome[170 : 170 + length]), rng.choices([2, 20, 37], k=length)
    read, starts = loaded(bases, qualities), [*range(170, 10_000, 350), 5, 999]
    score_block(read, index.text, ORIGIN + np.array(starts), matrix)
    for start, score, left_out in zip(starts, *matrix[:2].tolist(), strict=False):
        each = list(map(slow_base_score, bases, qualities, genome[start:]))
        flawless = list(map(slow_base_score, bases, qualities, bases))
        spans = []
        for first, after in combinations(range(length + 1), 2):
            clips = scores.CLIP * ((first > 0) + (after < length))
            outside = sum(flawless) - sum(flawless[first:after])
            spans.append((sum(each[first:after]) - clips, outside + clips))
        assert score <= 0 >= max(spans)[0] or (
            score == max(spans)[0] and (score, left_out) in spans
        )


def test_gapped_scores_agree_with_the_full_matrix(genome, index):
    rng, matrix, gapped = random.Random(5), np.empty(MATRIX_SHAPE, np.int16), 0
    for _ in range(30):
        start, inserted, deleted = rng.randrange(50, 9000), rng.randrange(12), rng.randrange(12)
        pieces = genome[start:][:40], genome[start + 40 :][:30], genome[start + 70 + deleted :][:30]
        bases = convert(pieces[0] + random_dna(rng, inserted) + pieces[1] + pieces[2])
        bases = mutated(rng, bases, 0.02) + random_dna(rng, rng.choice([0, 10]))
        qualities = rng.choices([15, 37], k=len(bases))
        read = loaded(bases, qualities)
        check(read, index, ORIGIN + start)
        extend_hits(read, index.text, matrix, 1)
        hit = read["hits"][0]
        assert hit["score"] == slow_gapped(bases, qualities, genome[start - 20 : start + 150])
        assert hit["score"] == slow_score_of_hit(hit, bases, qualities, genome)
        gapped += hit["operation_count"] > 3
    assert gapped > 15


def test_rescue_lists_the_diagonals_on_which_a_piece_fits(genome, index):
    pairing = InsertSizes(300, 0.2).pairing(2 * len(genome))
    mate = loaded(convert(genome[1050:1150]))
    check(mate, index, ORIGIN + 1050)
    mate["hits"][0]["likelihood"] = mate["hits"][0]["support"] = 1
    bases = convert(mutated(random.Random(6), genome[1250:1346], 0.1))
    read = loaded(bases)
    read["unseen"] = 1
    assert rescue(read, mate, index.text, pairing, 1)

    def fits(start):
        text = genome[start : start + 96]
        wrong = [HUFFMAN[base] != HUFFMAN[other] for base, other in zip(bases, text, strict=True)]
        return any(sum(wrong[piece : piece + 32]) <= 5 for piece in (0, 32, 64))

    reach = range(1050 - 96, 1050 - 96 + pairing.reach)
    found = set((read["candidates"][: read["candidate_count"]] - ORIGIN).tolist())
    assert 1250 in found
    assert found & set(reach) == set(filter(fits, reach))


def among_copies(genome, index, start, seed):
    """A read of the repeat with its hits, and each one's likelihood by its start in the genome."""
    rng = random.Random(seed)
    bases = convert(mutated(rng, genome[start : start + 40], 0.03))
    qualities = rng.choices([10, 20, 37], k=40)
    read = loaded(bases, qualities)
    read["least_score"] = 150
    check(read, index, *range(ORIGIN + start % 350, ORIGIN + len(genome), 350))
    mapq.weigh_hits(read, index.text)
    read["unseen"] = 0
    hits = read["hits"][: read["hit_count"]]
    likelihoods = {
        at: 10 ** (slow_ungapped(bases, qualities, genome[at:]) / 20)
        for at in (hits["start_diagonal"] - ORIGIN).tolist()
    }
    return read, likelihoods | {None: 0.01 * 10 ** (150 / 20)}  # It may be from nowhere.


def assert_posterior(read, posterior):
    chosen = posterior[read["hits"][read["chosen"]]["start_diagonal"] - ORIGIN]
    assert read["rivalry"] == pytest.approx(
        sum(posterior.values()) / chosen - 1, rel=0.01, abs=1e-9
    )
    return chosen


@pytest.mark.parametrize("seed", range(5))
def test_a_reads_mapq_is_the_posterior_of_its_place(genome, index, seed):
    read, likelihoods = among_copies(genome, index, 350 * seed + 30, seed)
    mapq.choose_single(read)
    assert len(likelihoods) > 3
    assert assert_posterior(read, likelihoods) == max(likelihoods.values())


@pytest.mark.parametrize("seed", range(5))
def test_mates_are_weighed_by_every_pair_of_their_places(genome, index, seed):
    (left, lefts), (right, rights) = (
        among_copies(genome, index, 350 * seed + offset, seed) for offset in (10, 150)
    )
    mapq.choose_pair(left, right, InsertSizes(180, 0.3).pairing(2 * len(genome)))
    density = {it: stats.t.pdf(np.log(it / 180) / 0.3, 6) / it for it in range(10, 2501)}
    total = sum(density.values())

    def prior(start, mate_start):
        apart = 0.01 / (2 * len(genome))
        length = None if None in (start, mate_start) else mate_start + 40 - start
        return apart + 0.99 * density.get(length, 0) / total

    joint = {(a, b): lefts[a] * rights[b] * prior(a, b) for a in lefts for b in rights}
    for side, (read, places) in enumerate([(left, lefts), (right, rights)]):
        marginal = {at: sum(p for pair, p in joint.items() if pair[side] == at) for at in places}
        assert_posterior(read, marginal)
    assert left["proper"] and right["proper"]


def test_a_place_escapes_by_an_error_in_each_of_the_best_seeds_that_lie_apart(genome, index):
    qualities = random.Random(7).choices([10, 20, 37], k=70)
    bases = convert(genome[240:310])
    read = seeded(bases, index, 40, qualities)
    check_candidates(read, index.text, np.empty(MATRIX_SHAPE, np.int16))
    mapq.weigh_hits(read, index.text)
    seeds = read["seeds"][: read["seed_count"]][["offset", "covered"]].tolist()
    spans = sorted((at, min(at + -(-2 * bits // 3), 70)) for at, bits in seeds)
    errors = [scores.ERROR["ACGT".index(it), q] for it, q in zip(bases, qualities, strict=True)]
    spoilt = {span: (mean := sum(errors[slice(*span)])) / (1 + mean) for span in spans}
    sets = (it for size in range(1, 6) for it in combinations(spans, size))
    apart = [it for it in sets if all(a[1] <= b[0] for a, b in pairwise(it))]
    expected = min(prod(map(spoilt.get, it)) for it in apart)
    assert read["escape"][len(seeds)] == pytest.approx(expected, rel=1e-3)
