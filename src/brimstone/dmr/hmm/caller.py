"""The default method: fits the model on a sample of the genome, then applies it to all of it."""

from dataclasses import asdict

from brimstone.core.errors import OptionError
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Cohort
from brimstone.dmr.hmm.model import fit_model
from brimstone.dmr.hmm.results import overview
from brimstone.dmr.hmm.results.given_regions import judge_regions, read_regions
from brimstone.dmr.hmm.results.scan import scan
from brimstone.dmr.hmm.results.single_sites import write_single_sites
from brimstone.dmr.hmm.settings import HmmSettings
from brimstone.dmr.hmm.shards import load_sample, plan_shards
from brimstone.dmr.regions import DmrResult, newer_columns_last, significant
from brimstone.study.design import Design


def call_regions(
    cohort: Cohort, design: Design, settings: HmmSettings, workers: Workers
) -> DmrResult:
    """Find DMRs and blocks, or test the regions that the settings name."""
    design = design.in_order_of_names()  # so that the order of the sheet's rows can't matter
    cohort = cohort.select(design.samples)
    given, shards = read_regions(settings, cohort), plan_shards(cohort, workers)
    loaded = load_sample(cohort, shards, design, settings, workers) if shards else None
    if not loaded or not len(loaded[1]):
        raise OptionError(
            f"No {cohort.context} site has enough reads in enough samples. Check --context, "
            "--exclude and any limit on coverage, and that all samples were aligned to one genome."
        )
    loader, model = loaded[0], fit_model(loaded[1], design, cohort.context, settings.max_gap)
    typical = overview.Typical.of(loaded[1], model, settings.max_gap)
    del loaded
    blocks = power = None
    if given is None and not settings.tiles:
        regions, blocks, totals, least_score = scan(loader, shards, model, workers)
        power = overview.power(typical, model, least_score)
        has_few = significant(regions).height < overview.FEW_CALLS
        notes = [overview.note_on_power(power)] if has_few else []
    else:
        regions, totals, notes = judge_regions(given, loader, shards, model, workers)
    if settings.sites:
        write_single_sites(settings.sites, loader, shards, model, workers)
    overall = overview.global_difference(totals, model.design)
    notes = [
        *overview.notes_on_samples(model),
        *overview.note_on_global(overall, typical),
        *overview.notes_on_sites(totals),
        *notes,
    ]
    learnt = {"global_difference": overall and asdict(overall), "power": power and asdict(power)}
    blocks = None if blocks is None else newer_columns_last(blocks)
    return DmrResult(newer_columns_last(regions), blocks, notes, model.fitted() | learnt)
