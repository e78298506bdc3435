"""What a run of benchmark_model printed, in any of its versions, bare or inside logcat or a CI log."""

import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from deploytool.results.format import Delegation, Latency
from deploytool.runners.benchmark_model.tables import NUMBER, Table
from deploytool.runners.runner import DELEGATE_NAMES, Timing

_COLOURS = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
_PREFIX = re.compile(
    r"""(?:\[?(?:\d{4}-)?\d\d-\d\d[ T]\d\d:\d\d:\d\d[\d.,:+Z-]{0,20}\]?\ )?  # a CI log's time, or logcat's
    (?:(?:\d{4}-)?\d\d-\d\d\ \d\d:\d\d:\d\d[\d.]{0,10}\ )?
    (?:\ {0,9}\d{1,9}\ {1,9}\d{1,9}\ [VDIWEF]\ [^:]{0,80}:                     # logcat: threadtime
      |(?:\ {0,9}\d{1,9}-\d{1,9}/\S{1,200}\ )?[VDIWEF]/[^:]{1,80}:             # time, brief, old Android Studio
      |\ {0,9}\d{1,9}-\d{1,9}\ {1,9}\S{1,80}\ {1,40}\S{1,200}\ {1,60}[VDIWEF]\ # Android Studio
      |\S{1,80}\[\d{1,9}:\d{1,12}\])?                                          # Xcode
    """,
    re.VERBOSE,
)
_LEVEL = re.compile(r"(?:(INFO|VERBOSE|WARN|WARNING|ERROR|FATAL): ?)?(?:\[[\w.]{1,80}:\d{1,6}\] )?")
# Most lines of a phone's logcat match none of these, and are skipped at the cost of one search.
_OF_INTEREST = re.compile(
    r"%|count=|: \[|STARTING|BENCH|[Dd]elegate|nference|nitializ|ootprint|[Ff]ail|ERROR|FATAL|Timings|type|===|flags"
    r"|model|fault|Abort|Illegal|Bus error|Killed|Trap|signal|LINK|executable|Exec format|unsupported|Subgraph|Profil"
)
_STATISTICS = re.compile(
    rf"count=([0-9]{{1,12}})(?:$| p5=| curr=({NUMBER})(\(all same\))?(?:$| )"
    rf"| first=\S+ curr=\S+ min=({NUMBER}) max=({NUMBER}) avg=({NUMBER}) std=)"
)
_SETTING = re.compile(
    r"(?:^| )(Graph|Num threads|#threads used for CPU inference|Log parameter values verbosely|Min num runs"
    r"|Enable op profiling|Use (?i:gpu|nnapi|xnnpack|coreml|hexagon)) ?: \["
)
_SUMMARY = re.compile(rf"(?:Inference \(avg\)|Inference|no stats): ({NUMBER})(?:,|$)")
_RESULT = re.compile(
    rf"(Model initialization|Inference \((?:avg|min|max)\)): +({NUMBER}) ms(?: \(([0-9]{{1,12}}) runs)?"
)
_STARTUP = re.compile(rf"Initialized session in ({NUMBER}) ?ms")
_FOOTPRINT = re.compile(rf"\(MB\): init=\S+ overall=({NUMBER})|Overall footprint: +({NUMBER}) MB")
_APPLIED = re.compile(
    r"[Aa]pplied (\w+) delegate(?:, and the model graph will be (completely|partially)\D{0,40}([0-9]{1,9})?|\.)"
)
_DECLINED = re.compile(r"Though (\w+) delegate is explicitly applied|(\w+) acceleration is unsupported")
_REPLACED = re.compile(r"Replacing ([0-9]{1,9})(?: out of ([0-9]{1,9}))? node\(s\) with delegate \((\w+)\)")
_FAILURE = re.compile(
    r"Benchmarking failed|Failed to (?:allocate tensors|apply \w+ delegate|(?:load|mmap) model)|CANNOT LINK EXECUTABLE"
    r"|: not executable|Exec format error"
    r"|(?:^|[0-9:] {1,9})(?:Segmentation fault|Aborted|Illegal instruction|Bus error|Killed|Trap)"
    r"(?: \(core dumped\))?(?:$|  )"
)
_DELEGATES = {"xnnpack": "cpu", "nnapi": "nnapi", "coreml": "coreml", "hexagon": "hexagon", "external": "external"}
_GPU = re.compile(r"gpu|metal|litert_(?:cl|opengl|webgpu)")
_LONGEST_MESSAGE = 600
_START, _SETTINGS, _INITIALISED, _COUNTING, _SUMMED_UP, _FAILED = range(6)


def delegate_named(text: str) -> str | None:
    """--delegate's word for "GPU", "TfLiteNnapiDelegate" and the like."""
    text = text.lower()
    return "gpu" if _GPU.search(text) else next((word for part, word in _DELEGATES.items() if part in text), None)


