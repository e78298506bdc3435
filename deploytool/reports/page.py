"""Self-contained HTML pages: the template environment, and tables as HTML."""

from functools import cache
from html import escape
from itertools import groupby
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from deploytool.reports import units
from deploytool.reports.table import Column, Entry, Label, Table

TEMPLATES = Path(__file__).with_name("templates")
COLOURS, GREY = 8, 7
LONG = 16  # a table with more rows scrolls, and gets a filter
WIDE = 24  # longer text may wrap


def render(template: Path, **context: object) -> str:
    """Fill a template, which may extend "base.html". That needs a `title`."""
    return _environment(template.parent).get_template(template.name).render(context)


@cache
def _environment(folder: Path) -> Environment:
    environment = Environment(
        loader=FileSystemLoader([folder, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["table"] = table_html
    environment.globals.update(units=units, asset=lambda name: Markup((TEMPLATES / name).read_text(encoding="utf-8")))
    return environment


def colour(number: int) -> str:
    return f"c{number % COLOURS}"


def swatch(number: int | None) -> Markup:
    return Markup("" if number is None else f'<i class="swatch {colour(number)}"></i>')


def table_html(table: Table) -> Markup:
    """End tags and quotes that HTML does not need are left out: a large report has a quarter of a million cells."""
    if not table.rows:
        return Markup()
    columns = [column if isinstance(column, Column) else Column(column) for column in table.columns]
    head = ""
    if any(column.group for column in columns):
        head = "<tr class=groups>"
        for (group, number), same in groupby(columns, key=lambda column: (column.group, column.colour)):
            span = f" colspan={len(list(same))}"
            head += f"<th scope=colgroup{span}>{swatch(number)!s}{escape(group)}" if group else f"<td{span}>"
    head += "<tr>"
    for column, numeric in zip(columns, table.numeric, strict=True):
        mark = "" if column.group else str(swatch(column.colour))
        head += f"<th scope=col{'' if numeric else ' class=t'}>{mark}{escape(column.title)}"
    colours = [colour(GREY if column.colour is None else column.colour) for column in columns]
    body = "\n".join("<tr>" + "".join(map(_entry, row, colours, strict=True)) for row in table.rows)
    return Markup(
        f'<div class="scroll{" long" * (len(table.rows) > LONG)}" tabindex=0 role=group '
        f'aria-label="{escape(table.title or columns[0].title)}">'
        f"<table><thead>{head}<tbody>{body}</table></div>"
    )


def _entry(entry: Entry, bar_colour: str) -> str:
    if isinstance(entry, str):
        entry = Label(entry)
    classes, text = entry.tone, escape(entry.text)
    more = f' title="{escape(entry.tip)}"' if entry.tip else ""
    if isinstance(entry, Label):
        classes += " t wrap" if len(entry.text) > WIDE else " t"
        first, plus, fused = text.partition(" + ")
        text = f"{first} <span>+ {fused}</span>" if plus else text
        text += f" <small>{escape(entry.badge)}</small>" if entry.badge else ""
    else:
        if entry.number is not None:
            more += f" data-v={entry.number:.6g}"
        if entry.bar is not None and entry.bar >= 0.01:
            classes += f" bar {bar_colour}"
            more += f" style=--w:{min(entry.bar, 1):.2f}"
    return f'<td class="{classes.strip()}"{more}>{text}' if classes else f"<td{more}>{text}"
