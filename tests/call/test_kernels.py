"""The caller's kernels that no test of a whole stage pins down, against slow twins."""

import random
import re
from collections import Counter
from itertools import accumulate

import numpy as np
import pytest

from brimstone.alleles.patterns import Variants, _read_alleles
from brimstone.call.decode import mm_tags, strands
from brimstone.call.decode.sites import find_covered
from brimstone.call.fates import COPY, FATE_NAMES, KEPT, LOW_MAPQ, MASKED, UNCONVERTED
from brimstone.call.filters.unconverted import _count_unconverted
from brimstone.call.fragment_calls import BLOCK, CALL, NO_MATE, NO_TAG, READ, Fragments, Reads
from brimstone.call.profiling.long_reads import _survey_tags
from brimstone.call.sinks import coverage, mbias
from brimstone.call.sinks.pileup import LEAST_QUALITY
from brimstone.call.sinks.tallies import _tally_reads
from brimstone.call.site_counts import COLUMNS, FILLED, FILLED_UNIT, METHYLATED, OTHER, Counts
from brimstone.core.vectors import VECTOR_BYTES
from brimstone.genome.bases import encode
from brimstone.genome.contexts import BOTTOM, CG, CHG, CHH, TOP
from brimstone.genome.reference import GUARD
from brimstone.genotypes.likelihoods import CONVERTED
from brimstone.library.kinds import DIRECTIONAL, NON_DIRECTIONAL, PBAT
from tests.call.chemistries import slow_tags
from tests.call.chemistries.test_long_reads import FORMS, ragged, tagged
from tests.call.made_up import COMPLEMENT, ragged_library


def packed(bases):
    digits = "".join(f"{'=ACMGRSVTWYHKDBN'.index(base):x}" for base in bases)
    return bytes.fromhex(digits + "0" * (len(bases) % 2))


def strand_of(read):
    return BOTTOM if read.tags.get("XG") == "Z:GA" else TOP


def as_fragments(reads, bases):
    """Reads as the decoder hands them on. Those with a MAPQ of 0 have been filtered out."""
    data, rows, blocks = bytearray(), np.zeros(len(reads), READ), []
    rows["mate"], rows["mn"] = NO_MATE, NO_TAG
    for number, (read, row) in enumerate(zip(reads, rows, strict=True)):
        row["sequence"], row["length"], row["flag"] = len(data), len(read.bases), read.flag
        row["forward"], row["second"] = not read.flag & 0x10, bool(read.flag & 0x80)
        row["strand"], row["fate"] = strand_of(read), KEPT if read.mapq else LOW_MAPQ
        row["start"], row["first_block"] = read.start, len(blocks)
        for query, at in slow_tags.positions_of(read).items():
            last = blocks[-1] if len(blocks) > row["first_block"] else None
            if last and (last[0] + last[3], last[2] + last[3]) == (at, query):
                last[3] += 1
            else:
                blocks.append([at, number, query, 1])
        row["end_block"] = len(blocks)
        if number and reads[number - 1].name == read.name:
            row["mate"], rows["mate"][number - 1] = number - 1, number
        data += packed(read.bases)
        data += bytes(ord(it) - 33 for it in read.qualities or "I" * len(read.bases))
        if "MM" in read.tags:
            mm = read.tags["MM"][2:].encode() + b"\0MLBC"
            ml = bytes(map(int, read.tags["ML"].split(",")[1:]))
            row["ml"] = len(mm)
            data += mm + len(ml).to_bytes(4, "little") + ml
    table = np.array(list(map(tuple, blocks)), BLOCK)
    decoded = Reads(np.frombuffer(data + bytes(VECTOR_BYTES), np.uint8), rows, table)
    guard = "N" * GUARD
    return Fragments(None, decoded, encode(guard + bases + guard), np.full(1, GUARD), False)


@pytest.fixture(scope="module")
def reads(bases):
    return ragged_library({"chr1": bases[:2000]}, 200, 5)


