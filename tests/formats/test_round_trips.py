"""Every table that we write reads back the same."""

import polars as pl
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from brimstone.core.workers import Workers
from brimstone.counts.exporters.matrix import write_matrix
from brimstone.counts.exporters.writers import write_sites
from brimstone.counts.importers.readers import read_sites
from brimstone.counts.opening import open_cohort
from brimstone.counts.region_levels import region_levels
from brimstone.dmr.bed import write_bed
from brimstone.formats.regions import read_regions
from brimstone.formats.tables import write_table
from tests.counts.foreign import Site, counts, read, save, table

seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
CONTIGS = st.sampled_from(
    ["1", "01", "chrX", "NA", "1e5", "gi|9|ref|NC_1.1|", "HLA-A*01:01", "start"]
)
WORDS = ["2.5uM", "25uM", "-dox", "+dox", "=1", "width", "meth.diff", "007", "a b", 'a"b', "a,b;c"]
NAMES = st.sampled_from(WORDS) | st.text("aé1._-+@µ'", min_size=2, max_size=5).filter(
    lambda it: it[0] != "'"
)
SHARES = st.none() | st.floats(-1, 1, allow_subnormal=False).filter(lambda it: abs(it) > 1e-290)


@st.composite
def dmr_tables(draw):
    rows = draw(st.integers(0, 5))

    def column(values, kind):
        return pl.Series(draw(st.lists(values, min_size=rows, max_size=rows)), dtype=kind)

    start = column(st.integers(0, 2**31 - 1000), pl.Int64)
    groups = draw(st.lists(NAMES, min_size=2, max_size=3, unique=True))
    return pl.DataFrame(
        {
            "chrom": column(CONTIGS, pl.String),
            "start": start,
            "end": start + column(st.sampled_from([0, 1, 2, 900]), pl.Int64),
            "sites": column(st.integers(0, 99), pl.Int64),
            "difference": column(SHARES, pl.Float64),
            "qvalue": column(SHARES, pl.Float64).abs(),
            **{f"level_{group}": column(SHARES, pl.Float64) for group in groups},
            "gene": column(st.none() | NAMES, pl.String),
            "comparison": column(NAMES, pl.String),
        }
    )


@settings(seeded, max_examples=80)
@given(dmrs=dmr_tables(), name=st.sampled_from(["dmrs.tsv", "dmrs.tsv.gz"]))
def test_dmrs(dmrs, name, tmp_path):
    write_table(dmrs, tmp_path / name)
    found = read_regions(tmp_path / name)
    assert found.columns == dmrs.columns
    for row, expected in zip(found.rows(), dmrs.rows(), strict=True):
        assert row == pytest.approx(expected, abs=1e-6)


@settings(seeded, max_examples=20)
@given(dmrs=dmr_tables())
def test_dmrs_as_bed(dmrs, tmp_path):
    dmrs = dmrs.filter(pl.col("end") > pl.col("start")).fill_null(0.01).with_columns(qvalue=0.01)
    if dmrs.height:
        write_bed(dmrs.drop("comparison"), tmp_path / "dmrs.bed")
        place = ["chrom", "start", "end"]
        assert sorted(read_regions(tmp_path / "dmrs.bed")[place].rows()) == sorted(
            dmrs[place].rows()
        )


READS = st.integers(0, 3) | st.integers(0, 400_000_000)
CPGS = st.dictionaries(
    st.tuples(CONTIGS, st.integers(0, 40) | st.integers(0, 2**29)),
    st.tuples(st.sampled_from("+-"), READS, READS).filter(lambda it: it[1] + it[2]),
    min_size=1,
    max_size=8,
)


def sites_of(cpgs):
    return [
        Site(chrom, 2 * nth + (strand == "-"), strand, "CG", m, u, "CGA")
        for (chrom, nth), (strand, m, u) in sorted(cpgs.items())
    ]


@pytest.mark.parametrize(
    "name", ["a.cov.gz", "a.CpG_report.txt", "a.bed", "a.methylKit", "a.dss", "a.parquet"]
)
@settings(seeded, max_examples=25)
@given(cpgs=CPGS)
def test_counts(name, cpgs, tmp_path):
    sites = sites_of(cpgs)
    written = write_sites(
        read_sites(save(tmp_path / "source", table("report", sites))), tmp_path / name
    )
    assert counts(read(written)) == counts(sites)


# Samples must share a contig.
STUDIES = st.dictionaries(
    NAMES, CPGS.map(lambda it: {("chrX", 50): ("+", 1, 2)} | it), min_size=1, max_size=3
)


def cohort_of(study, folder):
    files = {
        name: [save(folder / f"sample{number}", table("report", sites_of(cpgs)))]
        for number, (name, cpgs) in enumerate(study.items())
    }
    return open_cohort(files, scratch=folder / "scratch", workers=Workers(1))


@settings(seeded, max_examples=25)
@given(study=STUDIES, name=st.sampled_from(["m.tsv", "m.tsv.gz", "m.parquet"]))
def test_the_matrix(study, name, tmp_path):
    write_matrix(cohort_of(study, tmp_path), path := tmp_path / name, Workers(1))
    found = pl.read_parquet(path) if name.endswith("parquet") else read_regions(path)
    columns = [f"{sample}.{it}" for sample in study for it in ("methylated", "coverage")]
    assert found.columns == ["chrom", "start", "end", *columns]
    expected = []
    for chrom, nth in sorted(set().union(*study.values())):
        calls = (cpgs.get((chrom, nth), ("+", 0, 0)) for cpgs in study.values())
        cells = (it for _, m, u in calls for it in (m, m + u))
        expected.append((chrom, 2 * nth, 2 * nth + 2, *cells))
    assert sorted(found.rows()) == expected


@settings(seeded, max_examples=25)
@given(study=STUDIES, name=st.sampled_from(["levels.tsv", "levels.tsv.gz"]), depths=st.booleans())
def test_levels(study, name, depths, tmp_path):
    assume("meth.diff" not in study)  # The reader takes that column for methylKit's difference.
    cpgs = sorted(set().union(*study.values()))
    places = [("chrX", 90, 92), *((chrom, 2 * nth, 2 * nth + 9) for chrom, nth in cpgs)]
    regions = pl.DataFrame(places, ["chrom", "start", "end"], orient="row")
    levels = region_levels(cohort_of(study, tmp_path), regions, Workers(1), depths)
    write_table(levels, tmp_path / name)
    found = read_regions(tmp_path / name)
    assert found.columns == levels.columns
    for row, expected in zip(found.rows(), levels.rows(), strict=True):
        assert row[:3] == expected[:3]
        assert row[3:] == tuple(it and pytest.approx(it, rel=1e-5) for it in expected[3:])
