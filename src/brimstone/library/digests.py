"""Finds the enzymes that cut a library, from the reference's bases around the starts of its reads.

The sites are sought at any distance before a read, since another tool may have clipped it, and at
several distances at once, since diversity bases may precede it. Any palindrome may be a site.
"""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from brimstone.core.arrays import Bools, Floats, Int64s, UInt8s
from brimstone.core.wording import listed
from brimstone.genome.bases import N

# Each enzyme's site, with ^ where it cuts. AciI's is no palindrome, so it is here both ways round.
ENZYMES = {
    "C^CGG": "MspI",
    "T^CGA": "TaqI",
    "G^CWGC": "ApeKI",
    "T^TAA": "MseI",
    "C^TAG": "BfaI",
    "GG^CC": "HaeIII",
    "AG^CT": "AluI",
    "^GATC": "DpnII",
    "G^TAC": "Csp6I",
    "G^CGC": "HinP1I",
    "A^CGT": "HpyCH4IV",
    "C^CGC": "AciI",
    "G^CGG": "AciI",
    "C^CCGGG": "XmaI",
    "A^GATCT": "BglII",
    "G^GATCC": "BamHI",
}
USUAL_SITES = "C^CGG T^CGA"
LONGEST_SITE = 6
BEFORE, AFTER = 40, 40  # the bases that are looked at around a read's first
# Random fragments start as if cut in up to 5% of reads; degraded or diverse digests in 25%.
LEAST_SHARE = 0.2

_LETTERS = {"A": "A", "C": "C", "G": "G", "T": "T", "W": "AT", "N": "ACGT"}
_MOST_DIVERSITY = 3
_SHARES = np.array([0.05, 0.25, 0.6, 0.95])  # of the starts, that an enzyme may account for
_LEAST_ENRICHMENT = 4
_FIRST_ODDS, _FURTHER_ODDS, _MOST_SITES = 2.0, 12.0, 5  # odds are natural logarithms
_FEWEST_FRAGMENTS = 5


class Digest(NamedTuple):
    sites: str  # with spaces between them; only a known enzyme's has a ^
    share: float  # of the fragments, that start at one
    clipped: int  # bases between the cut and the reads, of the commonest site
    diversity: bool  # whether that number varies
    odds: float  # for a digest, against starts that are blind to the sequence

    def describe(self) -> str:
        if not self.sites:
            return "the fragments start at no enzyme's site"
        where = f"{self.clipped} bases after" if self.clipped > 0 else "at"
        diversity = ", with diversity bases" if self.diversity else ""
        return (
            f"{self.share:.0%} of fragments start {where} a site of "
            f"{enzyme_names(self.sites)}{diversity}"
        )


NO_DIGEST = Digest("", 0.0, 0, False, 0.0)


class SiteTable(NamedTuple):
    """Sites as kernels take them."""

    allowed: UInt8s  # by site and position: a bit for each base that may stand there
    lengths: Int64s
    cuts: Int64s  # 0 if it is not known


def in_order(sites: str) -> str:
    """Each site once, so that the same enzymes always have the same words."""
    words = set(sites.split())
    return " ".join([*(it for it in ENZYMES if it in words), *sorted(words - ENZYMES.keys())])


def enzyme_names(sites: str) -> str:
    names = (ENZYMES.get(site, f"an enzyme that cuts {site}") for site in sites.split())
    return listed(list(dict.fromkeys(names)))


@cache
def site_table(sites: str) -> SiteTable:
    words = [site.replace("^", "") for site in sites.split()]
    bits = {it: sum(1 << "ACGT".index(base) for base in _LETTERS[it]) for it in _LETTERS}
    allowed = [[bits[letter] for letter in word.ljust(LONGEST_SITE, "N")] for word in words]
    return SiteTable(
        np.array(allowed, np.uint8).reshape(-1, LONGEST_SITE),
        np.array([len(word) for word in words], np.int64),
        np.array([max(site.find("^"), 0) for site in sites.split()], np.int64),
    )


