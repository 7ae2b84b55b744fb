import pickle
import random
from itertools import pairwise

import numpy as np
import pytest

from brimstone.core.errors import InputError, OptionError
from brimstone.core.workers import Workers
from brimstone.counts import cohort as cohort_module
from brimstone.counts import pairing, store
from brimstone.counts.exporters.writers import write_sites
from brimstone.counts.importers.readers import read_sites
from brimstone.counts.importing import import_counts, list_count_files
from brimstone.counts.opening import open_cohort
from brimstone.genome.reference import load_reference
from tests.counts.foreign import (
    Site,
    counts,
    cpgs,
    make_genome,
    make_sites,
    merged,
    read,
    save,
    table,
)


@pytest.fixture
def cohort_of(tmp_path):
    """Opens a cohort of samples given as the text of a table, or as a list of lanes' texts."""

    def open_texts(samples, **options):
        files = {
            name: [
                save(tmp_path / f"{name}{lane}.txt", text)
                for lane, text in enumerate([texts] if isinstance(texts, str) else texts)
            ]
            for name, texts in samples.items()
        }
        return open_cohort(files, scratch=tmp_path / "scratch", **options)

    return open_texts


def loaded(cohort, parts=None):
    """Each sample's covered sites, as `counts` lists them."""
    found = {sample: [] for sample in cohort.samples}
    for part in parts or [(chrom,) for chrom in cohort.contigs]:
        sites = cohort.load(*part)
        assert (np.diff(sites.position) > 0).all() and sites.coverage.any(axis=1).all()
        for column, sample in enumerate(cohort.samples):
            rows = zip(
                sites.position, sites.methylated[:, column], sites.coverage[:, column], strict=True
            )
            found[sample] += [(part[0], int(at), int(m), int(n - m)) for at, m, n in rows if n]
    return found


@pytest.mark.parametrize("with_reference", [False, True])
def test_mixed_formats_namings_and_orders_agree(with_reference, genome, reference, cohort_of):
    truth = {name: cpgs(make_sites(genome, seed, 0.7)) for seed, name in enumerate("abcde")}
    truth["b"] = cpgs(make_sites(genome, 9))  # With no reference, it shows where each CpG is.
    texts = {
        "a": table("cov", truth["a"]),
        "b": table("cov", merged(truth["b"])[::-1]).replace("chr", ""),
        "c": table("methylkit", truth["c"]),
        "d": table("cov-zero", truth["d"]),
        "e": table("cov-merged-zero", merged(truth["e"])),
    }
    cohort = cohort_of(texts, reference=reference if with_reference else None)
    assert cohort.contigs == ("chr2", "chr10")
    expected = {name: sorted(counts(merged(sites))) for name, sites in truth.items()}
    assert {name: sorted(rows) for name, rows in loaded(cohort).items()} == expected


def test_counts_are_pooled_and_not_levels(cohort_of):
    cohort = cohort_of({"a": "chr1\t9\t10\t1.000\t3\nchr1\t10\t11\t0.667\t3\n"})
    assert loaded(cohort) == {"a": [("chr1", 9, 5, 1)]}


def test_runs_are_paired_only_where_the_files_show_how(cohort_of):
    def cov(*positions):
        return table("cov", [Site("1", at, "?", "CG", 1, 0) for at in positions])

    cohort = cohort_of({"a": cov(10, 11, 12, 20, 21, 22, 30), "b": cov(12, 13, 31, 40)})
    assert cohort.load("1").position.tolist() == [10, 12, 20, 21, 22, 30, 40]
    assert cohort.load("1").coverage[:2].tolist() == [[2, 0], [1, 2]]
    assert cohort.select(["b"]).load("1").position.tolist() == [12, 30, 40]


def test_tables_too_sparse_to_show_their_strands_are_still_pooled(cohort_of):
    sites = cpgs(make_sites(make_genome(length=20_000)))
    first, second = ([it for it in sites if (it.at + 2 * phase) % 4 == 0] for phase in (0, 1))
    cohort = cohort_of(
        {"a": table("cov", first), "b": table("cov", second), "c": table("cov", sites)}
    )
    assert loaded(cohort)["a"] == counts(merged(first))


