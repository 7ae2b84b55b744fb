"""Reads molecules as a sequencer would, with adapters, qualities and errors, and writes FASTQ."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator

from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.errors import InputError
from brimstone.genome.bases import LETTERS, G, T, encode
from brimstone.reads.fastq import read_batches
from brimstone.simulate.chance import stream
from brimstone.simulate.donor import as_strings
from brimstone.simulate.libraries import ADAPTERS
from brimstone.simulate.settings import ReadSettings

QUALITY_STRINGS = 20_000
HIGHEST_QUALITY = 60
PRIMER_MISMATCHES = 0.1  # in the bases that come from a random primer
# A typical read's quality at its first and last cycle, and the share of bases far below that.
_PROFILES = {"good": (38, 33, 0.01), "poor": (32, 13, 0.05)}
_DARK_QUALITY = 36
_COLOURS = np.frombuffer(b"0123.", np.uint8)
_ERROR_BY_QUALITY = np.minimum(10 ** (-np.arange(256) / 10), 0.75).astype(np.float32)


class Sequencer:
    def __init__(self, settings: ReadSettings, seed: int) -> None:
        self.settings = settings
        rng = stream(seed, "sequencer")
        self.qualities = _quality_strings(str(settings.qualities), settings.read_length, rng)
        # The index and the rest of the construct follow each adapter.
        rest = rng.integers(0, 4, settings.read_length, np.uint8)
        self.adapters = [np.append(encode(adapter), rest) for adapter in ADAPTERS[settings.adapter]]

    def read(
        self, mate: int, bases: UInt8s, insert: Int64s, lit: Int64s, rng: Generator
    ) -> tuple[pl.Series, pl.Series]:
        """Sequence and quality lines for the rows of `bases`, whose signal lasts `lit` cycles."""
        settings = self.settings
        cycle = np.arange(settings.read_length)
        short = np.flatnonzero(insert < settings.read_length)
        past = cycle - insert[short, np.newaxis]
        bases[short] = np.where(past < 0, bases[short], self.adapters[mate][past.clip(0)])
        primed = bases[:, : settings.protocol.primed]
        _miscall(primed, np.full(primed.shape, PRIMER_MISMATCHES), rng)
        if settings.colour:
            bases = bases ^ np.insert(bases[:, :-1], 0, T, axis=1)
        qualities = self.qualities[rng.integers(0, len(self.qualities), len(bases))]
        if settings.qualities != "perfect":
            _miscall(bases, _ERROR_BY_QUALITY[qualities], rng)
        faded = np.flatnonzero(lit < settings.read_length)
        dark = cycle >= lit[faded, np.newaxis]
        bases[faded] = np.where(dark, G, bases[faded])
        qualities[faded] = np.where(dark, _DARK_QUALITY, qualities[faded])
        calls = as_strings((_COLOURS if settings.colour else LETTERS)[bases])
        return calls, as_strings(qualities + np.uint8(settings.quality_offset))

    def fastq(self, names: pl.Series, calls: pl.Series, qualities: pl.Series, cycles: Int64s) -> bytes:
        """Records cut to `cycles`. Colours follow the primer's last base, T."""
        primer = "T" if self.settings.colour else ""
        lines = pl.select(
            name="@" + names,
            calls=primer + calls.str.head(pl.Series(cycles)),
            separator=pl.lit("+"),
            qualities=qualities.str.head(pl.Series(cycles)),
        )
        return lines.write_csv(separator="\n", include_header=False, quote_style="never").encode()


def _miscall(calls: UInt8s, chance: np.ndarray, rng: Generator) -> None:
    wrong = np.nonzero(rng.random(calls.shape, np.float32) < chance)
    calls[wrong] ^= rng.integers(1, 4, wrong[0].size, np.uint8)


def _quality_strings(source: str, length: int, rng: Generator) -> UInt8s:
    """Phred values, as strings by cycles."""
    if source == "perfect":
        return np.full((1, length), 40, np.uint8)
    if source not in _PROFILES:
        return _real_quality_strings(Path(source), length)
    first, last, dips = _PROFILES[source]
    count = QUALITY_STRINGS // 4
    decline = (first - last) * rng.gamma(3, 1 / 3, (count, 1)) * np.linspace(0, 1, length) ** 2
    typical = first - decline + rng.normal(0, 2, (count, 1)) + rng.normal(0, 2, (count, length))
    dipped = rng.random((count, length)) < dips
    typical[dipped] = np.minimum(typical[dipped], rng.uniform(5, 25, dipped.sum()))
    return typical.clip(2, 41).astype(np.uint8)


def _real_quality_strings(fastq: Path, length: int) -> UInt8s:
    """The first reads' qualities, each stretched or squeezed to `length` cycles."""
    strings = []
    for batch in read_batches(fastq):
        lengths = np.diff(batch.offsets)
        along = lengths[:, np.newaxis] * np.arange(length) // length
        strings.append(batch.qualities[(batch.offsets[:-1, np.newaxis] + along)[lengths > 0]])
        if sum(map(len, strings)) >= QUALITY_STRINGS:
            break
    if not sum(map(len, strings)):
        raise InputError(fastq, "it has no reads to take qualities from", "Give another FASTQ file.")
    return np.minimum(np.concatenate(strings), HIGHEST_QUALITY)
