"""Fisher's exact test and odds ratio for each site's table of group by methylation."""

import math

import numpy as np

from brimstone.core.arrays import Floats, Int64s
from brimstone.core.kernels import inner_kernel, kernel

_TIE = 1 + 1e-7  # tables this close in probability count as equally likely, as in R
_TINY = 1e-300

Margins = tuple[int, int, int]  # the case's reads, the control's reads, the methylated of both


@inner_kernel
def _margins(methylated: Int64s, coverage: Int64s, site: int) -> Margins:
    return coverage[1, site], coverage[0, site], methylated[0, site] + methylated[1, site]


@inner_kernel
def _possible(margins: Margins) -> tuple[int, int]:
    """The fewest and the most methylated reads that the case can have."""
    case, control, hits = margins
    return max(0, hits - control), min(case, hits)


@inner_kernel
def _rise(x: int, margins: Margins) -> float:
    """How much likelier by chance are x + 1 methylated reads in the case than x."""
    case, control, hits = margins
    return float(case - x) * (hits - x) / (float(x + 1) * (control - hits + x + 1))


@inner_kernel
def _onward(x: int, step: int, margins: Margins) -> float:
    """The same ratio for x + `step`, which is 1 or -1."""
    return _rise(x, margins) if step > 0 else 1 / _rise(x - 1, margins)


@inner_kernel
def _tail(margins: Margins, start: int, end: int, most: float) -> tuple[float, float]:
    """Sum the chances beyond `start` as far as `end`, relative to its own: all, and to `most`."""
    step = 1 if end > start else -1
    chance, total, rare = 1.0, 0.0, 0.0
    for x in range(start, end, step):
        chance *= _onward(x, step, margins)
        total += chance
        if chance <= most:
            rare += chance
        if chance < _TINY:
            break
    return total, rare


@kernel
def exact_pvalues(methylated: Int64s, coverage: Int64s) -> Floats:
    """Two-sided p-values, for counts in two rows: the control, then the case."""
    pvalue = np.empty(methylated.shape[1])
    for site in range(len(pvalue)):
        seen, margins = methylated[1, site], _margins(methylated, coverage, site)
        lowest, highest = _possible(margins)
        case, control, hits = margins
        mode = int((case + 1.0) * (hits + 1) / (case + control + 2))
        chance = _TIE
        step = 1 if seen > mode else -1
        for x in range(mode, seen, step):
            chance *= _onward(x, step, margins)
            if chance < _TINY:
                break
        below, rare_below = _tail(margins, mode, lowest, chance)
        above, rare_above = _tail(margins, mode, highest, chance)
        pvalue[site] = 1.0 if chance >= 1 else (rare_below + rare_above) / (1 + below + above)
    return pvalue


@inner_kernel
def _excess(margins: Margins, seen: int, log_odds: float) -> tuple[float, float]:
    """The mean and the variance of the case's methylated reads less `seen`, at given odds."""
    lowest, highest = _possible(margins)
    odds, total, first, second = math.exp(log_odds), 1.0, 0.0, 0.0
    for step, end in ((1, highest), (-1, lowest)):
        chance = 1.0
        for x in range(seen, end, step):
            chance *= _onward(x, step, margins) * (odds if step > 0 else 1 / odds)
            distance = float(x + step - seen)
            total += chance
            first += chance * distance
            second += chance * distance * distance
            if chance < 1e-17 * total:
                break
    return first / total, second / total - (first / total) ** 2


@kernel
def log2_odds_ratios(methylated: Int64s, coverage: Int64s) -> Floats:
    """Conditional maximum-likelihood estimates, positive where the case is more methylated."""
    result = np.empty(methylated.shape[1])
    for site in range(len(result)):
        seen, margins = methylated[1, site], _margins(methylated, coverage, site)
        lowest, highest = _possible(margins)
        least, most = seen == lowest, seen == highest
        if least or most:
            result[site] = math.nan if least and most else -math.inf if least else math.inf
            continue
        # Newton's method, from odds at which the table seen is the likeliest.
        log_odds = -math.log(_rise(seen - 1, margins) * _rise(seen, margins)) / 2
        for _ in range(5):
            mean, variance = _excess(margins, seen, log_odds)
            log_odds -= mean / variance
        result[site] = log_odds / math.log(2)
    return result
