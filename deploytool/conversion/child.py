"""An object in a child process, so that a converter or runtime that aborts takes nothing else with it."""

import contextlib
import gc
import os
import pickle
import pkgutil
import re
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

from deploytool.errors import DeployError, InputError

_ENVIRONMENT = {
    "KERAS_BACKEND": "tensorflow",
    "TF_USE_LEGACY_KERAS": "0",
    "CUDA_VISIBLE_DEVICES": "-1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
}
_replies: BinaryIO | None = None


class ChildFailed(DeployError):
    """The child died, or raised something that is not meant for users."""


class Child:
    """Builds `target(*arguments)` in a new process. Calls queue up there, and `result` collects them in order."""

    def __init__(self, target: str, log: Path, *arguments: Any) -> None:
        self.log = log
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(os.getpid())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                env=os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            )
        self.start(target, *arguments)

    def start(self, method: str, *arguments: Any) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError):  # `result` reports a child that has died
            pickle.dump((method, arguments), self.process.stdin)
            self.process.stdin.flush()

    def result(self, advance: Callable[[float], None] = lambda _: None) -> Any:
        assert self.process.stdout
        while True:
            try:
                kind, value = pickle.load(self.process.stdout)
            except EOFError, pickle.UnpicklingError:
                raise ChildFailed(_ending(self.process.wait())) from None
            if kind == "progress":
                advance(value)
            elif kind == "error":
                raise value
            else:
                return value

    def call(self, method: str, *arguments: Any) -> Any:
        self.start(method, *arguments)
        return self.result()

    def close(self) -> None:
        """The child holds nothing that is worth an orderly exit, which takes TensorFlow most of a second."""
        self.process.kill()
        with contextlib.suppress(OSError), self.process:
            pass


def _ending(code: int) -> str:
    if code == -9:
        return "the process was killed, most likely for lack of memory"
    return f"the process crashed ({signal.strsignal(-code) if code < 0 else f'exit code {code}'})"


def _reply(kind: str, value: Any) -> None:
    if _replies:
        pickle.dump((kind, value), _replies)
        _replies.flush()


def progress(amount: float = 1) -> None:
    """Advance the parent's progress bar."""
    _reply("progress", amount)


def first_line(error: BaseException) -> str:
    """Keras wraps a cause in pages of configuration and colours; the log has it all."""
    while error.__context__ and not error.__suppress_context__ and "could not be deserialized" in str(error):
        error = error.__context__
    text = str(error).partition("\x1b[1m")[2].partition("\x1b[0m")[0] or str(error)
    line = next((line.strip() for line in text.splitlines() if line.strip()), "")
    line = re.sub(r"^<unknown>:0: error: loc\(.*?\): ", "", line)  # the converter's list of nodes
    return f"{type(error).__name__}: {line[:300].rstrip('.')}"


def _exit_with(parent: int) -> None:
    import psutil

    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.status() != psutil.STATUS_ZOMBIE and process.is_running():
            threading.Event().wait(0.5)
    os._exit(1)


def serve() -> None:
    global _replies
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets Ctrl-C too, and ends this process
    _replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    threading.Thread(target=_exit_with, args=(int(sys.argv[1]),), daemon=True).start()
    gc.set_threshold(200_000)  # importing and tracing make millions of objects that all live on
    sys.setrecursionlimit(100_000)  # Keras walks a model recursively, layer by layer
    requests = sys.stdin.buffer
    target, arguments = pickle.load(requests)
    build = pkgutil.resolve_name(target)  # slow imports happen while the parent has nothing to ask yet
    worker = None
    while True:  # until the parent ends this process
        method, values = pickle.load(requests)
        try:
            worker = worker or build(*arguments)
            _reply("done", getattr(worker, method)(*values))
        except InputError as error:
            traceback.print_exc()
            _reply("error", error)
        except Exception as error:
            traceback.print_exc()
            _reply("error", ChildFailed(first_line(error)))


if __name__ == "__main__":
    from deploytool.conversion import child  # the copy of this module that workers import

    child.serve()
