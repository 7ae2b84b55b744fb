"""Reads molecules as a sequencer would, with adapters, qualities and errors, and writes FASTQ."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from isal import igzip
from numpy.random import Generator

from brimstone.core.arrays import Float32s, Int64s, UInt8s
from brimstone.core.errors import InputError
from brimstone.formats.fastq import read_batches
from brimstone.genome.bases import LETTERS, G, T, encode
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
_ERROR_BY_QUALITY = np.minimum(10 ** (-np.arange(256) / 10), 0.75).astype(np.float32)


class Batch(NamedTuple):
    """Fragments on their way into the sequencer."""

    names: pl.Series
    bases: UInt8s  # fragments by mates by cycles
    insert: Int64s  # after so many cycles a read enters the adapter
    lit: Int64s  # fragments by mates: after so many the signal is lost, which reads as G
    cycles: Int64s  # fragments by mates: the length of the read


class Sequencer:
    def __init__(self, settings: ReadSettings, seed: int) -> None:
        self.settings = settings
        rng = stream(seed, "sequencer")
        self.qualities = _quality_strings(str(settings.qualities), settings.read_length, rng)
        # The index and the rest of the construct follow each adapter.
        rest = rng.integers(0, 4, settings.read_length, np.uint8)
        self.adapters = [np.append(encode(adapter), rest) for adapter in ADAPTERS[settings.adapter]]

    def file_names(self, stem: str) -> list[str]:
        if self.settings.colour:
            return [f"{stem}.csfasta", f"{stem}.qual"]
        return [f"{stem}_{mate + 1}.fq.gz" for mate in range(self.settings.mates)]

    def sequence(self, batch: Batch, rng: Generator) -> list[bytes]:
        """What the batch adds to each of the files."""
        if self.settings.colour:
            return _csfasta_and_qual(batch.names, *self._read(batch, 0, rng), batch.cycles[:, 0])
        members = []
        for mate in range(self.settings.mates):
            bases, qualities = self._read(batch, mate, rng)
            kept = pl.Series(batch.cycles[:, mate])
            text = _lines(
                "@" + batch.names,
                as_strings(LETTERS[bases]).str.head(kept),
                pl.lit("+"),
                as_strings(qualities + np.uint8(self.settings.quality_offset)).str.head(kept),
            )
            members.append(igzip.compress(text, 1, mtime=0))
        return members

    def _read(self, batch: Batch, mate: int, rng: Generator) -> tuple[UInt8s, UInt8s]:
        """The calls, which are bases or colours, and their qualities, as reads by cycles."""
        settings, calls = self.settings, batch.bases[:, mate].copy()
        cycle = np.arange(settings.read_length)
        short = np.flatnonzero(batch.insert < settings.read_length)
        past = cycle - batch.insert[short, np.newaxis]
        calls[short] = np.where(past < 0, calls[short], self.adapters[mate][past.clip(0)])
        faded = np.flatnonzero(batch.lit[:, mate] < settings.read_length)
        dark = cycle >= batch.lit[faded, mate, np.newaxis]
        calls[faded] = np.where(dark, G, calls[faded])
        _miscall(calls[:, : settings.protocol.primed], PRIMER_MISMATCHES, rng)
        if settings.colour:
            calls ^= np.insert(calls[:, :-1], 0, T, axis=1)
        qualities = self.qualities[rng.integers(0, len(self.qualities), len(calls))]
        qualities[faded] = np.where(dark, _DARK_QUALITY, qualities[faded])
        if settings.qualities != "perfect":
            _miscall(calls, _ERROR_BY_QUALITY[qualities], rng)
        return calls, qualities


def _csfasta_and_qual(
    names: pl.Series, colours: UInt8s, qualities: UInt8s, cycles: Int64s
) -> list[bytes]:
    """The colours follow the primer's last base, T."""
    kept = pl.Series(cycles)
    numbers = pl.Series(qualities).arr.to_list().list.head(pl.lit(kept)).cast(pl.List(pl.String))
    return [
        _lines(">" + names, "T" + as_strings(colours + np.uint8(ord("0"))).str.head(kept)),
        _lines(">" + names, numbers.list.join(" ")),
    ]


def _lines(*lines: pl.Series | pl.Expr) -> bytes:
    records = pl.select(line.alias(str(number)) for number, line in enumerate(lines))
    return records.write_csv(separator="\n", include_header=False, quote_style="never").encode()


def _miscall(calls: UInt8s, chance: Float32s | float, rng: Generator) -> None:
    wrong = np.nonzero(rng.random(calls.shape, np.float32) < chance)
    calls[wrong] ^= rng.integers(1, 4, wrong[0].size, np.uint8)


def _quality_strings(source: str, length: int, rng: Generator) -> UInt8s:
    """Phred values, as strings by cycles."""
    if source == "perfect":
        return np.full((1, length), 40, np.uint8)
    if source.isdecimal():
        return np.full((1, length), min(int(source), HIGHEST_QUALITY), np.uint8)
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
        raise InputError(
            fastq, "it has no reads to take qualities from", "Give another FASTQ file."
        )
    return np.minimum(np.concatenate(strings), HIGHEST_QUALITY)
