import gzip
import re
from collections import Counter

import numpy as np
import polars as pl
import pysam
import pytest

from brimstone.core.errors import InputError, OptionError
from brimstone.evaluate.placements import read_origins
from brimstone.simulate.genome import simulate_genome
from brimstone.simulate.reads import simulate_reads
from tests.align.helpers import write_controls

CLEAN = {"qualities": "perfect", "conversion": 1, "substitutions": 0, "indels": 0}


@pytest.fixture(scope="module")
def fasta(tmp_path_factory):
    return simulate_genome(tmp_path_factory.mktemp("genome") / "genome.fa", 60_000)


@pytest.fixture(scope="module")
def genome(fasta):
    return {contig.name: contig.sequence for contig in pysam.FastxFile(str(fasta))}


@pytest.fixture
def simulate(fasta, tmp_path):
    """Returns the files, and a row for each fragment: its origin, and its reads and qualities."""

    def run(fragments=600, **options):
        made = simulate_reads(fasta, tmp_path, fragments=fragments, **options)
        columns = {}
        for mate, path in enumerate(made.fastqs, 1):
            lines = gzip.decompress(path.read_bytes()).decode().splitlines()
            columns |= {f"read_{mate}": lines[1::4], f"quality_{mate}": lines[3::4]}
        names = [name[1:] for name in lines[::4]]
        return made, read_origins(names).hstack(pl.DataFrame({"name": names, **columns})).to_dicts()

    return run


def reverse_complement(bases):
    return bases[::-1].translate(str.maketrans("ACGT", "TGCA"))


def converted(top, bottom):
    """In top-strand letters, with every CpG methylated and nothing else."""
    return re.sub("(?<!C)G", "A", top) if bottom else re.sub("C(?!G)", "T", top)


def as_top_strand(row, mate):
    forward = (row["strand"] in ("OT", "CTOB")) == (mate == 1)
    read = row[f"read_{mate}"]
    return read if forward else reverse_complement(read)


def origin(row, mate, contig):
    return contig[row[f"start_{mate}"] : row[f"end_{mate}"]]


@pytest.mark.parametrize(
    ("library", "strands"),
    [
        ("directional", {"OT", "OB"}),
        ("em-seq", {"OT", "OB"}),
        ("non-directional", {"OT", "OB", "CTOT", "CTOB"}),
    ],
)
def test_reads_are_the_converted_reference_at_their_named_origin(
    simulate, genome, library, strands
):
    _, rows = simulate(library=library, cpg_level=1, read_length=40, shortest_read=25, **CLEAN)
    assert {row["strand"] for row in rows} == strands
    assert {len(row["read_2"]) for row in rows} == set(range(25, 41))
    dna = {(name, end): converted(top, end == "B") for name, top in genome.items() for end in "TB"}
    for row in rows:
        for mate in (1, 2):
            assert as_top_strand(row, mate) == origin(
                row, mate, dna[row["chrom"], row["strand"][-1]]
            )


def test_reads_come_from_the_two_copies_that_the_vcf_describes(simulate, genome):
    options = CLEAN | {"substitutions": 0.01, "indels": 0.003}
    made, rows = simulate(cpg_level=1, read_length=50, **options)
    records = list(pysam.VariantFile(str(made.variants)))
    assert {np.sign(len(it.ref) - len(it.alts[0])) for it in records} == {-1, 0, 1}
    copies = [dict(genome), dict(genome)]
    for record in reversed(records):
        assert genome[record.chrom][record.start : record.stop] == record.ref
        for copy, carried in zip(copies, record.samples["donor"]["GT"], strict=True):
            if carried:
                contig = copy[record.chrom]
                copy[record.chrom] = contig[: record.start] + record.alts[0] + contig[record.stop :]
    dna = {
        end: converted("N".join([*copies[0].values(), *copies[1].values()]), end == "B")
        for end in "TB"
    }
    # An indel at a fragment's very edge is left out, so the outermost bases may differ.
    found = [
        as_top_strand(row, mate)[12:-12] in dna[row["strand"][-1]]
        for row in rows
        for mate in (1, 2)
    ]
    assert all(found)


def test_calls_follow_dnemulators_true_levels(simulate, genome):
    options = CLEAN | {"conversion": 0.99}
    made, rows = simulate(
        4000, model="dnemulator", true_levels="all", single=True, read_length=50, **options
    )
    truth = pl.read_csv(made.levels, separator="\t")
    assert truth.filter(context="CG")["level"].mean() == pytest.approx(0.68, abs=0.04)
    assert truth.filter(context="CHH")["level"].mean() == pytest.approx(0.018, abs=0.004)
    levels = {(chrom, start, strand): level for chrom, start, strand, _, level, _ in truth.rows()}
    shown = {level: [] for level in (0, 0.1, 0.2, 0.5, 1)}
    for row in rows:
        strand, cytosine = ("+", "C") if row["strand"] == "OT" else ("-", "G")
        for at, base in enumerate(as_top_strand(row, 1), row["start_1"]):
            if (level := levels.get((row["chrom"], at, strand))) is not None:
                shown[level].append(base == cytosine)
    assert np.mean(shown.pop(0)) == pytest.approx(0.01, abs=0.003)
    for level, calls in shown.items():
        assert np.mean(calls) == pytest.approx(level, abs=0.06)


def test_methylation_does_not_change_the_fragments_and_threads_change_nothing(simulate):
    _, bare = simulate(17_000, cpg_level=0, read_length=20, threads=1)
    _, full = simulate(17_000, cpg_level=1, read_length=20, threads=1)
    assert [row["name"] for row in bare] == [row["name"] for row in full]
    assert bare != full
    assert simulate(17_000, cpg_level=1, read_length=20, threads=2)[1] == full
    assert simulate(17_000, cpg_level=1, read_length=20, seed=2)[1] != full


