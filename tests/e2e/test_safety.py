"""Whatever happens to hooklag or is sent to the port, the receiver is unharmed and the records are
true. Each case has a short form, and its full size under the `long` mark."""
import contextlib
import ctypes
import itertools
import json
import os
import pwd
import random
import re
import resource
import shutil
import signal
import struct
import subprocess
import threading
import time
from pathlib import Path

import pytest

from guards import bpf_objects
from harness import Connection, post, request, tracepoints, wait_for
from harness.tracer import guards

MB = 1 << 20
STATUSES = (200, 201, 202, 203)
GET_NEXT_ID = {"prog": 11, "map": 12, "link": 31}
serials = itertools.count()


def sizes(name, short, full):
    return pytest.mark.parametrize(name, [short, pytest.param(full, marks=pytest.mark.long)])


def status_of(pid, task=None):
    text = Path(f"/proc/{pid}/task/{task or pid}/status").read_text()
    return {name: value.split() for name, _, value in
            (line.partition(":") for line in text.splitlines())}


def heap_bytes(tracer):
    return int(status_of(tracer.pid)["RssAnon"][0]) * 1024


@pytest.fixture
def shop(rig):
    shop = rig.shop(workers=3, threads=2)
    rig.nginx(listen=["443 ssl backlog=4096", "80 backlog=4096"])
    return shop


def send(count, body_size=0, padding=""):
    """Callbacks on one connection, each with its own path, body and status."""
    with Connection(80) as connection:
        for serial in itertools.islice(serials, count):
            status = STATUSES[serial % len(STATUSES)]
            response = connection.post(f"/pay/{serial}/{padding}?status={status}",
                                       body=json.dumps({"n": serial, "pad": "x" * body_size}))
            assert response.status == status


def send_together(rig, senders, *arguments, **named):
    for sender in [rig.background(send, *arguments, **named) for _ in range(senders)]:
        sender.result()


def serial_of(each):
    match = re.match(r"/pay/(\d+)/", each["path"] or "")
    return match and int(match[1])


def assert_no_false_join(records, shop):
    pids = {serial_of(served): served["pid"] for served in shop.served()}
    joined = [record for record in records if record["link"] == "exact" and serial_of(record)]
    assert joined
    for record in joined:
        status = STATUSES[serial_of(record) % len(STATUSES)]
        app = record["hops"][-1]
        assert app["pid"] in (pids[serial_of(record)], None), record
        assert {app["status"], record["status"]} <= {status, None}, record


def assert_still_traces(tracer):
    path = f"/later/{next(serials)}"
    assert post(path).status == 200
    record = tracer.one(path)
    assert (record["status"], record["link"]) == (200, "exact")
    assert record["ms"]["handler"] is not None


def assert_loss_adds_up(tracer):
    assert tracer.summary["lost_events"] == sum(loss["events"] for loss in tracer.records("loss"))


class Account:
    """Checks that each callback from send() has one record, or a count of its own in a loss.

    A callback with no record was discarded by the collector (table), was unknown to it because an
    event of its own was dropped (kernel), or found no room on stdout. Each of those counts at least
    one, and no count stands for two callbacks. A dropped callback can count dozens of events, so a
    loss is also kept from excusing any batch that was sent after the loss was written.
    """

    def __init__(self, tracer):
        self.tracer = tracer
        self.batches = []

    @contextlib.contextmanager
    def batch(self):
        earlier_losses, first = len(self.tracer.records("loss")), next(serials) + 1
        yield
        self.batches.append((range(first, next(serials)), earlier_losses))

    def check(self):
        recorded = [serial for serial in map(serial_of, self.tracer.records()) if serial]
        assert len(set(recorded)) == len(recorded)
        missing = set()
        for sent, earlier_losses in reversed(self.batches):
            missing |= set(sent).difference(recorded)
            counted = sum(loss["events"] for loss in self.tracer.records("loss")[earlier_losses:]
                          if loss["where"] in ("kernel", "table", "stdout"))
            assert len(missing) <= counted, f"callbacks from {sent[0]} on have no record or count"
        assert_loss_adds_up(self.tracer)


