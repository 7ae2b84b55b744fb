"""How the methods paragraph tells each setting that shapes results.

A setting is told by its phrase here, or by a sentence of methods.py, or it is declared to shape
nothing. Any other is listed by its option's name, and a test then asks for better words.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple


class Switch(NamedTuple):
    on: str
    off: str


# A plain phrase is said unless its value is off, zero or empty. A mapping has one for each choice.
Phrases = Mapping[str, str | Switch | Mapping[str, str]]

ALIGNMENT: Phrases = {
    "controls": "the spike-in genomes of {} were added to the reference",
    "quality_offset": "qualities were read with an offset of {}",
    "adapter": "the adapter of read 1 was {}",
    "adapter2": "the adapter of read 2 was {}",
    "clip_r1": "{} bases were clipped from the start of read 1",
    "clip_r2": "{} bases were clipped from the start of read 2",
    "clip_r1_end": "{} bases were clipped from the end of read 1",
    "clip_r2_end": "{} bases were clipped from the end of read 2",
    "min_length": "reads shorter than {} bases were dropped",
    "c_as_t": "every C of a read was aligned as a T",
    "min_probability": "alignments needed a probability of {}",
    "all_c": "any cytosine could be methylated",
    "iterative_trimming": "unmapped reads were shortened down to {} colours and tried again",
    "total_mismatches": "{} mismatches were allowed",
}
CALLING: Phrases = {
    "mod_threshold": "a base's call needed a probability of {}",
    "modification": {
        "both": "",
        "5mC": "only 5mC counted as methylated",
        "5hmC": "only 5hmC counted as methylated",
    },
    "min_mapq": "reads needed a MAPQ of at least {}",
    "min_base_quality": "bases needed a quality of at least {}",
    "min_read_length": "reads needed {} aligned bases",
    "proper_pairs": "only proper pairs were used",
    "strand_check": Switch("", "reads were kept even if their bases contradicted their strand"),
    "max_unconverted": "reads with over {} unconverted cytosines outside CpGs were dropped",
    "overlap": {
        "best": "overlapping mates were counted once, by the better base",
        "first": "overlapping mates were counted once, by read 1",
        "both": "overlapping mates were both counted",
    },
    "ignore_umis": "UMIs were ignored",
    "targets": "only the targets of {} were counted",
    "mask_r1": "{} bases were masked at the start and end of read 1",
    "mask_r2": "{} bases were masked at the start and end of read 2",
    "mask_fragment": "{} bases were masked at the start and end of fragments",
    "variant_filter": "sites where the opposite strand showed a sequence variant were left out",
    "known_variants": "sites at the variants of {} were left out",
    "min_depth": "a site needed a depth of {}",
}
COMPARISON: Phrases = {
    "exclude": "the analysis left out {}",
    "keep_sex_chromosomes": "sex chromosomes were kept whatever the samples' sexes",
}
ANNOTATION: Phrases = {
    "islands": "regions were set against the CpG islands of {}",
    "features": "regions were set against the features of {}",
    "gene_sets": "the gene sets of {} were tested for DMRs, allowing for each gene's tested sites",
}
# The values at which these do nothing, since zero is a limit like any other.
_IDLE = {"max_unconverted": None, "total_mismatches": None, "min_depth": 1}

# methods.py tells these, mostly from what the steps saw and did, since "auto" says nothing.
TOLD_IN_SENTENCES = {
    *("aligner", "library", "trim", "trim_quality", "protocol", "duplicates", "auto_mask"),
    *("chemistry", "conversion_filter"),
    *("method", "contrast", "paired", "covariate", "variable", "context", "contexts"),
    *("reference", "regions", "genes", "controls", "design", "test", "cluster", "tiles"),
}
# These name or lay out files, or bound resources. Counts and DMRs are the same without them.
IRRELEVANT = {
    *("sample", "unmapped", "memory", "format", "pool_strands", "layout", "sites"),
    *("evidence", "evidence_sites", "bsf_levels", "bsf_formula", "bsf_weights"),
    *("flags", "haplotypes", "vcf", "genotypes"),
}


def clauses(settings: Mapping[str, Any], phrases: Phrases) -> Iterator[str]:
    for name, phrase in phrases.items():
        if name not in settings:  # An older release made the results.
            continue
        value = settings[name]
        if isinstance(phrase, Switch):
            said = phrase.on if value else phrase.off
        elif isinstance(phrase, Mapping):
            said = phrase[value]
        else:
            is_on = value != _IDLE[name] if name in _IDLE else value
            said = phrase.format(in_words(value)) if is_on else ""
        if said:
            yield said


def remaining(settings: Mapping[str, Any], phrases: Phrases, defaults: object = None) -> list[str]:
    """The settings with no words of their own that are on or were turned off, as options."""
    return [
        f"{name.replace('_', '-')} {in_words(value)}"
        for name, value in settings.items()
        if name not in {*phrases, *TOLD_IN_SENTENCES, *IRRELEVANT}
        and (value or (value is not None and getattr(defaults, name, None)))
        and (settings.get("blocks") or not name.startswith("block_"))
    ]


def in_words(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " and ".join(map(in_words, value))
    if isinstance(value, bool):
        return "on" if value else "off"
    return Path(str(value)).name