@dataclass
class Log:
    """One run."""

    settings: dict[str, str] = field(default_factory=dict)  # as the program echoes them, in lower case
    startup_ms: float | None = None
    memory_bytes: int | None = None  # how far the process's peak resident memory rose
    model_mb: float | None = None
    table: Table | None = None
    applied: dict[str, Delegation] = field(default_factory=dict)
    declined: set[str] = field(default_factory=set)
    ignored_flags: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    failure: str | None = None
    phase: int = -1
    batches: list[Timing] = field(default_factory=list)  # the "count=" lines; the first is the warm-up
    summary_ms: float | None = None
    results: dict[str, float] = field(default_factory=dict)  # LiteRT 2.x's block
    op_sums: Timing | None = None  # the line under the profile, which adds up the ops

    @property
    def recognised(self) -> bool:
        return self.phase >= 0 or bool(self.results or self.table or self.op_sums)

    @property
    def cause(self) -> str:
        """The program's own words."""
        return " ".join(dict.fromkeys([*self.errors[:4], *filter(None, [self.failure])]))[:1000]

    @property
    def delegate(self) -> str | None:
        """None where the log does not say. LiteRT 2.x echoes neither its delegate nor its graph."""
        asked = [delegate_named(name) for name, value in self.settings.items() if name[:4] == "use " and value == "1"]
        in_table = [delegate_named(line.kind) for line in self.table.lines] if self.table else []
        used = [name for name in (*asked, *self.applied, *self.declined, *in_table) if name]
        return next((name for name in used if name != "cpu"), "cpu" if used or "graph" in self.settings else None)

    def delegation_of(self, spelling: str) -> Delegation:
        """Note that a delegate took nodes, and return its record."""
        word = delegate_named(spelling) or spelling
        return self.applied.setdefault(word, Delegation(DELEGATE_NAMES.get(word, spelling)))

    def timing(self) -> Timing | None:
        """The measured runs, never the warm-up."""
        if self.failure:
            return None
        batches = self.batches[1:]
        if (mean := self.summary_ms) is not None:
            # In a log that has lost its head, only the summary can vouch for a lone batch.
            agree = [b for b in batches or self.batches if math.isclose(b.latency_ms.mean or 0, mean, rel_tol=1e-3)]
            timing = agree[0] if agree else self.op_sums or Timing(None, Latency(mean=mean))
        elif batches:
            timing = batches[0]
        elif "Inference (avg)" in self.results:
            figures = (self.results.get(f"Inference ({key})") for key in ("min", "avg", "max"))
            timing = Timing(int(self.results["runs"]) if "runs" in self.results else None, Latency(*figures))
        elif self.op_sums:
            timing = self.op_sums
        else:
            return None
        if timing.runs == 0 or (self.batches and self.batches[-1].runs == 0):  # --dry_run
            return None
        timing.startup_ms, timing.peak_memory_bytes = self.startup_ms, self.memory_bytes
        timing.delegation = self.applied.get(self.delegate or "cpu")
        return timing


def _batch(found: re.Match[str]) -> Timing | None:
    runs, same = int(found[1]), found[2]
    if same and (runs == 1 or found[3]):
        return Timing(runs, Latency(*[float(same) / 1e3] * 3))
    if found[6]:
        return Timing(runs, Latency(float(found[4]) / 1e3, float(found[6]) / 1e3, float(found[5]) / 1e3))
    return Timing(0, Latency()) if runs == 0 else None


