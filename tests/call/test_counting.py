import random

import pytest

from tests.call.made_up import (
    Read,
    as_mates,
    convert,
    library,
    pair,
    ragged_library,
    random_bases,
    single,
    write_alignments,
    write_fasta,
)
from tests.call.slow_caller import slow_counts

PLAIN = {"duplicates": "keep", "variant_filter": False, "auto_mask": False}
ALL = ("CG", "CHG", "CHH")


@pytest.fixture(scope="module")
def ragged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ragged")
    gapped = random_bases(700, 2) + "NNN" + random_bases(700, 3)
    genome = {"chr1": random_bases(15_000, 1), "chr2": gapped, "chr3": random_bases(400, 4)}
    reads = ragged_library(genome, 900, seed=5)
    bam = write_alignments(folder / "reads.bam", genome, reads)
    return genome, reads, write_fasta(folder / "genome.fa", genome), bam


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"contexts": ALL},
        {"contexts": ("CHH",), "overlap": "first", "min_mapq": 0, "min_base_quality": 0},
        {"contexts": ALL, "overlap": "both", "min_base_quality": 21},
        {"contexts": ALL, "mask_r1": (3, 7), "mask_r2": (9, 1)},
    ],
)
def test_counts_agree_with_the_definition(ragged, call_files, options):
    genome, _, fasta, bam = ragged
    assert call_files(fasta, bam, **PLAIN, **options).counts == slow_counts(bam, genome, **options)


@pytest.mark.parametrize(("records", "pile"), [(60, 10_000), (100, 250)])
def test_cuts_and_piles_change_no_count(ragged, call_files, small_batches, records, pile):
    _, _, fasta, bam = ragged
    whole = call_files(fasta, bam, contexts=ALL, duplicates="keep", pool_strands=True)
    small_batches(records, pile)
    cut = call_files(fasta, bam, contexts=ALL, duplicates="keep", pool_strands=True)
    assert cut.output.read_text() == whole.output.read_text()
    assert (cut.summary.reads, cut.summary.calls) == (whole.summary.reads, whole.summary.calls)


def test_every_read_base_and_call_is_tallied(ragged, call_files):
    _, reads, fasta, bam = ragged
    result = call_files(fasta, bam, contexts=ALL, min_depth=2, min_read_length=12)
    assert sum(result.summary.reads.values()) == len(reads)
    assert sum(result.summary.bases.values()) == sum(len(read.bases) for read in reads)
    assert result.summary.calls["counted"] == sum(map(sum, result.counts.values()))
    assert result.summary.calls["counted"] == sum(it.total for it in result.summary.levels.values())
    assert min(result.depths) == 2
    lost = {"short read", "low MAPQ", "other base", "low base quality", "mate overlap", "low depth"}
    assert lost <= set(result.summary.calls)


def test_any_order_format_and_thread_count_give_the_same(
    tmp_path, bases, call_files, small_batches
):
    small_batches(200, 500)
    genome = {"chr1": bases}
    reads = library(bases[:6000], 700, repaired=10)
    reads += [read.but(name=f"copy{read.name}") for read in reads[:200]]
    fasta = write_fasta(tmp_path / "genome.fa", genome)
    first = call_files(fasta, write_alignments(tmp_path / "a.bam", genome, reads), threads=1)
    assert first.summary.masks
    assert first.summary.reads["duplicate"] >= 200
    for name, threads in (("b.bam", 3), ("c.sam", 2), ("d.cram", 2)):
        random.Random(threads).shuffle(reads)
        options = {"reference_filename": str(fasta)} if name.endswith("cram") else {}
        path = write_alignments(tmp_path / name, genome, reads, ordered=False, **options)
        again = call_files(fasta, path, threads=threads)
        assert again.output.read_text() == first.output.read_text()
        assert again.summary.calls == first.summary.calls
    assert not list(tmp_path.glob(".unfinished*"))


def test_a_cram_is_read_with_other_names_and_with_controls(ragged, tmp_path, call_files):
    genome, reads, fasta, bam = ragged
    spike = {"lambda": random_bases(500)}
    reads = [*reads, Read("s", 9, spike["lambda"][9:99].replace("C", "T"), contig="lambda")]

    def write_fasta(name, contigs):
        (tmp_path / name).write_text("".join(f">{it}\n{contigs[it]}\n" for it in contigs))
        return tmp_path / name

    whole = write_fasta("whole.fa", genome | spike)
    cram = write_alignments(
        tmp_path / "a.cram", genome | spike, reads, reference_filename=str(whole)
    )
    whole.unlink()
    bare = write_fasta("bare.fa", {name.removeprefix("chr"): it for name, it in genome.items()})
    result = call_files(bare, cram, controls=write_fasta("spike.fa", spike))
    assert result.summary.calls == call_files(fasta, bam).summary.calls
    assert result.summary.controls["lambda"]["CHH"].unmethylated > 0


def test_lanes_add_up_as_one_file(ragged, tmp_path, call_files, small_batches):
    small_batches(100, 300)
    genome, reads, fasta, bam = ragged
    lanes = [
        write_alignments(
            tmp_path / f"{lane}.bam", genome, [it for it in reads if int(it.name[1:]) % 3 == lane]
        )
        for lane in range(3)
    ]
    assert call_files(fasta, lanes).counts == call_files(fasta, bam).counts


