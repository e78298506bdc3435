"""The order in which the runtime executes a graph once a delegate has taken some of its nodes."""

from collections.abc import Collection

from ai_edge_litert import schema_py_generated as schema


def execution_plan(model: schema.ModelT, outside: Collection[int]) -> list[list[int] | int]:
    """Delegate partitions (lists of nodes) and built-in nodes, in order.

    TFLite sweeps the graph again and again. The first node that is ready decides whether a sweep takes delegated
    or built-in nodes, and the sweep takes every such node whose inputs are ready.
    """
    operators = model.subgraphs[0].operators
    missing = {tensor for op in operators for tensor in op.outputs}
    waiting = list(range(len(operators)))
    plan: list[list[int] | int] = []
    while waiting:
        builtin, taken, left = waiting[0] in outside, list[int](), []
        for node in waiting:
            if (node in outside) == builtin and (not taken or missing.isdisjoint(operators[node].inputs)):
                taken.append(node)
                missing.difference_update(operators[node].outputs)
            else:
                left.append(node)
        plan.extend(taken if builtin else [taken])
        waiting = left
    return plan
