"""Studies that are unlike the simulator's: relatives, genotypes, hidden factors, general designs.

Each is made of separate loci of 15 CpGs, so that a call is true or false by its locus and its sign.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit, logit

from brimstone.counts.exporters.writers import write_sites
from brimstone.counts.sites import SiteBlock
from brimstone.genome.contexts import CG, POOLED
from brimstone.study.samples import Sample, Study

CPGS, SPACING, DEPTH = 15, 5000, 20


class Tally(NamedTuple):
    calls: int
    false: int
    found: int
    planted: int


@dataclass
class Loci:
    """True levels as loci by samples, to which effects are added."""

    rng: np.random.Generator
    usual: np.ndarray
    levels: np.ndarray
    columns: dict[str, Any]
    truth: np.ndarray
    options: dict[str, Any] = field(default_factory=dict)  # those that ask the right question

    @classmethod
    def start(cls, seed: int, loci: int, **columns: Any) -> "Loci":
        """Low, middling and high loci, at each of which individuals vary to their own degree."""
        rng, samples = np.random.default_rng(seed), len(next(iter(columns.values())))
        usual = np.interp(
            rng.random(loci), [0, 0.25, 0.251, 0.65, 0.651, 1], [0.02, 0.08, 0.25, 0.75, 0.8, 0.93]
        )
        own = rng.normal(0, 0.2, (loci, samples)) * rng.lognormal(0, 0.35, (loci, 1))
        return cls(rng, usual, expit(logit(usual)[:, None] + own), columns, np.zeros(loci))

    def effects(self, share: float, least: float, most: float) -> np.ndarray:
        """At a share of the loci, a change towards the middle."""
        chosen = self.rng.permutation(len(self.usual)) < share * len(self.usual)
        return chosen * self.rng.uniform(least, most, len(chosen)) * np.sign(0.5 - self.usual)

    def add(self, pattern: Any, share: float, least: float, most: float) -> np.ndarray:
        """`pattern` has a value for each sample, or for each locus and sample."""
        effects = self.effects(share, least, most)
        self.levels += effects[:, None] * pattern
        return effects

    def plant(self, pattern: Any, share: float, least: float = 0.2, most: float = 0.3) -> "Loci":
        self.truth = self.add(pattern, share, least, most)
        return self

    def asking(self, **options: Any) -> "Loci":
        self.options = options
        return self

    def counts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Positions, and methylated reads and coverage as sites by samples."""
        rng, (loci, samples) = self.rng, self.levels.shape
        logits = logit(self.levels.clip(0.003, 0.997)).repeat(CPGS, axis=0)
        logits += rng.normal(0, 0.2, (len(logits), 1)) + rng.normal(0, 0.15, logits.shape)
        coverage = rng.poisson(rng.gamma(8, DEPTH / 8, (loci, samples)).repeat(CPGS, axis=0))
        offsets = rng.integers(4, 60, (loci, CPGS)).cumsum(axis=1)
        position = (SPACING * np.arange(loci)[:, None] + offsets).ravel()
        return position, rng.binomial(coverage, expit(logits)), coverage

    def write(self, folder: Path) -> Study:
        position, methylated, coverage = self.counts()
        samples = []
        for k, (hits, reads) in enumerate(zip(methylated.T, coverage.T, strict=True)):
            seen, cells = reads > 0, {name: str(it[k]) for name, it in self.columns.items()}
            kinds = np.full(seen.sum(), POOLED, np.int8), np.full(seen.sum(), CG, np.uint8)
            counts = (it[seen].astype(np.uint32) for it in (hits, reads - hits))
            block = SiteBlock("chr1", position[seen], *kinds, *counts)
            path = write_sites([block], folder / f"s{k:03}.parquet", contexts=["CG"])
            samples.append(
                Sample(path.stem, cells.pop("group", None), counts=(path,), columns=cells)
            )
        return Study(folder / "samples.csv", tuple(samples))

    def tally(self, regions: pl.DataFrame, limit: float = 0.05) -> Tally:
        calls = regions.filter(pl.col("qvalue") <= limit)
        loci = calls["start"].to_numpy() // SPACING
        is_true = self.truth[loci] * calls["difference"].to_numpy() > 0
        found, planted = len(set(loci[is_true])), np.count_nonzero(self.truth)
        return Tally(len(calls), int((~is_true).sum()), found, int(planted))


def two_groups(seed: int, loci: int, controls: int, cases: int) -> tuple[Loci, np.ndarray]:
    is_case = np.arange(controls + cases) >= controls
    return Loci.start(seed, loci, group=np.where(is_case, "case", "control")), is_case


def unstable_tumours(seed: int, share: float = 0.07, loci: int = 1200) -> Loci:
    """12 normals and 3 tumours that are unstable at some loci. Genotypes affect everyone."""
    study, is_case = two_groups(seed, loci, 12, 3)
    rng = study.rng
    study.add(rng.binomial(2, rng.uniform(0.2, 0.5, (loci, 1)), (loci, 15)), 0.2, 0.25, 0.25)
    is_unstable = (abs(study.usual - 0.5) < 0.3) & (rng.random(loci) < 0.375)
    study.levels += np.outer(is_unstable, is_case) * rng.normal(0, 0.14, study.levels.shape)
    return study.plant(is_case, share)


