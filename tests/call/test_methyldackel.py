import subprocess

import pysam

from brimstone.align.pipeline import align_reads
from brimstone.simulate.genome import simulate_genome
from brimstone.simulate.reads import simulate_reads


def test_methyldackel_agrees_on_our_own_alignments(tmp_path, program, call_files):
    methyldackel = program("MethylDackel")
    fasta = simulate_genome(tmp_path / "genome.fa", 60_000)
    pysam.faidx(str(fasta))
    made = simulate_reads(
        fasta, tmp_path / "reads", depth=15, library="non-directional", insert=160
    )
    unsorted = align_reads(fasta, *made.fastqs, output=tmp_path / "reads.bam", threads=1)
    pysam.sort("--write-index", "-o", str(bam := tmp_path / "sorted.bam"), str(unsorted))
    command = [methyldackel, "extract", "-p", "1", "-o", tmp_path / "peer", fasta, bam]
    subprocess.run(command, check=True, capture_output=True)
    lines = (tmp_path / "peer_CpG.bedGraph").read_text().splitlines()[1:]
    theirs = {(it[0], int(it[1])): (int(it[4]), int(it[5])) for it in map(str.split, lines)}
    same = {"min_mapq": 10, "min_base_quality": 1, "overlap": "best", "proper_pairs": True}
    assert len(theirs) > 1000
    assert call_files(fasta, bam, no_filters=True, **same).counts == theirs
