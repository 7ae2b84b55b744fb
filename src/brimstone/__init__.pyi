# Written by `python -m brimstone.api`, from the commands' options.

from brimstone.annotate.pipeline import Annotation as Annotation
from brimstone.call.summary import CallSummary as CallSummary
from brimstone.core.errors import BrimstoneError as BrimstoneError
from brimstone.core.errors import InputError as InputError
from brimstone.core.errors import OptionError as OptionError
from brimstone.core.files import StrPath
from brimstone.counts.sites import SiteCounts as SiteCounts
from brimstone.dmr.diagnostics import GlobalDifference as GlobalDifference
from brimstone.dmr.diagnostics import HiddenFactor as HiddenFactor
from brimstone.dmr.diagnostics import Power as Power
from brimstone.dmr.regions import DmrResult as DmrResult
from brimstone.evaluate.scores import Evaluation as Evaluation
from brimstone.simulate.population import SimulatedStudy as SimulatedStudy
from brimstone.simulate.reads import SimulatedReads as SimulatedReads
from brimstone.study.folder import ResultsFolder as ResultsFolder
from brimstone.study.samples import Study
from brimstone.study.view import StudyView
from brimstone.workflow.demo import DemoResult as DemoResult
from brimstone.workflow.notebook import LoadedStudy as _LoadedStudy
from collections.abc import Iterable
from collections.abc import Sequence
from matplotlib.figure import Figure
from pathlib import Path
from polars.dataframe.frame import DataFrame

__version__: str

class LoadedStudy(_LoadedStudy):
    def compare(  # type: ignore[override]
        self,
        *,
        genes: StrPath | None = None,
        contrast: tuple[str, str] | Sequence[tuple[str, str]] | None = None,
        paired: str | None = None,
        covariate: str | Sequence[str] | None = None,
        variable: str | None = None,
        cluster: str | None = None,
        design: str | None = None,
        test: str | None = None,
        method: str | None = None,
        keep_sex_chromosomes: bool | None = None,
        min_difference: float | None = None,
        sites: StrPath | None = None,
        max_gap: int | None = None,
        min_sites: int | None = None,
        min_width: int | None = None,
        min_coverage: int | None = None,
        min_samples: int | None = None,
        max_coverage: int | None = None,
        regions: StrPath | None = None,
        tiles: int | None = None,
        window_sites: int | None = None,
        half_width: int | None = None,
        smooth_gap: int | None = None,
        variance: str | None = None,
        sd_quantile: float | None = None,
        sd_sites: int | None = None,
        local_correction: bool | None = None,
        cutoff: float | tuple[float, float] | str | None = None,
        quantiles: tuple[float, float] | None = None,
        max_spacing: float | None = None,
        permutations: int | None = None,
        cancer: bool | None = None,
        blocks: bool | None = None,
        block_window_sites: int | None = None,
        block_half_width: int | None = None,
        block_cutoff: float | None = None,
        block_max_gap: int | None = None,
        block_min_width: int | None = None,
        block_min_difference: float | None = None,
        architecture: str | None = None,
        emissions: str | None = None,
        components: int | None = None,
        unchanged_chance: float | None = None,
        pseudocount: float | None = None,
        chunk_gap: int | None = None,
        training_rounds: int | None = None,
        min_score: float | None = None,
        max_pvalue: float | None = None,
        bin_width: int | None = None,
        bin_sites: int | None = None,
    ) -> DmrResult:
        """As `find_dmrs`, with the blocks, the notes and the fitted parameters too."""

    def find_dmrs(  # type: ignore[override]
        self,
        *,
        genes: StrPath | None = None,
        contrast: tuple[str, str] | Sequence[tuple[str, str]] | None = None,
        paired: str | None = None,
        covariate: str | Sequence[str] | None = None,
        variable: str | None = None,
        cluster: str | None = None,
        design: str | None = None,
        test: str | None = None,
        method: str | None = None,
        keep_sex_chromosomes: bool | None = None,
        min_difference: float | None = None,
        sites: StrPath | None = None,
        max_gap: int | None = None,
        min_sites: int | None = None,
        min_width: int | None = None,
        min_coverage: int | None = None,
        min_samples: int | None = None,
        max_coverage: int | None = None,
        regions: StrPath | None = None,
        tiles: int | None = None,
        window_sites: int | None = None,
        half_width: int | None = None,
        smooth_gap: int | None = None,
        variance: str | None = None,
        sd_quantile: float | None = None,
        sd_sites: int | None = None,
        local_correction: bool | None = None,
        cutoff: float | tuple[float, float] | str | None = None,
        quantiles: tuple[float, float] | None = None,
        max_spacing: float | None = None,
        permutations: int | None = None,
        cancer: bool | None = None,
        blocks: bool | None = None,
        block_window_sites: int | None = None,
        block_half_width: int | None = None,
        block_cutoff: float | None = None,
        block_max_gap: int | None = None,
        block_min_width: int | None = None,
        block_min_difference: float | None = None,
        architecture: str | None = None,
        emissions: str | None = None,
        components: int | None = None,
        unchanged_chance: float | None = None,
        pseudocount: float | None = None,
        chunk_gap: int | None = None,
        training_rounds: int | None = None,
        min_score: float | None = None,
        max_pvalue: float | None = None,
        bin_width: int | None = None,
        bin_sites: int | None = None,
    ) -> DataFrame:
        """DMRs among these samples, best first. The options are those of `brimstone dmr`.

        A run's study starts from that run's options: paired=None, for one, drops its pairing."""

    def plot(  # type: ignore[override]
        self,
        region: str | int | tuple[str, int, int] = 1,
        *,
        output: StrPath | None = None,
        numbers: StrPath | None = None,
        sample: str | Sequence[str] | None = None,
        samples: str | Sequence[str] | None = None,
        flank: int | None = None,
        bsmooth: bool | None = None,
        dmrs: StrPath | DataFrame | None = None,
        comparison: str | None = None,
        genes: StrPath | None = None,
    ) -> Figure:
        """Draw a region. The options are those of `plot_region`, such as dmrs= or flank=."""

