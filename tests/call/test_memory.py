from dataclasses import replace

from brimstone.call.input.sources import open_sample
from brimstone.call.memory import threads_that_count
from brimstone.call.settings import CallSettings
from brimstone.genome.reference import load_reference
from tests.call.made_up import library, single, write_alignments, write_fasta


def test_fewer_threads_count_with_less_memory_longer_reads_or_more_contexts(tmp_path, bases):
    genome = {"chr1": bases}
    reference = load_reference(write_fasta(tmp_path / "genome.fa", genome))

    def threads(length, **options):
        bam = write_alignments(tmp_path / "a.bam", genome, [single(bases, "a", 0, length)])
        settings = replace(CallSettings(memory=8 << 30), **options)
        return threads_that_count(open_sample([bam], reference, settings, 1, tmp_path))

    assert threads(150) > threads(600) > threads(600, contexts="all") > threads(150, memory=0) == 1
    assert threads(150, contexts="all") > threads(150, contexts="all", evidence="e.tsv")


def test_a_limit_under_the_floor_warns_and_changes_no_count(call, bases, capsys):
    reads = library(bases[:3000], 100)
    enough = call(reads, memory=500 << 20)
    assert "--memory" not in capsys.readouterr().err
    assert call(reads, memory=100 << 20).counts == enough.counts
    assert "may need 500M even on one thread" in capsys.readouterr().err
