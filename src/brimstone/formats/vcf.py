"""Reads the cytosines that a VCF or BCF changes or deletes.

pysam's bcftools turns any form of the file into a few columns of text. It runs in a child process,
so that they can be taken a chunk at a time.
"""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from brimstone.core.arrays import Int64s
from brimstone.core.errors import InputError
from brimstone.core.files import check_input
from brimstone.core.truncation import check_bgzip_end
from brimstone.formats.bam.samtools import pysam_command
from brimstone.genome.bases import C, G, N
from brimstone.genome.contexts import GCH
from brimstone.genome.cytosines import describe_offsets
from brimstone.genome.reference import Reference

_QUERY = r"%CHROM\t%POS0\t%END\t%INFO/SVLEN\t%REF\t%ALT\t%FILTER\t.[/%GT]\t%FORMAT\n"
_SCHEMA = pl.Schema(
    {"chrom": str, "start": int, "end": int}
    | dict.fromkeys(["lengths", "ref", "alt", "filter", "genotypes", "format"], str)
)
_WINDOW_BASES = 1 << 20
_CHUNK_BYTES = 1 << 21
_MOST_WRONG_BASES = 0.2
_IS_SPELLED_OUT = pl.col("alt").str.contains("^[A-Z]+$")  # not <DEL>, * or a breakend


def read_known_variants(path: Path, reference: Reference, contexts: tuple[int, ...]) -> Int64s:
    """The sorted offsets in the reference of the cytosines that passing records change.

    Where a record has genotypes, only the alleles that some sample is called with count. An
    insertion between the two bases of a CpG changes both. The samples of a study share one reading,
    for as long as the file stays the same.
    """
    status = check_input(path).stat()
    return _read(path, reference, contexts, status.st_ino, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=1)
def _read(path: Path, reference: Reference, contexts: tuple[int, ...], *_stamp: int) -> Int64s:
    numbers: dict[str, int] = {}
    found, checked, unlike = [np.empty(0, np.int64)], 0, 0
    for records in _read_records(path):
        new = [name for name in records["chrom"].unique() if name not in numbers]
        numbers.update(zip(new, reference.numbers_of(new).tolist(), strict=True))
        contig = pl.col("chrom").replace_strict(numbers, return_dtype=pl.Int64)
        alleles = _carried_alleles(records.with_columns(contig=contig).filter(contig >= 0))
        changed, claimed = _locate(_changed_cytosines(alleles), reference)
        seen = reference.bases[changed]
        checked += changed.size
        unlike += int(np.sum((seen != claimed["base"].to_numpy()) & (seen != N)))
        for offset in changed, _split_cpgs(alleles, reference):
            found.append(_in_contexts(offset, reference, contexts))
        found += (_in_contexts(it, reference, contexts) for it in _deleted(alleles, reference))
        reference.unmap_pages()
    if max(numbers.values(), default=0) < 0 or unlike > _MOST_WRONG_BASES * checked:
        cause = f"its contigs or reference bases are not those of {reference.fasta}"
        raise InputError(path, cause, "Give variants for the same genome build.")
    return np.unique(np.concat(found))


def read_heterozygous(path: Path, reference: Reference, sample: str | None) -> pl.DataFrame:
    """The `offset`, and the codes of `ref` and `alt`, of a sample's passing heterozygous
    substitutions. In a file with no genotypes, each may be one."""
    found = [pl.DataFrame(schema={"offset": pl.Int64, "ref": pl.UInt8, "alt": pl.UInt8})]
    called = pl.col("genotypes").str.extract_all(r"\d+").cast(pl.List(pl.Int64))
    letters = pl.concat_list("ref", pl.col("alt").str.split(","))
    for records in _read_records(check_input(path), *(["-s", sample] if sample else [])):
        if records.select(pl.col("genotypes").str.count_matches("[/|]").max()).item() > 2:
            cause = "it has several samples, or genotypes of more than two copies"
            raise InputError(path, cause, "Name a diploid sample's column with --sample.")
        has_genotypes = pl.col("format").str.contains(r"\bGT\b").fill_null(False)
        copies = pl.when(has_genotypes).then(called).otherwise([0, 1])
        two = letters.list.gather(copies, null_on_oob=True)
        codes = {
            name: two.list.get(at, null_on_oob=True)
            .str.to_uppercase()
            .replace_strict(list("ACGT"), range(4), default=None, return_dtype=pl.UInt8)
            for at, name in enumerate(("ref", "alt"))
        }
        contig = pl.Series(reference.numbers_of(records["chrom"].to_list()))
        sites = records.with_columns(contig=contig, position="start", **codes).filter(
            pl.col("filter").is_in(["PASS", "."]),
            pl.col("contig") >= 0,
            pl.col("ref") != pl.col("alt"),
        )
        offset, sites = _locate(sites, reference)
        found.append(sites.select(pl.Series("offset", offset), "ref", "alt"))
    return pl.concat(found).unique("offset", keep="first", maintain_order=True)


