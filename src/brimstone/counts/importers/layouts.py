"""The layouts of other programs' count tables: what each column holds, and how it looks."""

import re
from dataclasses import dataclass

from brimstone.core.errors import OptionError

_NUMBER = r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?"
_LEVEL = rf"{_NUMBER}|\.|NA|na|[Nn]a[Nn]"

# How a field of each role looks. Numbers may be impossible: the error for that comes by row.
PATTERNS = {
    role: re.compile(pattern)
    for role, pattern in {
        "chrom": r".+",
        "start": _NUMBER,
        "end": _NUMBER,
        "strand": r"[-+.]",
        "direction": r"[FR+*-]",
        "base": r"[CG]",
        "context": r"C[GHN][GHN]?|CpG|GCH?|C|--",
        "dnmtools_context": r"(CpG|CHH|CXG|CCG|N)x?",
        "next_bases": r"C[A-Z]{2,}",
        "bases_around": r"[A-Z]C[A-Z]{2,}",
        "five_bases": r"(?i)[A-Z]{2}[CG][A-Z]{2}",
        "modification": r"([A-Za-z]|\d+)(,\w+,\d+)?",
        "modification_name": r"[4-8]\w*[ACGT]",
        "haplotype": r"Total|hap\d",
        "effective": _NUMBER,
        "valid_permille": _NUMBER,
        "genotype": r"[A-Z]{2,3}",
        "matches": r"\d+(,\d+)+",
        "mismatches": r"\d+(,\d+)+",
        "variant": r"No|homozygous|WGS_known",
        "methylated": _NUMBER,
        "unmethylated": _NUMBER,
        "coverage": _NUMBER,
        "other_modified": _NUMBER,
        "percent": _LEVEL,
        "fraction": _LEVEL,
        "share_c": _LEVEL,
        "share_t": _LEVEL,
        "colour": r"\d+,\d+,\d+|0",
        "detail": r"C:.*",
        "number": _NUMBER,
        "letters": r"[A-Za-z]+",
        "_": r".*",
    }.items()
}
COUNT_ROLES = ("methylated", "unmethylated", "coverage", "other_modified")
LEVEL_ROLES = ("percent", "fraction", "share_c", "share_t")
NUMERIC_ROLES = ("start", "end", "effective", "valid_permille", *COUNT_ROLES, *LEVEL_ROLES)


@dataclass(frozen=True)
class Layout:
    name: str  # as --layout takes it; the forms of one format share a name
    title: str
    roles: tuple[str, ...]
    origin: int  # the number of a contig's first base
    widths: tuple[int, ...] = ()  # what end minus start may be
    merged: bool = False  # whether a row holds both strands
    weighted: bool = False  # whether counts may be fractions, which are then rounded
    shifts: tuple[int, int] = (0, 0)  # from the position given to the cytosine, by top and bottom

    def in_words(self) -> str:
        """What the columns hold."""
        unread = ("_", "number", "letters", "colour", "detail")
        return ", ".join("(unused)" if it in unread else it.replace("_", " ") for it in self.roles)


def _forms(
    name: str,
    title: str,
    origin: int,
    *forms: str,
    widths: tuple[int, ...] = (),
    merged: bool = False,
    weighted: bool = False,
) -> list[Layout]:
    return [
        Layout(name, title, tuple(form.split()), origin, widths, merged, weighted) for form in forms
    ]


_COVERAGE = "chrom start end percent methylated unmethylated"
_REPORT = "chrom start strand methylated unmethylated context letters"
_BED9 = "chrom start end {} _ strand number number colour"
_ENCODE = f"{_BED9.format('_')} coverage percent"
_ALLC = [
    f"chrom start strand {bases} methylated coverage number{variants}"
    for bases in ("next_bases", "bases_around")
    for variants in ("", " matches mismatches")
]
_MODKIT = _BED9.format("modification")
_MODBAM = "chrom start end modification_name valid_permille strand number number colour"
_METHRATIO = [
    f"chrom start strand {context} number {counts}"
    for context in ("context", "five_bases")
    for counts in (
        "effective methylated coverage _ _ _ _",
        "coverage methylated _ _",
        "coverage methylated",
    )
]
_PACBIO = "chrom start end number haplotype coverage methylated unmethylated _"
_BISCUIT_CONTEXT = "chrom start end base context _ _"

