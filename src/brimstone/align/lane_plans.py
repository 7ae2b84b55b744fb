"""How one lane's slices become mapped reads, for reads of bases and for reads of colours."""

from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from brimstone.align.engine import Engine
from brimstone.align.engines import check_aligner, open_colour_engine, open_engine
from brimstone.align.genomes import Genomes
from brimstone.align.mappings import Mappings
from brimstone.align.probe import TRIAL_READS, inline_umi_tags, resurvey
from brimstone.align.records.encode import ExtraTags
from brimstone.align.settings import AlignSettings
from brimstone.core.errors import OptionError
from brimstone.core.workers import Workers
from brimstone.formats.colour import ColourLayout, colour_files
from brimstone.formats.fastq import FastqLayout, detect_layout
from brimstone.formats.fastq_slices import Slice
from brimstone.formats.read_batch import ReadBatch
from brimstone.library.conversion import copy_strands
from brimstone.library.kinds import DIRECTIONAL, NON_DIRECTIONAL, WGBS, Library
from brimstone.library.survey import shows_other_strands, survey_reads
from brimstone.library.umis import headers_have_umis, rx_tags
from brimstone.trim.settings import CLIP_OPTIONS
from brimstone.trim.spans import Trimmed, Trimming

if TYPE_CHECKING:
    from brimstone.align.merman.engine import ColourEngine

Layout = FastqLayout | ColourLayout

_BASE_OPTIONS = ("adapter", "adapter2", "quality_offset", "trim_quality", "min_length")
_HAS_UMIS = "The reads' headers have UMIs, which go to the RX tag."
_READ_2_OPTIONS = ("adapter2", "clip_r2", "clip_r2_end")


class Aligned(NamedTuple):
    """All that a slice's BAM records are written from."""

    batch: ReadBatch
    library: Library  # that it was aligned as
    trimmed: Trimmed
    mappings: Mappings
    extra: ExtraTags | None = None


@dataclass(frozen=True)
class LanePlan:
    """It pickles small. `notes` and `warnings` are sentences about the lane's first reads."""

    aligner: str
    library: Library
    notes: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class BaseLanePlan(LanePlan):
    layout: FastqLayout
    trimming: Trimming
    engine: Engine
    strands_given: bool
    has_umis: bool

    @property
    def platform(self) -> str:
        return "DNBSEQ" if self.trimming.adapters[0].name == "BGI" else "ILLUMINA"

    def align(self, piece: Slice) -> Aligned:
        """A slice with strands that the first reads lacked is aligned to all four.

        Amplicons and reads from a sorted BAM often come strand by strand.
        """
        batch, library, engine = self.layout.parse(piece), self.library, self.engine
        trimmed = self.trimming.apply(batch, copy_strands(batch, library.strands))
        if not self.strands_given and shows_other_strands(batch, trimmed.kept, library):
            engine = copy(engine)
            engine.library = library = replace(library, strands=NON_DIRECTIONAL)
            trimmed = self.trimming.apply(batch, copy_strands(batch, NON_DIRECTIONAL))
        umis = ExtraTags(*rx_tags(*self.layout.headers(piece))) if self.has_umis else None
        if self.trimming.inline_umi:
            umis = ExtraTags(*inline_umi_tags(batch, self.trimming.inline_umi))
        return Aligned(batch, library, trimmed, engine.map(batch, trimmed.kept), umis)


@dataclass(frozen=True)
class ColourLanePlan(LanePlan):
    layout: ColourLayout
    engine: "ColourEngine"
    platform = "SOLID"

    def align(self, piece: Slice) -> Aligned:
        """Colours are not trimmed. Their records hold the bases that they were decoded to."""
        colours = self.layout.parse(piece)
        decoded, mappings, tags, tag_offsets = self.engine.map_colours(colours)
        lengths = np.diff(colours.offsets).astype(np.int32)
        never = np.zeros(lengths.size, np.bool_)
        whole = np.column_stack([np.zeros_like(lengths), lengths])
        untrimmed = Trimmed(whole, never, never, lengths)
        return Aligned(decoded, self.library, untrimmed, mappings, ExtraTags(tags, tag_offsets))


def examine_lane(files: tuple[Path, ...], first: Slice, settings: AlignSettings) -> Layout:
    """Check a lane's first reads, and that the options and the aligner can serve them."""
    if (colours := colour_files(files)) is None:
        layout: Layout = detect_layout(files, first, settings.quality_offset)
        check_aligner(settings, settings.base_aligner)
    else:
        layout = ColourLayout(colours)
        unfit = settings.changed("chemistry", *_BASE_OPTIONS, *CLIP_OPTIONS)
        if settings.aligner not in (None, "merman"):
            unfit.append(f"--aligner {settings.aligner}")
        if unfit:
            raise OptionError(f"{files[0]} holds colour reads. Leave out {' and '.join(unfit)}.")
        check_aligner(settings, "merman")
    layout.parse(first)
    return layout


def plan_lane(
    layout: Layout, first: Slice, settings: AlignSettings, genomes: Genomes, workers: Workers
) -> BaseLanePlan | ColourLanePlan:
    if isinstance(layout, ColourLayout):
        library = Library(settings.strands or DIRECTIONAL, settings.protocol or WGBS)
        note = f"Reads: SOLiD colours, for Merman. The library is taken to be {library.strands}."
        decoder = open_colour_engine(settings, genomes, library, workers)
        return ColourLanePlan("merman", library, [note], [], layout, decoder)
    batch = layout.parse(first)
    survey = survey_reads(batch, settings)
    if survey.needs_trial:
        kept = survey.trimming.apply(batch, copy_strands(batch, DIRECTIONAL)).kept
        kept[TRIAL_READS:] = 0
        trial = open_engine(settings, genomes, Library(), workers).map(batch, kept)
        survey = resurvey(survey, batch, trial, genomes, settings, layout.files[0])
    library, trimming, notes, warnings, *_ = survey
    if layout.mates == 1 and (idle := settings.changed(*_READ_2_OPTIONS)):
        warnings.append(f"These are single reads, so {' and '.join(idle)} can't act on them.")
    engine = open_engine(settings, genomes, library, workers)
    engine.fit(batch, trimming.apply(batch, copy_strands(batch, library.strands)).kept)
    has_umis = headers_have_umis(*layout.headers(first), batch)
    notes = [layout.describe(), *notes, *[_HAS_UMIS] * has_umis]
    return BaseLanePlan(
        settings.base_aligner,
        library,
        notes,
        warnings,
        layout,
        trimming,
        engine,
        bool(settings.strands),
        has_umis,
    )
