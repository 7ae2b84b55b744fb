import gzip
import resource
import subprocess
from functools import partial

import numpy as np
import pybigtools
import pysam
import pytest

from brimstone.core.errors import InputError, OptionError
from brimstone.counts.exporters import text_formats
from brimstone.counts.exporters.tracks import export_store
from brimstone.counts.exporters.writers import write_sites
from brimstone.counts.importers.readers import read_sites
from brimstone.counts.sites import SiteBlock
from brimstone.counts.strands import merge_strands
from tests.counts.foreign import Site, counts, cpgs, merged, plain, read, rows_of, save, table

WITH_COUNTS = [
    "a.cov",
    "a.cov.gz",
    "a.CX_report.txt.gz",
    "a.bed.gz",
    "a.methylKit",
    "a.dss",
    "a.parquet",
]
ALL = ["CG", "CHG", "CHH"]


@pytest.fixture
def blocks_of(tmp_path):
    return lambda sites: list(read_sites(save(tmp_path / "source", table("report", sites))))


@pytest.mark.parametrize("name", WITH_COUNTS)
def test_round_trip_of_all_contexts(name, sites, reference, blocks_of, tmp_path):
    some = sites[::2]
    file = write_sites(blocks_of(some), tmp_path / name, reference=reference, contexts=ALL)
    assert read(file, reference=reference) == plain(some)
    assert (file.read_bytes()[:2] == b"\x1f\x8b") == name.endswith(".gz")


@pytest.mark.parametrize("name", WITH_COUNTS)
def test_round_trip_of_deep_merged_sites_with_no_reference(name, blocks_of, tmp_path):
    depths = [(1, 2), (3333, 6666), (65_535, 70_001), (1, 999_999), (333_333_333, 666_666_666)]
    deep = [Site("1", 9 * at, "+", "CG", *it, "CGA") for at, it in enumerate(depths)]
    file = write_sites(merge_strands(blocks_of(deep)), tmp_path / name)
    assert counts(read(file)) == counts(deep)


def test_a_report_lists_uncovered_cytosines(sites, reference, blocks_of, tmp_path, monkeypatch):
    monkeypatch.setattr(text_formats, "_WINDOW_BASES", 500)
    covered = [site for site in sites[::3] if site.chrom == "chr2"]
    full = [site if site in covered else site._replace(m=0, u=0) for site in sites]
    for name, rows in (("a.CX_report.txt", full), ("a.CpG_report.txt", cpgs(full))):
        file = write_sites(blocks_of(covered), tmp_path / name, reference=reference)
        assert file.read_text() == table("report", rows)


def test_coverage_is_of_cpgs_by_strand(sites, blocks_of, tmp_path):
    file = write_sites(blocks_of(sites), tmp_path / "a.cov.gz")
    rows = [line.split("\t") for line in gzip.decompress(file.read_bytes()).decode().splitlines()]
    for row, site in zip(rows, cpgs(sites), strict=True):
        assert row[:3] == [site.chrom, str(site.at + 1), str(site.at + 1)]
        assert float(row[3]) == pytest.approx(100 * site.level, abs=1e-3)


@pytest.mark.parametrize(("name", "column"), [("a.bed.gz", 10), ("a.bedGraph.gz", 3)])
@pytest.mark.parametrize(("at", "index"), [(100, "tbi"), (600_000_000, "csi")])
def test_tabix_finds_a_site(name, column, at, index, blocks_of, tmp_path):
    stale = save(tmp_path / f"{name}.tbi", "of the file that is replaced")
    rows = [Site("chr1", it, "+", "CG", 1, 3, "CGA") for it in (5, at, at + 5)]
    file = write_sites(blocks_of(rows), tmp_path / name)
    with pysam.TabixFile(str(file), index=f"{file}.{index}") as indexed:
        (row,) = indexed.fetch("chr1", at, at + 1)
    assert float(row.split("\t")[column]) == 25
    assert stale.exists() == (index == "tbi")


def test_bigwig_has_each_cytosine(sites, reference, blocks_of, tmp_path):
    file = write_sites(blocks_of(sites), tmp_path / "a.bw", reference=reference)
    track = pybigtools.open(str(file))
    assert track.chroms() == {"chr2": 3006, "chr10": 3006}
    expected = [(s.at, s.at + 1, 100 * s.level) for s in cpgs(sites) if s.chrom == "chr2"]
    np.testing.assert_allclose(list(track.records("chr2")), expected, rtol=1e-6)