def align_reads(
    reference: StrPath,
    r1: StrPath | Sequence[StrPath],
    r2: StrPath | Sequence[StrPath] | None = None,
    *,
    output: StrPath,
    summary: StrPath | None = None,
    threads: int | None = None,
    sample: str | None = None,
    aligner: str | None = None,
    library: str | Sequence[str] | None = None,
    quality_offset: int | None = None,
    unmapped: bool | None = None,
    flags: str | None = None,
    trim: bool | None = None,
    adapter: str | None = None,
    adapter2: str | None = None,
    trim_quality: int | None = None,
    clip_r1: int | None = None,
    clip_r2: int | None = None,
    clip_r1_end: int | None = None,
    clip_r2_end: int | None = None,
    min_length: int | None = None,
    c_as_t: bool | None = None,
    min_probability: float | None = None,
    all_c: bool | None = None,
    iterative_trimming: int | None = None,
    total_mismatches: int | None = None,
    chemistry: str | None = None,
    controls: StrPath | Sequence[StrPath] | None = None,
) -> Path:
    """Trim and align reads into a BAM file, in input order. Several files of a mate are lanes.

    `options` are the fields of `AlignSettings`. The counts go to the JSON file `summary`, if given."""

def analyse_study(
    sheet: StrPath | Study,
    *,
    output: StrPath | None = None,
    threads: int | None = None,
    context: str | Sequence[str] | None = None,
    reference: StrPath | None = None,
    genes: StrPath | None = None,
    contrast: tuple[str, str] | Sequence[tuple[str, str]] | None = None,
    paired: str | None = None,
    covariate: str | Sequence[str] | None = None,
    variable: str | None = None,
    cluster: str | None = None,
    design: str | None = None,
    test: str | None = None,
    method: str | None = None,
    exclude: StrPath | Sequence[StrPath] | None = None,
    keep_sex_chromosomes: bool | None = None,
    min_difference: float | None = None,
    sites: StrPath | None = None,
    layout: str | None = None,
    max_gap: int | None = None,
    min_sites: int | None = None,
    min_width: int | None = None,
    min_coverage: int | None = None,
    min_samples: int | None = None,
    max_coverage: int | None = None,
    regions: StrPath | None = None,
    tiles: int | None = None,
    window_sites: int | None = None,
    half_width: int | None = None,
    smooth_gap: int | None = None,
    variance: str | None = None,
    sd_quantile: float | None = None,
    sd_sites: int | None = None,
    local_correction: bool | None = None,
    cutoff: float | tuple[float, float] | str | None = None,
    quantiles: tuple[float, float] | None = None,
    max_spacing: float | None = None,
    permutations: int | None = None,
    cancer: bool | None = None,
    blocks: bool | None = None,
    block_window_sites: int | None = None,
    block_half_width: int | None = None,
    block_cutoff: float | None = None,
    block_max_gap: int | None = None,
    block_min_width: int | None = None,
    block_min_difference: float | None = None,
    architecture: str | None = None,
    emissions: str | None = None,
    components: int | None = None,
    unchanged_chance: float | None = None,
    pseudocount: float | None = None,
    chunk_gap: int | None = None,
    training_rounds: int | None = None,
    min_score: float | None = None,
    max_pvalue: float | None = None,
    bin_width: int | None = None,
    bin_sites: int | None = None,
) -> DmrResult:
    """As `find_dmrs`, but returns the blocks, the notes and the fitted parameters too."""

