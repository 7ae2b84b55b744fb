"""Tells a count table's layout from its first rows, or says why that can't be done."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from brimstone.core.arrays import Floats
from brimstone.core.errors import InputError
from brimstone.counts.batches import SiteBatch
from brimstone.counts.importers.layouts import (
    COUNT_ROLES,
    COVERAGE_LAYOUTS,
    LAYOUTS,
    PATTERNS,
    Layout,
)
from brimstone.counts.importers.lines import Head, split_fields
from brimstone.counts.importers.reference_check import (
    contradicts_context,
    describe_by_reference,
)
from brimstone.counts.importers.rows import RowDecoder, as_batch, level_disagrees
from brimstone.counts.strands import MOST_NEIGHBOURS_IF_MERGED, neighbour_share
from brimstone.formats.sheets import column_key
from brimstone.genome.contexts import BOTTOM, TOP
from brimstone.genome.reference import Reference

# Headers by which a column is known, as `column_key` spells them.
_HEADERS = {
    "methylated": r"x|m|mc|numcs|ccount|methyc|(n|num|count)?meth(ylated)?(reads|counts?)?",
    "unmethylated": r"u|numts|(n|num|count)?(un|non)meth(ylated)?(reads|counts?)?",
    "coverage": r"n|cov|coverage|depth|ctcount|totalc|total(reads|counts?)?",
    "chrom": r"chr|chrom|chromo?some|contig|seqnames?",
    "start": r"pos|position|loci|base|start|chromstart",
    "end": r"end|chromend",
    "direction": r"strand",
    "context": r"context",
    "effective": r"effctcounts?",
    "share_c": r"freqc",
    "share_t": r"freqt",
}
# The layouts with strands that scripts write too, and not only one program.
_EDITED_BY_PIPELINES = ("methylkit", "methylkit-db", "encode", "dss", "dss-zero", "cov", "cov-zero")


def recognise(
    path: Path, head: Head, reference: Reference | None, chosen: Sequence[str], listing: int | None
) -> tuple[Layout, str | None]:
    """A table's layout, and what decided it if the columns alone did not.

    A layout among `chosen` wins where the file has its shape, so one option serves a mixed study.
    `listing` is 1 or 2 if two samples list the file, which may then be ComMet's input.
    """
    layout, reason = _by_columns(path, head, reference, chosen, listing)
    if any(shifts := _strand_shifts(path, head, layout, reference)):
        where = f"both strands of a CpG at its {'G' if shifts[0] else 'C'}"
        return replace(layout, shifts=shifts), "; ".join(filter(None, [reason, where]))
    return layout, reason


def _strand_shifts(
    path: Path, head: Head, layout: Layout, reference: Reference | None
) -> tuple[int, int]:
    """Some pipelines give both strands of a CpG one position, that of its C or else of its G."""
    if layout.name not in _EDITED_BY_PIPELINES or not {"strand", "direction"} & set(layout.roles):
        return 0, 0
    _, sites = _first_sites(path, head, layout)
    top, bottom = (sites.position[sites.strand == it] for it in (TOP, BOTTOM))
    together, adjacent = (np.isin(bottom - step, top).sum() for step in (0, 1))
    if reference and top.size and bottom.size:
        return max(
            [(0, 0), (0, 1), (-1, 0)],
            key=lambda it: _agreement(path, head, replace(layout, shifts=it), reference),
        )
    return 0, int(together > adjacent)


def _by_columns(
    path: Path, head: Head, reference: Reference | None, chosen: Sequence[str], listing: int | None
) -> tuple[Layout, str | None]:
    size = Counter(map(len, head.rows)).most_common(1)[0][0]
    rows = [row for row in head.rows if len(row) == size]
    shares = {it: _share_fitting(it, rows) for it in LAYOUTS if len(it.roles) == size}
    fitting = [layout for layout, share in shares.items() if share >= 0.5]
    if any(layout.widths for layout in fitting):  # Any six numbers could pass for ComMet's.
        fitting = [layout for layout in fitting if layout.widths]
    if named := [layout for layout in fitting if layout.name in chosen]:
        return named[0], "as --layout says"
    _refuse_bedgraph(path, head, rows)
    fitting = [
        it for it in fitting if _header_allows(it, head.header, rows) and _values_allow(it, rows)
    ]
    is_vague = not fitting or fitting[0].name in ("commet-1", "m-u", "m-n")
    if is_vague and (twins := _layouts_by_header(head.header, rows)):
        twins = [layout for layout in twins if layout.name in chosen] or twins
        if len(twins) == 1:
            return twins[0], "by its header"
        return _choose_twin(path, head, rows, twins, reference)
    if not fitting:
        raise _unknown_layout(path, head, size)
    best = max(fitting, key=shares.__getitem__)
    if best.name == "commet-1" and listing:
        return fitting[listing - 1], "as two samples list the file"
    if best.name == "commet-1":
        raise InputError(
            path,
            "its six columns look like ComMet's input, which holds two samples",
            "If so, list the file for two samples of a sheet, in the order of its columns, "
            "or choose one with --layout commet-1 or commet-2.",
        )
    _check_levels(path, head, best, rows)
    twins = [it for it in fitting if it.roles == best.roles and shares[it] == shares[best]]
    return _choose_twin(path, head, rows, twins, reference)


def _choose_twin(
    path: Path, head: Head, rows: list[list[str]], twins: list[Layout], reference: Reference | None
) -> tuple[Layout, str | None]:
    """One of the layouts that differ only in their coordinates. The usual one comes first."""
    if twins[0].name == "cov-merged" and head.comments.startswith("track"):
        return twins[1], "by its track line"
    if len(twins) > 1 and reference:
        return max(twins, key=lambda it: _agreement(path, head, it, reference)), None
    if twins[0].name == "cov-merged":
        return _merged_or_zero_based(path, head, rows, *twins[:2])
    if len(twins) > 1 and "end" not in twins[0].roles:
        if (_column(rows, twins[0].roles.index("start")) == 0).any():
            return twins[1], "as a position is 0"
        # A position counts from 1 by custom, but a start may count from either.
        if any("start" in name.lower() for name in head.header):
            cause = "its starts may count from 0 or from 1"
            remedy = f"Give --reference, or --layout {twins[0].name} or {twins[1].name}."
            raise InputError(path, cause, remedy)
    return twins[0], _assumption(twins[0], head)


def _column(rows: list[list[str]], at: int) -> Floats:
    """A column as numbers, NaN where it has none."""
    number = PATTERNS["number"].fullmatch
    values = np.array([float(r[at].replace(",", ".")) if number(r[at]) else np.nan for r in rows])
    return np.where(np.isinf(values), np.nan, values)


def _share_fitting(layout: Layout, rows: list[list[str]]) -> float:
    patterns = [PATTERNS[role] for role in layout.roles]
    fits = np.array([all(map(re.Pattern.fullmatch, patterns, row)) for row in rows])
    if layout.widths and fits.any():
        fits &= np.isin(_column(rows, 2) - _column(rows, 1), layout.widths)
    return float(fits.mean())


def _role_named(header: str) -> str:
    key = column_key(header)
    return next((role for role, names in _HEADERS.items() if re.fullmatch(names, key)), "_")


def _header_allows(layout: Layout, header: list[str], rows: list[list[str]]) -> bool:
    """False if the header gives one of the layout's counts, or its level, another meaning."""
    if len(header) != len(layout.roles):
        return True
    for at, (role, named) in enumerate(zip(layout.roles, map(_role_named, header), strict=True)):
        if role in (*COUNT_ROLES, "share_c", "share_t") and named not in (role, "_"):
            return False
        # A column headed `meth` may hold a level or a count.
        if role == "fraction" and named in COUNT_ROLES and all(row[at].isdigit() for row in rows):
            return False
    return True


