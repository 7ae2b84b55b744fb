"""A small seeded study, compared with a stored result that moves only on purpose.

After a change that is meant to move it, run this with BRIMSTONE_RENEW_BASELINE=1, read the diff of
the stored files, and say why in the commit.
"""

import csv
import gzip
import hashlib
import os
from pathlib import Path

import pysam
import pytest

SAMPLES = ("control1", "control2", "case1", "case2")
FIELDS = ("reference_id", "reference_start", "flag", "mapping_quality", "cigarstring")


@pytest.fixture(scope="module")
def results(brimstone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("baseline")
    for command in (
        "simulate genome -o genome.fa --length 300k --repeats --seed 16",
        "simulate study --reference genome.fa -o study --dmrs 12 --depth 8 --samples 2 2 "
        "--read-length 60 --end-repair 8 --duplicates 0.1 --seed 16",
        "run study/samples.csv --reference genome.fa -o results",
    ):
        brimstone(*command.split(), cwd=folder)
    return folder / "results"


def digest(values):
    return hashlib.sha256(repr(list(values)).encode()).hexdigest()[:12]


def alignments(results):
    yield "sample", "records", "mapped", "mapq_sum", *FIELDS
    for sample in SAMPLES:
        with pysam.AlignmentFile(results / "alignments" / f"{sample}.bam") as bam:
            reads = sorted(bam, key=lambda read: (read.query_name, read.is_read2))
        mapped = sum(read.is_mapped for read in reads)
        mapq_sum = sum(read.mapping_quality for read in reads)
        digests = (digest(getattr(read, field) for read in reads) for field in FIELDS)
        yield sample, len(reads), mapped, mapq_sum, *digests


def counts(results):
    yield "sample", "sites", "methylated", "unmethylated", "rows"
    for sample in SAMPLES:
        with gzip.open(results / "counts" / f"{sample}.cov.gz", "rt") as file:
            rows = [line.split() for line in file]
        sums = (sum(int(row[column]) for row in rows) for column in (4, 5))
        yield sample, len(rows), *sums, digest(rows)


def dmrs(results):
    yield "chrom", "start", "end", "difference", "qvalue"
    with (results / "dmrs.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            # Processors differ in the last digits of exp and log.
            figures = (f"{float(row[name]):.2g}" for name in ("difference", "qvalue"))
            yield row["chrom"], row["start"], row["end"], *figures


@pytest.mark.parametrize("describe", [alignments, counts, dmrs])
def test_results_are_as_stored(results, describe):
    stored = Path(__file__).with_name(f"{describe.__name__}.tsv")
    now = "".join("\t".join(map(str, row)) + "\n" for row in describe(results))
    if os.environ.get("BRIMSTONE_RENEW_BASELINE"):
        stored.write_text(now)
    assert now == stored.read_text()
