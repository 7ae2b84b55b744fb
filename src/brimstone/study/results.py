"""A finished run as typed data: what the report, the figures and a notebook start from."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from brimstone.core import migrations
from brimstone.core.progress import warn
from brimstone.study.folder import ResultsFolder
from brimstone.study.record import Comparison, RunRecord


@dataclass(frozen=True, eq=False)
class RunResults:
    """Each table holds all the comparisons, which its `comparison` and `context` tell apart.

    Those two columns are left out where there is only one comparison.
    """

    folder: ResultsFolder  # has each sample's counts and summaries
    record: RunRecord
    regions: pl.DataFrame | None = None  # None if nothing was compared
    blocks: pl.DataFrame | None = None
    gene_sets: pl.DataFrame | None = None
    enrichment: pl.DataFrame | None = None  # in features

    @classmethod
    def read(cls, folder: ResultsFolder) -> "RunResults":
        record = RunRecord.read(folder)
        if folder.outdated.exists():
            warn(
                f"The latest run in {folder.root} did not finish, so its counts may be newer than "
                "its DMRs. Give that command again."
            )
        if all(comparison.error for comparison in record.comparisons):
            return cls(folder, record)
        if not typed_twin(folder.dmrs).exists():
            return cls(folder, record, *migrations.tables_from_text(folder.dmrs, folder.blocks))
        tables = (folder.dmrs, folder.blocks, folder.gene_sets, folder.enrichment)
        return cls(folder, record, *map(_read, tables))

    def of(self, comparison: Comparison) -> "RunResults":
        """The results as if the run had made only this comparison, in its one context."""
        record = replace(self.record, comparisons=[comparison], contexts=[comparison.context])
        if comparison.error:
            return RunResults(self.folder, record)
        groups = {it.group for it in record.samples}
        compared = {it.group for it in record.samples if it.name in comparison.samples}
        others = tuple(f"_{group}" for group in groups - compared)

        def own(table: pl.DataFrame | None) -> pl.DataFrame | None:
            if table is None or "comparison" not in table.columns:
                return table
            rows = table.filter(comparison=comparison.label, context=comparison.context)
            unused = [it.name for it in rows if it.name.endswith(others) and it.is_null().all()]
            return rows.drop("comparison", "context", *unused)

        tables = map(own, (self.regions, self.blocks, self.gene_sets, self.enrichment))
        return RunResults(self.folder, record, *tables)


def typed_twin(table: Path) -> Path:
    """The Parquet file that holds a text table's values with their types and all their digits."""
    return table.with_suffix(".parquet")


def _read(table: Path) -> pl.DataFrame | None:
    twin = typed_twin(table)
    return pl.read_parquet(twin, glob=False) if twin.exists() else None