def aligned_pairs(read, bases):
    """Each aligned base of the reference, followed by the read's."""
    return [bases[at] + read.bases[query] for query, at in slow_tags.positions_of(read).items()]


def test_unconverted_bases_are_those_outside_the_reads_cpgs(reads, bases):
    data, rows, _ = as_fragments(reads, bases).reads
    _count_unconverted(data, rows, found := np.zeros(len(reads), np.int32))
    patterns = {TOP: "C(?!G)", BOTTOM: "(?<!C)G"}
    expected = [len(re.findall(patterns[strand_of(it)], it.bases)) * bool(it.mapq) for it in reads]
    assert found.tolist() == expected


@pytest.mark.parametrize("contexts", [(CG,), (CHG, CHH), (CG, CHG, CHH)])
def test_each_block_gets_the_cytosines_under_it_and_no_others_are_listed(reads, bases, contexts):
    fragments = as_fragments(reads, bases)
    chosen = np.random.default_rng(0).random(len(reads)) < 0.04  # so that there are gaps
    patterns = {CG: "C(?=G)|(?<=C)G", CHG: "C(?=[ACT]G)|(?<=C[AGT])G"}
    patterns[CHH] = "C(?=[ACT]{2})|(?<=[AGT]{2})G"
    context_at = {it.start(): at for at in contexts for it in re.finditer(patterns[at], bases)}
    found, covered = find_covered(fragments, chosen, contexts), set()
    for index, (start, row, _, length) in enumerate(fragments.reads.blocks.tolist()):
        under = [at for at in range(start, start + length) if at in context_at and chosen[row]]
        assert found.sites.locus[found.first_site[index] : found.end_site[index]].tolist() == under
        covered.update(under)
    expected = [(at, TOP if bases[at] == "C" else BOTTOM, context_at[at]) for at in sorted(covered)]
    assert list(zip(*found.sites, strict=True)) == expected != []


def slow_lean(read, bases):
    steps = ((it == "CT") - (it == "GA") for it in aligned_pairs(read, bases))
    leans = list(accumulate(steps))
    return next((it for it in leans if abs(it) == strands.DECISIVE_LEAN), leans[-1])


@pytest.mark.parametrize(("flags", "factor"), [(DIRECTIONAL, 1), (PBAT, -1), (NON_DIRECTIONAL, 0)])
def test_strands_follow_conversions_and_then_flags(reads, bases, flags, factor):
    fragments = as_fragments(reads, bases)
    fragments.rows["strand"] = 0
    strands.find_strands(fragments, flags)
    weak = 0
    for read, row in zip(reads, fragments.rows, strict=True):
        leans = [slow_lean(it, bases) for it in reads if it.name == read.name and it.mapq]
        if not read.mapq:
            assert (row["strand"], row["fate"]) == (0, LOW_MAPQ)
            continue
        lean = leans[0] if abs(leans[0]) == strands.DECISIVE_LEAN else sum(leans)
        expected = np.sign(lean)
        if abs(lean) < strands.DECISIVE_LEAN:
            by_flags = TOP if read.flag & 0x90 in (0, 0x90) else BOTTOM
            expected, weak = factor * by_flags or expected, weak + 1
        assert (row["strand"], row["fate"] == KEPT) == (expected, expected != 0)
    assert weak > 5


def test_abismals_reverse_reads_are_turned_the_way_that_fits(reads, bases):
    def turned(read):
        return read.but(bases=read.bases[::-1].translate(COMPLEMENT))

    def mismatches(read):
        conversion = "CT" if strand_of(read) == TOP else "GA"
        return sum(it[0] != it[1] and it != conversion for it in aligned_pairs(read, bases))

    stored = [turned(read) if number % 3 else read for number, read in enumerate(reads)]
    fragments = as_fragments(stored, bases)
    fragments.rows["from_abismal"] = True
    strands.restore_sequences(fragments)
    expected = [
        min(it, turned(it), key=mismatches) if it.flag & 0x10 and it.mapq else it for it in stored
    ]
    assert expected != stored
    assert np.array_equal(fragments.reads.data, as_fragments(expected, bases).reads.data)


