"""Records made from random mappings, read back by htslib and checked against the definitions."""

import random
import re
import struct

import numpy as np
import pysam
import pytest

from brimstone.align.genomes import GenomeBases, Genomes
from brimstone.align.mappings import Mappings
from brimstone.align.records.calls import add_calls
from brimstone.align.records.encode import encode_records
from brimstone.align.records.fields import record_fields
from brimstone.align.records.header import bam_header
from brimstone.formats.bam.records import record_bytes
from brimstone.formats.bam.stream import Header
from brimstone.formats.bam.write import compress_records, write_bam
from brimstone.genome.bases import encode
from brimstone.library.kinds import Library, libraries_in_header
from tests.align.helpers import batch_of, records, reverse_complement

READS = 600


def random_cigar(rng):
    operations = [(4, rng.choice([0, 3])), (0, rng.choice([1, 30, 250]))]
    for _ in range(rng.choice([0, 0, 1, 3])):
        operations += [(rng.choice([1, 2]), rng.choice([1, 12])), (0, rng.randint(1, 40))]
    return [it for it in [*operations, (4, rng.choice([0, 120]))] if it[1]]


def random_read(rng, contig, position, cigar):
    bases = ""
    for code, length in cigar:
        if code != 2:
            bases += contig[position : position + length] if code == 0 else "C" * length
        position += length * (code in (0, 2))
    rate = rng.choice([0, 0.3])
    return "".join(rng.choice("ACGTN") if rng.random() < rate else base for base in bases)


@pytest.fixture(scope="module", params=["sam", "bismark"])
def written(tmp_path_factory, request):
    rng, folder = random.Random(1), tmp_path_factory.mktemp("records")
    contigs = ["".join(rng.choices("ACGTN", [30] * 4 + [it], k=40_000)) for it in (0, 3, 1)]
    (folder / "genome.fa").write_text(f">a\n{contigs[0]}\n>b\n{contigs[1]}\n")
    (folder / "controls.fa").write_text(f">lambda\n{contigs[2]}\n")
    genomes = Genomes.load(folder / "genome.fa", [folder / "controls.fa"])
    mappings, reads = Mappings.unmapped(READS), []
    for read in range(READS):
        cigar, contig = random_cigar(rng), rng.randrange(3)
        last = 40_000 - sum(length for code, length in cigar if code in (0, 2))
        position, reverse = rng.choice([0, last, 16_300, rng.randrange(last)]), rng.random() < 0.5
        bases = random_read(rng, contigs[contig], position, cigar)
        marks = "".join(rng.choices("#5I", k=len(bases)))
        reads.append((reverse_complement(bases) if reverse else bases, marks))
        if rng.random() < 0.85:
            row = (
                contig,
                position,
                reverse,
                rng.random() < 0.5,
                True,
                read,
                10 ** -rng.uniform(0, 9),
                rng.random() < 0.1,
            )
            for column, value in zip(mappings, (*row, len(cigar)), strict=False):
                column[read] = value
            mappings.cigar[read, : len(cigar)] = [length << 4 | code for code, length in cigar]
    batch = batch_of(reads[::2], reads[1::2])
    fields = record_fields(batch, mappings, as_directional=request.param == "bismark")
    header = bam_header(genomes, "liver", [(Library("pbat", "rrbs"), "ILLUMINA")], "brimstone")
    made = encode_records(batch, mappings, fields, "liver.1", True)
    made = add_calls(made, genomes.bases, header)
    write_bam(folder / "out.bam", header, [compress_records(made)])
    return folder / "out.bam", contigs, reads, mappings, bytes(record_bytes(made))


def slow_calls(record, contig):
    calls, bottom = ["."] * record.query_length, record.get_tag("XG") == "GA"
    for index, position in record.get_aligned_pairs(matches_only=True):
        around, base = f"NN{contig}NN"[position : position + 5], record.query_sequence[index]
        if bottom:
            around, base = reverse_complement(around), reverse_complement(base)
        if around[2] == "C" and base in "CT":
            patterns = {"z": "G.", "x": "[ACT]G", "h": "[ACT][ACT]", "u": ".."}
            call = next(it for it, pattern in patterns.items() if re.match(pattern, around[3:]))
            calls[index] = call.upper() if base == "C" else call
    return "".join(calls)


def slow_differences(record, contig):
    text, run, edits, index, position = "", 0, 0, 0, record.reference_start
    for code, length in record.cigartuples:
        stretch = contig[position : position + length]
        if code == 0:
            for ours, theirs in zip(record.query_sequence[index:], stretch, strict=False):
                if ours == theirs != "N":
                    run += 1
                else:
                    text, run, edits = f"{text}{run}{theirs}", 0, edits + 1
        if code == 2:
            text, run = f"{text}{run}^{stretch}", 0
        edits += length * (code in (1, 2))
        index, position = index + length * (code != 2), position + length * (code in (0, 2))
    return f"{text}{run}", edits


