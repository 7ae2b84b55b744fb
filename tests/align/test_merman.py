"""Merman's kernels against brute force written from the definitions."""

import random
from itertools import product

import numpy as np
import pytest

from brimstone.align.merman.decode import decode
from brimstone.align.merman.hits import ANCHOR, NO_HIT, RANK, STEP, Policy, Queries, unpack_ranks
from brimstone.align.merman.index import open_index
from brimstone.align.merman.search import find_hits
from brimstone.align.merman.strands import Alphabet
from brimstone.align.native.text import MARGIN, text_length
from brimstone.align.pipeline import align_reads
from brimstone.core.errors import InputError
from brimstone.core.workers import Workers
from brimstone.evaluate.placements import read_origins
from brimstone.genome.bases import decode as letters
from brimstone.genome.reference import load_reference
from brimstone.simulate.genome import simulate_genome
from brimstone.simulate.reads import simulate_reads
from tests.align.helpers import convert, fastq, random_dna, records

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
    watson = list("-" * (text_length(reference.bases.size) // 2))
    for name, start in zip(reference.names, reference.starts + MARGIN, strict=True):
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
    anchors = [at for at, allowed in enumerate(strands) if allowed is not None]
    for anchor, step in product(anchors, (1, -1)):
        query = read if step > 0 else read.translate(COMPLEMENTS)
        allowed = strands[anchor : anchor + step * 90 : step]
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
        start, length = rng.randrange(len(strands)), rng.choice([rng.randrange(29, 45), 63, 80])
        if strands[start] is not None and strands[start + 27] is not None:
            break
    bases = "".join(rng.choice(allowed or "ACGT") for allowed in strands[start : start + length])
    if rng.random() < 0.5:
        bases = bases.translate(COMPLEMENTS)[::-1]
    if colours:
        return mutate(rng, "".join(map(colour, bases, bases[1:])), "0123.", rng.randrange(5))
    return mutate(rng, bases, "ACGTN", rng.randrange(5))


def unpacked(hits):
    hits = hits[hits[:, RANK] < NO_HIT]
    return list(zip(*unpack_ranks(hits[:, RANK]), hits[:, ANCHOR], hits[:, STEP], strict=True))


@pytest.mark.parametrize("policy", [Policy(7, 1000), Policy(4, 28), Policy(2, 40)])
@pytest.mark.parametrize("all_c", [False, True])
@pytest.mark.parametrize("colours", [False, True])
def test_every_hit_within_the_policy_is_found(reference, colours, all_c, policy):
    rng = random.Random(2)
    index = open_index(reference, Alphabet(colours, all_c), Workers(2))
    strands = slow_strands(reference, all_c)
    total = 0
    for _ in range(60):
        read = draw_read(rng, strands, colours)
        costs = rng.choices(range(4), k=len(read))
        query = Queries(
            np.array([("0123." if colours else "ACGTN").index(s) for s in read], np.uint8),
            np.array(costs, np.uint8),
            np.array([0]),
            np.array([len(read)]),
            np.ones((1, 2), bool),
            np.array([7]),
        )
        expected = sorted(slow_hits(read, costs, strands, colours, policy))
        everything = find_hits(index, policy, query, 100)[0]
        assert sorted(unpacked(everything)) == expected
        # Asked for two, it stops early but still has the best, and any rival as good in the seed.
        best = [hit for hit in unpacked(everything)[:2] if hit[0] == expected[0][0]]
        assert unpacked(find_hits(index, policy, query, 2)[0])[: len(best)] == best
        total += len(expected)
    assert total > 40


def run_decode(colours, qualities, alleles, ticket):
    path = np.empty(len(alleles), np.uint8)
    arrays = (np.array(values, np.uint8) for values in (colours, qualities, alleles))
    decode(*arrays, ticket, np.empty((len(alleles), 4), np.int64), path)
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


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    return simulate_genome(tmp_path_factory.mktemp("merman") / "genome.fa", 40_000)


@pytest.mark.parametrize("library", ["directional", "non-directional"])
def test_pairs_of_base_reads_lie_exactly_at_their_origins(genome, tmp_path, library):
    options = {"library": library, "read_length": 70, "insert": 400, "indels": 0}
    reads = simulate_reads(genome, tmp_path, fragments=300, **options).fastqs
    mapped = records(align_reads(genome, *reads, output=tmp_path / "out.bam", aligner="merman"))
    mapped = [record for record in mapped if record.is_mapped]
    assert len(mapped) > 580
    origins = read_origins(record.query_name for record in mapped).to_dicts()
    for record, origin in zip(mapped, origins, strict=True):
        mate = 1 + record.is_read2
        five_prime = record.reference_end if record.is_reverse else record.reference_start
        assert five_prime == origin[f"end_{mate}" if record.is_reverse else f"start_{mate}"]
        assert record.reference_name == origin["chrom"]
        assert record.get_tag("XG") == ("CT" if origin["strand"].endswith("T") else "GA")
        assert record.is_proper_pair == record.mate_is_mapped


def test_a_read_with_two_places_has_mapq_0(tmp_path):
    once, twice = (random_dna(random.Random(seed), 60) for seed in (1, 2))
    (fasta := tmp_path / "genome.fa").write_text(f">a\n{twice}{once}\n>b\n{twice}\n")
    (reads := tmp_path / "reads.fq").write_bytes(fastq([convert(once), convert(twice)]))
    mapped = records(align_reads(fasta, reads, output=tmp_path / "out.bam", aligner="merman"))
    assert [it.mapping_quality for it in mapped] == [40, 0]
    assert mapped[1].get_tag("XP") == 0.5


@pytest.mark.parametrize("level", [0, 0.5, 1])
def test_colour_errors_favour_neither_state(genome, tmp_path, level):
    exact = {"substitutions": 0, "indels": 0, "conversion": 1, "cpg_level": level}
    options = {"colour": True, "read_length": 50, "qualities": 17, "library": "non-directional"}
    reads = simulate_reads(genome, tmp_path, fragments=40_000, **exact, **options).fastqs
    bam = align_reads(genome, *reads, output=tmp_path / "out.bam", library="non-directional")
    calls = "".join(record.get_tag("XM") for record in records(bam))
    assert calls.count("Z") / calls.upper().count("Z") == pytest.approx(level, abs=0.01)


def test_a_damaged_index_is_refused(tmp_path):
    reference = load_reference(simulate_genome(tmp_path / "genome.fa", 1000))
    open_index(reference, Alphabet(True, False), Workers(1))
    (places,) = tmp_path.rglob("places")
    places.write_bytes(places.read_bytes()[:400])
    with pytest.raises(InputError, match="damaged"):
        open_index(reference, Alphabet(True, False), Workers(1))