def annotate_dmrs(
    dmrs: StrPath | DataFrame,
    *,
    output: StrPath | None = None,
    counts: StrPath | None = None,
    threads: int | None = None,
    genes: StrPath | None = None,
    islands: StrPath | None = None,
    features: StrPath | Sequence[StrPath] | None = None,
    gene_sets: StrPath | Sequence[StrPath] | None = None,
    fdr: float | None = None,
    expression: StrPath | None = None,
    peaks: tuple[StrPath, StrPath] | None = None,
    promoter: tuple[int, int] | None = None,
    window: int | None = None,
    fold: float | None = None,
) -> Annotation:
    """Annotate a run's folder, or a table of DMRs. Enrichment in a table needs its `counts`."""

def build_index(
    fasta: StrPath,
    *,
    aligner: str | None = None,
    threads: int | None = None,
) -> Path:
    """Build an aligner's index of a reference, unless it exists. Returns the folder it lies in."""

def call_methylation(
    reference: StrPath,
    alignments: StrPath | Sequence[StrPath],
    *,
    output: StrPath,
    threads: int | None = None,
    format: str | None = None,
    context: str | Sequence[str] | None = None,
    contexts: str | Sequence[str] | None = None,
    pool_strands: bool | None = None,
    min_depth: int | None = None,
    vcf: StrPath | None = None,
    chemistry: str | None = None,
    controls: StrPath | Sequence[StrPath] | None = None,
    memory: int | str | None = None,
    modification: str | None = None,
    mod_threshold: float | None = None,
    targets: StrPath | None = None,
    protocol: str | None = None,
    duplicates: str | None = None,
    ignore_umis: bool | None = None,
    min_mapq: int | None = None,
    min_base_quality: int | None = None,
    min_read_length: int | None = None,
    proper_pairs: bool | None = None,
    strand_check: bool | None = None,
    conversion_filter: bool | None = None,
    max_unconverted: int | None = None,
    overlap: str | None = None,
    auto_mask: bool | None = None,
    mask_r1: tuple[int, int] | None = None,
    mask_r2: tuple[int, int] | None = None,
    mask_fragment: tuple[int, int] | None = None,
    known_variants: StrPath | None = None,
    no_filters: bool | None = None,
    variant_filter: bool | None = None,
    haplotypes: bool | None = None,
    evidence: StrPath | None = None,
    evidence_sites: StrPath | None = None,
    bsf_levels: StrPath | None = None,
    bsf_formula: str | None = None,
    bsf_weights: str | None = None,
) -> Path:
    """Count methylated and unmethylated calls in one sample's SAM, BAM or CRAM files.

    `options` are the fields of `CallSettings`, and `no_filters`. Beside `output` go the variants
    that were left out and a summary, which `CallSummary.read` loads."""

def convert_counts(
    counts: StrPath | Sequence[StrPath],
    *,
    output: StrPath,
    threads: int | None = None,
    format: str | None = None,
    context: str | Sequence[str] | None = None,
    contexts: str | Sequence[str] | None = None,
    merge_strands: bool | None = None,
    reference: StrPath | None = None,
    layout: str | None = None,
) -> Path:
    """Rewrite a count table. A run's folder, a sheet or several tables give sites by samples."""