class _Reader:
    def __init__(self) -> None:
        self.logs = [Log()]
        self._section = "main"  # of the profile: "main", "inner" (inside a delegate) or "other"
        self._title = ""
        self._table: Table | None = None  # the one whose "Timings" line comes next
        self._in_rows = False

    def _enter(self, phase: int, repeated: bool = False) -> Log:
        """A step back in the program's order of output means that another run has begun."""
        if phase < self.logs[-1].phase or repeated:
            self.logs.append(Log())
            self._section, self._title, self._table, self._in_rows = "main", "", None, False
        self.logs[-1].phase = phase
        return self.logs[-1]

    def read(self, line: str, level: str | None) -> None:
        # Only a table's rows are long, and a search through a long line can take quadratic time.
        if not self._read_profile(line) and not self._read_figures(line[:_LONGEST_MESSAGE]):
            self._read_events(line[:_LONGEST_MESSAGE], level)

    def _read_profile(self, line: str) -> bool:
        log = self.logs[-1]
        if self._in_rows and self._table and "%" in line:
            self._table.feed(line)
        elif "====" in line and "BENCHMARK RESULTS" not in line:
            if self._in_rows and self._table:
                self._table.complete = True
            self._title, self._in_rows = line.partition("====")[2].strip("= "), False
        elif header := re.search(r"\[node type\]|node type,", line):
            if self._title in ("", "Run Order") and self._section != "other" and "first" in line:
                self._table, self._in_rows = (
                    Table(len(line[: header.start()].split()), "start" in line[header.end() :]),
                    True,
                )
                if self._section == "inner" and log.table:
                    log.table.inner = self._table
                elif not (log.table and log.table.rows()):  # or the earlier one was of the initialisation
                    log.table = self._table
        elif "Profiling Info for" in line:
            self._section, self._table = "other" if "Initialization" in line else "main", None
        elif "Subgraph (index" in line or "Delegate internal" in line:
            inner = self._section != "other" and "Delegate" in line
            self._section, self._table = "inner" if inner else "other", None
        elif "Timings (microseconds): " in line:
            sums = (found := _STATISTICS.search(line[:_LONGEST_MESSAGE])) and _batch(found)
            if self._table and found:
                self._table.total_us = (sums.latency_ms.mean or 0) * 1e3 if sums else float(found[2] or 0)
                if self._table is log.table and self._table.rows() and not self._table.includes_warmup:
                    log.op_sums = sums or None
            self._table, self._in_rows = None, False
        else:
            return "Memory (bytes)" in line
        return True

    def _read_figures(self, line: str) -> bool:
        log = self.logs[-1]
        if (found := _STATISTICS.search(line)) and (found.start() == 0 or "first=" in line or "curr=" in line):
            if batch := _batch(found):
                self._enter(_COUNTING).batches.append(batch)
        elif "nference timings in us" in line:
            log = self._enter(_SUMMED_UP, log.phase == _SUMMED_UP)
            if found := _SUMMARY.search(line):
                log.summary_ms = float(found[1]) / 1e3
            if log.startup_ms is None and (found := re.search(rf"Init: ({NUMBER}),", line)):
                log.startup_ms = float(found[1]) / 1e3
        elif found := _STARTUP.search(line):
            self._enter(_INITIALISED, log.phase == _INITIALISED).startup_ms = float(found[1])
        elif "BENCHMARK RESULTS" in line:
            self._enter(log.phase, bool(log.results)).results["begun"] = 1
        elif found := _RESULT.search(line):
            log.results[found[1]] = float(found[2])
            if found[3]:
                log.results["runs"] = int(found[3])
            if log.startup_ms is None:
                log.startup_ms = log.results.get("Model initialization")
        elif found := _FOOTPRINT.search(line):
            log.memory_bytes = round(float(found[1] or found[2]) * 2**20) or None
        elif found := re.search(rf"model file size \(MB\): ({NUMBER})", line):
            log.model_mb = float(found[1])
        else:
            return False
        return True

    def _read_events(self, line: str, level: str | None) -> None:
        log = self.logs[-1]
        if line.endswith("STARTING!"):
            self._enter(_START, log.phase == _START)
        elif found := _SETTING.search(line):
            name, value = found[1].lower(), line[found.end() :].removesuffix("]")
            self._enter(_SETTINGS, name == "graph" and name in log.settings).settings[name] = value
        elif "Unconsumed cmdline flags:" in line:
            log.ignored_flags += line.partition("flags:")[2].split()
        elif found := _DECLINED.search(line):
            log.declined.add(delegate_named(found[1] or found[2]) or "other")
        elif found := _REPLACED.search(line):
            share = log.delegation_of(found[3])
            if share.delegated_nodes is None:  # later lines are of other subgraphs
                share.delegated_nodes, share.nodes = int(found[1]), int(found[2]) if found[2] else None
        elif found := _APPLIED.search(line):
            kernels = int(found[3]) if found[3] else None
            log.delegation_of(found[1]).partitions = 1 if found[2] == "completely" else kernels
        elif _FAILURE.search(line) or ("Fatal signal" in line and 0 <= log.phase < _SUMMED_UP and not log.results):
            log.failure, log.phase = log.failure or line, _FAILED
        elif level in ("ERROR", "FATAL") and len(log.errors) < 10:
            log.errors.append(line)


def _lines(text: str) -> Iterator[tuple[str, str | None]]:
    for raw in io.StringIO(text.replace("\xa0", " "), newline=None):
        if _OF_INTEREST.search(raw):
            line = _COLOURS.sub("", raw[:100_000]).lstrip("\ufeff")
            line = line[_PREFIX.match(line).end() :].strip()  # type: ignore[union-attr]  # it can match nothing
            if not raw.endswith("\n") and "%" not in line:
                line = _without_cut_number(line)
            level = _LEVEL.match(line)
            assert level
            yield line[level.end() :].strip(), level[1]


def _without_cut_number(line: str) -> str:
    """A log that ends inside a number may have lost digits. Past the decimal point, they do not matter."""
    stem = line.rstrip("0123456789.e+")
    number = line[len(stem) :]
    whole_part = r"[0-9]{2,}" if "timings in us" in line else r"[0-9]+"  # 2.95 may have been 2.95e+06
    return (
        line
        if not number[:1].isdigit() or re.fullmatch(rf"{whole_part}\.[0-9]+|[0-9.]+e\+[0-9]{{2}}", number)
        else stem
    )


def read_logs(text: str) -> list[Log]:
    """Each run in the text; none if it is not benchmark_model's output."""
    reader = _Reader()
    for line, level in _lines(text):
        reader.read(line, level)
    return [log for log in reader.logs if log.recognised]
