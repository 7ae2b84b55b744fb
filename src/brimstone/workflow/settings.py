"""The options of `run`, shared out among its stages."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from brimstone.align.settings import AlignSettings
from brimstone.annotate.settings import AnnotationSettings
from brimstone.call.settings import CallSettings
from brimstone.core.checks import check_choice
from brimstone.core.errors import OptionError
from brimstone.core.wording import option_name
from brimstone.dmr.hmm.settings import PARTS_OF_GENES
from brimstone.dmr.settings import DMR_OPTIONS, DmrSettings
from brimstone.study.folder import ResultsFolder

NO_ALIGNMENTS = "none"
ALIGNMENT_FORMATS = ("bam", "cram", NO_ALIGNMENTS)

_ANNOTATION_OPTIONS = {"genes", "islands", "features", "gene_sets"}
# A cluster's workers have working folders of their own, so these become absolute.
_FILE_OPTIONS = ("reference", "controls", "targets", "known_variants", *_ANNOTATION_OPTIONS)
_FILE_OR_WORD_OPTIONS = ("regions", "exclude")
# These shape or name one output file of a single step, where a run has many.
_SIDE_TABLES = ("vcf", "genotypes", "evidence", "evidence_sites", "bsf_levels")
_SINGLE_STEP_OPTIONS = {"sample", "contexts", "format", *_SIDE_TABLES}
_ALIGN_OPTIONS = {it.name for it in fields(AlignSettings)} - _SINGLE_STEP_OPTIONS
_READS_OPTIONS = {*_ALIGN_OPTIONS, "alignments"}
_CALL_OPTIONS = {"no_filters", *(it.name for it in fields(CallSettings))} - _SINGLE_STEP_OPTIONS
_GENOTYPE_OPTIONS = {"alleles", "vcf"}
# These apply to a study of any kind.
_GENERAL_OPTIONS = {"reference", "context", "layout", "memory", "genes"}


@dataclass(frozen=True)
class RunSettings:
    align: AlignSettings
    call: CallSettings
    dmr: DmrSettings
    reference: Path | None
    annotation: AnnotationSettings
    given: frozenset[str]
    alignments: str = ALIGNMENT_FORMATS[0]
    alleles: bool = False
    vcf: bool = False

    def __post_init__(self) -> None:
        check_choice(self, "alignments", ALIGNMENT_FORMATS)
        if self.alleles and self.alignments == NO_ALIGNMENTS:
            raise OptionError("--alleles reads the alignments again. Drop --alignments none.")

    @classmethod
    def from_options(cls, folder: ResultsFolder, /, **options: Any) -> "RunSettings":
        options = {name: _absolute(name, it) for name, it in options.items() if it is not None}
        if sites := options.get("sites"):
            options["sites"] = _among_results(Path(sites), folder)
        known = _READS_OPTIONS | _CALL_OPTIONS | _GENOTYPE_OPTIONS | _ANNOTATION_OPTIONS
        for name in set(options) - known - DMR_OPTIONS:
            raise OptionError(f"A run has no option {name}.")

        def among(names: set[str] | frozenset[str]) -> dict[str, Any]:
            return {name: value for name, value in options.items() if name in names}

        only_annotates = set() if str(options.get("regions")) in PARTS_OF_GENES else {"genes"}
        dmr = DmrSettings.from_options(**among(DMR_OPTIONS - only_annotates))
        return cls(
            AlignSettings(**among(_ALIGN_OPTIONS)),
            CallSettings.from_options(**among(_CALL_OPTIONS), contexts=("CG", *dmr.contexts)),
            dmr,
            options.get("reference"),
            AnnotationSettings(**among(_ANNOTATION_OPTIONS)),
            frozenset(options),
            **among({"alignments", *_GENOTYPE_OPTIONS}),
        )

    def refuse_unused(self, *, aligns: bool, calls: bool, compares: bool) -> None:
        """An option that no step would read is a mistake, which must not pass in silence."""
        stages = (
            (aligns, _READS_OPTIONS, "no sample starts from reads"),
            (calls, _CALL_OPTIONS | _GENOTYPE_OPTIONS, "every sample starts from counts"),
            (compares, DMR_OPTIONS | _ANNOTATION_OPTIONS, "the sheet has no groups to compare"),
        )
        unused = self.given - _GENERAL_OPTIONS.union(*(names for runs, names, _ in stages if runs))
        for _, names, reason in stages:
            for name in sorted(unused & names):
                flag = option_name(name)
                raise OptionError(f"{flag} has no effect, since {reason}. Leave it out.")


def _absolute(name: str, value: Any) -> Any:
    if name not in (*_FILE_OPTIONS, *_FILE_OR_WORD_OPTIONS):
        return value
    if name == "regions" and value in PARTS_OF_GENES:
        return value
    if isinstance(value, tuple | list):
        return tuple(_absolute(name, it) for it in value)
    return Path(value).absolute() if name in _FILE_OPTIONS or Path(value).is_file() else value


def _among_results(path: Path, folder: ResultsFolder) -> Path:
    """A relative path starts at the results folder, unless it already leads there."""
    if str(path) == "-":
        raise OptionError("A run's --sites can't go to standard output. Name a file.")
    root = folder.root.resolve()
    for start in (Path.cwd(), root):
        if (whole := (start / path).parent.resolve() / path.name).is_relative_to(root):
            return folder.root / whole.relative_to(root)
    return whole
