"""`hooklag trace` as a test sees it."""
import contextlib
import json
import signal
from datetime import datetime
from pathlib import Path

from .process import IN_GUEST, TIMEOUT_S, Process, children_of

# The delay to inject: long enough to stand clear of a busy machine's noise.
DELAY_MS = 1500 if IN_GUEST else 600
DELAY_S = DELAY_MS / 1000
# How long to hold a worker or a limit, so that a request that starts late still waits DELAY_MS.
HOLD_MS = DELAY_MS * 7 // 4

SEGMENTS = ("tcp", "edge_backlog", "tls", "sender", "edge_wait", "upload", "proxy", "failover",
            "connect", "remote", "app_backlog", "app_wait", "dispatch", "handler", "reply",
            "download")


def seconds(time):
    """A record's time, in seconds since the epoch."""
    return datetime.fromisoformat(time).timestamp()


def observed(record):
    return {name: ms for name, ms in record["ms"].items() if ms is not None}


def check_callback(record):
    """What holds of every callback, whatever happened to it."""
    assert set(SEGMENTS) <= set(record["ms"]), record
    segments = observed(record).values()
    assert all(ms >= 0 for ms in segments), record
    assert abs(sum(segments) - record["total_ms"]) < 0.02, record


def assert_delay(record, segment, delay_ms=DELAY_MS):
    """The delay is in `segment` (or, given a tuple, in those together), and in no other."""
    others = observed(record)
    names = [segment] if isinstance(segment, str) else segment
    found_ms = sum(others.pop(name, 0) for name in names)
    story = f"{delay_ms} ms belongs in {segment}: {record['path']} {observed(record)}"
    assert 0.7 * delay_ms <= found_ms <= 2 * delay_ms + 500, story
    if IN_GUEST:
        # Emulated on a busy host, a healthy handshake can really take over a second.
        assert others.pop("tls", 0) < 2 * delay_ms, story
    assert max(others.values(), default=0) < 0.5 * delay_ms, story


def assert_fields(record, **expected):
    assert {name: record[name] for name in expected} == expected, record


def assert_joined(record, status=200, **expected):
    """The callback was followed through a proxy to its app, which answered it."""
    assert_fields(record, status=status, outcome="answered", answered_by="app", link="exact",
                  **expected)
    assert_fields(record["hops"][-1], role="app", status=status)
    assert record["ms"]["handler"] is not None, record


def guards(tracer):
    """The pids of the processes that hold its probes."""
    found = []
    for child in tracer.children():
        for pid in children_of(child):
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/comm").read_text() == "hooklag-guard\n":
                    found.append(pid)
    return found


class Tracer(Process):
    def __init__(self, *arguments, **named):
        super().__init__(*arguments, **named)
        self._records = []
        self._offset = 0

    def wait_tracing(self):
        self.wait_until(lambda: "\nhooklag: tracing" in "\n" + self.stderr, "`hooklag: tracing`")
        return self

    def paused(self):
        """As Ctrl-Z. A stopped guard would hold up the attacher, and soon die with its probes."""
        return super().paused(spared=guards(self))

    def records(self, kind="callback", **fields):
        """The records of one type (None for all) written so far, that have these values."""
        with self.stdout_path.open("rb") as output:
            output.seek(self._offset)
            lines = output.read().split(b"\n")[:-1]
        for line in lines:
            self._offset += len(line) + 1
            record = json.loads(line)
            assert record["v"] == 1 and record["host"], record
            if record["type"] == "callback":
                check_callback(record)
            self._records.append(record)
        return [record for record in self._records if kind in (None, record["type"])
                and all(record[name] == value for name, value in fields.items())]

    def wait(self, count=1, kind="callback", timeout_s=TIMEOUT_S, **fields):
        """Waits until records(...) holds at least `count`, and returns them all."""
        self.wait_until(lambda: len(self.records(kind, **fields)) >= count,
                        f"{count} {kind} record(s) {fields or ''}", timeout_s)
        return self.records(kind, **fields)

    def one(self, path):
        """Waits for the only callback to this path."""
        [record] = self.wait(path=path)
        return record

    def finish(self, count=0):
        """Waits for `count` callbacks, interrupts, checks the ending, and returns all callbacks."""
        self.wait(count)
        assert self.stop(signal.SIGINT) == 0, self.stderr
        callbacks = self.records()
        assert self.summary["callbacks"] + self.summary["other_requests"] == len(callbacks)
        assert len({record["id"] for record in callbacks}) == len(callbacks)
        return callbacks

    @property
    def summary(self):
        last = self.records(None)[-1]
        assert last["type"] == "summary"
        return last
