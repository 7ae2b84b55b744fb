import bz2
import gzip
import os
import random
import threading

import pysam
import pytest

from brimstone.core.errors import InputError, OptionError
from brimstone.counts.importers.readers import check_table
from tests.counts.foreign import (
    MERGED,
    ROWS,
    WITH_CONTEXTS,
    counts,
    cpgs,
    make_genome,
    make_sites,
    merged,
    plain,
    read,
    save,
    table,
)

COV = "chr1\t10\t10\t75\t3\t1\nchr1\t20\t20\t0\t0\t2\nchr1\t30\t30\t50\t4\t4\n"
COV_COUNTS = [("chr1", 9, 3, 1), ("chr1", 19, 0, 2), ("chr1", 29, 4, 4)]


@pytest.mark.parametrize("layout", ROWS)
def test_every_layout_gives_the_truth_with_a_reference(layout, sites, reference, tmp_path):
    truth = merged(sites) if layout in MERGED else sites
    file = save(tmp_path / "counts", gzip.compress(table(layout, truth).encode()))
    assert read(file, reference=reference) == plain(truth)


@pytest.mark.parametrize("layout", [it for it in ROWS if it not in ("report-zero", "dss-zero")])
def test_every_layout_gives_the_cpgs_with_no_reference(layout, sites, tmp_path, capsys):
    truth = merged(sites) if layout in MERGED else cpgs(sites)
    file = save(tmp_path / "counts", table(layout, sites if layout in WITH_CONTEXTS else truth))
    assert counts(read(file, contexts=["CG"])) == counts(truth)
    assert "counts: read as " in capsys.readouterr().err


def test_shuffled_rows_are_sorted_across_runs(sites, reference, tmp_path, small_pieces):
    shuffled = random.Random(1).sample(sites, len(sites))
    found = read(save(tmp_path / "a", table("report", shuffled)), reference=reference)
    order = list(dict.fromkeys(site.chrom for site in shuffled))
    assert found == sorted(plain(sites), key=lambda site: (order.index(site.chrom), site.at))


def test_a_repeated_row_is_named_with_both_lines(sites, tmp_path, small_pieces):
    file = save(tmp_path / "a", table("report", [*sites, sites[4]]))
    with pytest.raises(InputError, match=f"line {len(sites) + 1}: .* repeats the site of line 5"):
        read(file)


@pytest.mark.parametrize(
    "content",
    [
        COV.replace("\n", "\r\n"),
        COV.replace("\n", "\r"),
        COV.replace("\n", "\t\n\n"),
        COV.replace("\t", "  "),
        COV.replace("\t", ", "),
        COV.replace("\t", ";").replace("75", "75,0"),
        COV.replace("chr1", '"chr1"'),
        COV.replace("\t10\t10", "\t1e+01\t1e+01"),
        COV.rstrip(),
        "\ufeff" + COV,
        "# made by hand\n" + COV + "#chr1\t40\t40\t50\t1\t1\n",
        "Liver, 2024\n\nchr\tstart\tend\tlevel\tmeth\tunmeth\n" + COV,
        COV + "Total\t60\t60\t50\t7\t7\n",
        COV + "Grand total\t\t\t\t7\t7\n",
        COV.encode("utf-16"),
        bz2.compress(COV.encode()),
    ],
    ids=repr,
)
def test_tables_as_people_save_them(content, tmp_path):
    assert counts(read(save(tmp_path / "a.cov.gz.1", content))) == COV_COUNTS


