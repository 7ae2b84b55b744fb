from collections import Counter

import numpy as np
import pysam
import pytest

from brimstone.core.errors import OptionError
from brimstone.simulate.genome import simulate_genome


def contigs(fasta):
    return {contig.name: contig.sequence for contig in pysam.FastxFile(str(fasta))}


def repeated_share(bases, k=24):
    words = [bases[at : at + k] for at in range(len(bases) - k)]
    counts = Counter(words)
    return np.mean([counts[word] > 1 for word in words if "N" not in word])


def test_a_genome_has_its_length_and_few_cpgs_outside_islands(tmp_path):
    fasta = simulate_genome(tmp_path / "genome.fa.gz", 2_500_001, contigs=3)
    genome = contigs(fasta)
    assert list(genome) == ["chr1", "chr2", "chr3"]
    bases = "".join(genome.values())
    assert len(bases) == 2_500_001
    cpgs = np.array([bases.count("CG", at, at + 500) for at in range(0, len(bases), 500)])
    assert cpgs.mean() == pytest.approx(5, abs=1)
    assert 0.003 < np.mean(cpgs > 30) < 0.03
    assert repeated_share(bases[:200_000]) == 0


def test_repeats_and_gaps_in_a_fasta_that_samtools_can_index(tmp_path):
    fasta = simulate_genome(tmp_path / "genome.fa", 1_500_000, contigs=1, repeats=True)
    bases = pysam.FastaFile(str(fasta)).fetch("chr1")
    assert len(bases) == 1_500_000
    assert bases.count("N") / len(bases) == pytest.approx(0.03, abs=0.001)
    assert repeated_share(bases[:300_000]) > 0.03
    assert repeated_share(bases[575_000:610_000]) > 0.6


def test_the_seed_decides(tmp_path):
    made = [simulate_genome(tmp_path / f"{n}.fa", 5000, repeats=True, seed=n % 2) for n in range(3)]
    assert made[0].read_bytes() == made[2].read_bytes() != made[1].read_bytes()


def test_too_many_contigs_are_refused(tmp_path):
    with pytest.raises(OptionError, match="too few"):
        simulate_genome(tmp_path / "genome.fa", 1000, contigs=50)
