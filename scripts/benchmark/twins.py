"""Two like sites take turns, so that one attach serves for many short rounds."""
import os
from collections.abc import Callable
from typing import Any

from . import TOOLS
from .figures import Figures, Rounds, added, judge, ratios, tell, tell_rounds
from .rounds import TRACED, WORKLOADS, in_mode
from .site import Site

from harness import Files, callers  # type: ignore[import]
from harness.footprint import megabytes  # type: ignore[import]

STREAMS, IDLE_HTTP2 = 7000, 5000
CALLS = 50  # of each callback


class CallingSite(Site):
    """Its app is Node, which pings Redis CALLS times for each callback."""

    def __init__(self, rig: Any, port: int, *backgrounds: str) -> None:
        self.backgrounds = backgrounds
        super().__init__(rig, port)

    def start_app(self) -> Any:
        return callers.node(self.rig, *self.backgrounds, port=self.port + 1)

    def target(self) -> str:
        return f"/pay?do={'-'.join(['ping'] * CALLS)}&path="


def hold_open(site: Site, **counts: int) -> list[Any]:
    """Opens connections of each kind in tests/tools/held.py. Returns the processes to close."""
    tool = ["/usr/bin/python3", TOOLS / "held.py"]
    # The senders keep the system's libssl, which has no probes.
    plain = {"LD_LIBRARY_PATH": ""}
    processes = [site.rig.spawn(*tool, "serve", site.streams_port, env=plain)]
    processes[0].wait_listening(site.streams_port)
    for kind, count in counts.items():
        sender = site.rig.spawn(*tool, kind, site.port, count, env=plain)
        sender.wait_until(lambda: "ready" in sender.stdout, f"{count} of {kind}", timeout_s=300)
        processes.append(sender)
    return processes


def alternate(sites: dict[str, Site], count: int, measure: Callable[[Site], Figures]) -> Rounds:
    rounds: Rounds = {name: [] for name in sites}
    for number in range(-1, count):
        for name in list(sites)[::-1] if number % 2 else sites:
            rounds[name] += [measure(sites[name])] * (number >= 0)
    tell_rounds(rounds)
    return rounds


def idle(rig: Any, count: int, seconds: int) -> None:
    print(f"\nThe service at 1,000 callbacks/s, beside {STREAMS} quiet streams and {IDLE_HTTP2} "
          "idle HTTP/2 connections, and a twin without them", flush=True)
    sites = {"without": Site(rig, 18020), "beside": Site(rig, 18030)}
    for site in sites.values():
        site.trace_as_service()
    processes = hold_open(sites["beside"], streams=STREAMS, http2=IDLE_HTTP2)
    rounds = alternate(sites, count, lambda site: site.send_steadily(seconds))
    tell("% of a core more, in all processes",
         [us / 10 for us in added(rounds, "beside", "CPU us", "without")])
    judge("% of a core more, in hooklag's, against a tenth of the service's target",
          [us / 10 for us in added(rounds, "beside", "tracer's us", "without")], most=0.4)
    sites["without"].end_trace()
    judge("MB", [megabytes(sites["beside"].tracer)], most=64)
    for name, missing in sites["beside"].end_trace().items():
        judge(name, [missing], most=0)
    for process in processes:
        process.close()


def compare_with_twins(sites: dict[str, Site], name: str, count: int) -> None:
    print(WORKLOADS[name].title)
    rounds = alternate(sites, count, lambda site: WORKLOADS[name].measure(site, 1))
    for site in ("probed", "traced"):
        tell(f"{site}: throughput ratio", ratios(rounds, site, "requests/s"))
        tell(f"{site}: CPU us added to a request", added(rounds, site, "CPU us"))


def twins(rig: Any, count: int, seconds: int) -> None:
    """The probed site shares the traced one's files, so it has the traps and nothing more."""
    sites = {"traced": Site(rig, 18100), "probed": Site(rig, 18110)}
    with Files() as copies:
        rig.files, files = copies, rig.files
        sites["untraced"] = Site(rig, 18120)
        rig.files = files
        for mode, names in TRACED.items():
            print(f"\nThree like sites take turns of 1 s, and one is traced: {mode}", flush=True)
            traces: list[Figures] = []
            with in_mode(sites["traced"], mode, traces):
                for name in names:
                    compare_with_twins(sites, name, count * seconds)
            for name in ("not joined", "lost"):
                judge(name, [traces[0][name]], most=0)


def calls(rig: Any, count: int, seconds: int) -> None:
    print(f"\nNode pings Redis {CALLS} times a callback, beside an untraced twin", flush=True)
    sites: dict[str, Site] = {"untraced": CallingSite(rig, 18040),
                              "traced": CallingSite(rig, 18050)}
    sites["traced"].trace()
    rounds = alternate(sites, count * seconds, lambda site: site.saturate(1, connections=1))
    sites["traced"].end_trace()
    tell("throughput ratio", ratios(rounds, "traced", "requests/s"))
    tell("CPU us added to a call", [us / CALLS for us in added(rounds, "traced", "CPU us")])


def connections(rig: Any, count: int, seconds: int) -> None:
    print("\nNode uses each of 5000 connections to Redis once a second, under saturation",
          flush=True)
    site = CallingSite(rig, 18060, "busyClients:5000")
    site.trace()
    sizes = []
    for _ in range(count):
        os.truncate(site.tracer.stdout_path, 0)
        site.saturate(seconds)
        sizes.append(megabytes(site.tracer))
    site.end_trace()
    judge("most MB", [max(sizes)], most=64)
