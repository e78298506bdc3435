"""Exact rewrites that keep a graph inside the delegate."""

from collections.abc import Collection

from deploytool.graph.ir import Graph


def for_any_precision(graph: Graph) -> list[str]:
    return []


def before_int8(graph: Graph, keep_float: Collection[str]) -> list[str]:
    return []


def after_int8(graph: Graph) -> list[str]:
    return []
