import pytest

from brimstone.library.facts import between_groups
from brimstone.library.study import SampleSurvey, decide_together

PANEL, ELSEWHERE = list(range(0, 90_000, 1000)), list(range(500, 90_000, 1000))


def survey(kind, starts, clear=True, odds=-2, **others):
    doubtful = [] if clear else ["fragmentation", *others]
    return SampleSurvey({"fragmentation": kind, **others}, doubtful, odds, starts)


def answer(own, *rest):
    return decide_together({"own": own} | dict(enumerate(rest)))["own"]


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        (survey("shotgun", PANEL), "shotgun"),
        (survey("shotgun", PANEL[:30], clear=False), "amplicon"),
        (survey("shotgun", ELSEWHERE[:3], clear=False), "amplicon"),
        (survey("shotgun", ELSEWHERE, clear=False), "shotgun"),
    ],
    ids=["clear", "shares its ends", "too few to tell", "unlike the rest"],
)
def test_only_a_doubtful_sample_follows(own, expected):
    rest = [survey("amplicon", PANEL)] * 2
    assert answer(own, *rest)["fragmentation"] == expected


def test_in_a_mixed_study_it_follows_those_whose_ends_it_shares():
    rest = [*[survey("shotgun", ELSEWHERE)] * 3, survey("rrbs", PANEL, cut_sites="^GATC")]
    assert answer(survey("shotgun", PANEL[:4], clear=False), *rest) == {
        "fragmentation": "rrbs",
        "cut_sites": "^GATC",
    }


@pytest.mark.parametrize(("odds", "expected"), [(-2, "amplicon"), (-8, "shotgun")])
def test_shared_ends_are_fixed_unless_they_are_of_one_librarys_copies(odds, expected):
    doubtful = survey("shotgun", PANEL, clear=False, odds=odds)
    assert answer(doubtful, doubtful)["fragmentation"] == expected


def test_other_decisions_go_by_the_majority_of_the_clear():
    own, nome = survey("shotgun", [], False, chemistry="bisulfite"), {"chemistry": "nome"}
    assert answer(own, own, survey("shotgun", [], **nome))["chemistry"] == "nome"
    split = [survey("shotgun", [], **nome), survey("shotgun", [], chemistry="taps")]
    assert answer(own, *split)["chemistry"] == "bisulfite"


def test_groups_differ_only_if_their_mixtures_do():
    def warnings(*libraries):
        facts = {name: {"library": it} for name, it in zip("abcd", libraries, strict=False)}
        return between_groups(facts, {"a": "WT", "b": "WT", "c": "KO", "d": "KO"})

    assert not warnings("amplicons", "whole genome", "whole genome", "amplicons")
    assert not warnings("amplicons", "whole genome")
    [warning] = warnings("amplicons", "amplicons", "whole genome", "whole genome")
    assert "in WT, amplicons; in KO, whole genome" in warning