def _locate(places: pl.DataFrame, reference: Reference) -> tuple[Int64s, pl.DataFrame]:
    """The offsets of the rows whose `position` is inside their `contig`, and those rows."""
    contig, position = places["contig"].to_numpy(), places["position"].to_numpy()
    inside = (position >= 0) & (position < reference.lengths[contig])
    return (reference.starts[contig] + position)[inside], places.filter(inside)


def _in_contexts(offset: Int64s, reference: Reference, contexts: tuple[int, ...]) -> Int64s:
    return np.unique(
        offset[np.isin(describe_offsets(reference, offset, GCH in contexts)[1], contexts)]
    )


def _read_records(path: Path, *options: str) -> Iterator[pl.DataFrame]:
    check_bgzip_end(path)
    command = pysam_command(
        "bcftools", "query", "--allow-undef-tags", *options, "-f", _QUERY, "-o", "/dev/stdout", "-"
    )
    count = 0
    with (
        path.open("rb") as vcf,
        tempfile.TemporaryFile() as complaints,
        subprocess.Popen(command, stdin=vcf, stdout=subprocess.PIPE, stderr=complaints) as child,
    ):
        assert child.stdout
        while text := child.stdout.read(_CHUNK_BYTES) + child.stdout.readline():
            # FORMAT brings a column for each sample, which is not needed.
            records = pl.read_csv(
                text,
                has_header=False,
                separator="\t",
                quote_char=None,
                schema=_SCHEMA,
                truncate_ragged_lines=True,
                extra_columns="ignore",
            )
            count += records.height
            yield records
        if child.wait():
            complaints.seek(0)
            errors = b" ".join(line.strip() for line in complaints if not line.startswith(b"[W::"))
            remedy = "Give a complete VCF or BCF with its header, plain or compressed."
            cause = f"it can't be read as VCF ({errors.decode(errors='replace').strip()[:400]})"
            place = f"after record {count:,}" if count else None
            raise InputError(path, cause, remedy, place=place)


def _carried_alleles(records: pl.DataFrame) -> pl.DataFrame:
    """A row for each allele of a passing record, unless there are genotypes and none has it."""
    alt, genotypes = pl.col("alt"), pl.col("genotypes")
    has_genotypes = pl.col("format").str.contains(r"\bGT\b").fill_null(False)
    called = genotypes.str.extract_all(r"\d+").cast(pl.List(pl.Int64))
    return (
        records.lazy()
        .filter(pl.col("filter").is_in(["PASS", "."]))
        .with_columns(pl.col("ref").str.to_uppercase(), alt.str.to_uppercase().str.split(","))
        .with_columns(allele=pl.int_ranges(1, alt.list.len() + 1), genotypes=called)
        .explode("alt", "allele")
        .filter(~has_genotypes | genotypes.list.contains(pl.col("allele")))
        .collect()
    )


def _changed_cytosines(alleles: pl.DataFrame) -> pl.DataFrame:
    """The contig, position and base of each C or G of a REF that an allele doesn't keep."""
    ref, alt, step = pl.col("ref"), pl.col("alt"), pl.col("step")
    return (
        alleles.lazy()
        .filter(ref.str.contains("[CG]"), _IS_SPELLED_OUT)
        .select("contig", "start", ref, alt, step=pl.int_ranges(ref.str.len_bytes()))
        .explode("step")
        .with_columns(pl.col("ref", "alt").cast(pl.Binary).bin.slice(step, 1))
        .filter((ref == b"C") | (ref == b"G"), alt != ref)
        .select(
            "contig",
            position=pl.col("start") + step,
            base=pl.when(ref == b"C").then(C).otherwise(G),
        )
        .collect()
    )


def _split_cpgs(alleles: pl.DataFrame, reference: Reference) -> Int64s:
    """The offsets of both bases of each CpG whose C ends a REF that an allele lengthens."""
    ref, alt = pl.col("ref").str.len_bytes(), pl.col("alt")
    inserts = (_IS_SPELLED_OUT & (alt.str.len_bytes() > ref)) | alt.str.starts_with("<INS")
    last, _ = _locate(
        alleles.filter(inserts).select("contig", position=pl.col("start") + ref - 1), reference
    )
    split = last[(reference.bases[last] == C) & (reference.bases[last + 1] == G)]
    return np.append(split, split + 1)


def _deleted(alleles: pl.DataFrame, reference: Reference) -> Iterator[Int64s]:
    """The offsets of the bases that <DEL> alleles remove: those after POS, by SVLEN or to END."""
    first = pl.col("start") + 1
    length = pl.col("lengths").str.split(",").list.get(pl.col("allele") - 1, null_on_oob=True)
    spans = alleles.filter(pl.col("alt").str.starts_with("<DEL")).select(
        "contig", first, end=pl.coalesce(first + length.cast(pl.Int64, strict=False).abs(), "end")
    )
    for contig, start, end in spans.iter_rows():
        end = min(end, reference.lengths[contig])
        for low in range(start, end, _WINDOW_BASES):
            yield reference.starts[contig] + np.arange(low, min(low + _WINDOW_BASES, end))
