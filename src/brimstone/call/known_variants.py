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
from brimstone.counts.importers.reference_check import reference_numbers
from brimstone.counts.strands import union
from brimstone.formats.bam.samtools import pysam_command
from brimstone.genome.bases import C, G, N
from brimstone.genome.cytosines import describe_offsets
from brimstone.genome.reference import Reference

_QUERY = r"%CHROM\t%POS0\t%REF\t%ALT\t%FILTER\t.[/%GT]\n"
_SCHEMA = pl.Schema(
    {"chrom": str, "start": int, "ref": str, "alt": str, "filter": str, "genotypes": str}
)
_CHUNK_BYTES = 1 << 21
_MOST_WRONG_BASES = 0.2


def read_known_variants(path: Path, reference: Reference, contexts: tuple[int, ...]) -> Int64s:
    """The sorted offsets in the reference of the cytosines that passing records change.

    Where a record has genotypes, only the alleles that some sample carries count. The samples of a
    study share one reading, for as long as the file stays the same.
    """
    status = check_input(path).stat()
    return _read(path, reference, contexts, status.st_ino, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=1)
def _read(path: Path, reference: Reference, contexts: tuple[int, ...], *_stamp: int) -> Int64s:
    numbers: dict[str, int] = {}
    found, checked, unlike = [], 0, 0
    for records in _read_records(path):
        new = [name for name in records["chrom"].unique() if name not in numbers]
        numbers.update(zip(new, reference_numbers(new, reference).tolist(), strict=True))
        changed = _changed_cytosines(records)
        contig = changed["chrom"].replace_strict(numbers, return_dtype=pl.Int64).to_numpy()
        position, base = changed["position"].to_numpy(), changed["base"].to_numpy()
        inside = (contig >= 0) & (position >= 0) & (position < reference.lengths[contig])
        offset = (reference.starts[contig] + position)[inside]
        seen = reference.bases[offset]
        checked += offset.size
        unlike += int(np.sum((seen != base[inside]) & (seen != N)))
        found.append(np.unique(offset[np.isin(describe_offsets(reference, offset)[1], contexts)]))
        reference.unmap_pages()
    if max(numbers.values(), default=0) < 0 or unlike > _MOST_WRONG_BASES * checked:
        cause = f"its contigs or reference bases are not those of {reference.fasta}"
        raise InputError(path, cause, "Give variants for the same genome build.")
    return union(found)


def _read_records(path: Path) -> Iterator[pl.DataFrame]:
    check_bgzip_end(path)
    command = pysam_command(
        "bcftools", "query", "--allow-undef-tags", "-f", _QUERY, "-o", "/dev/stdout", "-"
    )
    count = 0
    with (
        path.open("rb") as vcf,
        tempfile.TemporaryFile() as complaints,
        subprocess.Popen(command, stdin=vcf, stdout=subprocess.PIPE, stderr=complaints) as child,
    ):
        assert child.stdout
        while text := child.stdout.read(_CHUNK_BYTES) + child.stdout.readline():
            records = pl.read_csv(
                text, has_header=False, separator="\t", quote_char=None, schema=_SCHEMA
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


def _changed_cytosines(records: pl.DataFrame) -> pl.DataFrame:
    """The chrom, position and base of each C or G of a REF that an allele doesn't keep."""
    ref, alt, step, called = pl.col("ref"), pl.col("alt"), pl.col("step"), pl.col("called")
    return (
        records.lazy()
        .filter(pl.col("filter").is_in(["PASS", "."]), ref.str.contains("[CGcg]"))
        .with_columns(
            ref.str.to_uppercase(),
            alt.str.to_uppercase().str.split(","),
            called=pl.col("genotypes").str.extract_all(r"\d+").cast(pl.List(pl.Int64)),
        )
        .with_columns(allele=pl.int_ranges(1, alt.list.len() + 1))
        .explode("alt", "allele")
        .filter(alt.str.contains("^[A-Z]+$"))  # not <DEL>, * or a breakend
        .filter((called.list.len() == 0) | called.list.contains(pl.col("allele")))
        .select("chrom", "start", ref, alt, step=pl.int_ranges(ref.str.len_bytes()))
        .explode("step")
        .with_columns(pl.col("ref", "alt").cast(pl.Binary).bin.slice(step, 1))
        .filter((ref == b"C") | (ref == b"G"), alt != ref)
        .select(
            "chrom", position=pl.col("start") + step, base=pl.when(ref == b"C").then(C).otherwise(G)
        )
        .collect()
    )
