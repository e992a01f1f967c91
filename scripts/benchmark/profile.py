"""Where a traced request's CPU goes, by perf's samples."""
import collections
import re
import signal
import time
from typing import Any

from .rounds import TRACED, UNTRACED, WORKLOADS, in_mode
from .site import Site

HZ = 4000
# A sample belongs to the first of these that its process's name or its stack matches. The
# name is on the first line, and the innermost function on the second.
PARTS = {
    "hooklag in the kernel": r"\A\s*hooklag.*\n.*kernel",
    "SQLite": r"\A\s*hooklag.*\n.*libsqlite",
    "other libraries": r"\A\s*hooklag.*\n.*(\.so|llhttp_)",
    "the collector's own code": r"\A\s*hooklag",
    "the BPF programs' own code": r"\A.*\n.*bpf_prog_\w{16}_\w",
    "their helpers": r"bpf_prog_\w{16}_\w",
    "uprobe traps": r"uprobe|exc_int3",
    "calls from tracepoints": r"bpf_trace_run|__traceiter|trace_syscall|syscall_trace",
    "the rest": r"",
}


def sample(site: Site, name: str, seconds: int) -> dict[str, float]:
    perf: list[object] = ["perf", "record", "-q", "-g", "-F", HZ, "-e", "cpu-clock", "-o"]
    served, sent = site.rig.dir / "served.data", site.rig.dir / "sent.data"
    recorder = site.rig.spawn(*perf, served, "-p", ",".join(map(str, site.pids())),
                              env={"LD_LIBRARY_PATH": ""})
    time.sleep(1)
    site.prefix = [*perf, sent]
    rate = WORKLOADS[name].measure(site, seconds)["requests/s"]
    site.prefix = []
    recorder.stop(signal.SIGINT)
    stacks = "\n\n".join(site.rig.run("perf", "script", "-i", data, "-F", "comm,ip,sym,dso",
                                      timeout=120).stdout for data in (served, sent))
    counts = collections.Counter(
        next(part for part, pattern in PARTS.items() if re.search(pattern, stack.strip()))
        for stack in stacks.split("\n\n") if stack.strip())
    return {part: counts[part] / HZ * 1e6 / (rate * seconds) for part in PARTS}


def profile(rig: Any, _: int, seconds: int) -> None:
    print("\nCPU us for each request:", "; ".join(PARTS), flush=True)
    site = Site(rig, 18090)
    every = list(dict.fromkeys(name for names in TRACED.values() for name in names))
    for mode, names in ({UNTRACED: every} | TRACED).items():
        with in_mode(site, mode, []):
            for name in names:
                print(f"  {name:10}{mode:9}",
                      *(f"{us:8.1f}" for us in sample(site, name, 2 * seconds).values()))
