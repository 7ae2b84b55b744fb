"""The decoder for long reads, whose basecaller wrote its calls in MM and ML tags."""

from typing import NamedTuple

import numpy as np

from brimstone.call.decode.mm_tags import (
    ABSENT,
    ANOTHER,
    C_SIDE,
    CERTAIN,
    G_SIDE,
    HYDROXYMETHYL,
    METHYL,
    SAYS_UNMODIFIED,
    UNMARKED,
    UNSPECIFIED,
    Parsed,
    count_listed,
    has_side,
    parse_tags,
    rank_of,
)
from brimstone.call.decode.sites import Coverage
from brimstone.call.fates import KEPT, NO_MM_TAG, NOT_CALLED, STALE_MM_TAG, UNSURE
from brimstone.call.fragment_calls import (
    BLOCK,
    CALL,
    NO_TAG,
    Fragments,
    Reads,
    Row,
    Table,
    base_on_strand,
    ends_of,
    place_call,
    quality_at,
)
from brimstone.call.site_counts import METHYLATED, OTHER, UNMETHYLATED
from brimstone.core.arrays import UInt8s
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.formats.bam.records import DUPLICATE, REVERSE
from brimstone.genome.bases import C
from brimstone.genome.contexts import BOTTOM, CG, TOP
from brimstone.library.chemistries import BOTH, FIVE_HMC, FIVE_MC, UNKNOWN, UNMODIFIED
from brimstone.library.profile import LibraryProfile

_EITHER = -1
_WANTED = {BOTH: _EITHER, FIVE_MC: METHYL, FIVE_HMC: HYDROXYMETHYL}
_FEWEST_TO_JUDGE = 4  # listed bases, to tell that they have moved off the CpGs


class Rules(NamedTuple):
    wanted: int  # a kind, or _EITHER
    # A given threshold applies to the likeliest state, as in modkit. The learnt pair applies to
    # the chance of any modification, as a byte of ML.
    learnt: bool
    least_confidence: float
    unmodified_below: int
    modified_from: int
    cpgs_only: bool
    unmarked_in_cpgs: bool  # whether an unmarked group's skips are unmodified there,
    unmarked_elsewhere: bool  # and there


class ModificationDecoder:
    by_read = True

    def __init__(self, profile: LibraryProfile) -> None:
        threshold = profile.mod_threshold
        low, high = threshold if isinstance(threshold, tuple) else (0, 0)
        self._duplex = profile.duplex
        self._rules = Rules(
            _WANTED[profile.modification],
            isinstance(threshold, tuple),
            0.0 if isinstance(threshold, tuple) else float(threshold * CERTAIN),
            round(256 * low),
            round(256 * high),
            profile.cpgs_only,
            profile.skipped_bases != UNKNOWN,
            profile.skipped_bases == UNMODIFIED,
        )

    def find_strands(self, fragments: Fragments) -> None:
        """Also takes out the reads whose tags can't be used."""
        data, rows, _ = fragments.reads
        rows["forward"] = rows["flag"] & REVERSE == 0
        rows["strand"], rows["lean"] = np.where(rows["forward"], TOP, BOTTOM), 0
        if self._duplex:  # Dorado keeps the two reads that it made a duplex read of.
            rows["flag"][rows["duplex_parent"]] |= DUPLICATE
        _check_tags(data, rows, self._rules, room_for(rows))

    def list_calls(self, fragments: Fragments, coverage: Coverage, with_opposite: bool) -> Table:
        reads, rules = fragments.reads, self._rules
        calls = np.empty(int(coverage.end_site.sum() - coverage.first_site.sum()), CALL)
        if not calls.size:
            return calls
        # A caller of CpGs says nothing of a read that lacks the CpG, so no variant misleads it.
        variants = with_opposite and not rules.cpgs_only
        parsed = room_for(reads.rows)
        return calls[: _list_calls(reads, coverage, rules, variants, parsed, calls)]


def whole_reads(fragments: Fragments) -> Fragments:
    """With one block for each read, since a long read has a gap every few dozen bases."""
    rows = fragments.rows.copy()
    spans = np.zeros(rows.size, BLOCK)
    spans["locus"], spans["length"] = rows["start"], rows["end"] - rows["start"]
    spans["read"] = rows["first_block"] = np.arange(rows.size)
    rows["end_block"] = rows["first_block"] + 1
    return fragments._replace(reads=fragments.reads._replace(rows=rows, blocks=spans))


def room_for(rows: Table) -> Parsed:
    return Parsed.with_room(int(rows["length"].max(initial=0)))


