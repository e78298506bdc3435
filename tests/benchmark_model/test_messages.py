import subprocess
import sys

PROGRAM = """
from deploytool.runners.benchmark_model.messages import parse
assert parse("BenchmarkProfilingData", b"\\x0a\\x03net").model_name == "net"
import tensorflow
assert parse("ModelRuntimeDetails", b"\\x0a\\x03net").model_name == "net"
"""


def test_profiles_can_be_read_in_a_process_that_also_uses_tensorflow():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
