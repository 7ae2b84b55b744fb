"""What a contig's name tells: its twin in another source's naming, and what kind it is."""

import re
from collections.abc import Collection, Iterable
from functools import cache

# Spike-ins by name or accession. methylpy and others after it call lambda chrL.
_WORD = r"(^|[^a-z0-9])(chr_?)?({})([^a-z0-9]|$)"
_LAMBDA = "(phage)?lambda(phage)?|lamcg|j02459|nc_001416|^chrl$"
_PUC19 = "puc19c?|l09137|m77789"
_OTHERS = "phage_?t4|t4_?phage|nc_000866|(phage)?xp12|phix(174)?|nc_001422"
_UNMETHYLATED, _METHYLATED, _SPIKE_IN = (
    re.compile(_WORD.format(names)) for names in (_LAMBDA, _PUC19, f"{_LAMBDA}|{_PUC19}|{_OTHERS}")
)
_CHLOROPLAST = re.compile(r"pt|pltd|cp|.*chloroplast.*|.*plastid.*|nc_000932(\.\d+)?")
# Where chromosomes go by letters or Roman numerals, chrC and chrL follow one of these.
_PREDECESSORS = {"chrc": ("b", "xcix"), "chrl": ("k", "xlix")}
# GRCh38's alternate haplotypes, patches and HLA alleles, and hg19's haplotypes.
_ALTERNATE = re.compile(r".*_(alt|fix|hap\d)|HLA-.*\*.*|(CHR_)?(HSCHR.*_CTG.*|HG.*_PATCH)")
_SEX = re.compile(r"[xyzw](_.*)?|nc_0000(23|24|86|87)\.\d+")


def contig_key(name: str) -> str:
    """What the names of one contig share: `chr1`, `Chr1` and `1`; `chrM` and `MT`."""
    key = name.casefold().removeprefix("chr") or name
    return "m" if key == "mt" else key


def match_contigs(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Map each name to the known contig that it means. Names with no sure match are left out."""
    names, known = list(dict.fromkeys(names)), set(known)
    if known.issuperset(names):
        return dict(zip(names, names, strict=True))
    twins: dict[str, list[str]] = {}
    for name in known:
        twins.setdefault(contig_key(name), []).append(name)
    matches = {}
    for name in names:
        if name in known:
            matches[name] = name
        elif len(candidates := twins.get(contig_key(name), [])) == 1:
            matches[name] = candidates[0]
    return matches


@cache  # Each sample asks again, of every scaffold.
def natural_order(name: str) -> tuple[str, str]:
    """A sort key that puts chr2 before chr10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), contig_key(name)), name


def is_unmethylated_control(name: str) -> bool:
    """Whether a spike-in is phage lambda, whose methylated calls are failures of conversion."""
    return bool(_UNMETHYLATED.search(name.casefold()))


def is_methylated_control(name: str) -> bool:
    """The plasmid pUC19, whose CpGs are methylated."""
    return bool(_METHYLATED.search(name.casefold()))


def is_spike_in(name: str, contigs: Collection[str]) -> bool:
    """Whether one of a genome's `contigs` is a spike-in genome."""
    return _names_spike_in(name) and not _is_in_series(name, contigs)


def is_chloroplast(name: str, contigs: Collection[str]) -> bool:
    return _names_chloroplast(name) and not _is_in_series(name, contigs)


def is_control(name: str, contigs: Collection[str]) -> bool:
    """A spike-in or a chloroplast: it tells of conversion, and not of the sample's levels."""
    return is_spike_in(name, contigs) or is_chloroplast(name, contigs)


@cache
def _names_spike_in(name: str) -> bool:
    return bool(_SPIKE_IN.search(name.casefold()))


@cache
def _names_chloroplast(name: str) -> bool:
    # Arabidopsis has ChrC or chrC, but a bare C is as likely to be the third of some contigs.
    return name.casefold() == "chrc" or bool(_CHLOROPLAST.fullmatch(contig_key(name)))


def _is_in_series(name: str, contigs: Collection[str]) -> bool:
    before = _PREDECESSORS.get(name.casefold())
    return before is not None and any(contig_key(other) in before for other in contigs)


def is_alternate(name: str) -> bool:
    return bool(_ALTERNATE.fullmatch(name))


def is_mitochondrion(name: str) -> bool:
    key = contig_key(name)
    return key in ("m", "mito") or "mitochondri" in key


def sex_chromosome(name: str) -> str | None:
    """X, Y, Z or W if the name is that of a sex chromosome or of one of its scaffolds."""
    if not (match := _SEX.fullmatch(key := contig_key(name))):
        return None
    if match[2]:  # RefSeq's accessions for human and mouse
        return "X" if match[2] in ("23", "86") else "Y"
    return key[0].upper()
