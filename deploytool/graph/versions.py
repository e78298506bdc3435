"""Which version of an op a node needs, and the oldest TFLite runtime that has it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ai_edge_litert.schema_py_generated import TensorType

if TYPE_CHECKING:
    from deploytool.graph.ir import Node

# The first TFLite release to run version 1, 2, 3... of each op. Releases before 1.14 count as 1.14.
_RELEASES = {
    "ABS": "1.14 2.4 2.5 2.6 2.12",
    "ADD": "1.14 1.14 2.4 2.6 2.13 2.23",
    "ADD_N CEIL ELU EMBEDDING_LOOKUP_SPARSE EXPAND_DIMS FLOOR HASHTABLE_LOOKUP L2_POOL_2D": "1.14",
    "LOCAL_RESPONSE_NORMALIZATION LOGICAL_AND LOGICAL_NOT LOGICAL_OR LSH_PROJECTION MATRIX_DIAG": "1.14",
    "MATRIX_SET_DIAG NEG ONE_HOT POW PRELU RANK REDUCE_ANY RELU_N1_TO_1 RESHAPE REVERSE_SEQUENCE": "1.14",
    "ROUND SHAPE SKIP_GRAM SQUARE UNIQUE ZEROS_LIKE": "1.14",
    "ARG_MAX ARG_MIN": "1.14 1.14 2.9",
    "ASSIGN_VARIABLE BROADCAST_ARGS CONV_3D_TRANSPOSE READ_VARIABLE REDUCE_ALL VAR_HANDLE": "2.6",
    "ATAN2 RELU_0_TO_1 UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM": "2.10",
    "AVERAGE_POOL_2D BIDIRECTIONAL_SEQUENCE_RNN LOGISTIC MAX_POOL_2D RNN TANH": "1.14 1.14 2.3",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "1.14 1.14 2.3",
    "BATCH_MATMUL": "2.3 2.3 2.4 2.5",
    "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND UNIDIRECTIONAL_SEQUENCE_LSTM": "1.14 1.14 2.3 2.12",
    "BIDIRECTIONAL_SEQUENCE_LSTM": "1.14 1.14 1.14",
    "BITCAST BITWISE_XOR RIGHT_SHIFT": "2.13",
    "BROADCAST_TO": "2.5 2.5 2.5 2.23",
    "BUCKETIZE MULTINOMIAL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM": "2.8",
    "CALL_ONCE COMPLEX_ABS CONV_3D HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE IMAG REAL": "2.5",
    "RFFT2D": "2.5",
    "CAST": "1.14 2.7 2.8 2.9 2.12 2.15 2.17 2.21 2.23",
    "CONCATENATION": "1.14 1.14 2.3 2.14 2.21 2.23 2.23",
    "CONV_2D": "1.14 1.14 1.14 2.3 2.4 2.9 2.11 2.15",
    "COS SIN": "1.14 2.23",
    "CUMSUM": "2.4",
    "DENSIFY SEGMENT_SUM": "2.2",
    "DEPTHWISE_CONV_2D": "1.14 1.14 1.14 2.2 2.3 2.3 2.11",
    "DEPTH_TO_SPACE": "2.1 2.5",
    "DEQUANTIZE": "1.14 1.14 1.15 2.2 2.7 2.18 2.21 2.22 2.23",
    "DILATE REDUCE_WINDOW": "2.15",
    "DIV LEAKY_RELU": "1.14 2.3",
    "DYNAMIC_UPDATE_SLICE": "2.9 2.17 2.19 2.20 2.21 2.22",
    "EMBEDDING_LOOKUP": "1.14 1.14 1.14 2.18 2.21",
    "EQUAL": "1.14 1.14 2.3 2.13 2.21",
    "EXP": "1.14 2.12",
    "FAKE_QUANT GREATER L2_NORMALIZATION LESS_EQUAL LOG_SOFTMAX SPACE_TO_DEPTH": "1.14 1.14",
    "FILL": "1.14 2.3 2.5 2.12 2.23",
    "FLOOR_DIV GREATER_EQUAL LESS TOPK_V2": "1.14 1.14 2.13",
    "FLOOR_MOD": "1.14 2.13",
    "FULLY_CONNECTED": "1.14 1.14 1.14 1.14 2.0 2.1 2.3 2.3 2.3 2.11 2.15 2.17 2.18 2.21",
    "GATHER": "1.14 1.14 1.15 2.4 2.5 2.13 2.15 2.23",
    "GATHER_ND": "1.14 2.3 2.5 2.13 2.16 2.23",
    "GELU": "2.9 2.9 2.23",
    "HARD_SWISH IF WHILE": "1.15",
    "LOG": "1.14 2.15",
    "LSTM": "1.14 1.14 1.14 2.3",
    "MAXIMUM MINIMUM": "1.14 1.14 2.3 2.3",
    "MEAN": "1.14 1.14 2.4",
    "MIRROR_PAD": "1.14 2.3 2.12",
    "MUL": "1.14 1.14 1.15 2.3 2.6 2.11 2.13 2.23",
    "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND": "2.1",
    "NOT_EQUAL": "1.14 1.14 2.3 2.21",
    "PACK": "1.14 1.14 2.3 2.13 2.23",
    "PAD PADV2": "1.14 1.14 2.4 2.6 2.20 2.23",
    "QUANTIZE": "1.14 1.15 2.7 2.21 2.21 2.21",
    "RANGE": "1.14 2.14",
    "REDUCE_MAX REDUCE_MIN RELU6": "1.14 1.14 2.5",
    "REDUCE_PROD": "1.14 2.6",
    "RELU": "1.14 2.1 2.5",
    "RESIZE_BILINEAR": "1.14 1.14 2.2 2.5",
    "RESIZE_NEAREST_NEIGHBOR": "1.14 1.14 2.3 2.4",
    "REVERSE_V2": "1.14 2.2 2.5 2.23",
    "RSQRT": "1.14 2.5 2.15",
    "SELECT": "1.14 1.14 2.12 2.12",
    "SELECT_V2": "2.2 2.12",
    "SIGN": "2.11 2.12",
    "SLICE": "1.14 1.14 1.14 2.4 2.5 2.14 2.21 2.23",
    "SOFTMAX": "1.14 1.14 2.3 2.23",
    "SPARSE_TO_DENSE": "1.14 1.14 1.15",
    "SPLIT": "1.14 1.14 1.14 2.3 2.23",
    "SPLIT_V": "1.14 2.3 2.23",
    "SQRT": "1.14 2.21",
    "SQUARED_DIFFERENCE SQUEEZE": "1.14 2.5",
    "STRIDED_SLICE": "1.14 1.14 2.1 2.2 2.5 2.6 2.14 2.14",
    "SUB": "1.14 1.14 2.3 2.4 2.4",
    "SUM": "1.14 1.15",
    "SVDF": "1.14 1.14 2.2 2.3",
    "TILE": "1.14 2.2 2.8",
    "TRANSPOSE": "1.14 1.14 1.15 2.3 2.4 2.12 2.14 2.22 2.23",
    "TRANSPOSE_CONV": "1.14 2.2 2.3 2.13 2.15",
    "UNPACK": "1.14 1.14 2.2 2.3 2.22 2.23",
    "UNSORTED_SEGMENT_MIN": "2.11",
    "WHERE": "1.14 2.8",
}
RELEASES = {kind: releases.split() for kinds, releases in _RELEASES.items() for kind in kinds.split()}

# The version that added int8, where it is not 2.
_INT8 = {"CONV_2D": 3, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 4, "TILE": 3, "BROADCAST_TO": 3, "REVERSE_V2": 3}
_INT8 |= dict.fromkeys(("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "QUANTIZE", "LEAKY_RELU", "HARD_SWISH", "PRELU", "ELU"), 1)
_INT8["RELU_N1_TO_1"] = 1
_FLOAT_WITH_INT8_WEIGHTS = {"CONV_2D": 5, "FULLY_CONNECTED": 9}


def needed(node: Node) -> int:
    """The node's own version, raised for what quantising and rewriting have done to it."""
    types = [tensor.type for tensor in node.inputs]
    found = [node.version]
    if TensorType.INT8 in types and any(tensor.scale is not None for tensor in node.inputs):
        hybrid = types[0] == TensorType.FLOAT32
        found.append(_FLOAT_WITH_INT8_WEIGHTS[node.kind] if hybrid else _INT8.get(node.kind, 2))
        if node.kind == "MUL" and node.inputs[0].scale * node.inputs[1].scale >= node.output.scale:
            found.append(3)
    if node.kind == "DEQUANTIZE" and types[0] == TensorType.FLOAT16:
        found.append(3)
    if node.kind == "DEPTHWISE_CONV_2D" and node.options.dilationWFactor * node.options.dilationHFactor > 1:
        found.append(2)
    return max(found)


def oldest_runtime(ops: Iterable[tuple[str, int]]) -> str | None:
    """For pairs of op and version. None where one of them is custom, or newer than the table."""
    releases = ["1.14"]
    for kind, version in ops:
        if not 1 <= version <= len(RELEASES.get(kind, ())):
            return None
        releases.append(RELEASES[kind][version - 1])
    return max(releases, key=lambda release: [int(part) for part in release.split(".")])
