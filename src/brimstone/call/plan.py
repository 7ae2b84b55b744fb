"""What holds for a whole sample: its protocol, the meaning of its flags, and its masks.

Counting starts from a guess. The tallies so far are reviewed each time that their size doubles,
and at the end; where they call for another plan, counting starts again. Most changes come within
the first batch, so a sample is read about once, yet every decision has been held against all of it.
"""

from dataclasses import dataclass, replace

import numpy as np

from brimstone.call.bias import widen_masks
from brimstone.call.contigs import SAME_FASTA
from brimstone.call.duplicates import Layout, recognise_protocol, umis_vary
from brimstone.call.evidence import FAR
from brimstone.call.fates import KEPT, UNCONVERTED
from brimstone.call.sample import Sample
from brimstone.call.settings import AUTO, RRBS, SHOTGUN, CallSettings
from brimstone.call.strands import FLAGS_HOLD, choose_flag_rule
from brimstone.call.tallies import Tallies
from brimstone.core.arrays import Bools
from brimstone.core.errors import InputError
from brimstone.genome.contexts import CG
from brimstone.library import kinds as library

MOST_WIDENINGS = 40
# Against an unrelated sequence, half of the cytosines read as neither C nor T.
_UNLIKE_SHARE, _FEWEST_SITES = 0.25, 50
_LEAST_CONVERSION, _FEWEST_CALLS = 0.2, 300


@dataclass(frozen=True, eq=False)
class Plan:
    protocol: str
    masks: Bools  # by lane, origin and distance
    use_umis: bool
    flag_rule: int = FLAGS_HOLD
    widenings: int = 0
    next_review: int = 1  # in reads

    def removes_by_position(self, settings: CallSettings) -> bool:
        """Whether fragments with no UMI are duplicates when they share their ends."""
        automatic = settings.duplicates == AUTO and self.protocol == SHOTGUN
        return automatic or settings.duplicates == "remove"

    def removes_by_umi(self, settings: CallSettings) -> bool:
        return self.use_umis and settings.duplicates in (AUTO, "remove")


def first_plan(sample: Sample) -> Plan:
    settings = sample.settings
    protocol = _stated_protocol(sample) or SHOTGUN
    return Plan(protocol, given_masks(sample), use_umis=not settings.ignore_umis)


def given_masks(sample: Sample) -> Bools:
    masks = np.arange(FAR + 1) < np.array(sample.settings.given_masks)[:, np.newaxis]
    return np.tile(masks, (len(sample.lanes.names), 1, 1))


def review(plan: Plan, tallies: Tallies, sample: Sample) -> Plan | None:
    """A better plan, if the tallies show one. Data that can't be called are refused."""
    _check_genome(tallies, sample)
    if (flag_rule := choose_flag_rule(tallies.flag_votes)) != plan.flag_rule:
        return replace(plan, flag_rule=flag_rule)
    _check_chemistry(tallies, sample)
    protocol = _stated_protocol(sample) or recognise_protocol(Layout(*tallies.layout))
    use_umis = not sample.settings.ignore_umis and umis_vary(tallies.umi_bins)
    if (protocol, use_umis) != (plan.protocol, plan.use_umis):
        return replace(plan, protocol=protocol, use_umis=use_umis, masks=given_masks(sample))
    may_widen = sample.settings.finds_masks and plan.widenings < MOST_WIDENINGS
    if may_widen and (masks := better_masks(plan, tallies)) is not None:
        return replace(plan, masks=masks, widenings=plan.widenings + 1)
    return None


def better_masks(plan: Plan, tallies: Tallies) -> Bools | None:
    """In RRBS and amplicons a position is a locus, so bias can't be told from biology."""
    return widen_masks(plan.masks, tallies.bias) if plan.protocol == SHOTGUN else None


def _stated_protocol(sample: Sample) -> str | None:
    if sample.settings.protocol != AUTO:
        return sample.settings.protocol
    groups = [group for bam in sample.bams for group in bam.read_groups]
    protocols = {it.protocol for it in library.libraries_in_header({"RG": groups})}
    return RRBS if protocols == {library.RRBS} else None


def _check_genome(tallies: Tallies, sample: Sample) -> None:
    seen, unlike = tallies.sites_seen, tallies.sites_unlike
    places = {f"on {sample.contigs.names[it]}": (unlike[it], seen[it]) for it in unlike}
    for place, (wrong, sites) in ({"overall": (unlike.total(), seen.total())} | places).items():
        if sites >= _FEWEST_SITES and wrong > _UNLIKE_SHARE * sites:
            raise InputError(
                sample.bams[0].source,
                f"it is from another genome build: {place}, the reads show neither C nor T at "
                f"{wrong / sites:.0%} of the cytosines of {sample.contigs.reference.fasta}",
                SAME_FASTA,
            )


def _check_chemistry(tallies: Tallies, sample: Sample) -> None:
    methylated, unmethylated = tallies.levels[CG + 1 :].sum(axis=0)
    escaped, kept = tallies.reads[UNCONVERTED], tallies.reads[KEPT]
    converted = unmethylated / max(methylated + unmethylated, 1) * kept / max(kept + escaped, 1)
    evidence = methylated + unmethylated + escaped * (1 + (sample.settings.max_unconverted or 0))
    if converted >= _LEAST_CONVERSION or evidence < (1 if tallies.reads_with_mm else _FEWEST_CALLS):
        return
    cpg_methylated, cpg_unmethylated = tallies.levels[CG]
    if tallies.reads_with_mm:
        kind = "The reads carry their methylation in MM tags: count them with modkit."
    elif cpg_unmethylated > _LEAST_CONVERSION * (cpg_methylated + cpg_unmethylated):
        kind = (
            "Only CpGs are converted, as in TAPS or Illumina's 5-base chemistry, where T means "
            "methylated: use a caller made for it."
        )
    else:
        kind = "The DNA looks unconverted: check that this is a bisulfite or EM-seq library."
    cause = f"these are not bisulfite reads: only {converted:.1%} of non-CpG cytosines read as T"
    raise InputError(sample.bams[0].source, cause, kind)
