"""Packets that a router drops: gaps, retransmissions, and connections that never recover."""
import time

import pytest
from harness import DELAY_MS, DELAY_S, assert_fields, assert_joined, request, stacks
from harness.router import INBOUND, OUTBOUND, Router
from harness.tracer import observed

BODY = "x" * 3300  # two full packets and a short one, with its head
CERTIFICATE_BYTES = 600  # the server's flight is larger than this, and a ClientHello is smaller
STUCK_S = 1.2
LONG = pytest.mark.long


def assert_charged_to_the_network(record):
    segments = observed(record)
    outside_ms = sum(segments.pop(name, 0) for name in ("sender", "upload"))
    assert 0.7 * DELAY_MS < record["gap_ms"] <= outside_ms + 0.01, record
    assert max(segments.values()) < 0.5 * DELAY_MS and record["idle_ms"] is None, record


def connections(tracer):
    return [(each["outcome"], each["peer"], each["count"]) for each in tracer.records("connection")]


@pytest.mark.parametrize("start, port", [
    pytest.param(stacks.nginx, 443, id="nginx"),
    pytest.param(lambda rig: None, 8080, id="no-proxy", marks=LONG),
    pytest.param(stacks.haproxy, 443, id="haproxy", marks=LONG),
    pytest.param(stacks.caddy, 443, id="caddy", marks=LONG)])
def test_large_packets_lost_for_a_time(rig, start, port):
    rig.shop(listen="0.0.0.0:8080")
    start(rig)
    router = Router(rig)
    tracer = rig.trace("--port", port)
    with router.connect(port) as connection:
        router.drop_large(INBOUND, for_s=2 * DELAY_S)
        connection.post("/first", BODY)
        connection.post("/healthy", BODY)
        router.drop_large(INBOUND, for_s=DELAY_S)
        connection.post("/later", BODY)
    for path in "/first", "/later":
        assert_charged_to_the_network(tracer.one(path))
        assert tracer.one(path)["retransmissions"] >= 1
    assert_fields(tracer.one("/healthy"), gap_ms=None, retransmissions=None)
    tracer.finish()
    assert not connections(tracer)


@pytest.mark.long
def test_body_that_never_comes(rig):
    rig.shop()
    rig.nginx(listen=80, server=f"client_body_timeout {2 * DELAY_MS}ms;")
    router = Router(rig)
    tracer = rig.trace("--port", 80)
    router.drop_large(INBOUND)
    with router.connect(80) as connection:
        whole = request("/stuck", BODY)
        connection.send(whole[:-len(BODY)])
        connection.send(whole[-len(BODY):])
        assert_charged_to_the_network(tracer.one("/stuck"))
    tracer.finish()
    assert connections(tracer) == [("packets_lost", connection.peer, 1)]


@pytest.mark.parametrize("ending", ["none", pytest.param("reset", marks=LONG),
                                    pytest.param("close", marks=LONG)])
def test_request_that_never_comes(rig, ending):
    tracer = rig.trace_shop()
    router = Router(rig)
    router.drop_large(INBOUND)
    with router.connect() as stuck, router.connect() as healthy:
        stuck.send(request(body=BODY))
        healthy.post()
        time.sleep(STUCK_S)
        if ending != "none":
            getattr(stuck, ending)()
        [record] = tracer.finish(1)
    assert_joined(record, gap_ms=None)
    assert connections(tracer) == [("packets_lost", stuck.peer, 1)]


def test_request_of_which_nothing_comes(rig):
    tracer = rig.trace_shop()
    router = Router(rig)
    router.drop_large(INBOUND, over_bytes=1000)
    with router.connect() as connection:
        connection.send(request(body="x" * 1100))  # one packet, so no later one shows the loss
        time.sleep(STUCK_S)
        connection.reset()
    tracer.wait(1, "connection")
    assert not tracer.finish()
    assert connections(tracer) == [("no_request", connection.peer, 1)]


@pytest.mark.parametrize("leaves", [True, pytest.param(False, marks=LONG)])
def test_certificate_that_never_arrives(rig, leaves):
    tracer = rig.trace_shop()
    router = Router(rig)
    router.drop_large(OUTBOUND, over_bytes=CERTIFICATE_BYTES)
    with router.connect(tls=False) as connection:
        connection.socket.settimeout(STUCK_S)
        with pytest.raises(TimeoutError):
            connection.handshake()
        if leaves:
            connection.close()
            tracer.wait(1, "connection")
        tracer.finish()
    assert connections(tracer) == [("packets_lost", connection.peer, 1)]


@pytest.mark.long
def test_certificate_that_arrives_late(rig):
    tracer = rig.trace_shop()
    router = Router(rig)
    router.drop_large(OUTBOUND, for_s=DELAY_S, over_bytes=CERTIFICATE_BYTES)
    with router.connect() as connection:
        connection.post()
    [record] = tracer.finish(1)
    assert record["retransmissions"] >= 1 and record["ms"]["tls"] > DELAY_MS / 2
    assert record["gap_ms"] is None and not connections(tracer)


@pytest.mark.long
def test_answer_that_never_arrives(rig):
    tracer = rig.trace_shop()
    router = Router(rig)
    router.drop_large(OUTBOUND)
    with router.connect() as connection:
        connection.send(request("/large?size=5000"))
        time.sleep(STUCK_S)
        tracer.finish(1)
    assert connections(tracer) == [("packets_lost", connection.peer, 1)]


@pytest.mark.long
def test_lossy_link_is_never_charged_to_this_host(rig):
    def pay():
        with router.connect() as connection:
            for _ in range(3):
                connection.post(body=f"{time.monotonic_ns()}" + "x" * 90_000)

    tracer = rig.trace_shop()
    router = Router(rig)
    router.drop_share(8)
    for each in [rig.background(pay) for _ in range(10)]:
        each.result()
    records = tracer.finish(30)
    assert sum(bool(each["retransmissions"]) for each in records) >= 10
    assert any(each["gap_ms"] for each in records)
    for record in records:
        ours = {name: ms for name, ms in observed(record).items()
                if name not in ("tcp", "tls", "sender", "upload")}
        assert max(ours.values()) < 190, record
