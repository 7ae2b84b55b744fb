"""Our aligner on reads whose right mapping is known."""

import pickle
import random

import numpy as np
import pytest

from brimstone.align.mappings import NO_CONTIG
from brimstone.align.native.engine import NativeEngine
from brimstone.align.native.index import index_folder, open_index
from brimstone.align.pipeline import align_reads
from brimstone.core.errors import InputError
from brimstone.core.workers import Workers
from brimstone.evaluate.placements import evaluate_placements
from brimstone.genome.reference import load_reference
from brimstone.library.kinds import DIRECTIONAL, NON_DIRECTIONAL, PBAT, Library
from brimstone.simulate.genome import simulate_genome
from brimstone.simulate.reads import simulate_reads
from tests.align.helpers import batch_of, convert, random_dna, read_pair, reverse_complement

_RNG = random.Random(1)
ONE, COPY, NOVEL, PHAGE = (random_dna(_RNG, length) for length in (20_000, 600, 500, 3000))
NO_CS = random_dna(_RNG, 80).replace("C", "A").replace("G", "T")
TWO = "".join(random_dna(_RNG, 3000) + part for part in (COPY, COPY, NO_CS, ""))
ALT = ONE[5000:5500] + "A" + ONE[5501:6000] + NOVEL + ONE[6000:7000]
SURE = 1e-4


def reference_of(path, **contigs):
    path.write_text("".join(f">{name}\n{bases}\n" for name, bases in contigs.items()))
    return load_reference(path)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("engine")
    reference = reference_of(folder / "genome.fa", chr1=ONE, chr2=TWO, chr1_KI270762v1_alt=ALT)
    controls = reference_of(folder / "controls.fa", phage=PHAGE)

    def make(strands=DIRECTIONAL):
        return NativeEngine(reference, controls, Library(strands), Workers(1))

    return make


def whole(batch):
    lengths = np.diff(batch.offsets)
    return np.column_stack([0 * lengths, lengths]).astype(np.int32)


def map_reads(engine, *mates, kept=None):
    batch = batch_of(*mates)
    return engine.map(batch, whole(batch) if kept is None else np.array(kept, np.int32))


def where(mappings):
    """Contig, position and CIGAR of each read."""
    return [
        (contig, position, "".join(f"{it >> 4}{'MIDNS'[it & 15]}" for it in cigar[:length]))
        for contig, position, cigar, length in zip(
            mappings.contig.tolist(),
            mappings.position.tolist(),
            mappings.cigar,
            mappings.cigar_length,
            strict=True,
        )
    ]


@pytest.mark.parametrize(
    ("strands", "chosen"), [(DIRECTIONAL, [0, 1]), (PBAT, [2, 3]), (NON_DIRECTIONAL, [0, 1, 2, 3])]
)
def test_each_library_finds_its_strands(engine, strands, chosen):
    top, bottom = (convert(it, True) for it in (ONE[900:1200], reverse_complement(ONE[900:1200])))
    fragments = [top, bottom, reverse_complement(top), reverse_complement(bottom)]
    pairs = [read_pair(fragments[number], 100) for number in chosen]
    mapped = map_reads(engine(strands), *zip(*pairs, strict=True))
    reverse = np.array([[0, 1], [1, 0], [1, 0], [0, 1]])[chosen].ravel()
    assert mapped.reverse.tolist() == reverse.tolist()
    assert mapped.bottom.tolist() == np.repeat(np.array(chosen) % 2, 2).tolist()
    assert where(mapped) == [(0, 900 + 200 * it, "100M") for it in reverse]
    assert mapped.proper.all() and (mapped.mismap < SURE).all()


def test_a_read_that_fits_either_strand_has_no_confidence(engine):
    mapped = map_reads(engine(NON_DIRECTIONAL), [NO_CS])
    assert mapped.mismap[0] >= 0.5 and mapped.tied[0]


@pytest.mark.parametrize("length", [25, 36, 64, 300, 1000])
def test_reads_of_every_length(engine, length):
    starts = range(8000, 18_000, 100)
    mapped = map_reads(engine(), [convert(ONE[start : start + length]) for start in starts])
    assert where(mapped) == [(0, start, f"{length}M") for start in starts]
    assert np.median(mapped.mismap) < 0.01


