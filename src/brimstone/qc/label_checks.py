"""Says in plain words which samples are not what the sheet says, from labels.py's evidence."""

from collections.abc import Iterator

from brimstone.core.wording import listed
from brimstone.formats.sheets import column_key
from brimstone.qc.findings import Finding, Kind
from brimstone.qc.labels import Fit, Outlier, Resemblance, Votes
from brimstone.qc.measures import SampleQuality
from brimstone.study.record import RunRecord


def outlier_finding(sample: SampleQuality, outlier: Outlier) -> Finding:
    detail = (
        f"Its levels are typically {outlier.nearest:.2f} from those of the most similar sample, "
        f"against {outlier.usual:.2f} for the rest of {sample.group or 'the samples'}. It may "
        "be another tissue, be contaminated or degraded, or just differ. Check its origin, and "
        "whether the results hold without it."
    )
    return Finding(Kind.OUTLIER, [sample.name], "An outlier", detail)


def swap_findings(record: RunRecord, swap: list[Resemblance]) -> Iterator[Finding]:
    samples = record.samples
    names = [samples[each.sample].name for each in swap]
    evidence = " ".join(_evidence(record, each) for each in swap[:4])
    modelled = [
        column
        for it in record.comparisons
        for column in (it.paired, it.settings.get("cluster"), *it.covariates)
    ]
    if columns := _explaining_columns(record, swap):
        if not set(map(column_key, columns)) & {column_key(it) for it in modelled if it}:
            detail = (
                f"{evidence} The sheet's column {columns[0]} would explain that. If it marks pairs "
                "or batches, name it with --paired or --covariate; if not, check the labels."
            )
            yield Finding(Kind.STRUCTURE, names, f"Samples cluster by {columns[0]}", detail, False)
        return
    if all(len(each.peers) == 1 for each in swap):
        twins = listed([samples[each.peers[0]].name for each in swap])
        evidence += f" With so few samples, it could equally be {twins} that were exchanged."
    advice = (
        "Check the sheet and the tubes; a donor or batch that the sheet omits can also do this."
    )
    headline = "Probable label swap" if len(swap) > 1 else "Probably mislabelled"
    yield Finding(Kind.SWAP, names, headline, f"{evidence} {advice}")


def _evidence(record: RunRecord, resemblance: Resemblance) -> str:
    sample, peer = record.samples[resemblance.sample], record.samples[resemblance.peers[0]]
    start = f"{sample.name} is labelled {sample.group}, but"
    match resemblance.evidence:
        case Votes(agreeing, markers):
            places = f"{agreeing:,} of the {markers:,} places that best tell the two apart"
            return f"{start} sides with {peer.group} at {places}."
        case Fit(own, usual, is_joining):
            sizes = f"(differences of {own:.2f} and {usual:.2f})"
            if is_joining:
                return (
                    f"{start} is as like {peer.group} samples as they are like each other {sizes}."
                )
            return (
                f"{start} is much less like the rest of them than they are like each other {sizes}."
            )


def _explaining_columns(record: RunRecord, swap: list[Resemblance]) -> list[str]:
    """The sheet's columns in which each suspect matches those it resembles, not its replicates."""

    def share(column: str, sample: int, among: list[int]) -> float:
        values = [record.samples[it].columns.get(column) for it in (sample, *among)]
        return values[1:].count(values[0]) / len(among)

    return [
        column
        for column in record.samples[swap[0].sample].columns
        if all(
            share(column, it.sample, it.peers) > share(column, it.sample, it.replicates) + 0.5
            for it in swap
        )
    ]
