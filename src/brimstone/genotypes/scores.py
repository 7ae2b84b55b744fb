"""What a study's genotypes say of its donors: scores only, from which no one can be identified."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Floats
from brimstone.core.summaries import read_summary, write_summary


class Genotyped(NamedTuple):
    """Scores are log10 odds."""

    sample: str
    variants: int  # sure ones, in its fingerprint
    is_outbred: bool
    mixture_score: float  # for two individuals against one
    mixture_share: float  # of the reads that are the other's, roughly
    mixture_sites: int  # that have enough reads to tell
    read_groups: list[tuple[str, str, float]]  # each two, and the score for one donor


class Donors(NamedTuple):
    samples: list[Genotyped]
    scores: Floats  # samples by samples: log10 odds for one donor against two

    def write(self, path: Path) -> None:
        rows = [" ".join(f"{score:.1f}" for score in row) for row in self.scores]
        write_summary({"samples": [it._asdict() for it in self.samples], "scores": rows}, path)

    @classmethod
    def read(cls, path: Path) -> "Donors":
        saved = read_summary(path)
        scores = np.array([row.split() for row in saved["scores"]], float)
        return cls([Genotyped(**it) for it in saved["samples"]], scores)