@pytest.mark.parametrize("turn", [str, reverse_complement])
@pytest.mark.parametrize("gap", [1, 8, 25])
def test_indels(engine, turn, gap):
    deleted = ONE[2000:2060] + ONE[2060 + gap :][:60]
    inserted = ONE[2000:2060] + "G" * gap + ONE[2060:2120]
    mapped = map_reads(engine(), [convert(turn(deleted)), convert(turn(inserted))])
    assert mapped.position.tolist() == [2000, 2000] and (mapped.mismap < SURE).all()
    assert mapped.cigar_length.tolist() == [3, 3]
    assert mapped.cigar[:, 1].tolist() == [gap << 4 | 2, gap << 4 | 1]


def test_unknown_tails_and_trimmed_ends_are_soft_clips(engine):
    def unlike(bases):
        return bases.translate(str.maketrans("ACGT", "GAAG"))

    bases = unlike(ONE[2990:3000]) + ONE[3000:3070] + unlike(ONE[3070:3100])
    reads = [convert(bases), *[convert(reverse_complement(ONE[3000:3100]))] * 2]
    mapped = map_reads(engine(), reads, kept=[(0, 110), (3, 90), (0, 0)])
    assert where(mapped) == [(0, 3000, "10S70M30S"), (0, 3010, "10S87M3S"), (NO_CONTIG, 0, "")]


@pytest.mark.parametrize("turn", [str, reverse_complement])
def test_no_alignment_passes_a_contigs_end(engine, turn):
    overhangs = [random_dna(random.Random(seed), seed % 8 + 1) for seed in range(40)]
    reads = [it + TWO[:60] for it in overhangs] + [ONE[-60:] + it for it in overhangs]
    assert where(map_reads(engine(), [convert(turn(read)) for read in reads])) == [
        *((1, 0, f"{len(it)}S60M") for it in overhangs),
        *((0, len(ONE) - 60, f"60M{len(it)}S") for it in overhangs),
    ]


def test_foreign_reads_stay_unmapped(engine):
    rng = random.Random(2)
    reads = [convert(random_dna(rng, length)) for length in (50, 150) * 200] + ["N" * 80, "T" * 80]
    assert (map_reads(engine(), reads).contig == NO_CONTIG).all()


def test_ties_are_spread_over_the_copies_and_mates_stay_together(engine):
    pairs = [read_pair(convert(COPY[start : start + 250]), 100) for start in range(0, 300, 5)]
    mapped = map_reads(engine(), *zip(*pairs, strict=True))
    assert mapped.proper.all() and np.allclose(mapped.mismap, 0.5, atol=0.01)
    assert mapped.tied.all() and 0.25 < (mapped.position < 5000).mean() < 0.75


def test_a_read_with_a_gap_is_tried_with_it_in_every_copy(tmp_path):
    copies = {f"copy{number}": ONE[number * 50 :][:50] + COPY[:200] for number in range(16)}
    reference = reference_of(tmp_path / "genome.fa", **copies)
    read = convert(COPY[:90] + COPY[95:150])
    mapped = map_reads(NativeEngine(reference, None, Library(), Workers(1)), [read])
    assert mapped.mismap[0] == pytest.approx(15 / 16, abs=0.01)


def test_a_unique_mate_settles_a_repeat(engine):
    first, second = read_pair(convert(TWO[6400:6750]), 100)
    assert map_reads(engine(PBAT), [second]).mismap[0] >= 0.5
    mapped = map_reads(engine(), [first], [second])
    assert mapped.position.tolist() == [6400, 6650] and (mapped.mismap < SURE).all()


def test_a_mate_with_no_whole_seed_is_rescued(engine):
    first, second = read_pair(convert(ONE[9000:9300]), 100)
    spoilt = "".join("CT"[base == "C"] if at % 9 == 4 else base for at, base in enumerate(second))
    spoilt = spoilt, "".join("I0"[at % 9 == 4] for at in range(100))
    mapped = map_reads(engine(), [first], [spoilt])
    assert where(mapped)[1] == (0, 9200, "100M") and mapped.proper.all()


def test_dovetailed_mates_are_a_proper_pair(engine):
    first, second = convert(ONE[9050:9200]), reverse_complement(convert(ONE[9000:9150]))
    assert map_reads(engine(), [first], [second]).proper.all()


