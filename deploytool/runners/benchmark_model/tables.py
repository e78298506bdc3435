"""Per-op profiles: the text and CSV tables of both programs, and the classic one's protocol buffers."""

import re
from dataclasses import dataclass, field

from deploytool.runners.benchmark_model import messages
from deploytool.runners.runner import OpTime

NUMBER = r"[0-9]{1,18}(?:\.[0-9]{1,18})?(?:e[-+][0-9]{1,2})?"
_NUMBER = re.compile(NUMBER)
_AFTER_SHARE = re.compile(r"[\s,]++(?:-?nan|([0-9]{1,3}(?:\.[0-9]+)?))%[\s,]++[^\s,]++[\s,]++([0-9]{1,12})[\s,]++(.+)")
_NODE = re.compile(r"\[(.*)\](?::([0-9]{1,9}))?")
_XNNPACK_OPERATOR = re.compile(r"Delegate/(.*):([0-9]{1,5})")
_XNNPACK_PARTITION = "TfLiteXNNPackDelegate"
_ROUNDING_MS = 0.0011


def _row(kind: str, name: str, mean_ms: float, calls: int) -> OpTime | None:
    """None for what is not an op, such as AllocateTensors."""
    row = OpTime(kind.removeprefix("Delegate/"), mean_ms, calls=calls)
    name = name.replace("\t", ",")  # CSV mode writes commas in names as tabs
    if found := _XNNPACK_OPERATOR.fullmatch(name):
        row.kind, row.delegate_index = found[1], int(found[2])
    elif not (found := _NODE.fullmatch(name)):
        return None
    elif found[1] == "Delegate" and found[2]:
        row.delegate_index = int(found[2])
    else:
        row.node = int(found[2]) if found[2] else None
        row.tensors = [] if found[1] == "Builtin" else found[1].split(", ")
    return row


def _with_inner_rows(rows: list[OpTime], inner: list[OpTime]) -> list[OpTime]:
    """Older runtimes list XNNPACK's operators apart from the graph. With one partition, their place is certain."""
    partitions = [row for row in rows if row.delegate_index is None and "delegate" in row.kind.lower()]
    if not inner or [row.kind for row in partitions] != [_XNNPACK_PARTITION]:
        return rows
    return [each for row in rows for each in (inner if row is partitions[0] else [row])]


@dataclass
class _Line:
    kind: str
    name: str
    first_ms: float
    average_ms: float
    percent: float | None
    calls: int


@dataclass
class Table:
    """A "Run Order" table, fed line by line."""

    prefix_words: int = field(compare=False)  # an unknown logger's, which the header shows
    has_start_column: bool
    lines: list[_Line] = field(default_factory=list)
    complete: bool = False
    total_us: float | None = None  # from the "Timings" line below it
    inner: Table | None = None

    def feed(self, line: str) -> None:
        head, _, tail = line.split(None, self.prefix_words)[-1].partition("%")
        cells = head.replace(",", " ").rsplit(None, 3 + self.has_start_column)
        after = _AFTER_SHARE.fullmatch(tail)
        if after and len(cells) == 4 + self.has_start_column and all(map(_NUMBER.fullmatch, cells[-3:-1])):
            percent = float(cells[-1]) if _NUMBER.fullmatch(cells[-1]) else None
            kind = head[: len(cells[0])].strip()
            self.lines.append(_Line(kind, after[3].strip(), float(cells[-3]), float(cells[-2]), percent, int(after[2])))
            self.complete = float(after[1] or 0) >= 100

    @property
    def includes_warmup(self) -> bool:
        """LiteRT 2.x: its calls and total count every inference of the process."""
        return any(line.name.startswith(("[Delegate]:", "[Builtin]:")) for line in self.lines)

    def rows(self) -> list[OpTime]:
        inferences = max(1, min(line.calls for line in self.lines)) if self.includes_warmup else 1
        rows = []
        for line in self.lines:
            calls = max(line.calls, 1)  # the oldest programs print 0
            time_ms = line.average_ms * calls
            if self.total_us and line.percent is not None:
                # The average is rounded to a microsecond, which a row of many short calls multiplies. Its share is not.
                finer = self.total_us / 1e3 * line.percent / 100
                if abs(finer - time_ms) <= _ROUNDING_MS * calls and self.total_us * 1e-8 < _ROUNDING_MS * calls:
                    time_ms = finer
            if inferences > 1 and calls == inferences:
                mean_ms = max(time_ms - line.first_ms, 0) / (inferences - 1)  # the first inference is a cold one
            else:
                mean_ms = time_ms / inferences
            if row := _row(line.kind, line.name, mean_ms, max(1, round(calls / inferences))):
                rows.append(row)
        return _with_inner_rows(rows, self.inner.rows() if self.inner and self.inner.complete else [])


def read_profile(content: bytes) -> tuple[list[OpTime], int]:
    """A BenchmarkProfilingData message: its rows, and how many inferences it covers. Raises ValueError."""
    profile = messages.parse("BenchmarkProfilingData", content).runtime_profile
    main = [op for graph in profile.subgraph_profiles if graph.subgraph_index == 0 for op in graph.per_op_profiles]
    inner = [op for delegate in profile.delegate_profiles for op in delegate.per_op_profiles]
    runs = min((op.inference_microseconds.count // op.times_called for op in main if op.times_called > 0), default=0)
    if runs <= 0 or not all(isinstance(text, str) for op in main + inner for text in (op.name, op.node_type)):
        raise ValueError("it holds no timed ops")

    def rows(ops: list) -> list[OpTime]:
        found = []
        for op in sorted(ops, key=lambda op: op.run_order):
            times = op.inference_microseconds
            if row := _row(op.node_type, op.name, times.sum / runs / 1e3, max(op.times_called, 1)):
                if row.calls == 1:  # otherwise they are the extremes of different layers
                    row.best_ms, row.worst_ms = times.min / 1e3, times.max / 1e3
                found.append(row)
        return found

    return _with_inner_rows(rows(main), rows(inner)), runs


def read_partitions(content: bytes) -> list[tuple[str, list[int]]]:
    """A ModelRuntimeDetails message: each partition's delegate and nodes, in order of execution. Raises ValueError."""
    if not (graphs := messages.parse("ModelRuntimeDetails", content).subgraphs):
        raise ValueError("it is cut short or damaged")
    graph = graphs[0]
    delegated = {node.id: node.delegate_node_details for node in graph.nodes if node.HasField("delegate_node_details")}
    steps = (delegated[node] for node in graph.execution_plan if node in delegated)
    return [(step.delegate_name, list(step.tflite_node_ids_replaced)) for step in steps]
