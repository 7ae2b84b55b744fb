"""MethylDackel and Bismark's extractor, run on our BAM as docs/alignment.md says."""

import subprocess
from collections import Counter

import pysam
import pytest

from brimstone.align.pipeline import align_reads
from brimstone.simulate.genome import simulate_genome
from brimstone.simulate.reads import simulate_reads
from tests.align.helpers import records


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    fasta = tmp_path_factory.mktemp("callers") / "genome.fa"
    simulate_genome(fasta, 50_000)
    return fasta


def align(genome, folder, single):
    """All four strands, with gaps, clips at both ends, and reads whose mates are unmapped."""
    options = {"strands": "all", "indels": 0.003, "insert": 130, "shortest_read": 25}
    reads = simulate_reads(genome, folder, fragments=400, single=single, **options).fastqs
    return align_reads(genome, *reads, output=folder / "s.bam", clip_r1=3, min_length=30)


def cpg_calls(reads):
    """The read's name, contig, position and XM letter of each call."""
    return Counter(
        (read.query_name, read.reference_name, position, letter)
        for read in reads
        for base, position in read.get_aligned_pairs(matches_only=True)
        if (letter := read.get_tag("XM")[base]) in "zZ"
    )


def run(*command, folder):
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize("single", [True, False])
def test_bismarks_extractor_finds_our_calls(program, genome, tmp_path, single):
    extractor, samtools = program("bismark_methylation_extractor"), program("samtools")
    bam, layout = align(genome, tmp_path, single), ["-s"]
    if not single:
        assert any(read.mate_is_unmapped for read in records(bam))
        run(samtools, "view", "-f", "2", "-o", "pairs.bam", bam, folder=tmp_path)
        bam, layout = tmp_path / "pairs.bam", ["-p", "--include_overlap"]
    run(extractor, *layout, "--comprehensive", bam.name, folder=tmp_path)
    lines = (tmp_path / f"CpG_context_{bam.stem}.txt").read_text().splitlines()[1:]
    found = Counter(
        (name, contig, int(position) - 1, letter)
        for name, _, contig, position, letter in map(str.split, lines)
    )
    assert found.total() > 200
    assert found == cpg_calls(records(bam))


@pytest.mark.parametrize("single", [True, False])
def test_methyldackel_finds_our_calls(program, genome, tmp_path, single):
    dackel, bam = program("MethylDackel"), align(genome, tmp_path, single)
    pysam.sort("--write-index", "-o", str(tmp_path / "sorted.bam"), str(bam))
    run(dackel, "extract", "-p", "1", genome, "sorted.bam", folder=tmp_path)
    found = Counter()
    for line in (tmp_path / "sorted_CpG.bedGraph").read_text().splitlines()[1:]:
        contig, start, _, _, *counts = line.split()
        for letter, count in zip("Zz", counts, strict=True):
            found[contig, int(start), letter] = int(count)
    used = (it for it in records(bam) if it.mapping_quality >= 10 and (single or it.is_proper_pair))
    # Overlapping mates count once. Where they disagree, MethylDackel keeps at most one.
    ours = Counter(call[1:] for call in cpg_calls(used))
    assert found.total() > 200
    assert not found - ours
    assert (ours - found).total() <= (0 if single else 0.02 * ours.total())
