"""Where `run` leaves each result, and where `report` and `plot` look for it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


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
    def gene_sets(self) -> Path:
        return self.root / "dmrs.gene_sets.tsv"

    @property
    def dmr_bed(self) -> Path:
        return self.root / "dmrs.bed"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    @property
    def summary(self) -> Path:
        return self.root / "summary.json"

    @property
    def record(self) -> Path:
        return self.root / "run.json"

    @property
    def multiqc(self) -> Path:
        return self.root / "multiqc"

    @property
    def previous(self) -> Path:
        """The last run's DMRs and report, once other inputs or settings have outdated them."""
        return self.root / "previous"

    def places_aside(self, outputs: Iterable[Path]) -> dict[Path, Path]:
        """Where each of the outputs that lie at the folder's top goes when it is outdated."""
        return {path: self.previous / path.name for path in outputs if path.parent == self.root}

    @property
    def state(self) -> Path:
        return self.root / ".brimstone"

    @property
    def outdated(self) -> Path:
        """Exists while a run has replaced some counts, but not yet the DMRs and the report."""
        return self.state / "outdated"

    @property
    def run_lock(self) -> Path:
        return self.state / "lock"

    @property
    def task_lock(self) -> Path:
        """A cluster's workers share this while they write results."""
        return self.state / "task-lock"

    @property
    def work(self) -> Path:
        return self.state / "work"

    @property
    def sample_folders(self) -> list[Path]:
        return [path("any").parent for path in (self.alignments, self.store, self.level_track)]

    def alignments(self, sample: str) -> Path:
        return self.root / "alignments" / f"{sample}.bam"

    def alignment_summary(self, sample: str) -> Path:
        return self.root / "alignments" / f"{sample}.json"

    def store(self, sample: str) -> Path:
        return self.root / "counts" / f"{sample}.parquet"

    def coverage(self, sample: str, context: str = "CG") -> Path:
        label = "" if context == "CG" else f".{context}"  # Other programs take a .cov for CpGs.
        return self.root / "counts" / f"{sample}{label}.cov.gz"

    def call_summary(self, sample: str) -> Path:
        return self.root / "counts" / f"{sample}.json"

    def level_track(self, sample: str) -> Path:
        return self.root / "tracks" / f"{sample}.level.bw"

    def depth_track(self, sample: str) -> Path:
        return self.root / "tracks" / f"{sample}.depth.bw"
