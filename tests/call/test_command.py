import gzip
import json

import pytest

from brimstone.call.pipeline import call_methylation
from brimstone.core.errors import BrimstoneError
from tests.call.made_up import library, write_alignments, write_fasta


@pytest.fixture(scope="module")
def folder(tmp_path_factory, bases):
    folder, genome = tmp_path_factory.mktemp("command"), {"chr1": bases[:2000]}
    write_fasta(folder / "genome.fa", genome)
    for name in ("reads.bam", "reads.sam"):
        write_alignments(folder / name, genome, library(genome["chr1"], 200), ordered=False)
    return folder


def test_the_command_reads_a_pipe_and_records_its_settings(brimstone, folder):
    options = ["--mask-r2", 3, 0, "--no-filters", "--min-mapq", 5]
    sam = (folder / "reads.sam").read_text()
    result = brimstone("call", "genome.fa", "-", "-o", "a.cov.gz", *options, cwd=folder, input=sam)
    assert "Masked bases 1-3 from the read 2 start." in result.stderr
    settings = json.loads((folder / "a.summary.json").read_text())["settings"]
    assert (settings["mask_r2"], settings["min_mapq"], settings["duplicates"]) == (
        [3, 0],
        5,
        "keep",
    )
    same = {"mask_r2": (3, 0), "no_filters": True, "min_mapq": 5}
    output = call_methylation(
        folder / "genome.fa", folder / "reads.bam", output=folder / "b.cov", **same
    )
    assert gzip.decompress((folder / "a.cov.gz").read_bytes()) == output.read_bytes()


def test_a_cx_report_has_every_context(folder):
    output = folder / "a.CX_report.txt"
    call_methylation(folder / "genome.fa", folder / "reads.bam", output=output)
    rows = [line.split("\t") for line in output.read_text().splitlines()]
    assert {row[5] for row in rows if int(row[4])} == {"CG", "CHG", "CHH"}


def test_a_truncated_sam_is_refused_and_leaves_nothing(folder, tmp_path):
    (sam := tmp_path / "cut.sam").write_bytes((folder / "reads.sam").read_bytes()[:-50])
    with pytest.raises(BrimstoneError, match=r"cut\.sam: it can't be read"):
        call_methylation(folder / "genome.fa", sam, output=tmp_path / "a.cov")
    assert list(tmp_path.iterdir()) == [sam]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "a.txt"}, "doesn't say which format"),
        ({"output": "reads.bam", "format": "cov"}, "also an input"),
        ({"evidence": "a.cov"}, "same path"),
        ({"alignments": ["reads.bam", "./reads.bam"]}, "named twice"),
        ({"alignments": "absent.bam"}, "no such file"),
        ({"mask_r1": (-1, 0)}, "--mask-r1 takes two numbers"),
        ({"contexts": ["CpA"]}, "--context must be"),
        ({"min_mapq": 300}, "--min-mapq must be from 0 to 255"),
    ],
)
def test_mistakes_are_refused_at_once(folder, monkeypatch, options, message):
    monkeypatch.chdir(folder)
    with pytest.raises(BrimstoneError, match=message):
        call_methylation("genome.fa", **{"alignments": "reads.bam", "output": "a.cov"} | options)
