"""A small true methylome, and other programs' tables of it, written from their descriptions."""

import random
from collections import Counter
from typing import NamedTuple

from brimstone.counts.importers.readers import read_sites

CONTEXTS = ("CG", "CHG", "CHH", "GCH", "?")
STRANDS = {1: "+", -1: "-", 0: ".", 2: "?"}


class Site(NamedTuple):
    chrom: str
    at: int  # 0-based
    strand: str
    context: str
    m: int
    u: int
    bases: str = ""

    @property
    def n(self):
        return self.m + self.u

    @property
    def level(self):
        return self.m / self.n


def make_genome(seed=1, length=3000):
    rng = random.Random(seed)
    return {
        name: "AAT" + "".join(rng.choices("ACGT", k=length)) + "ATT" for name in ("chr2", "chr10")
    }


def make_sites(genome, seed=1, covered=1.0):
    rng, sites = random.Random(seed), []
    for chrom, sequence in genome.items():
        for at, base in enumerate(sequence):
            if base not in "CG" or rng.random() > covered:
                continue
            bases = sequence[at : at + 3]
            if base == "G":
                bases = sequence[at - 2 : at + 1][::-1].translate(str.maketrans("ACGT", "TGCA"))
            context = "CG" if bases[1] == "G" else "CHG" if bases[2] == "G" else "CHH"
            n = rng.randint(1, 40)
            m = rng.randint(0, n)
            sites.append(Site(chrom, at, "+" if base == "C" else "-", context, m, n - m, bases))
    return sites


def cpgs(sites):
    return [site for site in sites if site.context == "CG"]


def merged(sites):
    m, u = Counter(), Counter()
    for site in cpgs(sites):
        place = site.chrom, site.at - (site.strand == "-")
        m[place] += site.m
        u[place] += site.u
    return [Site(*place, ".", "CG", m[place], u[place]) for place in m]


def _bed9(s, name):
    return s.chrom, s.at, s.at + 1, name, s.n, s.strand, s.at, s.at + 1, "255,0,0"


def _dnmtools_context(s):
    return {"CG": "CpG", "CHH": "CHH"}.get(s.context, "CCG" if s.bases == "CCG" else "CXG")


ROWS = {
    "cov": lambda s: (s.chrom, s.at + 1, s.at + 1, 100 * s.level, s.m, s.u),
    "cov-zero": lambda s: (s.chrom, s.at, s.at + 1, int(100 * s.level), s.m, s.u),
    "cov-merged": lambda s: (s.chrom, s.at + 1, s.at + 2, f"{100 * s.level:.6f}", s.m, s.u),
    "cov-merged-zero": lambda s: (s.chrom, s.at, s.at + 2, int(100 * s.level), s.m, s.u),
    "report": lambda s: (s.chrom, s.at + 1, s.strand, s.m, s.u, s.context, s.bases),
    "report-zero": lambda s: (s.chrom, s.at, s.strand, s.m, s.u, s.context, s.bases),
    "methylkit": lambda s: (
        *(f"{s.chrom}.{s.at + 1}", s.chrom, s.at + 1, "R" if s.strand == "-" else "F", s.n),
        *(f"{100 * s.level:6.2f}", f"{100 - 100 * s.level:6.2f}"),
    ),
    "dss": lambda s: (s.chrom, s.at + 1, s.n, s.m),
    "dss-zero": lambda s: (s.chrom, s.at, s.n, s.m),
    "encode": lambda s: (*_bed9(s, '"my sample"'), s.n, round(100 * s.level)),
    "modkit": lambda s: (*_bed9(s, "m"), f"{s.n} {100 * s.level:.2f} {s.m} {s.u} 0 1 2 0 0"),
    "modbam2bed": lambda s: (*_bed9(s, "5mC"), s.n + 2, f"{100 * s.level:.2f}", s.u, s.m, 2),
    "cgmap": lambda s: (
        *(s.chrom, "C" if s.strand == "+" else "G", s.at + 1, s.context, s.bases[:2]),
        *(f"{s.level:.2f}", s.m, s.n),
    ),
    "allc": lambda s: (s.chrom, s.at + 1, s.strand, s.bases, s.m, s.n, 1),
    "dnmtools": lambda s: (s.chrom, s.at, s.strand, _dnmtools_context(s), f"{s.level:.6g}", s.n),
    "bsf-call": lambda s: (s.chrom, s.at, s.strand, s.context, s.level, s.n),
    "methratio": lambda s: (
        *(s.chrom, s.at + 1, s.strand, s.context, f"{s.level:.3f}", f"{s.n}.00", s.m, s.n),
        *("NA", "NA", 0.1, 0.9),
    ),
    "astair": lambda s: (
        *(
            s.chrom,
            s.at,
            s.at + 1,
            f"{s.level:.3f}",
            s.m,
            s.u,
            *("CT" if s.strand == "+" else "GA"),
        ),
        *(s.bases, s.context.replace("CG", "CpG"), "No", s.n + 9),
    ),
    "pb-cpg-tools": lambda s: (s.chrom, s.at, s.at + 1, 51.2, "Total", s.n, s.m, s.u, 50.0),
    "wgbstools": lambda s: (s.chrom, s.at, s.at + 2, s.m, s.n),
    "biscuit": lambda s: (s.chrom, s.at, s.at + 1, f"{s.level:.3f}", s.n),
    "biscuit-merged": lambda s: (s.chrom, s.at, s.at + 2, f"{s.level:.3f}", s.n, "C:1.0:3,G:.:0"),
}
MERGED = ("cov-merged", "cov-merged-zero", "biscuit-merged", "pb-cpg-tools", "wgbstools")
WITH_CONTEXTS = (
    "report",
    "report-zero",
    "cgmap",
    "allc",
    "dnmtools",
    "bsf-call",
    "methratio",
    "astair",
)


def table(layout, sites):
    return "".join("\t".join(map(str, ROWS[layout](site))) + "\n" for site in sites)


def save(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def rows_of(blocks):
    return [
        Site(block.chrom, at, STRANDS[strand], CONTEXTS[context], m, u)
        for block in blocks
        for at, strand, context, m, u in zip(*(it.tolist() for it in block[1:]), strict=True)
    ]


def read(path, **options):
    return rows_of(read_sites(path, **options))


def plain(sites):
    return [site._replace(bases="") for site in sites]


def counts(sites):
    return [(site.chrom, site.at, site.m, site.u) for site in sites]