@pytest.mark.parametrize(
    ("layout", "row", "cause"),
    [
        ("cov", "chr2\t9000\t9000\t50\t-1\t1", "methylated count is -1"),
        ("cov", "chr2\t9000\t9000\t50\t1.5\t1", "methylated count is 1.5"),
        ("cov", "chr2\t9000\t9000\t50\tnan\t1", "methylated count is nan"),
        ("cov", "chr2\t9000\t9000\t50\tNA\t1", "field 5 is 'NA'"),
        ("cov", "chr2\t9000\t9000\t50\t1,000\t1000", "field 5 is '1,000'"),
        ("cov", "chr2\t9000\t9000\t50\t1", "5 fields in place of 6"),
        ("cov", "chr2\t9000\t9000\t50\t1\t1\t1", "7 fields in place of 6"),
        ("cov", "chr2\t9000\t9001\t50\t1\t1", "not as wide"),
        ("cov", "chr2\t0\t0\t50\t1\t1", "start at 1"),
        ("cov", "chr2\t3000000000\t3000000000\t50\t1\t1", "past the limit"),
        ("cov", "chr2\t9000\t9000\t100\t5000000000\t0", "more reads than the limit"),
        ("cov", "\0\0chr2\t9000\t9000\t50\t1\t1", "not the name of a contig"),
        ("dss", "chr2\t9000\t10\t14", "14 methylated reads exceed the coverage of 10"),
        ("report", "chr2\t9000\tx\t1\t1\tCG\tCGA", "'x' is not a strand"),
        ("report", "chr2\t9000\t+\t1\t1\tAG\tCGA", "'AG' is not a context"),
        ("biscuit", "chr2\t9000\t9001\t1.2\t5", "1.2 is not between 0 and 1"),
        ("biscuit", "chr2\t9000\t9001\t.\t5", "is not between 0 and 1"),
        ("methylkit", "chr2.9000\tchr2\t9000\tF\t10\t80\t80", "can't both be"),
    ],
)
def test_a_bad_row_is_named(layout, row, cause, sites, tmp_path, small_pieces):
    rows, before = cpgs(sites), 300
    file = save(
        tmp_path / "a", f"{table(layout, rows[:before])}{row}\n{table(layout, rows[before:])}"
    )
    with pytest.raises(InputError, match=cause) as error:
        read(file)
    assert error.value.line == before + 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("@read\nACGT\n+\nIIII\n", "holds reads"),
        (">chr1\nACGT\n", "is FASTA"),
        (gzip.compress(b"BAM\x01\0\0", mtime=0), "holds alignments"),
        (COV.encode("utf-16-le"), "UTF-16"),
        (gzip.compress(COV.encode() * 50, mtime=0)[:-12], "cut short"),
        (gzip.compress(b"", mtime=0), "no rows of counts"),
        ("chr\tpos\tN\tX\n", "no rows of counts"),
        ("track type=bedGraph\nchr1\t9\t10\t1\nchr1\t19\t20\t0\n", "line 2.* levels but no counts"),
        ("chr1\t9\t10\tm\t5\t+\t9\t10\t255,0,0\n", "line 1.* 9 fields.* expects a layout"),
        ("chr1\t100\t5\t6\t7\t8\n", "holds two samples"),
        ("chr1\t9\t10\t75\t3\t1\nchr1\t19\t20\t0\t0\t2\n", "ambiguous.*--reference.*--layout"),
        ("".join(f"chr1\t{i}0\t{i}0\t25\t3\t1\n" for i in range(1, 9)), "not those of the counts"),
        (COV + "chr1\t40\t40\t50\t46\t4", "line 4.* ends in the middle of a row"),
        (b"PAR1" + bytes(100), "cut short or damaged"),
        ("x" * 3_000_000, "line 1.* longer than the limit"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_is_not_a_count_table_is_named(content, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(save(tmp_path / "a", content))


def test_bgzip_cut_between_blocks_is_refused(tmp_path):
    pysam.tabix_compress(str(save(tmp_path / "a", COV)), str(tmp_path / "a.gz"))
    assert counts(read(tmp_path / "a.gz")) == COV_COUNTS
    with pytest.raises(InputError, match="cut short"):
        read(save(tmp_path / "cut.gz", (tmp_path / "a.gz").read_bytes()[:-28]))


def test_a_layout_settles_what_the_columns_leave_open(tmp_path):
    file = save(tmp_path / "a", "chr1\t9\t10\t75\t3\t1\n")
    assert counts(read(file, layout="dss,cov-zero")) == [("chr1", 9, 3, 1)]
    assert counts(read(file, layout="cov-merged")) == [("chr1", 8, 3, 1)]
    with pytest.raises(OptionError, match="no layout"):
        read(file, layout="bismark")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("chr\tpos\tN\tX\nchr1\t10\t11\t3\n", (3, 8)),
        ("chr\tpos\tX\tN\nchr1\t10\t3\t5\n", (3, 2)),
        ("chr\tpos\tmethylated\tunmethylated\nchr1\t10\t5\t3\n", (5, 3)),
        ('"chr" "pos" "N" "X"\n"1" "chr1" 10 11 3\n', (3, 8)),
        (
            '"","chr","start","end","strand","coverage","numCs","numTs"\n"1","chr1",10,10,"+",9,4,5\n',
            (4, 5),
        ),
        ("#Class:methylRawDB\n#RS:base\nchr1\t10\t10\t+\t10\t7\t3\n", (7, 3)),
        ("seqnames pos strand M Cov\nchr1 10 * 4 9\n", (4, 5)),
        ("chr pos strand context mc cov\nchr1 10 + CG 4 9\n", (4, 5)),
        ("chr pos strand context meth cov\nchr1 9 + CG 0.5 8\n", (4, 4)),
        (
            "chr pos strand ratio eff_CT_count C_count CT_count\nchr1 10 + 0.5 8.0 4 9\n",
            (4, 5),
        ),
        ("chrom start end methylated total\nchr1 9 11 1 7\n", (1, 6)),
        ("chr1\tC\t4\tCG\tCG\tna\t0\t0\nchr1\tC\t10\tCG\tCG\t0.5\t1\t2\n", (1, 1)),
        ("X\tN\tpos\tchr\n3\t11\t10\tchr1\n", (3, 8)),
        ("chr1.10\tchr1\t10\tF\t8\t0.75\t0.25\n", (6, 2)),
        ("chr1.10\tchr1\t10\tF\t10\t60.00\t20.00\n", (6, 2)),
        (
            "chr1\t10\t+\tCCGT\t6\t8\t1\nchr1\t20\t+\tACAT\t1\t1\t1\nchr1\t30\t+\tTCAG\t1\t1\t1\n",
            (6, 2),
        ),
        ("chr1\t10\t10\t70\t70000\t30000\n", (70_000, 30_000)),
    ],
)
def test_counts_of_odd_forms(content, expected, tmp_path):
    assert counts(read(save(tmp_path / "a", content), contexts=["CG"])) == [("chr1", 9, *expected)]


