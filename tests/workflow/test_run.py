import errno
import fcntl
import gzip
import re
import shutil
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pysam
import pytest

from brimstone.align.pipeline import align_reads
from brimstone.align.settings import AlignSettings
from brimstone.call.pipeline import call_methylation
from brimstone.call.summary import CallSummary
from brimstone.core.errors import BrimstoneError
from brimstone.core.files import open_input
from brimstone.evaluate.dmrs import evaluate_dmrs
from brimstone.simulate.genome import simulate_genome
from brimstone.simulate.reads import simulate_reads
from brimstone.simulate.study import simulate_study
from brimstone.study.samples import Sample
from brimstone.workflow import needs
from brimstone.workflow.machines import Machines
from brimstone.workflow.run import run_study
from brimstone.workflow.step import recipe
from brimstone.workflow.steps import counting
from tests.workflow.runs import results_in, steps_in

SHEET = Path("data/samples.csv")


def last_steps(label, *before_the_difference):
    first = [f"compare {label}", f"describe {label}"]
    return [*first, *before_the_difference, f"average {label}", "report"]


PROFILED = ("survey", "profile")
SWAPPED, COMPARED = (
    last_steps("control vs case"),
    last_steps("case vs control", "average the groups"),
)


def edit_sheet(change):
    change(pl.read_csv(SHEET)).write_csv(SHEET)


def test_a_run_finds_the_planted_dmrs_and_leaves_every_result(study):
    scores = evaluate_dmrs(study / "results/dmrs.tsv", study / "data/truth.bed").summary
    assert scores["top_touched"] >= 5
    assert set(results_in(study / "results")) >= {
        *("dmrs.tsv", "dmrs.bed", "report.html", "summary.json"),
        *("alignments/case1.bam", "alignments/case1.bam.bai"),
        *("counts/case1.parquet", "counts/case1.cov.gz"),
        *("tracks/case1.level.bw", "tracks/case1.depth.bw"),
    }
    assert pysam.AlignmentFile(study / "results/alignments/case1.bam").count("chr1", 0, 9000) > 0


def test_moving_the_study_redoes_only_the_report_and_then_nothing(run):
    assert run() == ["report"]
    assert run() == []


def test_a_new_contrast_redoes_only_the_comparison_and_keeps_the_old_one(run):
    before = pl.read_csv("results/dmrs.tsv", separator="\t")
    assert run(contrast=("control", "case")) == SWAPPED
    after = pl.read_csv("results/dmrs.tsv", separator="\t")
    assert after["difference"][0] == pytest.approx(-before["difference"][0], abs=0.01)
    assert pl.read_csv("results/previous/dmrs.tsv", separator="\t").equals(before)


def test_a_calling_option_realigns_nothing(run):
    steps = run(min_base_quality=30, memory=1 << 30)
    assert {it.split()[0] for it in steps[: -len(COMPARED)]} == {
        *PROFILED,
        "call",
        "export",
        "identify",
    }
    assert run(min_base_quality=30) == []


def test_counts_that_turn_out_the_same_redo_nothing_that_reads_them(run):
    assert {step.split()[0] for step in run(min_read_length=1)} == {*PROFILED, "call", "report"}


def test_a_release_redoes_only_the_steps_whose_version_it_raised(run, monkeypatch):
    run()
    monkeypatch.setattr(counting, "EXPORT_VERSION", counting.EXPORT_VERSION + 1)
    for module in list(sys.modules.values()):
        if module.__name__.startswith("brimstone") and hasattr(module, "VERSION"):
            monkeypatch.setattr(module, "VERSION", "99.0")
    assert {step.split()[0] for step in run()} == {"export"}


def test_a_new_option_at_its_default_changes_no_recipe():
    @dataclass(frozen=True)
    class Later(AlignSettings):
        new: int = 3

    assert recipe(Later(min_length=30)) == recipe(AlignSettings(min_length=30))
    assert recipe(Later(new=4)) != recipe(Later())


def test_changed_reads_redo_that_sample_alone(run):
    for path in Path("data").glob("case2*.gz"):
        lines = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
        path.write_bytes(gzip.compress(b"".join(lines[:-400])))
    own = [f"{action} case2" for action in ("align", "call", "export")]
    assert run() == ["survey case2", "profile", *own, "identify", *COMPARED]


def test_a_deleted_result_is_made_again(run, study):
    for name in "case1.bam", "case1.json":
        Path("results/alignments", name).unlink()
    Path("results/tracks/case2.level.bw").unlink()
    assert run() == ["align case1", "export case2", "report"]
    now = {k: v for k, v in results_in(Path("results")).items() if "previous" not in k}
    assert now == results_in(study / "results")