def test_a_read_shows_an_allele_where_conversion_cannot_mimic_it(reads, bases):
    chance, loci = random.Random(1), np.arange(0, 2000, 7)
    alts = "".join(chance.choice("ACGT".replace(bases[at], "")) for at in loci)
    expected = []
    for number, read in enumerate(reads):
        before, after = "CT" if strand_of(read) == TOP else "GA"
        for query, at in slow_tags.positions_of(read).items():
            if at % 7 == 0 and read.mapq and ord(read.qualities[query]) - 33 >= LEAST_QUALITY:
                seen, ref, alt = (read.bases[query] + bases[at] + alts[at // 7]).replace(
                    before, after
                )
                if ref != alt and seen in (ref, alt):
                    expected.append([at // 7, number, 1 if seen == ref else -1])
    decoded = as_fragments(reads, bases).reads
    starts = decoded.blocks["locus"]
    first, last = (np.searchsorted(loci, it) for it in (starts, starts + decoded.blocks["length"]))
    variants = Variants(loci, encode(bases[:2000:7]), encode(alts), loci)
    found = np.empty((np.sum(last - first), 3), np.int64)
    count = _read_alleles(decoded, first, last, variants, CONVERTED.shown, found)
    assert found[:count].tolist() == expected != []


def test_the_survey_of_mm_tags_agrees_with_the_specification(bases):
    chance = random.Random(2)
    reads = [
        tagged(ragged(bases, chance, str(n)), groups, lambda *_: chance.random() < 0.5, lambda: 9)
        for n, groups in enumerate(FORMS * 4)
    ]
    marks = {"?": mm_tags.SAYS_NOTHING, "": mm_tags.UNMARKED, ".": mm_tags.SAYS_UNMODIFIED}
    for read, found in zip(reads, _survey_tags(as_fragments(reads, bases)), strict=True):
        top, mm = not read.flag & 0x10, read.tags["MM"].replace("27551", "m").replace("76792", "h")
        calls = slow_tags.expand(read).items()
        listed = {at for (at, own), chances in calls if own == top and any(chances.values())}
        cpgs = {it.start() + (not top) for it in re.finditer("CG", read.bases)}
        counted = len(listed), len(cpgs), len(listed & cpgs)
        assert found[["listed", "cpgs", "listed_cpgs"]].item() == counted
        assert (found["current"], found["duplex"]) == (True, "G-" in mm)
        groups = (re.search(rf"[CN]\+[a-z]*{code}[a-z]*([.?]?)", mm) for code in "mhC")
        assert found["marks"].tolist() == [marks[it[1]] if it else mm_tags.ABSENT for it in groups]


@pytest.mark.parametrize("nome", [False, True])
def test_tiles_and_cpgs_of_ranges_agree_with_their_definitions(bases, nome):
    bases = bases[:750] + "N" + bases[751:3000]
    cpg = bases.index("CG", 2000)
    ranges = [(50, 150), (151, 250), (349, 1451), (1900, cpg + 1), (cpg + 1, 2851)]
    percents = [
        101 if "N" in tile else tile.count("C") + tile.count("G")
        for tile in re.findall(".{100}", bases)
    ]
    tiles, cpgs = [], 0
    for start, end in ranges:
        tiles += [tile for tile in range(30) if start <= 100 * tile + 50 < end]
        for at in range(start - 1, end):
            around = bases[at - 1 : at + 3]
            cpgs += around[1:3] == "CG" and (not nome or bool(set(around) & set("AT")))
    surveyed, counted = np.zeros((2, 102), np.int64)
    assert coverage._survey(encode(bases), *np.array(ranges).T.copy(), nome, surveyed) == cpgs
    coverage._count_tiles(encode(bases), np.array(tiles), counted)
    expected = np.bincount([percents[tile] for tile in tiles], minlength=102)
    assert surveyed.tolist() == counted.tolist() == expected.tolist()


def test_tallies_count_each_read_and_each_usable_fragments_umi(reads, bases):
    rows, chance = as_fragments(reads, bases).rows, random.Random(3)
    rows["fate"] = chance.choices([KEPT, KEPT, LOW_MAPQ, COPY, UNCONVERTED], k=len(reads))
    forms = {it.name: (chance.randrange(2), chance.choice([0, 6, 255])) for it in reads}
    rows["umi_in_tag"], rows["umi_size"] = zip(*(forms[it.name] for it in reads), strict=True)
    by_fate, umis = np.zeros((2, len(FATE_NAMES)), np.int64), np.zeros((2, 256), np.int64)
    _tally_reads(rows, *by_fate, umis)
    for fate in range(len(FATE_NAMES)):
        lengths = rows["length"][rows["fate"] == fate]
        assert by_fate[:, fate].tolist() == [lengths.size, lengths.sum()]
    usable = {it.name for it, fate in zip(reads, rows["fate"], strict=True) if fate != LOW_MAPQ}
    expected = Counter(forms[it] for it in usable if forms[it][1])
    assert {tuple(at): umis[tuple(at)] for at in np.argwhere(umis)} == expected


def test_a_residual_is_the_call_less_the_level_of_the_other_calls():
    rng, sites, usual = np.random.default_rng(4), 150, np.array([0.7, 0.1, 0.02])
    rows, calls = np.zeros(20, READ), np.zeros(900, CALL)
    rows["second"] = rng.integers(2, size=20)
    rows["length"] = rows["end_aligned"] = rng.integers(30, 200, 20)
    for column, limit in {"site": sites, "read": 20, "cycle": 30, "state": 3}.items():
        calls[column] = rng.integers(limit, size=calls.size)
    calls["own"], calls["quality"] = rng.random(calls.size) < 0.9, 30
    calls["fate"] = rng.choice([KEPT, KEPT, MASKED], calls.size)
    filled = rng.choice([0, 0, 100], calls.size).astype(np.uint8)
    shown = calls["own"] & (calls["state"] != OTHER)
    counted, sums = shown & (calls["fate"] == KEPT), np.zeros((sites, len(COLUMNS)), np.uint32)
    np.add.at(sums, (calls["site"][counted], calls["state"][counted]), 1)
    np.add.at(sums[:, FILLED], calls["site"][counted], filled[counted])
    contexts = rng.integers(3, size=sites).astype(np.uint8)
    counts = Counts(np.arange(sites), np.ones(sites, np.int8), contexts, sums, np.empty((sites, 0)))
    found, expected = mbias.BiasTables.zeros(1), mbias.BiasTables.zeros(1)
    mbias._add_calls(rows, calls, filled, counts, usual, 10, *found)

    methylated, real = calls["state"] == METHYLATED, 1 - filled / FILLED_UNIT
    for number in np.flatnonzero(shown):
        site, row, cycle, state = calls[number][["site", "read", "cycle", "state"]].item()
        context, mate = contexts[site], int(rows[row]["second"])
        cell = expected.by_group[0, 2 * mate, context, cycle]
        cell[state] += 1
        if counted[number]:
            others = counted & (calls["site"] == site) & (np.arange(calls.size) != number)
            level = (methylated[others].sum() + usual[context]) / (real[others].sum() + 1)
            residual = round((methylated[number] - real[number] * level) * mbias.UNIT)
            cell[mbias.CALLS :] += 1, residual, residual**2
        if context == CG:
            length_class = np.sum(rows[row]["length"] >= mbias.SHORTEST_IN_CLASS) - 1
            expected.by_length[length_class, mate, cycle, state] += 1
    assert np.array_equal(found.by_group[:, [0, 2]], expected.by_group[:, [0, 2]])
    assert np.array_equal(found.by_length, expected.by_length)
