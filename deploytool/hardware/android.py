"""An Android phone: shell, push and pull with deadlines, its lock, and finding it again after a loss."""

import random
import re
import threading
import time
import uuid
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from deploytool.errors import DeviceError, TransientError
from deploytool.hardware import android_conditions, locks
from deploytool.hardware.adb.transport import Refused, Transport, silence_s
from deploytool.hardware.android_identity import abis, identify, parse_properties
from deploytool.results.format import Conditions

HOME = "/data/local/tmp/deploytool"
WORK = f"{HOME}/work"  # emptied whenever the lock changes hands
RUNNING = f"{HOME}/running"  # a caller writes a process id here, and the next holder of the lock ends that process
_LONGEST_COMMAND = 3500  # adbd before Android 7 takes 4,096 bytes in all
_LARGEST_OUTPUT = 64 * 2**20
_HEARTBEAT = "\x1e"

# A claimant announces itself and only then looks for others, so two can both withdraw but never both win.
# It holds the phone for as long as this shell lives, and adbd ends the shell when the connection drops.
_CLAIM = f"""umask 0; mkdir -p {HOME} && cd {HOME} && true >held.$$ || exit
for f in held.*; do p=${{f#*.}}; [ $p = $$ ] && continue
if grep -q deploytool-claim /proc/$p/cmdline 2>/dev/null; then rm held.$$; echo =busy=; exit; fi; rm -f $f; done
{{ read p <running && grep -q {HOME} /proc/$p/cmdline && kill -9 $p; }} 2>/dev/null
rm -rf running work; mkdir work; echo =held:$$=; read _; rm -f held.$$"""


@dataclass(frozen=True)
class Completed:
    exit_code: int
    output: str  # stdout and stderr together, as the shells before Android 7 cannot keep them apart