def test_a_deleted_bam_is_made_again_only_when_it_has_to_be_read(run, study):
    for path in Path("results/alignments").glob("*.bam*"):
        path.unlink()
    assert run(contrast=("control", "case")) == SWAPPED
    Path("results/counts/case1.parquet").unlink()
    assert run() == ["align case1", "call case1", "report"]
    assert Path("results/dmrs.tsv").read_bytes() == (study / "results/dmrs.tsv").read_bytes()


@pytest.mark.parametrize("kind", ["cram", "none"])
def test_the_counts_are_the_same_however_the_alignments_are_kept(run, study, kind):
    run("new", alignments=kind)
    now, with_bam = results_in(Path("new")), results_in(study / "results")
    kept = {name for name in now if name.startswith("alignments/case1")}
    assert len(kept) == (3 if kind == "cram" else 1)
    assert {k: v for k, v in with_bam.items() if ".bam" not in k}.items() <= now.items()
    assert run("new", alignments=kind) == []
    Path("new/counts/case1.parquet").unlink()
    assert run("new", alignments=kind) == ["align case1"] * (kind == "none") + ["call case1"]
    assert results_in(Path("new"))["counts/case1.parquet"] == now["counts/case1.parquet"]


@pytest.mark.parametrize("strands", ["directional", "non-directional"])
def test_a_run_counts_as_align_and_then_call_do(tmp_path, strands):
    fasta = simulate_genome(tmp_path / "genome.fa", 30_000)
    options = {"library": strands, "insert": 130, "end_repair": 6, "duplicates": 0.1}
    reads = simulate_reads(fasta, tmp_path / "reads", depth=30, **options).fastqs
    (sheet := tmp_path / "s.csv").write_text(f"sample,fastq_1,fastq_2\ns,{reads[0]},{reads[1]}\n")
    run_study(sheet, reference=fasta, output=tmp_path / "run", clip_r2=3)
    bam = align_reads(fasta, *reads, output=tmp_path / "s.bam", clip_r2=3, sample="s")
    store = call_methylation(fasta, bam, output=tmp_path / "s.parquet")
    assert pl.read_parquet(store).equals(pl.read_parquet(tmp_path / "run/counts/s.parquet"))
    apart, together = map(
        CallSummary.read, (tmp_path / "s.summary.json", tmp_path / "run/counts/s.json")
    )
    assert (apart.bias, apart.reads) == (together.bias, together.reads)


def test_a_bam_that_was_emptied_is_made_again(run):
    Path("results/alignments/case1.bam").write_text("")
    assert run() == ["align case1", "report"]


def test_reads_alignments_and_counts_mix_and_one_more_sample_adds_only_its_steps(run):
    shutil.copy("results/alignments/case1.bam", "data/a.bam")
    shutil.copy("results/counts/control1.cov.gz", "data/b.cov.gz")
    more = pl.DataFrame(
        [("a", "case", "a.bam", None), ("b", "control", None, "b.cov.gz")],
        ["sample", "group", "bam", "counts"],
        orient="row",
    )
    edit_sheet(lambda sheet: pl.concat([sheet, more], how="diagonal"))
    own = ["call a", "export a", "import b", "export b"]
    assert run() == ["survey a", "profile", *own, "identify", *COMPARED]
    for new, old in (("a", "case1"), ("b", "control1")):
        stores = (pl.read_parquet(f"results/counts/{name}.parquet") for name in (new, old))
        assert next(stores).equals(next(stores))


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_sheet_without_groups_gives_a_report_and_no_stale_dmrs(run, is_recorded):
    edit_sheet(lambda sheet: sheet.drop("group"))
    if not is_recorded:
        shutil.rmtree("results/.brimstone/steps")
    assert run()[-1] == "report"
    assert Path("results/report.html").exists()
    assert not Path("results/dmrs.tsv").exists()
    assert Path("results/previous/dmrs.tsv").exists()


def test_genes_are_named_without_a_new_search(run):
    Path("genes.bed").write_text("1\t100\t900\tfirst\t0\t+\n2\t100\t900\tsecond\t0\t-\n")
    assert run(genes="genes.bed") == ["describe case vs control", "report"]
    assert set(pl.read_csv("results/dmrs.tsv", separator="\t")["gene"]) <= {"first", "second"}


def test_a_dry_run_lists_the_steps_and_writes_nothing(copy, capsys):
    run_study(SHEET, reference="data/genome.fa", output="new", dry_run=True)
    listing = capsys.readouterr().out
    assert listing.count("to do ") == 23
    assert "of memory and" in listing
    assert not Path("new").exists()


def test_small_samples_go_side_by_side_within_the_threads_and_the_memory(run, monkeypatch):
    both, shares, export = threading.Barrier(2, timeout=60), [], counting.export_store

    def meet(machines, function, *arguments):
        if function is export:
            both.wait()
            shares.append((machines.threads, machines.memory))
        return function(*arguments)

    monkeypatch.setattr(Machines, "call", meet)
    shutil.rmtree("results/tracks")
    run(threads=6, memory=1_400_000_000)
    assert shares == [(3, 900_000_000)] * 4


