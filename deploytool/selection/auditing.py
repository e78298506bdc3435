"""`selection audit`: rank samples by how much a network disagrees with their masks, and exclude reviewed ones."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from deploytool.errors import InputError
from deploytool.outputs import PathLike, output_dir, read_text, write_atomic
from deploytool.progress import say
from deploytool.selection import pages
from deploytool.selection.builtin import DEFAULT_MODEL
from deploytool.selection.dataset import EXCLUDED, load_samples, read_ids
from deploytool.selection.judging import judge
from deploytool.selection.predictors import load_predictor

FORMAT = 1


class Audit(msgspec.Struct):
    format: int
    ranking: list[tuple[str, float]]  # each sample and its disagreement from 0 to 1, worst first
    excluded: list[str]


def audit(
    data: PathLike,
    *,
    model: PathLike = DEFAULT_MODEL,
    top: int = 100,
    exclude: PathLike | None = None,
    programs: Sequence[str] = (),
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Audit:
    """Write audit.json and audit.html. The samples that `exclude` lists join DATA/excluded.txt first."""
    predictor = load_predictor(str(model))
    known = {sample.id for sample in load_samples(data, with_excluded=True)}
    wanted = [] if exclude is None else read_ids(Path(exclude).expanduser())
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(f"{exclude} names {unknown[0]!r}, which is not in {data}. Copy names from audit.html.")
    folder = output_dir(out, "audit", protect=("audit.json",), overwrite=overwrite)
    listing = Path(data).expanduser() / EXCLUDED
    excluded = read_ids(listing) if listing.exists() else []
    if added := [name for name in dict.fromkeys(wanted) if name not in excluded]:
        earlier = read_text(listing).splitlines() if listing.exists() else []
        write_atomic(listing, "\n".join([*earlier, *added, ""]))
    ranked = sorted(judge(load_samples(data, programs=programs), [predictor])[0], key=lambda j: -j.disagreement)
    result = Audit(FORMAT, [(j.sample.id, j.disagreement) for j in ranked], excluded + added)
    write_atomic(folder / "audit.json", msgspec.json.encode(result))
    pictures = [(f"{j.sample.id}  # {j.disagreement:.0%}", pages.overlay(j.sample, predictor)) for j in ranked[:top]]
    note = "List the samples whose mask is wrong, one per line, and pass that file as --exclude. Keep hard, right ones."
    pages.write_page(folder / "audit.html", "Samples to review", [pages.Section(str(model), note, pictures=pictures)])
    say(f"{len(result.excluded)} excluded. Review: {folder / 'audit.html'}")
    return result