def test_rrbs_starts_at_mspi_sites_and_fills_in_an_unmethylated_cytosine(simulate):
    _, rows = simulate(library="rrbs", cpg_level=1, **CLEAN)
    assert {row["read_1"][:3] for row in rows} == {"CGG"}
    assert {row["read_2"][:3] for row in rows} == {"CAA"}
    short = [row for row in rows if row["end_1"] - row["start_1"] < 80]
    assert short
    for row in short:
        assert row["read_1"][row["end_1"] - row["start_1"] :].startswith("AGATCGGAAGAGC")


def test_pbat_reads_are_copies_with_mismatched_primers(simulate, genome):
    _, rows = simulate(library="pbat", strands="copies", cpg_level=1, read_length=30, **CLEAN)
    assert {row["strand"] for row in rows} == {"CTOT", "CTOB"}
    bottom = {name: converted(top, True) for name, top in genome.items()}
    wrong = np.mean(
        [
            np.array(list(row["read_1"])) != list(origin(row, 1, bottom[row["chrom"]]))
            for row in rows
            if row["strand"] == "CTOB"
        ],
        axis=0,
    )
    assert wrong[:6].mean() > 0.05
    assert not wrong[6:].any()


def test_end_repair_and_adaptase_tails_start_read_2(simulate):
    _, rows = simulate(cpg_level=1, end_repair=12, **CLEAN)
    assert not any("G" in row["read_2"][:6] for row in rows)
    assert any("G" in row["read_2"][12:18] for row in rows)
    _, rows = simulate(library="adaptase", **CLEAN)
    assert np.mean([row["read_2"][:3].count("G") / 3 for row in rows]) > 0.6
    assert np.mean([100 - (row["end_2"] - row["start_2"]) for row in rows]) == pytest.approx(
        8, abs=1
    )


def test_duplicates_share_their_origin_and_umi(simulate):
    _, rows = simulate(duplicates=0.3, umi=8)
    molecules = Counter(row["name"].split("|", 1)[1] for row in rows)
    assert len(molecules) == len({row["molecule"] for row in rows}) == pytest.approx(420, abs=40)
    assert all(re.search(":[ACGT]{8}$", name) for name in molecules)


def test_amplicons_and_spike_ins(simulate, tmp_path):
    (tmp_path / "amplicons.bed").write_text("1\t1000\t1180\n")
    controls = write_controls(tmp_path / "controls.fa")
    _, rows = simulate(
        1500,
        library="amplicon",
        targets=tmp_path / "amplicons.bed",
        controls=controls,
        control_share=0.5,
        **CLEAN,
    )
    assert {(row["start_1"], row["end_1"]) for row in rows if row["chrom"] == "chr1"} == {
        (1000, 1100),
        (1080, 1180),
    }
    reads = {
        name: "".join(r["read_1"][:50] for r in rows if r["chrom"] == name and r["strand"] == "OT")
        for name in ("lambda", "pUC19")
    }
    assert "C" not in reads["lambda"]
    assert reads["pUC19"].count("CG") > 10


def test_qualities_come_from_a_real_file_and_set_the_errors(simulate, tmp_path):
    (tmp_path / "real.fq").write_text("@read\nACGT\n+\nII++\n")
    options = CLEAN | {"read_length": 40, "single": True}
    _, clean = simulate(**options)
    _, rows = simulate(**options | {"qualities": tmp_path / "real.fq"})
    assert {row["quality_1"] for row in rows} == {"I" * 20 + "+" * 20}
    wrong = np.array([list(row["read_1"]) for row in rows]) != [
        list(row["read_1"]) for row in clean
    ]
    assert wrong[:, :20].mean() < 0.001
    assert wrong[:, 20:].mean() == pytest.approx(0.1, abs=0.01)


def test_poly_g_and_phred_64(simulate):
    _, rows = simulate(poly_g=1, quality_offset=64, **CLEAN)
    assert all(
        set(row["read_1"][row["end_1"] - row["start_1"] :]) <= {"G"}
        for row in rows
        if row["end_1"] - row["start_1"] < 60
    )
    assert np.mean([row["read_1"].endswith("G" * 10) for row in rows]) > 0.7
    assert min(min(row["quality_1"]) for row in rows) > "@"


def test_colours_decode_to_the_bases_of_the_same_reads(simulate, fasta, tmp_path):
    options = CLEAN | {"read_length": 50}
    _, rows = simulate(100, single=True, **options)
    csfasta, qual = simulate_reads(fasta, tmp_path, fragments=100, colour=True, **options).fastqs
    for row, line in zip(rows, csfasta.read_text().splitlines()[1::2], strict=True):
        codes = np.bitwise_xor.accumulate(["ACGT".index(line[0]), *map(int, line[1:])])
        assert "".join("ACGT"[code] for code in codes[1:]) == row["read_1"]
    assert qual.read_text().splitlines()[1].split(" ") == ["40"] * 50


@pytest.mark.parametrize(
    "options",
    [
        {"library": "nanopore"},
        {"library": "amplicon"},
        {"conversion": 99},
        {"depth": 3, "fragments": 5},
        {"fragments": 0},
    ],
)
def test_impossible_options_are_refused(fasta, tmp_path, options):
    with pytest.raises(OptionError, match="--"):
        simulate_reads(fasta, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_reference_with_no_room_for_fragments_is_refused(tmp_path):
    (tmp_path / "tiny.fa").write_text(">tiny\nACGTACGTNNNN\n")
    with pytest.raises(InputError, match="too few stretches"):
        simulate_reads(tmp_path / "tiny.fa", tmp_path / "out")
