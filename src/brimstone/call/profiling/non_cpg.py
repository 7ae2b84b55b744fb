"""Why cytosines outside CpGs read as methylated: NOMe-seq's enzyme, biology, or failed conversion.

Molecules that escaped conversion are found by a mixture. Each fragment has a rate at which its CHH
cytosines are retained, and EM fits how common each rate is. A high rate is an escape, unless the
other fragments at the same sites have it too, as in a plant's transposons.
"""

from collections.abc import Callable

import numpy as np

from brimstone.call.fates import KEPT
from brimstone.call.filters.unconverted import FEWEST_RETAINED, MOST_CALLS, by_fragment
from brimstone.call.fragment_calls import NO_MATE, FragmentCalls, Fragments
from brimstone.call.main_pass import NON_CPG, Caller
from brimstone.call.profiling.sampled import Sampled
from brimstone.call.site_counts import METHYLATED, UNMETHYLATED
from brimstone.core.arrays import Bools, Floats, Int64s
from brimstone.genome.bases import A, C, G, N, T
from brimstone.genome.contexts import CHG, CHH
from brimstone.library.chemistries import BISULFITE, CONVERT_UNMETHYLATED, NOME
from brimstone.library.profile import GIVEN, LibraryProfile

_READS = 50_000
# M.CviPI marks from 8% of GpCs up. No tissue favours a G before the cytosine.
_LEAST_GPC_EXCESS, _LEAST_GPC_RATIO, _LEAST_GPC_Z = 0.04, 1.5, 6
_DOUBTFUL_GPC_EXCESS = 0.01

_RATES = np.array([0.001, 0.005, 0.02, 0.05, *np.arange(1, 10) / 10, 0.96, 0.995])
_EM_ROUNDS = 200
# Neurons methylate mostly CA, a third of CHH, so none of their molecules reaches one half.
_LEAST_ESCAPE_RATE, _WHOLE_ESCAPE_RATE = 0.5, 0.9
_ORDINARY_SHARE, _LEAST_ABOVE_ORDINARY = 0.15, 0.4
# Methylation is real where other fragments there are so far above the mean.
_REAL_IF_PARTIAL, _REAL_IF_WHOLE, _FEWEST_NEIGHBOURS = 0.1, 0.25, 30
_LEAST_ESCAPED = 0.001  # Fewer move no level, and are not worth looking for.
_EVEN_RATIO, _FEWEST_CALLS = 2, 200


def recognise_nome(sampled: Sampled, profile: LibraryProfile) -> LibraryProfile:
    if profile.chemistry != BISULFITE or profile.evidence.get("chemistry") == GIVEN:
        return profile
    calls = _by_neighbour(sampled, profile, -1)[CHH]
    gpc, other = calls[G], calls[[A, C, T]].sum(axis=0)
    if min(gpc.sum(), other.sum()) == 0:
        return profile
    marked, plain, both = (it[METHYLATED] / it.sum() for it in (gpc, other, gpc + other))
    error = np.sqrt(both * (1 - both) * (1 / gpc.sum() + 1 / other.sum()))
    excess = max(_LEAST_GPC_EXCESS, (_LEAST_GPC_RATIO - 1) * plain, _LEAST_GPC_Z * error)
    evidence = f"{marked:.1%} of GpC cytosines are methylated, and {plain:.1%} of other CHH"
    if marked - plain >= excess:
        return profile.decide("chemistry", NOME, evidence)
    may_be = marked - plain + 2 * error >= _DOUBTFUL_GPC_EXCESS
    if may_be and profile.study.get("chemistry", NOME) == NOME:
        return profile.decide("chemistry", BISULFITE, evidence, clear=False)
    return profile


def find_escapes(sampled: Sampled, profile: LibraryProfile) -> LibraryProfile:
    settings = sampled.sample.settings
    automatic = settings.conversion_filter and settings.max_unconverted is None
    if automatic and profile.chemistry in CONVERT_UNMETHYLATED:
        fragments = _measure_non_cpg(sampled, profile, _fragments_and_neighbours)
        share, limits = _fit_escapes(*np.hstack([np.empty((4, 0)), *fragments]))
        evidence = f"about {share:.1%} of fragments escaped conversion"
        profile = profile.decide("unconverted", limits, evidence)
    sampled.each(Caller(sampled.sample, profile).filter_fragments)
    return profile


def judge_evenness(sampled: Sampled, profile: LibraryProfile) -> LibraryProfile:
    """Conversion fails alike in all contexts. Neurons methylate CA, and plants CHG."""
    if profile.chemistry not in CONVERT_UNMETHYLATED:
        return profile
    calls = _by_neighbour(sampled, profile, 1)
    classes = {"CHG": calls[CHG].sum(axis=0)} | {
        f"C{letter}H": calls[CHH, base] for letter, base in zip("ACT", (A, C, T), strict=True)
    }
    if min(it.sum() for it in classes.values()) < _FEWEST_CALLS:
        return profile
    levels = {name: it[METHYLATED] / it.sum() for name, it in classes.items()}
    even = bool(max(levels.values()) <= _EVEN_RATIO * min(levels.values()))
    evidence = ", ".join(f"{name} {level:.1%}" for name, level in levels.items())
    return profile.decide("even_non_cpg", even, evidence)


