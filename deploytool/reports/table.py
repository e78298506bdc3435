"""A table that the terminal, Markdown and HTML can each draw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec import Struct

from deploytool.reports.units import MISSING


class Value(Struct, gc=False):
    """A figure. `number` is what it sorts by, where its text does not tell; `bar` runs from 0 to 1."""

    text: str
    number: float | None = None
    bar: float | None = None
    tone: str = ""  # good, bad or warn
    tip: str = ""


class Label(Struct, gc=False):
    """Text with a qualifier that must stay beside it, such as "timing only"."""

    text: str
    badge: str = ""
    tone: str = ""
    tip: str = ""


class Column(Struct):
    """Neighbours with the same `group` share a heading, such as the variant that they belong to."""

    title: str
    group: str = ""
    colour: int | None = None


Entry = str | Label | Value


def plain(entry: Entry | Column) -> str:
    if isinstance(entry, Column):
        return f"{entry.group} {entry.title}".strip()
    if isinstance(entry, Label) and entry.badge:
        return f"{entry.text} ({entry.badge})"
    return entry if isinstance(entry, str) else entry.text


def figure(number: float | None, show: Callable[[float | None], str], longest: float | None = None) -> Value:
    """With `longest`, the figure gets a bar."""
    return Value(show(number), number, number / longest if number is not None and longest else None)


@dataclass
class Table:
    columns: Sequence[str | Column]
    rows: Sequence[Sequence[Entry]]
    title: str = ""

    @property
    def numeric(self) -> list[bool]:
        return [any(isinstance(row[n], Value) for row in self.rows[:1]) for n in range(len(self.columns))]

    def trimmed(self, *unwanted: str) -> Table:
        """Without the named columns, and those that hold nothing."""
        kept = [
            n
            for n, column in enumerate(self.columns)
            if column not in unwanted and any(plain(row[n]) not in ("", MISSING) for row in self.rows)
        ]
        return self.only(kept)

    def only(self, kept: Sequence[int]) -> Table:
        return Table([self.columns[n] for n in kept], [[row[n] for n in kept] for row in self.rows], self.title)
