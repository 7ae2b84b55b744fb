"""`align` and `index` from files to BAM, with our own aligner."""

import gzip
import os
import pickle
import random
import shutil
import subprocess
import threading
from collections import Counter
from itertools import pairwise

import pysam
import pytest

from brimstone.align import sorting, stream
from brimstone.align.chunks import split_lanes, whole_lanes
from brimstone.align.pipeline import align_reads, build_index
from brimstone.align.plan import check_lanes, plan_alignment
from brimstone.align.settings import AlignSettings
from brimstone.align.sorting import align_and_sort, write_alignments
from brimstone.align.summary import CONFIDENT, TOO_SHORT, AlignmentSummary
from brimstone.core.errors import InputError, OptionError
from brimstone.evaluate.placements import evaluate_placements
from brimstone.formats.bam import sort
from brimstone.formats.bam.sort import SortedRuns
from brimstone.simulate.genome import simulate_genome
from brimstone.simulate.reads import simulate_reads
from tests.align.helpers import (
    ILLUMINA,
    convert,
    fastq,
    random_dna,
    read_pair,
    records,
    reverse_complement,
    write_controls,
)

FRAGMENTS = 9000  # three slices


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    fasta = tmp_path_factory.mktemp("pipeline") / "genome.fa"
    simulate_genome(fasta, 200_000)
    return fasta


@pytest.fixture(scope="module")
def lane(genome):
    return simulate_reads(genome, genome.parent / "lane", fragments=FRAGMENTS, insert=150).fastqs


@pytest.fixture(scope="module")
def whole(genome, lane):
    return align_reads(genome, *lane, output=genome.with_name("whole.bam"), threads=1, sample="s")


@pytest.fixture
def align(genome, tmp_path):
    """Aligns files, or FASTQ texts. Returns the BAM and the summary."""

    def run(*mates, **options):
        files = list(mates)
        for mate, text in enumerate(mates):
            if isinstance(text, bytes):
                files[mate] = tmp_path / f"{mate}.fq"
                files[mate].write_bytes(text)
        bam, summary = tmp_path / "out.bam", tmp_path / "out.json"
        align_reads(genome, *files, output=bam, summary=summary, sample="s", **options)
        return bam, AlignmentSummary.read(summary)

    return run


def text_of(path):
    return gzip.decompress(path.read_bytes())


def lines(*bams):
    return [record.to_string() for bam in bams for record in records(bam)]


def first_contig(genome):
    return next(iter(pysam.FastxFile(str(genome)))).sequence.upper()


def calls(bam):
    return Counter("".join(record.get_tag("XM") for record in records(bam)))


def test_the_content_is_the_same_for_any_thread_count(align, lane, whole):
    bam, summary = align(*lane, threads=5)
    assert text_of(bam) == text_of(whole)
    assert (summary.reads, summary.mapped) == (
        2 * FRAGMENTS,
        sum(it.is_mapped for it in records(bam)),
    )
    assert summary.mapping_rate > 0.99
    assert summary.median_insert == pytest.approx(150, abs=20)
    assert not summary.likely_causes()


def sort_chunks(plan, chunks, folder):
    """The records and the summary, when each chunk is aligned apart."""
    parts = [
        align_and_sort(plan, [chunk], folder / f"runs{number}", 1, 0, all_on_disk=True)
        for number, chunk in enumerate(chunks)
    ]
    runs = pickle.loads(pickle.dumps([run for own, _ in parts for run in own]))
    write_alignments(SortedRuns.of(plan.header, runs), plan.genomes, folder / "sorted.bam", 2)
    return lines(folder / "sorted.bam"), sum((it for _, it in parts), AlignmentSummary())


def in_order(bam):
    ordered = sorted(records(bam), key=lambda it: (it.reference_id % 2**32, it.reference_start))
    return [record.to_string() for record in ordered]


def test_chunks_give_the_records_and_the_summary_of_the_whole(genome, lane, whole, tmp_path):
    plan = pickle.loads(pickle.dumps(plan_alignment(genome, [lane], AlignSettings(sample="s"))))
    found, summary = sort_chunks(plan, split_lanes([lane], tmp_path, 4096), tmp_path)
    assert found == in_order(whole)
    assert summary == align_and_sort(plan, whole_lanes([lane]), tmp_path / "all", 2, 1 << 30)[1]


