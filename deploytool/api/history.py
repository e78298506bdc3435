"""Keep results by commit, and chart their trends."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from deploytool.errors import InputError
from deploytool.outputs import PathLike, output_dir, write_atomic
from deploytool.progress import say
from deploytool.reports.trends import History, history_page, trends_of
from deploytool.results.format import Result
from deploytool.results.history import add, results_of, series
from deploytool.results.merge import Sources, gather, merge

STORE = "deploytool-history.db"


def history(
    results: Sources = (),
    *,
    store: PathLike = STORE,
    branch: str | None = None,
    threshold: float = 5,
    out: PathLike | None = None,
) -> History:
    """Add any results to the store, then write history.html. Steps smaller than `threshold` percent are not marked."""
    if not threshold >= 0:
        raise InputError(f"The threshold is {threshold}. Give a percentage of 0 or more.")
    path, given = Path(store).expanduser(), gather(results)
    first = next(given, None)
    added = 0 if first is None else add(path, chain([first], given))
    count, found = series(path)
    if branch is not None:
        branches = sorted({subject.branch for subject in found if subject.branch})
        if branch not in branches:
            raise InputError(f"{path} has no trend on branch {branch}. It has: {', '.join(branches) or 'no branch'}.")
        found = {subject: points for subject, points in found.items() if subject.branch == branch}
    drawn = History(path, output_dir(out, "history") / "history.html", count, added, trends_of(found, threshold))
    write_atomic(drawn.page, history_page(drawn))
    say(f"History: {drawn.page}")
    return drawn


def restore(commits: str | Sequence[str], *, store: PathLike = STORE) -> Result:
    """The stored results of some commits, whole, merged into one."""
    names = [commits] if isinstance(commits, str) else commits
    return merge(result for name in names for result in results_of(Path(store).expanduser(), name))
