"""What a running trace has attached, as the kernel shows it."""
import contextlib
import json
import os
import re
import subprocess
from pathlib import Path

from harness.tracer import guards


def descriptors(pid):
    """What each descriptor of the process is, and its fdinfo."""
    found = []
    with contextlib.suppress(OSError):
        for number in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(OSError):
                found.append((os.readlink(f"/proc/{pid}/fd/{number}"),
                              Path(f"/proc/{pid}/fdinfo/{number}").read_text()))
    return found


def probe_count(tracer):
    return sum(bool(re.search(r"bpf.link|perf_event", name))
               for pid in guards(tracer) for name, _ in descriptors(pid))


def bpf_objects(pids):
    """The programs, links and maps that these processes hold, as (kind, id)."""
    return {(kind, int(number)) for pid in pids for _, info in descriptors(pid)
            for kind, number in re.findall(r"(?m)^(prog|link|map)_id:\s+(\d+)", info)}


def map_values(tracer, name):
    """The values in one of the trace's BPF maps."""
    def ask(verb, number):
        return json.loads(subprocess.check_output(
            ["/usr/sbin/bpftool", "--json", "map", verb, "id", str(number)]))
    [found] = [number for kind, number in bpf_objects(tracer.children())
               if kind == "map" and ask("show", number)["name"] == name]
    return [each["formatted"]["value"] for each in ask("dump", found)]
