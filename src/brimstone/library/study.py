"""Decides for a study's samples together. A doubtful sample follows those that are clear.

Studies do mix protocols, so a clear sample keeps its own answer, and so does one whose fragments
show that it is unlike the rest.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from brimstone.library.kinds import AMPLICON, RRBS, SHOTGUN

# What a sample can take from others.
SHARED_DECISIONS = (
    "chemistry",
    "strands",
    "fragmentation",
    "cut_sites",
    "targeted",
    "use_umis",
    "masked_ends",
)

_SHIFTS = np.array([-67, -41, 41, 67])  # Starts moved so far meet others only by chance.
_LEAST_SHARED, _MOST_SHARED_IF_UNLIKE = 0.3, 0.1
_FEWEST_SHARED, _FEWEST_TO_BE_UNLIKE = 2, 20
_SIGNS_OF_COPIES = -4.0  # Below these odds, shared ends may be of one library that was read twice.


@dataclass(frozen=True)
class SampleSurvey:
    """What some of one sample's reads show by themselves, as JSON can hold it."""

    decisions: dict[str, Any] = field(default_factory=dict)
    doubtful: list[str] = field(default_factory=list)
    odds: float = 0.0  # the log odds that its ends are fixed
    starts: list[int] = field(default_factory=list)  # distinct offsets in the reference

    def is_clear(self, name: str) -> bool:
        return name in self.decisions and name not in self.doubtful


def decide_together(surveys: Mapping[str, SampleSurvey]) -> dict[str, dict[str, Any]]:
    """For each sample, the answers to take wherever its own first pass leaves a doubt."""
    usual = _usual_answers(surveys.values())
    fixed = [it for it in surveys.values() if it.is_clear("fragmentation")]
    fixed = [it for it in fixed if it.decisions["fragmentation"] != SHOTGUN]
    kinds = {
        kind: _Starts([it for it in fixed if it.decisions["fragmentation"] == kind])
        for kind in (RRBS, AMPLICON)
    }
    everyone = _Starts(list(surveys.values()))
    answers = {}
    for sample, survey in surveys.items():
        own = {name: it for name, it in survey.decisions.items() if survey.is_clear(name)}
        answer = {name: usual.get(name, it) for name, it in survey.decisions.items()} | own
        if "fragmentation" in survey.doubtful:
            answer["fragmentation"] = _fragmentation(survey, usual, kinds, everyone)
        if answer.get("fragmentation") == RRBS and "cut_sites" in usual:
            answer.setdefault("cut_sites", usual["cut_sites"])
        answers[sample] = dict(sorted(answer.items()))
    return answers


class _Starts:
    """Where the fragments of some samples start."""

    def __init__(self, surveys: list[SampleSurvey]) -> None:
        starts = np.array([start for it in surveys for start in it.starts], np.int64)
        self._starts, self._samples = np.unique(starts, return_counts=True)

    def share_of(self, survey: SampleSurvey, is_included: bool = False) -> float:
        """The share of a sample's starts that others have too, beyond chance."""
        starts = np.array(survey.starts, np.int64)
        shared = np.isin(starts, self._starts[self._samples > is_included]).sum()
        by_chance = np.isin(starts[:, None] + _SHIFTS, self._starts).sum() / _SHIFTS.size
        return (shared - by_chance) / starts.size if shared >= _FEWEST_SHARED else 0.0


def _usual_answers(surveys: Iterable[SampleSurvey]) -> dict[str, Any]:
    """Each decision on which most of the clear samples agree, and the longest of their masks."""
    votes: dict[str, list[Any]] = {}
    for survey in surveys:
        for name in filter(survey.is_clear, survey.decisions):
            votes.setdefault(name, []).append(survey.decisions[name])
    masks = votes.pop("masked_ends", None)
    usual = {"masked_ends": np.max(masks, axis=0).tolist()} if masks else {}
    for name, values in votes.items():
        [(value, count)] = Counter(values).most_common(1)
        if 2 * count > len(values):
            usual[name] = value
    return usual


def _fragmentation(
    survey: SampleSurvey, usual: dict[str, Any], kinds: dict[str, _Starts], everyone: _Starts
) -> str:
    own: str = survey.decisions["fragmentation"]
    shares = {kind: starts.share_of(survey) for kind, starts in kinds.items()}
    if shares[likest := max(shares, key=shares.__getitem__)] >= _LEAST_SHARED:
        return likest
    if survey.odds > _SIGNS_OF_COPIES and everyone.share_of(survey, True) >= _LEAST_SHARED:
        return RRBS if own == RRBS else AMPLICON
    kind: str = usual.get("fragmentation", own)
    is_unlike = len(survey.starts) >= _FEWEST_TO_BE_UNLIKE and (
        shares.get(kind, 1) < _MOST_SHARED_IF_UNLIKE
    )
    return own if is_unlike else kind
