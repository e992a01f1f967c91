"""Connections that bore no request: failed handshakes, firewall drops and a full accept queue."""
import socket
import ssl

import pytest
from harness import (Connection, assert_delay, assert_fields, assert_joined, post, stacks,
                     wait_connecting)
from harness.container import add_rule
from harness.sender import tls_context

FIRST_SYN_RETRY_MS = 1000


def fail_handshake(context):
    with Connection(tls=False) as connection, pytest.raises((ssl.SSLError, ConnectionError)):
        connection.handshake(context=context)
    return connection.peer


def no_common_cipher():
    context = tls_context(ssl.TLSVersion.TLSv1_2)
    context.set_ciphers("aRSA")  # the server's key is an elliptic curve's
    return context


def send_one_syn(source, port=443):
    with socket.socket() as sender:
        sender.setblocking(False)
        sender.bind((source, 0))
        sender.connect_ex(("127.0.0.1", port))


def wait_counted(tracer, outcome, count):
    def counted():
        return sum(each["count"] for each in tracer.records("connection", outcome=outcome))
    tracer.wait_until(lambda: counted() >= count, f"{count} of {outcome}")
    tracer.finish()
    assert counted() == count
    assert {each["outcome"] for each in tracer.records("connection")} == {outcome}
    return tracer.records("connection")


@pytest.mark.parametrize("start", [
    stacks.nginx, stacks.haproxy, stacks.caddy, lambda rig: stacks.node(rig, 443, tls=True)],
    ids=["nginx", "haproxy", "caddy", "node"])
def test_failed_handshakes(rig, start):
    rig.shop()
    start(rig)
    tracer = rig.trace("--port", 443)
    Connection(tls=False).close()  # a balancer's health checks are no failures
    Connection().close()
    distrustful = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    peers = [fail_handshake(distrustful), fail_handshake(no_common_cipher())]
    post()
    tracer.one("/callback")
    for record in wait_counted(tracer, "tls_failed", 2):
        assert record["peer"] in peers, record
    assert len(tracer.records()) == 1


def test_firewall_drop_and_the_retry_that_passes(rig):
    tracer = rig.trace_shop(listen=["443 ssl", 80])
    add_rule(rig, "filter", "input", "ip saddr 127.0.0.9 drop")
    send_one_syn("127.0.0.9", 80)
    connected = rig.background(Connection, source="127.0.0.9")
    wait_connecting(443)
    rig.run("nft", "delete", "table", "inet", "test")
    with connected.result() as connection:
        connection.post()
    record = tracer.one("/callback")
    assert_joined(record)
    assert_delay(record, "tcp", FIRST_SYN_RETRY_MS)
    [dropped] = wait_counted(tracer, "firewall_drop", 1)
    assert dropped["peer"] == connection.peer


def test_overflow_of_a_listener_whose_process_cannot_be_seen(rig):
    shop = rig.shop("--backlog", 0)
    tracer = rig.trace("--port", 8080, prefix=["unshare", "--pid", "--fork", "--mount-proc"])
    post(port=8080)
    with shop.paused(), Connection(8080):
        connected = rig.background(Connection, 8080)
        wait_connecting(8080)
    with connected.result() as connection:
        tracer.wait(1, "connection", outcome="backlog_overflow", peer=connection.peer)


@pytest.mark.vm
def test_accept_queue_overflow(rig):
    shop = rig.shop("--backlog", 0)
    tracer = rig.trace("--port", 8080)
    with shop.paused(), Connection(8080):
        connected = rig.background(Connection, 8080)
        wait_connecting(8080)
    with connected.result() as connection:
        connection.post()
    assert_delay(tracer.one("/callback"), "tcp", FIRST_SYN_RETRY_MS)
    [overflow] = wait_counted(tracer, "backlog_overflow", 1)
    assert overflow["peer"] == connection.peer


def test_flood_of_dropped_syns_is_coalesced(rig):
    tracer = rig.trace_shop()
    add_rule(rig, "filter", "input", "ip saddr 127.1.0.0/16 drop")
    for serial in range(3000):
        send_one_syn(f"127.1.{serial // 250}.{1 + serial % 250}")
    post()
    assert_joined(tracer.one("/callback"))
    assert len(wait_counted(tracer, "firewall_drop", 3000)) <= 100
    assert_fields(tracer.summary, lost_events=0)


def test_flood_of_failed_handshakes_is_coalesced(rig):
    tracer = rig.trace_shop()
    context = no_common_cipher()
    for _ in range(400):
        fail_handshake(context)
    assert len(wait_counted(tracer, "tls_failed", 400)) <= 40
