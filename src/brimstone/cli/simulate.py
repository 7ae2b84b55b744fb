"""`brimstone simulate`"""

import re
from pathlib import Path
from typing import Any

import click

from brimstone.cli.options import PATH, context_option, given, output_option, stack, threads_option
from brimstone.cli.sections import SectionedCommand, section
from brimstone.core.progress import say
from brimstone.simulate.libraries import ADAPTERS, LIBRARIES, STRAND_SHARES


def _amount(text: str) -> int:
    if not (match := re.fullmatch(r"(\d+\.?\d*)([kmg]?)b?", text.lower())):
        raise ValueError(f"{text!r} is no amount. Write it as 250000, 250k or 3.1G.")
    return round(float(match[1]) * 1000 ** " kmg".index(match[2] or " "))


def _option(name: str, kind: Any, metavar: str, text: str, default: object = None) -> Any:
    """An option with a value for each word of `metavar`. The library holds the real default."""
    shown = f"{text}  [default: {default}]" if default is not None else text
    return click.option(name, type=kind, nargs=len(metavar.split()), metavar=metavar, help=shown)


def _choice(name: str, choices: Any, text: str, default: object = None) -> Any:
    return _option(name, str, "NAME", f"{text}: {', '.join(choices)}.", default)


def _flag(name: str, text: str) -> Any:
    return click.option(name, is_flag=True, default=None, help=text)


def _genome_options(length: str) -> Any:
    return stack(
        _option("--length", _amount, "BASES", "Of a made-up genome.", length),
        _option("--contigs", _amount, "N", "Of a made-up genome.", 2),
    )


_seed = _option("--seed", click.IntRange(0), "N", "The same seed gives the same data.", 1)
_reference = _option("--reference", PATH, "FASTA", "A genome, in place of a made-up one.")
_methylome_options = stack(
    output_option("The folder to fill."),
    _choice("--model", ("regional", "dnemulator"), "The true levels", "regional"),
    _option("--cpg-level", float, "LEVEL", "One level for every CpG, in place of the model's."),
    _option("--chg-level", float, "LEVEL", "The same for CHG."),
    _option("--chh-level", float, "LEVEL", "The same for CHH."),
    _option("--depth", float, "X", "Mean depth, both strands together.", 10),
    _seed,
    threads_option,
)
_group_options = stack(
    _option("--samples", int, "CONTROLS CASES", "The sizes of the groups.", "3 3"),
    _option("--depth-spread", float, "RATIO", "The deepest sample over the shallowest.", 1),
    _option("--dmrs", int, "N", "How many DMRs to plant.", 20),
    _choice("--dmr-kind", ("shifted", "extreme", "independent"), "How DMRs arise", "shifted"),
    _option("--dmr-length", _amount, "LEAST MOST", "Their lengths.", "300 3000"),
    _option("--dmr-sites", int, "N", "The fewest sites in one.", 5),
    _option("--difference", float, "LEAST MOST", "The size of a shift.", "0.2 0.5"),
    _option("--taper", float, "SHARE", "The part of a DMR over which its shift fades out.", 0),
    _option("--blocks", int, "N", "Long regions in which the cases lose methylation.", 0),
    _option("--variation", float, "SD", "Between individuals, in logits.", 0.4),
    _option("--case-variation", float, "RATIO", "The cases' variation over the controls'.", 1),
    _option("--variable-regions", int, "N", "Regions that vary whatever the group.", 0),
    _flag("--paired", "Each case shares a donor with a control."),
    _option("--batch", float, "SD", "An effect of two batches, in logits.", 0),
    _flag("--outlier", "The last case varies four times as much."),
)
_read_options = stack(
    _choice("--library", LIBRARIES, "The protocol", "directional"),
    _choice("--strands", STRAND_SHARES, "What read 1 is, in place of the protocol's"),
    _flag("--single", "Single reads, not pairs."),
    _flag("--colour", "SOLiD colour reads, as csfasta and qual files."),
    _option("--read-length", int, "N", "Bases or colours in a read.", 100),
    _option("--shortest-read", int, "N", "Mix lengths from this one up."),
    _option("--insert", int, "BASES", "Mean fragment length, in place of the protocol's."),
    _option("--targets", PATH, "BED", "The amplicons, or the regions that are captured."),
    _option("--substitutions", float, "RATE", "The donor's, for each base.", 0.001),
    _option("--indels", float, "RATE", "The donor's, for each base.", 0.0001),
    _option("--conversion", float, "SHARE", "Of the unmethylated cytosines.", 0.99),
    _option("--unconverted", float, "SHARE", "Molecules that escape conversion whole.", 0),
    _option("--end-repair", int, "BASES", "Up to so many lose methylation at the 3' end.", 0),
    _option("--duplicates", float, "SHARE", "Fragments that are PCR copies of another.", 0),
    _option("--umi", int, "BASES", "End each name with a UMI of this length.", 0),
    _option("--controls", PATH, "FASTA", "Spike-ins. Only pUC19's CpGs are methylated."),
    _option("--control-share", float, "SHARE", "Fragments that come from spike-ins.", 0.02),
    _choice("--adapter", ADAPTERS, "What follows a short insert", "illumina"),
    _option("--poly-g", float, "SHARE", "Reads that end in Gs, for lack of signal.", 0),
    _option("--qualities", str, "SOURCE", "good, poor, perfect, a Phred value or a FASTQ.", "good"),
    _option("--quality-offset", int, "33|64", "The FASTQ encoding.", 33),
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
@_flag("--repeats", "Add repeats, duplications and gaps like a human's.")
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
@_option("--fragments", _amount, "N", "How many reads or pairs, in place of --depth.")
@_choice("--true-levels", ("CG", "all", "none"), "The cytosines to list", "CG")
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
@click.option(
    "--baseline",
    type=PATH,
    multiple=True,
    metavar="COUNTS",
    help="Take sites, levels and the pattern of depth from real counts. Repeat it to pool files.",
)
@_genome_options("2M")
@context_option
@_choice("--format", ("cov", "store"), "Of the counts", "cov")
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
