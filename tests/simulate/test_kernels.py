"""The simulator's kernels against slow twins, with chances of 0 or 1 where they draw."""

import numpy as np
import pytest

from brimstone.genome.bases import C, G, N, T
from brimstone.simulate.donor import LONGEST_INDEL, Donor
from brimstone.simulate.long_reads import _sequence
from brimstone.simulate.methylome import PERIOD, Methylome
from brimstone.simulate.molecules import Molecules, methylation_of, read_ends

CYCLES = 40


@pytest.fixture(scope="module")
def sample():
    """A genome, a donor with a variant at every ninth base, and levels of 0 or 1."""
    rng = np.random.default_rng(1)
    genome, offsets = rng.integers(4, size=3000).astype(np.uint8), np.arange(10, 2990, 9)
    sizes = rng.choice(np.uint8([[1, 1], [1, 1], [0, 3], [4, 0]]), offsets.size).T.copy()
    # An insertion inside a CpG leaves it open which of the new CpGs, if any, is the old one.
    sizes[:, (sizes[0] == 0) & (genome[offsets - 1] == C) & (genome[offsets] == G)] = 1
    letters = rng.integers(4, size=(offsets.size, LONGEST_INDEL)).astype(np.uint8)
    donor = Donor(offsets, *sizes, letters, rng.integers(1, 4, offsets.size).astype(np.uint8))
    cpgs = np.flatnonzero((genome[:-1] == C) & (genome[1:] == G))
    levels = (rng.integers(2, size=it).astype(np.float32) for it in [(cpgs.size, 2), (3, PERIOD)])
    return genome, donor, Methylome(cpgs, *levels)


def slow_molecule(genome, donor, methylome, start, end, copy, bottom):
    """Each base along the top strand, with its offset and its level."""
    pieces = {at: [genome[at]] for at in range(start - 2, end + 2)}
    for at, removed, added, letters, copies in zip(*(it.tolist() for it in donor), strict=True):
        margin = removed != added
        if copies & copy and start + margin <= at and at + removed <= end - margin:
            pieces |= {gone: [] for gone in range(at, at + removed)}
            pieces[at] = letters[:added] + pieces[at]
    bases, origins = zip(*((it, at) for at, own in pieces.items() for it in own), strict=True)
    for index in range(2, len(bases) - 2):
        own = [3 - bases[index - n] if bottom else bases[index + n] for n in (-1, 0, 1, 2)]
        context, level = [*own[2:], G].index(G), 0
        cpg = origins[index] - (bottom and context == 0)
        if own[1] == C:
            level = methylome.background[context, origins[index]]
            if context == 0 and cpg in methylome.cpgs:
                level = methylome.levels[methylome.cpgs == cpg, int(bottom)].item()
            if methylome.marks_gpcs and own[0] == G:
                level += (1 - level) * (0.7 - 0.6 * methylome.levels[methylome.cpgs >= cpg, 0][0])
        yield bases[index], origins[index], level


def random_fragments(rng, count):
    start, copy = rng.integers(5, 2700, count), rng.integers(1, 3, count)
    return start, start + rng.integers(15, 90, count), copy, rng.random(count) < 0.5


@pytest.mark.parametrize("nome", [False, True])
def test_a_molecule_has_its_copys_variants_and_its_contexts_levels(sample, nome):
    sample = *sample[:2], sample[2]._replace(marks_gpcs=nome)
    fragments = random_fragments(np.random.default_rng(2), 100)
    for fragment in zip(*(it.tolist() for it in fragments), strict=True):
        expected = np.array(list(slow_molecule(*sample, *fragment)))
        assert np.column_stack(methylation_of(*sample, *fragment)) == pytest.approx(expected)


def test_reads_are_the_ends_of_the_converted_strand(sample):
    rng, count = np.random.default_rng(3), 150
    fragments, conversion = random_fragments(rng, count), np.tile([1.0, 0.0], (count, 1))
    filled_in, tails = rng.choice([0, 6], (2, count))
    cycles = rng.integers(20, CYCLES + 1, (count, 2))
    ends = read_ends(
        *sample, Molecules(*fragments, conversion, filled_in, tails, cycles), CYCLES, rng
    )
    for row, fragment in enumerate(zip(*(it.tolist() for it in fragments), strict=True)):
        bottom, molecule = fragment[3], list(slow_molecule(*sample, *fragment))
        strand = []  # from its 5' end: the bases that each may be, and its offset
        for index, (base, origin, level) in enumerate(molecule[:: -1 if bottom else 1]):
            base = 3 - base if bottom else base
            protected = level and index < len(molecule) - filled_in[row]
            strand.append(({T if base == C and not protected else base}, origin))
        strand += [({C, T}, None)] * tails[row]
        assert ends.length[row] == len(strand)
        copy = [({3 - it for it in bases}, origin) for bases, origin in strand[::-1]]
        for end, whole in enumerate((strand, copy)):
            allowed, origins = zip(*whole[: cycles[row, end]], strict=True)
            allowed += ({N},) * (CYCLES - len(allowed))
            assert all(base in it for base, it in zip(ends.bases[row, end], allowed, strict=True))
            covered = set(origins) - {None}
            assert ends.spans[row, end].tolist() == [min(covered), max(covered) + 1]


@pytest.mark.parametrize("errors", [1e-12, 0.06])
def test_a_long_reads_cigar_leads_each_base_back_to_its_origin(sample, errors):
    bases, origins, levels = methylation_of(*sample, 5, 2900, 1, False)
    read, states, cigar = _sequence(bases, origins, levels > 0, errors, np.random.default_rng(4))
    steps = "".join("MID"[it & 15] * (it >> 4) for it in cigar.tolist())
    assert np.all(np.diff(cigar & 15) != 0)
    assert (len(steps.replace("D", "")), len(steps.replace("I", ""))) == (read.size, 2895)
    truth = dict(zip(origins.tolist(), zip(bases, levels > 0, strict=True), strict=True))
    query, at, wrong = 0, 5, 0
    for step in steps:
        if step == "M":
            base, modified = truth[at]
            wrong += read[query] != base
            assert states[query] == (modified and read[query] == base)
        query, at = query + (step != "D"), at + (step != "I")
    lost = len(truth) - steps.count("M")
    gained = read.size - bases.size + lost
    assert [wrong, lost, gained] == pytest.approx([bases.size * errors / 3] * 3, rel=0.4, abs=1e-6)