def test_the_collector_is_confined(rig, shop):
    tracer = rig.trace("--port", 443, "--db", rig.dir / "callbacks.db", "--user", "daemon")
    user = pwd.getpwnam("daemon")
    tasks = os.listdir(f"/proc/{tracer.pid}/task")
    assert len(tasks) > 1
    for status in (status_of(tracer.pid, task) for task in tasks):
        for name in ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"):
            assert int(status[name][0], 16) == 0, name
        assert set(status["Uid"]) == {str(user.pw_uid)} and set(status["Gid"]) == {str(user.pw_gid)}
        assert (status["NoNewPrivs"], status["Seccomp"], status["Groups"]) == (["1"], ["2"], [])
    assert re.search(r"core file size +0 +0 ", Path(f"/proc/{tracer.pid}/limits").read_text())
    # The kernel gives these files to root once a process cannot be dumped.
    assert Path(f"/proc/{tracer.pid}/mem").stat().st_uid == 0
    assert_still_traces(tracer)
    assert tracer.stop(signal.SIGSEGV) == -signal.SIGSEGV
    assert os.waitid(os.P_PID, tracer.pid, os.WEXITED | os.WNOWAIT).si_code == os.CLD_KILLED


def test_a_collector_that_cannot_leave_root_says_so(rig, shop):
    tracer = rig.trace("--port", 80, prefix=["setpriv", "--bounding-set=-setuid,-setgid,-setpcap"])
    status = status_of(tracer.pid)
    assert (status["Uid"][0], int(status["CapPrm"][0], 16), status["Seccomp"]) == ("0", 0, ["2"])
    assert "cannot leave root" in tracer.stderr


@sizes("count", 1500, 100_000)
def test_a_stalled_stdout(rig, shop, count):
    tracer = rig.trace("--port", 443, "--port", 80, stdout=subprocess.PIPE, bufsize=0)
    account = Account(tracer)
    with account.batch():
        send(2500, padding="p" * 400)
        heap = heap_bytes(tracer)
        send(count, padding="p" * 400)
    assert heap_bytes(tracer) < heap + 2 * MB

    with tracer.stdout_path.open("ab", buffering=0) as output:
        reader = rig.background(shutil.copyfileobj, tracer.popen.stdout, output)
        tracer.wait(1, "loss", where="stdout")
        assert_still_traces(tracer)
        assert tracer.stop() == 0
        reader.result()
    lost = sum(loss["events"] for loss in tracer.records("loss", where="stdout"))
    missing = tracer.summary["callbacks"] - len(tracer.records())
    assert 0 < missing <= lost < missing + 100  # clock records are dropped too
    account.check()
    assert_no_false_join(tracer.records(), shop)


def test_a_signal_ends_a_trace_whose_stdout_is_never_read(rig, shop):
    tracer = rig.trace("--port", 80, stdout=subprocess.PIPE)
    send(200)
    assert tracer.stop() == 0
    assert "nothing has read stdout" in tracer.stderr and "Summary: 200 " in tracer.stderr


