"""How often the genotypes name a swap or a mixture, how often they cry wolf, and how long it takes.

python -m benchmarks.identity pileups --studies 100 --depth 5
python -m benchmarks.identity pileups --studies 100 --depth 15 --covered 0.05
python -m benchmarks.identity reads --library rrbs --depth 15
python -m benchmarks.identity cohort --samples 1000
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from pathlib import Path

import brimstone
from benchmarks.people import Population
from brimstone.core.workers import Workers
from brimstone.genome.reference import load_reference
from brimstone.genotypes.donors import compare_fingerprints
from brimstone.qc.identity import Identity
from brimstone.study.record import RunRecord, SampleRecord

MIXED, BROKEN = "A sample mixes two individuals", "A pair is not from one individual"
PATIENTS = 3


def identify(population, folder, fingerprints, rows, threads=1):
    """`rows` has each sample's group and other cells, by its name."""
    files = {name: folder / f"{name}.parquet" for name in rows}
    for path, fingerprint in zip(files.values(), fingerprints, strict=True):
        fingerprint.write(path)
    donors = compare_fingerprints(files, population.reference, Workers(threads))
    return with_sheet(donors, rows)


def with_sheet(donors, rows):
    samples = [SampleRecord(name, group, cells, "bam") for name, (group, cells) in rows.items()]
    return Identity(donors, RunRecord("samples.csv", samples))


def alarms(identity):
    return [(it.headline, it.samples) for it in identity.findings() if it.is_warning]


def paired_rows(exchanged=False):
    patients = {"N": [0, 1, 2], "T": [1, 0, 2] if exchanged else [0, 1, 2]}
    return {
        f"{group}{at}": (group, {"patient": f"p{own}"})
        for group, owners in patients.items()
        for at, own in enumerate(owners)
    }


def pileups(population, folder, options):
    """Three patients' normals, and tumours that lost one copy of 40% of the genome."""
    tally = Counter()
    for _ in range(options.studies):
        people = [population.person() for _ in range(PATIENTS + 1)]
        normals = [it.mean(axis=0) for it in people]
        shares = [*normals[:PATIENTS], *map(population.tumour, people[:PATIENTS])]
        prints = [population.fingerprint(it, options.depth, options.covered) for it in shares]
        clean = identify(population, folder, prints, paired_rows())
        tally["clean studies with an alarm"] += bool(alarms(clean))
        named = {
            it
            for kind, names in alarms(with_sheet(clean.donors, paired_rows(True)))
            for it in names
            if kind == BROKEN
        }
        tally["swaps named"] += {"T0", "T1"} <= named
        # Half of the mixtures have a donor from outside the study.
        other = normals[population.rng.choice([1, PATIENTS])]
        prints[0] = population.fingerprint(
            0.9 * normals[0] + 0.1 * other, options.depth, options.covered
        )
        tally["mixtures found"] += (MIXED, ["N0"]) in alarms(
            identify(population, folder, prints, paired_rows())
        )
    print(f"Of {options.studies} studies:", dict(tally))


def reads(population, folder, options):
    """One run from FASTQ, with two tumours exchanged and a fourth patient's sample mixed."""
    people, half = [population.person() for _ in range(PATIENTS + 2)], options.depth / 2
    copies = {name: [(it, half, None) for it in people[int(name[1])]] for name in paired_rows()}
    copies["M"] = [
        (it, half * share, None)
        for own, share in zip(people[-2:], (0.9, 0.1), strict=True)
        for it in own
    ]
    lines = ["sample,group,patient,fastq_1,fastq_2"]
    for name, (group, cells) in (paired_rows(True) | {"M": ("N", {"patient": "p3"})}).items():
        fastqs = population.sequence(folder, name, copies[name], library=options.library)
        lines.append(",".join([name, group, cells["patient"], *map(str, fastqs)]))
    (folder / "samples.csv").write_text("\n".join(lines))
    fasta, output = population.reference.fasta, folder / "results"
    results = brimstone.run_study(
        folder / "samples.csv", reference=fasta, output=output, alignments="none"
    )
    summary = json.loads(results.summary.read_text())
    print(
        [(it["headline"], it["samples"]) for it in summary["findings"] if it["kind"] == "identity"]
    )
    print({name: it["identity"] for name, it in summary["samples"].items()})


def cohort(population, folder, options):
    rows = {f"s{number}": ("a", {}) for number in range(options.samples)}
    for name in rows:
        shares = population.person().mean(axis=0)
        population.fingerprint(shares, options.depth).write(folder / f"{name}.parquet")
    start, files = time.process_time(), {name: folder / f"{name}.parquet" for name in rows}
    found = alarms(with_sheet(compare_fingerprints(files, population.reference, Workers(2)), rows))
    print(f"{options.samples} samples: {time.process_time() - start:.0f} CPU s, alarms: {found}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    kinds = {it.__name__: it for it in (pileups, reads, cohort)}
    parser.add_argument("kind", choices=kinds)
    parser.add_argument("--length", type=int, default=10_000_000)
    parser.add_argument("--depth", type=float, default=5)
    parser.add_argument("--covered", type=float, default=1, help="share of the genome with reads")
    parser.add_argument("--library", default="directional")
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        fasta = brimstone.simulate_genome(Path(folder, "g.fa"), options.length, seed=options.seed)
        kinds[options.kind](Population(load_reference(fasta), options.seed), Path(folder), options)


if __name__ == "__main__":
    main()
