"""`brimstone simulate`"""

import re
from pathlib import Path
from typing import Any

import click

from brimstone.cli.options import (
    PATH,
    Decorator,
    choice,
    context_option,
    flag,
    given,
    option,
    output_option,
    stack,
    threads_option,
)
from brimstone.cli.sections import SectionedCommand, section
from brimstone.core.progress import say
from brimstone.simulate.libraries import ADAPTERS, CHEMISTRIES, LIBRARIES, PLATFORMS, STRAND_SHARES


def _amount(text: str) -> int:
    if not (match := re.fullmatch(r"(\d+\.?\d*)([kmg]?)b?", text.lower())):
        raise ValueError(f"{text!r} is no amount. Write it as 250000, 250k or 3.1G.")
    return round(float(match[1]) * 1000 ** " kmg".index(match[2] or " "))


def _genome_options(length: str) -> Decorator:
    return stack(
        option("--length", _amount, "BASES", "Of a made-up genome.", length),
        option("--contigs", _amount, "N", "Of a made-up genome.", 2),
    )


_seed = option("--seed", click.IntRange(0), "N", "The same seed gives the same data.", 1)
_linkage = option(
    "--linkage", float, "SHARE", "A long read's CpGs that go with their neighbours.", 0.7
)
_reference = option("--reference", PATH, "FASTA", "A genome, in place of a made-up one.")
_methylome_options = stack(
    output_option("The folder to fill."),
    choice("--model", ("regional", "dnemulator"), "The true levels", "regional"),
    option("--cpg-level", float, "LEVEL", "One level for every CpG, in place of the model's."),
    option("--chg-level", float, "LEVEL", "The same for CHG."),
    option("--chh-level", float, "LEVEL", "The same for CHH."),
    option("--depth", float, "X", "Mean depth, both strands together.", 10),
    _seed,
    threads_option,
)
_group_options = stack(
    option("--samples", int, "CONTROLS CASES", "The sizes of the groups.", "3 3"),
    option("--depth-spread", float, "RATIO", "The deepest sample over the shallowest.", 1),
    option("--dmrs", int, "N", "How many DMRs to plant.", 20),
    choice("--dmr-kind", ("shifted", "extreme", "independent"), "How DMRs arise", "shifted"),
    option("--dmr-length", _amount, "LEAST MOST", "Their lengths.", "300 3000"),
    option("--dmr-sites", int, "N", "The fewest sites in one.", 5),
    option("--difference", float, "LEAST MOST", "The size of a shift.", "0.2 0.5"),
    option("--taper", float, "SHARE", "The part of a DMR over which its shift fades out.", 0),
    option("--blocks", int, "N", "Long regions in which the cases lose methylation.", 0),
    option("--variation", float, "SD", "Between individuals, in logits.", 0.4),
    option("--case-variation", float, "RATIO", "The cases' variation over the controls'.", 1),
    option("--variable-regions", int, "N", "Regions that vary whatever the group.", 0),
    flag("--paired", "Each case shares a donor with a control."),
    option("--batch", float, "SD", "An effect of two batches, in logits.", 0),
    flag("--outlier", "The last case varies four times as much."),
    flag("--treatment", "Treat half of each group. The DMRs are then in treated cases alone."),
)
_read_options = stack(
    choice("--chemistry", CHEMISTRIES, "How reads show methylation", "bisulfite"),
    choice("--library", LIBRARIES, "The protocol", "directional"),
    choice("--strands", STRAND_SHARES, "What read 1 is, in place of the protocol's"),
    flag("--single", "Single reads, not pairs."),
    flag("--colour", "SOLiD colour reads, as csfasta and qual files."),
    option("--read-length", int, "N", "Bases or colours in a read.", 100),
    option("--shortest-read", int, "N", "Mix lengths from this one up."),
    option("--insert", int, "BASES", "Mean fragment length, in place of the protocol's."),
    option("--targets", PATH, "BED", "The amplicons, or the regions that are captured."),
    option("--substitutions", float, "RATE", "The donor's, for each base.", 0.001),
    option("--indels", float, "RATE", "The donor's, for each base.", 0.0001),
    option("--conversion", float, "SHARE", "Of the cytosines that should convert.", 0.99),
    option(
        "--false-conversion", float, "SHARE", "Of unmethylated ones, in TAPS and 5-base.", 0.003
    ),
    _linkage,
    option("--unconverted", float, "SHARE", "Molecules that escape conversion whole.", 0),
    option("--end-repair", int, "BASES", "Up to so many lose methylation at the 3' end.", 0),
    option("--duplicates", float, "SHARE", "Fragments that are PCR copies of another.", 0),
    option("--umi", int, "BASES", "End each name with a UMI of this length.", 0),
    option("--inline-umi", int, "BASES", "Start each read with a UMI and a spacer base.", 0),
    option("--controls", PATH, "FASTA", "Spike-ins. Only pUC19's CpGs are methylated."),
    option("--control-share", float, "SHARE", "Fragments that come from spike-ins.", 0.02),
    choice("--adapter", ADAPTERS, "What follows a short insert", "illumina"),
    option("--poly-g", float, "SHARE", "Reads that end in Gs, for lack of signal.", 0),
    option("--qualities", str, "SOURCE", "good, poor, perfect, a Phred value or a FASTQ.", "good"),
    option("--quality-offset", int, "33|64", "The FASTQ encoding.", 33),
)


