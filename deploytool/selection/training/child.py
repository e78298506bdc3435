"""Call a function in a fresh process. Unlike multiprocessing, this never runs the user's script again."""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from deploytool.errors import DeployError


def in_child[T](call: Callable[[], T]) -> T:
    """`call` must pickle, as a functools.partial of a module's function does."""
    with tempfile.TemporaryDirectory() as folder:
        reply = Path(folder, "reply")
        done = subprocess.run([sys.executable, "-m", __name__, reply], input=pickle.dumps(call), capture_output=True)
        if not reply.exists():
            last_words = done.stderr.decode(errors="replace").strip()[-600:]
            raise DeployError(f"A worker process ended with code {done.returncode}: {last_words}")
        result: T = pickle.loads(reply.read_bytes())
    if isinstance(result, DeployError):
        raise result
    return result


if __name__ == "__main__":
    try:
        outcome = pickle.load(sys.stdin.buffer)()
    except DeployError as error:
        outcome = error
    Path(sys.argv[1]).write_bytes(pickle.dumps(outcome))
