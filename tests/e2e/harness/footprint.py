"""What a running trace takes of the machine."""
import collections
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


def parts(tracer, pages="Pss"):
    """Megabytes: each process's pages of this kind, and the BPF maps and programs."""
    def total(name, text):
        return sum(int(size) for size in re.findall(rf"^{name}:\s+(\d+)", text, re.M))
    names = {pid: Path(f"/proc/{pid}/comm").read_text().strip() for pid in family(tracer)}
    [attacher] = [pid for pid in tracer.children() if names[pid] == "hooklag-attach"]
    sizes = collections.Counter()
    for path in Path(f"/proc/{attacher}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            sizes["BPF"] += total("memlock", path.read_text()) / 1e6
    for pid, name in names.items():
        mappings = re.split(r"^(?=[0-9a-f]+-)", Path(f"/proc/{pid}/smaps").read_text(), flags=re.M)
        # A map that a process has mapped is counted above.
        own = "".join(each for each in mappings if "anon_inode:bpf-map" not in each)
        sizes[name] += total(pages, own) * 1024 / 1e6
    return sizes


def megabytes(tracer, pages="Pss"):
    return sum(parts(tracer, pages).values())


def descriptor_count(tracer):
    count = 0
    for pid in family(tracer):
        with contextlib.suppress(FileNotFoundError):
            count += len(os.listdir(f"/proc/{pid}/fd"))
    return count
