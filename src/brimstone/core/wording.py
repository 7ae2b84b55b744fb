"""Numbers, lists and options as a reader would say them."""

from collections.abc import Sequence


def bases(length: float) -> str:
    for unit, size in ("Mb", 1e6), ("kb", 1e3):
        if length >= size:
            return f"{float(f'{length / size:.3g}'):g} {unit}"
    return f"{length:.0f} bp"


def byte_size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 1):.0f} MB"


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int = 6) -> str:
    if len(names) > most:
        return f"{', '.join(names[: most - 1])} and {len(names) - most + 1:,} others"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def option_name(field_name: str) -> str:
    """The command-line option that sets a field of some settings."""
    return "--" + field_name.replace("_", "-")
