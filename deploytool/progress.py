"""Progress on stderr: a live line on a terminal, plain lines in a log."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_lock = threading.Lock()
_ERASE_LINE = "\r\x1b[K"


def printable(text: str) -> str:
    """Spell out control characters, so that a name from a file or a phone cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def _write(text: str) -> None:
    with _lock:
        sys.stderr.write(_ERASE_LINE + text if sys.stderr.isatty() else text)
        sys.stderr.flush()


def say(message: str) -> None:
    _write(printable(message) + "\n")


@contextmanager
def bar(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances the bar. Nothing draws between its calls, so measurements are not disturbed."""
    done, tenths = 0.0, 0

    def advance(amount: float = 1) -> None:
        nonlocal done, tenths
        done += amount
        share = min(done / total, 1.0) if total else 1.0
        if sys.stderr.isatty():
            _write(f"{printable(label)} [{'#' * round(share * 20):.<20}] {share:.0%}")
        elif total >= 50 and int(share * 10) > tenths:
            tenths = int(share * 10)
            say(f"{label}: {share:.0%}")

    if sys.stderr.isatty():
        advance(0)
    else:
        say(label)
    try:
        yield advance
    finally:
        _write("")