def test_tracks_pool_strands_and_need_no_reference(sites, blocks_of, tmp_path, small_pieces):
    store = write_sites(blocks_of(sites), tmp_path / "a.parquet")
    export_store(store, "CG", *(tmp_path / it for it in ("a.cov.gz", "level.bw", "depth.bw")))
    assert counts(read(tmp_path / "a.cov.gz")) == counts(cpgs(sites))
    truth = [site for site in merged(sites) if site.chrom == "chr10"]
    for name, values in (
        ("level", [100 * s.level for s in truth]),
        ("depth", [s.n for s in truth]),
    ):
        start, _, value = zip(
            *pybigtools.open(str(tmp_path / f"{name}.bw")).records("chr10"), strict=True
        )
        assert list(start) == [site.at for site in truth]
        assert value == pytest.approx(values)


@pytest.mark.parametrize("name", WITH_COUNTS)
def test_a_sample_with_no_sites_is_written(name, reference, tmp_path):
    assert write_sites([], tmp_path / name, reference=reference).exists()


def test_the_track_of_a_sample_with_no_sites_opens(reference, tmp_path):
    track = pybigtools.open(str(write_sites([], tmp_path / "a.bw", reference=reference)))
    assert track.info()["summary"]["basesCovered"] == 0


@pytest.mark.parametrize("name", [*WITH_COUNTS, "a.bw"])
def test_a_failure_leaves_the_old_file_alone(name, sites, blocks_of, tmp_path):
    def failing():
        yield from blocks_of(sites)
        raise InputError("a.bam", "cut short", "Copy it again.")

    (folder := tmp_path / "out").mkdir()
    old = save(folder / name, "old")
    with pytest.raises(InputError, match="cut short"):
        write_sites(failing(), old)
    assert (list(folder.iterdir()), old.read_text()) == ([old], "old")


@pytest.mark.parametrize("name", ["a.methylKit", "a.CpG_report.txt"])
def test_strands_are_not_made_up(name, sites, tmp_path):
    blocks = read_sites(save(tmp_path / "a.cov", table("cov", cpgs(sites))))
    with pytest.raises(OptionError, match=r"strand.*--reference"):
        write_sites(blocks, tmp_path / name)


def test_the_score_of_bedmethyl_is_its_coverage(blocks_of, tmp_path):
    deep = [Site("1", 4, "+", "CG", 1500, 1500, "CGA")]
    assert write_sites(blocks_of(deep), tmp_path / "a.bed").read_text().split()[4] == "3000"


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(OptionError, match="--format"):
        write_sites([], tmp_path / "a.txt")


@pytest.mark.parametrize("size", [1, 2, 7])
def test_pooling_does_not_depend_on_blocks(size, sites, blocks_of):
    def cut(block: SiteBlock):
        return (block.take(slice(at, at + size)) for at in range(0, block.position.size, size))

    pieces = [piece for block in blocks_of(cpgs(sites)) for piece in cut(block)]
    assert rows_of(merge_strands(pieces)) == merged(sites)


LOAD_IN_R = """
suppressMessages(library(DSS))
tell <- function(bs) cat(length(bs), sum(start(bs)), sum(getCoverage(bs, type="M")),
                         sum(getCoverage(bs)), "\\n")
tell(read.bismark("a.cov.gz", BPPARAM=BiocParallel::SerialParam(), strandCollapse=FALSE))
tell(read.bismark("a.CpG_report.txt", BPPARAM=BiocParallel::SerialParam(), strandCollapse=TRUE))
tell(makeBSseqData(list(read.table("a.dss", header=TRUE)), "a"))
"""


def test_bsseq_and_dss_load_our_files(sites, reference, blocks_of, tmp_path, program):
    for name in ("a.cov.gz", "a.CpG_report.txt", "a.dss"):
        write_sites(blocks_of(sites), tmp_path / name, reference=reference)
    command = [program("Rscript"), "-e", LOAD_IN_R]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    if "no package called" in result.stderr and "DSS" in result.stderr:
        pytest.skip("R lacks DSS")
    expected = [
        [len(rows), sum(s.at + 1 for s in rows), sum(s.m for s in rows), sum(s.n for s in rows)]
        for rows in (cpgs(sites), merged(sites), cpgs(sites))
    ]
    found = [list(map(int, line.split())) for line in result.stdout.splitlines()]
    assert found == expected, result.stderr


@pytest.mark.parametrize("bytes_short", [1, 1000])
def test_a_bigwig_that_the_disk_cuts_short_is_not_kept(tmp_path, brimstone, bytes_short):
    (table := tmp_path / "a.cov").write_text(
        "".join(
            f"chr1\t{at}\t{at}\t{at % 11}0\t{at % 11}\t{10 - at % 11}\n" for at in range(1, 9000, 9)
        )
    )
    brimstone("convert", table, "-o", whole := tmp_path / "whole.bw")
    limit = [whole.stat().st_size - bytes_short] * 2
    little_room = partial(resource.setrlimit, resource.RLIMIT_FSIZE, limit)
    cut = tmp_path / "cut.bw"
    failure = brimstone("convert", table, "-o", cut, fails=True, preexec_fn=little_room)
    assert "disk space" in failure.stderr
    assert not cut.exists()
