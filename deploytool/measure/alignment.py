"""Match the rows of an XNNPACK profile to the graph nodes of one partition.

XNNPACK keeps the order of nodes, but times its own operators: it drops some nodes, fuses others, and inserts reshapes.
Each known rule is a free step in a search, and anything else costs one. A row's owners are its nodes on every cheapest
path, so a row that two readings would give to different nodes has both.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_MATRIX = "FULLYCONNECTED DYNAMICFULLYCONNECTED BATCHMATRIXMULTIPLY"
_MOVES = "STATICRESHAPE COPY STATICEXPANDDIMS FUSEDIMS SPLITDIMS"
# The operators that may stand for an op, where the two names differ by more than case and punctuation.
_OPERATORS = {
    op: frozenset(operators.split())
    for ops, operators in {
        "CONV_2D": "CONVOLUTION FULLYCONNECTED",
        "DEPTHWISE_CONV_2D": "CONVOLUTION",
        "TRANSPOSE_CONV Convolution2DTransposeBias": "DECONVOLUTION",
        "FULLY_CONNECTED BATCH_MATMUL": _MATRIX,
        "AVERAGE_POOL_2D": "AVERAGEPOOLING GLOBALAVERAGEPOOLING CLAMP",
        "MAX_POOL_2D": "MAXPOOLING CLAMP",
        "MEAN": "MEAN MEANSQUARED GLOBALAVERAGEPOOLING",
        "MUL": "MULTIPLY SQUARE",
        "SUB": "SUBTRACT",
        "DIV": "DIVIDE MULTIPLY",
        "MAXIMUM": "MAXIMUM CLAMP",
        "MINIMUM": "MINIMUM CLAMP",
        "RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1": "CLAMP",
        "LOGISTIC": "SIGMOID",
        "GELU": "GELU APPROXGELU",
        "NEG": "NEGATE",
        "SQRT": "SQUAREROOT",
        "RSQRT": "RECIPROCALSQUAREROOT",
        "CEIL": "CEILING",
        "ROUND": "BANKDERSROUNDING BANKERSROUNDING",
        "SIN": "SINE",
        "COS": "COSINE",
        "POW": "POWER",
        "QUANTIZE DEQUANTIZE CAST": "CONVERT COPY",
        "PAD PADV2": "CONSTANTPAD",
        "RESHAPE SQUEEZE EXPAND_DIMS": _MOVES,
        "CONCATENATION SPLIT": "COPY",
        "STRIDED_SLICE": "SLICE",
    }.items()
    for op in ops.split()
}
# Operators that an op may gain before its own, and after it.
_BEFORE = {
    "FULLY_CONNECTED": f"{_MOVES} PACKLH",
    "BATCH_MATMUL": f"{_MOVES} CONVERT PACKLH TRANSPOSE",
    "CONV_2D": "PACKLH",
    "DEPTHWISE_CONV_2D": "PACKLH",
    "TRANSPOSE_CONV": "PACKLH",
    "CONCATENATION": "CONVERT",
}
_AFTER = {"CONCATENATION": "COPY CONVERT", "SPLIT": "COPY"}
_FOLDS_AWAY = {"PAD", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "SQUARE"}
_CLAMPS = {"RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "MAXIMUM", "MINIMUM"}
_ELEMENTWISE = _CLAMPS | {
    *("ADD", "SUB", "MUL", "DIV", "LOG", "SIN", "COS", "FLOOR", "CEIL", "ROUND", "SQUARED_DIFFERENCE"),
    *("LOGISTIC", "TANH", "LEAKY_RELU", "ELU"),
    *("HARD_SWISH", "GELU", "NEG", "ABS", "SQUARE", "SQRT", "RSQRT", "EXP", "QUANTIZE", "DEQUANTIZE"),
}
_LOOKUP_TABLE = "INVALIDUNARYOP"
_LONGEST_FUSION = 12
_STATES_PER_NODE = 200  # the search gives up on a profile that it would take longer to explain


class Node(NamedTuple):
    op: str
    inputs: frozenset[int]  # those computed at run time
    outputs: frozenset[int]
    clamps: bool  # has a fused activation, which XNNPACK may run as an operator of its own
    hybrid: bool  # multiplies floats by 8-bit weights, and so quantises its input first


class Match(NamedTuple):
    nodes: frozenset[int]
    sure: bool


_State = tuple[int, int, bool]  # nodes done, rows done, whether the next node's own operator has been seen
_Step = tuple[_State, int, str | None, range]  # next state, cost, the operator that it reads, and that operator's nodes


def operator(kind: str) -> str:
    """The name without layout, type and kernel: `Fully Connected (NC, F32) GEMM` is FULLYCONNECTED."""
    return re.sub(r"[^A-Z0-9]", "", kind.partition("(")[0].upper())


def align(nodes: Sequence[Node], rows: Sequence[set[str]], required: int) -> dict[tuple[int, str], Match] | None:
    """The owners of each (row index, operator), or None if the rows cannot be explained.

    `rows` holds the operators that each index may be, and the partition has at least `required` rows: a profile that
    merges partitions leaves both open.
    """
    start = (0, 0, False)
    cost: dict[_State, int] = {start: 0}
    came_from: dict[_State, list[tuple[_State, _Step]]] = defaultdict(list)
    queue, done, ends = deque([start]), set(), list[_State]()
    while queue:
        state = queue.popleft()
        if state in done:
            continue
        if ends and cost[state] > cost[ends[0]]:
            break
        done.add(state)
        if len(done) > _STATES_PER_NODE * (len(nodes) + 1):
            return None
        if state[0] == len(nodes) and state[1] >= required:
            ends.append(state)
        for step in _steps(state, nodes, rows):
            target, total = step[0], cost[state] + step[1]
            if total < cost.get(target, total + 1):
                cost[target], came_from[target] = total, []
                queue.append(target) if step[1] else queue.appendleft(target)
            if total == cost[target]:
                came_from[target].append((state, step))
    return _owners(ends, came_from) if ends else None


def _steps(state: _State, nodes: Sequence[Node], rows: Sequence[set[str]]) -> Iterator[_Step]:
    at, row, seen = state
    operators = rows[row] if row < len(rows) else set()
    own = range(at, at + 1)
    if not seen:
        for name in operators:  # no rule explains it: either neighbour may have caused it
            yield (at, row + 1, False), 1, name, range(max(at - 1, 0), min(at + 1, len(nodes)))
    if at == len(nodes):
        return
    node = nodes[at]
    if seen:
        yield (at + 1, row, False), 0, None, own
        for name in operators:
            if name in _AFTER.get(node.op, "").split():
                yield (at, row + 1, True), 0, name, own
            elif name == "CLAMP" and node.clamps:
                yield (at + 1, row + 1, False), 0, name, own
        return

    folds = node.op in _FOLDS_AWAY or (node.op in _CLAMPS and at > 0 and node.inputs <= nodes[at - 1].outputs)
    yield (at + 1, row, False), 0 if folds else 1, None, own
    for name in operators:
        if name in _OPERATORS.get(node.op, {operator(node.op)}):
            yield (at, row + 1, True), 0, name, own
        elif name in _BEFORE.get(node.op, "").split() or (name == "CONVERT" and node.hybrid):
            yield (at, row + 1, False), 0, name, own
        elif name == _LOOKUP_TABLE:
            known = set(node.inputs)  # a table stands for a chain of elementwise nodes with a single source
            for last in range(at, min(at + _LONGEST_FUSION, len(nodes))):
                if len(node.inputs) != 1 or nodes[last].op not in _ELEMENTWISE or not nodes[last].inputs <= known:
                    break
                known |= nodes[last].outputs
                if last > at or node.clamps:
                    yield (last + 1, row + 1, False), 0, name, range(at, last + 1)


def _owners(ends: list[_State], came_from: dict[_State, list[tuple[_State, _Step]]]) -> dict[tuple[int, str], Match]:
    readings: dict[tuple[int, str], set[range]] = defaultdict(set)
    unexplained: set[tuple[int, str]] = set()
    vanished: dict[int, set[int]] = defaultdict(set)  # row index -> nodes that may be hiding in it
    stack, visited = list(ends), set(ends)
    while stack:
        for before, (_, cost, name, nodes) in came_from[stack.pop()]:
            if name:
                readings[before[1], name].add(nodes)
                if cost:
                    unexplained.add((before[1], name))
            elif cost:
                vanished[before[1] - 1].update(nodes)
                vanished[before[1]].update(nodes)
            if before not in visited:
                visited.add(before)
                stack.append(before)
    return {
        key: Match(
            frozenset(vanished[key[0]].union(*ranges)),
            # A reshape between two nodes is as good as fused with both.
            (len(ranges) == 1 or key[1] == "STATICRESHAPE") and key not in unexplained and not vanished[key[0]],
        )
        for key, ranges in readings.items()
    }
