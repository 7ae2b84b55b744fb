"""Bowtie 2 and LAST, as the real programs."""

import random
from collections import Counter

import pytest

from brimstone.align.external.programs import ProgramError
from brimstone.align.pipeline import align_reads, build_index
from brimstone.evaluate.placements import evaluate_placements
from brimstone.simulate.genome import simulate_genome
from brimstone.simulate.reads import simulate_reads
from tests.align.helpers import (
    ILLUMINA,
    convert,
    fastq,
    random_dna,
    records,
    reverse_complement,
    write_controls,
)

PROGRAMS = {"bowtie2": "bowtie2", "last": "lastal"}
RNG = random.Random(1)
UNIQUE, TWICE, INVERTED, OWN = (random_dna(RNG, length) for length in (3000, 200, 200, 2000))


@pytest.fixture(scope="module", params=PROGRAMS)
def aligner(request, program):
    program(PROGRAMS[request.param])
    return request.param


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    """In a folder whose name a shell would run."""
    fasta = tmp_path_factory.mktemp("external") / 'it\'s $(false); a "genome"' / "genome.fa"
    fasta.parent.mkdir()
    simulate_genome(fasta, 40_000)
    with fasta.open("a") as more:
        more.write(f">gap\n{'N' * 99}\n>made\nNN{UNIQUE}{TWICE}{INVERTED}NNN\n")
        more.write(f">again\n{OWN}{TWICE}{reverse_complement(INVERTED)}\n")
    return fasta


@pytest.fixture
def align(genome, tmp_path):
    def run(reads, **options):
        (tmp_path / "reads.fq").write_bytes(fastq(reads))
        output = tmp_path / "out.bam"
        return records(align_reads(genome, tmp_path / "reads.fq", output=output, **options))

    return run


@pytest.mark.parametrize(
    "options",
    [
        {"insert": 120, "indels": 0.002},
        {"library": "non-directional", "shortest_read": 60},
        {"library": "non-directional", "single": True},
        {"library": "pbat", "single": True},
    ],
    ids=str,
)
def test_reads_are_mapped_with_their_own_bases(aligner, genome, tmp_path, options):
    write_controls(controls := genome.with_name("controls.fa"))
    spiked = {"controls": controls} if "insert" in options else {}
    reads = simulate_reads(genome, tmp_path, fragments=300, cpg_level=1, **spiked, **options).fastqs
    bam = align_reads(genome, *reads, output=tmp_path / "out.bam", aligner=aligner, **spiked)
    assert evaluate_placements(bam, reads).summary["right"] > 0.93
    mapped = [record for record in records(bam) if record.is_mapped]
    calls = Counter(
        "".join(
            record.get_tag("XM") for record in mapped if record.reference_name.startswith("chr")
        )
    )
    assert calls["Z"] > 15 * calls["z"]
    assert calls["h"] > 20 * calls["H"]
    assert sum(record.is_proper_pair == record.is_paired for record in mapped) > 0.95 * len(mapped)


def test_gaps_and_clips_lie_where_they_belong_on_all_four_strands(aligner, align):
    donor = UNIQUE[100:160] + UNIQUE[163:200]
    top, bottom = convert(donor), convert(reverse_complement(donor))
    strands = [top, reverse_complement(top), bottom, reverse_complement(bottom)]
    mapped = align([it + ILLUMINA[0][:20] for it in strands], aligner=aligner)
    assert [(it.flag, it.get_tag("XG")) for it in mapped] == [
        (0, "CT"),
        (0, "CT"),
        (16, "GA"),
        (16, "GA"),
    ]
    for record in mapped:
        assert (record.reference_name, record.reference_start) == ("made", 102)
        assert record.reference_end == 202
        forward = record.get_tag("XR") == record.get_tag("XG")
        assert list(record.get_tag("XC")) == ([0, 20] if forward else [20, 0])
        assert record.cigartuples[1] == (2, 3)


def test_methylation_changes_neither_place_nor_score(aligner, align):
    strands = [UNIQUE[start : start + 60] for start in range(0, 2900, 50)]
    found = [
        [
            (it.reference_start, it.get_tag("AS"), it.get_tag("XP"))
            for it in align(reads, aligner=aligner)
        ]
        for reads in ([convert(it, methylated) for it in strands] for methylated in (False, True))
    ]
    assert len(found[0]) == len(strands)
    assert found[0] == found[1]


def test_repeats_on_one_strand_or_two_are_never_trusted(aligner, align):
    mapped = align([convert(TWICE[50:130]), convert(INVERTED[50:130])], aligner=aligner)
    assert [it.mapping_quality <= 1 for it in mapped] == ([] if aligner == "last" else [True, True])


def test_reads_that_fit_nowhere_give_an_empty_bam(aligner, align):
    assert align(["ATGT"], aligner=aligner) == []
    assert align([convert(random_dna(random.Random(2), 80))], aligner=aligner) == []


def test_lasts_threshold_and_its_hiding_of_cs_can_be_changed(program, align):
    program("lastal")
    (repeat,) = align([convert(TWICE[50:130])], aligner="last", min_probability=0.4)
    assert repeat.get_tag("XP") == pytest.approx(0.5, abs=0.01)
    read = [convert(UNIQUE[:100], methylated=True)]
    hidden, shown = (align(read, aligner="last", c_as_t=it)[0] for it in (True, False))
    assert shown.get_tag("AS") == hidden.get_tag("AS") + 3 * read[0].count("C")


@pytest.mark.parametrize(("aligner", "package"), [("bowtie2", "bowtie2"), ("last", "last-align")])
def test_a_missing_program_says_how_to_install_it(align, monkeypatch, aligner, package):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ProgramError, match=f"apt install {package}"):
        align([convert(UNIQUE[:80])], aligner=aligner)


def test_a_program_that_dies_gives_its_message_and_no_bam(aligner, tmp_path):
    (fasta := tmp_path / "genome.fa").write_text(f">made\n{UNIQUE}\n")
    (reads := tmp_path / "reads.fq").write_bytes(fastq([convert(UNIQUE[:80])]))
    for path in build_index(fasta, aligner=aligner).glob(f"{aligner}-*/*"):
        path.unlink()
    with pytest.raises(ProgramError, match=r"failed \(exit status \d+\).\n.*(watson|BISF)"):
        align_reads(fasta, reads, output=tmp_path / "out.bam", aligner=aligner)
    assert not (tmp_path / "out.bam").exists()
