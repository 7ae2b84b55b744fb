"""Poly-G tails and overlapping mates, against slow twins."""

import random
import re
from itertools import accumulate

import numpy as np
import pytest

from brimstone.trim.read_ends import SHORTEST_POLY_G, SURE_OVERLAP, cut_poly_g, find_read_through
from tests.align.helpers import batch_of, convert, random_dna, read_pair, reverse_complement


def miscalled(rng, bases, rate):
    return "".join(rng.choice("ACGT") if rng.random() < rate else base for base in bases)


def slow_poly_g_start(read, is_copy):
    """The end with the best score, of 1 for a G and -3 for any other base or a possible call."""
    letters, scores = read.replace("CG", "Cg") if is_copy else read, []
    for score in accumulate((1 if it == "G" else -3 for it in letters[::-1]), initial=0):
        if score < max(scores, default=0) - 6:
            break
        scores.append(score)
    if max(scores) < SHORTEST_POLY_G:
        return len(read)
    kept = read[: len(read) - scores.index(max(scores))]
    return len(re.sub("[AG]+$", "", kept) if is_copy else kept)


@pytest.mark.parametrize("is_copy", [False, True])
def test_poly_g_tails_agree_with_their_definition(is_copy):
    rng = random.Random(1)
    reads = [random_dna(rng, 20) + miscalled(rng, "G" * rng.randrange(40), 0.1) for _ in range(400)]
    batch, ends = batch_of(reads), np.array(list(map(len, reads)), np.int32)
    cut_poly_g(batch.bases, batch.offsets, np.full(len(reads), is_copy), ends)
    assert ends.tolist() == [slow_poly_g_start(read, is_copy) for read in reads]


def slow_overlap(first, second, insert):
    """At most one base in eight differs, and the first ones are not much worse."""
    ends = (it.replace("C", "T") for it in (first[:insert], reverse_complement(second[:insert])))
    so_far = list(accumulate(a != b for a, b in zip(*ends, strict=True)))
    return so_far[-1] <= insert / 8 and all(n <= at / 8 + 3 for at, n in enumerate(so_far))


def test_read_through_is_the_longest_overlap_short_of_the_reads():
    rng = random.Random(2)
    inserts = (convert(random_dna(rng, rng.randint(5, 70))) for _ in range(300))
    pairs = [[miscalled(rng, read, 0.08) for read in read_pair(it, 60)] for it in inserts]
    find_read_through(batch_of(*zip(*pairs, strict=True)), found := np.zeros(300, np.int32))
    lengths = range(SURE_OVERLAP, 60)
    expected = [max((it for it in lengths if slow_overlap(*pair, it)), default=0) for pair in pairs]
    assert found.tolist() == expected
    assert 100 < np.count_nonzero(found) < 280
