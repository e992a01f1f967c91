"""Holds hooklag's tracepoints open, so that attaching and detaching patch no kernel code.

A tracepoint is patched as its first and its second program come and go, and on some hosts each
patch is a chance of a crash. With two programs that do nothing on each, hooklag's is the third.

As a script, `tracepoints.py COMMAND...` becomes the command, which inherits them.
"""
import contextlib
import ctypes
import os
import platform
import re
import signal
import struct
import sys
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[3] / "bpf"
SYS_BPF = {"x86_64": 321, "aarch64": 280}[platform.machine()]
PROG_LOAD, RAW_TRACEPOINT_OPEN = 5, 17
TYPE_RAW_TRACEPOINT = 17
RETURN_0 = struct.pack("BxxxiBxxxi", 0xb7, 0, 0x95, 0)
libc = ctypes.CDLL(None, use_errno=True)


def bpf(command, layout, *fields):
    """Makes the system call. A field that is bytes or a buffer is passed by its address."""
    buffers = [ctypes.create_string_buffer(each) if isinstance(each, bytes) else each
               for each in fields]
    request = struct.pack(layout, *(each if isinstance(each, int) else ctypes.addressof(each)
                                    for each in buffers))
    result = libc.syscall(SYS_BPF, command, ctypes.create_string_buffer(request), len(request))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"bpf command {command} failed; run as root")
    return result


def names():
    return sorted({name for source in SOURCES.glob("*.c")
                   for name in re.findall(r'SEC\("tp_btf/(\w+)"\)', source.read_text())})


@contextlib.contextmanager
def held(programs=2):
    with contextlib.ExitStack() as stack:
        for _ in range(programs):
            program = bpf(PROG_LOAD, "IIQQ", TYPE_RAW_TRACEPOINT, 2, RETURN_0, b"GPL")
            stack.callback(os.close, program)
            for name in names():
                stack.callback(os.close, bpf(RAW_TRACEPOINT_OPEN, "QI", name.encode(), program))
        yield


if __name__ == "__main__":
    with held():
        for descriptor in os.listdir("/proc/self/fd"):
            with contextlib.suppress(OSError):
                os.set_inheritable(int(descriptor), True)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # which Python ignores
            signal.signal(number, signal.SIG_DFL)
        os.execvp(sys.argv[1], sys.argv[1:])
