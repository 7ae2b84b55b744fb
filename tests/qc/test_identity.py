import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.identity import BROKEN, MIXED, alarms, identify, paired_rows, with_sheet
from benchmarks.people import Population
from brimstone import run_study, simulate_genome
from brimstone.genome.reference import load_reference
from brimstone.genotypes.fingerprint import GROUP_SHIFT
from brimstone.genotypes.scores import Donors

UNRELATED = {f"{group}{at}": (group, {}) for group in "ab" for at in range(3)}


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return load_reference(simulate_genome(tmp_path_factory.mktemp("people") / "g.fa", 1_000_000))


@pytest.fixture
def population(reference):
    return Population(reference, 5)


@pytest.fixture
def study(population, tmp_path):
    def make(shares, rows, depth=20):
        return identify(
            population, tmp_path, [population.fingerprint(it, depth) for it in shares], rows
        )

    return make


def strangers(population, count):
    return [population.person().mean(axis=0) for _ in range(count)]


@pytest.mark.parametrize(("lost", "purity"), [(0.4, 0.8), (1, 1), (0.7, 0.5)])
def test_tumours_match_their_normals_whatever_they_lost_and_a_swap_is_named(
    population, study, lost, purity
):
    people = [population.person() for _ in range(3)]
    tumours = [population.tumour(it, lost, purity) for it in people]
    identity = study([*(it.mean(axis=0) for it in people), *tumours], paired_rows())
    assert identity.findings() == []
    assert identity.verdicts()["T1"]["same_donor"] == ["N1"]
    swapped = with_sheet(identity.donors, paired_rows(exchanged=True))
    assert alarms(swapped) == [(BROKEN, ["N0", "T1"]), (BROKEN, ["N1", "T0"])]
    assert "T1 matches N1" in swapped.findings()[0].detail


def test_pairs_of_littermates_or_matched_controls_are_no_fault(population, study):
    parents = [population.person() for _ in range(2)]
    stretch = population.offsets // 20_000

    def child():
        return np.mean(
            [np.where(population.rng.random(99)[stretch] < 0.5, *it) for it in parents], axis=0
        )

    rows = {name: (group, {"pair": name[1]}) for name, (group, _) in UNRELATED.items()}
    assert alarms(study([child() for _ in rows], rows)) == []
    assert alarms(study(strangers(population, 6), rows)) == []


def test_replicates_of_one_individual_are_named_unless_the_sheet_says_so(population, study):
    shares = strangers(population, 6)
    shares[1] = shares[0]
    identity = study(shares, UNRELATED)
    assert alarms(identity) == [("Replicates are from one individual", ["a0", "a1"])]
    declared = {
        name: (group, {"Donor ID": name.replace("a1", "a0")})
        for name, (group, _) in UNRELATED.items()
    }
    assert alarms(with_sheet(identity.donors, declared)) == []


@pytest.mark.parametrize(
    "kind", ["one line", "two lines", "line and patients", "two strains", "strain and hybrid"]
)
def test_cell_lines_and_inbred_strains_raise_no_alarm(population, study, kind):
    first, second = (population.person() * 1.0 for _ in range(2))
    shares = {
        "one line": [first.mean(axis=0)] * 6,
        "two lines": [first.mean(axis=0)] * 3 + [second.mean(axis=0)] * 3,
        "line and patients": [first.mean(axis=0)] * 3 + strangers(population, 3),
        "two strains": [first[0]] * 3 + [second[0]] * 3,
        "strain and hybrid": [first[0], first[0], first[1], first[1], *[first.mean(axis=0)] * 2],
    }
    assert alarms(study(shares[kind], UNRELATED)) == []


@pytest.mark.parametrize("depth", [20, 0.02], ids=["the reference's strain", "few reads"])
def test_it_says_so_where_it_cannot_tell(population, study, depth):
    shares = strangers(population, 6) if depth < 1 else [0.0 * population.frequencies] * 6
    identity = study(shares, paired_rows(), depth)
    assert [(it.headline, it.is_warning) for it in identity.findings()] == [
        ("Genotypes can't tell the donors", False)
    ]
    assert {(it["can_tell"], it["is_mixed"]) for it in identity.verdicts().values()} == {
        (False, None)
    }


def test_a_failed_library_leaves_the_verdicts_on_the_others(population, study):
    shares = strangers(population, 6)
    shares[5] = 0.0 * population.frequencies
    identity = study(shares, UNRELATED)
    scores = identity.donors.scores
    scores[5], scores[:, 5] = 0, 0
    assert [it["can_tell"] for it in identity.verdicts().values()] == [True] * 5 + [False]
    assert [it.samples for it in identity.findings()] == [list(UNRELATED)[5:]]


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({"mixture_score": -0.5}, False),
        ({"mixture_score": 1.5}, None),
        ({"read_groups": [("L1", "L2", -9.0)]}, True),
    ],
)
def test_no_mixture_is_claimed_only_where_the_reads_speak_for_one_donor(
    population, study, change, verdict
):
    identity = study(strangers(population, 6), UNRELATED)
    identity.donors.samples[0] = identity.donors.samples[0]._replace(**change)
    assert identity.verdicts()["a0"]["is_mixed"] is verdict


@pytest.mark.parametrize(("share", "other"), [(0.1, 6), (0.1, 1), (0.5, 1)])
def test_a_mixture_is_named_whether_or_not_the_other_donor_is_in_the_study(
    population, study, share, other
):
    shares = strangers(population, 7)
    shares[0] = (1 - share) * shares[0] + share * shares[other]
    assert alarms(study(shares[:6], UNRELATED)) == [(MIXED, ["a0"])]


@pytest.mark.parametrize("is_foreign", [False, True])
def test_a_lane_of_another_individual_is_named(population, tmp_path, is_foreign):
    shares = strangers(population, 2)
    first, second = (population.fingerprint(shares[it], 6) for it in (0, is_foreign))
    events = np.append(first.events, second.events | 1 << GROUP_SHIFT)
    counts, order = np.append(first.counts, second.counts), np.argsort(events)
    both = replace(first, events=events[order], counts=counts[order], read_groups=["L1", "L2"])
    found = alarms(identify(population, tmp_path, [both], {"a": ("a", {})}))
    assert found == [("A lane is from another individual", ["a"])] * is_foreign


def test_every_exchange_between_colon_patients_is_named(real_data, tmp_path):
    rows = {
        f"{group}{at}": (group, {"patient": f"p{at}"}) for group in ("NORM", "CRC") for at in "1234"
    }
    lines = [
        f"{name},{group},p{name[-1]},{real_data}/colon/{name}.bismark.bam"
        for name, (group, _) in rows.items()
    ]
    (tmp_path / "s.csv").write_text("\n".join(["sample,group,patient,bam", *lines]))
    (tmp_path / "g.fa").write_bytes((real_data / "colon/reference.fa").read_bytes())
    results = run_study(
        tmp_path / "s.csv",
        reference=tmp_path / "g.fa",
        output=tmp_path / "r",
        vcf=True,
        alleles=True,
    )
    summary = json.loads(results.summary.read_text())
    assert [it for it in summary["findings"] if it["kind"] == "identity"] == []
    assert summary["samples"]["CRC3"]["identity"]["same_donor"] == ["NORM3"]
    assert results.vcf("CRC1").stat().st_size and results.alleles("NORM2").stat().st_size
    for one in rows:
        for other in (it for it in rows if it[-1] > one[-1]):
            exchanged = with_sheet(
                Donors.read(results.donors), rows | {one: rows[other], other: rows[one]}
            )
            assert {one, other} <= {it for _, names in alarms(exchanged) for it in names}