def evaluate_dmrs(
    dmrs: StrPath | DataFrame,
    truth: StrPath | DataFrame,
    *,
    top: int = 100,
    threads: int | None = None,
) -> Evaluation:
    """`dmrs` is best first. A call is false if it touches no true DMR of its own direction.

    `top_*` count the true DMRs that the `top` calls recover. `recall_*` are the shares recovered
    by the longest head of the list with at most 5% false calls. `q05_*` describe the calls with
    q <= 0.05."""

def evaluate_levels(
    counts: StrPath,
    truth: StrPath,
    *,
    reference: StrPath | None = None,
    layout: str | None = None,
    threads: int | None = None,
) -> Evaluation:
    """`counts` is in any format that brimstone reads, and `truth` is from `simulate reads`."""

def evaluate_placements(
    alignments: StrPath,
    reads: int | Iterable[StrPath],
    *,
    threads: int | None = None,
) -> Evaluation:
    """`reads` is the files that were aligned, or their number of reads, mates counted apart.

    A read is right if its primary alignment and its origin share half of the shorter of the two.
    `placed_1e-3` is the share of all reads that are right at the most generous MAPQ limit that
    keeps the wrong ones to 1 in 1,000, so it doesn't depend on a tool's scale of MAPQ."""

def evaluate_roc(
    dmrs: StrPath | DataFrame,
    gold: DataFrame,
    *,
    threads: int | None = None,
) -> Evaluation:
    """The curve that going down `dmrs`, best first, traces against a `gold_standard`.

    A gold region is hit by a DMR that covers more than half of it, and a positive one only by a DMR
    of its own direction."""

def find_allelic_regions(
    reference: StrPath,
    alignments: StrPath | Sequence[StrPath],
    *,
    output: StrPath | None = None,
    variants: StrPath | None = None,
    sample: str | None = None,
    threads: int | None = None,
    controls: StrPath | Sequence[StrPath] | None = None,
    memory: int | str | None = None,
    modification: str | None = None,
    mod_threshold: float | None = None,
    targets: StrPath | None = None,
    protocol: str | None = None,
    duplicates: str | None = None,
    ignore_umis: bool | None = None,
    min_mapq: int | None = None,
    min_base_quality: int | None = None,
    min_read_length: int | None = None,
    proper_pairs: bool | None = None,
    strand_check: bool | None = None,
    conversion_filter: bool | None = None,
    max_unconverted: int | None = None,
    overlap: str | None = None,
    auto_mask: bool | None = None,
    mask_r1: tuple[int, int] | None = None,
    mask_r2: tuple[int, int] | None = None,
    mask_fragment: tuple[int, int] | None = None,
    known_variants: StrPath | None = None,
    no_filters: bool | None = None,
) -> DataFrame:
    """Regions where one sample's two alleles differ in methylation, best first.

    `variants` is a VCF whose heterozygous sites stand in for those that the reads show, and
    `sample` names its column. The other options filter the reads, as those of `call` do."""

def find_dmrs(
    sheet: StrPath | Study,
    *,
    output: StrPath | None = None,
    threads: int | None = None,
    context: str | Sequence[str] | None = None,
    reference: StrPath | None = None,
    genes: StrPath | None = None,
    contrast: tuple[str, str] | Sequence[tuple[str, str]] | None = None,
    paired: str | None = None,
    covariate: str | Sequence[str] | None = None,
    variable: str | None = None,
    cluster: str | None = None,
    design: str | None = None,
    test: str | None = None,
    method: str | None = None,
    exclude: StrPath | Sequence[StrPath] | None = None,
    keep_sex_chromosomes: bool | None = None,
    min_difference: float | None = None,
    sites: StrPath | None = None,
    layout: str | None = None,
    max_gap: int | None = None,
    min_sites: int | None = None,
    min_width: int | None = None,
    min_coverage: int | None = None,
    min_samples: int | None = None,
    max_coverage: int | None = None,
    regions: StrPath | None = None,
    tiles: int | None = None,
    window_sites: int | None = None,
    half_width: int | None = None,
    smooth_gap: int | None = None,
    variance: str | None = None,
    sd_quantile: float | None = None,
    sd_sites: int | None = None,
    local_correction: bool | None = None,
    cutoff: float | tuple[float, float] | str | None = None,
    quantiles: tuple[float, float] | None = None,
    max_spacing: float | None = None,
    permutations: int | None = None,
    cancer: bool | None = None,
    blocks: bool | None = None,
    block_window_sites: int | None = None,
    block_half_width: int | None = None,
    block_cutoff: float | None = None,
    block_max_gap: int | None = None,
    block_min_width: int | None = None,
    block_min_difference: float | None = None,
    architecture: str | None = None,
    emissions: str | None = None,
    components: int | None = None,
    unchanged_chance: float | None = None,
    pseudocount: float | None = None,
    chunk_gap: int | None = None,
    training_rounds: int | None = None,
    min_score: float | None = None,
    max_pvalue: float | None = None,
    bin_width: int | None = None,
    bin_sites: int | None = None,
) -> DataFrame:
    """Find differentially methylated regions among the samples of a sheet, best first.

    The options are those of `brimstone dmr`, such as method="bsmooth", contrast=("tumour",
    "normal") or min_difference=0.1. With `output`, the table is also written, and blocks beside it."""