@pytest.mark.parametrize("lost", [None, "000001.records", "000001.json"])
def test_a_stopped_sample_goes_on_from_its_last_whole_checkpoint(
    genome, lane, whole, tmp_path, monkeypatch, lost
):
    aligned, plan = [], plan_alignment(genome, [lane], AlignSettings(sample="s"))

    def align_slice(plan, number, piece):
        aligned.append(piece.first_record)
        if len(aligned) == 3:
            raise KeyboardInterrupt
        return stream.align_slice(plan, number, piece)

    monkeypatch.setattr(sort, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(sorting, "align_slice", align_slice)
    with pytest.raises(KeyboardInterrupt):
        sort_chunks(plan, whole_lanes([lane]), tmp_path)
    if lost:  # as by a power cut
        os.truncate(tmp_path / "runs0" / lost, 100)
    found, summary = sort_chunks(plan, whole_lanes([lane]), tmp_path)
    assert aligned[3:] == ([4096, 8192] if lost else [8192])
    assert (found, summary.reads) == (in_order(whole), 2 * FRAGMENTS)
    assert summary.cycles["read 2"]["bases"][0] == FRAGMENTS


def test_qualities_and_adapters_are_counted_by_cycle(align, genome):
    insert = convert(first_contig(genome)[3000:3040])
    reads = [(insert + ILLUMINA[0][:20], "I" * 59 + "5"), (insert[:30], "?" * 29 + ">")]
    assert align(fastq(reads))[1].cycles == {
        "read 1": {
            "bases": [2] * 30 + [1] * 30,
            "quality_sums": [70] * 29 + [69] + [40] * 29 + [20],
            "q30_bases": [2] * 29 + [1] * 30 + [0],
            "adapter_starts": [0] * 40 + [1] + [0] * 19,
        }
    }


@pytest.mark.parametrize(("single", "flags"), [(True, None), (False, None), (False, "bismark")])
def test_copy_strands_are_flagged_for_igv_or_the_user_is_told(
    align, genome, tmp_path, single, flags
):
    reads = simulate_reads(genome, tmp_path / "r", fragments=300, strands="all", single=single)
    bam, summary = align(*reads.fastqs, flags=flags)
    mapped = [it for it in records(bam) if it.is_mapped]
    right = all((it.is_reverse != it.is_read2) == (it.get_tag("XG") == "GA") for it in mapped)
    assert right == (single or flags == "bismark") != ("--flags bismark" in str(summary.warnings))


def test_a_fault_in_a_chunk_is_named_in_the_users_file(genome, tmp_path):
    path = tmp_path / "user.fq"
    path.write_bytes(fastq(["ATGT" * 8] * 5000 + ["AT!T"]))
    plan = plan_alignment(genome, [(path, None)], AlignSettings())
    _, second = split_lanes([(path, None)], tmp_path, 4096)
    with pytest.raises(InputError, match=r"user.fq, line 20002, record 5001"):
        sort_chunks(plan, [second], tmp_path)


def test_interleaved_reads_from_a_pipe_give_the_same_records(
    brimstone, genome, lane, whole, tmp_path
):
    first, second = (text_of(path).decode().splitlines(keepends=True) for path in lane)
    text = "".join("".join(first[i : i + 4] + second[i : i + 4]) for i in range(0, 4 * 2000, 4))
    bam = tmp_path / "piped.bam"
    result = brimstone("align", genome, "-", "-o", bam, "--sample", "s", input=text)
    assert "interleaved" in result.stderr
    assert "4,000 reads" in result.stderr
    piped = [line.split("\t")[:4] for line in lines(bam)]
    assert piped == [line.split("\t")[:4] for line in lines(whole)][: len(piped)]


def test_two_pipes_that_one_program_fills_in_turn_do_not_stall(align, lane, whole, tmp_path):
    pipes = [tmp_path / "1", tmp_path / "2"]
    first, second = (path.read_bytes() for path in lane)

    def fill():
        with pipes[1].open("wb") as two, pipes[0].open("wb") as one:
            for start in range(0, max(len(first), len(second)), 1000):
                one.write(first[start : start + 1000])
                two.write(second[start : start + 1000])

    for pipe in pipes:
        os.mkfifo(pipe)
    threading.Thread(target=fill, daemon=True).start()
    assert text_of(align(*pipes, threads=1)[0]) == text_of(whole)


def test_each_lane_is_a_read_group_with_its_own_library_and_encoding(align, genome, tmp_path):
    new = simulate_reads(genome, tmp_path / "a", fragments=300).fastqs
    old = simulate_reads(genome, tmp_path / "b", fragments=200, library="pbat", quality_offset=64)
    bam, summary = align(*zip(new, old.fastqs, strict=True), unmapped=True)
    assert Counter(it.get_tag("RG") for it in records(bam)) == {"s.1": 600, "s.2": 400}
    assert max(max(it.query_qualities) for it in records(bam)) < 45
    assert summary.libraries == ["directional wgbs", "pbat wgbs"]
    assert summary.mapping_rate > 0.98
    assert any("Phred+64" in note for note in summary.notes)


@pytest.mark.parametrize(
    "options",
    [
        {"library": "pbat"},
        {"library": "non-directional"},
        {"library": "non-directional", "single": True},
        {"library": "adaptase"},
        {"library": "rrbs"},
        {"adapter": "nextera", "insert": 90, "poly_g": 0.2},
        {"read_length": 300, "shortest_read": 25},
    ],
    ids=str,
)
def test_libraries_align_with_no_option_and_keep_their_levels(align, genome, tmp_path, options):
    simulated = {"fragments": 1500, "cpg_level": 1, "substitutions": 0, "conversion": 1}
    reads = simulate_reads(genome, tmp_path, chg_level=0, chh_level=0, **simulated, **options)
    bam, summary = align(*reads.fastqs)
    assert evaluate_placements(bam, summary.reads).summary["right"] > 0.97
    seen = calls(bam)
    assert seen["z"] / seen["Z"] < 0.01
    assert seen["H"] / seen["h"] < 0.005


def test_amplicon_reads_of_all_four_strands_report_on_their_own(align, genome):
    locus = first_contig(genome)[5000:5120]
    top, bottom = convert(locus, True), convert(reverse_complement(locus), True)
    reads = [top, reverse_complement(top), bottom, reverse_complement(bottom)]
    bam, summary = align(fastq(reads * 5))
    seen = [(it.flag, it.get_tag("XR"), it.get_tag("XG")) for it in records(bam)]
    assert seen == [(0, "CT", "CT"), (0, "GA", "CT"), (16, "CT", "GA"), (16, "GA", "GA")] * 5
    assert summary.strands == dict.fromkeys(["OT", "CTOT", "OB", "CTOB"], 5)


@pytest.mark.parametrize("aligner", ["brimstone", "merman"])
def test_strands_that_come_only_after_the_first_reads_are_mapped(align, genome, capsys, aligner):
    top = convert(first_contig(genome)[5000:5080])
    text = fastq([top] * 4200 + [reverse_complement(top)] * 300)
    _, summary = align(text, aligner=aligner)
    assert summary.strands == {"OT": 4200, "CTOT": 300}
    assert "aligned to all four" in " ".join(capsys.readouterr().err.split())
    assert not align(text, aligner=aligner, library="directional")[1].strands["CTOT"]


@pytest.mark.parametrize("failed", [("." * 50, "B" * 50), ("G" * 50, "h" * 50)], ids=["N", "G"])
def test_a_lane_is_judged_past_its_failed_first_reads(align, genome, tmp_path, failed):
    options = {"library": "pbat", "adapter": "nextera", "insert": 90, "quality_offset": 64}
    files = simulate_reads(genome, tmp_path / "good", fragments=500, **options).fastqs
    bam, summary = align(*(fastq([failed] * 5000) + text_of(path) for path in files))
    assert (summary.libraries, summary.reads) == (["pbat wgbs"], 11_000)
    assert summary.mapped > 980
    assert "Nextera" in summary.notes[2]
    assert max(max(it.query_qualities) for it in records(bam)) < 45
    plan = plan_alignment(genome, [(tmp_path / "0.fq", tmp_path / "1.fq")], AlignSettings())
    assert plan.notes == summary.notes


def test_clips_act_on_the_sequenced_end_on_both_strands(align, genome):
    locus = first_contig(genome)[7000:7300]
    pairs = [read_pair(convert(strand), 100) for strand in (locus, reverse_complement(locus))]
    bam, _ = align(*map(fastq, zip(*pairs, strict=True)), clip_r2=9, clip_r1_end=4)
    assert [(it.cigarstring, *it.get_tag("XC")) for it in records(bam)] == [
        ("96M", 0, 4),
        ("91M", 0, 9),
        ("96M", 4, 0),
        ("91M", 9, 0),
    ]


def test_every_read_is_accounted_for_and_kept_on_request(align, genome):
    good = convert(first_contig(genome)[9000:9080])
    junk = convert(random_dna(random.Random(1), 80))
    bam, summary = align(fastq([good, "", "N" * 80, junk, good[:10]]), unmapped=True)
    assert [it.is_mapped for it in records(bam)] == [True, False, False, False, False]
    assert (summary.reads, summary.fates[CONFIDENT], summary.fates[TOO_SHORT]) == (5, 1, 2)


@pytest.mark.parametrize(
    ("make", "options", "cause"),
    [
        (lambda rng, _: convert(random_dna(rng, 80)), {}, "another species"),
        (lambda rng, _: random_dna(rng, 80), {}, "unconverted"),
        (lambda _, real: reverse_complement(real), {"library": "directional"}, "non-directional"),
        (lambda *_: read_pair("", 80)[0], {}, "adapter dimers"),
        (lambda *_: "G" * 80, {}, "poly-G"),
        (lambda _, real: (real, "#" * 80), {}, "qualities are poor"),
    ],
)
def test_a_low_mapping_rate_comes_with_its_cause(align, genome, make, options, cause):
    rng, contig = random.Random(2), first_contig(genome)
    reads = [make(rng, convert(contig[start : start + 80])) for start in range(0, 9000, 100)]
    assert cause in align(fastq(reads), **options)[1].likely_causes()[0]


def test_controls_add_contigs_and_may_not_repeat_the_references(align, genome, tmp_path):
    write_controls(controls := tmp_path / "controls.fa")
    reads = simulate_reads(genome, tmp_path, fragments=500, controls=controls, control_share=0.3)
    bam, summary = align(*reads.fastqs, controls=controls)
    assert evaluate_placements(bam, 1000).summary["right"] > 0.98
    assert summary.on_controls == pytest.approx(300, abs=70)
    with pytest.raises(InputError, match="already has a contig"):
        align(*reads.fastqs, controls=genome)


def test_a_late_fault_leaves_the_old_output_and_nothing_else(brimstone, genome, lane, tmp_path):
    (cut := tmp_path / "cut.fq.gz.1").write_bytes(lane[1].read_bytes()[:-2000])
    (bam := tmp_path / "out.bam").write_text("old")
    result = brimstone("align", genome, lane[0], cut, "-o", bam, "-t", 4, fails=True)
    assert "cut.fq.gz.1: the compressed data are cut short" in result.stderr
    assert bam.read_text() == "old"
    assert sorted(tmp_path.iterdir()) == [cut, bam]


def test_unusable_arguments_are_refused_before_any_work(genome, lane, tmp_path):
    for r1, r2, options, message in [
        (lane[0], lane[1], {"output": lane[1]}, "also an input"),
        (lane[0], lane[0], {}, "given twice"),
        (lane, lane[1], {}, "one of each"),
        (lane[0], None, {"output": tmp_path / "out.sam"}, "BAM"),
        (lane[0], None, {"summary": tmp_path / "out.bam"}, "same file"),
        (lane[0], None, {"all_c": True}, "only with --aligner merman"),
    ]:
        with pytest.raises(OptionError, match=message):
            align_reads(genome, r1, r2, **{"output": tmp_path / "out.bam", **options})
    with pytest.raises(InputError, match="this is FASTA"):
        check_lanes([(genome, None)], AlignSettings())
    assert not list(tmp_path.iterdir())


def test_a_copied_and_touched_reference_keeps_its_index(genome, tmp_path):
    shutil.copytree(build_index(genome).parent, tmp_path / "genome.fa.brimstone")
    copy = shutil.copyfile(genome, tmp_path / "genome.fa")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    assert build_index(copy).is_relative_to(tmp_path)
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def test_colour_reads_choose_merman_whole_or_in_chunks(align, genome, tmp_path):
    files = simulate_reads(genome, tmp_path, fragments=4200, colour=True, read_length=50).fastqs
    bam, summary = align(files[0], unmapped=True)
    assert summary.mapping_rate > 0.8
    assert all(len(record.get_tag("CS")) == 51 for record in records(bam))
    lanes = [(files[0], None)]
    plan = plan_alignment(genome, lanes, AlignSettings(sample="s", unmapped=True))
    assert sort_chunks(plan, split_lanes(lanes, tmp_path, 4096), tmp_path)[0] == in_order(bam)
    with pytest.raises(OptionError, match=r"colour reads. Leave out --aligner last"):
        align(files[0], aligner="last")


def test_a_miscalled_colour_is_overruled_and_costs_its_two_bases_their_quality(align, genome):
    bases = convert(first_contig(genome)[3000:3050])
    colours = [a ^ b for a, b in pairwise(map("ACGT".index, f"T{bases}"))]
    colours[31] ^= 1
    (record,) = records(align(fastq([("T" + "".join(map(str, colours)), "5" * 50)]))[0])
    assert (record.reference_start, record.query_sequence) == (3001, bases[1:-1])
    assert list(record.query_qualities) == [40] * 29 + [0, 0] + [40] * 17


def test_samtools_finds_nothing_to_mend(program, genome, whole):
    subprocess.run([program("samtools"), "quickcheck", whole], check=True)
    result = subprocess.run([program("samtools"), "calmd", whole, genome], capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")


def test_real_untrimmed_pairs_align_with_their_known_levels(real_data, tmp_path):
    folder = real_data / "capture-pairs"
    fasta = shutil.copy(folder / "reference.fa", tmp_path)
    bam = align_reads(fasta, folder / "R1.fq.gz", folder / "R2.fq.gz", output=tmp_path / "out.bam")
    assert len(records(bam)) > 0.99 * 2 * 46_363
    seen = calls(bam)
    assert seen["Z"] / (seen["Z"] + seen["z"]) == pytest.approx(0.62, abs=0.02)
    assert seen["H"] / (seen["H"] + seen["h"]) == pytest.approx(0.004, abs=0.002)