@pytest.mark.parametrize("top", [True, False])
def test_dovetailed_mates_count_each_position_once(call, bases, top):
    inner, outer = (single(bases, "a", *span, top) for span in ((150, 300), (100, 250)))
    result = call(as_mates(*((inner, outer) if top else (outer, inner)), top))
    expected = call([single(bases, "a", 100, 300, top)])
    assert result.counts == expected.counts


@pytest.mark.parametrize(
    "names",
    [
        ("a/1", "a/2"),
        ("SRR1.7.1", "SRR1.7.2"),
        ("m:1:22_1:N:0:CGATGT", "m:1:22_2:N:0:CGATGT"),
        ("m:1:22 1:Y:0:4", "m:1:22 2:N:0:4"),
    ],
)
def test_mates_are_paired_despite_their_suffixes(call, bases, names):
    reads = [
        read.but(name=name) for read, name in zip(pair(bases, "", 100, 160), names, strict=True)
    ]
    assert call(reads).depths == {1}


def test_fragments_with_numbered_names_are_not_mates(call, bases):
    first, second = pair(bases, "", 100, 160)
    assert call([first.but(name="SRR1.1"), second.but(name="SRR1.2")]).depths == {2}


def test_distant_mates_count_and_lose_their_duplicates(call, bases, small_batches):
    small_batches(2, 100)
    genome = {"chr1": bases, "chr2": bases[::-1]}
    near = single(bases, "", 100, 160)
    others = [single(bases, "", 15_000, 15_060), single(genome["chr2"], "", 9, 69, contig="chr2")]
    reads = [
        read.but(name=f"{copy}{number}")
        for number, far in enumerate(others)
        for copy in "ab"
        for read in as_mates(near, far, True)
    ]
    result = call(reads, genome)
    assert result.summary.reads == {"counted": 4, "duplicate": 4}
    improper = [read.but(flag=read.flag & ~2) for read in reads]
    assert call(improper, genome, proper_pairs=True).summary.reads["not a proper pair"] == 8


def test_context_comes_from_the_reference(call):
    genome = {"chr1": "TTATTATTCAGTTATTATT"}
    read = Read("a", 0, "TTATTATTCGTTATTATT", cigar="9M1D9M", tags={"XG": "Z:CT"})
    assert call([read], genome).counts == {}
    assert call([read], genome, contexts="CHG").counts == {("chr1", 8): (1, 0)}


def test_equals_signs_in_seq_are_the_reference(call, bases):
    read = single(bases, "a", 100, 200)
    terse = "".join("=" if a == b else a for a, b in zip(read.bases, bases[100:200], strict=True))
    assert call([read.but(bases=terse)]).counts == call([read]).counts


def test_pooled_strands_add_counts_at_the_c(call, bases):
    cpg = bases.index("CG", 150)
    reads = [single(bases, f"t{n}", 100 + n, 200) for n in range(3)]
    reads += [single(bases, f"b{n}", 100, 200 + n, False, lambda _, n=n: n > 0) for n in range(3)]
    result = call(reads, pool_strands=True)
    assert (result.at(cpg), result.at(cpg + 1)) == ((5, 1), None)


def test_targets_limit_sites_and_give_a_rate(call, bases, tmp_path):
    bed = tmp_path / "panel.bed"
    bed.write_text("1\t120\t180\nchrOther\t0\t5\n")
    reads = [single(bases, f"r{start}", start, start + 100) for start in (20, 100, 179, 500)]
    result = call(reads, targets=bed)
    everywhere = call(reads).counts
    assert result.counts == {it: everywhere[it] for it in everywhere if 120 <= it[1] < 180}
    assert result.summary.on_target == 0.5
    assert result.summary.reads["off target"] == 2


def test_amplicon_counts_pass_65535(call):
    genome = {"chr1": "TTATTATTACGTTATTATTA"}
    read = Read("", 0, convert(genome["chr1"], 0, 20, True), tags={"XG": "Z:CT"})
    assert call([read.but(name=f"r{n}") for n in range(66_000)], genome).at(9) == (66_000, 0)


def test_heavy_loss_is_warned_of(call, bases):
    result = call([single(bases, f"r{n}", 100 + n, 200, mapq=3) for n in range(5)])
    assert result.counts == {}
    assert "100% of the reads, most of them as: low MAPQ" in result.summary.warnings[0]


def test_no_reads_give_empty_counts(call, bases):
    unplaced = Read("a", -1, "ACGT", 4, cigar="*", contig="*")
    result = call([unplaced])
    assert (result.counts, result.summary.reads) == ({}, {"counted": 0, "unmapped": 1})
    [warning] = call([]).summary.warnings
    assert warning.startswith("No call was counted.")


@pytest.mark.parametrize("change", ["one name", "two files"])
def test_mates_overlap_once_however_they_are_named_and_filed(
    tmp_path, bases, call, call_files, change
):
    reads = library(bases, 300, seed=3) + [
        it for n in range(40) for it in pair(bases, f"deep{n}", 500, 590)
    ]
    expected = call(reads, **PLAIN)
    parts = (
        [[it.but(name="read") for it in reads]]
        if change == "one name"
        else [reads[::2], reads[1::2]]
    )
    bams = [
        write_alignments(tmp_path / f"{n}.bam", {"chr1": bases}, it) for n, it in enumerate(parts)
    ]
    assert expected.summary.calls["mate overlap"] > 100
    assert call_files(tmp_path / "genome.fa", bams, **PLAIN).counts == expected.counts