class AndroidDevice:
    """Methods raise TransientError when the phone is lost, and DeviceError when it refuses."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._label = transport.address
        self._one_call = threading.RLock()
        self._lock_depth = 0
        self._local_lock = ExitStack()
        self._claim: tuple[Generator[bytes], str] | None = None
        self._closed = False
        self._given_up: tuple[float, DeviceError] | None = None
        self._conditions = android_conditions.ConditionsReader()
        self.epoch = 0  # rises whenever the phone is let go or lost, after which its files may change
        self.properties, self.boot_id = self._introduce()
        self.abis = abis(self.properties)
        self.info = identify(self.properties, transport.address)
        self._label = self.info.name

    def __str__(self) -> str:
        return f"{self._label} ({self._transport.address.strip()})"

    def _introduce(self) -> tuple[dict[str, str], str]:
        output = self._run("getprop; echo [boot]: [$(cat /proc/sys/kernel/random/boot_id)]").output
        properties = parse_properties(output)
        return properties, properties.pop("boot", "")

    def _check_open(self) -> None:
        if self._closed:
            raise ConnectionError("the run was interrupted")

    @contextmanager
    def _call(self, doing: str) -> Iterator[None]:
        with self._one_call:
            try:
                self._check_open()
                if self._given_up:
                    raise ConnectionError("it has not come back")
                if self._lock_depth and not self._claim:
                    self._take_claim()
                yield
            except BaseException as error:
                self._hang_up()  # ends whatever still runs on the phone
                if isinstance(error, Refused):
                    remedy = " Free some storage on it." if "No space" in str(error) else ""
                    raise Refused(f"{self} refused {doing}: {error}.{remedy}") from error
                if isinstance(error, OSError):
                    reason = "no answer" if isinstance(error, TimeoutError) else error.strerror or error
                    raise TransientError(f"Lost {self} during {doing}: {reason}. Check its cable and power.") from error
                raise

    def shell(self, command: str, timeout_s: float = 60) -> Completed:
        """Run a script of any length with no input. A frozen phone is noticed long before `timeout_s`."""
        if len(command.encode()) > _LONGEST_COMMAND:
            script = f"{WORK}/{uuid.uuid4().hex}.sh"
            with TemporaryDirectory() as folder:
                Path(folder, "script").write_bytes(f"rm {script}\n{command}\n".encode())
                self.push(Path(folder, "script"), script)
            command = f". {script}"
        return self._run(command, timeout_s)

    def _run(self, command: str, timeout_s: float | None = None) -> Completed:
        """With no `timeout_s`, the command is a quick one: it gets no heartbeat, and must not fall silent for long."""
        mark, limit_s = uuid.uuid4().hex[:12], timeout_s or 3 * silence_s()
        with self._call("a command"):
            # The old shell service works on every Android, but gives no exit code: a missing mark means a lost phone.
            script = f"({command}\n) </dev/null 2>&1; echo {mark}$?."
            if timeout_s is not None:
                beat = f"while sleep {max(1, int(silence_s() / 4))} >/dev/null && echo -n '{_HEARTBEAT}'; do :; done"
                script = f"{beat} 2>/dev/null & b=$!; {script}; kill -9 $b"
            if self._claim:
                script = f"[ -d /proc/{self._claim[1]} ] || exit; {script}"
            deadline, received = time.monotonic() + limit_s, bytearray()
            with closing(self._transport.stream(script)) as stream:
                for data in stream:
                    received += data
                    self._check_open()
                    if len(received) > _LARGEST_OUTPUT:
                        raise DeviceError(f"A command on {self} printed over {_LARGEST_OUTPUT // 2**20} MB.")
                    if time.monotonic() > deadline:
                        raise DeviceError(f"A command on {self} did not end in {limit_s:.0f} s, and was stopped.")
            text = re.sub(r"\r+\n", "\n", received.decode(errors="replace").replace(_HEARTBEAT, ""))
            output, _, rest = text.partition(mark)
            if not (code := re.match(r"(\d+)\.", rest)):
                raise ConnectionError("the connection closed")
            return Completed(int(code[1]), output)

    def push(self, local: Path, remote: str, mode: int = 0o644) -> None:
        with local.open("rb"), self._call(f"the push of {local.name}"):  # a local fault must not pass for a lost phone
            self._transport.push(local, remote, mode)

    def pull(self, remote: str) -> bytes:
        with TemporaryDirectory() as folder:
            with self._call(f"the pull of {remote}"):
                self._transport.pull(remote, Path(folder, "pulled"))
            return Path(folder, "pulled").read_bytes()

    def conditions(self) -> Conditions:
        return self._conditions.read(self._run(android_conditions.COMMAND).output)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Re-entrant. The first call inside also claims the phone itself, against other hosts and containers."""
        with self._one_call:
            if not self._lock_depth:
                self._local_lock.enter_context(locks.device_lock(self.info.id))
            self._lock_depth += 1
        try:
            yield
        finally:
            with self._one_call:
                self._lock_depth -= 1
                if not self._lock_depth:
                    with self._local_lock:
                        self._release_claim()

    def _take_claim(self) -> None:
        deadline, announced = time.monotonic() + locks.WAIT_S, False
        while time.monotonic() < deadline:
            self._check_open()
            stream, answer = self._transport.stream(_CLAIM), b""
            for data in stream:
                answer += data
                if held := re.search(rb"=held:(\d+)=", answer):
                    self._claim = stream, held[1].decode()
                    return
            if b"=busy=" not in answer:
                if words := answer.decode(errors="replace").strip():
                    raise DeviceError(f"Cannot write to {HOME} on {self}: {words}. Free some space, or delete it.")
                raise ConnectionError("the connection closed")
            if not announced:
                locks.say_waiting(self.info.id)
            # Each attempt starts processes on a phone that is being measured, so attempts grow rare.
            waited = locks.WAIT_S - (deadline - time.monotonic())
            time.sleep(random.uniform(0.5, 1) * min(0.2 + waited / 4, 15))
            announced = True
        raise locks.still_busy(self.info.id)

    def _release_claim(self) -> None:
        if self._claim:
            stream, pid = self._claim
            with suppress(DeviceError):
                self._run(f"rm -rf {WORK} {RUNNING} {HOME}/held.{pid}; kill -9 {pid}")
            stream.close()
        self._claim = None
        self.epoch += 1

    def _hang_up(self) -> None:
        if self._claim:
            self._claim[0].close()
        self._claim = None
        self.epoch += 1
        self._transport.close()

    def recover(self) -> None:
        """Wait three silences for an answer, and nine for a reboot. For a while after a failed wait, fail at once."""
        started, patience = time.monotonic(), 3 * silence_s()
        if self._given_up and started < self._given_up[0] + patience:
            raise self._given_up[1]
        with self._one_call:
            self._given_up = None
            self._hang_up()
            while True:
                try:
                    self._transport.reconnect()
                    properties, _ = self._introduce()
                    if properties.get("ro.serialno") != self.properties.get("ro.serialno"):
                        raise ConnectionError("another phone answers in its place")
                    if properties.get("init.svc.bootanim") != "running":
                        return
                    patience = 9 * silence_s()
                    raise ConnectionError("it is still starting")
                except (OSError, TransientError) as error:
                    self._hang_up()
                    if (waited := time.monotonic() - started) >= patience or self._closed:
                        lost = DeviceError(
                            f"{self} was lost and did not come back: {error.__cause__ or error}. "
                            "Check its cable and power, then run again with --resume."
                        )
                        self._given_up = time.monotonic(), lost
                        raise lost from error
                time.sleep(min(0.1 + waited / 4, 2))

    def close(self) -> None:
        """Never waits: a call in progress on another thread ends at its next heartbeat."""
        self._closed = True
        if self._one_call.acquire(blocking=False):
            try:
                self._hang_up()
            finally:
                self._one_call.release()