def test_a_bed_file_with_named_counts(sites, reference, tmp_path):
    def named(rows, origin):
        lines = (f"{s.chrom},{s.at + origin},{s.at + origin + 1},{s.m},{s.n}\n" for s in rows)
        return save(tmp_path / "a", "chrom,start,end,methylated,total\n" + "".join(lines))

    assert counts(read(named(cpgs(sites), 0))) == counts(cpgs(sites))
    pooled = named(merged(sites), 1)
    assert read(pooled, reference=reference) == read(pooled, layout="cov-merged") == merged(sites)
    with pytest.raises(InputError, match="ambiguous"):
        read(pooled)


def test_modkit_rows_of_one_site_share_their_reads(tmp_path, capsys):
    row = "chr1\t9\t10\t{}\t10\t+\t9\t10\t255,0,0\t10\t0\t{}\t3\t{}\t0\t0\t0\t0\n"
    text = row.format("h,CG,0", 2, 5) + row.format("m,CG,0", 5, 2) + row.format("m,CGCG,0", 5, 2)
    assert counts(read(save(tmp_path / "a", text))) == [("chr1", 9, 7, 3)]
    assert "1 that repeat a site for another motif and 1 for other" in capsys.readouterr().err


def test_a_table_of_all_contexts_is_not_taken_for_cpgs(sites, reference, tmp_path):
    file = save(tmp_path / "a", table("cov", sites))
    with pytest.raises(InputError, match=r"not spaced as CpGs.*--reference"):
        read(file, contexts=["CG"])
    assert {site.context for site in read(file)} == {"?"}
    assert read(file, contexts=["CG"], reference=reference) == plain(cpgs(sites))


@pytest.mark.parametrize("layout", ["cov", "methylkit"])
def test_a_table_of_chgs_is_not_taken_for_cpgs(layout, sites, tmp_path):
    file = save(tmp_path / "a", table(layout, [it for it in sites if it.context == "CHG"]))
    with pytest.raises(InputError, match="not spaced as CpGs"):
        read(file, contexts=["CG"])


def test_sparse_chgs_are_known_by_the_files_name(sites, reference, tmp_path):
    sparse = [it for it in sites if it.context == "CHG"][::9]
    file = save(tmp_path / "leaf_CHG.bismark.cov", table("cov", sparse))
    assert read(file, contexts=["CG"]) == []
    assert counts(read(file, contexts=["CHG"])) == counts(sparse)
    assert read(file, reference=reference) == plain(sparse)
    for name in ("CHG1.cov", "CHG.CpG.cov"):
        assert counts(read(save(tmp_path / name, COV), contexts=["CG"])) == COV_COUNTS


def test_a_merged_chg_row_on_cgg_is_not_given_to_the_cpg(sites, reference, tmp_path):
    lone = [it for it in sites if it.bases == "CCG" and it.strand == "-"]
    text = "".join(
        f"{s.chrom}\t{s.at - 2}\t{s.at + 1}\t{s.level:.0%}\t{s.m}\t{s.u}\n" for s in lone
    )
    assert read(save(tmp_path / "a", text.replace("%", "")), reference=reference) == plain(lone)


