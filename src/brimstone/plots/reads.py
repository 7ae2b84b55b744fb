"""A region's fragments, CpG by CpG, in a panel for each allele."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from brimstone.alleles.phasing import NO_BLOCK
from brimstone.alleles.pipeline import SortedFragments, sort_fragments
from brimstone.call.settings import CallSettings
from brimstone.core.errors import InputError, OptionError
from brimstone.core.files import StrPath, check_input, scratch_folder
from brimstone.core.wording import counted, listed
from brimstone.core.workers import Workers
from brimstone.formats.bam.read import shared_threads
from brimstone.genome.contig_names import match_contigs
from brimstone.genome.loci import CONTIG_SHIFT, POSITION_MASK
from brimstone.genome.reference import load_reference
from brimstone.plots.colours import FAINT, INK
from brimstone.plots.outputs import Outputs
from brimstone.plots.style import new_figure, styled
from brimstone.study.folder import ResultsFolder
from brimstone.study.record import RunRecord
from brimstone.study.sheet import read_sheet
from brimstone.study.view import Place, locate, open_view, parse_place

MOST_CPGS = 300
_MOST_ROWS, _MOST_BLOCKS, _LEAST_FRAGMENTS = 40, 3, 4
_ROW_INCHES = 0.075


def plot_reads(
    source: StrPath,
    region: Place = 1,
    *,
    output: StrPath | None = None,
    numbers: StrPath | None = None,
    sample: str | None = None,
    reference: StrPath | None = None,
    variants: StrPath | None = None,
    threads: int | None = None,
) -> Figure:
    """One sample's fragments in a region, CpG by CpG and split by allele.

    `source` is a file of alignments, which needs `reference`, or a run's folder, which needs
    `sample`. `variants` is a VCF of the sample's genotypes.
    """
    outputs = Outputs(output, numbers, source, reference, variants)
    if Path(source).is_dir():
        files, reference = _alignments_in(ResultsFolder(Path(source)), sample, reference)
        with open_view(source, Workers.local(threads)) as view:
            region = locate(view, region)
    else:
        files = [check_input(source)]
    place = parse_place(region) if isinstance(region, str) else region
    if reference is None or not isinstance(place, tuple):
        raise OptionError("Give --reference, and a place such as chr1:1,001-2,000.")
    genome = load_reference(reference)
    if not (chrom := match_contigs([place[0]], genome.names).get(place[0])):
        raise OptionError(f"{reference} has no contig {place[0]}, only {listed(genome.names)}.")
    span, vcf = (chrom, *place[1:]), (Path(variants), sample) if variants else None
    with scratch_folder() as scratch, shared_threads(Workers.local(threads).count) as workers:
        fragments = sort_fragments(genome, files, CallSettings(), vcf, workers, scratch, span)
        title = f"{sample or files[0].name}, {chrom}:{span[1] + 1:,}-{span[2]:,}"
        calls = _calls_in(fragments, *span)
    table = calls.select(chrom=pl.lit(chrom), start="position").hstack(
        calls.drop("position", "block")
    )
    return outputs.write(_draw(calls, title), lambda: table)


def _alignments_in(
    folder: ResultsFolder, sample: str | None, reference: StrPath | None
) -> tuple[list[Path], StrPath | None]:
    record = RunRecord.read(folder)
    began_as = {it.name: it.began_as for it in record.samples if it.began_as != "counts"}
    if sample is None or sample not in began_as:
        raise OptionError(f"Name one with --sample: {listed(list(began_as)) or 'none has reads'}.")
    if began_as[sample] == "bam":
        files = [
            bam for it in read_sheet(record.sheet).samples if it.name == sample for bam in it.bams
        ]
    else:
        files = [it for it in [folder.alignments(sample, record.alignments)] if it.exists()]
    if not files:
        cause = f"it holds no alignments of {sample}"
        raise InputError(
            folder.root, cause, "Run it with --alignments bam, or give the BAM itself."
        )
    return files, reference or record.reference


def _calls_in(fragments: SortedFragments, chrom: str, start: int, end: int) -> pl.DataFrame:
    """The columns position, fragment, methylated, block and allele."""
    contig = fragments.contigs.names.index(chrom) << CONTIG_SHIFT
    ends = [contig + start, contig + end]
    patterns = max(
        fragments.patterns, key=lambda it: np.ptp(np.searchsorted(it.loci, ends)), default=None
    )
    first, after = np.searchsorted(patterns.loci, ends) if patterns else (0, 0)
    if patterns is None or not 0 < after - first <= MOST_CPGS:
        cpgs = counted(int(after - first), "CpG")
        raise OptionError(f"Reads cover {cpgs} there. Choose a region with 1 to {MOST_CPGS}.")
    rows = patterns.calls_in(first, after)
    fragment = patterns.fragment[rows]
    block, side = patterns.block[fragment], patterns.side[fragment]
    variant = (
        patterns.first_variant[block] if patterns.first_variant.size else np.full(block.size, -1)
    )
    names = [
        fragments.allele_name(*it) if it[1] else None for it in zip(variant, side, strict=True)
    ]
    return pl.DataFrame(
        {
            "position": np.repeat(patterns.loci, np.diff(patterns.firsts))[rows] & POSITION_MASK,
            "fragment": fragment,
            "methylated": patterns.methylated[rows],
            "block": block,
            "allele": pl.Series(names, dtype=pl.String),
        }
    )


def _panels(calls: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """The alleles of the largest phase blocks, and then all other fragments."""
    sizes = (
        calls.filter(pl.col("block") != NO_BLOCK)
        .group_by("block")
        .agg(pl.col("fragment").n_unique())
    )
    large = sizes.filter(pl.col("fragment") >= _LEAST_FRAGMENTS).sort(
        "fragment", "block", descending=True
    )
    is_shown = pl.col("block").is_in(large["block"].head(_MOST_BLOCKS).to_list())
    for (_, allele), own in (
        calls.filter(is_shown)
        .sort("block", "allele")
        .group_by("block", "allele", maintain_order=True)
    ):
        yield str(allele), own
    if (rest := calls.filter(~is_shown)).height:
        yield "Allele not known", rest


@styled
def _draw(calls: pl.DataFrame, title: str) -> Figure:
    positions, panels = np.unique(calls["position"]), list(_panels(calls))
    heights = [min(own["fragment"].n_unique(), _MOST_ROWS) + 1 for _, own in panels]
    width = float(np.clip(0.09 * positions.size + 1, 6, 16))
    figure = new_figure(width, _ROW_INCHES * sum(heights) + 0.35 * len(panels) + 1)
    axes = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    size = min(72 * _ROW_INCHES, 72 * width / positions.size) * 0.8
    for own_axes, (name, own) in zip(axes, panels, strict=True):
        _draw_fragments(own_axes, name, own, positions, size)
    ticks = np.unique(np.linspace(0, positions.size - 1, 6).round().astype(int))
    axes[-1].set_xticks(ticks, [f"{it + 1:,}" for it in positions[ticks]])
    axes[-1].set_xlabel("CpGs, evenly spaced. Filled: methylated. Open: unmethylated.")
    figure.suptitle(title)
    return figure


def _draw_fragments(
    axes: Axes, name: str, calls: pl.DataFrame, positions: np.ndarray, size: float
) -> None:
    level = calls["methylated"].to_numpy().mean()
    calls = calls.with_columns(column=np.searchsorted(positions, calls["position"]))
    rows = calls.group_by("fragment").agg(first=pl.col("column").min(), last=pl.col("column").max())
    chosen = np.unique(np.linspace(0, rows.height - 1, _MOST_ROWS).round().astype(int))
    some = f", of which {chosen.size} are drawn" if chosen.size < rows.height else ""
    axes.set_title(f"{name}: {level:.0%} methylated in {counted(rows.height, 'fragment')}{some}")
    rows = rows.sort("first", "last", "fragment")[chosen].with_row_index("row")
    calls = calls.join(rows, "fragment")
    axes.hlines(rows["row"], rows["first"], rows["last"], FAINT, linewidth=1, zorder=1)
    fills = np.where(calls["methylated"], INK, "white")
    axes.scatter(calls["column"], calls["row"], size**2, fills, edgecolors=INK, linewidths=0.4)
    axes.set(ylim=(rows.height, -1), yticks=[])
    axes.spines["left"].set_visible(False)
