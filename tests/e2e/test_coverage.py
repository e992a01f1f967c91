"""reconcile calls an event lost only if the trace would have seen it. See docs/coverage.md."""
import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from harness import Connection, post, request, seconds, stacks, wait_for
from harness.container import Container
from harness.http2 import Http2Connection

long = pytest.mark.long
SETTLE_S = 2.6  # for the shortest period of coverage, and the look that finds it


class Gateway:
    """A trace with both outputs, and a log of what was sent to its port."""

    def __init__(self, rig, *flags, **named):
        self.rig, self.db = rig, rig.dir / "callbacks.db"
        self.tracer = rig.trace("--db", self.db, *flags, **named)
        self.log, self.expected = [], {}

    def notice(self, event_id, state="not_covered"):
        """Logs a send. Returns its body and its headers, which alone hold the id."""
        self.log.append(f"{event_id},{time.time():.6f}\n")
        self.expected[event_id] = state
        return json.dumps({"serial": len(self.log)}).encode(), {
            "webhook-id": event_id, "webhook-timestamp": int(time.time()),
            "webhook-signature": "v1,c2ln"}

    def deliver(self, event_id, state="not_covered", target="/pay", **named):
        assert post(target, *self.notice(event_id, state), **named).status == 200

    def control(self, name, **named):
        """One event that arrives, and one that never does, in the midst of an undisturbed time."""
        time.sleep(0.7)
        self.deliver(f"{name}_seen", "on_time", **named)
        self.notice(f"{name}_lost", "lost")
        time.sleep(SETTLE_S)

    def wait_gone(self):
        self.tracer.wait_until(lambda: "server has gone" in self.tracer.stderr, "the warning")

    def reconcile(self, path):
        done = self.rig.hooklag("reconcile", "--json", "--deliveries", "-", path,
                                input="event_id,sent_at\n" + "".join(self.log))
        assert done.returncode < 2, done.stderr
        return json.loads(done.stdout)

    def check(self):
        for path in (self.db, self.tracer.stdout_path):
            result = self.reconcile(path)
            states = {each["event_id"]: each["state"] for each in result["events"]}
            assert states == self.expected, (path.name, result["coverage"], [
                (each["event_id"], each["sent_at"], each["detail"]) for each in result["events"]
                if each["state"] != self.expected[each["event_id"]]])

    def covered_to(self):
        """Where the coverage ends, in each of the two files."""
        return [max([0, *(seconds(period["to_at"]) for period in self.reconcile(path)["coverage"])])
                for path in (self.db, self.tracer.stdout_path)]


def test_a_kill_with_twenty_callbacks_open(rig):
    shop = rig.shop(threads=32)
    rig.nginx()
    gateway = Gateway(rig, "--port", 443)
    with Connection() as idle, Connection() as stream:
        assert idle.post("/", b"", method="GET").status == 200
        stream.send(request("/events?tail=60000", b"", method="GET"))
        gateway.control("before")
        with shop.paused():
            opened_at, senders, sent_at = time.time(), [], []
            for number in range(20):
                notice = gateway.notice(f"open_{number}")
                senders.append(Connection())
                senders[-1].send(request("/pay", *notice))
                sent_at.append(time.time())
            wait_for(lambda: min(gateway.covered_to()) > opened_at - 1, "both files to catch up")
            gateway.tracer.kill()
        assert [sender.response().status for sender in senders] == [200] * 20
    gateway.check()
    assert max(gateway.covered_to()) < sent_at[0]


def nginx_stop(nginx):
    os.killpg(nginx.pid, signal.SIGSTOP)


def in_the_accept_queue(nginx, gateway, old):
    notice = gateway.notice("waiting")
    nginx_stop(nginx)
    sender = Connection(8081)
    sender.send(request("/pay", *notice))
    return sender.response


def unread_on_an_older_connection(nginx, gateway, old):
    nginx_stop(nginx)
    old.send(request("/pay", *gateway.notice("waiting")))
    return old.response


