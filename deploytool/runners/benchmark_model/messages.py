"""LiteRT's protocol buffers, in a descriptor pool of their own.

TensorFlow registers the same names from other files, so importing LiteRT's generated modules fails in a process
that has loaded it, and makes a later `import tensorflow` fail. Their descriptors are read without importing them.
"""

import ast
from functools import cache
from importlib.resources import files
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.message import DecodeError


@cache
def _pool() -> descriptor_pool.DescriptorPool:
    pool = descriptor_pool.DescriptorPool()
    for module in ("profiling_info_pb2.py", "model_runtime_info_pb2.py"):
        tree = ast.parse(files("ai_edge_litert").joinpath(module).read_bytes())
        literals = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
        pool.AddSerializedFile(max((value for value in literals if isinstance(value, bytes)), key=len))
    return pool


def parse(name: str, content: bytes) -> Any:
    """Raises ValueError."""
    try:
        return message_factory.GetMessageClass(_pool().FindMessageTypeByName(f"tflite.profiling.{name}")).FromString(
            content
        )
    except DecodeError as error:
        raise ValueError("it is cut short or damaged") from error
