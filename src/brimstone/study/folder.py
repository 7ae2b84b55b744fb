"""Where `run` leaves each result, and where `report` and `plot` look for it."""

import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

_LONGEST_GROUP = 80  # bytes, so that two fit in a file's name


@dataclass(frozen=True)
class ResultsFolder:
    root: Path

    @property
    def dmrs(self) -> Path:
        return self.root / "dmrs.tsv"

    @property
    def blocks(self) -> Path:
        return self.root / "dmrs.blocks.tsv"

    @property
    def dmr_bed(self) -> Path:
        return self.root / "dmrs.bed"

    @property
    def levels(self) -> Path:
        """Each sample's level in each DMR."""
        return self.root / "dmrs.levels.tsv"

    @property
    def enrichment(self) -> Path:
        return self.root / "dmrs.features.tsv"

    @property
    def gene_sets(self) -> Path:
        return self.root / "dmrs.gene_sets.tsv"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    @property
    def failed_report(self) -> Path:
        """That of a run whose comparison failed, where an earlier run's results stand."""
        return self.root / "report.failed.html"

    @property
    def summary(self) -> Path:
        return self.root / "summary.json"

    @property
    def record(self) -> Path:
        return self.root / "run.json"

    @property
    def igv_session(self) -> Path:
        return self.root / "igv.xml"

    @property
    def checksums(self) -> Path:
        return self.root / "checksums.sha256"

    @property
    def multiqc(self) -> Path:
        return self.root / "multiqc"

    def multiqc_files(self) -> list[Path]:
        return sorted(self.multiqc.glob("brimstone_*_mqc.json"))

    @property
    def previous(self) -> Path:
        """The last run's DMRs and report, once other inputs or settings have outdated them."""
        return self.root / "previous"

    def places_aside(self, outputs: Iterable[Path]) -> dict[Path, Path]:
        """Where each of the outputs that lie at the folder's top goes when it is outdated."""
        return {path: self.previous / path.name for path in outputs if path.parent == self.root}

    @property
    def sample_folders(self) -> list[Path]:
        places = self.alignments, self.store, self.level_track, self.genotypes, self.alleles
        return [path("any").parent for path in places]

    def alignments(self, sample: str, kind: str = "bam") -> Path:
        return self.root / "alignments" / f"{sample}.{kind}"

    def alignment_summary(self, sample: str) -> Path:
        return self.root / "alignments" / f"{sample}.json"

    def store(self, sample: str) -> Path:
        return self.root / "counts" / f"{sample}.parquet"

    def call_summary(self, sample: str) -> Path:
        return self.root / "counts" / f"{sample}.json"

    def genotypes(self, sample: str) -> Path:
        return self.root / "genotypes" / f"{sample}.parquet"

    def vcf(self, sample: str) -> Path:
        return self.root / "genotypes" / f"{sample}.vcf.gz"

    def alleles(self, sample: str) -> Path:
        return self.root / "alleles" / f"{sample}.tsv"

    @property
    def donors(self) -> Path:
        """The scores that tell which samples share a donor."""
        return self.root / "counts" / "donors" / "scores.json"

    def coverage(self, sample: str, context: str = "CG") -> Path:
        return self.root / "counts" / f"{_stem(sample, context)}.cov.gz"

    def level_track(self, sample: str, context: str = "CG") -> Path:
        return self.root / "tracks" / f"{_stem(sample, context)}.level.bw"

    def depth_track(self, sample: str, context: str = "CG") -> Path:
        return self.root / "tracks" / f"{_stem(sample, context)}.depth.bw"

    def group_track(self, group: str, context: str = "CG") -> Path:
        return self.root / "tracks" / "groups" / f"{_stem(_file_name(group), context)}.level.bw"

    def difference_track(self, case: str, control: str, context: str = "CG") -> Path:
        name = _stem(f"{_file_name(case)}_vs_{_file_name(control)}", context)
        return self.root / "tracks" / "groups" / f"{name}.difference.bw"

    def name_of(self, path: Path) -> str:
        """How our records name a file, which holds when the folder is moved."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    @property
    def state(self) -> Path:
        return self.root / ".brimstone"

    @property
    def manifest(self) -> Path:
        return self.state / "files.jsonl"

    @property
    def ledger(self) -> Path:
        return self.state / "steps"

    @property
    def outdated(self) -> Path:
        """Exists while a run has replaced some counts, but not yet the DMRs and the report."""
        return self.state / "outdated"

    @property
    def run_lock(self) -> Path:
        return self.state / "lock"

    @property
    def task_lock(self) -> Path:
        """A cluster's workers share this while they work."""
        return self.state / "task-lock"

    @property
    def work(self) -> Path:
        return self.state / "work"


def _stem(name: str, context: str) -> str:
    return name if context == "CG" else f"{name}.{context}"  # Other programs assume CpGs.


def _file_name(group: str) -> str:
    """A group's name may hold anything, as met1-/- does. Distinct names stay distinct."""
    if re.fullmatch(r"\w[\w.+-]*", group) and len(group.encode()) <= _LONGEST_GROUP:
        return group
    readable = re.sub(r"[^\w+-]+", "_", group, flags=re.ASCII)[:_LONGEST_GROUP]
    return f"{readable}_{zlib.crc32(group.encode()):08x}"