def in_a_handshake(nginx, gateway, old):
    notice = gateway.notice("waiting")
    sender = Connection(tls=False)
    shaken = gateway.rig.background(sender.handshake, pause_s=SETTLE_S + 2)
    return lambda: shaken.result().post("/pay", *notice)


def in_the_ring(nginx, gateway, old):
    # The JSON Lines must have stated their coverage before the collector stops.
    gateway.tracer.wait(2, "clock")
    gateway.tracer.send_signal(signal.SIGSTOP)
    response = post("/pay", *gateway.notice("waiting"))
    return lambda: response


@long
@pytest.mark.parametrize("hold", [in_the_accept_queue, unread_on_an_older_connection,
                                  in_a_handshake, in_the_ring])
def test_a_kill_before_the_request_is_read(rig, hold):
    nginx = rig.nginx("return 200;", ["443 ssl", 8081])
    with Connection() as old:
        old.post()
        gateway = Gateway(rig, "--port", 443, "--port", 8081)
        gateway.control("before")
        answer = hold(nginx, gateway, old)
        time.sleep(SETTLE_S + 0.6)
        gateway.tracer.kill()
        os.killpg(nginx.pid, signal.SIGCONT)
        assert answer().status == 200
    gateway.check()


def test_unreadable_http2_and_what_path_leaves_out(rig):
    rig.nginx("return 200;", "443 ssl http2")
    with Http2Connection() as old:
        old.post("/pay", b"{}", {"webhook-id": "evt_first"})
        gateway = Gateway(rig, "--port", 443, "--path", "/pay")
        assert old.post("/pay", *gateway.notice("headless")) == 200
        time.sleep(1)
        gateway.deliver("left_out", target="/other")
        shopper = rig.background(browse, 3)
        gateway.control("after")
        shopper.result()
    gateway.tracer.finish()
    gateway.check()
    ended_at = seconds(gateway.tracer.summary["at"])
    assert all(ended_at - 2 < end <= ended_at for end in gateway.covered_to())


@long
def test_callbacks_only_leaves_out_a_notice_that_no_profile_knows(rig):
    rig.nginx("return 200;")
    gateway = Gateway(rig, "--port", 443, "--callbacks-only")
    time.sleep(1)
    body, _ = gateway.notice("unknown")
    assert post("/webhook", body).status == 200
    time.sleep(SETTLE_S)
    gateway.control("after")
    assert gateway.tracer.stop(signal.SIGINT) == 0
    gateway.check()