def _measure_non_cpg(
    sampled: Sampled, profile: LibraryProfile, measure: Callable[[FragmentCalls], np.ndarray]
) -> list[np.ndarray]:
    """On the calls of each window's first fragments, which lie as deep as all do."""
    caller = Caller(sampled.sample, profile)
    windows = [it for it in sampled.windows if not it.on_control]
    share = _READS / max(sum(it.rows.size for it in windows), 1)

    def work(fragments: Fragments) -> np.ndarray:
        rows = fragments.rows
        early = np.arange(rows.size) < share * rows.size
        early |= (rows["mate"] != NO_MATE) & early[rows["mate"]]
        return measure(caller.calls(fragments, early & (rows["fate"] == KEPT), NON_CPG))

    return list(sampled.workers.map(work, windows))


def _by_neighbour(sampled: Sampled, profile: LibraryProfile, step: int) -> Int64s:
    """Calls by context, by the base so far along the cytosine's strand, and by state."""
    none = np.zeros((CHH + 1, N + 1, 2), np.int64)

    def count(batch: FragmentCalls) -> Int64s:
        counts = batch.sums()[0]
        cell = counts.context * (N + 1) + batch.neighbours(step)
        states = (counts.reads[:, state] for state in (METHYLATED, UNMETHYLATED))
        sums = np.column_stack([np.bincount(cell, it, none.size // 2) for it in states])
        return sums.astype(np.int64).reshape(none.shape)

    return sum(_measure_non_cpg(sampled, profile, count), none)


def _fragments_and_neighbours(batch: FragmentCalls) -> Floats:
    """For each fragment: its CHH calls and those retained; then the number of its sites that other
    fragments cover, and the sum of their levels there."""
    counts, calls = batch.sums()[0], batch.calls
    chosen = np.flatnonzero((calls["fate"] == KEPT) & (counts.context[calls["site"]] == CHH))
    state, site, read = (calls[column][chosen] for column in ("state", "site", "read"))
    retained = state == METHYLATED
    others = counts.depth[site] - 1
    level = (counts.reads[site, METHYLATED] - retained) / np.maximum(others, 1)
    columns = (None, retained, others > 0, level)
    sums = np.array([by_fragment(batch.rows, read, it) for it in columns], np.float64)
    return sums[:, sums[0] > 0]


def _fit_escapes(
    calls: Floats, retained: Floats, shared: Floats, neighbours: Floats
) -> tuple[float, Int64s]:
    """The share that escaped, and for each number of calls the retained ones that show it."""
    if not calls.size:
        return 0, np.empty(0, np.int64)
    kinds, kind, repeats = np.unique(calls + 1j * retained, return_inverse=True, return_counts=True)
    likelihoods, weights = _likelihoods(kinds.real, kinds.imag), np.ones(_RATES.size)
    for _ in range(_EM_ROUNDS):
        belonging = likelihoods * weights / (likelihoods @ weights)[:, np.newaxis]
        weights = repeats @ belonging / calls.size
    evidence, levels = (np.bincount(kind, it) @ belonging for it in (shared, neighbours))
    above_mean = levels / np.maximum(evidence, 1e-9) - retained.sum() / calls.sum()
    escapes = _are_escapes(weights, above_mean, evidence >= _FEWEST_NEIGHBOURS)
    if (share := float(weights[escapes].sum())) < _LEAST_ESCAPED:
        return share, np.empty(0, np.int64)
    total, kept = np.indices((MOST_CALLS + 1, MOST_CALLS + 2))
    joint = _likelihoods(total, np.minimum(kept, total)) * weights
    escaped = (joint @ escapes > joint @ ~escapes) & (kept >= FEWEST_RETAINED) | (kept > total)
    return share, escaped.argmax(axis=1)


def _are_escapes(weights: Floats, neighbours_above_mean: Floats, has_neighbours: Bools) -> Bools:
    ordinary = _RATES[np.searchsorted(weights.cumsum(), _ORDINARY_SHARE)]
    high = max(_LEAST_ESCAPE_RATE, ordinary + _LEAST_ABOVE_ORDINARY) <= _RATES
    whole = _RATES >= _WHOLE_ESCAPE_RATE
    alone = neighbours_above_mean < np.where(whole, _REAL_IF_WHOLE, _REAL_IF_PARTIAL)
    return high & np.where(has_neighbours, alone, whole)


def _likelihoods(calls: np.ndarray, retained: np.ndarray) -> Floats:
    """Under each rate, in a new last axis, relative to the best."""
    logs = np.multiply.outer(retained, np.log(_RATES))
    logs += np.multiply.outer(calls - retained, np.log1p(-_RATES))
    return np.exp(logs - logs.max(axis=-1, keepdims=True))
