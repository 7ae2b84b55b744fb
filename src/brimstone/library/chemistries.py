"""The ways in which reads show methylation."""

BISULFITE = "bisulfite"  # and EM-seq: an unmethylated C reads as T
NOME = "nome"  # the same, after an enzyme has methylated the GpCs of open chromatin
TAPS, FIVE_BASE = "taps", "5-base"  # a methylated C reads as T
LONG_READS = "long-read"  # nothing is converted, and MM and ML tags hold a basecaller's calls

CHEMISTRIES = (BISULFITE, TAPS, FIVE_BASE, NOME)  # that --chemistry takes
CONVERT_UNMETHYLATED, CONVERT_METHYLATED = (BISULFITE, NOME), (TAPS, FIVE_BASE)
CHEMISTRY_LABELS = {
    BISULFITE: "bisulfite",
    NOME: "NOMe-seq",
    TAPS: "TAPS",
    FIVE_BASE: "5-base",
    LONG_READS: "long reads",
}

BOTH, FIVE_MC, FIVE_HMC = MODIFICATIONS = ("both", "5mC", "5hmC")
# What a base that an MM tag skips is, where the tag has neither `?` nor `.` to say so.
UNKNOWN, UNMODIFIED_IN_CPG, UNMODIFIED = SKIPPED = ("unknown", "unmodified in CpGs", "unmodified")
