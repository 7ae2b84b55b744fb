"""Turns a table's fields into sites, 0-based and with counts, and refuses impossible rows."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from brimstone.core.arrays import Bools, Floats, Int8s, Int64s
from brimstone.core.errors import InputError
from brimstone.core.wording import counted
from brimstone.counts.batches import SiteBatch
from brimstone.counts.importers.layouts import COUNT_ROLES, Layout
from brimstone.counts.importers.marks import is_marked
from brimstone.counts.sites import MOST_READS, UNKNOWN_STRAND, SiteBlock
from brimstone.genome.contexts import BOTTOM, CG, CHG, CHH, GCH, POOLED, TOP, UNKNOWN_CONTEXT
from brimstone.genome.loci import (
    to_loci,
)
from brimstone.genome.reference import LONGEST_CONTIG

_STRANDS = {"+": TOP, "F": TOP, "C": TOP, "-": BOTTOM, "R": BOTTOM, "G": BOTTOM}
_CONTEXTS = {"CG": CG, "CpG": CG, "CHG": CHG, "CXG": CHG, "CCG": CHG, "CHH": CHH}
_CONTEXTS |= {"GCH": GCH, "GC": GCH}
_UNKNOWN_CONTEXTS = ("--", "C", "N", "CN", "CH", "CNG", "CNH", "CHN", "CNN", "U")
_COMPLEMENT = str.maketrans("ACGT", "TGCA")
_MEND = "Mend or remove the row."
_NAME_THE_LAYOUT = (
    "Name the layout with --layout, or head the columns chr, pos, methylated, and unmethylated "
    "or coverage."
)
# From so many impossible rows in a chunk, the layout is more likely at fault than they are.
_TOO_MANY_TO_MEND = 3


def _strand_code(word: str) -> int | None:
    return UNKNOWN_STRAND if word in (".", "*") else _STRANDS.get(word)


def _context_code(word: str) -> int | None:
    return UNKNOWN_CONTEXT if word in _UNKNOWN_CONTEXTS else _CONTEXTS.get(word)


def _context_of_bases(bases: str) -> int | None:
    if not re.fullmatch("C[A-Z]{2,}", bases):
        return None
    if bases[1] == "N":
        return UNKNOWN_CONTEXT
    return CG if bases[1] == "G" else {"G": CHG, "N": UNKNOWN_CONTEXT}.get(bases[2], CHH)


def _context_of_five(bases: str) -> int | None:
    """Two bases on either side of the site, on the top strand. A contig's end leaves fewer."""
    bases = bases.upper()
    if len(bases) < 5:
        return UNKNOWN_CONTEXT
    return _context_of_bases(bases[2:] if bases[2] == "C" else bases[2::-1].translate(_COMPLEMENT))


def _context_of_motif(modification: str) -> int:
    return _CONTEXTS.get([*modification.split(","), ""][1], UNKNOWN_CONTEXT)


def _is_methylation(modification: str) -> int:
    return int(modification.partition(",")[0] in ("m", "C", "27551", "5mC"))


def level_disagrees(percent: Floats, methylated: Floats, coverage: Floats) -> Bools:
    """Where a printed level is not that of the counts, even cut to a whole percentage."""
    level = methylated / np.maximum(coverage, 1)
    return (abs(percent - 100 * level) > 1.001) & (abs(percent - level) > 0.011) & (coverage > 0)


def as_batch(sites: pl.DataFrame, contigs: list[str]) -> SiteBatch:
    """Decoded sites as arrays."""
    return SiteBatch(contigs, SiteBlock("", *(column.to_numpy() for column in sites.drop("line"))))


