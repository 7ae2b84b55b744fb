"""What `run` was asked to do, kept in its folder so that the report can be built again."""

from dataclasses import asdict, dataclass, field
from typing import Any

from brimstone.core import migrations
from brimstone.core.errors import InputError
from brimstone.core.summaries import read_summary, write_summary
from brimstone.core.version import VERSION
from brimstone.study.folder import ResultsFolder
from brimstone.study.samples import Sample


@dataclass(frozen=True)
class SampleRecord:
    name: str
    group: str | None = None
    columns: dict[str, str] = field(default_factory=dict)  # the sheet's other cells, by header
    # "fastq", "bam" or "counts". The folder may still hold summaries of the sample's earlier input.
    began_as: str = "counts"

    @classmethod
    def of(cls, sample: Sample) -> "SampleRecord":
        began_as = "fastq" if sample.fastqs else "bam" if sample.bams else "counts"
        return cls(sample.name, sample.group, sample.columns, began_as)


@dataclass(frozen=True)
class Comparison:
    """One search for DMRs, in one context. An overall test or a trend has no control or case."""

    design: str  # in words
    method: str
    samples: list[str]
    control: str | None = None
    case: str | None = None
    paired: str | None = None  # a column of the sheet
    covariates: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)  # those in force, by option name
    notes: list[str] = field(default_factory=list)
    label: str = ""  # as in the table's column `comparison`
    context: str = "CG"
    fitted: dict[str, Any] = field(default_factory=dict)  # what the method learnt from the data
    error: str | None = None  # why it failed

    @property
    def variable(self) -> str | None:
        """The numeric column of a trend."""
        return self.settings.get("variable")


@dataclass(frozen=True)
class RunRecord:
    """Paths are absolute. A step's settings are empty if no sample went through it."""

    sheet: str
    samples: list[SampleRecord]
    comparisons: list[Comparison] = field(default_factory=list)
    contexts: list[str] = field(default_factory=lambda: ["CG"])
    reference: str | None = None
    genes: str | None = None
    align_settings: dict[str, Any] = field(default_factory=dict)
    call_settings: dict[str, Any] = field(default_factory=dict)
    annotation_settings: dict[str, Any] = field(default_factory=dict)
    alignments: str = "bam"  # what was written of the reads; an earlier run's file may be outdated
    version: str = VERSION  # of the run, which may be older than that of the report

    @property
    def comparison(self) -> Comparison | None:
        """The first, which is the one meant where none is named."""
        return self.comparisons[0] if self.comparisons else None

    @property
    def context(self) -> str:
        return self.contexts[0]

    def write(self, folder: ResultsFolder) -> None:
        first = {"comparison": self.comparison and asdict(self.comparison), "context": self.context}
        write_summary(asdict(self) | first, folder.record)

    @classmethod
    def read(cls, folder: ResultsFolder) -> "RunRecord":
        if not folder.record.exists():
            raise InputError(
                folder.root,
                "this is not the folder of a finished run",
                "Name the --output folder of `brimstone run`, and let that command finish first.",
            )
        fields = migrations.run_record(read_summary(folder.record))
        del fields["comparison"], fields["context"]
        fields["samples"] = [SampleRecord(**sample) for sample in fields["samples"]]
        fields["comparisons"] = [Comparison(**it) for it in fields["comparisons"]]
        return cls(**fields)
