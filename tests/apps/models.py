"""A tiny selection network of one fixed size, which takes bright cells for selected."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from deploytool.graph.file import dump


def brightness(path, height=128, width=192, conv_version=1):
    def tensor(shape, buffer, scale, kind=schema.TensorType.UINT8):
        return schema.TensorT(shape, kind, buffer, "t", schema.QuantizationParametersT(scale=[scale], zeroPoint=[0]))

    tensors = [
        tensor([1, height, width, 3], 0, 1 / 255),
        tensor([1, 8, 8, 3], 1, 1 / 192),
        tensor([1], 2, 1 / 255 / 192, schema.TensorType.INT32),
        tensor([1, height // 8, width // 8, 1], 0, 1 / 255),
    ]
    options = schema.Conv2DOptionsT(schema.Padding.VALID, 8, 8)
    conv = schema.OperatorT(0, [0, 1, 2], [3], schema.BuiltinOptions.Conv2DOptions, options)
    code = schema.OperatorCodeT(schema.BuiltinOperator.CONV_2D, None, conv_version, schema.BuiltinOperator.CONV_2D)
    buffers = [schema.BufferT(), schema.BufferT(np.ones(192, np.uint8)), schema.BufferT(np.zeros(4, np.uint8))]
    path.write_bytes(dump(schema.ModelT(3, [code], [schema.SubGraphT(tensors, [0], [3], [conv])], None, buffers)))
    return path
