"""Writes a stream of one sample's sites in our store or in another program's format."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from xopen import xopen

from brimstone.core import bgzf
from brimstone.core.files import StrPath, atomic_output, scratch_folder
from brimstone.core.workers import Workers
from brimstone.counts.batches import SiteBatch, in_batches
from brimstone.counts.exporters import text_formats
from brimstone.counts.exporters.output_formats import choose_format, default_contexts
from brimstone.counts.sites import SiteBlock, context_codes, context_filter, keep_contexts
from brimstone.counts.store import as_frame, open_store, write_store
from brimstone.formats.bigwig import writing_bigwig
from brimstone.genome.contexts import CG, CONTEXT_NAMES, EVERY_CONTEXT
from brimstone.genome.reference import Reference

BATCH_ROWS = 1 << 17
_LONGEST_FOR_TBI = 1 << 29
_COLUMNS: dict[str, Callable[[pl.DataFrame], pl.DataFrame]] = {
    "cov": text_formats.bismark_coverage,
    "bedgraph": text_formats.bedgraph,
    "methylkit": text_formats.methylkit,
    "dss": text_formats.dss,
}
_HEADERS = {
    "methylkit": b"chrBase\tchr\tbase\tstrand\tcoverage\tfreqC\tfreqT\n",
    "dss": b"chr\tpos\tN\tX\n",
}


def write_sites(
    blocks: Iterable[SiteBlock],
    output: StrPath,
    *,
    format: str | None = None,
    reference: Reference | None = None,
    contexts: Sequence[str] | None = None,
    provenance: Mapping[str, Any] | None = None,
) -> Path:
    """Write the sites in `contexts`: by default all to a store or a CX report, else the CpGs.

    With a reference, a cytosine report lists uncovered sites too. Only a store keeps `provenance`.
    """
    output = Path(output)
    format = choose_format(output, format)
    contexts = contexts or default_contexts(format) or CONTEXT_NAMES
    codes = context_codes(contexts)
    if context_filter(contexts):
        blocks = (keep_contexts(block, codes) for block in blocks)
    if format == "store":
        with atomic_output(output) as unfinished:
            names = [EVERY_CONTEXT[code] for code in codes]
            write_store(blocks, unfinished, reference, names, provenance or {})
    elif format == "bigwig":
        _write_level_track(blocks, output, reference)
    else:
        columns = _COLUMNS.get(format, partial(text_formats.cytosine_report, reference=reference))
        if format == "bedmethyl":
            columns = partial(text_formats.bedmethyl, with_motifs=codes != [CG])
        elif reference and format not in _COLUMNS:
            blocks = text_formats.with_uncovered(blocks, reference, codes)
        with writing_text(output, format, columns) as write_rows:
            for batch in in_batches(blocks, BATCH_ROWS):
                write_rows(batch)
    return output


def _write_level_track(
    blocks: Iterable[SiteBlock], path: Path, reference: Reference | None
) -> None:
    # A bigWig starts with the contigs' lengths, which with no reference only the sites can tell.
    with scratch_folder(path.parent) as folder:
        write_store(blocks, folder / "sites.parquet", reference, CONTEXT_NAMES, {})
        store = open_store(folder / "sites.parquet")
        with writing_bigwig(path, store.contig_lengths()) as track:
            for contigs, sites in store.batches():
                track.add(contigs, sites.position, 100.0 * sites.methylated / sites.coverage)


@contextmanager
def writing_text(
    output: Path, format: str, columns: Callable[[pl.DataFrame], pl.DataFrame]
) -> Iterator[Callable[[SiteBatch], None]]:
    """Yield a function that writes the `columns` of a batch."""
    # BGZF is gzip to any reader, and can be indexed as well.
    is_gzip = output.suffix.lower() in (".gz", ".bgz")
    pack = bgzf.compress if is_gzip else bytes
    last_position = 0

    def write_rows(batch: SiteBatch) -> None:
        nonlocal last_position
        last_position = max(last_position, int(batch.position.max()))
        # Given the file, Polars would write to its descriptor and so skip the compression.
        text = io.BytesIO()
        columns(as_frame(batch)).write_csv(
            text, separator="\t", include_header=False, quote_style="never", float_scientific=False
        )
        stream.write(pack(text.getvalue()))

    with atomic_output(output) as path:
        with path.open("wb") if is_gzip else xopen(path, "wb", threads=0) as stream:
            stream.write(pack(_HEADERS.get(format, b"")))
            yield write_rows
            stream.write(bgzf.END_OF_FILE if is_gzip else b"")
        if is_gzip and format in ("bedmethyl", "bedgraph"):
            _index(path, csi=last_position + 1 >= _LONGEST_FOR_TBI)
        for index in (f"{output.name}.tbi", f"{output.name}.csi"):
            output.with_name(index).unlink(missing_ok=True)  # It describes the file being replaced.


def _index(path: Path, csi: bool) -> None:
    import pysam

    # In a thread, so that Ctrl-C doesn't wait for htslib.
    next(Workers(2).map(partial(pysam.tabix_index, preset="bed", csi=csi), [str(path)]))
