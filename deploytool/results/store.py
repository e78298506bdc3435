"""Read and write result.json."""

from pathlib import Path

import msgspec

from deploytool.errors import InputError
from deploytool.outputs import PathLike, write_atomic
from deploytool.results.format import FORMAT, Result

FILE_NAME = "result.json"


class _Header(msgspec.Struct):
    format: int


def save(result: Result, folder: Path) -> None:
    write_atomic(folder / FILE_NAME, msgspec.json.format(msgspec.json.encode(result), indent=1) + b"\n")


def load(path: PathLike) -> Result:
    """Open a result file, or the folder that holds one."""
    file = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
    try:
        text = file.read_text(encoding="utf-8-sig")
        if (found := msgspec.json.decode(text, type=_Header).format) != FORMAT:
            raise InputError(f"{file} has result format {found}; this release reads {FORMAT}. Upgrade deploytool.")
        return msgspec.json.decode(text, type=Result)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{file} is not a deploytool result: {error}.") from error
