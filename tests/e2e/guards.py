"""What a running trace has attached, as the kernel shows it."""
import contextlib
import functools
import json
import os
import re
import subprocess
from pathlib import Path

from harness import ROOT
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


def bpftool(*words):
    return json.loads(subprocess.check_output(["/usr/sbin/bpftool", "--json", *map(str, words)]))


def map_values(tracer, name):
    """The values in one of the trace's BPF maps, as bytes."""
    [found] = [number for kind, number in bpf_objects(tracer.children())
               if kind == "map" and bpftool("map", "show", "id", number)["name"] == name]
    return [bytes(int(byte, 16) for byte in each["value"])
            for each in bpftool("map", "dump", "id", found)]


@functools.cache
def place_of(struct, member):
    """The maps carry no types, so a member's bytes are looked up in the object's."""
    types = bpftool("btf", "dump", "file", next(ROOT.glob("build/bpf/hooklag-*.o")))["types"]
    [found] = [each for kind in types if (kind["kind"], kind["name"]) == ("STRUCT", struct)
               for each in kind["members"] if each["name"] == member]
    kind = found
    while "size" not in kind:
        kind = types[kind["type_id"] - 1]
    return slice(found["bits_offset"] // 8, found["bits_offset"] // 8 + kind["size"])


def map_numbers(tracer, name, struct, member):
    return [int.from_bytes(value[place_of(struct, member)], "little")
            for value in map_values(tracer, name)]
