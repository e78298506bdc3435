"""Figures as text. A figure that is absent is a dash, and one that is tiny is never rounded to 0."""

import math
from collections.abc import Sequence

MISSING = "—"


def fixed(value: float | None, decimals: int, unit: str = "") -> str:
    if value is None or not math.isfinite(value):
        return MISSING
    if 0 < value < 0.5 * 10**-decimals:
        return f"<{10**-decimals:.{decimals}f}{unit}"
    return f"{value:z.{decimals}f}{unit}"


def ms(value: float | None, unit: str = "") -> str:
    return fixed(value, 3 if value is None or value < 1 else 2 if value < 100 else 1, unit)


def percent(fraction: float | None, decimals: int = 1) -> str:
    return fixed(None if fraction is None else fraction * 100, decimals, "%")


def error(fraction: float | None) -> str:
    return percent(fraction, 2 if fraction is None or fraction < 0.1 else 1)


def change(percent: float | None) -> str:
    return MISSING if percent is None else f"{percent:+z.1f}%"


def times(ratio: float | None) -> str:
    return fixed(ratio, 2, "x")


def faster_or_slower(ratio: float) -> str:
    """Words for one time divided by another."""
    factor = max(ratio, 1 / ratio)
    return f"{factor:.{1 if factor >= 1.5 else 2}f}x {'slower' if ratio > 1 else 'faster'}"


def _scaled(value: float | None, units: tuple[str, ...]) -> str:
    if value is None:
        return MISSING
    power = next((n for n in range(len(units)) if value < 999.5 * 1000**n), len(units) - 1)
    value /= 1000**power
    return f"{value:.{0 if power == 0 or value >= 99.95 else 1 if value >= 9.995 else 2}f}{units[power]}"


def size(count: float | None) -> str:
    return _scaled(count, (" B", " kB", " MB", " GB"))


def amount(count: float | None) -> str:
    return _scaled(count, ("", " k", " M", " G"))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Sequence[str], most: int = 3, joint: str = ", ") -> str:
    return joint.join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def moment(timestamp: str) -> str:
    return timestamp.replace("T", " ").replace("+00:00", " UTC")