def unnamed_litters(seed: int, share: float = 0.05, loci: int = 1000) -> Loci:
    """Three litters of three on each side, which inherit effects from their parents."""
    study, is_case = two_groups(seed, loci, 9, 9)
    study.columns["litter"] = litter = np.arange(18) // 3
    parents = study.rng.binomial(2, study.rng.uniform(0.1, 0.5, (loci, 1)), (2, loci, 6))
    study.add(study.rng.binomial(1, parents[:, :, litter] / 2).sum(axis=0), 0.2, 0.22, 0.22)
    return study.plant(is_case, share)


def litters(seed: int, share: float = 0.05, loci: int = 1000) -> Loci:
    return unnamed_litters(seed, share, loci).asking(cluster="litter")


def hidden_subtype(seed: int, share: float = 0.07, subtypes: str = "aabbaabb") -> Loci:
    """A factor that the model lacks moves a quarter of the loci."""
    study, is_case = two_groups(seed, 600, len(subtypes) // 2, len(subtypes) // 2)
    study.columns["subtype"] = list(subtypes)
    study.add(np.array(list(subtypes)) == "b", 0.25, 0.2, 0.4)
    return study.plant(is_case, share, 0.15, 0.2)


def uneven_subtype(seed: int, share: float = 0.07) -> Loci:
    """The same, where it partly goes with the groups."""
    return hidden_subtype(seed, share, "aaab" + "abbb")


def impure_tumours(seed: int, share: float = 0.15) -> Loci:
    """Each case shows every DMR to its own degree, which is no factor to remove."""
    study, _ = two_groups(seed, 600, 6, 6)
    return study.plant(np.r_[np.zeros(6), np.linspace(0.4, 1, 6)], share, 0.3, 0.5)


def large_cohort(seed: int, share: float = 1 / 6, loci: int = 400) -> Loci:
    study, is_case = two_groups(seed, loci, 50, 50)
    return study.plant(is_case, share, 0.03, 0.04)


def global_loss(seed: int, share: float = 0.05) -> Loci:
    """Cases lose a quarter of their methylation everywhere, and more at the DMRs."""
    study, is_case = two_groups(seed, 600, 4, 4)
    study.plant(is_case, share, 0.3, 0.4).levels[:, is_case] *= 0.75
    return study


def interaction(seed: int, share: float = 0.07) -> Loci:
    """Two factors, whose main effects add up as levels at some loci and as logits at others."""
    mutant, treated = np.arange(16) // 8, np.arange(16) // 4 % 2
    genotype, drug = np.array(["WT", "KO"])[mutant], np.array(["mock", "drug"])[treated]
    study = Loci.start(seed, 600, genotype=genotype, treatment=drug)
    both = study.effects(0.1, 0.8, 1.4)[:, None] * (mutant + treated)
    study.levels = expit(logit(study.levels) + both)
    study.add(mutant, 0.2, 0.1, 0.3)
    study.add(treated, 0.2, 0.1, 0.3)
    return study.plant(mutant * treated, share, 0.25, 0.35).asking(design="~ genotype * treatment")


def _followed_subjects(seed: int) -> tuple[Loci, np.ndarray, np.ndarray]:
    """Eight subjects at four times, each with a level and a drift of its own at some loci."""
    subject, time = np.arange(32) // 4, np.arange(32) % 4
    group = np.where(subject >= 4, "case", "control")
    study = Loci.start(seed, 500, group=group, subject=subject, day=7 * time)
    study.add(study.rng.random((500, 8))[:, subject], 0.3, 0.2, 0.4)
    study.add(study.rng.normal(size=(500, 8))[:, subject] * time / 3, 0.15, 0.05, 0.1)
    return study, subject >= 4, time


def time_course(seed: int, share: float = 0.08) -> Loci:
    """A change that peaks and fades, which no straight line shows."""
    study, _, time = _followed_subjects(seed)
    study.plant(np.array([0, 1, 0.8, 0])[time], share, 0.1, 0.2)
    return study.asking(design="~ bs(day, df=3)", cluster="subject")


def diverging_groups(seed: int, share: float = 0.08) -> Loci:
    """Some loci change with time in everyone, and the DMRs in the cases alone."""
    study, is_case, time = _followed_subjects(seed)
    study.add(time / 3, 0.2, 0.1, 0.3)
    return study.plant(is_case * time / 3, share).asking(design="~ group * day", cluster="subject")


HARD_STUDIES: dict[str, Callable[..., Loci]] = {
    "12 normals v 3 unstable tumours": unstable_tumours,
    "litters, with --cluster": litters,
    "litters, not named": unnamed_litters,
    "a hidden subtype": hidden_subtype,
    "a hidden subtype, 3:1 v 1:3": uneven_subtype,
    "tumours of unequal purity": impure_tumours,
    "50 v 50, differences of 0.035": large_cohort,
    "a genome-wide loss of a quarter": global_loss,
    "an interaction among main effects": interaction,
    "a spline of time, repeated measures": time_course,
    "group by time, repeated measures": diverging_groups,
}