class RowDecoder:
    """Decodes the chunks of one file. Contigs are numbered as they appear."""

    def __init__(self, path: Path, layout: Layout) -> None:
        self.path, self.layout = path, layout
        self.contigs: dict[str, int] = {}
        self.gives_contexts = False
        self.left_out: Counter[str] = Counter()
        self.lines_with_odd_levels: list[int] = []  # the first of each chunk

    def decode(self, fields: pl.DataFrame) -> pl.DataFrame:
        """The covered sites among rows: key, strand, context, methylated, unmethylated, line."""
        for role in {"modification", "modification_name"}.intersection(fields.columns):
            wanted = self._translate(fields, role, _is_methylation).astype(np.bool_)
            self.left_out["for other modifications"] += int((~wanted).sum())
            fields = fields.filter(wanted)
        if (marked := is_marked(fields)) is not None:
            self.left_out["that the file marks as mutated"] += int(marked.sum())
            fields = fields.filter(~marked)
        position, strand = self._positions(fields), self._strands(fields)
        if any(self.layout.shifts):
            position += np.where(strand == TOP, *self.layout.shifts)
        key = to_loci(self._contig_numbers(fields), position)
        methylated, unmethylated = self._counts(fields)
        sites = pl.DataFrame(
            {
                "key": key,
                "strand": strand,
                "context": self._contexts(fields).astype(np.uint8),
                "methylated": methylated.astype(np.uint32),
                "unmethylated": unmethylated.astype(np.uint32),
                "line": fields["line"],
            }
        )
        self.gives_contexts |= (sites["context"] != UNKNOWN_CONTEXT).any()
        covered = methylated + unmethylated > 0
        self.left_out["with no reads"] += int((~covered).sum())
        return sites.filter(covered)

    def _refuse(self, fields: pl.DataFrame, wrong: Bools, cause: str, remedy: str = _MEND) -> None:
        """Raise for the first wrong row, with its fields put into the braces of `cause`."""
        if wrong.any():
            row = fields.row(int(wrong.argmax()), named=True)
            shown = {
                k: f"{v:.15g}" if isinstance(v, float) else str(v)[:40] for k, v in row.items()
            }
            cause = cause.format(**shown)
            if (count := int(wrong.sum())) >= min(_TOO_MANY_TO_MEND, wrong.size):
                cause = (
                    f"the columns were taken for {self.layout.title} ({self.layout.in_words()}), "
                    f"but that layout doesn't fit {count:,} of {counted(wrong.size, 'row')}: "
                    f"here, {cause}"
                )
                remedy = _NAME_THE_LAYOUT if remedy == _MEND else remedy
            raise InputError(self.path, cause, remedy, row["line"])

    def _contig_numbers(self, fields: pl.DataFrame) -> Int64s:
        runs = fields["chrom"].rle().struct.unnest()
        known = len(self.contigs)
        numbers = [self.contigs.setdefault(name, len(self.contigs)) for name in runs["value"]]
        if len(self.contigs) > known:
            unfit = fields["chrom"].str.contains(r"^$|[\x00-\x1f\x7f\ufffd\ufeff]").to_numpy()
            self._refuse(fields, unfit, "{chrom!r} is not the name of a contig")
        return np.repeat(np.array(numbers, np.int64), runs["len"].cast(pl.Int64).to_numpy())

    def _positions(self, fields: pl.DataFrame) -> Int64s:
        start, origin = fields["start"].to_numpy(), self.layout.origin
        self._refuse(fields, start != np.floor(start), "the position {start} is not a whole number")
        self._refuse(
            fields,
            start < origin,
            f"the position is {{start}}, but those of {self.layout.title} start at {origin}",
            "If the file counts from 0, name its layout with --layout.",
        )
        cause = f"the position {{start}} is past the limit of {LONGEST_CONTIG:,}"
        self._refuse(fields, start > LONGEST_CONTIG, cause, "Split longer contigs into parts.")
        if self.layout.widths:
            self._refuse(
                fields,
                ~np.isin(fields["end"].to_numpy() - start, self.layout.widths),
                f"a site from {{start}} to {{end}} is not as wide as those of {self.layout.title}",
            )
        return start.astype(np.int64) - origin

    def _counts(self, fields: pl.DataFrame) -> tuple[Floats, Floats]:
        counts = {role: self._count(fields, role) for role in COUNT_ROLES if role in fields}
        if (
            "valid_permille" in fields and "coverage" in counts
        ):  # modbam2bed's has failed calls too.
            counts["coverage"] = np.rint(
                counts["coverage"] * fields["valid_permille"].to_numpy() / 1000
            )
        if "unmethylated" in counts:
            # Bisulfite can't tell 5hmC from 5mC, so the comparable count has both.
            methylated = counts["methylated"] + counts.get("other_modified", 0)
            unmethylated = counts["unmethylated"]
        elif "share_c" in fields:
            methylated, unmethylated = self._counts_from_shares(fields, counts["coverage"])
        else:
            if "methylated" in counts:
                methylated = counts["methylated"]
            else:
                methylated = self._count_from_level(fields, counts["coverage"])
            unmethylated = counts["coverage"] - methylated
            self._refuse(
                fields,
                unmethylated < 0,
                "{methylated} methylated reads exceed the coverage of {coverage}",
                "Check that the coverage holds all reads. For columns of methylated and "
                "unmethylated reads use --layout m-u, and of methylated and all reads, m-n.",
            )
        coverage = methylated + unmethylated
        cause = f"the site has more reads than the limit of {MOST_READS:,}"
        self._refuse(fields, coverage > MOST_READS, cause)
        if "percent" in fields and "unmethylated" in fields:
            odd = level_disagrees(fields["percent"].to_numpy(), methylated, coverage)
            self.lines_with_odd_levels += fields["line"].filter(odd).head(1).to_list()
        return methylated, unmethylated

    def _count(self, fields: pl.DataFrame, role: str) -> Floats:
        count = fields[role].to_numpy()
        if self.layout.weighted:
            count = np.floor(count + 0.5)
        wrong = (count < 0) | (count != np.floor(count)) | np.isinf(count)
        self._refuse(fields, wrong, f"the {role} count is {{{role}}}, which no count can be")
        return count

    def _count_from_level(self, fields: pl.DataFrame, coverage: Floats) -> Floats:
        role, whole = ("percent", 100) if "percent" in fields else ("fraction", 1)
        level = np.where(coverage > 0, fields[role].to_numpy(), 0)
        wrong = ~((level >= 0) & (level <= whole))
        self._refuse(fields, wrong, f"the level {{{role}}} is not between 0 and {whole}")
        return np.floor(level * coverage / whole + 0.5)

    def _counts_from_shares(self, fields: pl.DataFrame, coverage: Floats) -> tuple[Floats, Floats]:
        c, t = (np.where(coverage > 0, fields[it].to_numpy(), 0) for it in ("share_c", "share_t"))
        wrong = ~((c >= 0) & (t >= 0) & (c + t <= 101))
        self._refuse(fields, wrong, "{share_c}% C and {share_t}% T can't both be")
        # An early MethylDackel wrote fractions. Bases other than C and T count in the coverage.
        whole = np.where(abs(c + t - 1) < 0.011, 1, 100)
        informative = np.where(abs(c + t - whole) < 0.011, coverage, coverage * (c + t) / whole)
        informative = np.minimum(np.floor(informative + 0.5), coverage)
        methylated = np.minimum(np.floor(coverage * c / whole + 0.5), informative)
        return methylated, informative - methylated

    def _strands(self, fields: pl.DataFrame) -> Int8s:
        for role in ("strand", "direction", "base"):
            if role in fields:
                return self._translate(fields, role, _strand_code)
        return np.full(fields.height, POOLED if self.layout.merged else UNKNOWN_STRAND, np.int8)

    def _contexts(self, fields: pl.DataFrame) -> Int8s:
        for role, code in (
            ("context", _context_code),
            ("dnmtools_context", _context_code),
            ("next_bases", _context_of_bases),
            ("bases_around", lambda bases: _context_of_bases(bases[1:])),
            ("five_bases", _context_of_five),
            ("modification", _context_of_motif),
        ):
            if role in fields:
                return self._translate(fields, role, code)
        if self.layout.merged:
            is_chg = (fields["end"] - fields["start"] == 3).to_numpy()
            return np.where(is_chg, CHG, CG).astype(np.int8)
        return np.full(fields.height, UNKNOWN_CONTEXT, np.int8)

    def _translate(
        self, fields: pl.DataFrame, role: str, code: Callable[[str], int | None]
    ) -> Int8s:
        words = {word: code(word) for word in fields[role].unique()}
        codes = fields[role].replace_strict(words, return_dtype=pl.Int8)
        what = role.replace("_", " ")
        self._refuse(fields, codes.is_null().to_numpy(), f"{{{role}!r}} is not a {what}")
        return codes.to_numpy()