def _values_allow(layout: Layout, rows: list[list[str]]) -> bool:
    """Tell a fourth column of five that counts reads (wgbstools) from one of levels (BISCUIT)."""
    if len(layout.roles) != 5:
        return True
    is_count = all(row[3].isdigit() for row in rows)  # BISCUIT prints three decimals.
    # Where each is 0 or has one read, a level and a count are the same.
    is_either = not (_column(rows, 3) * (_column(rows, 4) - 1)).any()
    return is_count if "methylated" in layout.roles else not is_count or is_either


def _layouts_by_header(header: list[str], rows: list[list[str]]) -> list[Layout]:
    """What a table saved from R or a spreadsheet may be, if its header says enough."""
    if len(rows[0]) == len(header) + 1 and len({row[0] for row in rows}) == len(rows):
        header = ["", *header]  # R's row names have no header.
    roles = tuple(map(_role_named, header))
    named = [role for role in roles if role != "_"]
    counts = {"methylated", "unmethylated", "coverage"}.intersection(named)
    has_counts = "methylated" in counts and len(counts) > 1
    has_shares = {"coverage", "share_c", "share_t"}.issubset(named) and len(counts) == 1
    is_clear = len(roles) == len(rows[0]) and len(set(named)) == len(named)
    if not (is_clear and {"chrom", "start"}.issubset(named) and (has_counts or has_shares)):
        return []
    title, start = "a table with named columns", roles.index("start")
    if "end" in roles:
        widths = _column(rows, roles.index("end")) - _column(rows, start)
        return [
            replace(layout, title=title, roles=roles)
            for layout in COVERAGE_LAYOUTS
            if np.isin(widths, layout.widths).mean() >= 0.5
        ]
    return [Layout("dss", title, roles, 1), Layout("dss-zero", title, roles, 0)]


