"""`selection capture`: fill a data set from real programs, or from pairs of screenshots."""

import itertools
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event

import numpy as np

from deploytool.errors import DeviceError, InputError
from deploytool.outputs import PathLike, claimed, output_dir
from deploytool.progress import bar, say
from deploytool.selection.capture_needs import missing_packages
from deploytool.selection.capturing.headless import Pages
from deploytool.selection.capturing.masks import Rejected, pack, selection_mask
from deploytool.selection.capturing.profile import DEFAULT_PROGRAMS, Profile, Shape, load_profile
from deploytool.selection.capturing.sandbox import without_network
from deploytool.selection.capturing.scene import Scene
from deploytool.selection.dataset import INDEX, read_document, write_document
from deploytool.selection.images import read_screenshot

PER_DOCUMENT = 10
PER_BROWSER = 100
MAX_FAILURES = 4  # documents in a row that give no sample


def capture(
    out: PathLike | None = None,
    *,
    programs: Sequence[str] = (),
    samples: int = 500,
    seed: int = 0,
    displays: int | None = None,
    pairs: PathLike | None = None,
    shape: Shape = "text",
) -> dict[str, int]:
    """Capture until `out` holds `samples` of each program, or add the `pairs` folder. Returns the counts."""
    if pairs is not None:
        return _add_pairs(Path(pairs).expanduser().resolve(), out, shape)
    if sys.platform != "linux":
        raise InputError("Driving programs needs Linux. Here, take screenshots yourself and pass them with --pairs.")
    profiles = [load_profile(name) for name in dict.fromkeys(programs or DEFAULT_PROGRAMS)]
    if missing := missing_packages(profiles):
        raise InputError(f"Capture needs more packages. Run: sudo apt-get install {' '.join(missing)}")
    if not without_network():
        say("This system forbids network namespaces, so only their own settings keep the programs offline.")
    root = output_dir(out, "capture")
    say(f"Data set: {root}")
    with ExitStack() as claims:
        for profile in profiles:
            claims.enter_context(claimed(root / profile.name))
        return _drive(profiles, root, samples, seed, displays or min(3 * (os.cpu_count() or 1), 16))


def _drive(profiles: list[Profile], root: Path, samples: int, seed: int, displays: int) -> dict[str, int]:
    counts = Counter({p.name: _stored(root / p.name) for p in profiles})
    promised, failures = counts.copy(), Counter[str]()
    folders = {p.name: _new_folders(root / p.name, seed) for p in profiles}
    running: dict[Future[int], tuple[str, int]] = {}
    stop = Event()
    total = sum(max(samples - count, 0) for count in counts.values())
    with bar("Capturing", total) as advance, ThreadPoolExecutor(displays) as pool:
        try:
            while True:
                profile = min(profiles, key=lambda p: promised[p.name])
                wanted = min(samples - promised[profile.name], PER_BROWSER if profile.page else PER_DOCUMENT)
                if wanted > 0 and len(running) < displays:
                    promised[profile.name] += wanted
                    job = pool.submit(_record, profile, next(folders[profile.name]), wanted, stop)
                    running[job] = profile.name, wanted
                    continue
                if not running:
                    return dict(counts)
                job = wait(running, return_when=FIRST_COMPLETED).done.pop()
                name, wanted = running.pop(job)
                got = 0 if isinstance(job.exception(), DeviceError) else job.result()
                counts[name] += got
                promised[name] += got - wanted
                advance(got)
                failures[name] = 0 if got else failures[name] + 1
                if failures[name] >= MAX_FAILURES:
                    raise job.exception() or DeviceError(f"No drag in {name} selects text. Check its margins.")
        finally:
            stop.set()


def _stored(folder: Path) -> int:
    return sum(len(read_document(index.parent)) for index in folder.glob(f"[!.]*/{INDEX}"))


def _new_folders(parent: Path, seed: int) -> Iterator[Path]:
    return (folder for n in itertools.count() if not (folder := parent / f"{seed}-{n:04}").exists())


def _record(profile: Profile, folder: Path, count: int, stop: Event) -> int:
    with tempfile.TemporaryDirectory(prefix="selection-", ignore_cleanup_errors=True) as home:
        scene = (Pages if profile.page else Scene)(profile, f"{profile.name}/{folder.name}", Path(home))
        with closing(scene.samples(count, stop)) as samples:
            named = ((f"{n:02}", *sample) for n, sample in enumerate(samples))
            return write_document(folder, "stock" if scene.stock else "unique", profile.shape, named)


def _add_pairs(source: Path, out: PathLike | None, shape: Shape) -> dict[str, int]:
    """The folder names the program. Each subfolder is one document, and so are the files at the top."""
    befores = sorted(source.rglob("*.[bB]efore.*"))
    if not befores:
        raise InputError(f"{source} holds no pairs. Name them NAME.before.png and NAME.after.png.")
    program = output_dir(out, "capture") / source.name
    with claimed(program):
        for parent in dict.fromkeys(path.parent for path in befores):
            folder = program / "-".join(("pairs", *parent.relative_to(source).parts))
            if folder.exists():
                say(f"{folder} exists already and is kept. Put new pairs in a new subfolder.")
            else:
                write_document(folder, "unknown", shape, _read_pairs([p for p in befores if p.parent == parent], shape))
    return {source.name: _stored(program)}


def _read_pairs(befores: list[Path], shape: Shape) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for path in befores:
        name = Path(path.stem).stem
        before, after = read_screenshot(path), read_screenshot(path.with_stem(f"{name}.after"))
        if before.shape != after.shape:
            raise InputError(f"{path} and its .after differ in size. Shoot both on the same screen.")
        plain, selected = pack(before), pack(after)
        try:
            same = np.array_equal(plain, selected)
            yield name, after, np.zeros(plain.shape, bool) if same else selection_mask(plain, selected, plain, shape)
        except Rejected as reason:
            say(f"Skipped {path}: {reason}.")
