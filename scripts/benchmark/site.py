"""A shop's port: nginx ends TLS, serves files, and passes the rest to an app."""
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path
from typing import Any

from . import TOOLS
from .figures import Figures

from harness.footprint import family  # type: ignore[import]

PASS = 'proxy_http_version 1.1; proxy_set_header Connection ""; proxy_pass'
KEPT = "keepalive 64; keepalive_requests 1000000;"
LOG_FORMAT = ("log_format timed '$remote_addr [$time_local] \"$request\" $status $body_bytes_sent "
              "$request_time $upstream_connect_time $upstream_header_time "
              "$upstream_response_time';")
JOINED = b'"answered_by":"app","entry":"usdt","link":"exact"'


def cpu_us(pids: list[int]) -> float:
    return sum(int(stat.read_text().split()[0]) for pid in pids
               for stat in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1000


class Site:
    """Takes the ports from `port` to `port` + 3."""

    def __init__(self, rig: Any, port: int, has_log: bool = False) -> None:
        self.rig, self.port = rig, port
        self.streams_port, self.metrics_port = port + 2, port + 3
        self.tracer: Any = None
        self.sent = 0  # callbacks, since the trace began
        self.prefix: list[object] = []  # a command to run the senders under
        self.database = rig.dir / f"{port}.db"
        self.app = self.start_app()
        (rig.dir / "files").mkdir(exist_ok=True)
        (rig.dir / "files/small").write_bytes(os.urandom(100_000))
        (rig.dir / "files/large").write_bytes(os.urandom(1_000_000))
        self.nginx = rig.nginx(
            f"{PASS} http://app{self.target()};", listen=f"{port} ssl http2 backlog=4096",
            connections=19900,
            server=f"""{f"access_log {rig.dir}/access.log timed;" * has_log}
                location /files/ {{ root {rig.dir}; }}
                location /held/ {{ {PASS} http://127.0.0.1:{self.streams_port};
                                   proxy_buffering off; proxy_read_timeout 1h; }}""",
            http=f"""ssl_session_tickets off; keepalive_timeout 1h; {LOG_FORMAT}
                upstream app {{ server 127.0.0.1:{port + 1}; {KEPT} }}""")

    def start_app(self) -> Any:
        return self.rig.shop("--quiet", "--pool", listen=self.port + 1, threads=1)

    def target(self) -> str:
        return ""

    def trace(self, *flags: object, **named: Any) -> None:
        self.tracer = self.rig.trace("--port", self.port, *flags, **named)
        self.sent = 0

    def trace_json(self) -> None:
        self.trace("--entry", self.app.entry)

    def service_flags(self) -> list[object]:
        return ["--entry", self.app.entry, "--callbacks-only", "--db", self.database,
                "--retain", "14d", "--metrics", f"127.0.0.1:{self.metrics_port}"]

    def trace_as_service(self) -> None:
        self.trace(*self.service_flags(), "--quiet", as_json=False)

    def trace_with_bpftrace(self) -> None:
        script = (TOOLS / "stamps.bt").read_text()
        for name, value in [("PORT", self.port), ("PROXY", self.nginx.children()[0]),
                            ("APP", self.app.children()[-1]), ("ENTRY", self.app.entry),
                            ("LIBSSL", self.rig.files.libssl)]:
            script = re.sub(rf"\b{name}\b", str(value), script)
        tracer = self.tracer = self.rig.spawn(
            "unshare", "--mount", "sh", "-c",
            'mount -t debugfs none /sys/kernel/debug && exec bpftrace "$0"',
            self.rig.write("stamps.bt", script), env={"LD_LIBRARY_PATH": ""})
        tracer.wait_until(lambda: "ready" in tracer.stdout, "bpftrace to attach")
        time.sleep(1)

    def end_trace(self, number: int = signal.SIGINT) -> Figures:
        """Returns how many callbacks lack a joined record, and how much was counted as lost."""
        tracer, self.tracer = self.tracer, None
        tracer.stop(number)
        joined = lost = 0
        if self.database.exists():
            joined, lost = map(int, self.rig.run("sqlite3", self.database, """
                select count(*) from callbacks where link = 'exact' and entry = 'usdt';
                select coalesce(sum(events), 0) from losses""").stdout.split())
            print(self.rig.run("sqlite3", self.database, """
                select '  lost', at, "where", events from losses""").stdout, end="")
        else:
            with tracer.stdout_path.open("rb") as output:
                for line in output:
                    joined += JOINED in line
                    lost += json.loads(line)["events"] if b'"type":"loss"' in line else 0
        for path in [tracer.stdout_path, *self.rig.dir.glob(f"{self.database.name}*")]:
            path.unlink()
        return {"not joined": max(0, self.sent - joined), "lost": lost}

    def pids(self) -> list[int]:
        return [*family(self.nginx), *family(self.app), *family(self.tracer)]

    def run(self, *argv: object) -> tuple[str, Figures]:
        """Runs a sender. Its CPU counts too: on loopback, the packet programs run in it."""
        pids, own_pids = self.pids(), family(self.tracer)
        before_us, own_before_us = cpu_us(pids), cpu_us(own_pids)
        sender = subprocess.Popen([str(word) for word in (*self.prefix, *argv)],
                                  stdout=subprocess.PIPE, text=True)
        assert sender.stdout
        output = sender.stdout.read()
        usage = os.wait4(sender.pid, 0)[2]
        time.sleep(0.6 if self.database.exists() else 0.12)  # for the last commit, or turn
        return output, {
            "CPU us": cpu_us(pids) - before_us + (usage.ru_utime + usage.ru_stime) * 1e6,
            "tracer's us": cpu_us(own_pids) - own_before_us}

    def wrk(self, script: str, connections: int, seconds: int, *arguments: object) -> Figures:
        """The CPU figures are for one request."""
        output, used = self.run(
            "wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout=30", "-s", TOOLS / script,
            f"https://127.0.0.1:{self.port}", "--", *arguments)
        count, took_us, p99_us, errors = map(int, output.split("result")[1].split())
        assert not errors, f"{errors} requests failed"
        self.sent += count if script == "callbacks.lua" else 0
        return {"requests/s": count / took_us * 1e6, "p99 ms": p99_us / 1000} | {
            name: us / count for name, us in used.items()}

    def saturate(self, seconds: int, reuse: str = "keep", connections: int = 16) -> Figures:
        return self.wrk("callbacks.lua", connections, seconds, reuse, 0)

    def send_steadily(self, seconds: int, thousands: int = 1) -> Figures:
        return self.wrk("callbacks.lua", 8 * thousands, seconds, "keep", 7)

    def browse(self, seconds: int, target: str) -> Figures:
        return self.wrk("visitors.lua", 16, seconds, target, 0)

    def upload(self, seconds: int) -> Figures:
        return self.wrk("visitors.lua", 2, seconds, "/upload", 20_000_000)

    def download_by_http2(self, seconds: int) -> Figures:
        output, used = self.run("h2load", "-c4", "-m4", f"-D{seconds}",
                                f"https://127.0.0.1:{self.port}/files/large")
        found = re.search(r"(\d+) succeeded, 0 failed", output)
        assert found and "protocol: h2" in output, output
        count = int(found[1])
        return {"requests/s": count / seconds} | {name: us / count for name, us in used.items()}
