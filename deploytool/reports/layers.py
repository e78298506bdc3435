"""Line up the per-layer rows of several cells, and total them by op type and by block."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

from deploytool.reports import units
from deploytool.reports.panels import Cell, delegate_name
from deploytool.reports.table import Column, Entry, Label, Table, Value, figure
from deploytool.results.format import Layer, Run

OUTSIDE = "outside the delegate"
BADGES = {"exact": "", "group": "group", "none": "no layer"}
_SCOPE = re.compile(r"^[^/]*/(?=.*/)|(/batchnorm)?/[^/]*$")
_OP_NUMBER = re.compile(r"/op\d+(?=;|$)")  # ends the tensor names of the files that deploytool writes
layer_ms = partial(units.fixed, decimals=3)


def name_of(names: Sequence[str], ops: Sequence[str] = ()) -> str:
    return units.some(_shortened(tuple(names)), 4, " + ") or ops_of(ops) or "unnamed"


def brief(names: Sequence[str], ops: Sequence[str] = ()) -> str:
    """For narrow places: stem + stem_bn + stem_relu becomes stem + _bn + _relu."""
    first, *rest = _shortened(tuple(names)) or [name_of(names, ops)]
    return units.some([first, *(n.removeprefix(first) if n.startswith(f"{first}_") else n for n in rest)], 4, " + ")


@lru_cache(maxsize=4096)
def _shortened(names: tuple[str, ...]) -> list[str]:
    """A tensor's name lists a path for each op fused into it: net/relu/Relu6;net/bn/batchnorm/add becomes relu, bn."""
    short = []
    for name in names:
        fused = (";" in name or _OP_NUMBER.search(name)) and "/" in name and " " not in name
        short += [_SCOPE.sub("", path) for path in name.split(";")] if fused else [name]
    return [name if len(name) <= 120 else f"{name[:40]}…{name[-79:]}" for name in dict.fromkeys(short)]


def ops_of(ops: Sequence[str]) -> str:
    return units.some(list(dict.fromkeys(ops)), 3, " + ")


def is_outside(run: Run, layer: Layer) -> bool:
    return run.delegation is not None and layer.delegate is None and bool(layer.ops)


def executor(run: Run, layer: Layer) -> str:
    return delegate_name(layer.delegate) if layer.delegate else OUTSIDE if is_outside(run, layer) else "not known"


def total(values: Sequence[float | None]) -> float | None:
    """A sum with a part missing is not known."""
    known = [value for value in values if value is not None]
    return sum(known) if known and len(known) == len(values) else None


@dataclass(slots=True)
class Line:
    """The same layers in each of several cells. A cell has no row here, one, or several that the others fused."""

    names: list[str]
    match: str
    rows: list[list[Layer]]

    @property
    def ops(self) -> list[str]:
        return [op for row in next(rows for rows in self.rows if rows) for op in row.ops]

    @property
    def label(self) -> Label:
        name, whole = name_of(self.names, () if self.names else self.ops), " + ".join(self.names)
        return Label(name, BADGES[self.match], tip="" if name == whole else whole)

    @property
    def brief_label(self) -> Label:
        return Label(brief(self.names, self.ops), BADGES[self.match])

    def mean(self, column: int) -> float | None:
        rows = self.rows[column]
        return rows[0].mean_ms if len(rows) == 1 else total([row.mean_ms for row in rows])

    @property
    def longest(self) -> float:
        return max(self.mean(column) or 0 for column in range(len(self.rows)))


def _leading(cells: Sequence[Cell]) -> Sequence[Cell]:
    """fake-quant is shown beside the variants that can be shipped, but its rounding ops do not shape their view."""
    return [cell for cell in cells if cell.run.variant != "fake-quant"] or cells


@lru_cache(maxsize=4096)
def _identity(*names: str) -> tuple[str, ...]:
    """Without op numbers, which all shift when a layer is inserted."""
    return tuple(dict.fromkeys(_OP_NUMBER.sub("", name) for name in names))


