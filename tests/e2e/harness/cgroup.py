"""CPU settings for a server, under either version of cgroups."""
import contextlib
from pathlib import Path

from .process import wait_for

# A file and its value, for each version.
FIRST_CLAIM = ("cpu.shares", 100_000), ("cpu.weight", 10_000)
A_TENTH_OF_A_CORE = ("cpu.cfs_quota_us", 10_000), ("cpu.max", 10_000)


@contextlib.contextmanager
def in_cgroup(process, v1, v2):
    """Runs a process and its children under one setting, and ends them afterwards."""
    root = Path("/sys/fs/cgroup")
    root, (name, value) = (root, v2) if (root / "cgroup.controllers").exists() else (
        root / "cpu", v1)
    group = root / f"hooklag-test-{process.pid}"
    group.mkdir()
    try:
        (group / name).write_text(str(value))
        for pid in process.pid, *process.children():
            (group / "cgroup.procs").write_text(str(pid))
        yield
    finally:
        process.close()
        wait_for(lambda: not (group / "cgroup.procs").read_text(), "the cgroup to empty")
        group.rmdir()
