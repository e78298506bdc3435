"""Read and write result.json."""

from pathlib import Path

import msgspec

from deploytool.errors import InputError
from deploytool.outputs import PathLike, read_text, write_atomic
from deploytool.results.format import FORMAT, Result

FILE_NAME = "result.json"


class _Header(msgspec.Struct):
    format: int


def save(result: Result, folder: Path) -> None:
    write_atomic(folder / FILE_NAME, msgspec.json.format(msgspec.json.encode(result), indent=1) + b"\n")


def load(path: PathLike) -> Result:
    """Open a result file, or the folder that holds one."""
    file = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
    text = read_text(file)
    try:
        if (found := msgspec.json.decode(text, type=_Header).format) != FORMAT:
            raise InputError(f"{file} has result format {found}; this release reads {FORMAT}. Upgrade deploytool.")
        return msgspec.json.decode(text, type=Result)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{file} is not a deploytool result: {error}.") from error
