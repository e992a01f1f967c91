"""The workloads that are measured untraced and traced, in alternating rounds."""
import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .figures import Figures, Rounds, added, judge, ratios, tell, tell_rounds
from .site import Site

from harness import tracepoints  # type: ignore[import]

# The modes. A peer comes next to what it is compared with.
LOG, UNTRACED, EMPTY, JSON, SERVICE, BPFTRACE = MODES = (
    "access log", "untraced", "empty", "--json", "service", "bpftrace")
# The workloads that have a target, by the trace that it is for.
TRACED = {JSON: ["saturated", "steady"], SERVICE: ["steady", "pages", "files", "http2", "uploads"]}
STREAM = """
import os, socket, time
server = socket.create_server(("127.0.0.1", 0))
if not os.fork():
    client, buffer = server.accept()[0], bytearray(1 << 16)
    while client.recv_into(buffer):
        pass
    os._exit(0)
client, block, sent = socket.create_connection(server.getsockname()), bytes(1 << 14), 0
end = time.monotonic() + 1
while time.monotonic() < end:
    sent += client.send(block)
print(sent / 1e6)
"""


class Workload(NamedTuple):
    title: str
    measure: Callable[[Site, int], Figures]
    report: Callable[[Rounds], None]
    modes: tuple[str, ...]


def report_saturated(rounds: Rounds) -> None:
    for mode in (JSON, LOG, BPFTRACE):
        tell(f"CPU us added to a callback, {mode}", added(rounds, mode, "CPU us"))
    for mode in (LOG, BPFTRACE):
        tell(f"throughput ratio, {mode}", ratios(rounds, mode, "requests/s"))
    judge("throughput ratio", ratios(rounds, JSON, "requests/s"), least=0.70)


def report_ratio(mode: str, least: float) -> Callable[[Rounds], None]:
    return lambda rounds: judge("throughput ratio", ratios(rounds, mode, "requests/s"), least=least)


def report_steady(rounds: Rounds) -> None:
    def percent(mode: str) -> list[float]:
        return [us / 10 for us in added(rounds, mode, "CPU us")]
    latencies = [result["p99 ms"] for result in rounds[UNTRACED]]
    tell("% of a core added, access log", percent(LOG))
    judge("% of a core added, --json", percent(JSON), most=2.5)
    judge("% of a core added, service", percent(SERVICE), most=4)
    judge("p99 ms added, against the untraced rounds' range", added(rounds, JSON, "p99 ms"),
          most=max(latencies) - min(latencies))


def call_ns() -> float:
    """Short bursts, of which the quickest tenth were least disturbed by the machine."""
    def burst() -> float:
        said = subprocess.run(["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=5000"],
                              capture_output=True, text=True, env={"LC_ALL": "C"}).stderr
        return float(re.findall(r"copied, (\S+) s", said)[0]) * 1e9 / 10000
    return sorted(burst() for _ in range(100))[10]


def measure_bystanders(site: Site, _: int) -> Figures:
    stream = subprocess.check_output([sys.executable, "-c", STREAM])
    began = time.monotonic()
    for _ in range(1000):
        os.close(os.open(site.rig.files.libssl, os.O_RDONLY))
    open_us = (time.monotonic() - began) * 1000
    return {"ns/call": call_ns(), "stream MB/s": float(stream), "us/open": open_us}


def report_bystanders(rounds: Rounds) -> None:
    tell("us added to an open of a probed file", added(rounds, JSON, "us/open"))
    tell("loopback stream's ratio", ratios(rounds, JSON, "stream MB/s"))
    tell("ns that programs which do nothing add to a read or write",
         added(rounds, EMPTY, "ns/call"))
    judge("ns added to a read or write", added(rounds, JSON, "ns/call"), most=50)


WORKLOADS = {
    "saturated": Workload("Saturated callbacks, keep-alive", Site.saturate, report_saturated,
                          (LOG, UNTRACED, JSON, BPFTRACE)),
    "handshakes": Workload("Saturated callbacks, a new TLS connection each",
                           lambda site, seconds: site.saturate(seconds, "close"),
                           report_ratio(JSON, 0.95), (UNTRACED, JSON)),
    "steady": Workload("About 1,000 callbacks/s", Site.send_steadily, report_steady,
                       (LOG, UNTRACED, JSON, SERVICE)),
    "pages": Workload("Saturated 2 KB pages from the app",
                      lambda site, seconds: site.browse(seconds, "/page?size=2000"),
                      report_ratio(SERVICE, 0.75), (UNTRACED, SERVICE)),
    "files": Workload("Saturated 100 KB files",
                      lambda site, seconds: site.browse(seconds, "/files/small"),
                      report_ratio(SERVICE, 0.85), (UNTRACED, SERVICE)),
    "http2": Workload("Saturated 1 MB downloads by HTTP/2", Site.download_by_http2,
                      report_ratio(SERVICE, 0.85), (UNTRACED, SERVICE)),
    "uploads": Workload("Saturated 20 MB uploads", Site.upload, report_ratio(SERVICE, 0.85),
                        (UNTRACED, SERVICE)),
    "bystanders": Workload("Unrelated processes", measure_bystanders, report_bystanders,
                           (UNTRACED, EMPTY, JSON)),
}


@contextlib.contextmanager
def in_mode(site: Site, mode: str, traces: list[Figures]) -> Iterator[None]:
    if mode == EMPTY:
        with tracepoints.held(1):
            yield
    elif mode == BPFTRACE:
        site.trace_with_bpftrace()
        yield
        site.end_trace(signal.SIGKILL)  # it sometimes ignores a SIGINT
    elif mode in (JSON, SERVICE):
        began = time.monotonic()
        site.trace_json() if mode == JSON else site.trace_as_service()
        start = {"s to start": time.monotonic() - began}
        # A trace's first callbacks also pay for touching the pages of the ring and the tables.
        site.saturate(1) if mode == JSON else site.send_steadily(1, 4)
        yield
        traces.append(start | site.end_trace())
    else:
        yield


def compare(rig: Any, workloads: list[Workload], count: int, seconds: int) -> None:
    """Each attach is a small risk to the machine, so one serves for all of a mode's workloads."""
    plain, logging = Site(rig, 18000), Site(rig, 18010, has_log=True)
    table: dict[Workload, Rounds] = {workload: {} for workload in workloads}
    traces: list[Figures] = []
    print(f"Median (least to most) of {count} rounds of {seconds} s", flush=True)
    for number in range(count):
        for mode in MODES[::-1] if number % 2 else MODES:
            chosen = [workload for workload in workloads if mode in workload.modes]
            # bpftrace's tracepoints cannot be held open, so it attaches only once.
            if not chosen or (mode == BPFTRACE and number):
                continue
            site = logging if mode == LOG else plain
            with in_mode(site, mode, traces):
                for workload in chosen:
                    table[workload].setdefault(mode, []).append(workload.measure(site, seconds))
    for workload, rounds in table.items():
        print(f"\n{workload.title}")
        tell_rounds(rounds)
        workload.report(rounds)
    print("\nEvery trace")
    judge("seconds to `hooklag: tracing`", [trace["s to start"] for trace in traces], most=0.5)
    for name in ("not joined", "lost"):
        judge(f"{name}, in all", [sum(trace[name] for trace in traces)], most=0)