@click.group()
def command() -> None:
    """Make genomes, reads and counts whose truth is known.

    \b
    Example:
      brimstone simulate counts --depth 5 --samples 4 4 -o study
    """


@command.command()
@output_option("The FASTA file to write.")
@_genome_options("1M")
@flag("--repeats", "Add repeats, duplications and gaps like a human's.")
@_seed
@threads_option
def genome(output: Path, threads: int | None, **options: Any) -> None:
    """Make up a genome with CpG islands.

    \b
    Example:
      brimstone simulate genome --length 3.1G --contigs 24 --repeats -o human-like.fa
    """
    from brimstone.simulate.genome import simulate_genome

    say(f"Wrote {simulate_genome(output, **given(options))}")


@command.command(cls=SectionedCommand)
@click.argument("reference", type=PATH)
@_methylome_options
@option("--fragments", _amount, "N", "How many reads or pairs, in place of --depth.")
@choice("--true-levels", ("CG", "all", "none"), "The cytosines to list", "CG")
@section("Donor, library and sequencer", _read_options)
def reads(reference: Path, output: Path, **options: Any) -> None:
    """Simulate one sample's reads, with their origins, true levels and variants.

    \b
    Example:
      brimstone simulate reads genome.fa --fragments 1M --library pbat -o sim
    """
    from brimstone.simulate.reads import simulate_reads

    made = simulate_reads(reference, output, **given(options))
    say(f"Wrote {made.fragments:,} fragments to {' and '.join(map(str, made.fastqs))}")


@command.command(cls=SectionedCommand)
@_methylome_options
@_reference
@option(
    "--baseline",
    PATH,
    "COUNTS",
    "Take sites, levels and the pattern of depth from real counts. Repeat it to pool files.",
    multiple=True,
)
@_genome_options("2M")
@context_option
@choice("--chemistry", PLATFORMS, "Count long reads, each of which spans many sites")
@_linkage
@choice("--format", ("cov", "store"), "Of the counts", "cov")
@section("Groups and DMRs", _group_options)
def counts(output: Path, **options: Any) -> None:
    """Simulate two groups' counts, with a sample sheet and the true DMRs.

    \b
    Example:
      brimstone simulate counts --baseline liver.cov.gz --depth 5 --dmrs 200 -o study
    """
    from brimstone.simulate.counts import simulate_counts

    say(simulate_counts(output, **given(options)).describe())


@command.command(cls=SectionedCommand)
@_methylome_options
@_reference
@_genome_options("400k")
@section("Groups and DMRs", _group_options)
@section("Donor, library and sequencer", _read_options)
def study(output: Path, **options: Any) -> None:
    """Simulate two groups' reads, with a sample sheet and the true DMRs.

    \b
    Example:
      brimstone simulate study --library rrbs --length 5M --paired -o study
    """
    from brimstone.simulate.study import simulate_study

    say(simulate_study(output, **given(options)).describe())