def find_digest(flanks: UInt8s, fragments: Int64s) -> Digest:
    """`flanks` has a row for each distinct start, as its reads run; `fragments` counts those."""
    words = sliding_window_view(flanks, LONGEST_SITE, axis=1)
    codes = (words & 3) @ 4 ** np.arange(LONGEST_SITE)
    codes[(words == N).any(axis=2)] = 4**LONGEST_SITE
    left = np.ones(len(flanks), np.bool_)
    found: list[Digest] = []
    while left.any() and len(found) < _MOST_SITES:
        digest, at_site = _likeliest(codes[left])
        if digest.odds < (_FURTHER_ODDS if found else _FIRST_ODDS):
            break
        found.append(digest)
        left[left] = ~at_site
    cut = fragments[~left].sum()
    if cut < max(_FEWEST_FRAGMENTS, LEAST_SHARE * fragments.sum()):
        return NO_DIGEST
    sites = in_order(" ".join(it.sites for it in found))
    return found[0]._replace(sites=sites, share=float(cut / fragments.sum()))


class _Candidates(NamedTuple):
    sites: list[str]
    matches: Bools  # by site, and by the code of six bases
    chance: Floats  # of a match in random bases
    prior: Floats
    cuts: Int64s


def _palindromes() -> Iterator[str]:
    for half in map("".join, [*product("ACGT", repeat=2), *product("ACGT", repeat=3)]):
        other = half[::-1].translate(str.maketrans("ACGT", "TGCA"))
        yield from (half + middle + other for middle in ("", "N")[: 4 - len(half)])


@cache
def _candidates() -> _Candidates:
    known = {site.replace("^", "") for site in ENZYMES}
    others = [site for site in _palindromes() if site not in known]
    table = site_table(" ".join(sites := [*ENZYMES, *others]))
    bases = np.arange(4**LONGEST_SITE)[:, None] >> 2 * np.arange(LONGEST_SITE) & 3
    matches = (table.allowed[:, None] >> bases.astype(np.uint8) & 1).all(axis=2)
    rest = len(ENZYMES) - 1
    prior = np.repeat([0.7, 0.2 / rest, 0.1 / len(others)], [1, rest, len(others)])
    unknown = np.zeros((len(sites), 1), np.bool_)
    return _Candidates(sites, np.hstack([matches, unknown]), matches.mean(1), prior, table.cuts)


def _likeliest(codes: Int64s) -> tuple[Digest, Bools]:
    """The site and distance with the best posterior odds, and the starts that they account for."""
    sites, matches, chance, prior, cuts = _candidates()
    starts, places = codes.shape
    words = np.array([np.bincount(it, minlength=matches.shape[1]) for it in codes.T], np.float32)
    counts = (matches.astype(np.float32) @ words.T).astype(np.float64)  # by site and place
    best, at_site = NO_DIGEST, np.zeros(starts, np.bool_)
    for width, width_prior in ((1, 0.9), (1 + _MOST_DIVERSITY, 0.1)):
        inside = sliding_window_view(counts, width, axis=1).sum(axis=2)[:, : BEFORE + 1]
        clipped = BEFORE - np.arange(BEFORE + 1) - cuts[:, None]
        # CpG islands are full of sites, so the flanks themselves tell what chance gives.
        elsewhere = counts.sum(axis=1, keepdims=True) - inside + places * chance[:, None]
        usual = np.minimum(width * elsewhere / (starts * (places - width) + places), 0.9)
        odds = _log_bayes_factor(np.minimum(inside, starts), starts, usual)
        odds += np.log(width_prior * prior[:, None] * np.where(clipped == 0, 0.7, 0.3 / BEFORE))
        odds[inside < _LEAST_ENRICHMENT * starts * usual] = 0
        if width > 1:  # Other palindromes may overlap themselves, and so be counted twice.
            odds[len(ENZYMES) :] = 0
        site, place = np.unravel_index(odds.argmax(), odds.shape)
        if odds[site, place] > best.odds:
            known = "^" in sites[site]
            gap = int(clipped[site, place]) - (width - 1) if known else 0
            best = Digest(sites[site], 0.0, gap, width > 1, float(odds[site, place]))
            at_site = matches[site, codes[:, place : place + width]].any(axis=1)
    return best, at_site


def _log_bayes_factor(hits: Floats, trials: int, usual: Floats) -> Floats:
    rates = usual + (1 - usual) * _SHARES[:, None, None]
    ratios = hits * np.log(rates / usual) + (trials - hits) * np.log((1 - rates) / (1 - usual))
    return np.logaddexp.reduce(ratios, axis=0) - np.log(_SHARES.size)