def test_the_aligned_bases_come_back_as_sequenced_and_in_order(written):
    bam, _, reads, mappings, _ = written
    for read, (record, (bases, marks)) in enumerate(zip(records(bam), reads, strict=True)):
        mate = record.get_tag("YM") if record.has_tag("YM") else "12"[record.is_read2]
        assert (record.query_name, mate) == (f"r{read // 2}", "12"[read % 2])
        if mappings.reverse[read]:
            bases, marks = reverse_complement(bases), marks[::-1]
        left, right = record.get_tag("XC") if record.has_tag("XC") else (0, 0)
        assert record.query_sequence == bases[left : len(bases) - right]
        assert [it + 33 for it in record.query_qualities] == list(
            marks[left : len(marks) - right].encode()
        )
        assert re.fullmatch(r"(\d+[MID])*", record.cigarstring or "")
        assert record.get_tag("RG") == "liver.1"


def test_the_flags_give_the_true_direction_or_the_converted_strand(written, request):
    bam, _, _, mappings, _ = written
    for read, record in enumerate(records(bam)):
        if request.node.callspec.params["written"] == "sam":
            assert (record.is_reverse, record.is_read2) == (mappings.reverse[read], read % 2)
        elif record.is_mapped:  # the rule of IGV and of wgbstools
            assert (record.is_reverse != record.is_read2) == mappings.bottom[read]


def test_an_unmapped_mate_has_the_tags_that_methylkit_insists_on(written):
    orphans = [it for it in records(written[0]) if it.is_unmapped and it.mate_is_mapped]
    assert len(orphans) > 20
    for record in orphans:
        assert record.get_tag("XM") == "." * record.query_length
        assert {record.get_tag("XR"), record.get_tag("XG")} <= {"CT", "GA"}


def test_tags_agree_with_their_definitions(written):
    bam, contigs, _, mappings, _ = written
    for read, record in enumerate(records(bam)):
        assert record.is_mapped == (mappings.contig[read] >= 0)
        if record.is_mapped:
            contig = contigs[record.reference_id]
            assert record.get_tag("XM") == slow_calls(record, contig)
            assert (record.get_tag("MD"), record.get_tag("NM")) == slow_differences(record, contig)
            assert record.get_tag("XG") == ("GA" if mappings.bottom[read] else "CT")
            assert (record.get_tag("XR") != record.get_tag("XG")) == mappings.reverse[read]
            assert record.get_tag("AS") == read
            assert record.get_tag("XP") == pytest.approx(max(mappings.mismap[read], 1e-6))
            mapq = min(round(-10 * np.log10(record.get_tag("XP"))), 60)
            assert record.mapping_quality == (0 if mappings.tied[read] else mapq)


def test_mates_describe_each_other(written):
    everything = records(written[0])
    for read, record in enumerate(everything):
        mate = everything[read ^ 1]
        assert record.next_reference_id == mate.reference_id
        assert record.next_reference_start == mate.reference_start
        assert (record.mate_is_mapped, record.mate_is_reverse) == (mate.is_mapped, mate.is_reverse)
        assert record.is_proper_pair == (record.is_mapped and mate.is_mapped)
        assert record.template_length == -mate.template_length
        if mate.is_mapped:
            assert record.get_tag("MC") == mate.cigarstring
            assert record.get_tag("MQ") == mate.mapping_quality
        if record.is_proper_pair and record.reference_id == mate.reference_id:
            start = min(record.reference_start, mate.reference_start)
            extent = max(record.reference_end, mate.reference_end) - start
            assert abs(record.template_length) == extent
            assert record.template_length < 0 or record.reference_start == start


def test_bins_are_those_that_htslib_computes(written):
    bam, *_, body = written
    at = 0
    for record in records(bam):
        size, stored = struct.unpack_from("<i10xH", body, at)
        assert stored == pysam.AlignedSegment.fromstring(record.to_string(), record.header).bin
        at += 4 + size


def test_the_header_lists_controls_last_and_records_the_library(written):
    with pysam.AlignmentFile(str(written[0])) as bam:
        assert bam.references == ("a", "b", "lambda")
        assert bam.header.to_dict()["RG"][0]["PL"] == "ILLUMINA"
        assert libraries_in_header(bam.header.to_dict()) == [Library("pbat", "rrbs")]


def test_a_read_far_along_a_contig_past_4_gb_gets_its_own_calls(tmp_path):
    start, position = 2**32 + 64, 600_000_000
    with (tmp_path / "bases").open("wb") as sparse:
        sparse.seek(start + position)
        sparse.write(encode("ACGTC" + "A" * 64).tobytes())
    genome = np.asarray(np.memmap(tmp_path / "bases", np.uint8, "r"))
    batch, mappings = batch_of(["ACGTTA"]), Mappings.unmapped(1)
    mappings.contig[0], mappings.position[0] = 0, position
    mappings.cigar[0, 0], mappings.cigar_length[0] = 6 << 4, 1
    genomes = GenomeBases(genome, genome, 1, np.array([start]))
    fields = record_fields(batch, mappings)
    made = encode_records(batch, mappings, fields, "s.1", False)
    record = bytes(record_bytes(add_calls(made, genomes, Header(tmp_path, (), (), ()))))
    assert struct.unpack_from("<8xi", record) == (position,)
    assert b"XMZ.Z..h.\0MDZ4C1\0" in record