@inner_kernel
def is_current(data: UInt8s, read: Row, parsed: Parsed) -> bool:
    """Parse a read's tags. False if its bases have been cut since they were written."""
    if read["mn"] == NO_TAG:
        return not read["hard_clipped"] and parse_tags(data, read, parsed)
    return read["mn"] == read["length"] and parse_tags(data, read, parsed)


@lean_kernel
def _check_tags(data: UInt8s, rows: Table, rules: Rules, parsed: Parsed) -> None:
    for read in rows:
        if read["fate"] != KEPT:
            continue
        side = C_SIDE if read["forward"] else G_SIDE
        if read["mm"] == NO_TAG:
            read["fate"] = NO_MM_TAG
        elif not is_current(data, read, parsed):
            read["fate"] = STALE_MM_TAG
        elif not (has_side(parsed, C_SIDE) or has_side(parsed, G_SIDE)):
            read["fate"] = NO_MM_TAG
        elif rules.cpgs_only and read["mn"] == NO_TAG and has_side(parsed, side):
            # A trimmer that knows no MM leaves no other trace.
            listed, _, in_cpgs = count_listed(parsed, side, read)
            if listed >= _FEWEST_TO_JUDGE and 2 * in_cpgs < listed:
                read["fate"] = STALE_MM_TAG


@lean_kernel
def _list_calls(
    reads: Reads,
    coverage: Coverage,
    rules: Rules,
    variants: bool,
    parsed: Parsed,
    calls: Table,
) -> int:
    data, rows, blocks = reads
    sites, count = coverage.sites, 0
    for row in coverage.readers:
        read, index = rows[row], rows[row]["first_block"]
        if coverage.first_site[row] == coverage.end_site[row]:
            continue
        parse_tags(data, read, parsed)
        ends = ends_of(read)
        has_top, has_bottom = has_side(parsed, C_SIDE), has_side(parsed, G_SIDE)
        for site in range(coverage.first_site[row], coverage.end_site[row]):
            top, locus = sites.strand[site] == TOP, sites.locus[site]
            own = has_top if top else has_bottom
            if not (own or variants):
                continue
            while blocks[index]["locus"] + blocks[index]["length"] <= locus:
                index += 1
            if locus < blocks[index]["locus"]:  # deleted
                continue
            query = blocks[index]["query"] + locus - blocks[index]["locus"]
            call = calls[count]
            place_call(call, ends, query, locus)
            call["site"], call["read"], call["own"], call["state"] = site, row, own, OTHER
            call["base"] = base_on_strand(data, read, query, sites.strand[site])
            call["quality"] = quality_at(data, read, query) if variants or call["base"] == C else 0
            call["fate"], call["probability"] = KEPT, 0
            if own and call["base"] == C:
                _judge(parsed, rules, read, C_SIDE if top else G_SIDE, call)
            call["usable"] = call["fate"] == KEPT
            # Outside CpGs most callers are silent, and then only miscalled bases would be left.
            silent = call["fate"] == NOT_CALLED or (call["base"] != C and not variants)
            count += sites.context[site] == CG or not silent
    return count


@inner_kernel
def _judge(parsed: Parsed, rules: Rules, read: Row, side: int, call: Row) -> None:
    """Give a cytosine of the read its state, or a fate."""
    query, rank = call["query"], rank_of(parsed, side, call["query"])
    partner = query + 1 if side == C_SIDE else query - 1
    in_cpg = 0 <= partner < read["length"] and rank_of(parsed, 1 - side, partner) >= 0
    needed = rules.wanted
    if needed == _EITHER:
        needed = UNSPECIFIED if parsed.skipped[side, METHYL] == ABSENT else METHYL
    mark = parsed.skipped[side, needed]
    implied = mark == SAYS_UNMODIFIED or (
        mark == UNMARKED and (rules.unmarked_in_cpgs if in_cpg else rules.unmarked_elsewhere)
    )
    if rank < 0 or not (implied or parsed.chances[side, rank, needed]):
        call["fate"] = NOT_CALLED
        return
    modified = best = likeliest = 0
    for kind in range(ANOTHER + 1):
        chance = int(parsed.chances[side, rank, kind])
        modified += chance
        if chance > best:
            best, likeliest = chance, kind
    call["probability"] = min(modified >> 1, 255)
    if rules.learnt:
        is_modified = call["probability"] >= rules.modified_from
        sure = is_modified or call["probability"] < rules.unmodified_below
    else:
        is_modified = best > CERTAIN - modified
        sure = max(best, CERTAIN - modified) >= rules.least_confidence
    is_wanted = likeliest != ANOTHER if rules.wanted == _EITHER else likeliest == rules.wanted
    if sure:
        call["state"] = METHYLATED if is_modified and is_wanted else UNMETHYLATED
    else:
        call["fate"] = UNSURE
