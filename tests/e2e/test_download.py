"""An answer that waits for its sender is `download`. One that waits for its proxy is `reply`."""
import socket
import time

import pytest
from harness import (DELAY_MS, DELAY_S, Connection, assert_delay, assert_fields, post, request,
                     stacks, wait_for)
from harness.http2 import Http2Connection
from harness.network import sockets

LARGE = 600_000
LONG = pytest.mark.long


@pytest.fixture(autouse=True)
def small_buffers(rig):
    """For this namespace alone, so that an answer need not be huge to fill them."""
    rig.run("sh", "-c", "cd /proc/sys/net/ipv4; echo 4096 65536 65536 | tee tcp_wmem tcp_rmem")


def ask(port, target=f"/large?size={LARGE}"):
    connection = Connection(port)
    connection.send(request(target))
    connection.socket.recv(1, socket.MSG_PEEK)
    return connection


def unbuffered_nginx(rig):
    rig.nginx("proxy_pass http://127.0.0.1:8080; proxy_buffering off;")


@pytest.mark.parametrize("start, port", [
    pytest.param(stacks.nginx, 443, id="nginx"),
    pytest.param(lambda rig: rig.nginx(listen=80), 80, id="nginx-plain", marks=LONG),
    pytest.param(unbuffered_nginx, 443, id="nginx-unbuffered", marks=LONG),
    pytest.param(stacks.haproxy, 443, id="haproxy", marks=LONG),
    pytest.param(stacks.caddy, 443, id="caddy", marks=LONG),
    pytest.param(lambda rig: None, 8080, id="no-proxy")])
def test_slow_reader(rig, start, port):
    rig.shop()
    start(rig)
    tracer = rig.trace("--port", port)
    with ask(port) as connection:
        time.sleep(DELAY_S)
        assert len(connection.response().body) == LARGE
        connection.post(f"/small?tail={DELAY_MS}")
    record = tracer.one("/large")
    assert_fields(record, outcome="answered", status=200)
    assert_delay(record, "download")
    if record["handler_ms"]["cpu"] is not None:
        assert sum(record["handler_ms"].values()) == pytest.approx(record["ms"]["handler"], abs=.01)
    assert_delay(tracer.one("/small"), "handler")
    assert tracer.one("/small")["ms"]["download"] is None


@pytest.mark.parametrize("start", [stacks.nginx, stacks.haproxy, stacks.caddy])
@pytest.mark.parametrize("first", ["connection", "stream"])
@pytest.mark.long
def test_http2_window_that_stays_shut(rig, start, first):
    rig.shop()
    start(rig)
    tracer = rig.trace("--port", 443)
    with Http2Connection() as connection:
        stream = connection.start("/large?size=100000")
        windows = [None, stream] if first == "connection" else [stream, None]
        for window, pause_s in zip(windows, (DELAY_S, 0)):
            connection.h2.increment_flow_control_window(LARGE, window)
            connection._send_frames()
            time.sleep(pause_s)
        assert connection.status(stream) == 200
        connection.status(connection.start(f"/small?tail={DELAY_MS}"))
    assert_delay(tracer.one("/large"), "download")
    assert tracer.one("/small")["ms"]["download"] is None


@pytest.mark.long
def test_reader_that_gives_up(rig):
    tracer = rig.trace_shop()
    with ask(443) as connection:
        time.sleep(DELAY_S)
        connection.reset()
    assert_fields(tracer.one("/large"), outcome="sender_left")
    assert_delay(tracer.one("/large"), "download")


def test_proxy_that_stalls_with_a_full_socket(rig):
    shop = rig.shop()
    nginx = rig.nginx()
    tracer = rig.trace("--port", 443)
    post("/small")
    with ask(443) as connection:
        wait_for(lambda: len(shop.served()) == 2, "nginx to take the whole answer")
        assert any(each.peer_port == 443 and each.unread for each in sockets())
        with nginx.paused():
            read = rig.background(connection.response)
            time.sleep(3 * DELAY_S)
        read.result()
    assert_delay(tracer.one("/large"), "reply", 3 * DELAY_MS)
    assert tracer.one("/small")["ms"]["download"] is None
