"""Isolation for adbd, which gives a shell to anyone who can reach it."""

import ctypes
import errno
import os
import socket
import subprocess
import tempfile
from contextlib import contextmanager

CLONE_NEWNET = 0x40000000


def _libc(function, *args):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*args):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


@contextmanager
def private_network():
    """Move this thread, and the threads and processes that it starts, to a network with nothing but loopback."""
    outside = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    try:
        _libc("setns", outside, CLONE_NEWNET)  # fails now if the way back would
        _libc("unshare", CLONE_NEWNET)
        try:
            # Loopback's usual MTU of 65,536 hides the short writes that a real network causes.
            subprocess.run(["ip", "link", "set", "lo", "mtu", "1500", "up"], check=True)
            yield
        finally:
            _libc("setns", outside, CLONE_NEWNET)
    finally:
        os.close(outside)


def network_id():
    return os.stat("/proc/thread-self/ns/net").st_ino  # noqa: PTH116


class _Comparison(ctypes.Structure):
    _fields_ = (("argument", ctypes.c_uint), ("op", ctypes.c_int), ("a", ctypes.c_uint64), ("b", ctypes.c_uint64))


@contextmanager
def without_vsock():
    """Yield a descriptor for `bwrap --seccomp`. adbd also listens on vsock, which network namespaces do not divide."""
    allow, fail_with, equals = 0x7FFF0000, 0x00050000, 4
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(allow))
    family = _Comparison(0, equals, socket.AF_VSOCK, 0)
    call = seccomp.seccomp_syscall_resolve_name(b"socket")
    with tempfile.TemporaryFile() as program:
        assert not seccomp.seccomp_rule_add_array(rules, fail_with | errno.EAFNOSUPPORT, call, 1, ctypes.byref(family))
        assert not seccomp.seccomp_export_bpf(rules, program.fileno())
        seccomp.seccomp_release(rules)
        os.lseek(program.fileno(), 0, os.SEEK_SET)
        yield program.fileno()
