"""nginx, HAProxy, Caddy and Traefik at the edge: alone, chained, with HTTP/2 and PROXY headers."""
import socket
import struct
import time

import pytest
from harness import (DELAY_MS, DELAY_S, HOLD_MS, Connection, assert_delay, assert_fields,
                     assert_joined, chunked, current, post, request, stacks, wait_accepted,
                     wait_connecting)
from harness.crowd import assert_crowd, send_crowd
from harness.http2 import Http2Connection
from harness.sender import Piecemeal

BESIDES_NGINX = [stacks.haproxy, stacks.caddy,
                 pytest.param(current.traefik, marks=pytest.mark.long)]
V2_SIGNATURE = b"\r\n\r\n\0\r\nQUIT\n"
PROXY_HEADERS = {
    "203.0.113.7:4001": b"PROXY TCP4 203.0.113.7 10.0.0.1 4001 443\r\n",
    "[2001:db8::7]:4002": b"PROXY TCP6 2001:db8::7 2001:db8::1 4002 443\r\n",
    "203.0.113.8:4003": V2_SIGNATURE + struct.pack(
        ">BBH4s4sHH", 0x21, 0x11, 12, socket.inet_aton("203.0.113.8"), bytes(4), 4003, 443),
}


def trace(rig, proxy, threads=16):
    shop = rig.shop("--pool", threads=threads)
    started = proxy(rig)
    return started, rig.trace("--port", 443, "--entry", shop.entry, "--id", "json:id")


@pytest.mark.long
@pytest.mark.parametrize("proxy", BESIDES_NGINX)
def test_each_delay_behind(rig, proxy):
    started, tracer = trace(rig, proxy, threads=1)
    with Connection(tls=False) as connection:
        connection.handshake(DELAY_S).post("/tls")
        connection.send(request(f"/handler?sleep={HOLD_MS}"))
        wait_accepted(443)
        time.sleep(DELAY_S / 8)
        post("/app_wait")
        connection.response()
        with started.paused():
            connection.send(request("/edge_wait"))
            time.sleep(DELAY_S)
        connection.response()
        whole = request("/upload", chunked(b"one", b"two"), {"Transfer-Encoding": "chunked"})
        connection.send(whole[:-9])
        time.sleep(DELAY_S)
        connection.send(whole[-9:])
        connection.response()
    assert post("/denied").status == 403

    for segment in "tls", "handler", "app_wait", "edge_wait", "upload":
        record = tracer.one(f"/{segment}")
        assert_joined(record, entry="usdt")
        assert_delay(record, segment)
        assert_fields(record["hops"][0], role="proxy", name=proxy.__name__)
    assert_fields(tracer.one("/denied"), status=403, answered_by="edge", received_at=None)
    assert len(tracer.finish()) == 6


@pytest.mark.parametrize("proxy", BESIDES_NGINX)
def test_concurrent_senders(rig, proxy):
    started, tracer = trace(rig, proxy)
    assert_crowd(tracer, send_crowd(rig, 160), link="exact", entry="usdt")
    tracer.finish()
    assert post().status == 200 and started.status is None


@pytest.mark.long
@pytest.mark.parametrize("proxy", [stacks.nginx, *BESIDES_NGINX])
def test_tls_records_in_pieces(rig, proxy):
    _, tracer = trace(rig, proxy)
    assert_crowd(tracer, send_crowd(rig, 48, connect=Piecemeal), link="exact", entry="usdt")


@pytest.mark.long
@pytest.mark.parametrize("proxy", BESIDES_NGINX)
def test_accept_queue(rig, proxy):
    """From Go 1.24 a listener is an MPTCP socket, and its queue is that of its first subflow."""
    rig.run("sysctl", "net.core.somaxconn=1")  # of this test's network namespace
    started, tracer = trace(rig, proxy)
    with started.paused():
        queued = [Connection(tls=False) for _ in range(2)]
        answers = [rig.background(lambda each: each.handshake().post("/queued"), each)
                   for each in queued]
        overflowing = rig.background(Connection)
        wait_connecting(443)
        time.sleep(DELAY_S)
    assert [answer.result().status for answer in answers] == [200, 200]
    for record in tracer.wait(2, path="/queued"):
        assert record["ms"]["edge_backlog"] >= DELAY_MS, record
    with overflowing.result() as connection:
        tracer.wait(1, "connection", outcome="backlog_overflow", peer=connection.peer)
    for connection in queued:
        connection.close()


@pytest.mark.long
@pytest.mark.parametrize("edge", [*BESIDES_NGINX, stacks.nginx])
def test_chain_of_two(rig, edge):
    shop = rig.shop(threads=16)
    rig.nginx(listen=8000, server="location /limited { limit_req zone=all burst=5;"
                                  "proxy_pass http://127.0.0.1:8080; }",
              http=f"limit_req_zone $server_port zone=all:1m rate={60000 // HOLD_MS}r/m;")
    edge(rig, "127.0.0.1:8000")
    tracer = rig.trace("--port", 443, "--entry", shop.entry)
    post(f"/handler?sleep={DELAY_MS}")
    with Connection() as connection:
        connection.post("/limited/first")
        connection.post("/limited/second")
    crowd = send_crowd(rig, 48)

    record = tracer.one("/handler")
    assert_joined(record, entry="usdt")
    assert_delay(record, "handler")
    assert [(hop["role"], hop["name"]) for hop in record["hops"]] == [
        ("proxy", edge.__name__), ("proxy", "nginx"), ("app", "shop")]
    assert_delay(tracer.one("/limited/second"), "proxy")
    assert_crowd(tracer, crowd, link="exact")
    assert len(tracer.finish()) == 3 + len(crowd)