@sizes("pauses", 1, 20)
def test_a_paused_collector(rig, shop, pauses):
    tracer = rig.trace("--port", 443, "--port", 80)
    account, heaps = Account(tracer), []
    for _ in range(pauses):
        losses = len(tracer.records("loss", where="kernel"))
        with account.batch():
            tracer.send_signal(signal.SIGSTOP)
            send_together(rig, 4, 200, body_size=12000)
            tracer.send_signal(signal.SIGCONT)
            send_together(rig, 4, 50, body_size=12000)
        tracer.wait(losses + 1, "loss", where="kernel")
        assert_still_traces(tracer)
        heaps.append(heap_bytes(tracer))
    time.sleep(1)  # for the last loss records, which would otherwise excuse the next batch
    with account.batch():
        send(200)
    assert_no_false_join(tracer.finish(), shop)
    account.check()
    assert heaps[-1] < heaps[len(heaps) // 4] + 8 * MB, heaps


@pytest.mark.long
def test_a_flood(rig, shop):
    tracer = rig.trace("--port", 443, "--port", 80)
    account, heaps = Account(tracer), []
    for _ in range(8):
        with account.batch():
            send_together(rig, 16, 500, body_size=30000)
        heaps.append(heap_bytes(tracer))
    assert_still_traces(tracer)
    records = tracer.finish()
    account.check()
    assert_no_false_join(records, shop)
    assert heaps[-1] < heaps[1] + 8 * MB, heaps


@sizes("count", 2000, 100_000)
def test_abandoned_connections(rig, shop, count):
    tracer = rig.trace("--port", 443, "--port", 80)
    openings = [(80, b""), (80, b"POST /never HTTP/1.1\r\nHo"), (443, b""), (443, b"\x16\x03\x01")]
    for serial in range(count):
        port, opening = openings[serial % len(openings)]
        connection = Connection(port, tls=False)
        connection.send(opening)
        if serial % 3:
            connection.reset()
        connection.close()
    assert_still_traces(tracer)
    assert heap_bytes(tracer) < 40 * MB


@sizes("count", 400, 10_000)
def test_idle_connections_and_slow_drip_headers(rig, shop, count):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    tracer = rig.trace("--port", 443, "--port", 80)
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(Connection(80)) for _ in range(count)]
        dripping = connections[::10]
        for byte in request("/drip"):
            for connection in dripping:
                connection.send(bytes([byte]))
            if byte == ord("\n"):
                assert_still_traces(tracer)
        assert all(connection.response().status == 200 for connection in dripping)
        assert connections[1].post("/woken").status == 200
        assert tracer.one("/woken")["link"] == "exact"
        assert {record["status"] for record in tracer.wait(len(dripping), path="/drip")} == {200}
        assert heap_bytes(tracer) < 40 * MB


@sizes("size", 8 * MB, 100 * MB)
def test_huge_and_deeply_nested_bodies(rig, shop, size):
    tracer = rig.trace("--port", 443, "--id", "json:id")
    bodies = [("/huge", "json", b'{"id": "big", "pad": "' + b"x" * size + b'"}'),
              ("/json", "json", b"[" * 200_000), ("/xml", "xml", b"<xml>" * 200_000)]
    with Connection() as connection:
        for path, kind, body in bodies:
            headers = {"Content-Type": f"application/{kind}"}
            assert connection.post(path, body, headers).status == 200
        assert connection.post("/next", '{"id": "small"}').status == 200
    assert [tracer.one(path)["status"] for path, _, _ in bodies] == [200] * 3
    assert [tracer.one(path)["event_id"] for path in ("/huge", "/next")] == ["big", "small"]
    assert_still_traces(tracer)
    assert heap_bytes(tracer) < 40 * MB


def loaded(objects):
    """The BPF objects that still exist. They are found by id: opening one would keep it alive."""
    found = set()
    for kind, number in objects:
        following = ctypes.create_string_buffer(struct.pack("II", number - 1, 0), 8)
        if not tracepoints.libc.syscall(tracepoints.SYS_BPF, GET_NEXT_ID[kind], following, 8):
            found.add((kind, struct.unpack("II", following)[1]))
    return objects & found


@pytest.mark.parametrize("rounds", [
    2, pytest.param(40, marks=[pytest.mark.long, pytest.mark.guest("6.1", "newest")])])
def test_sigkill_of_either_process_under_load(rig, shop, rounds):
    def load():
        answered = 0
        while not stopping.is_set():
            with Connection() as connection:
                for _ in range(10):
                    assert connection.post("/load?sleep=1").status == 200
                    answered += 1
        return answered

    stopping, dice = threading.Event(), random.Random(1)
    senders = [rig.background(load) for _ in range(2)]
    try:
        for kill_attacher in itertools.islice(itertools.cycle([False, True]), rounds):
            tracer = rig.trace("--port", 443, "--entry", shop.entry)
            [attacher] = tracer.children()
            objects = bpf_objects([tracer.pid, attacher, *guards(tracer)])
            assert {kind for kind, _ in loaded(objects)} == {"prog", "link", "map"}
            tracer.wait(1)
            time.sleep(dice.random() / 10)
            os.kill(attacher if kill_attacher else tracer.pid, signal.SIGKILL)
            assert tracer.wait_exit() == (2 if kill_attacher else -signal.SIGKILL)
            if kill_attacher:
                assert "the attacher" in tracer.stderr and tracer.summary["callbacks"]
            wait_for(lambda: not loaded(objects), "every BPF object to go")
    finally:
        stopping.set()
    assert all(sender.result() >= 10 for sender in senders)