def test_a_missing_foreign_or_distant_mate_costs_a_read_no_confidence(engine):
    mates = [ONE[100:200], random_dna(random.Random(3), 100), ONE[100:200], TWO[100:200]]
    seconds = [reverse_complement(convert(it)) for it in mates]
    kept = [(0, 100), (0, 0), *[(0, 100)] * 6]
    mapped = map_reads(engine(), [convert(ONE[9000:9100])] * 4, seconds, kept=kept)
    assert mapped.contig.tolist() == [0, NO_CONTIG, 0, NO_CONTIG, 0, 0, 0, 1]
    assert (mapped.mismap[mapped.contig != NO_CONTIG] < SURE).all() and not mapped.proper.any()


def test_insert_sizes_are_learnt_and_survive_pickling(engine):
    rng, fitted = random.Random(4), engine()
    fragments = [ONE[start:][: round(rng.gauss(900, 100))] for start in range(7000, 18_000, 50)]
    batch = batch_of(*zip(*(read_pair(convert(it), 60) for it in fragments), strict=True))
    fitted.fit(batch, whole(batch))
    pickled = pickle.dumps(fitted)
    assert len(pickled) < 2000
    assert pickle.loads(pickled).insert_sizes.median == pytest.approx(900, abs=25)


def test_alt_contigs_take_only_the_reads_that_no_primary_contig_explains(engine):
    mapped = map_reads(engine(), [convert(ALT[start : start + 100]) for start in (100, 450, 1200)])
    assert where(mapped) == [(0, 5100, "100M"), (0, 5450, "100M"), (2, 1200, "100M")]
    assert (mapped.mismap < SURE).all()


def test_controls_follow_the_references_contigs(engine):
    mapped = map_reads(engine(), *zip(read_pair(convert(PHAGE[500:800]), 100), strict=True))
    assert where(mapped) == [(3, 500, "100M"), (3, 700, "100M")] and mapped.proper.all()


def test_many_scaffolds_and_a_reference_with_no_seed(tmp_path):
    scaffolds = {f"s{number}": ONE[number * 50 :][:50] for number in range(400)}
    reads = [convert(bases) for bases in scaffolds.values()]
    for contigs, expected in (scaffolds, range(400)), ({"gap": "N" * 99}, [NO_CONTIG] * 400):
        reference = reference_of(tmp_path / f"{len(contigs)}.fa", **contigs)
        mapped = map_reads(NativeEngine(reference, None, Library(), Workers(2)), reads)
        assert mapped.contig.tolist() == list(expected)


def test_a_damaged_index_is_refused(tmp_path):
    folder = index_folder(reference_of(tmp_path / "genome.fa", one=ONE), Workers(1))
    with (folder / "primary.entries").open("r+b") as entries:
        entries.truncate(800)
    with pytest.raises(InputError, match="the index is damaged"):
        open_index(load_reference(tmp_path / "genome.fa"))


@pytest.fixture(scope="module")
def repeat_rich(tmp_path_factory):
    return simulate_genome(tmp_path_factory.mktemp("rich") / "genome.fa", 1_500_000, repeats=True)


@pytest.mark.parametrize(
    ("options", "least"),
    [
        ({"read_length": 150}, 0.96),
        ({"read_length": 50, "single": True}, 0.85),
        ({"read_length": 87, "single": True, "qualities": "poor"}, 0.85),
    ],
)
def test_mapq_is_honest_among_repeats(repeat_rich, tmp_path, options, least):
    reads = simulate_reads(
        repeat_rich, tmp_path / "reads", fragments=8000, true_levels="none", **options
    )
    bam = align_reads(repeat_rich, *reads.fastqs, output=tmp_path / "reads.bam")
    summary = evaluate_placements(bam, reads.fastqs).summary
    assert summary["placed_1e-3"] > least and summary["wrong_at_q20"] < 0.002


def test_mapping_ignores_methylation_and_the_rest_of_the_batch(repeat_rich):
    reference = load_reference(repeat_rich)
    engine = NativeEngine(reference, None, Library(), Workers(2))
    genome, rng = repeat_rich.read_text().split(">")[1].partition("\n")[2], random.Random(5)
    genome = genome.replace("\n", "")
    fragments = [genome[start : start + 200] for start in rng.sample(range(900_000), 2000)]

    def mapped(fragments, methylated):
        pairs = [read_pair(convert(it, methylated), 50) for it in fragments]
        mappings = map_reads(engine, *zip(*pairs, strict=True))
        rows = list(zip(where(mappings), mappings.mismap.tolist(), strict=True))
        return list(zip(rows[::2], rows[1::2], strict=True))

    assert mapped(fragments, True) == mapped(fragments[::-1], False)[::-1]
