"""One port in many network namespaces, which come and go: who is traced, and what is covered."""
import contextlib
import os
import signal
import socket
import time
from pathlib import Path

import pytest
from guards import map_numbers
from harness import DELAY_MS, DELAY_S, assert_delay, assert_joined, request, seconds, wait_for
from harness.replicas import assert_of, connect, proxy, send, serve, trace
from harness.tracer import guards
from test_coverage import SETTLE_S, Gateway
from test_not_copied import ring_bytes

long = pytest.mark.long
REFUSED, GRANTED = 1, 3

DAEMON = """
import http.server, os, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()
server = http.server.HTTPServer(("", int(sys.argv[1])), Handler)
if os.fork():
    os._exit(0)
server.serve_forever()
"""


@contextlib.contextmanager
def attacher_stopped(tracer):
    [attacher] = [pid for pid in tracer.children()
                  if Path(f"/proc/{pid}/comm").read_text() == "hooklag-attach\n"]
    os.kill(attacher, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(attacher, signal.SIGCONT)


def wait_verdicts(tracer, *verdicts):
    wait_for(lambda: sorted(map_numbers(tracer, "servers", "server", "admission"))
             == sorted(verdicts), f"the verdicts {verdicts}")


def wait_said(tracer, words):
    tracer.wait_until(lambda: words in tracer.stderr, words)


def gateway_for(node, pattern):
    return Gateway(node.rig, "--port", node.port, "--container", pattern, prefix=node.prefix)


@pytest.mark.vm
def test_older_and_later_namespaces_have_every_stamp(node):
    older = node.docker("older")
    shop = serve(node, older)
    tracer = trace(node)
    later = node.docker("later")
    serve(node, later)
    send(node, later, f"/handler?sleep={DELAY_MS}")
    with connect(node, older) as connection:
        connection.post("/first")
        with shop.paused():
            connection.send(request("/app_wait"))
            time.sleep(DELAY_S)
        connection.response()
    assert len(tracer.finish(3)) == 3
    for segment in ("handler", "app_wait"):
        assert_delay(tracer.one(f"/{segment}"), segment)
    for path in ("/handler", "/first"):
        assert tracer.one(path)["ms"]["tcp"] is not None and tracer.one(path)["first_byte_at"]


@pytest.mark.vm
def test_only_admitted_servers_are_copied_and_the_last_one_is_missed(node):
    ours, theirs, next_one = (node.docker(name) for name in ("pay-1", "mail-1", "pay-2"))
    serve(node, ours)
    serve(node, theirs)
    tracer = trace(node, of="pay-*")
    send(node, theirs, "/mark-theirs")
    send(node, ours, "/mark-ours")
    ours.remove()
    wait_said(tracer, "the last traced server has gone")
    with attacher_stopped(tracer):
        serve(node, next_one)
        send(node, next_one, "/before-the-verdict")
    wait_said(tracer, "listening again")
    assert_of(tracer.one("/before-the-verdict"), next_one)
    ring = ring_bytes(tracer)
    assert b"/mark-ours" in ring and b"/mark-theirs" not in ring
    assert len(tracer.finish(2)) == 2


def test_a_proxy_and_its_app_on_one_port_give_one_record(node):
    front, back = node.docker("front"), node.docker("back")
    node.rig.run("sysctl", "net.ipv4.ip_forward=1")
    tracer = trace(node)
    serve(node, back)
    proxy(node, front, f"{back.ip}:{node.port}")
    send(node, front, f"/pay?sleep={DELAY_MS}")
    [record] = tracer.finish(1)
    assert_joined(record)
    assert_delay(record, "handler")
    assert_of(record, front)
    assert_of(record["hops"][-1], back)


@long
def test_a_proxy_that_served_before_it_was_refused_is_let_go(node):
    front, back = node.docker("front"), node.docker("pay")
    node.rig.run("sysctl", "net.ipv4.ip_forward=1")
    serve(node, back)
    tracer = trace(node, of="pay")
    with attacher_stopped(tracer):
        node.rig.nginx("proxy_pass http://app; proxy_http_version 1.1; "
                       "proxy_set_header Connection ''; add_header X-Own mark-$request_uri;",
                       node.port, prefix=front.prefix,
                       http=f"upstream app {{ server {back.ip}:{node.port}; keepalive 2; }}")
        connection = connect(node, front)
        connection.post("/early")
    wait_verdicts(tracer, REFUSED, GRANTED)
    with connection:
        connection.post("/kept")
    send(node, front, "/fresh")
    for path in ("/kept", "/fresh"):
        assert_of(tracer.one(path), back)
    ring = ring_bytes(tracer)
    assert b"mark-/early" in ring and b"mark-/kept" not in ring and b"mark-/fresh" not in ring
    assert len(tracer.finish()) == 2


@long
def test_a_refused_servers_files_are_not_probed(node):
    older, ours, later = (node.docker(name) for name in ("mail-1", "pay", "mail-2"))
    proxy(node, older, None, tls=True)
    tracer = trace(node, of="pay")
    for box in (later, ours):
        proxy(node, box, None, tls=True)
    wait_for(lambda: guards(tracer), "a guard")
    for box in (older, later, ours):
        send(node, box, "/pay", tls=True)
    assert_of(*tracer.wait(), ours)
    time.sleep(1)
    assert len(guards(tracer)) == len(tracer.finish()) == 1


@long
def test_two_containers_in_one_namespace_are_judged_by_port(node):
    ours, theirs = node.docker("pay"), node.docker("mail")
    other_port = node.port + 10000
    tracer = trace(node, "--port", other_port, of="pay")
    serve(node, ours)
    sharing = [f"--net={ours.netns}" if word == "--net" else word for word in theirs.prefix]
    node.rig.shop(listen=f"0.0.0.0:{other_port}", prefix=sharing)
    wait_verdicts(tracer, REFUSED, GRANTED)
    with socket.create_connection((ours.ip, other_port)) as connection:
        connection.sendall(request("/mark-theirs"))
        assert connection.recv(99)
    send(node, ours, "/mark-ours")
    tracer.wait()
    ring = ring_bytes(tracer)
    assert b"/mark-ours" in ring and b"/mark-theirs" not in ring


@long
def test_a_daemon_whose_first_process_has_gone_is_admitted(node):
    box = node.docker("pay")
    tracer = trace(node, of="pay")
    with attacher_stopped(tracer):
        node.rig.spawn(*box.prefix, "/usr/bin/python3", "-c", DAEMON, node.port).wait_exit()
    wait_verdicts(tracer, GRANTED)
    send(node, box, "/pay")
    assert_of(*tracer.finish(1), box)


@long
def test_a_verdict_needs_no_notice(node):
    """Listeners that come and go fill the ring of notices."""
    ours, theirs = node.docker("pay"), node.docker("mail")
    tracer = trace(node, of="pay")
    with attacher_stopped(tracer):
        for _ in range(2000):
            socket.create_server(("", node.port)).close()
        for box in (ours, theirs):
            proxy(node, box, None, tls=True)
    wait_verdicts(tracer, REFUSED, GRANTED)
    wait_for(lambda: guards(tracer), "a guard")
    send(node, ours, "/pay", tls=True)
    assert_of(tracer.one("/pay"), ours)


@long
def test_coverage_holds_through_a_rollout_and_ends_with_the_last_replica(node):
    box = node.docker("pay-0")
    serve(node, box)
    serve(node, node.docker("mail"))
    gateway = gateway_for(node, "pay-*")
    to = {"port": node.port, "tls": False}
    gateway.control("before", host=box.ip, **to)
    for number in range(1, 5):
        old, box = box, node.docker(f"pay-{number}")
        # The attacher may be too busy to see the two side by side.
        with attacher_stopped(gateway.tracer) if number % 2 else contextlib.nullcontext():
            serve(node, box)
            gateway.notice(f"during_{number}", "lost")
            old.remove()
        gateway.deliver(f"first_{number}", "on_time", host=box.ip, **to)
        time.sleep(0.2)
    time.sleep(SETTLE_S)
    assert "has gone" not in gateway.tracer.stderr
    with attacher_stopped(gateway.tracer):
        box.remove()
        gateway.notice("between")
        box = node.docker("pay-5")
        serve(node, box)
    time.sleep(0.5)
    gateway.control("resumed", host=box.ip, **to)
    box.remove()
    gone_at = time.time()
    gateway.wait_gone()
    gateway.notice("after")
    time.sleep(SETTLE_S)
    gateway.tracer.finish()
    gateway.check()
    [unseen] = gateway.tracer.records("unseen", reason="no_listener")
    assert gone_at - 3 < seconds(unseen["at"]) < gone_at
    assert gateway.tracer.summary["verdict"] == "cannot_see"


@long
def test_a_trace_that_never_had_a_server_covers_nothing(node):
    started_at = time.time()
    gateway = gateway_for(node, "pay")
    gateway.notice("unheard")
    time.sleep(SETTLE_S)
    gateway.tracer.finish()
    gateway.check()
    [unseen] = gateway.tracer.records("unseen", reason="no_listener")
    assert seconds(unseen["at"]) > started_at and "has gone" not in gateway.tracer.stderr


@long
def test_an_older_pool_to_an_app_on_the_same_port_holds_no_coverage_back(node):
    front, back = node.docker("pay-front"), node.docker("pay-back")
    node.rig.run("sysctl", "net.ipv4.ip_forward=1")
    serve(node, back)
    node.rig.nginx("proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection '';",
                   node.port, prefix=front.prefix,
                   http=f"upstream app {{ server {back.ip}:{node.port}; keepalive 2; }}")
    send(node, front, "/opens-the-pool")
    gateway = gateway_for(node, "pay-*")
    gateway.control("pooled", host=front.ip, port=node.port, tls=False)
    assert_joined(*gateway.tracer.finish(1))
    gateway.check()


@long
@pytest.mark.guest("6.1")
def test_a_fixed_target_does_not_pass_to_a_namespace_with_its_number(node):
    """On a shared machine, some other namespace may take the number."""
    def number_of(box):
        return os.stat(box.netns).st_ino

    for attempt in range(5):
        old = node.docker(f"old-{attempt}")
        number = number_of(old)
        tracer = node.trace("--pid", serve(node, old).children()[0])
        old.remove()
        wait_said(tracer, "trace it with --container")
        time.sleep(1)
        heirs = [node.docker(f"new-{attempt}-{each}") for each in range(3)]
        for box in heirs:
            serve(node, box)
            send(node, box, "/mark-stranger")
        assert b"/mark-stranger" not in ring_bytes(tracer) and not tracer.finish()
        if number in map(number_of, heirs):
            return
    pytest.fail("no namespace got the number of one that had gone")
