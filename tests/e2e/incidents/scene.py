"""One staging of an incident: its traces, the shop's visitors and the provider's deliveries."""
import contextlib
import itertools
import signal
import time
from pathlib import Path
from typing import NamedTuple

from harness import Tracer, wait_for

from . import verdicts
from .visitors import SHOPPING, Visit, Visitors

COUNT = 8  # callbacks in an incident, unless it needs more
PROVIDER = "127.0.1.1"
PATIENCE_S = 4  # a running verdict of low confidence is told after 3 s


class Trace(NamedTuple):
    tracer: Tracer
    database: Path


def plainly(connection, data):
    connection.handshake().send(data)
    return connection.response().status


class Scene:
    """Leaving it ends the traces, and then whatever was entered into `cleanup`.

    A patient scene first gives the traces time for a running verdict. Each trace gets `flags`.
    """

    def __init__(self, rig, faulty, patient, flags):
        self.rig, self.faulty, self.patient, self.flags = rig, faulty, patient, flags
        self.cleanup = contextlib.ExitStack()
        self.traces = []
        self.visitors = None
        self.connect_provider = lambda: self.visitors.connect(PROVIDER, tls=False)
        self.took_ms = []       # each callback that was sent, by its sender's clock
        self.all_arrive = True  # whether hooklag should count exactly those

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        with self.cleanup:
            if not failure:
                self.linger()
                # Visitors stay to the end, so the trace stops with requests open.
                time.sleep(0.3)
                for trace in self.traces:
                    assert trace.tracer.stop(signal.SIGINT) == 0, trace.tracer.stderr
        assert failure or len(self.visitors.served) >= 5, "the shop served hardly any visitor"

    def linger(self):
        """After a fault the visitors rest, or their requests would change its share of all."""
        until_s = time.monotonic() + PATIENCE_S * self.patient
        self.visitors.are_resting = self.faulty
        while time.monotonic() < until_s and not self.running():
            time.sleep(0.1)
        self.visitors.are_resting = False

    def running(self):
        return [finding for trace in self.traces for finding in verdicts.running(trace.tracer)]

    def fault(self, value, otherwise):
        """The first value, or the second in the healthy control."""
        return value if self.faulty else otherwise

    def add_trace(self, port, *flags, prefix=()):
        """Traces with --port, and with no flag that would tell hooklag what a callback is."""
        database = self.rig.dir / f"trace{len(self.traces)}.db"
        tracer = self.rig.trace("--port", port, "--db", database, *self.flags, *flags,
                                prefix=prefix)
        self.traces.append(Trace(tracer, database))

    def open_shop(self, host="127.0.0.1", port=443, then=lambda: None):
        """Warms the servers up, calls `then`, and lets the visitors in."""
        self.visitors = Visitors(self.rig, host, port)
        self.cleanup.callback(self.visitors.stop)
        self.visitors.visit(SHOPPING)
        self.visitors.served.clear()
        then()
        self.visitors.start()
        time.sleep(0.2)

    def trace(self):
        """The usual start: one trace of port 443, and the shop's traffic."""
        self.open_shop(then=lambda: self.add_trace(443))

    def deliver(self, callback, send=plainly):
        """Sends on a new connection. Returns what send(connection, bytes) does: the status."""
        began_s = time.monotonic()
        with self.connect_provider() as connection:
            status = send(connection, callback.as_bytes())
        self.took_ms.append(1000 * (time.monotonic() - began_s))
        return status

    def spread(self, action, count=COUNT, gap_s=0.15):
        """Starts action() every `gap_s`, as a provider does, whether or not the last has ended."""
        started = []
        for _ in range(count):
            started.append(self.rig.background(action))
            time.sleep(gap_s)
        return [each.result() for each in started]

    def deliver_many(self, provider, count=COUNT, gap_s=0.15, send=plainly, expect=(), **orders):
        """Delivers provider(**orders) repeatedly. Each must get `expect`, or the ordered status."""
        statuses = self.spread(lambda: self.deliver(provider(**orders), send), count, gap_s)
        expect = orders.get("status", 200) if expect == () else expect
        assert statuses == [expect] * count, f"the callbacks got {statuses}, and not {expect}"

    def hang(self, provider, count=COUNT, **orders):
        """Sends callbacks that the fault leaves unanswered to the end. Waits for a verdict."""
        if not self.faulty:
            return self.deliver_many(provider, count, **orders)
        for _ in range(count):
            connection = self.cleanup.enter_context(self.connect_provider())
            connection.handshake().send(provider(**orders).as_bytes())
            self.took_ms.append(0)
            time.sleep(0.03)
        wait_for(self.running, "a running verdict")
        time.sleep(2)  # in which a vague one may be replaced

    def browse(self, count):
        """Makes this many more of a shopper's requests, at full speed, in the background."""
        quick = [visit for visit in SHOPPING if "sleep" not in visit.target]
        return self.rig.background(self.visitors.visit,
                                   itertools.islice(itertools.cycle(quick), count), "127.0.2.3")

    def export(self, sleep_ms, count=1):
        """Starts slow pages at /admin/export, each of which holds a worker."""
        connections = [self.cleanup.enter_context(self.visitors.connect("127.0.2.4"))
                       for _ in range(count)]
        for connection in connections:
            connection.send(Visit(f"/admin/export?sleep={sleep_ms}").as_bytes())
        time.sleep(0.15)
