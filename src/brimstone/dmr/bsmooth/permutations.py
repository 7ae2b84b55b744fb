"""Family-wise error rates: how often relabelled samples give a region at least as good."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Floats, Int64s
from brimstone.dmr.bsmooth.model import Model, orthonormal

_SEED = 2012
_DRAWS_FOR_EACH = 30


class Front(NamedTuple):
    """The regions that no other beats in both score and size, by falling score."""

    score: Floats
    size: Int64s

    @classmethod
    def of(cls, score: Floats, size: Int64s) -> "Front":
        order = np.argsort(-score)
        larger = np.diff(np.maximum.accumulate(size[order]), prepend=-1) > 0
        return cls(score[order][larger], size[order][larger])

    @classmethod
    def join(cls, fronts: Sequence["Front"]) -> "Front":
        scores, sizes = zip(*fronts, strict=True)
        return cls.of(np.concatenate(scores), np.concatenate(sizes))


def relabel(model: Model, wanted: int, symmetric: bool) -> list[Model]:
    """Up to `wanted` distinct relabellings, drawn within pairs and categorical covariates.

    The true labels and their mirror image are never among them. If the test is `symmetric`, no
    relabelling appears together with its mirror image either.
    """
    categories = model.nuisance[:, np.isin(model.nuisance, (0, 1)).all(axis=0)]
    strata = np.unique(categories, axis=0, return_inverse=True)[1].ravel()
    places = np.argsort(strata, kind="stable")
    random = np.random.default_rng(_SEED)
    probe = random.normal(size=len(strata))
    truth = _fingerprint(model, probe)
    found: dict[bytes, Model] = {}
    drawn = set()
    for _ in range(_DRAWS_FOR_EACH * wanted):
        order = np.empty_like(places)
        order[places] = np.lexsort([random.random(len(strata)), strata])
        other = Model(model.tested[order], model.nuisance, model.varies[order])
        if (labels := other.tested.tobytes()) in drawn:  # as most are, in a small design
            continue
        drawn.add(labels)
        key = _fingerprint(other, probe)
        if key is not None and key != truth:
            found.setdefault(key if symmetric else labels, other)
        if len(found) == wanted:
            break
    return list(found.values())


def _fingerprint(model: Model, probe: Floats) -> bytes | None:
    """What models share that test the same contrasts, or None if they can't be estimated."""
    basis = orthonormal(model.adjusted(np.ones(len(probe), bool)))
    if basis.shape[1] < model.tested.shape[1]:
        return None
    return np.rint(basis @ (basis.T @ probe) * 1e6).astype(np.int64).tobytes()


def family_wise_rates(score: Floats, size: Int64s, fronts: Sequence[Front]) -> Floats:
    """The share of relabellings with a region of at least each score and size."""
    beaten = np.zeros(len(score))
    for front in fronts:
        as_high = np.searchsorted(-front.score, -score, "right")
        beaten += np.r_[-1, front.size][as_high] >= size
    return beaten / len(fronts)