# Where several fit a file equally and nothing else decides, the first wins.
LAYOUTS = (
    *_forms("cov", "Bismark coverage", 1, _COVERAGE, widths=(0,)),
    *_forms(
        "cov-merged", "Bismark coverage of merged CpGs", 1, _COVERAGE, widths=(1,), merged=True
    ),
    *_forms("cov-zero", "MethylDackel or zero-based Bismark coverage", 0, _COVERAGE, widths=(1,)),
    *_forms(
        "cov-merged-zero",
        "MethylDackel or zero-based Bismark coverage, strands merged",
        0,
        _COVERAGE,
        f"{_COVERAGE} detail",
        widths=(2, 3),
        merged=True,
    ),
    *_forms("report", "Bismark cytosine report", 1, _REPORT, f"{_REPORT} _ _ _"),
    *_forms("report-zero", "zero-based Bismark cytosine report", 0, _REPORT, f"{_REPORT} _ _ _"),
    *_forms("methylkit", "methylKit", 1, "_ chrom start direction coverage share_c share_t"),
    *_forms(
        "methylkit-db",
        "a methylKit database",
        1,
        "chrom start end direction coverage methylated unmethylated",
        widths=(0,),
    ),
    *_forms("dss", "DSS", 1, "chrom start coverage methylated"),
    *_forms("dss-zero", "zero-based DSS", 0, "chrom start coverage methylated"),
    *_forms("m-u", "methylated and unmethylated counts", 1, "chrom start methylated unmethylated"),
    *_forms("m-n", "methylated and total counts", 1, "chrom start methylated coverage"),
    *_forms(
        "modkit",
        "modkit bedMethyl",
        0,
        f"{_MODKIT} number number methylated unmethylated other_modified _ _ _ _",
        f"{_MODKIT} coverage percent",
        widths=(1,),
    ),
    *_forms(
        "modbam2bed",
        "modbam2bed bedMethyl",
        0,
        f"{_MODBAM} coverage percent",
        f"{_MODBAM} number _ unmethylated methylated number",
        f"{_MODBAM} number _ unmethylated methylated number number other_modified",
        widths=(1,),
    ),
    *_forms("encode", "ENCODE bedMethyl", 0, _ENCODE, f"{_ENCODE} context genotype _", widths=(1,)),
    *_forms("pb-cpg-tools", "pb-CpG-tools", 0, _PACBIO, f"{_PACBIO} _", widths=(1,), merged=True),
    *_forms(
        "astair",
        "asTair",
        0,
        "chrom start end _ methylated unmethylated base _ _ context variant _",
        widths=(1,),
    ),
    *_forms("methratio", "BSMAP's methratio", 1, *_METHRATIO),
    *_forms(
        "wgbstools", "wgbstools", 0, "chrom start end methylated coverage", widths=(2,), merged=True
    ),
    *_forms("cgmap", "CGmap", 1, "chrom base start context _ fraction methylated coverage"),
    *_forms("allc", "allc", 1, *_ALLC),
    *_forms("dnmtools", "dnmtools", 0, "chrom start strand dnmtools_context fraction coverage"),
    *_forms("bsf-call", "bsf-call", 0, "chrom start strand context fraction coverage"),
    *_forms(
        "biscuit",
        "BISCUIT",
        0,
        "chrom start end fraction coverage",
        f"{_BISCUIT_CONTEXT} fraction coverage",
        f"{_BISCUIT_CONTEXT} percent methylated unmethylated",
        widths=(1,),
    ),
    *_forms(
        "biscuit-merged",
        "BISCUIT, strands merged",
        0,
        "chrom start end fraction coverage detail",
        "chrom start end fraction coverage",
        widths=(2,),
        merged=True,
    ),
    *_forms(
        "commet-1",
        "the first sample of ComMet input",
        0,
        "chrom start methylated unmethylated number number",
        weighted=True,
    ),
    *_forms(
        "commet-2",
        "the second sample of ComMet input",
        0,
        "chrom start number number methylated unmethylated",
        weighted=True,
    ),
)
# Between them, they have each meaning that a start and an end can have.
COVERAGE_LAYOUTS = [layout for layout in LAYOUTS if layout.roles == tuple(_COVERAGE.split())]


def parse_layouts(option: str | None) -> list[str]:
    """The names in a value of --layout, which commas separate."""
    known = dict.fromkeys(layout.name for layout in LAYOUTS)
    names = [name.strip().lower() for name in option.split(",")] if option else []
    if unknown := [name for name in names if name not in known]:
        raise OptionError(f"{unknown[0]!r} is no layout. Choose from {', '.join(known)}.")
    return names
