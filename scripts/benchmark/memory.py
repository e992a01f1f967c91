"""A trace's memory: under a flood of everything, and over time."""
import contextlib
import os
import sqlite3
import subprocess
import time
from typing import Any

from . import TOOLS
from .figures import judge
from .site import Site
from .twins import IDLE_HTTP2, STREAMS, hold_open

from harness.footprint import megabytes, parts  # type: ignore[import]


def full(rig: Any, *_: int) -> None:
    print("\nEvery table is filled, and neither stdout nor the database takes records", flush=True)
    site = Site(rig, 18070)
    site.trace(*site.service_flags(), "--done", site.app.done, stdout=subprocess.PIPE)
    sizes: list[float] = []
    is_over = False

    def watch() -> None:
        while not is_over:
            sizes.append(megabytes(site.tracer))
            time.sleep(0.25)

    def stage(name: str) -> None:
        time.sleep(1.5)
        print(f"  {name}: {max(sizes):.1f} MB at most so far", flush=True)

    watcher = rig.background(watch)
    stage("idle")
    while site.sent < 300_000:
        site.wrk("callbacks.lua", 16, 4, "keep", 0, "status=200")
    stage(f"{site.sent} event ids, on as many paths")
    # The app drops these, so each awaits a mark.
    site.run("wrk", "-t1", "-c16", "-d15", "-s", TOOLS / "callbacks.lua",
             f"https://127.0.0.1:{site.port}", "--", "keep", 0, "drop=1")
    stage("callbacks that fail")
    processes = hold_open(site, streams=STREAMS, http2=IDLE_HTTP2)
    stage("quiet streams and idle HTTP/2 connections")
    for process in processes:
        process.close()
    processes = hold_open(site, http2=IDLE_HTTP2, callbacks=6000, uploads=1000)
    stage("idle HTTP/2 connections, hanging callbacks and stalled uploads")
    with contextlib.closing(sqlite3.connect(site.database, timeout=60)) as database:
        database.execute("begin immediate")
        site.saturate(4)
        stage("a locked database")
    print("  now:", ", ".join(f"{name} {size:.1f}" for name, size in parts(site.tracer).items()))
    is_over = True
    watcher.result()
    for process in [site.tracer, *processes]:
        process.close()
    judge("most MB", [max(sizes)], most=64)


def soak(rig: Any, *_: int) -> None:
    print("\nTen minutes at about 2,000 callbacks/s, after ten seconds of saturation", flush=True)
    site = Site(rig, 18080)
    site.trace_json()
    site.saturate(10)
    sizes, own_sizes = [], []
    for _minute in range(10):
        os.truncate(site.tracer.stdout_path, 0)
        site.send_steadily(60, 2)
        sizes.append(megabytes(site.tracer))
        # Only private pages: the share of library pages moves as other programs start and end.
        own_sizes.append(megabytes(site.tracer, "Anonymous"))
    site.end_trace()
    print("  MB, each minute:", " ".join(f"{size:.1f}" for size in sizes))
    judge("most MB", [max(sizes)], most=64)
    judge("MB of growth after the first minute", [own_sizes[-1] - own_sizes[0]], most=1)
