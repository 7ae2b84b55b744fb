"""What can become of a read, and of a call. Each is tallied under the first filter that took it."""

from brimstone.call.summary import COUNTED

KEPT = 0
(
    NOT_MAPPED,
    NOT_PRIMARY,
    QC_FAILED,
    NO_BASES,
    NOT_IN_FASTA,
    NOT_PROPER,
    STRAND_UNKNOWN,
    WRONG_STRAND,
    TOO_SHORT,
    LOW_MAPQ,
    OFF_TARGET,
    COPY,
    UNCONVERTED,
    MASKED,
    FILLED_IN,
    OTHER_BASE,
    LOW_QUALITY,
    OVERLAP,
    VARIANT,
    TOO_SHALLOW,
) = range(1, 21)

FATE_NAMES = (
    COUNTED,
    "unmapped",
    "secondary or supplementary",
    "failed quality control",
    "no aligned bases",
    "not in the FASTA",
    "not a proper pair",
    "strand unknown",
    "wrong strand",
    "short read",
    "low MAPQ",
    "off target",
    "duplicate",
    "unconverted",
    "masked",
    "RRBS fill-in",
    "other base",
    "low base quality",
    "mate overlap",
    "variant",
    "low depth",
)
