"""Merman's kernels against brute force written from the definitions."""

import random
from itertools import product

import numpy as np
import pytest

from brimstone.align.merman.decode import decode
from brimstone.align.merman.index import open_index
from brimstone.align.merman.search import (
    ANCHOR,
    CLIPPED,
    MISMATCHES,
    NO_HIT,
    PENALTY,
    STEP,
    Policy,
    Queries,
    find_hits,
)
from brimstone.core.workers import Workers
from brimstone.genome.bases import decode as letters
from brimstone.genome.reference import load_reference

COMPLEMENTS = str.maketrans("ACGT", "TGCA")


def mutate(rng, text, alphabet, count):
    text = list(text)
    for at in rng.sample(range(len(text)), count):
        text[at] = rng.choice(alphabet)
    return "".join(text)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """Near copies of one unit, so that reads have many hits; and Ns, a C run and contig ends."""
    rng = random.Random(1)
    unit = "".join(rng.choices(["A", "C", "G", "T", "CG"], [3, 2, 2, 3, 1], k=70))
    copies = [mutate(rng, unit, "ACGTN", rng.randrange(4)) for _ in range(6)]
    copies[1] = copies[1].translate(COMPLEMENTS)[::-1]
    path = tmp_path_factory.mktemp("merman") / "genome.fa"
    path.write_text(f">a\n{''.join(copies[:4])}\n>b\n{copies[4]}{'CCCA' * 9}{copies[5]}\n")
    return load_reference(path)


def slow_strands(reference, all_c):
    """The bases allowed at each offset of both strands; None outside the contigs."""
    watson = list("-" * reference.bases.size)
    for name, start in zip(reference.names, reference.starts, strict=True):
        watson[start : start + len(reference.sequence(name))] = letters(reference.sequence(name))
    text = "".join(watson) + "".join(watson).translate(COMPLEMENTS)[::-1]
    allowed = [{"-": None, "N": "", "C": "T"}.get(base, base) for base in text]
    for at, base in enumerate(text):
        if base == "C" and (all_c or text[at + 1] == "G"):
            allowed[at] = "CT"
    for at in range(len(text) if all_c else 0):
        if text[at : at + 30].count("C") > 20:
            allowed[at : at + 30] = [bases and "" for bases in allowed[at : at + 30]]
    return allowed


def colour(first, second):
    return str("ACGT".index(first) ^ "ACGT".index(second))


def slow_mismatches(read, allowed, colours):
    """Yield whether each symbol mismatches, until the contig ends."""
    bound = allowed[0]
    for symbol, bases in zip(read, allowed[colours:], strict=False):
        if bases is None or bound is None:
            return
        if colours:
            fitting = [b for b in bases if any(colour(a, b) == symbol for a in bound)]
        else:
            fitting = [b for b in bases if b == symbol]
        bound = fitting or bases
        yield not fitting


def slow_hits(read, costs, strands, colours, policy):
    for anchor, step in product(range(60, len(strands) - 60), (1, -1)):
        query = read if step > 0 else read.translate(COMPLEMENTS)
        allowed = strands[anchor : anchor + step * 60 : step]
        in_seed = penalty = aligned = 0
        for cycle, wrong in enumerate(slow_mismatches(query, allowed, colours)):
            if wrong and (in_seed + (cycle < 28) > 2 or penalty + costs[cycle] > policy[0]):
                break
            in_seed += wrong and cycle < 28
            penalty += wrong * costs[cycle]
            aligned += 1
        if aligned >= min(len(read), policy.shortest):
            yield in_seed, len(read) - aligned, penalty, anchor, step


def draw_read(rng, strands, colours):
    while True:
        start, length = rng.randrange(len(strands)), rng.randrange(30, 45)
        if strands[start] is not None and strands[start + 27] is not None:
            break
    bases = "".join(rng.choice(allowed or "ACGT") for allowed in strands[start : start + length])
    if rng.random() < 0.5:
        bases = bases.translate(COMPLEMENTS)[::-1]
    if colours:
        return mutate(rng, "".join(map(colour, bases, bases[1:])), "0123.", rng.randrange(5))
    return mutate(rng, bases, "ACGTN", rng.randrange(5))


@pytest.mark.parametrize("policy", [Policy(70, 1000), Policy(40, 28)])
@pytest.mark.parametrize("all_c", [False, True])
@pytest.mark.parametrize("colours", [False, True])
def test_every_hit_within_the_policy_is_found(reference, colours, all_c, policy):
    rng = random.Random(2)
    index = open_index(reference, colours, all_c, Workers(2))
    strands = slow_strands(reference, all_c)
    total = 0
    for _ in range(40):
        read = draw_read(rng, strands, colours)
        costs = rng.choices([0, 10, 20, 30], k=len(read))
        query = Queries(
            np.array([("0123." if colours else "ACGTN").index(s) for s in read], np.uint8),
            np.array(costs, np.uint8),
            np.array([0]),
            np.array([len(read)]),
            np.ones((1, 2), bool),
            np.array([7]),
        )
        expected = sorted(slow_hits(read, costs, strands, colours, policy))
        hits = find_hits(index, policy, query, 100)[0]
        hits = hits[hits[:, MISMATCHES] != NO_HIT][:, [MISMATCHES, CLIPPED, PENALTY, ANCHOR, STEP]]
        assert sorted(map(tuple, hits.tolist())) == expected
        # Asked for two, it stops early but still has the best, and any rival as good in the seed.
        best = [list(hit[:3]) for hit in expected[:2] if hit[0] == expected[0][0]]
        assert find_hits(index, policy, query, 2)[0, : len(best), :3].tolist() == best
        total += len(expected)
    assert total > 40


def run_decode(colours, qualities, alleles, ticket):
    path = np.empty(len(alleles), np.uint8)
    arrays = (np.array(values, np.uint8) for values in (colours, qualities, alleles))
    scratch = np.empty((len(alleles), 4), np.int64), np.empty((len(alleles), 4), np.uint8)
    decode(*arrays, ticket, *scratch, path)
    return path.tolist()


def test_decoding_finds_a_cheapest_path():
    rng = random.Random(3)
    for ticket in range(100):
        colours, qualities = rng.choices(range(5), k=4), rng.choices(range(41), k=4)
        alleles = rng.choices([1, 4, 8, 10, 0], k=5)

        def cost(path, colours=colours, qualities=qualities, alleles=alleles):
            variants = sum(not allowed >> b & 1 for b, allowed in zip(path, alleles, strict=True))
            overruled = (qualities[i] for i in range(4) if path[i] ^ path[i + 1] != colours[i])
            return 30 * variants + sum(overruled)

        cheapest = min(map(cost, product(range(4), repeat=5)))
        assert cost(run_decode(colours, qualities, alleles, ticket)) == cheapest


def test_decoding_ties_favour_neither_c_nor_t():
    # In A, Y, G the first colour says C and the second says T, equally firmly.
    middles = [run_decode([1, 1], [20, 20], [1, 10, 4], ticket)[1] for ticket in range(2000)]
    assert set(middles) == {1, 3}
    assert middles.count(1) == pytest.approx(1000, abs=80)