def test_pages_that_overflow_both_outputs_are_no_loss_of_evidence(rig):
    rig.nginx("return 200;", server="keepalive_requests 100000;")
    gateway = Gateway(rig, "--port", 443, stdout=subprocess.PIPE, bufsize=0)
    tracer, pages = gateway.tracer, 12_000
    gateway.control("before")
    with closing(sqlite3.connect(gateway.db, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with Connection() as browser:
            for number in range(pages):
                browser.post(f"/page/{'x' * 200}", b"", method="GET")
                if number == pages - 1000:
                    gateway.control("amid")
        other.execute("COMMIT")
    with tracer.stdout_path.open("ab", buffering=0) as output:
        reader = rig.background(shutil.copyfileobj, tracer.popen.stdout, output)
        time.sleep(SETTLE_S)
        assert tracer.stop(signal.SIGINT) == 0
        reader.result()
    gateway.check()
    losses = tracer.records("loss")
    assert {loss["where"] for loss in losses} == {"stdout", "database"}
    assert all(loss["other_requests"] == loss["events"] for loss in losses)
    assert len(tracer.records(method="GET")) + sum(
        loss["events"] for loss in losses if loss["where"] == "stdout") == pages
    for path in (gateway.db, tracer.stdout_path):
        assert "lost" not in rig.hooklag("report", path).stderr
        for flags in (["--all-requests"], ["--path", "/page"]):
            assert "the tracer lost" in rig.hooklag("report", *flags, path).stderr


def browse(duration_s):
    until = time.time() + duration_s
    while time.time() < until:
        post("/cart", b"item=1", {"Sec-Fetch-Site": "same-origin"})
        post("/health", b"", method="GET")
        time.sleep(0.2)


@long
def test_an_http2_connection_that_is_counted_once_and_used_for_long(rig):
    stacks.tomcat(rig, 443, tls=True, http2=True)
    rig.shop()
    with Http2Connection() as warm:
        warm.post("/pay")
    gateway = Gateway(rig, "--port", 443, "--port", 8080)
    with Http2Connection() as sender:
        for number in range(3):
            assert sender.post("/pay", *gateway.notice(f"hidden_{number}")) == 200
            time.sleep(SETTLE_S + 1)
        gateway.control("idle", port=8080)
    gateway.tracer.finish()
    assert [each["count"] for each in gateway.tracer.records("unseen", count=1)] == [1]
    gateway.check()


@long
def test_io_uring_on_a_connection_that_stays_open(rig):
    rig.spawn(rig.files.receiver("uring")).wait_listening(8080)
    rig.shop(listen=8081)
    gateway = Gateway(rig, "--port", 8080, "--port", 8081)
    gateway.control("before", port=8081)
    with Connection(8080) as sender:
        assert sender.post("/pay", *gateway.notice("hidden")).status == 200
        time.sleep(SETTLE_S + 1)
        gateway.tracer.finish()
    gateway.check()


def remove(box):
    """Ends the container's first process, and with it all the others."""
    init = int(Path(box.netns).parts[2])
    os.kill(init, signal.SIGKILL)
    wait_for(lambda: not Path(box.netns).exists(), "the container to end")


def test_the_container_is_replaced(rig):
    old, new = Container(rig), Container(rig, 1)
    [pid] = rig.shop(listen="0.0.0.0:8080", prefix=old.prefix).children()
    gateway = Gateway(rig, "--pid", pid)
    gateway.control("before", host=old.ip, port=8080)
    rig.shop(listen="0.0.0.0:8080", prefix=new.prefix)
    remove(old)
    gone_at = time.time()
    for number in range(8):
        gateway.deliver(f"moved_{number}", host=new.ip, port=8080)
        time.sleep(0.2)
    tracer = gateway.tracer
    gateway.wait_gone()
    # The kernel removes a namespace's interfaces only once nothing refers to it.
    wait_for(lambda: "veth0" not in dict(socket.if_nameindex()).values(), "the namespace to go")
    tracer.finish(1)
    gateway.check()
    assert max(gateway.covered_to()) < gone_at
    [unseen] = tracer.records("unseen", reason="no_listener")
    assert gone_at - 3 < seconds(unseen["at"]) < gone_at
    assert tracer.summary["verdict"] == "cannot_see"
    for path in (gateway.db, tracer.stdout_path):
        assert "stopped listening" in " ".join(rig.hooklag("diagnose", path).stdout.split())


@long
def test_a_new_namespace_with_the_old_ones_number_is_not_the_target(rig):
    old = Container(rig)
    [pid] = rig.shop(listen="0.0.0.0:8080", prefix=old.prefix).children()
    gateway = Gateway(rig, "--pid", pid)
    gateway.control("before", host=old.ip, port=8080)
    remove(old)
    gateway.wait_gone()
    time.sleep(1)
    rig.shop(listen="0.0.0.0:8080", prefix=Container(rig, 1).prefix)
    time.sleep(1)
    gateway.notice("for_the_replacement")
    time.sleep(SETTLE_S)
    gateway.tracer.finish(1)
    gateway.check()


@long
def test_a_restart_in_the_same_namespace_resumes_coverage(rig):
    box = Container(rig)
    [pid] = (shop := rig.shop(listen="0.0.0.0:8080", prefix=box.prefix)).children()
    gateway = Gateway(rig, "--pid", pid)
    gateway.control("before", host=box.ip, port=8080)
    shop.close()
    gateway.notice("refused")
    gateway.wait_gone()
    rig.shop(listen="0.0.0.0:8080", prefix=box.prefix)
    gateway.control("after", host=box.ip, port=8080)
    gateway.tracer.finish(2)
    gateway.check()
    assert "listening again" in gateway.tracer.stderr and gateway.tracer.records("unseen") == []
    assert gateway.tracer.summary["verdict"] == "healthy"
