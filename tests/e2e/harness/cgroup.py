"""CPU settings and the freezer for a server, under either version of cgroups."""
import contextlib
import errno
import os
import subprocess
from pathlib import Path

from .process import IN_GUEST, children_of, wait_for

# A file and its value, for each version.
FIRST_CLAIM = ("cpu.shares", 100_000), ("cpu.weight", 10_000)
FOUR_CORES = ("cpu.cfs_quota_us", 400_000), ("cpu.max", 400_000)
A_TENTH_OF_A_CORE = ("cpu.cfs_quota_us", 10_000), ("cpu.max", 10_000)

# A guest boots with no cgroups. It is given version 2, and the freezer of version 1 beside it.
ROOT = Path("/run/cgroup" if IN_GUEST else "/sys/fs/cgroup")
V1_FREEZER = Path("/run/freezer") if IN_GUEST else ROOT / "freezer"
HAS_ONLY_V2 = IN_GUEST or (ROOT / "cgroup.controllers").exists()
CPU = ROOT if HAS_ONLY_V2 else ROOT / "cpu"
# For each version that this machine has: where it is, the file that freezes and its two values, and
# the file and the line that show the freeze to be complete.
FREEZERS = {version: freezer for version, freezer in {
    "v1": (V1_FREEZER, "freezer.state", "FROZEN", "THAWED", "freezer.state", "FROZEN"),
    "v2": (ROOT if HAS_ONLY_V2 else ROOT / "unified", "cgroup.freeze", "1", "0", "cgroup.events",
           "frozen 1"),
}.items() if IN_GUEST or freezer[0].exists()}


def mount_in_guest():
    for kind, options, folder in ("cgroup", "freezer", V1_FREEZER), ("cgroup2", "rw", ROOT):
        folder.mkdir()
        subprocess.run(["mount", "-t", kind, "-o", options, "none", folder], check=True)
    (ROOT / "cgroup.subtree_control").write_text("+cpu")


def remove(group):
    """A dying thread keeps its cgroup busy after its process has left cgroup.procs."""
    try:
        group.rmdir()
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
    return not group.exists()


def family_of(pid):
    return [pid, *(each for child in children_of(pid) for each in family_of(child))]


@contextlib.contextmanager
def new_group(parent, process, nested=False):
    """Gives a new cgroup, with the process and its descendants in it, and ends them afterwards.

    With `nested` they are in a cgroup below it.
    """
    if IN_GUEST and not ROOT.exists():
        mount_in_guest()
    group = parent / f"hooklag-test-{process.pid}"
    home = group / "inner" if nested else group
    home.mkdir(parents=True)
    try:
        for pid in family_of(process.pid):
            (home / "cgroup.procs").write_text(str(pid))
        yield group
    finally:
        process.close()
        for folder in dict.fromkeys([home, group]):
            wait_for(lambda: remove(folder), "the cgroup to empty")


def configure(group, v1, v2):
    name, value = v2 if HAS_ONLY_V2 else v1
    (group / name).write_text(str(value))


@contextlib.contextmanager
def held():
    """Keeps an empty cgroup under a quota, and another frozen under version 1.

    The machine's first quota and its first such freeze patch the running scheduler, as the first
    program on a tracepoint does. While these are held, no test's is the first.
    """
    def empty_group(parent):
        group = parent / f"hooklag-test-held-{os.getpid()}"
        group.mkdir()
        stack.callback(group.rmdir)
        return group

    with contextlib.ExitStack() as stack:
        if not IN_GUEST:
            configure(empty_group(CPU), *FOUR_CORES)
            if "v1" in FREEZERS:
                (empty_group(V1_FREEZER) / "freezer.state").write_text("FROZEN")
        yield


@contextlib.contextmanager
def in_cgroup(process, v1, v2, nested=False):
    """Runs a process and its descendants under one setting, and ends them afterwards."""
    with new_group(CPU, process, nested) as group:
        configure(group, v1, v2)
        yield group


def cpu_stat(group):
    """Such as {"nr_periods": 55, "nr_throttled": 51}."""
    return {name: int(value) for name, value in map(str.split,
                                                    (group / "cpu.stat").read_text().splitlines())}


@contextlib.contextmanager
def freezable(process, version):
    """Gives a context manager that holds the process and its descendants frozen."""
    parent, switch, on, off, state, done = FREEZERS[version]

    @contextlib.contextmanager
    def frozen():
        (group / switch).write_text(on)
        try:
            wait_for(lambda: done in (group / state).read_text(), "the cgroup to freeze")
            yield
        finally:
            (group / switch).write_text(off)

    with new_group(parent, process) as group:
        yield frozen