def test_stray_neighbours_in_merged_tables_stay_apart(cohort_of):
    sites = [Site("1", at, ".", "CG", 1, 1) for at in [*range(0, 5000, 10), 4991]]
    cohort = cohort_of({"a": table("cov", sites), "b": table("dss", sites)})
    assert loaded(cohort)["a"] == counts(sites)


@pytest.mark.parametrize("layout", ["report-zero", "dss-zero"])
def test_a_shifted_table_is_refused_until_it_is_explained(layout, sites, cohort_of):
    texts = {"a": table("cov", cpgs(sites)), "b": table(layout, cpgs(sites))}
    with pytest.raises(InputError, match=r"one base.*--reference"):
        cohort_of(texts)
    assert loaded(cohort_of(texts, layout=layout))["b"] == counts(merged(sites))


def test_tables_of_two_builds_give_a_warning(cohort_of, capsys):
    sites = [Site("1", at, ".", "CG", 5, 5) for at in range(0, 90_000, 100)]
    cohort_of(
        {"a": table("cov", sites), "b": table("cov", [s._replace(at=s.at + 7) for s in sites])}
    )
    assert "one genome build?" in capsys.readouterr().err


@pytest.mark.parametrize("most_sites", [1, 25, 10_000])
def test_partitions_hold_every_site_once(most_sites, genome, cohort_of, small_pieces, monkeypatch):
    monkeypatch.setattr(cohort_module, "_SURVEY_ROWS", 70)
    monkeypatch.setattr(pairing, "_WINDOW_ROWS", 70)
    truth = {"a": cpgs(make_sites(genome, 1)), "b": cpgs(make_sites(genome, 2, 0.5))}
    cohort = cohort_of({name: table("cov", sites) for name, sites in truth.items()})
    parts = cohort.partitions(most_sites, Workers(2))
    assert all(1 <= cohort.load(*part).position.size <= most_sites for part in parts)
    assert all(a.end == b.start for a, b in pairwise(parts) if a.chrom == b.chrom)
    expected = {name: counts(merged(sites)) for name, sites in truth.items()}
    assert loaded(pickle.loads(pickle.dumps(cohort)), parts) == expected


def test_partitions_are_cut_at_wide_gaps(cohort_of):
    sites = [Site("1", at + 9000 * (at >= 700), ".", "CG", 1, 1) for at in range(0, 1200, 10)]
    assert [it.start for it in cohort_of({"a": table("cov", sites)}).partitions(100)] == [0, 9700]


def test_other_contexts_keep_their_strands(sites, cohort_of):
    cohort = cohort_of({"a": table("report", sites)}, context="CHG")
    assert loaded(cohort)["a"] == counts(site for site in sites if site.context == "CHG")


def test_lanes_add_up_and_never_wrap(cohort_of):
    lane = "1\t10\t10\t100\t1000000000\t0\n"
    assert loaded(cohort_of({"a": [lane] * 4})) == {"a": [("1", 9, 4_000_000_000, 0)]}
    with pytest.raises(OptionError, match="reads at one site"):
        loaded(cohort_of({"a": [lane] * 5}))


@pytest.mark.parametrize("with_reference", [False, True])
def test_lanes_are_imported_into_one_store(with_reference, genome, reference, tmp_path):
    reference = reference if with_reference else None
    first, second = (cpgs(make_sites(genome, seed, 0.6)) for seed in (1, 2))
    files = [save(tmp_path / "1", table("cov", first)), save(tmp_path / "2", table("allc", second))]
    output = tmp_path / "a.parquet"
    notes, warnings = import_counts(
        list_count_files({"a": files}), output, reference=reference, contexts=["CG"], layout=None
    )
    added = {}
    for site in first + second:
        m, u = added.get(site[:2], (0, 0))
        added[site[:2]] = m + site.m, u + site.u
    assert {site[:2]: (site.m, site.u) for site in read(output)} == added
    assert (len(notes), warnings) == (2, [])


