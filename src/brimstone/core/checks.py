"""Refuses impossible values in a dataclass of settings, by the names of their options."""

import math
from collections.abc import Callable, Collection, Sequence

from brimstone.core.errors import OptionError
from brimstone.core.wording import option_name

_LARGEST_INTEGER = 10**15  # sums of a few such numbers still fit a kernel's 64 bits


def check_choice(settings: object, name: str, choices: Collection[object]) -> None:
    """The field's default passes too, as None does where it stands for no choice."""
    value = getattr(settings, name)
    if value not in choices and value != getattr(type(settings), name, None):
        known = ", ".join(map(str, choices))
        raise OptionError(f"{option_name(name)} must be one of {known}, not {value!r}.")


def check_range(settings: object, least: float, most: float, *names: str) -> None:
    """Both limits are allowed. None passes, NaN doesn't, and each value of a tuple counts."""
    allowed = f"{least:,} or more" if most == math.inf else f"from {least:,} to {most:,}"
    _check(settings, names, lambda value: least <= value <= most, allowed)


def check_least(settings: object, least: float, *names: str) -> None:
    """As `check_range`, for numbers whose only top is what a kernel can hold."""
    check_range(settings, least, math.inf, *names)
    _check(
        settings,
        names,
        lambda value: isinstance(value, float) or value <= _LARGEST_INTEGER,
        f"{_LARGEST_INTEGER:,} at most",
    )


def check_between(settings: object, low: float, high: float, *names: str) -> None:
    """As `check_range`, but the limits themselves are refused."""
    allowed = f"above {low:,}" + ("" if high == math.inf else f" and below {high:,}")
    _check(settings, names, lambda value: low < value < high, allowed)


def _check(
    settings: object, names: Sequence[str], is_allowed: Callable[[float], bool], allowed: str
) -> None:
    for name in names:
        given = getattr(settings, name)
        for value in given if isinstance(given, tuple | list) else [given]:
            if value is not None and not is_allowed(value):
                raise OptionError(f"{option_name(name)} must be {allowed}, not {value}.")