def _refuse_bedgraph(path: Path, head: Head, rows: list[list[str]]) -> None:
    names_counts = any(_role_named(it) in COUNT_ROLES for it in head.header[2:3])
    if len(rows[0]) == 4 and not names_counts:
        width = _column(rows, 2) - _column(rows, 1)
        if np.isin(width, (1, 2, 3)).all():
            raise InputError(
                path,
                "this is a four-column bedGraph, which holds levels but no counts",
                "Give the coverage file or the cytosine report from the same run.",
                head.body.first_line,
            )


def _unknown_layout(path: Path, head: Head, size: int) -> InputError:
    if grouped := re.search(
        rb"\b\d{1,3}([,. ])\d{3}(\1\d{3})+\b", head.body.text.partition(b"\n")[0]
    ):
        cause = f"{grouped[0].decode()} has separators between its thousands"
        return InputError(path, cause, "Save the numbers without them.", head.body.first_line)
    cause = f"rows of these {size} fields are not a count table that brimstone knows"
    if len(head.header) == size:
        cause += f" (the header is {' '.join(head.header)[:200]})"
    remedy = (
        f"It expects a layout such as {LAYOUTS[0].title} ({LAYOUTS[0].in_words()}); "
        "`brimstone convert --help` lists the formats. Any other table needs a header that names "
        "chr, pos (or start and end), methylated, and unmethylated or coverage."
    )
    return InputError(path, cause, remedy, head.body.first_line)


def _check_levels(path: Path, head: Head, layout: Layout, rows: list[list[str]]) -> None:
    roles = ("percent", "methylated", "unmethylated")
    if not set(roles) <= set(layout.roles):
        return
    percent, methylated, unmethylated = (_column(rows, layout.roles.index(it)) for it in roles)
    odd = level_disagrees(percent, methylated, methylated + unmethylated)
    # Rows at 0% can agree by chance with other columns, as when the last one is the coverage.
    if odd.sum() > max(0.2 * len(rows), 2):
        raise InputError(
            path,
            f"it looks like {layout.title}, but the levels are not those of the counts",
            f"Check that the columns are {layout.in_words()}; "
            f"if they are, say so with --layout {layout.name}.",
            head.body.first_line + int(odd.argmax()),
        )


def _first_sites(path: Path, head: Head, layout: Layout) -> SiteBatch:
    decoder = RowDecoder(path, layout)
    fields = split_fields(path, head.body, head.separator, layout)
    decoded = decoder.decode(fields.filter(fields["start"] >= layout.origin))
    return as_batch(decoded, list(decoder.contigs))


def _agreement(path: Path, head: Head, layout: Layout, reference: Reference) -> int:
    """How many of the first rows fit the reference if read in a layout."""
    contigs, sites = _first_sites(path, head, layout)
    found, fits = describe_by_reference(sites, reference.numbers_of(contigs), reference)
    return int((fits & ~contradicts_context(sites, found)).sum())


def _merged_or_zero_based(
    path: Path, head: Head, rows: list[list[str]], merged: Layout, zero_based: Layout
) -> tuple[Layout, str]:
    """Six columns with end = start + 1 are one cytosine from 0, or a whole CpG from 1."""
    sites = RowDecoder(path, zero_based).decode(
        split_fields(path, head.body, head.separator, zero_based)
    )
    keys = np.sort(sites["key"].to_numpy())
    if neighbour_share(keys) > MOST_NEIGHBOURS_IF_MERGED:
        return zero_based, "as rows lie 1 bp apart"
    if "percent" in merged.roles and all(re.fullmatch(r"\d+\.\d{6}", row[3]) for row in rows):
        return merged, "as its levels have six decimals and no rows lie 1 bp apart"
    raise InputError(
        path,
        "its coordinates are ambiguous: with end = start + 1, a row may be one cytosine counted "
        "from 0 (MethylDackel, Bismark --zero_based) or a CpG counted from 1 (Bismark --merge_CpG)",
        "Give --reference, or say which with --layout cov-zero or --layout cov-merged.",
    )


def _assumption(layout: Layout, head: Head) -> str | None:
    if layout.name == "report":
        return "if it was made with --zero_based, give --reference or --layout report-zero"
    if layout.name == "dss" and not head.header:
        return (
            "with no header, the counts are taken as all reads, then methylated; else --layout m-u"
        )
    return None
