"""The tracks of groups and of their differences, and the file that opens all tracks in IGV."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from brimstone.counts.exporters.tracks import Samples, write_group_tracks
from brimstone.dmr.comparisons import PlannedComparison
from brimstone.study.folder import ResultsFolder
from brimstone.study.record import RunRecord
from brimstone.study.results import RunResults
from brimstone.study.samples import Study
from brimstone.workflow import needs
from brimstone.workflow.settings import RunSettings
from brimstone.workflow.step import Job, Step, in_context
from brimstone.workflow.steps.comparing import open_stores

TRACKS_VERSION = 1
_PERCENT = "autoScale=off viewLimits=0:100"
_POINTS = "autoScale=off viewLimits=-100:100 color=213,94,0 altColor=0,114,178"


@dataclass(frozen=True)
class TrackSteps:
    study: Study
    settings: RunSettings
    folder: ResultsFolder
    counted: Mapping[str, Step]  # the step that fills each sample's store

    def steps(self, plans: Sequence[PlannedComparison]) -> Iterator[Step]:
        """A step for each context's groups, and one for each difference of a case and a control."""
        groups: dict[str, list[str]] = {}
        for sample in self.study.samples:
            if sample.group:
                groups.setdefault(sample.group, []).append(sample.name)
        for context in self.settings.dmr.contexts if groups else ():
            means = {self.folder.group_track(name, context): it for name, it in groups.items()}
            yield self._step("the groups", context, means, {})
        for plan in plans:
            case, control = plan.design.case, plan.design.control
            if case and control:
                names = np.array(plan.design.samples)
                sides = tuple(names[plan.design.members(it)].tolist() for it in (case, control))
                path = self.folder.difference_track(case, control, plan.context)
                yield self._step(plan.label, plan.context, {}, {path: (sides[0], sides[1])})

    def _step(
        self,
        subject: str,
        context: str,
        means: Mapping[Path, Samples],
        differences: Mapping[Path, tuple[Samples, Samples]],
    ) -> Step:
        sides = [*means.values(), *(side for pair in differences.values() for side in pair)]
        samples = [name for side in sides for name in side]

        def work(job: Job) -> None:
            with open_stores({it: it for it in samples}, context, self.settings, job) as cohort:
                write_group_tracks(
                    cohort,
                    means={job.staged(path): it for path, it in means.items()},
                    differences={job.staged(path): it for path, it in differences.items()},
                    workers=job.machines.workers,
                )

        after = tuple(self.counted[name] for name in samples)
        return Step(
            "average",
            None,
            work,
            version=TRACKS_VERSION,
            subject=in_context(subject, context),
            outputs=(*means, *differences),
            needs=needs.to_average(after[0].needs, tracks=len(means) + len(differences)),
            settings=sides,
            after=after,
            reads=context,
            may_fail=True,
        )


def write_igv_session(run: RunResults, path: Path) -> None:
    """Every track of the run, at the best DMR. Paths are relative, so the folder can move."""
    session, root = ElementTree.Element("Session", version="8"), run.folder.root
    if run.record.reference:
        session.set("genome", os.path.relpath(run.record.reference, root.resolve()))
    resources = ElementTree.SubElement(session, "Resources")
    if run.regions is not None:
        ElementTree.SubElement(resources, "Resource", path=run.folder.dmr_bed.name, name="DMRs")
        for chrom, start, end in run.regions.select("chrom", "start", "end").head(1).iter_rows():
            session.set("locus", f"{chrom}:{max(start - 2000, 0) + 1}-{end + 2000}")
    for track, name, display in _tracks(run.record, run.folder):
        if track.exists():
            named = {"path": run.folder.name_of(track), "name": name, "trackLine": display}
            ElementTree.SubElement(resources, "Resource", named)
    ElementTree.indent(session)
    ElementTree.ElementTree(session).write(path, encoding="UTF-8", xml_declaration=True)


def _tracks(record: RunRecord, folder: ResultsFolder) -> Iterator[tuple[Path, str, str]]:
    """Each track's file, name and display, from the summary down to the detail."""
    for it in record.comparisons:
        if it.case and it.control:
            path = folder.difference_track(it.case, it.control, it.context)
            yield path, f"{it.case} minus {it.control}, {it.context}", _POINTS
    for context in record.contexts:
        for group in dict.fromkeys(it.group for it in record.samples if it.group):
            yield folder.group_track(group, context), f"{group}, mean {context}", _PERCENT
    for context in record.contexts:
        for name in (it.name for it in record.samples):
            yield folder.level_track(name, context), f"{name}, {context}", _PERCENT
    for context in record.contexts:
        for name in (it.name for it in record.samples):
            yield folder.depth_track(name, context), f"{name}, {context} depth", "autoScale=on"
