import random
import re

import pytest

from brimstone.align.settings import AlignSettings
from brimstone.core.errors import OptionError
from brimstone.formats.fastq import read_batches
from brimstone.library.conversion import copy_strands
from brimstone.library.kinds import Library
from brimstone.library.settings import LibrarySettings
from brimstone.library.survey import survey_reads
from brimstone.simulate.genome import simulate_genome
from brimstone.simulate.reads import simulate_reads
from brimstone.trim.adapters import KNOWN_ADAPTERS
from tests.align.helpers import batch_of, convert, random_dna, read_pair, reverse_complement


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    simulate_genome(folder / "genome.fa", 200_000)

    def run(given=(), **options):
        reads = simulate_reads(folder / "genome.fa", folder, fragments=1000, **options)
        return survey_reads(next(read_batches(*reads.fastqs)), LibrarySettings(library=given))

    return run


def survey_pairs(adapters, **options):
    rng = random.Random(1)
    inserts = [convert(random_dna(rng, rng.randint(40, 200)), True) for _ in range(400)]
    pairs = [read_pair(insert, 100, adapters) for insert in inserts]
    batch = batch_of(*zip(*pairs, strict=True))
    trimming = survey_reads(batch, LibrarySettings(**options)).trimming
    assert trimming.apply(batch, copy_strands(batch, "directional")).kept[::2, 1].tolist() == [
        min(len(it), 100) for it in inserts
    ]
    return trimming.adapters


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ("directional", "wgbs")),
        ({"single": True, "read_length": 25}, ("directional", "wgbs")),
        ({"qualities": "poor", "poly_g": 0.3, "insert": 80}, ("directional", "wgbs")),
        ({"cpg_level": 1, "chg_level": 0.7, "chh_level": 0.15}, ("directional", "wgbs")),
        ({"library": "em-seq"}, ("directional", "wgbs")),
        ({"library": "pbat"}, ("pbat", "wgbs")),
        ({"library": "pbat", "single": True, "read_length": 36}, ("pbat", "wgbs")),
        ({"library": "non-directional"}, ("non-directional", "wgbs")),
        ({"library": "rrbs"}, ("directional", "rrbs")),
        ({"library": "rrbs", "single": True, "read_length": 36}, ("directional", "rrbs")),
        ({"library": "rrbs", "strands": "all"}, ("non-directional", "rrbs")),
        ({"library": "adaptase"}, ("directional", "swift")),
    ],
    ids=str,
)
def test_libraries_are_recognised(survey, options, expected):
    found = survey(**options)
    assert found.library == Library(*expected)
    assert not found.warnings


@pytest.mark.parametrize(
    ("start", "loci", "protocol"), [("NGG", 200, "rrbs"), ("TGA", 200, "rrbs"), ("TGG", 2, "wgbs")]
)
def test_a_cut_site_may_lack_its_first_base_but_is_no_primer(start, loci, protocol):
    rng = random.Random(1)
    reads = [start + convert(random_dna(rng, 80)) for _ in range(loci)] * (200 // loci)
    assert survey_reads(batch_of(reads), LibrarySettings()).library.protocol == protocol


@pytest.mark.parametrize(("chh", "warnings"), [(0.2, 0), (0.4, 1)])
def test_plants_show_their_strand_despite_methylation_outside_cpgs(chh, warnings):
    rng = random.Random(1)

    def treated(cytosine):
        return "C" if rng.random() < (0.85 if "G" in cytosine[1] else chh) else "T"

    strands = (re.sub("C(?=(.?.?))", treated, random_dna(rng, 150)) for _ in range(500))
    found = survey_reads(batch_of([reverse_complement(it) for it in strands]), LibrarySettings())
    assert (found.library.strands, len(found.warnings)) == ("pbat", warnings)


def test_a_stated_library_wins_with_a_warning(survey):
    found = survey(given="directional", library="pbat")
    assert found.library.strands == "directional"
    assert "says directional, but the reads look pbat" in found.warnings[0]
    assert not survey(given="em-seq").warnings


def test_unconverted_reads_get_a_warning(survey):
    found = survey(conversion=0)
    assert found.library == Library()
    assert "look unconverted" in found.warnings[0]


@pytest.mark.parametrize("kit", KNOWN_ADAPTERS)
def test_known_adapters_are_named(kit):
    found = survey_pairs(KNOWN_ADAPTERS[kit])
    assert [(it.name, it.sequence) for it in found] == [(kit, it) for it in KNOWN_ADAPTERS[kit]]


def test_other_adapters_are_read_from_the_overlap_or_given():
    adapters = ("GTTCGTCTTCTGCCGTATGCTCTACACTGACC", "CACTGACCTCAAGTCTGCACACGAGAAGGCTA")
    assert tuple(it.sequence for it in survey_pairs(adapters)) == adapters
    given = survey_pairs(adapters, adapter=adapters[0][:9].lower(), adapter2=adapters[1])
    assert [it.name for it in given] == ["given", "given"]


def test_a_kit_that_only_starts_like_a_known_one_is_followed():
    old = "AGATCGGAAGAGCGGTTCAGCAGGAATGCCGA"
    assert survey_pairs((old, KNOWN_ADAPTERS["Illumina"][1]))[0].sequence == old


@pytest.mark.parametrize(
    ("name", "protocol"),
    [("SRR24766921_RRBS_R{}.fastq.gz", "rrbs"), ("emseq-test1.ds.{}.fastq.gz", "wgbs")],
)
def test_real_libraries_are_recognised(real_data, name, protocol):
    batch = next(read_batches(*(real_data / "raw-reads" / name.format(mate) for mate in (1, 2))))
    found = survey_reads(batch, LibrarySettings())
    assert found.library == Library("directional", protocol)
    assert [it.name for it in found.trimming.adapters] == ["Illumina"] * 2
    assert not found.warnings


@pytest.mark.parametrize(
    "options",
    [
        {"library": ("pbat", "directional")},
        {"library": "taps"},
        {"adapter": "AGAT"},
        {"adapter": "AGATCGGAAGAGC", "trim": False},
        {"clip_r1": -1},
        {"quality_offset": 50},
        {"aligner": "bwa"},
    ],
    ids=str,
)
def test_impossible_options_are_refused(options):
    with pytest.raises(OptionError):
        AlignSettings(**options)
