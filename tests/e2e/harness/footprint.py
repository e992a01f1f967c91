"""What a running trace takes of the machine."""
import contextlib
import os
import re
from pathlib import Path

from .process import children_of


def family(process):
    pids = [process.pid] if process else []
    for pid in pids:
        pids += children_of(pid)
    return pids


def megabytes(tracer, pages="Pss"):
    """Every process's pages of this kind, and every BPF map and program."""
    def total(pattern, paths):
        return sum(int(size) for path in paths
                   for size in re.findall(pattern + r":\s+(\d+)", path.read_text(), re.M))
    rollups = [Path(f"/proc/{pid}/smaps_rollup") for pid in family(tracer)]
    descriptors = list(Path(f"/proc/{tracer.children()[0]}/fdinfo").iterdir())
    return (total(f"^{pages}", rollups) * 1024 + total("^memlock", descriptors)) / 1e6


def descriptor_count(tracer):
    count = 0
    for pid in family(tracer):
        with contextlib.suppress(FileNotFoundError):
            count += len(os.listdir(f"/proc/{pid}/fd"))
    return count
