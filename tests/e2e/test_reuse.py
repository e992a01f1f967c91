"""What a hop says of its connection, and how an idle close differs from a death or a hang."""
import socket
import time

import pytest
from harness import (DELAY_MS, Connection, assert_fields, assert_joined, post, request, stacks,
                     wait_for, wait_unread)
from harness.network import ESTABLISHED, sockets

KEPT = {"http": "upstream app { server 127.0.0.1:8080; keepalive 8; }",
        "location": 'proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection "";'
                    f"proxy_read_timeout {DELAY_MS * 3}ms;"}


def upstream_ports():
    return [each.peer_port for each in sockets() if each.port == 8080 and each.state == ESTABLISHED]


def reuses(record):
    return [hop["reused"] for hop in record["hops"]]


def test_hops_say_whether_their_connections_were_reused(rig):
    tracer = rig.trace_shop(**KEPT)
    with Connection() as connection:
        connection.post("/first")
        connection.post("/second")
    post("/third")
    [port] = upstream_ports()
    for path, expected in [("/first", [False, False]), ("/second", [True, True]),
                           ("/third", [False, True])]:
        record = tracer.one(path)
        assert reuses(record) == expected
        assert [hop["caller"] for hop in record["hops"]] == [None, f"127.0.0.1:{port}"]


def test_the_past_of_an_older_connection_is_unknown(rig):
    rig.shop()
    rig.nginx(**KEPT)
    with Connection() as connection:
        connection.post()
        tracer = rig.trace("--port", 443)
        connection.post("/first")
        connection.post("/second")
    assert reuses(tracer.one("/first")) == [None, None]
    assert reuses(tracer.one("/second")) == [True, True]
    assert tracer.one("/first")["hops"][1]["caller"] == f"127.0.0.1:{upstream_ports()[0]}"


@pytest.mark.long
def test_idle_timeout_that_meets_a_reuse(rig):
    stacks.gunicorn_sync(rig, 8080, 1, flags=["--worker-class", "gthread", "--keep-alive", 2])
    nginx = rig.nginx(**KEPT)
    tracer = rig.trace("--port", 443)
    with Connection() as connection:
        connection.post("/first")
        time.sleep(0.3)  # for nginx to take its remaining events
        # nginx then meets the request before it meets the app's close.
        with nginx.paused():
            connection.send(request("/raced"))
            wait_unread(443)
            wait_for(lambda: not upstream_ports(), "the app's idle timeout")
        assert connection.response().status == 502
    assert_joined(tracer.one("/first"))
    assert_fields(tracer.one("/raced")["hops"][1], result="closed", reused=True, read_at=None,
                  role="app")


@pytest.mark.parametrize("lingers", [False, True])
def test_close_as_the_request_arrives(rig, lingers):
    def serve(listener):
        with listener, listener.accept()[0] as peer:
            peer.recv(4096)
            peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
            peer.recv(1, socket.MSG_PEEK)
            if lingers:
                with nginx.paused():
                    peer.shutdown(socket.SHUT_WR)
                    peer.recv(4096)

    nginx = rig.nginx(**KEPT)
    served = rig.background(serve, socket.create_server(("127.0.0.1", 8080)))
    tracer = rig.trace("--port", 443)
    assert [post(path).status for path in ("/first", "/raced")] == [200, 502]
    served.result()
    assert_fields(tracer.one("/raced")["hops"][1], result="closed", reused=True, read_at=None)


@pytest.mark.long
def test_death_and_hang_on_a_reused_connection(rig):
    shop = rig.shop()
    tracer = rig.trace_shop(shop=shop, **KEPT)
    post()
    with shop.paused():
        assert post("/hung").status == 504
    post()
    killed = rig.background(post, f"/died?sleep={DELAY_MS * 10}")
    time.sleep(DELAY_MS / 1000)
    shop.close()
    assert killed.result().status == 502
    assert_fields(tracer.one("/hung")["hops"][1], result="abandoned", reused=True)
    died = tracer.one("/died")["hops"][1]
    assert_fields(died, result="closed", reused=True)
    assert died["read_at"]