def test_methyldackel_says_its_context(sites, tmp_path):
    chh = [site for site in sites if site.context == "CHH"]
    track = 'track type="bedGraph" description="a CHH methylation levels"\n'
    file = save(tmp_path / "a", track + table("cov-zero", chh))
    assert counts(read(file, contexts=["CHH"])) == counts(chh)
    assert read(file, contexts=["CG"]) == []


def test_rows_that_the_reference_lacks_are_counted(sites, genome, reference, tmp_path, capsys):
    chh = next(site for site in sites if site.context == "CHH")
    strays = [chh, chh._replace(at=0), chh._replace(chrom="lambda")]
    text = table("cov", cpgs(sites) + strays).replace("chr", "")
    assert read(save(tmp_path / "a", text), reference=reference, contexts=["CG"]) == plain(
        cpgs(sites)
    )
    said = capsys.readouterr().err
    for part in ("1 in other contexts", "1 rows that are on no reference cytosine", "(lambda)"):
        assert part in said


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda sites: make_sites(make_genome(seed=2)), "not on a cytosine"),
        (lambda sites: [it._replace(at=it.at - 1) for it in sites], "off by one"),
        (lambda sites: [*sites, cpgs(sites)[0]._replace(at=9000)], "past the end of chr2"),
        (
            lambda sites: [it._replace(chrom=f"NC_{it.chrom}") for it in sites],
            "none of its contigs",
        ),
        (lambda sites: [*sites, cpgs(sites)[0]._replace(chrom="2")], "both chr2 and 2"),
    ],
)
def test_counts_from_another_genome_are_refused(change, cause, sites, reference, tmp_path):
    file = save(tmp_path / "a", table("cov", cpgs(change(sites))))
    with pytest.raises(InputError, match=cause):
        read(file, reference=reference)


def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    check_table(pipe, None, None)
    threading.Thread(target=save, args=(pipe, gzip.compress(COV.encode())), daemon=True).start()
    assert counts(read(pipe)) == COV_COUNTS


@pytest.mark.parametrize("layout", ["cov", "report", "methylkit", "modkit", "allc", "biscuit"])
def test_damage_gives_an_error_or_touches_only_its_own_row(layout, sites, tmp_path):
    rng, rows = random.Random(3), cpgs(sites)[:40]
    text = table(layout, rows).encode()
    for _ in range(25):
        at = rng.randrange(len(text))
        damaged = (
            text[:at] + rng.choice([b"", b"\t", b"\n", b"-", b"9", b'"', b"\xff"]) + text[at + 1 :]
        )
        try:
            found = counts(read(save(tmp_path / "a", damaged)))
        except InputError:
            continue
        assert len(set(counts(rows)) - set(found)) <= 1


@pytest.mark.parametrize(
    ("name", "title", "rows", "first"),
    [
        ("biscuit.bed.gz", "BISCUIT", 3000, ("chr11", 128602, 4, 0)),
        ("bismark.CpG_report.txt.gz", "Bismark cytosine report", 3, ("chr1", 910855, 1, 0)),
        ("bismark.cov.gz", "Bismark coverage", 2013, ("chr1", 910855, 1, 0)),
        ("bsbolt.CGmap.gz", "CGmap", 3000, ("chr14", 407, 0, 10)),
        ("dnmtools.counts.gz", "dnmtools", 3000, ("chr1", 163, 9, 0)),
        ("dss.txt.gz", "DSS", 299, ("chr18", 3014903, 2, 24)),
        ("encode.bed.gz", "ENCODE", 2921, ("chr1", 10468, 1, 0)),
        ("methyldackel_CpG.bedGraph.gz", "MethylDackel", 2999, ("chr1", 349, 4, 0)),
        ("methylkit.txt.gz", "methylKit", 1904, ("chr21", 9764512, 0, 12)),
        ("methylpy.allc.tsv.gz", "allc", 3000, ("1", 4849999, 12, 1)),
        ("modkit.bed.gz", "modkit", 1000, ("chr21", 5216643, 1, 91)),
    ],
)
def test_real_tables(name, title, rows, first, real_data, capsys):
    found = counts(read(real_data / "tables" / name))
    assert (len(found), found[0]) == (rows, first)
    assert f"read as {title}" in capsys.readouterr().err