def gold_standard(
    sheet: StrPath,
    regions: StrPath | DataFrame,
    *,
    contrast: tuple[str, str] | None = None,
    min_depth: int = 30,
    threads: int | None = None,
) -> DataFrame:
    """Label `regions` from a sheet of deep counts, using only CpGs of `min_depth` or more.

    Returns chrom, start, end, difference, pvalue, and a column for each of the DEFINITIONS that is
    positive, negative or null."""

def load_study(
    source: StrPath,
    *,
    context: str | None = None,
    reference: StrPath | None = None,
    layout: str | None = None,
    exclude: StrPath | Sequence[StrPath] | None = None,
    genes: StrPath | None = None,
    dmrs: StrPath | DataFrame | None = None,
    threads: int | None = None,
) -> LoadedStudy:
    """Open the folder of a run, or a sample sheet of counts."""

def measure_regions(
    source: StrPath,
    *,
    regions: StrPath | DataFrame,
    output: StrPath | None = None,
    depths: bool = False,
    threads: int | None = None,
    context: str | None = None,
    reference: StrPath | None = None,
    layout: str | None = None,
) -> DataFrame:
    """Each sample's level in some regions, from a run's folder or a sheet of counts.

    Unless `context` is given, a table with a column of that name has each row measured in its own."""

def plot_heatmap(
    source: StrPath | StudyView,
    *,
    output: StrPath | None = None,
    numbers: StrPath | None = None,
    top: int = 100,
    order: str = 'clustered',
    columns: str | Sequence[str] = ...,
    threads: int | None = None,
    sample: str | Sequence[str] | None = None,
    samples: str | Sequence[str] | None = None,
    column: str | Sequence[str] | None = None,
    dmrs: StrPath | DataFrame | None = None,
    comparison: str | None = None,
    genes: StrPath | None = None,
    context: str | None = None,
    reference: StrPath | None = None,
    layout: str | None = None,
) -> Figure:
    """Each sample's level in the `top` best DMRs with q at most 0.05.

    `order` is "clustered" or "groups". `columns` are those of the sheet to show above the samples."""

def plot_mbias(
    source: StrPath,
    *,
    output: StrPath | None = None,
    numbers: StrPath | None = None,
    samples: Sequence[str] = ...,
    by: str = 'context',
    sample: str | Sequence[str] | None = None,
    threads: int | None = None,
) -> Figure:
    """Methylation by distance from the ends of reads and fragments, with the masks in force.

    `source` is the folder of a run, or the JSON summary that `call` wrote. There is a curve for
    each "context", or for CpGs in each "lane" or each "length" of read."""

def plot_pca(
    source: StrPath | StudyView,
    *,
    output: StrPath | None = None,
    numbers: StrPath | None = None,
    colour: str = 'group',
    threads: int | None = None,
    sample: str | Sequence[str] | None = None,
    samples: str | Sequence[str] | None = None,
    context: str | None = None,
    reference: StrPath | None = None,
    layout: str | None = None,
) -> Figure:
    """The samples' first two principal components, coloured by a column of the sheet."""

