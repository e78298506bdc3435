"""Draw stored results again, merging several into one."""

from pathlib import Path

from msgspec.structs import replace

from deploytool.errors import InputError
from deploytool.outputs import PathLike, output_dir
from deploytool.progress import say
from deploytool.reports.files import write_reports
from deploytool.results import store
from deploytool.results.format import Result
from deploytool.results.merge import Sources, gather, merge


def report(results: Sources, *, out: PathLike | None = None, overwrite: bool = False) -> Result:
    """Merge results (objects, files or folders), and write result.json and every report into `out`.

    A different result.json in `out` is replaced only with `overwrite`.
    """
    result = merge(gather(results))
    stored = out is not None and _holds(Path(out).expanduser() / store.FILE_NAME, result)
    folder = output_dir(out, "report", protect=() if stored else (store.FILE_NAME,), overwrite=overwrite)
    if not stored:
        store.save(result, folder)
    write_reports(result, folder)
    say(f"Report: {folder / 'report.html'}")
    return result


def _holds(file: Path, result: Result) -> bool:
    try:
        stored = store.load(file)
    except InputError:
        return False
    # A file that lacks these two gets new ones each time it is opened.
    return replace(stored, id=result.id, created=result.created) == result
