"""The default method: fits the model on a sample of the genome, then applies it to all of it."""

import numpy as np

from brimstone.core.errors import OptionError
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Cohort
from brimstone.dmr.hmm.given_regions import judge_regions, read_regions
from brimstone.dmr.hmm.model import Model, fit_model
from brimstone.dmr.hmm.scan import scan
from brimstone.dmr.hmm.settings import HmmSettings
from brimstone.dmr.hmm.shards import load_sample, plan_shards
from brimstone.dmr.hmm.single_sites import write_single_sites
from brimstone.dmr.regions import DmrResult
from brimstone.study.design import Design

_NOISY_SCALE = 3.0  # times the median sample's


def call_regions(
    cohort: Cohort, design: Design, settings: HmmSettings, workers: Workers
) -> DmrResult:
    """Find DMRs and blocks, or test the regions that the settings name."""
    given = read_regions(settings.regions, cohort) if settings.regions else None
    shards = plan_shards(cohort, workers)
    sample = load_sample(cohort, shards, workers) if shards else None
    if not sample:
        raise OptionError(
            f"No {cohort.context} site has reads in two samples. Check --context and --exclude, "
            "and that all samples were aligned to the same genome."
        )
    model = fit_model(sample, design, settings.max_gap)
    del sample
    if given is None:
        regions, blocks = scan(cohort, shards, model, settings, workers)
    else:
        regions = judge_regions(given, cohort, shards, model, settings.min_difference, workers)
        blocks = None
    if settings.sites:
        write_single_sites(settings.sites, cohort, shards, model, workers)
    return DmrResult(regions, blocks, _notes(model), model.fitted())


def _notes(model: Model) -> list[str]:
    design, notes = model.design, []
    alone = [level for level in design.levels if design.groups.count(level) == 1]
    if not design.residual_df:
        notes.append(
            "There is no biological replication, so the q-values cover sampling noise only: they "
            "say that these samples differ, not that their groups do."
        )
    elif alone:
        notes.append(
            f"There is no biological replication in {' or '.join(alone)}. The q-values assume "
            "that a lone sample varies as the replicated ones do: they say that it stands apart, "
            "not that its group does."
        )
    scales = model.noise.scales / np.median(model.noise.scales)
    if noisy := [
        s for s, scale in zip(design.samples, scales, strict=True) if scale > _NOISY_SCALE
    ]:
        notes.append(
            f"These samples vary far more than the others, and count for less: {', '.join(noisy)}."
        )
    return notes