def test_commet_input_serves_two_samples(tmp_path, capsys):
    file = save(tmp_path / "in", "chr1\t600\t4.2\t5.8\t0.5\t8.4e-05\nchr1\t700\t3\t0\t0\t9\n")
    assert loaded(open_cohort({"a": [file], "b": [file]}, scratch=tmp_path)) == {
        "a": [("chr1", 600, 4, 6), ("chr1", 700, 3, 0)],
        "b": [("chr1", 600, 1, 0), ("chr1", 700, 0, 9)],
    }
    assert "Warning" not in capsys.readouterr().err


def test_stores_are_used_in_place(sites, reference, tmp_path):
    blocks = read_sites(save(tmp_path / "a", table("report", sites)))
    file = write_sites(blocks, tmp_path / "a.parquet", reference=reference, contexts=["CG"])
    cohort = open_cohort({"a": [file]}, reference=reference, scratch=tmp_path / "scratch")
    assert loaded(cohort)["a"] == counts(merged(sites))
    assert not list((tmp_path / "scratch").rglob("*.parquet"))
    with pytest.raises(InputError, match="no CHH"):
        open_cohort({"a": [file]}, context="CHH", scratch=tmp_path)


def test_controls_and_exclusions_stay_out(sites, cohort_of, tmp_path):
    control = cpgs(sites)[0]._replace(chrom="gi|215104|gb|J02459.1|LAMCG")
    texts = {"a": table("report", [*sites, control])}
    cohort = cohort_of(texts, exclude=["10,Y", save(tmp_path / "a.bed", "2\t0\t1500\n")])
    expected = counts(it for it in merged(sites) if it.chrom == "chr2" and it.at >= 1500)
    assert loaded(cohort, cohort.partitions(1000)) == {"a": expected}
    with pytest.raises(OptionError, match="neither a file nor a contig"):
        cohort_of(texts, exclude=["blacklist.bed"])


def test_a_lettered_chromosome_is_not_left_out_as_lambda(cohort_of):
    assert cohort_of({"a": "chrK\t9\t5\t2\nchrL\t9\t5\t2\n"}).contigs == ("chrK", "chrL")


def test_a_sample_on_other_contigs_is_refused(sites, cohort_of):
    text = table("report", sites)
    with pytest.raises(InputError, match=r"c0\.txt: it shares no contig"):
        cohort_of({"a": text, "b": text, "c": text.replace("chr", "NC_")})


def test_totals_have_a_row_for_each_sample_and_contig(cohort_of):
    cohort = cohort_of({"b": "1\t9\t5\t2\n1\t10\t3\t1\nX\t9\t4\t4\n", "a": "1\t9\t7\t0\n"})
    assert cohort.contig_totals().rows() == [
        ("b", "1", 1, 3, 8),
        ("b", "X", 1, 4, 4),
        ("a", "1", 1, 0, 7),
        ("a", "X", 0, 0, 0),
    ]


def test_tiny_contigs_share_their_reads_of_the_file(cohort_of, monkeypatch):
    monkeypatch.setattr(store, "_PAGE_ROWS", 100)
    shuffled = random.Random(1).sample(range(1, 1101), 1100)
    cohort = cohort_of({"a": "".join(f"s{number}\t9000\t{number}\t1\n" for number in shuffled)})
    scans, scan_file = [], store.scan_file
    monkeypatch.setattr(store, "scan_file", lambda path: scans.append(path) or scan_file(path))
    found = loaded(cohort, cohort.partitions(1000))["a"]
    assert found == [(f"s{number}", 8999, 1, number - 1) for number in range(1, 1101)]
    assert len(scans) <= 11


