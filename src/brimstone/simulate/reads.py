"""Simulates one sample's reads, with their truth.

A read's name is `serial|molecule|contig|start-end|start-end|strand`, and then `:UMI` if it has one.
The spans, 0-based and half-open, are those of read 1 and read 2. Duplicates share their molecule.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator

from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath
from brimstone.core.workers import Workers
from brimstone.formats.tables import write_table
from brimstone.genome.bases import LETTERS, C, G, T
from brimstone.genome.contexts import BOTTOM, CG, EVERY_CONTEXT, GCH, UNKNOWN_CONTEXT
from brimstone.genome.cytosines import find_cytosines
from brimstone.genome.reference import load_reference
from brimstone.library.chemistries import CONVERT_METHYLATED, NOME
from brimstone.simulate.chance import stream
from brimstone.simulate.donor import (
    FIRST_COPY,
    SECOND_COPY,
    as_strings,
    draw_donor,
    write_vcf,
)
from brimstone.simulate.folders import new_folder
from brimstone.simulate.fragments import FragmentSource
from brimstone.simulate.genomes import Genome, spike_in
from brimstone.simulate.libraries import PLATFORMS, STRAND_NAMES, STRAND_SHARES
from brimstone.simulate.long_reads import LongReadLibrary
from brimstone.simulate.methylome import (
    PERIOD,
    Methylome,
    accessibility,
    background_levels,
    site_levels,
)
from brimstone.simulate.molecules import Molecules, read_ends
from brimstone.simulate.sequencer import Batch, Sequencer
from brimstone.simulate.settings import MethylomeSettings, ReadSettings, take
from brimstone.simulate.sites import contigs_of, reference_sites, windows

BATCH_FRAGMENTS = 16_384
DEFAULT_DEPTH = 10
TRUE_LEVELS = ("CG", "all", "none")
LEVELS, VARIANTS = "levels.tsv.gz", "variants.vcf"


class SimulatedReads(NamedTuple):
    fastqs: tuple[Path, ...]  # one for each mate; for colours, csfasta and qual; or long reads' BAM
    fragments: int
    levels: Path | None  # chrom, start, strand, context, level, copies
    variants: Path | None


def simulate_reads(
    reference: StrPath,
    output: StrPath,
    *,
    fragments: int | None = None,
    depth: float | None = None,
    true_levels: str = "CG",
    threads: int | None = None,
    **options: Any,
) -> SimulatedReads:
    """Write reads_1.fq.gz, reads_2.fq.gz, levels.tsv.gz and variants.vcf in the folder `output`.

    The options are the fields of `MethylomeSettings` and `ReadSettings`. `true_levels` says which
    cytosines levels.tsv.gz lists; with "none" only the reads are written.
    """
    model, settings = take(MethylomeSettings, options), ReadSettings.from_options(**options)
    if fragments is not None and depth is not None:
        raise OptionError("--fragments and --depth both say how many reads to make. Give one.")
    if not (depth is None or 0 < depth < 1e6) or not (fragments is None or fragments > 0):
        raise OptionError("--fragments and --depth must be above 0, and --depth below a million.")
    if true_levels not in TRUE_LEVELS:
        raise OptionError(f"--true-levels must be one of {', '.join(TRUE_LEVELS)}.")
    with new_folder(output, [reference, *settings.input_files], [LEVELS, VARIANTS]) as folder:
        packed = load_reference(reference)
        sites = reference_sites(packed)
        genome = Genome(
            packed,
            FragmentSource(packed, sites.offset, settings),
            draw_donor(
                packed,
                sites.offset,
                settings.substitutions,
                settings.indels,
                stream(model.seed, "donor"),
            ),
            Methylome(
                sites.offset,
                site_levels(sites, model),
                background_levels(model),
                settings.chemistry == NOME,
            ),
        )
        library = prepare_library(genome, settings, model.seed, "reads")
        count = fragments or library.fragments_for(depth or DEFAULT_DEPTH)
        names = library.write(folder, count, Workers.local(threads))
        fastqs = tuple(Path(output, name) for name in names)
        if true_levels == "none":
            return SimulatedReads(fastqs, count, None, None)
        write_table(_true_levels(genome, true_levels == "all"), folder / LEVELS)
        write_vcf(genome.donor, packed, folder / VARIANTS)
    return SimulatedReads(fastqs, count, Path(output, LEVELS), Path(output, VARIANTS))


@dataclass(frozen=True)
class Library:
    """One sample, ready to sequence. Each batch of its reads has a random stream of its own."""

    name: str
    genomes: Sequence[Genome]  # the sample's, and any spike-in's
    sequencer: Sequencer
    settings: ReadSettings
    seed: int

    def fragments_for(self, depth: float) -> int:
        bases_read = self.settings.mates * self.settings.read_length
        return self.genomes[0].source.fragments_for(depth, bases_read)

    def write(self, folder: Path, fragments: int, workers: Workers) -> list[str]:
        """Returns the names of the files."""
        names = self.sequencer.file_names(self.name)
        firsts = range(0, fragments, BATCH_FRAGMENTS)
        with ExitStack() as stack:
            files = [stack.enter_context((folder / name).open("wb")) for name in names]
            for members in workers.track(
                f"Simulating {self.name}", partial(self._batch, fragments), firsts
            ):
                for file, member in zip(files, members, strict=True):
                    file.write(member)
        return names

    def _batch(self, fragments: int, first: int) -> list[bytes]:
        settings, rng = self.settings, stream(self.seed, self.name, first)
        count = min(BATCH_FRAGMENTS, fragments - first)
        distinct = max(count - rng.binomial(count, settings.duplicates), 1)
        molecule = rng.permutation(
            np.append(np.arange(distinct), rng.integers(0, distinct, count - distinct))
        )
        shortest = settings.shortest_read or settings.read_length
        cycles = rng.integers(shortest, settings.read_length + 1, (distinct, 2))
        fades = rng.random(cycles.shape) < settings.poly_g
        lit = np.where(fades, rng.integers(cycles // 3, cycles) + 1, cycles)
        before = settings.inline_umi + 1 if settings.inline_umi else 0
        bases, insert, origins = self._molecules(np.maximum(lit - before, 1), rng)
        if before:
            bases = _with_inline_umis(bases, insert, settings.inline_umi, rng)
            insert = insert + 2 * before
        if settings.umi:
            origins += ":" + as_strings(LETTERS[rng.integers(0, 4, (distinct, settings.umi))])
        numbers = pl.Series(first + np.arange(count)), pl.Series(first + molecule)
        names = pl.select(
            pl.concat_str(*numbers, origins.gather(molecule), separator="|")
        ).to_series()
        batch = Batch(names, bases[molecule], insert[molecule], lit[molecule], cycles[molecule])
        return self.sequencer.sequence(batch, rng)

    def _molecules(self, cycles: Int64s, rng: Generator) -> tuple[UInt8s, Int64s, pl.Series]:
        """Each molecule's bases by mate and cycle, its length, and its origin as names give it."""
        spiked = rng.binomial(len(cycles), self.settings.control_share) if self.genomes[1:] else 0
        shares = np.split(cycles, [len(cycles) - spiked])
        bases, lengths, origins = zip(
            *(
                _draw(genome, share, self.settings, rng)
                for genome, share in zip(self.genomes, shares, strict=False)
            ),
            strict=True,
        )
        return np.concatenate(bases), np.concatenate(lengths), pl.concat(origins)


