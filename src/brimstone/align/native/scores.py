"""Scores: log-odds that a read base came from a text base rather than from anywhere.

They allow for the base's quality, as in LAST (Frith 2010). A read's C counts as T, and either
matches a C or a T of the text, so no score depends on methylation. A point is half a decibel:
a place that scores 20 points more than another is ten times as likely.
"""

import numpy as np

from brimstone.core.arrays import Float32s, Int16s
from brimstone.core.kernels import inner_kernel
from brimstone.genome.bases import N

DECIBEL = 2
CLIP = 26 * DECIBEL  # for each end of the read that is left out
GAP_OPEN = 37 * DECIBEL
GAP_EXTEND = 3 * DECIBEL  # for each base of a gap, the first too

DIVERGENCE = 0.002  # of the sample from the reference


def _tables() -> tuple[Float32s, Int16s, Int16s]:
    error = np.tile(np.minimum(10 ** (-np.arange(256) / 10) + DIVERGENCE, 0.75), (N + 1, 1))
    error[N] = 0.75
    # C and T are one letter, twice as common as A or G. An error that swaps them goes unseen.
    letters = np.array([1, 2, 1, 2, 1])[:, None]
    seen_error = error * (4 - letters) / 3
    match = np.rint(10 * DECIBEL * np.log10((1 - seen_error) * 4 / letters))
    mismatch = np.rint(10 * DECIBEL * np.log10(error * 4 / 3))
    return (
        seen_error.astype(np.float32),
        match.astype(np.int16),
        (match - mismatch).astype(np.int16),
    )


# By base code and quality: the chance of a mismatch, a match's score, and what a mismatch loses.
ERROR, MATCH, LOSS = _tables()

_LIKELIHOODS = 10 ** (-np.arange(300 * DECIBEL) / (10 * DECIBEL))


@inner_kernel
def likelihood(points_below: int) -> float:
    """The likelihood of a place that scores so much below another, as a share of the other's."""
    return _LIKELIHOODS[min(points_below, len(_LIKELIHOODS) - 1)]