@pytest.mark.parametrize("with_reference", [False, True])
def test_small_contigs_load_together_as_they_do_alone(
    with_reference, cohort_of, small_pieces, tmp_path
):
    genome = {f"s{n}": make_genome(n, 30 + 900 * (n == 7))["chr2"] for n in range(60)}
    fasta = save(tmp_path / "g.fa", "".join(f">{name}\n{it}\n" for name, it in genome.items()))
    truth = {"a": cpgs(make_sites(genome, 1)), "b": cpgs(make_sites(genome, 2, 0.4))[::-1]}
    cohort = cohort_of(
        {name: table("cov", sites) for name, sites in truth.items()},
        reference=load_reference(fasta) if with_reference else None,
        exclude=save(tmp_path / "a.bed", "s3\t0\t9000000000\ns4\t0\t15\ns7\t0\t15\n"),
    )
    found = {sample: [] for sample in truth}
    batches = [it.partitions for it in cohort.shards(100)]
    assert len(batches) < 20
    for batch in batches:
        for part, sites in zip(batch, cohort.load_all(batch), strict=True):
            assert sites.position.size and all(map(np.array_equal, sites, cohort.load(*part)))
        for sample, rows in loaded(cohort, batch).items():
            found[sample] += rows
    for sample, sites in truth.items():
        kept = [it for it in merged(sites) if it.at >= {"s3": 99, "s4": 15, "s7": 15}.get(it[0], 0)]
        assert sorted(found[sample]) == sorted(counts(kept))


def test_parts_of_a_contig_are_not_joined_again_where_samples_cover_different_sites(cohort_of):
    def every_tenth(first):
        return "".join(f"chr1\t{9000 + 10 * site}\t5\t1\n" for site in range(first, 1000, 10))

    cohort = cohort_of({f"s{first}": every_tenth(first) for first in range(10)})
    loads = [cohort.load_all(batch.partitions) for batch in cohort.shards(100)]
    sizes = [sum(part.position.size for part in parts) for parts in loads]
    assert sum(sizes) == 1000 and max(sizes) <= 100


def imported_levels(files, output, reference=None):
    lanes = list_count_files({"a": files})
    import_counts(lanes, output, reference=reference, contexts=["CG"], layout=None)
    return store.open_store(output).provenance["levels"]


def levels_of(sites, times=1):
    return {
        name: [times * sum(it.m for it in own), times * sum(it.n for it in own)]
        for name in ("CG", "CHG", "CHH")
        if (own := [site for site in sites if site.context == name])
    }


@pytest.mark.parametrize("layout", ["report", "allc", "cgmap", "cov"])
def test_an_import_records_the_levels_of_every_context(
    layout, sites, reference, tmp_path, small_pieces
):
    aside = [it._replace(chrom=name) for name in ("lambda", "ChrC") for it in sites[:200]]
    file = save(tmp_path / "a", table(layout, sites + aside))
    given = reference if layout == "cov" else None
    assert imported_levels([file], tmp_path / "a.parquet", given) == levels_of(sites)


def test_levels_add_up_over_tables_and_stores(sites, tmp_path):
    file = save(tmp_path / "a", table("report", sites))
    whole = write_sites(read_sites(file), tmp_path / "whole.parquet")
    imported_levels([file], cpgs_only := tmp_path / "cpgs.parquet")
    found = imported_levels([file, whole, cpgs_only], tmp_path / "a.parquet")
    assert found == levels_of(sites, times=3)


def test_stray_rows_of_a_cpg_table_give_no_level(sites, reference, tmp_path):
    stray = next(site for site in sites if site.context == "CHH")
    file = save(tmp_path / "a", table("cov", [*cpgs(sites), stray]))
    assert imported_levels([file], tmp_path / "a.parquet", reference) == levels_of(cpgs(sites))


def test_every_one_of_300_samples_is_there(tmp_path):
    file = write_sites(read_sites(save(tmp_path / "a", "1\t900\t7\t1\n")), tmp_path / "a.parquet")
    cohort = open_cohort({f"s{n}": [file] for n in range(300)}, scratch=tmp_path)
    assert cohort.load("1").coverage.tolist() == [[7] * 300]
