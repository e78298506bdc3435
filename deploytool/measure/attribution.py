"""From a profile's rows to the graph nodes that spent the time."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ai_edge_litert import schema_py_generated as schema

from deploytool.graph.costs import static_tensors
from deploytool.graph.file import op_name
from deploytool.graph.partitions import execution_plan
from deploytool.measure.alignment import Match, Node, align, operator
from deploytool.measure.rows import Share, layer_rows
from deploytool.results.format import Delegation, Layer
from deploytool.runners.runner import DELEGATE_NAMES, OpTime, Profile


def attribute(profile: Profile, model: schema.ModelT | None, keras_layers: Sequence[str]) -> list[Layer]:
    """The per-layer table. Every row of the profile counts once, unscaled."""
    rows = _without_double_counts(profile.rows)
    if model is None:
        return [_bare_row(row) for row in rows]
    outside = _outside(rows, model)
    shares = [Share(row, Match(frozenset([row.node]), True), None) for row in rows if row.node in outside]
    delegated = [row for row in rows if row.node not in outside]
    owners = _owners(rows, _plan(profile, model), model)
    everything = Match(frozenset(range(len(model.subgraphs[0].operators))) - outside.keys(), False)
    shares += [Share(row, owners.get(id(row), everything), _delegate(row)) for row in delegated]
    return layer_rows(shares, model, keras_layers)


def delegation(profile: Profile, model: schema.ModelT | None, delegate: str) -> Delegation | None:
    if model is None or not profile.rows:
        return profile.delegation
    outside, nodes = _outside(profile.rows, model), len(model.subgraphs[0].operators)
    partitions = sum(isinstance(step, list) for step in _plan(profile, model))
    name, asked = DELEGATE_NAMES.get(delegate, delegate), profile.delegation
    if delegate != "cpu" and asked and asked.delegated_nodes is not None:  # XNNPACK may have taken what was left
        return Delegation(name, nodes, asked.delegated_nodes, asked.partitions, dict(Counter(outside.values())))
    return Delegation(name, nodes, nodes - len(outside), partitions, dict(Counter(outside.values())))


def _is_partition(row: OpTime) -> bool:
    return row.delegate_index is None and "delegate" in row.kind.lower()


def _delegate(row: OpTime) -> str | None:
    if not _is_partition(row):
        return None if row.delegate_index is None else DELEGATE_NAMES["cpu"]
    return next((name for name in DELEGATE_NAMES.values() if operator(name) in operator(row.kind)), row.kind)


def _without_double_counts(rows: list[OpTime]) -> list[OpTime]:
    """XNNPACK's partition rows only repeat the operators inside them."""
    if any(row.delegate_index is not None for row in rows):
        return [row for row in rows if not (_is_partition(row) and _delegate(row) == DELEGATE_NAMES["cpu"])]
    return rows


def _bare_row(row: OpTime) -> Layer:
    names = row.tensors or [row.kind if row.delegate_index is None else f"{row.kind}:{row.delegate_index}"]
    layer = Layer(names, row.best_ms, row.mean_ms, row.worst_ms, [row.kind], _delegate(row))
    layer.match = "none" if not row.tensors else "group" if _is_partition(row) else "exact"
    if row.calls > 1:
        layer.best_ms = layer.worst_ms = None
    return layer


def _outside(rows: list[OpTime], model: schema.ModelT) -> dict[int, str]:
    """The nodes that ran on built-in kernels."""
    operators = model.subgraphs[0].operators
    return {
        row.node: op_name(model, operators[row.node])
        for row in rows
        if row.node is not None and row.node < len(operators) and not _is_partition(row)
    }


def _plan(profile: Profile, model: schema.ModelT) -> list[list[int] | int]:
    plan = execution_plan(model, _outside(profile.rows, model))
    if not profile.partitions:
        return plan
    # Two delegates can share what looks like one partition from outside.
    rank = {node: index for index, nodes in enumerate(profile.partitions) for node in nodes}
    split: list[list[int] | int] = []
    for step in plan:
        if isinstance(step, int):
            split.append(step)
        else:
            split += [[n for n in step if rank.get(n, -1) == r] for r in sorted({rank.get(n, -1) for n in step})]
    return split


def _stretches(rows: list[OpTime], plan: list[list[int] | int]) -> Iterator[tuple[list[list[int]], list[OpTime]]]:
    """Between each two built-in nodes: the partitions that ran, and the rows that first appeared."""
    builtin = [step for step in plan if isinstance(step, int)]
    anchors = set(builtin)
    if builtin != [row.node for row in rows if row.node in anchors]:
        return  # this runtime orders nodes in another way, so no row's place says anything
    remaining, partitions = iter(rows), []
    for step in [*plan, -1]:
        if isinstance(step, list):
            partitions.append(step)
            continue
        fresh = []
        for row in remaining:
            if row.node == step:
                break
            fresh.append(row)
        yield partitions, fresh
        partitions = []


def _owners(rows: list[OpTime], plan: list[list[int] | int], model: schema.ModelT) -> dict[int, Match]:
    """The nodes behind each delegate row, by the row's id. A row may be left out."""
    owners: dict[int, Match] = {}
    merged: dict[int, list[OpTime]] = defaultdict(list)  # index -> rows that later partitions add to
    operators, static = model.subgraphs[0].operators, static_tensors(model)

    def own(row: OpTime, match: Match) -> None:
        earlier = owners.get(id(row), match)
        owners[id(row)] = Match(earlier.nodes | match.nodes, match.sure and row.calls == 1)

    for partitions, fresh in _stretches(rows, plan):
        whole = Match(frozenset().union(*partitions), sum(map(len, partitions)) == 1)
        if opaque := [row for row in fresh if row.delegate_index is None] or len(partitions) != 1:
            paired = opaque == fresh and len(fresh) == len(partitions)
            for index, row in enumerate(fresh):
                own(row, Match(frozenset(partitions[index]), len(partitions[index]) == 1) if paired else whole)
            continue
        new = {row.delegate_index or 0: [row] for row in fresh}
        choices = merged | new
        nodes = [n for n in partitions[0] if not static.keys() >= set(operators[n].outputs)]
        options = [{operator(row.kind) for row in choices.get(i, ())} for i in range(max(choices, default=-1) + 1)]
        matches = align([_describe(model, operators[n], static) for n in nodes], options, max(new, default=-1) + 1)
        for index, candidates in choices.items():
            for row in candidates:
                if matches is None:
                    own(row, whole)
                elif match := matches.get((index, operator(row.kind))):
                    own(row, Match(frozenset(nodes[i] for i in match.nodes), match.sure))
        for row in fresh:
            if row.calls > 1:
                merged[row.delegate_index or 0].append(row)
    return owners


def _describe(model: schema.ModelT, op: schema.OperatorT, static: dict[int, int]) -> Node:
    inputs = frozenset(t for t in op.inputs if t >= 0 and t not in static)
    clamps = bool(getattr(op.builtinOptions, "fusedActivationFunction", 0))
    types = {model.subgraphs[0].tensors[t].type for t in op.inputs if t >= 0}
    hybrid = schema.TensorType.FLOAT32 in types and not types.isdisjoint(
        (schema.TensorType.INT8, schema.TensorType.INT4)
    )
    return Node(op_name(model, op), inputs, frozenset(op.outputs), clamps, hybrid)
