"""Sets what the genotypes say of donors against what the sheet says."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from brimstone.core.arrays import Bools, Int64s
from brimstone.core.wording import listed
from brimstone.genotypes.scores import Donors
from brimstone.qc.findings import Finding, Kind
from brimstone.study.record import RunRecord
from brimstone.study.results import RunResults

SURE = 3  # log10 odds
_FEWEST_MIXTURE_SITES = 20
_NAMES_A_DONOR = re.compile(
    r"(patient|donor|individual|subject|person|participant|animal|mouse)\W?_?(id)?"
)
_MAY_NAME_A_DONOR = re.compile(r"pair\W?_?(id)?")
_CHECK = "Check the sheet and the tubes, then correct the sheet or leave the sample out."


def read_identity(run: RunResults) -> "Identity | None":
    """None if no sample has genotypes, as when all begin as counts."""
    if all(it.began_as == "counts" for it in run.record.samples) or not run.folder.donors.exists():
        return None
    return Identity(Donors.read(run.folder.donors), run.record)


@dataclass(frozen=True, eq=False)
class Identity:
    """Arrays have an entry for each sample that began as reads or alignments."""

    donors: Donors
    record: RunRecord

    @cached_property
    def names(self) -> np.ndarray:
        return np.array([it.sample for it in self.donors.samples])

    @cached_property
    def is_mixed(self) -> Bools:
        """A sample that matches two different donors mixes them, unless it is their hybrid."""
        samples = self.donors.samples
        matches = (self._matches & np.array([it.is_outbred for it in samples])).astype(np.float32)
        bridges = np.any((matches @ self._differ.astype(np.float32)) * matches, axis=1)
        # A tumour that lost alleles matches its normal, and need not match another tumour of it.
        own = self._declared(self._donor_columns)
        return np.array([it.mixture_score > SURE for it in samples]) | (
            bridges & np.any(self._matches & ~own, axis=1)
        )

    @cached_property
    def donor(self) -> Int64s:
        """A number that the samples of one donor share. A mixed sample has its own."""
        return connected_components(self._matches & ~self.is_mixed & ~self.is_mixed[:, None])[1]

    @cached_property
    def can_tell(self) -> Bools:
        """Whether a sample surely matches, or surely differs from, each of the others.

        One that can be told from none, such as a failed library, doesn't count against the rest.
        """
        is_settled = self._matches | self._differ | (self.donor == self.donor[:, None])
        is_known = is_settled.sum(axis=1) >= min(self.names.size, 2)
        return is_known & is_settled[:, is_known].all(axis=1)

    def verdicts(self) -> dict[str, dict[str, Any]]:
        """By sample, as the page and summary.json show them."""
        scores = np.where(np.eye(self.names.size), -np.inf, self.donors.scores)
        return {
            it.sample: {
                "donor": int(self.donor[at]) + 1,
                "same_donor": [name for name in self._of_donor(at) if name != it.sample],
                "can_tell": bool(self.can_tell[at]),
                "variants": it.variants,
                "best_score": float(scores[at].max()) if self.names.size > 1 else None,
                "is_mixed": self._holds_two(at),
                "mixture_score": round(it.mixture_score, 1),
            }
            for at, it in enumerate(self.donors.samples)
        }

    def findings(self) -> list[Finding]:
        found = [*self._mixtures(), *self._broken_pairs(), *self._shared_donors()]
        if not self.can_tell.all():
            detail = (
                "Too few variants were read to tell these samples from some others. That is usual "
                "for an inbred strain, a small panel or very few reads."
            )
            names = self.names[~self.can_tell].tolist()
            found.append(
                Finding(Kind.IDENTITY, names, "Genotypes can't tell the donors", detail, False)
            )
        return found

    @cached_property
    def _matches(self) -> Bools:
        # Among many samples, two strangers may look alike by chance.
        least = SURE + np.log10(max(self.names.size * (self.names.size - 1) / 2, 1))
        return (self.donors.scores > least) & ~np.eye(self.names.size, dtype=bool)

    @cached_property
    def _differ(self) -> Bools:
        return self.donors.scores < -SURE

    def _holds_two(self, at: int) -> bool | None:
        sample = self.donors.samples[at]
        if self.is_mixed[at] or any(score < -SURE for *_, score in sample.read_groups):
            return True
        is_one = sample.mixture_sites >= _FEWEST_MIXTURE_SITES and sample.mixture_score < 0
        return False if is_one else None

    def _of_donor(self, at: int) -> list[str]:
        return self.names[self.donor == self.donor[at]].tolist()

    def _cells(self, column: str | None) -> np.ndarray:
        """Of the sheet; for None, the groups."""
        cells = {
            it.name: it.columns.get(column) if column else it.group for it in self.record.samples
        }
        return np.array([cells.get(name) or "" for name in self.names])

    def _declared(self, columns: list[str]) -> Bools:
        """Which two samples share a value in any of some columns."""
        shared = np.eye(self.names.size, dtype=bool)
        for cells in map(self._cells, columns):
            shared |= (cells == cells[:, None]) & (cells != "")
        return shared

    @cached_property
    def _related_columns(self) -> list[str]:
        settings = [it.settings for it in self.record.comparisons]
        given = {str(it.get(option)).lower() for it in settings for option in ("paired", "cluster")}
        return [
            column
            for column in self._columns
            if column.lower() in given or _MAY_NAME_A_DONOR.fullmatch(column.lower())
        ]

    @cached_property
    def _columns(self) -> list[str]:
        return list(dict.fromkeys(column for it in self.record.samples for column in it.columns))

    @cached_property
    def _donor_columns(self) -> list[str]:
        """Pairs may be littermates or matched controls. They stand for donors if most samples
        have the donor of one in another group, as strains that make up the groups don't."""
        groups = self._cells(None)
        crosses = np.any(self._matches & (groups != groups[:, None]), axis=1).mean() >= 0.5
        named = [it for it in self._columns if _NAMES_A_DONOR.fullmatch(it.lower())]
        return named or (self._related_columns if crosses else [])

    def _mixtures(self) -> Iterator[Finding]:
        for at, it in enumerate(self.donors.samples):
            if apart := [f"{a} against {b}" for a, b, score in it.read_groups if score < -SURE]:
                detail = (
                    f"The genotypes of its read groups differ: {listed(apart, 3)}. One lane or "
                    "file is from another sample. Check its rows in the sheet."
                )
                yield Finding(
                    Kind.IDENTITY, [it.sample], "A lane is from another individual", detail
                )
            elif self.is_mixed[at]:
                alike = self.names[self._matches[at]].tolist()
                sign = (
                    f"About {it.mixture_share:.0%} or more of its reads have other genotypes"
                    if it.mixture_score > SURE
                    else f"It has the variants of {listed(alike)}, which are not of one donor"
                )
                detail = f"{sign}. Its levels mix the two. Leave it out, or sequence it again."
                yield Finding(Kind.IDENTITY, [it.sample], "A sample mixes two individuals", detail)

    def _broken_pairs(self) -> Iterator[Finding]:
        for column in self._donor_columns[:1]:
            cells, broken = self._cells(column), defaultdict(list)
            differ = self._declared([column]) & self._differ & (self.donor != self.donor[:, None])
            for at in np.flatnonzero(differ.any(axis=1)):
                broken[cells[at]].append(at)
            for value, members in broken.items():
                names = self.names[members].tolist()
                elsewhere = [
                    f"{self.names[at]} matches {listed(others)}."
                    for at in members
                    if (others := self.names[self._matches[at] & (cells != value)].tolist())
                ]
                detail = (
                    f"The sheet gives {listed(names)} the {column} {value}, but their genotypes "
                    f"differ. {' '.join([*elsewhere, _CHECK])}"
                )
                yield Finding(Kind.IDENTITY, names, "A pair is not from one individual", detail)

    def _shared_donors(self) -> Iterator[Finding]:
        """Sharing is a fault only where it is the exception. A cell line's samples all share."""
        sizes, groups = Counter(self.donor.tolist()), self._cells(None)
        declared = self._declared([*self._donor_columns, *self._related_columns])
        undeclared = (self.donor == self.donor[:, None]) & ~declared
        is_exception = undeclared.any(axis=1).mean() <= 0.5 and len(sizes) > 2
        for donor in np.unique(self.donor[undeclared.any(axis=1)]):
            own = self.donor == donor
            repeats = own & np.any(undeclared & (groups == groups[:, None]), axis=1)
            is_a_line = repeats.sum() > 2 and np.all(own[np.isin(groups, groups[repeats])])
            is_outbred = any(self.donors.samples[at].is_outbred for at in np.flatnonzero(own))
            if repeats.any() and is_exception and is_outbred and not is_a_line:
                detail = (
                    "They have the same genotypes, while the other samples differ. As replicates "
                    "they make DMRs look surer than they are. If they are one individual or twins, "
                    "give them one value in a column and use --cluster. If not, one is mislabelled."
                )
                names = self.names[repeats].tolist()
                yield Finding(Kind.IDENTITY, names, "Replicates are from one individual", detail)
