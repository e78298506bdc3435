"""From times of graph nodes to one row for each Keras layer, or for each set of layers that run as one."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from ai_edge_litert import schema_py_generated as schema

from deploytool.graph.costs import op_costs, static_tensors
from deploytool.graph.file import op_name
from deploytool.graph.layers import CONVERSIONS, op_layers
from deploytool.measure.alignment import Match
from deploytool.results.format import GraphCost, Layer
from deploytool.runners.runner import OpTime


class Share(NamedTuple):
    time: OpTime
    match: Match
    delegate: str | None


def layer_rows(shares: Sequence[Share], model: schema.ModelT, keras_layers: Sequence[str]) -> list[Layer]:
    operators = model.subgraphs[0].operators
    layers, tensors, static = op_layers(model, keras_layers), op_layers(model, ()), static_tensors(model)
    computing = {n for n, op in enumerate(operators) if not static.keys() >= set(op.outputs)}
    working = {n for n in computing if op_name(model, operators[n]) not in CONVERSIONS}
    position = {name: index for index, name in enumerate(keras_layers)}

    def names(nodes: frozenset[int]) -> frozenset[str]:
        """Rounding that is fused into the next layer's op does not make that op the previous layer's."""
        return frozenset(
            name for n in nodes & working or nodes & computing or nodes for name in layers[n] or tensors[n]
        )

    groups: dict[tuple[frozenset[str], bool], list[Share]] = {}
    last = None
    for share in sorted(_with_folded_nodes(shares, model), key=lambda s: min(s.match.nodes & computing, default=0)):
        sure = share.match.sure or len({names(frozenset([n])) for n in share.match.nodes & computing}) == 1
        key = names(share.match.nodes), sure
        if last and sure and last[1] and key not in groups and (key[0] < last[0] or key[0] > last[0]):
            key = key[0] | last[0], True  # a layer that is partly fused with its neighbour
            groups[key] = groups.pop(last)
        groups.setdefault(key, []).append(share)
        last = key

    costs, rows, counted = op_costs(model), [], set[int]()
    for (found, sure), members in sorted(groups.items(), key=lambda group: not group[0][1]):
        nodes = sorted(frozenset().union(*(share.match.nodes for share in members)))
        in_order = dict.fromkeys(name for n in nodes for name in layers[n] or tensors[n] if name in found)
        row = _timed(sorted(in_order, key=lambda name: position.get(name, len(position))), [s.time for s in members])
        row.ops = [op_name(model, operators[n]) for n in nodes if n in computing]
        row.delegate = max(members, key=lambda share: share.time.mean_ms).delegate
        row.match = "none" if not any(layers[n] for n in nodes) else "exact" if sure else "group"
        if own := [costs[n] for n in nodes if n not in counted]:
            row.macs, row.weight_bytes, row.activation_bytes = (sum(cost[i] for cost in own) for i in range(3))
            row.live_bytes = max(cost.live_bytes for cost in own)
        counted.update(nodes)
        rows.append((min(computing.intersection(nodes), default=0), row))
    return [row for _, row in sorted(rows, key=lambda entry: entry[0])]


def graph_cost(model: schema.ModelT, keras_layers: Sequence[str]) -> GraphCost | None:
    if not (costs := op_costs(model)):
        return None
    peak = max(range(len(costs)), key=lambda node: costs[node].live_bytes)
    return GraphCost(
        len(costs),
        sum(cost.macs for cost in costs),
        sum(cost.weight_bytes for cost in costs),
        costs[peak].live_bytes,
        op_layers(model, keras_layers)[peak],
    )


def _with_folded_nodes(shares: Sequence[Share], model: schema.ModelT) -> list[Share]:
    """A node with no time of its own was folded away: padding into its reader, the rest into their source."""
    operators = model.subgraphs[0].operators
    home = {node: index for index, share in enumerate(shares) for node in share.match.nodes}
    source = {tensor: node for node, op in enumerate(operators) for tensor in op.outputs}
    reader = {tensor: node for node, op in reversed(list(enumerate(operators))) for tensor in op.inputs}
    for node, op in enumerate(operators):
        if node not in home and op_name(model, op) != "PAD" and op.inputs and source.get(op.inputs[0]) in home:
            home[node] = home[source[op.inputs[0]]]
    for node, op in reversed(list(enumerate(operators))):
        if node not in home and op.outputs and reader.get(op.outputs[0]) in home:
            home[node] = home[reader[op.outputs[0]]]
    nodes = [set(share.match.nodes) for share in shares]
    for node, index in home.items():
        nodes[index].add(node)
    return [s._replace(match=Match(frozenset(n), s.match.sure)) for s, n in zip(shares, nodes, strict=True)]


def _timed(names: list[str], times: list[OpTime]) -> Layer:
    if all(time.samples_ms for time in times):
        totals = [sum(run) for run in zip(*(time.samples_ms for time in times), strict=True)]
        return Layer(names, round(min(totals), 6), round(fmean(totals), 6), round(max(totals), 6))
    row = Layer(names, mean_ms=round(sum(time.mean_ms for time in times), 6))
    # The extremes of a merged row belong to single calls of different layers.
    if all(time.calls == 1 and time.best_ms is not None and time.worst_ms is not None for time in times):
        row.best_ms = min(round(sum(time.best_ms or 0 for time in times), 6), row.mean_ms or 0)
        row.worst_ms = max(round(sum(time.worst_ms or 0 for time in times), 6), row.mean_ms or 0)
        row.extremes_are_bounds = len(times) > 1
    return row