def _line_keys(cells: Sequence[Cell]) -> Callable[[tuple[str, ...]], object]:
    """Which line an exact row belongs on: rows that share a layer share a line, unless all cells have them alike."""
    exact = [{_identity(*row.names) for row in cell.run.layers if row.match == "exact"} for cell in _leading(cells)]
    known = set().union(*exact)
    everywhere = known.intersection(*exact)
    parent: dict[str, str] = {}

    def root(name: str) -> str:
        while parent.setdefault(name, name) != name:
            parent[name] = parent[parent[name]]
            name = parent[name]
        return name

    for names in known - everywhere:
        for name in names[1:]:
            parent[root(name)] = root(names[0])
    keys = {names: names if names in everywhere else root(names[0]) for names in sorted(known) if names}
    homes = {name: key for names, key in keys.items() for name in names}

    def key_of(names: tuple[str, ...]) -> object:
        if names in keys:
            return keys[names]
        spanned = {homes.get(name, names) for name in names}
        return spanned.pop() if len(spanned) == 1 else names

    return key_of


def align(cells: Sequence[Cell]) -> list[Line]:
    """Variants fuse layers differently. Put their rows on lines so that like stands beside like.

    Group rows are never joined to others: one opaque row would otherwise swallow every other cell's detail.
    """
    key_of = _line_keys(cells)
    lines: dict[object, Line] = {}
    places: dict[object, tuple[int, int]] = {}
    for column, cell in enumerate(cells):
        anchor, seen = -1, Counter[object]()
        for row in cell.run.layers:
            if row.match == "exact" and row.names:
                key = key_of(_identity(*row.names))
            else:
                seen[kind := (row.match, tuple(row.names or row.ops))] += 1
                key = (kind, seen[kind])
            if (line := lines.get(key)) is None:
                line = lines[key] = Line(row.names, row.match, [[] for _ in cells])
                # A line that the first cell lacks follows the line that came before it in its own cell.
                places[key] = (anchor if column else len(lines), len(lines))
            elif line.names != row.names:
                line.names = list(dict.fromkeys(line.names + row.names))
            anchor = places[key][0]
            line.rows[column].append(row)
    return [lines[key] for key in sorted(lines, key=places.__getitem__)]


def slowest(cells: Sequence[Cell], lines: list[Line], count: int) -> list[Line]:
    leading = set(_leading(cells))
    columns = [column for column, cell in enumerate(cells) if cell in leading]
    ranked = sorted(((max(line.mean(n) or 0 for n in columns), line) for line in lines), key=lambda pair: -pair[0])
    return [line for time, line in ranked[:count] if time > 0]


def _columns(cells: Sequence[Cell], *titles: str) -> list[Column]:
    return [Column(title, cell.label, cell.colour) for cell in cells for title in titles]


def _times(cell: Cell, line: Line, column: int, longest: float) -> tuple[Value, Value, Value]:
    rows, mean = line.rows[column], line.mean(column)
    if len(rows) == 1:
        best, worst, bounds = rows[0].best_ms, rows[0].worst_ms, rows[0].extremes_are_bounds
    else:
        best, worst, bounds = total([row.best_ms for row in rows]), total([row.worst_ms for row in rows]), True
    outside = any(is_outside(cell.run, row) for row in rows)
    low, high = layer_ms(best), layer_ms(worst)
    return (
        Value("≥" + (low if best >= 0.0005 else "0") if bounds and best is not None else low),
        Value(layer_ms(mean), mean, mean / longest if mean and longest else None, "outside" if outside else ""),
        Value("≤" + high.lstrip("<") if bounds and worst is not None else high),
    )


def times_table(cells: Sequence[Cell], lines: list[Line]) -> Table:
    longest = max(line.longest for line in lines)
    rows = []
    for position, line in enumerate(lines, 1):
        row: list[Entry] = [line.label, Value(str(position))]
        for column, cell in enumerate(cells):
            row += _times(cell, line, column, longest)
        rows.append([*row, ops_of(line.ops)])
    return Table(["Layer", "#", *_columns(cells, "best", "mean", "worst"), "Ops"], rows, "Time per layer, ms")