def test_a_large_sample_has_all_the_threads(tmp_path):
    with (reads := tmp_path / "reads.fq").open("wb") as sparse:
        sparse.truncate(10**10)
    samples = [Sample(name, fastqs=((reads, None),)) for name in "ab"]
    assert needs.samples_at_once(samples, threads=32, memory=10**11) == 1


def test_two_runs_cannot_share_a_folder(run):
    with Path("results/.brimstone/lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(BrimstoneError, match="Another run"):
            run()


def test_a_file_system_without_locks_is_named_with_a_remedy(run, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", flock)
    with pytest.raises(BrimstoneError, match=r"can't lock files.*mount option flock"):
        run()


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": None}, "--reference"),
        ({"reference": "data/samples.csv"}, "not FASTA"),
        ({"contrast": ("case", "typo")}, "typo"),
        ({"genes": "missing.gtf"}, "no such file"),
        ({"exclude": "chr99"}, "chr99"),
        ({"treads": 2}, "no option treads"),
        ({"output": "data/samples.csv"}, "is a file"),
        ({"method": "fisher", "sites": "dmrs.tsv"}, "Two results"),
    ],
)
def test_mistakes_are_refused_before_any_step(run, capsys, options, message, dry_run):
    with pytest.raises(BrimstoneError, match=message):
        run(**{"output": "new", "dry_run": dry_run, **options})
    assert steps_in(capsys.readouterr().err) == []


@pytest.mark.parametrize("dry_run", [False, True])
def test_the_last_samples_bad_file_is_found_before_any_step(run, capsys, dry_run):
    next(Path("data").glob("case2*2.f*")).write_text("not reads\n")
    with pytest.raises(BrimstoneError, match="case2"):
        run(output="new", dry_run=dry_run)
    assert steps_in(capsys.readouterr().err) == []


def test_an_input_inside_the_results_is_never_replaced(run):
    rows = [f"{name},{name[:-1]},../results/counts/{name}.cov.gz" for name in ("case1", "control1")]
    SHEET.write_text("\n".join(["sample,group,counts", *rows]))
    with pytest.raises(BrimstoneError, match="also an input"):
        run()
    with pytest.raises(BrimstoneError, match="--aligner has no effect"):
        run(output="new", aligner="last")
    assert run(output="new", reference=None)[-len(COMPARED) :] == COMPARED


def test_earlier_results_that_are_an_input_are_not_pushed_out_by_later_ones(run):
    Path("results/previous").mkdir()
    (regions := Path("results/previous/dmrs.bed")).write_text("chr1\t100\t900\n")
    with pytest.raises(BrimstoneError, match="also an input"):
        run(regions=regions)
    assert regions.read_text() == "chr1\t100\t900\n"


def test_changed_qualities_beside_a_csfasta_redo_the_sample(tmp_path, capsys):
    made = simulate_study(
        tmp_path / "data", length=20_000, samples=(1, 1), dmrs=0, colour=True, read_length=50
    )
    pl.read_csv(made.sheet).select("sample", "fastq_1").head(1).write_csv(made.sheet)
    run_study(made.sheet, reference=made.reference, output=tmp_path / "results")
    [qual] = made.sheet.parent.glob("control1*qual*")
    with open_input(qual) as stream:
        text = stream.read()
    qual.write_bytes(re.sub(rb" \d+\n", b" 2\n", text))
    capsys.readouterr()
    run_study(made.sheet, reference=made.reference, output=tmp_path / "results")
    assert "align control1" in steps_in(capsys.readouterr().err)


def test_a_solid_study_runs_from_csfasta_to_dmrs(tmp_path):
    made = simulate_study(
        tmp_path / "data", length=100_000, dmrs=6, depth=20, colour=True, read_length=50
    )
    results = run_study(made.sheet, reference=made.reference, output=tmp_path / "results")
    assert evaluate_dmrs(results.dmrs, made.truth).summary["q05_found"] >= 4
    methods = r"Reads were aligned to genome.fa with \S+ implementation of Merman"
    assert re.search(methods, results.report.read_text())


def test_colon_tumours_lose_methylation_where_bsseq_finds_it(real_data, tmp_path):
    colon = real_data / "colon"
    results = run_study(
        colon / "samples.csv",
        reference=colon / "reference.fa",
        output=tmp_path,
    )
    top = pl.read_csv(results.dmrs, separator="\t").head(10)
    known = top.filter(pl.col("start") < 448_345, pl.col("end") > 447_990)
    assert known["difference"].max() < -0.1