def plot_profile(
    source: StrPath | StudyView,
    features: StrPath | DataFrame | None = None,
    *,
    output: StrPath | None = None,
    numbers: StrPath | None = None,
    types: str | Sequence[str] = ...,
    anchor: str = 'body',
    flank: int = 2000,
    threads: int | None = None,
    sample: str | Sequence[str] | None = None,
    samples: str | Sequence[str] | None = None,
    type: str | Sequence[str] | None = None,
    dmrs: StrPath | DataFrame | None = None,
    comparison: str | None = None,
    genes: StrPath | None = None,
    context: str | Sequence[str] | None = None,
    reference: StrPath | None = None,
    layout: str | None = None,
) -> Figure:
    """Mean methylation along features and `flank` bases either side, following their strands.

    The features are those of a BED or GFF file or a frame, or else the genes, or else the DMRs.
    Each of `types`, such as "transposon", gets a column of panels, and each context a row.
    `anchor` is "body", which scales them to one length, or "start", "centre" or "end"."""

def plot_reads(
    source: StrPath,
    region: str | int | tuple[str, int, int] = 1,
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
    `sample`. `variants` is a VCF of the sample's genotypes."""

def plot_region(
    source: StrPath | StudyView,
    region: str | int | tuple[str, int, int] = 1,
    *,
    output: StrPath | None = None,
    numbers: StrPath | None = None,
    flank: int | None = None,
    bsmooth: bool | None = None,
    threads: int | None = None,
    sample: str | Sequence[str] | None = None,
    samples: str | Sequence[str] | None = None,
    dmrs: StrPath | DataFrame | None = None,
    comparison: str | None = None,
    genes: StrPath | None = None,
    context: str | Sequence[str] | None = None,
    reference: StrPath | None = None,
    layout: str | None = None,
) -> Figure:
    """Each sample's curve and raw levels around a region, above its sites and genes.

    `region` is a DMR's rank, a gene, a contig, a place as a browser writes it ("chr1:1,001-2,000"),
    or (chrom, start, end) counted from 0. `flank` is the number of bases to add on each side.
    `bsmooth` draws BSmooth's curves, not running means; by default, for a run of that method.
    Each context gets a panel, and ranks count the DMRs of the first."""

def plot_volcano(
    source: StrPath | StudyView | DataFrame,
    *,
    output: StrPath | None = None,
    numbers: StrPath | None = None,
    by: str | None = None,
    label: int = 10,
    dmrs: StrPath | DataFrame | None = None,
    genes: StrPath | None = None,
    comparison: str | None = None,
    context: str | Sequence[str] | None = None,
    threads: int | None = None,
) -> Figure:
    """Each region's difference against its q-value, with the genes of the `label` best named.

    `source` is the folder of a run, or a table of DMRs. `by` is "qvalue", "pvalue" or "score"."""

def run_demo(
    output: StrPath,
    *,
    threads: int | None = None,
) -> DemoResult:
    """Write the study in `output`/data, and its results in `output`/results."""

def run_study(
    sheet: StrPath,
    *,
    output: StrPath,
    threads: int | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
    reference: StrPath | None = None,
    genes: StrPath | None = None,
    context: str | Sequence[str] | None = None,
    chemistry: str | None = None,
    controls: StrPath | Sequence[StrPath] | None = None,
    alignments: str | None = None,
    memory: int | str | None = None,
    alleles: bool | None = None,
    vcf: bool | None = None,
    contrast: tuple[str, str] | Sequence[tuple[str, str]] | None = None,
    paired: str | None = None,
    covariate: str | Sequence[str] | None = None,
    variable: str | None = None,
    cluster: str | None = None,
    design: str | None = None,
    test: str | None = None,
    method: str | None = None,
    exclude: StrPath | Sequence[StrPath] | None = None,
    keep_sex_chromosomes: bool | None = None,
    min_difference: float | None = None,
    sites: StrPath | None = None,
    layout: str | None = None,
    max_gap: int | None = None,
    min_sites: int | None = None,
    min_width: int | None = None,
    min_coverage: int | None = None,
    min_samples: int | None = None,
    max_coverage: int | None = None,
    regions: StrPath | None = None,
    tiles: int | None = None,
    window_sites: int | None = None,
    half_width: int | None = None,
    smooth_gap: int | None = None,
    variance: str | None = None,
    sd_quantile: float | None = None,
    sd_sites: int | None = None,
    local_correction: bool | None = None,
    cutoff: float | tuple[float, float] | str | None = None,
    quantiles: tuple[float, float] | None = None,
    max_spacing: float | None = None,
    permutations: int | None = None,
    cancer: bool | None = None,
    blocks: bool | None = None,
    block_window_sites: int | None = None,
    block_half_width: int | None = None,
    block_cutoff: float | None = None,
    block_max_gap: int | None = None,
    block_min_width: int | None = None,
    block_min_difference: float | None = None,
    architecture: str | None = None,
    emissions: str | None = None,
    components: int | None = None,
    unchanged_chance: float | None = None,
    pseudocount: float | None = None,
    chunk_gap: int | None = None,
    training_rounds: int | None = None,
    min_score: float | None = None,
    max_pvalue: float | None = None,
    bin_width: int | None = None,
    bin_sites: int | None = None,
    islands: StrPath | None = None,
    features: StrPath | Sequence[StrPath] | None = None,
    gene_sets: StrPath | Sequence[StrPath] | None = None,
    aligner: str | None = None,
    library: str | Sequence[str] | None = None,
    quality_offset: int | None = None,
    unmapped: bool | None = None,
    flags: str | None = None,
    trim: bool | None = None,
    adapter: str | None = None,
    adapter2: str | None = None,
    trim_quality: int | None = None,
    clip_r1: int | None = None,
    clip_r2: int | None = None,
    clip_r1_end: int | None = None,
    clip_r2_end: int | None = None,
    min_length: int | None = None,
    c_as_t: bool | None = None,
    min_probability: float | None = None,
    all_c: bool | None = None,
    iterative_trimming: int | None = None,
    total_mismatches: int | None = None,
    modification: str | None = None,
    mod_threshold: float | None = None,
    targets: StrPath | None = None,
    protocol: str | None = None,
    duplicates: str | None = None,
    ignore_umis: bool | None = None,
    min_mapq: int | None = None,
    min_base_quality: int | None = None,
    min_read_length: int | None = None,
    proper_pairs: bool | None = None,
    strand_check: bool | None = None,
    conversion_filter: bool | None = None,
    max_unconverted: int | None = None,
    overlap: str | None = None,
    auto_mask: bool | None = None,
    mask_r1: tuple[int, int] | None = None,
    mask_r2: tuple[int, int] | None = None,
    mask_fragment: tuple[int, int] | None = None,
    known_variants: StrPath | None = None,
    no_filters: bool | None = None,
    variant_filter: bool | None = None,
    haplotypes: bool | None = None,
) -> ResultsFolder:
    """Take every sample of a sheet to counts, find DMRs, and write the report, in `output`.

    The options are those of `brimstone run`, such as reference="genome.fa" or contrast=("tumour",
    "normal"). Steps that an earlier call finished in that folder are not repeated."""

def simulate_counts(
    output: StrPath,
    *,
    format: str = 'cov',
    threads: int | None = None,
    model: str | None = None,
    cpg_level: float | None = None,
    chg_level: float | None = None,
    chh_level: float | None = None,
    depth: float | None = None,
    seed: int | None = None,
    reference: StrPath | None = None,
    baseline: StrPath | Sequence[StrPath] | None = None,
    length: int | str | None = None,
    contigs: int | str | None = None,
    context: str | None = None,
    chemistry: str | None = None,
    linkage: float | None = None,
    samples: tuple[int, int] | None = None,
    depth_spread: float | None = None,
    dmrs: int | None = None,
    dmr_kind: str | None = None,
    dmr_length: tuple[int | str, int | str] | None = None,
    dmr_sites: int | None = None,
    difference: tuple[float, float] | None = None,
    taper: float | None = None,
    blocks: int | None = None,
    variation: float | None = None,
    case_variation: float | None = None,
    variable_regions: int | None = None,
    paired: bool | None = None,
    batch: float | None = None,
    outlier: bool | None = None,
    treatment: bool | None = None,
) -> SimulatedStudy:
    """Write each sample's counts, samples.csv and truth.bed in the folder `output`.

    The two strands of a CpG are pooled. The options are those of `plan_experiment`."""

def simulate_genome(
    output: StrPath,
    length: int = 1000000,
    *,
    contigs: int = 2,
    repeats: bool = False,
    seed: int = 1,
    threads: int | None = None,
) -> Path:
    """Write a FASTA of `length` bases in all, in contigs chr1, chr2, ... of falling length."""

def simulate_reads(
    reference: StrPath,
    output: StrPath,
    *,
    fragments: int | None = None,
    depth: float | None = None,
    true_levels: str = 'CG',
    threads: int | None = None,
    model: str | None = None,
    cpg_level: float | None = None,
    chg_level: float | None = None,
    chh_level: float | None = None,
    seed: int | None = None,
    chemistry: str | None = None,
    library: str | None = None,
    strands: str | None = None,
    single: bool | None = None,
    colour: bool | None = None,
    read_length: int | None = None,
    shortest_read: int | None = None,
    insert: int | None = None,
    targets: StrPath | None = None,
    substitutions: float | None = None,
    indels: float | None = None,
    conversion: float | None = None,
    false_conversion: float | None = None,
    linkage: float | None = None,
    unconverted: float | None = None,
    end_repair: int | None = None,
    duplicates: float | None = None,
    umi: int | None = None,
    inline_umi: int | None = None,
    controls: StrPath | None = None,
    control_share: float | None = None,
    adapter: str | None = None,
    poly_g: float | None = None,
    qualities: str | None = None,
    quality_offset: int | None = None,
) -> SimulatedReads:
    """Write reads_1.fq.gz, reads_2.fq.gz, levels.tsv.gz and variants.vcf in the folder `output`.

    The options are the fields of `MethylomeSettings` and `ReadSettings`. `true_levels` says which
    cytosines levels.tsv.gz lists; with "none" only the reads are written."""

def simulate_study(
    output: StrPath,
    *,
    reference: StrPath | None = None,
    length: int | None = None,
    contigs: int | None = None,
    threads: int | None = None,
    model: str | None = None,
    cpg_level: float | None = None,
    chg_level: float | None = None,
    chh_level: float | None = None,
    depth: float | None = None,
    seed: int | None = None,
    samples: tuple[int, int] | None = None,
    depth_spread: float | None = None,
    dmrs: int | None = None,
    dmr_kind: str | None = None,
    dmr_length: tuple[int | str, int | str] | None = None,
    dmr_sites: int | None = None,
    difference: tuple[float, float] | None = None,
    taper: float | None = None,
    blocks: int | None = None,
    variation: float | None = None,
    case_variation: float | None = None,
    variable_regions: int | None = None,
    paired: bool | None = None,
    batch: float | None = None,
    outlier: bool | None = None,
    treatment: bool | None = None,
    chemistry: str | None = None,
    library: str | None = None,
    strands: str | None = None,
    single: bool | None = None,
    colour: bool | None = None,
    read_length: int | None = None,
    shortest_read: int | None = None,
    insert: int | None = None,
    targets: StrPath | None = None,
    substitutions: float | None = None,
    indels: float | None = None,
    conversion: float | None = None,
    false_conversion: float | None = None,
    linkage: float | None = None,
    unconverted: float | None = None,
    end_repair: int | None = None,
    duplicates: float | None = None,
    umi: int | None = None,
    inline_umi: int | None = None,
    controls: StrPath | None = None,
    control_share: float | None = None,
    adapter: str | None = None,
    poly_g: float | None = None,
    qualities: str | None = None,
    quality_offset: int | None = None,
) -> SimulatedStudy:
    """Write each sample's FASTQ files, samples.csv and truth.bed in the folder `output`.

    Without a reference, genome.fa is made up, of `length` bases. The options are the fields of
    `MethylomeSettings`, `GroupSettings` and `ReadSettings`."""

def smooth_counts(
    counts: StrPath,
    *,
    output: StrPath | None = None,
    threads: int | None = None,
    window_sites: int | None = None,
    half_width: int | None = None,
    smooth_gap: int | None = None,
    confidence: float | None = None,
    regions: StrPath | None = None,
    all_sites: bool | None = None,
    context: str | None = None,
    reference: StrPath | None = None,
    layout: str | None = None,
) -> DataFrame | Path:
    """Smooth a table of counts. Returns the levels, or with `output` the file that holds them.

    The options are those of `brimstone smooth`, such as window_sites=70 or regions="genes.bed"."""

def write_report(
    folder: StrPath,
    *,
    threads: int | None = None,
) -> Path:
    """Write the report of a finished run, and warn of any sample that looks wrong."""
