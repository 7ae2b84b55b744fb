"""A study's libraries are judged together."""

import gzip
import json
from pathlib import Path

import pytest

import brimstone
from brimstone.call.summary import CallSummary
from brimstone.library.profile import FOLLOWS
from tests.workflow.runs import steps_in


@pytest.fixture
def run_on(tmp_path, monkeypatch, capsys):
    """Runs some of: two deep samples of amplicons, one with three reads, and a whole genome."""
    monkeypatch.chdir(tmp_path)
    brimstone.simulate_genome("g.fa", 40_000, contigs=1)
    Path("t.bed").write_text(
        "".join(f"chr1\t{at}\t{at + 200}\n" for at in range(900, 39_000, 2000))
    )
    options = {"reference": "g.fa", "single": True, "samples": (1, 1), "dmrs": 0}
    panel = {"library": "amplicon", "strands": "originals", "targets": "t.bed", "depth": 40}
    brimstone.simulate_study("panel", **options, **panel)
    brimstone.simulate_study("genome", **options, depth=5)
    reads = gzip.decompress(Path("panel/case1_1.fq.gz").read_bytes()).splitlines(keepends=True)
    Path("few.fq").write_bytes(b"".join(reads[:12]))
    files = {"a": "panel/control1_1.fq.gz", "b": "panel/case1_1.fq.gz", "few": "few.fq"}
    files["genome"] = "genome/case1_1.fq.gz"

    def run(**groups):
        rows = [f"{name},{group},{files[name]}\n" for name, group in groups.items()]
        Path("s.csv").write_text("".join(["sample,group,fastq_1\n", *rows]))
        capsys.readouterr()
        brimstone.run_study("s.csv", reference="g.fa", output="r", threads=1)
        called = [it[5:] for it in steps_in(capsys.readouterr().err) if it.startswith("call ")]
        return {name: CallSummary.read(f"r/counts/{name}.json") for name in called}

    return run


def test_a_doubtful_sample_follows_and_only_it_is_counted_again(run_on):
    assert run_on(few="", genome="")["few"].protocol == "shotgun"
    called = run_on(few="", genome="", a="")
    assert {name: it.protocol for name, it in called.items()} == {
        "few": "amplicon",
        "a": "amplicon",
    }
    assert FOLLOWS in called["few"].profile["fragmentation"]["evidence"]
    assert list(run_on(few="", genome="", a="", b="")) == ["b"]


def test_libraries_that_differ_between_the_groups_are_named_first(run_on):
    run_on(a="control", genome="case")
    first = json.loads(Path("r/summary.json").read_text())["findings"][0]
    assert "in control, amplicons; in case, whole genome" in first["headline"] + first["detail"]
