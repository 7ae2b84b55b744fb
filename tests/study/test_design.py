from pathlib import Path

import numpy as np
import pytest

from brimstone.core.errors import BrimstoneError
from brimstone.study.design import make_design
from brimstone.study.samples import Sample, Study


def study(groups="aaabbb", **columns):
    cells = {name: values.split(" ") for name, values in columns.items()}
    samples = [
        Sample(f"s{i}", group.strip() or None, columns={k: v[i] for k, v in cells.items()})
        for i, group in enumerate(groups)
    ]
    return Study(Path("samples.csv"), tuple(samples))


def test_the_first_group_is_the_control_and_the_words_say_so():
    design = make_design(study("bbaaa"))
    assert (design.control, design.case, design.residual_df) == ("b", "a", 3)
    assert design.tested.ravel().tolist() == [0, 0, 1, 1, 1]
    assert "b is the control because it is listed first" in design.describe()


@pytest.mark.parametrize(
    "name", ["control", "Normal", "WT", "wild type", "Wild-type", "wild_type", "untreated", "MOCK"]
)
def test_a_group_named_as_a_control_is_one_wherever_it_is_listed(name):
    design = make_design(study(["x", "y", name] * 2))
    assert design.levels == (name, "x", "y")
    assert f"{name} is the control because of its name" in design.describe()
    assert make_design(study(["x", name] * 2), contrast=(name, "x")).control == "x"


def test_a_name_that_only_holds_such_a_word_is_no_control():
    assert make_design(study(["x", "abnormal", "WT treated"] * 2)).control == "x"


def test_a_contrast_picks_two_groups_and_no_contrast_tests_all():
    named = make_design(study("aabbcc"), contrast=("a", "c"))
    assert (named.samples, named.levels) == (("s0", "s1", "s4", "s5"), ("c", "a"))
    overall = make_design(study("aabbcc"))
    assert (overall.case, overall.tested.shape) == (None, (6, 2))


def test_pairs_use_a_degree_of_freedom_each():
    design = make_design(study(patient="1 2 3 3 2 1"), paired="Patient")
    assert design.residual_df == 2
    assert np.linalg.matrix_rank(design.matrix) == 4
    assert make_design(study("ab", patient="1 1"), paired="patient").residual_df == 0


@pytest.mark.parametrize(
    ("cells", "option", "words"),
    [
        ("1 2 3 1 2 3", "x", "as categories"),
        ("1 2 3 1 2 2", "x", "as categories"),
        ("1 2 3 1 2 4", "x", "as categories"),
        ("2019 2020 2023 2019 2020 2020", "x", "as categories"),
        ("31 45 60 52 45 31", "x", "as a number"),
        ("1 2 3 1 2 3", "x:numeric", "as a number"),
        ("31 45 60 52 45 38", "x", "as a number, from 31 to 60"),
        ("1,5 2,25 3 1 2 4", "x", "as a number, from 1 to 4"),
        ("1 2 3 1 2 2", "x:categorical", "as categories"),
    ],
)
def test_covariates_are_numbers_or_categories(cells, option, words):
    assert words in make_design(study(x=cells), covariate=[option]).describe()


def test_a_variable_needs_no_groups():
    design = make_design(study("    ", age="20 30 40 60"), variable="age")
    assert design.tested.ravel().tolist() == [0, 0.25, 0.5, 1]
    assert design.levels == ()


@pytest.mark.parametrize(
    ("sheet", "options", "message"),
    [
        (study(x="1 NA 3 4 5 6"), {"covariate": "x"}, "x is missing for s1"),
        (study(x="u u u v v v"), {"covariate": "x"}, "confounded with x"),
        (study(x="u u u u u u"), {"covariate": "x"}, "the same in every sample"),
        (study(x="1 2 3 4 5 six"), {"covariate": "x"}, "s5 is 'six'"),
        (study(x="t u v w y t"), {"covariate": "x"}, "uses up all 6 samples"),
        (study(x="1 2 3 1 2 4"), {"paired": "x"}, "x 3 and 4 has no sample of another group"),
        (study(x="1 2 3 1 2 3", y="f f m f f m"), {"paired": "x", "covariate": "y"}, "follows"),
        (study(), {"covariate": "batch"}, "no column batch"),
        (study(), {"contrast": ("a", "z")}, "names z"),
        (study(), {"contrast": ("a", "a")}, "two different groups"),
        (study("aaa"), {}, "nothing to compare"),
        (study("a b"), {}, "no group is given for s1"),
    ],
)
def test_an_impossible_model_is_refused(sheet, options, message):
    with pytest.raises(BrimstoneError, match=message):
        make_design(sheet, **options)


TWO_FACTORS = study(
    " " * 12,
    genotype="KO KO KO KO KO KO WT WT WT WT WT WT",
    drug="x x x mock mock mock x x x mock mock mock",
    time="0 2 4 6 8 10 0 2 4 6 8 10",
    batch="1 2 3 1 2 3 1 2 3 1 2 3",
    mouse="a b c a b c d e f d e f",
)


