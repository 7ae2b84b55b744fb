import math
from types import SimpleNamespace

import pytest

from brimstone.call.settings import CallSettings
from brimstone.core.checks import check_between, check_choice, check_least, check_range
from brimstone.core.errors import OptionError


@pytest.mark.parametrize("value", [-1, 2001, math.nan, (5, 2001)])
def test_a_value_out_of_range_is_named_by_its_option(value):
    settings = SimpleNamespace(low=0, high=2000, absent=None, max_gap=value)
    with pytest.raises(OptionError, match="--max-gap must be from 0 to 2,000, not"):
        check_range(settings, 0, 2000, "low", "high", "absent", "max_gap")


def test_a_range_may_have_no_top():
    with pytest.raises(OptionError, match="--sites must be 1 or more, not 0"):
        check_least(SimpleNamespace(gap=10**12, sites=0), 1, "gap", "sites")


def test_a_number_that_would_overflow_a_kernel_is_refused():
    with pytest.raises(OptionError, match="--gap must be 1,000,000,000,000,000 at most"):
        check_least(SimpleNamespace(spacing=math.inf, gap=2**63), 1, "spacing", "gap")


@pytest.mark.parametrize("value", [0, 1, math.nan])
def test_an_open_range_refuses_its_limits(value):
    with pytest.raises(OptionError, match="--chance must be above 0 and below 1"):
        check_between(SimpleNamespace(share=0.5, chance=value), 0, 1, "share", "chance")


def test_a_wrong_choice_lists_the_right_ones():
    settings = SimpleNamespace(absent=None, overlap="all")
    check_choice(settings, "absent", ("best", "first"))
    with pytest.raises(OptionError, match="--overlap must be one of best, first, not 'all'"):
        check_choice(settings, "overlap", ("best", "first"))


def test_none_is_no_choice_where_the_default_is_one():
    with pytest.raises(OptionError, match="--overlap must be one of best, first, both, not None"):
        CallSettings(overlap=None)
