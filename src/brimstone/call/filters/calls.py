"""The filters on single calls."""

import numpy as np

from brimstone.call.fates import (
    FILLED_IN,
    GPC,
    KEPT,
    LOW_QUALITY,
    MASKED,
    OFF_TARGET,
    OTHER_BASE,
    OVERLAP,
    TOO_SHORT,
    VARIANT,
)
from brimstone.call.fragment_calls import NO_MATE, FragmentCalls, Row, Table
from brimstone.call.input.contigs import Targets
from brimstone.call.site_counts import OTHER
from brimstone.call.summary import FRAGMENT_END, FRAGMENT_START
from brimstone.core.arrays import Bools, Int32s, Int64s, UInt8s
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.genome.bases import C, G
from brimstone.genome.contexts import CG, GCH


def reject_off_target(targets: Targets, batch: FragmentCalls) -> None:
    """The opposite strand stays, as it tells of a CpG that straddles a target's edge."""
    if not batch.fragments.on_control:
        loci, calls = batch.sites.locus, batch.calls
        outside = calls["own"] & ~targets.touch(loci, loci + 1)[calls["site"]]
        calls["fate"][outside], calls["usable"][outside] = OFF_TARGET, False


def reject_gpc(batch: FragmentCalls) -> None:
    """NOMe-seq's enzyme methylates GpC, and a little of CCG, wherever chromatin is open."""
    before, calls = batch.neighbours(-1), batch.calls
    context = batch.sites.context
    marked = (before == G) & (context != GCH) | (before == C) & (context == CG)
    hit = calls["own"] & calls["usable"] & marked[calls["site"]]
    calls["fate"][hit], calls["usable"][hit] = GPC, False


def expect_filled(shares: UInt8s, batch: FragmentCalls) -> None:
    """Note how likely end repair is to have made each call. A spike-in has other ends."""
    if not batch.fragments.on_control:
        _expect_filled(batch.rows, batch.calls, shares, batch.filled)


def reject_new_cpgs(batch: FragmentCalls) -> None:
    """A caller of CpGs speaks of another cytosine only where a variant or an error made a CpG."""
    calls = batch.calls
    new = batch.sites.context[calls["site"]] != CG
    calls["fate"][new], calls["usable"][new] = VARIANT, False


def reject_positions(masks: Bools, batch: FragmentCalls) -> None:
    _reject_positions(batch.rows, batch.calls, masks)


def reject_added(batch: FragmentCalls) -> None:
    """What lies outside an RRBS fragment's own DNA, as the cytosine that end repair filled in."""
    _reject_added(batch.rows, batch.sites.locus, batch.calls)


def reject_weak(min_quality: int, batch: FragmentCalls) -> None:
    """Calls of short reads, of other bases, of a low MAPQ and of a low base quality."""
    _reject_weak(batch.rows, batch.calls, min_quality)


def settle_overlaps(by_quality: bool, min_quality: int, batch: FragmentCalls) -> None:
    """Leave one call where both mates have one. If they differ, it is only as sure as its lead."""
    spans = np.zeros((batch.rows.size, 2), np.int32)
    _settle_overlaps(batch.rows, batch.calls, spans, by_quality, min_quality)


@inner_kernel
def reject(call: Row, fate: int) -> None:
    call["usable"] = False
    if call["fate"] == KEPT:
        call["fate"] = fate


@lean_kernel
def _reject_positions(rows: Table, calls: Table, masks: Bools) -> None:
    for call in calls:
        read = rows[call["read"]]
        group, origin = read["read_group"], 2 * read["second"]
        if (
            masks[group, origin, call["cycle"]]
            | masks[group, origin + 1, call["from_end"]]
            | masks[group, FRAGMENT_START, call["into_fragment"]]
            | masks[group, FRAGMENT_END, call["left_in_fragment"]]
        ):
            reject(call, MASKED)


@lean_kernel
def _reject_added(rows: Table, loci: Int64s, calls: Table) -> None:
    for call in calls:
        read = rows[call["read"]]
        if not read["own_start"] <= loci[call["site"]] < read["own_end"]:
            reject(call, FILLED_IN)


@lean_kernel
def _expect_filled(rows: Table, calls: Table, shares: UInt8s, filled: UInt8s) -> None:
    for index, call in enumerate(calls):
        by_read = shares[2 * rows[call["read"]]["second"] + 1, call["from_end"]]
        filled[index] = max(by_read, shares[FRAGMENT_END, call["left_in_fragment"]])


@lean_kernel
def _reject_weak(rows: Table, calls: Table, min_quality: int) -> None:
    for call in calls:
        read_fate = rows[call["read"]]["fate"]
        if call["state"] == OTHER and call["fate"] == KEPT and read_fate != TOO_SHORT:
            call["fate"] = OTHER_BASE  # It stays usable, as it may show a variant.
        if read_fate != KEPT:
            reject(call, read_fate)
        elif call["quality"] < min_quality:
            reject(call, LOW_QUALITY)


@lean_kernel
def _settle_overlaps(
    rows: Table, calls: Table, spans: Int32s, by_quality: bool, min_quality: int
) -> None:
    """`spans` gets each read's first call, and its end."""
    end = 0
    while end < len(calls):
        start, row = end, calls[end]["read"]
        while end < len(calls) and calls[end]["read"] == row:
            end += 1
        spans[row, 0], spans[row, 1] = start, end
        mate = rows[row]["mate"]
        if NO_MATE < mate < row:
            own, mates = calls[start:end], calls[spans[mate, 0] : spans[mate, 1]]
            if rows[row]["second"]:
                _settle_pair(mates, own, by_quality, min_quality)
            else:
                _settle_pair(own, mates, by_quality, min_quality)


@inner_kernel
def _settle_pair(firsts: Table, seconds: Table, by_quality: bool, min_quality: int) -> None:
    index = 0
    for first in firsts:
        while index < len(seconds) and seconds[index]["site"] < first["site"]:
            index += 1
        if index == len(seconds):
            break
        second = seconds[index]
        if second["site"] != first["site"] or not (first["usable"] and second["usable"]):
            continue
        if first["base"] == second["base"] or not by_quality:
            # Quality depends on the base, so choosing a mate by it would make each look biased.
            first["quality"] = max(first["quality"], second["quality"] * by_quality)
            reject(second, OVERLAP)
            continue
        second_wins = second["quality"] > first["quality"]
        winner, loser = (second, first) if second_wins else (first, second)
        reject(loser, OVERLAP)
        winner["quality"] -= loser["quality"]
        if winner["quality"] < min_quality:
            reject(winner, LOW_QUALITY)