def slowest_table(cells: Sequence[Cell], count: int) -> Table:
    def entry(cell: Cell, mean: float | None) -> Value:
        share = f" {mean / cell.layers_ms:4.0%}" if mean is not None and cell.layers_ms > 0 else ""
        return Value(layer_ms(mean) + share, mean)

    rows: list[list[Entry]] = [
        [line.brief_label, *(entry(cell, line.mean(column)) for column, cell in enumerate(cells))]
        for line in slowest(cells, align(cells), count)
    ]
    return Table(["Slowest layers (mean ms, share)", *(cell.label for cell in cells)], rows)


def _totals(heading: str, cells: Sequence[Cell], lines: list[Line], kind: Callable[[int, Layer], str]) -> Table:
    sums: dict[str, list[float | None]] = defaultdict(lambda: [None] * len(cells))
    for position, line in enumerate(lines):
        for column, rows in enumerate(line.rows):
            for row in rows:
                if row.mean_ms is not None:
                    sofar = sums[kind(position, row)]
                    sofar[column] = (sofar[column] or 0) + row.mean_ms
    peaks = {name: max(value or 0 for value in values) for name, values in sums.items()}
    longest = max(peaks.values(), default=0)
    body: list[list[Entry]] = [
        [name, *(figure(value, layer_ms, longest) for value in sums[name])]
        for name in sorted(sums, key=lambda name: -peaks[name])
    ]
    return Table([heading, *(Column(cell.label, colour=cell.colour) for cell in cells)], body, f"Time by {heading}")


def by_op(cells: Sequence[Cell], lines: list[Line]) -> Table:
    """A row's time is not split between its ops, so it counts under all of them together, but for their rounding."""

    def kind(_: int, row: Layer) -> str:
        return ops_of([op for op in row.ops if op not in ("QUANTIZE", "DEQUANTIZE")] or row.ops) or "not known"

    return _totals("Op type", cells, lines, kind)


def by_block(cells: Sequence[Cell], lines: list[Line]) -> Table:
    names = _blocks([line.names if line.match != "none" else [] for line in lines])
    blocks = ["several blocks" if line.match == "group" and len(set(map(_block, line.names)) - {""}) > 1 else name
              for line, name in zip(lines, names, strict=True)]  # fmt: skip
    return _totals("Block", cells, lines, lambda position, _: blocks[position])


_NUMBERED = re.compile(r"(.*?\d+[a-z]?)(?:_[^/]*[A-Za-z]|/)")


def _block(name: str) -> str:
    """block_3_expand is in block_3, and encoder/dense in encoder; dense_3 does not say."""
    return match[1] if (match := _NUMBERED.match(name)) else name.rpartition("/")[0]


def _blocks(lines: list[list[str]]) -> list[str]:
    tops = Counter(names[0].partition("/")[0] + "/" for names in lines if names)
    shared = next((top for top, count in tops.items() if count > 0.8 * tops.total()), "")
    blocks = [next(filter(None, (_block(name.removeprefix(shared)) for name in names)), "") for names in lines]
    last = {block: position for position, block in enumerate(blocks)}
    current = ""
    for position, block in enumerate(blocks):
        current = block or current
        # Layers with automatic names belong to the block that goes on after them.
        blocks[position] = current if current and position <= last[current] else "other layers"
    return blocks


def work_table(cells: Sequence[Cell]) -> Table:
    """Multiply-adds and bytes, which come from the file and so are the same on every device."""
    lines = align(cells)

    def numbers(rows: list[Layer]) -> list[float | None]:
        live = [row.live_bytes for row in rows if row.live_bytes is not None]
        sums = [total([getattr(row, name) for row in rows]) for name in ("macs", "weight_bytes", "activation_bytes")]
        return [*sums, max(live, default=None)]

    grid = [[number for rows in line.rows for number in numbers(rows)] for line in lines]
    most_macs, most_live = (max((n or 0 for row in grid for n in row[at::4]), default=0) for at in (0, 3))
    styles = [(units.amount, most_macs), (units.size, None), (units.size, None), (units.size, most_live)]
    rows: list[list[Entry]] = [
        [line.label, Value(str(position)), *(figure(number, *styles[n % 4]) for n, number in enumerate(row))]
        for position, (line, row) in enumerate(zip(lines, grid, strict=True), 1)
    ]
    columns = _columns(cells, "multiply-adds", "weights", "activations", "live")
    return Table(["Layer", "#", *columns], rows, "Work and memory per layer, computed")