def coefficients(design, levels):
    return np.linalg.lstsq(design.matrix, levels)[0][design.nuisance.shape[1] :].tolist()


@pytest.mark.parametrize(
    ("formula", "short"),
    [
        ({"design": "~ group"}, {}),
        ({"design": "~ batch + group", "test": "group"}, {"covariate": "batch"}),
        ({"design": "Group + age", "test": "group"}, {"covariate": "age"}),
        ({"design": "~ batch + group"}, {"paired": "batch"}),
        ({"design": "~ dose"}, {"variable": "dose"}),
        ({"design": "~ group", "contrast": ("a", "b")}, {"contrast": ("a", "b")}),
    ],
)
def test_the_short_forms_are_formulas(formula, short):
    sheet = study(batch="1 2 3 1 2 3", age="31 45 60 52 44 38", dose="0 0 5 5 20 20")
    long, short = make_design(sheet, **formula), make_design(sheet, **short)
    assert long.tested == pytest.approx(short.tested)
    assert (long.levels, long.label, long.strata) == (short.levels, short.label, short.strata)
    both = np.column_stack([long.nuisance, short.nuisance])
    assert np.linalg.matrix_rank(both) == long.nuisance.shape[1] == short.nuisance.shape[1]


def test_an_interaction_is_a_difference_of_differences():
    levels = np.repeat([0.9, 0.5, 0.4, 0.3], 3)
    design = make_design(TWO_FACTORS, design="~ batch + genotype * drug", test="drug:genotype")
    assert coefficients(design, levels) == pytest.approx([0.3])
    assert (design.case, design.control, design.is_interaction) == (None, None, True)
    assert design.levels == ("mock:WT", "mock:KO", "x:WT", "x:KO")
    assert "KO minus WT where drug is x, minus the same where it is mock" in design.describe()
    main = make_design(TWO_FACTORS, design="~ genotype * drug", test="genotype")
    assert coefficients(main, levels) == pytest.approx([0.2])
    assert "KO minus WT, where drug is mock" in main.describe()


@pytest.mark.parametrize(
    "curve", ["bs(time, df=3)", "poly(time, 3)", "time + I(time**2) + I(time**3)"]
)
def test_a_curve_gives_changes_from_the_start_whatever_its_basis(curve):
    design = make_design(TWO_FACTORS, design=f"~ genotype + {curve}", test="time")
    assert design.effects == ("time=4", "time=6", "time=10")
    time = np.tile(np.arange(0, 11, 2), 2)
    assert coefficients(design, time * (10 - time) / 100) == pytest.approx([0.24, 0.24, 0])


def test_curves_can_differ_between_groups():
    design = make_design(TWO_FACTORS, design="~ genotype * cr(time, df=3)")
    assert design.effects == ("KO:time=4", "KO:time=10")
    levels = np.r_[0.2 + 0.05 * np.arange(0, 11, 2), 0.5 + 0.01 * np.arange(0, 11, 2)]
    assert coefficients(design, levels) == pytest.approx([0.16, 0.4])


def test_individuals_nested_in_a_factor_leave_its_interaction_testable():
    assert make_design(TWO_FACTORS, design="~ mouse + genotype * drug").residual_df == 4


def test_clusters_are_named_and_advised():
    sheet = study("aaaabbbb", litter="k k l l m m n n", cage="u u u u v v v v")
    assert "4 independent units" in make_design(sheet, cluster="litter").describe()
    with pytest.raises(BrimstoneError, match="--cluster litter"):
        make_design(sheet, covariate="litter")
    with pytest.raises(BrimstoneError, match="cage has too few values"):
        make_design(sheet, cluster="cage")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"design": "~ genotype +"}, "can't be read"),
        ({"design": "level ~ genotype"}, "before its ~"),
        ({"design": "~ 1"}, "names no column"),
        ({"design": "~ genotype + (1 | mouse)"}, "--cluster"),
        ({"design": "~ sex"}, "no column sex"),
        ({"design": "~ genotype", "test": "drug"}, "the terms of --design are genotype"),
        ({"design": "~ genotype + genotype:drug"}, r"genotype \* drug"),
        ({"design": "~ log(time)"}, "log of 0"),
        ({"design": "~ bs(drug, df=3)"}, "not a plain number"),
        ({"design": "~ bs(time, df=1)"}, "doesn't fit the sheet"),
        ({"design": "~ ns(time, 3)"}, "cr a natural spline"),
        ({"design": "~ I(np.pi * time)"}, "can't hold"),
        ({"design": "~ mouse + genotype"}, "--cluster mouse"),
        ({"design": "~ drug", "contrast": ("KO", "WT")}, "categories of drug"),
        ({"design": "~ drug", "variable": "time"}, "Give one of them"),
        ({"test": "drug"}, "Give that formula"),
    ],
)
def test_a_formula_that_cannot_serve_is_refused(options, message):
    with pytest.raises(BrimstoneError, match=message):
        make_design(TWO_FACTORS, **options)
