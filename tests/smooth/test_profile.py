import numpy as np
import polars as pl
import pytest

from brimstone.core.errors import OptionError
from brimstone.smooth import profile
from brimstone.smooth.profile import smooth_counts

SPACING, SITES = 20, 3000


def true_level(position):
    return 0.5 + 0.3 * np.sin(position / 3000)


@pytest.fixture(scope="module")
def counts(tmp_path_factory):
    """A wave on chr1, with a CpG every 20 bases of which a tenth have no read, and a tiny chr2."""
    rng = np.random.default_rng(1)
    rows = []
    for chrom, sites in (("chr1", SITES), ("chr2", 5)):
        for position in np.arange(sites) * SPACING:
            if position % 200 != 100:
                hits = rng.binomial(8, true_level(position))
                fields = (chrom, position + 1, position + 1, 12.5 * hits, hits, 8 - hits)
                rows.append("\t".join(map(str, fields)) + "\n")
    path = tmp_path_factory.mktemp("smooth") / "sample.cov"
    path.write_text("".join(rows))
    return path


def test_the_command_writes_levels_with_honest_intervals(counts, brimstone, tmp_path):
    result = brimstone("smooth", counts, "-o", tmp_path / "out.tsv")
    table = pl.read_csv(tmp_path / "out.tsv", separator="\t", null_values="NA")
    wave = table.filter(chrom="chr1")
    truth = true_level(wave["start"].to_numpy())
    assert wave.row(0)[:3] == ("chr1", 0, 2)
    assert np.abs(wave["level"].to_numpy() - truth).mean() < 0.03
    assert 0.88 < ((wave["lower"] <= truth) & (wave["upper"] >= truth)).mean() <= 1
    assert table.filter(chrom="chr2")["level"].is_null().all()
    assert "5 of 2,705 sites have no level" in result.stderr


def test_regions_get_the_mean_of_their_sites(counts, tmp_path):
    (tmp_path / "r.bed").write_text("1\t9000\t9500\tb\n1\t0\t9020\ta\n1\t1\t2\tc\n9\t0\t99\td\n")
    regions = smooth_counts(counts, regions=tmp_path / "r.bed")
    sites = smooth_counts(counts).filter(pl.col("start").is_between(9000, 9499), chrom="chr1")
    assert regions["name"].to_list() == ["b", "a", "c", "d"]
    assert regions["sites"].to_list() == [sites.height, 406, 0, 0]
    assert regions["level"][0] == pytest.approx(sites["level"].mean())
    assert regions["raw_level"][0] == pytest.approx(sites["raw_level"].mean())
    assert regions["level"][2:].is_null().all()


def test_regions_keep_to_their_own_contig(counts, tmp_path):
    (tmp_path / "r.bed").write_text("chr2\t20\t9000\nchr1\t59900\t99999\n")
    assert smooth_counts(counts, regions=tmp_path / "r.bed")["sites"].to_list() == [4, 4]


def test_all_sites_of_the_reference_can_be_estimated(counts, tmp_path):
    unit = "CG" + "A" * (SPACING - 2)
    (tmp_path / "g.fa").write_text(f">chr1\n{unit * (SITES + 2)}\n>chr2\n{unit * 5}\n")
    wave = smooth_counts(counts, reference=tmp_path / "g.fa", all_sites=True).filter(chrom="chr1")
    assert wave["start"].to_list() == list(range(0, SPACING * (SITES + 2), SPACING))
    unread = wave.filter(coverage=0)
    assert unread.height == SITES // 10 + 2
    assert unread["raw_level"].is_null().all()
    assert np.abs(unread["level"].to_numpy() - true_level(unread["start"].to_numpy())).max() < 0.15


def test_all_sites_of_long_contigs_with_few_reads_are_not_held_together(tmp_path, monkeypatch):
    (fasta := tmp_path / "g.fa").write_text("".join(f">c{n}\n{'CGAA' * 200}\n" for n in range(5)))
    (panel := tmp_path / "p.cov").write_text("".join(f"c{n}\t5\t5\t50\t1\t1\n" for n in range(5)))
    heights = []
    monkeypatch.setattr(profile, "PARTITION_SITES", 2000)
    monkeypatch.setattr(profile, "write_table", lambda tables, _: heights.extend(map(len, tables)))
    smooth_counts(panel, reference=fasta, all_sites=True, output=tmp_path / "levels.tsv")
    assert heights == [400, 400, 200]


@pytest.mark.parametrize(
    "options",
    [{"window_sites": 2}, {"half_width": 0}, {"confidence": 95}, {"all_sites": True}],
)
def test_impossible_options_are_refused(counts, options):
    with pytest.raises(OptionError):
        smooth_counts(counts, **options)


def test_the_input_is_never_replaced(counts):
    with pytest.raises(OptionError, match="also an input"):
        smooth_counts(counts, output=counts)
