"""Everything that the page, the JSON summary and the MultiQC files tell of a run."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from brimstone.core.wording import counted, listed
from brimstone.core.workers import Workers
from brimstone.dmr.regions import SIGNIFICANCE, significant
from brimstone.qc.study import StudyQuality, assess_study
from brimstone.study.record import Comparison, RunRecord
from brimstone.study.results import RunResults
from brimstone.study.view import StudyView, genes_of_run, open_view


@dataclass(frozen=True, eq=False)
class Outcome:
    """One comparison, in one context."""

    comparison: Comparison
    run: RunResults  # narrowed to it
    view: StudyView  # of its context

    @property
    def context(self) -> str:
        return self.comparison.context

    @property
    def samples(self) -> list[str]:
        return self.comparison.samples

    @cached_property
    def group_sizes(self) -> Counter[str | None]:
        return Counter(it.group for it in self.run.record.samples if it.name in self.samples)

    @property
    def is_unreplicated(self) -> bool:
        is_model = self.comparison.variable or self.comparison.settings.get("design")
        return not is_model and max(self.group_sizes.values(), default=0) == 1

    @property
    def title(self) -> str:
        comparison = self.comparison
        if comparison.case:
            return f"{comparison.case} against {comparison.control}"
        if comparison.variable:
            return f"Methylation against {comparison.variable}"
        if comparison.settings.get("design"):
            return f"The effect of {comparison.label}"
        return f"Differences among {listed(list(map(str, self.group_sizes)))}"

    @property
    def name(self) -> str:
        return f"{self.title}, {self.view.site_name}"

    @property
    def where(self) -> str:
        """What follows "higher" and "lower"."""
        if self.comparison.case:
            return f"in {self.comparison.case}"
        if self.comparison.variable:
            return f"with more {self.comparison.variable}"
        return (
            f"by {self.comparison.label}"
            if self.comparison.settings.get("design")
            else "than the control"
        )

    @cached_property
    def found(self) -> pl.DataFrame | None:
        """The significant DMRs, best first. None if the comparison failed."""
        return None if self.run.regions is None else significant(self.run.regions)

    @cached_property
    def blocks(self) -> pl.DataFrame | None:
        """The significant blocks. None if none were looked for."""
        return None if self.run.blocks is None else significant(self.run.blocks)

    @property
    def cut(self) -> float | None:
        """The highest q-value of a DMR, if the method gives q-values."""
        return SIGNIFICANCE if self.found is not None and "qvalue" in self.found.columns else None

    @property
    def global_difference(self) -> dict[str, float | None] | None:
        return self.comparison.fitted.get("global_difference")

    @cached_property
    def counts(self) -> dict[str, float | None] | None:
        """As summary.json has them."""
        if self.found is None or self.run.regions is None:
            return None
        higher = int((self.found["difference"] > 0).sum())
        return {
            "listed": self.run.regions.height,
            "max_qvalue": self.cut,
            "found": self.found.height,
            "higher": higher,
            "lower": self.found.height - higher,
            "bases": total_length(self.found),
            "blocks": None if self.blocks is None else self.blocks.height,
        }


@dataclass(frozen=True, eq=False)
class Results:
    record: RunRecord
    view: StudyView  # of CpGs, if they were analysed
    quality: StudyQuality
    outcomes: list[Outcome]

    @property
    def title(self) -> str:
        titles = list(dict.fromkeys(outcome.title for outcome in self.outcomes))
        if len(titles) == 1:
            return titles[0]
        samples = counted(len(self.record.samples), "sample")
        return f"{len(titles)} comparisons of {samples}" if titles else f"Methylation in {samples}"


@contextmanager
def open_results(run: RunResults, workers: Workers) -> Iterator[Results]:
    record = run.record
    main = "CG" if "CG" in record.contexts else record.context
    with ExitStack() as opened:
        views = {
            context: opened.enter_context(
                open_view(
                    run,
                    workers,
                    context=context,
                    genes=genes_of_run(record) if context == main else None,
                )
            )
            for context in record.contexts
        }
        outcomes = [Outcome(it, run.of(it), views[it.context]) for it in record.comparisons]
        yield Results(record, views[main], assess_study(run, views[main], workers), outcomes)


def total_length(regions: pl.DataFrame) -> int:
    return int((regions["end"] - regions["start"]).sum())