@pytest.mark.parametrize("proxy", [pytest.param(stacks.nginx, marks=pytest.mark.vm),
                                   *BESIDES_NGINX])
def test_http2_streams_are_joined_to_their_own_requests(rig, proxy):
    _, tracer = trace(rig, proxy)
    with Http2Connection() as connection:
        slow = connection.start(f"/handler?sleep={DELAY_MS}&status=201")
        late = connection.open("/upload?status=202")
        quick = {status: connection.start(f"/quick/{status}?status={status}")
                 for status in range(210, 218)}
        assert [connection.status(stream) for stream in quick.values()] == list(quick)
        assert connection.status(connection.start("/denied")) == 403
        assert connection.status(slow) == 201
        assert connection.status(connection.end(late)) == 202

    for path, status, stream in [("/handler", 201, slow), ("/upload", 202, late),
                                 *((f"/quick/{each}", each, quick[each]) for each in quick)]:
        assert_joined(tracer.one(path), status, protocol="HTTP/2", method="POST", entry="usdt",
                      peer=connection.peer, event_id=f"evt_{stream}")
    assert_delay(tracer.one("/handler"), "handler")
    assert_delay(tracer.one("/upload"), "upload")
    assert_fields(tracer.one("/denied"), status=403, answered_by="edge")
    assert [each["path"] for each in tracer.finish(11) if each["tls_at"]] == ["/handler"]


def test_http2_stream_cancelled_by_the_sender(rig):
    _, tracer = trace(rig, stacks.nginx)
    with Http2Connection() as connection:
        stream = connection.start("/cancelled?sleep=60000")
        time.sleep(DELAY_S)
        connection.cancel(stream)
        assert connection.status(connection.start("/next")) == 200
        assert_fields(tracer.one("/cancelled"), outcome="sender_left", status=None)
    assert_delay(tracer.one("/cancelled"), "handler")
    assert_joined(tracer.one("/next"))


def test_http2_connection_older_than_the_attach(rig):
    rig.shop()
    stacks.nginx(rig)
    with Http2Connection() as connection:
        target = f"/same?sleep={DELAY_MS}"
        connection.status(connection.start(target))
        tracer = rig.trace("--port", 443)
        assert connection.status(connection.start(target)) == 200
    [record] = tracer.finish(1)
    assert_fields(record, protocol="HTTP/2", path="/same", outcome="answered", tls_at=None)
    assert record["status"] in (200, None)
    assert_delay(record, ("handler", "remote"))


@pytest.mark.parametrize("start", [
    lambda rig: rig.nginx(listen="443 ssl proxy_protocol"),
    lambda rig: stacks.haproxy(rig, bind="accept-proxy"),
    pytest.param(lambda rig: current.traefik(rig, flags=[
        "--entryPoints.edge.proxyProtocol.trustedIPs=127.0.0.1"]), marks=pytest.mark.long),
], ids=["nginx", "haproxy", "traefik"])
def test_proxy_protocol_names_the_original_sender(rig, start):
    _, tracer = trace(rig, start)
    for header in PROXY_HEADERS.values():
        with Connection(tls=False) as connection:
            connection.send(header)
            assert connection.handshake().post().status == 200
    for record, peer in zip(tracer.finish(3), PROXY_HEADERS, strict=True):
        assert_joined(record, peer=peer)
        assert record["ms"]["tls"] is not None


@pytest.mark.long
@pytest.mark.parametrize("option", ["send-proxy", "send-proxy-v2"])
def test_proxy_protocol_between_two_proxies(rig, option):
    rig.shop()
    rig.nginx(listen="8000 proxy_protocol")
    stacks.haproxy(rig, f"127.0.0.1:8000 {option}")
    outer, inner = rig.trace("--port", 443), rig.trace("--port", 8000)
    with Connection(source="127.0.0.9") as connection:
        connection.post(f"/callback?sleep={DELAY_MS}")
    for tracer, hops in (outer, 3), (inner, 2):
        [record] = tracer.finish(1)
        assert_joined(record, peer=connection.peer)
        assert_delay(record, "handler")
        assert len(record["hops"]) == hops


def test_balancer_that_passes_tls_through(rig):
    rig.shop()
    rig.nginx(listen="8443 ssl proxy_protocol")
    stacks.haproxy(rig, "127.0.0.1:8443 send-proxy-v2", mode="tcp")
    tracer = rig.trace("--port", 8443)
    with Connection(source="127.0.0.9") as connection:
        connection.post()
    assert_joined(tracer.one("/callback"), peer=connection.peer)