def prepare_library(
    genome: Genome, settings: ReadSettings, seed: int, name: str
) -> Library | LongReadLibrary:
    if settings.chemistry in PLATFORMS:
        return LongReadLibrary(name, genome, settings, seed)
    spiked = [spike_in(settings.controls, settings)] if settings.controls else []
    return Library(name, [genome, *spiked], Sequencer(settings, seed), settings, seed)


def _with_inline_umis(bases: UInt8s, insert: Int64s, length: int, rng: Generator) -> UInt8s:
    """Each read starts with a UMI and a spacer, and a short insert ends in those of its mate."""
    starts = rng.integers(0, 4, (len(bases), 2, length + 1), np.uint8)
    starts[..., -1] = T  # of the ligation
    longer = np.concatenate([starts, bases], axis=2)[..., : bases.shape[2]]
    for step in range(length + 1):
        short = np.flatnonzero(insert + length + 1 + step < bases.shape[2])
        longer[short, :, insert[short] + length + 1 + step] = 3 - starts[short, ::-1, -1 - step]
    return longer


def _draw(
    genome: Genome, cycles: Int64s, settings: ReadSettings, rng: Generator
) -> tuple[UInt8s, Int64s, pl.Series]:
    count, protocol = len(cycles), settings.protocol
    start, end = genome.source.draw(count, rng)
    bottom = rng.random(count) < 0.5
    # Read 1 of a copy starts at the original's 3' end, so the mates change places.
    copied = rng.random(count) < STRAND_SHARES[settings.strands or protocol.strands]
    by_mate = np.arange(count)[:, np.newaxis], copied[:, np.newaxis] ^ np.arange(2)
    overhang = rng.integers((settings.end_repair + 1) // 2, settings.end_repair + 1, count)
    copy = rng.integers(FIRST_COPY, SECOND_COPY + 1, count)
    rates = [settings.conversion, 0.0]
    if settings.chemistry in CONVERT_METHYLATED:
        rates = [settings.false_conversion, settings.conversion]
    molecules = Molecules(
        start=start,
        end=end,
        copy=copy,
        bottom=bottom,
        conversion=np.outer(rng.random(count) >= settings.unconverted, rates),
        filled_in=np.maximum(overhang, protocol.filled_in),
        tail=rng.binomial(2 * protocol.tail, 0.5, count),
        cycles=cycles[by_mate],
    )
    reference = genome.reference
    ends = read_ends(
        reference.bases, genome.donor, genome.methylome, molecules, settings.read_length, rng
    )
    spans = ends.spans[by_mate]
    first, second = (contigs_of(reference).intervals(*spans[:, mate].T) for mate in range(2))
    strand = pl.Series(STRAND_NAMES).gather(bottom + 2 * copied)
    origins = pl.format(
        "{}|{}-{}|{}-{}|{}", *first.get_columns(), second["start"], second["end"], strand
    )
    return ends.bases[by_mate], ends.length, pl.select(origins).to_series()


def _true_levels(genome: Genome, every_context: bool) -> Iterator[pl.DataFrame]:
    """`copies` counts the donor's copies that still have the cytosine, and a CpG's other base."""
    reference, (cpgs, levels, background, marks_gpcs) = genome.reference, genome.methylome
    for name, start, end in windows(reference):
        found = find_cytosines(reference, name, start, end)
        listed = found.context < UNKNOWN_CONTEXT if every_context else found.context == CG
        position, strand, context = (column[listed] for column in found)
        offset = position + reference.starts[reference.contig_numbers[name]]
        in_cpg, bottom = context == CG, strand == BOTTOM
        first = offset - (in_cpg & bottom)
        level = background[context, offset % PERIOD]
        level[in_cpg] = levels[
            np.searchsorted(cpgs, first[in_cpg]), np.where(bottom[in_cpg], -1, 0)
        ]
        if marks_gpcs:
            in_gpc = ~in_cpg & (reference.bases[offset - strand] == np.where(bottom, C, G))
            following = np.searchsorted(cpgs, offset[in_gpc]).clip(max=cpgs.size - 1)
            level[in_gpc] += (1 - level[in_gpc]) * accessibility(levels[following, 0])
            context[in_gpc] = GCH
        yield pl.DataFrame(
            {
                "chrom": pl.repeat(name, position.size, eager=True),
                "start": position,
                "strand": pl.Series(["+", "-"]).gather(bottom.astype(np.uint8)),
                "context": pl.Series(EVERY_CONTEXT).gather(context),
                "level": level,
                "copies": genome.donor.intact_copies(first, first + 1 + in_cpg),
            }
        )
