"""Callbacks that are still open: which they are, their stage, and what they wait on."""
import contextlib
import json
import re
import socket
import ssl
import time
from typing import NamedTuple

import pytest

from harness import (Connection, apache, assert_fields, callers, chores, chunked, hangs, request,
                     stacks, unreadable, wait_accepted, wait_connecting, wait_unread)
from harness.container import add_rule
from harness.http2 import Http2Connection
from harness.sender import tls_context

long = pytest.mark.long
LINE = re.compile(r"^hooklag: live \S+ open ([\d.]+)s ([^;\n]*)(.*)$", re.MULTILINE)
HANG_MS = 20000
POSTGRESQL = "PostgreSQL (postgres) at 127.0.0.1:5432"
SHOP = "shop at 127.0.0.1:9000"
CALL = f"call=9000&call_sleep={HANG_MS}"
IN_HANDLER = "in the handler, "
SLOW_HANDSHAKES = """
import socket, ssl, sys, time
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(*sys.argv[1:])
context.sni_callback = lambda *_: time.sleep(20)
context.wrap_socket(socket.create_server(("127.0.0.1", 443)), server_side=True).accept()
"""
UNKNOWN = IN_HANDLER + "what it waits on is unknown"


class Open(NamedTuple):
    age_s: float
    state: str  # its stage, and what it waits on
    request: str


def shown(tracer):
    return [Open(float(age), *rest) for age, *rest in LINE.findall(tracer.stderr)]


def wait_open(tracer, count=1):
    """The states of the first callbacks that are shown as open."""
    tracer.wait_until(lambda: len(shown(tracer)) >= count, f"{count} open callback(s)")
    assert all(2 <= each.age_s for each in shown(tracer))
    return [each.state for each in shown(tracer)]


def certain(peer):
    return f"{IN_HANDLER}waiting for {peer}"


def inferred(peer):
    return f"{certain(peer)} (inferred)"


def behind(peer, stage=IN_HANDLER):
    return f"{stage}behind others that wait for {peer} (inferred)"


@pytest.fixture
def send():
    """Sends a callback with these orders, and keeps its connection until the test ends."""
    with contextlib.ExitStack() as senders:
        def send(orders="", port=443, data=None):
            sender = senders.enter_context(Connection(port))
            sender.send(data or hangs.stripe(f"{hangs.PATH}?{orders}"))
            return sender
        yield send


def test_callbacks_hang_on_a_row_lock(rig):
    with hangs.shop(rig) as lock:
        tracer = rig.trace("--port", 443)
        lock.hang(5)
        assert wait_open(tracer, 5) == [certain(POSTGRESQL)] * 5
        assert not tracer.records()
        assert lock.release() == [200] * 5
        for record in tracer.finish(5):
            assert_fields(record, provider="stripe", status=200, downstream_evidence="certain")
            assert sum(each.request.endswith(record["event_id"]) for each in shown(tracer)) == 1


@long
def test_a_hang_shows_within_three_seconds(rig, send):
    tracer = rig.trace_shop()
    send(f"sleep={HANG_MS}")
    sent_s = time.monotonic()
    assert wait_open(tracer) == [UNKNOWN]
    assert time.monotonic() - sent_s < 3


@long
def test_a_loop_with_a_full_pool(rig):
    with hangs.row_lock(rig, "do=query:0") as lock:
        callers.node(rig, POOL=2)
        rig.nginx()
        tracer = rig.trace("--port", 443)
        assert lock.pay() == 200
        lock.hang(2)
        time.sleep(0.2)
        lock.hang(2, queued=2)
        states = wait_open(tracer, 4)
        assert set(states[:2]) <= {inferred(POSTGRESQL), behind(POSTGRESQL)}
        assert states[2:] == [behind(POSTGRESQL)] * 2
        assert lock.release() == [200] * 4


@long
def test_handlers_that_the_proxy_gave_up_on_explain_the_queue(rig):
    with hangs.shop(rig, workers=2, directives="proxy_read_timeout 4s;") as lock:
        tracer = rig.trace("--port", 443)
        lock.hang(2)
        assert [record["status"] for record in tracer.wait(2)] == [504] * 2
        lock.hang(1, queued=1)
        assert wait_open(tracer, 3) == [
            *[certain(POSTGRESQL)] * 2, behind(POSTGRESQL, "unread by the app (app_wait), ")]


def php(rig):
    callers.php(rig)
    stacks.nginx_for(rig, stacks.php_fpm, 8080)


def behind_nginx(app, *arguments, **named):
    def start(rig):
        app(rig, *arguments, **named)
        rig.nginx()
    return start


LINES = "python3 at 127.0.0.1:9001"
RUNTIMES = {
    "gunicorn": (behind_nginx(stacks.gunicorn_sync, 8080, 4), CALL, [certain(SHOP)]),
    "gunicorn-threads": (behind_nginx(stacks.gunicorn_gthread, 8080), CALL, [certain(SHOP)]),
    "php": (php, f"do=api:{HANG_MS}", [certain(SHOP)]),
    "php-https": (php, f"do=https:{HANG_MS}", [inferred("python3 at 127.0.0.1:9443")]),
    "puma": (behind_nginx(stacks.puma, 8080), CALL, [certain(SHOP), inferred(SHOP)]),
    "node": (behind_nginx(callers.node), f"do=api:{HANG_MS}", [inferred(SHOP)]),
    "node-after-a-call": (behind_nginx(callers.node), f"do=pipelined:300-api:{HANG_MS}",
                          [inferred(SHOP)]),
    "node-https": (behind_nginx(callers.node), f"do=https:{HANG_MS}",
                   [inferred("python3 at 127.0.0.1:9443")]),
    "uvicorn-threads": (behind_nginx(stacks.uvicorn_threads, 8080), CALL, [inferred(SHOP)]),
    "go-query": (behind_nginx(callers.go), f"do=query:{HANG_MS}", [inferred(LINES)]),
    "go-api": (behind_nginx(callers.go), f"do=api:{HANG_MS}", [inferred(SHOP)]),
    "java-query": (behind_nginx(callers.java), f"do=query:{HANG_MS}", [certain(LINES)]),
    "java-api": (behind_nginx(callers.java), f"do=api:{HANG_MS}", [inferred(SHOP)]),
}


@long
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_call_is_named_and_a_timer_is_not(rig, send, runtime):
    start, orders, expected = RUNTIMES[runtime]
    callers.peers(rig)
    start(rig)
    tracer = rig.trace("--port", 443)
    for _ in range(3):
        assert send(orders.replace(str(HANG_MS), "1")).response().status == 200
    # On another path, since requests for one path are taken to share a pool.
    send(data=hangs.stripe(f"/webhooks/other?sleep={HANG_MS}"))
    for _ in range(2):
        time.sleep(0.4)
        send(orders)
    timer, *calls = wait_open(tracer, 3)
    assert timer == UNKNOWN
    assert set(calls) <= set(expected)


@long
def test_asyncio_with_a_full_pool(rig):
    with hangs.row_lock(rig, "do=query:0") as lock:
        callers.fastapi(rig, pool=2)
        rig.nginx()
        tracer = rig.trace("--port", 443)
        lock.hang(5, queued=3)
        assert set(wait_open(tracer, 5)) <= {inferred(POSTGRESQL), behind(POSTGRESQL)}
        assert lock.release() == [200] * 5


@long
@pytest.mark.parametrize("start, orders, peer", [
    (behind_nginx(callers.go, 1), f"do=query:{HANG_MS}", LINES),
    (behind_nginx(stacks.puma, 8080, 1), CALL, SHOP),
    (behind_nginx(stacks.gunicorn_sync, 8080, 1), CALL, SHOP),
    (behind_nginx(callers.java, 1), f"do=query:{HANG_MS}", LINES),
    (behind_nginx(stacks.uvicorn_threads, 8080, 1), CALL, SHOP),
], ids=["go", "puma", "gunicorn", "java", "uvicorn-threads"])
def test_waiting_behind_another(rig, send, start, orders, peer):
    callers.peers(rig)
    start(rig)
    tracer = rig.trace("--port", 443)
    for _ in range(3):
        assert send(orders.replace(str(HANG_MS), "1")).response().status == 200
    send(orders)
    time.sleep(0.3)
    send(orders)
    first, second = wait_open(tracer, 2)
    assert first in (certain(peer), inferred(peer))
    assert second.endswith(behind(peer, ""))


@long
@pytest.mark.parametrize("start, caveat", [(php, ""), (behind_nginx(callers.node), " (inferred)")],
                         ids=["php", "node"])
def test_a_connect_that_is_never_answered(rig, send, start, caveat):
    add_rule(rig, "filter", "input", "tcp dport 9003 drop")
    start(rig)
    tracer = rig.trace("--port", 443)
    send(f"do=connectTimeout:{HANG_MS}")
    assert wait_open(tracer) == [f"{IN_HANDLER}connecting to 127.0.0.1:9003{caveat}"]


@long
@pytest.mark.parametrize("app, caveat", [(chores.gunicorn, ""), (chores.go, ""),
                                         (chores.node, " (inferred)"), (chores.tomcat, None)],
                         ids=["gunicorn", "go", "node", "tomcat"])
def test_a_child(rig, send, app, caveat):
    app(rig, 8080)
    rig.nginx()
    tracer = rig.trace("--port", 443)
    assert send("run=1").response().status == 200
    send(f"run={HANG_MS}")
    [state] = wait_open(tracer)
    assert state in [f"{IN_HANDLER}waiting for the child sleep{each}"
                     for each in ([caveat] if caveat is not None else ["", " (inferred)"])]


@long
def test_a_child_that_is_not_awaited_is_not_named(rig, send):
    chores.gunicorn(rig, 8080)
    rig.nginx()
    tracer = rig.trace("--port", 443)
    send(f"start={HANG_MS}&sleep={HANG_MS}")
    assert wait_open(tracer) == [UNKNOWN]


@long
def test_a_stopped_app(rig, send):
    callers.peers(rig)
    app = stacks.gunicorn_sync(rig, 8080, 1)
    rig.nginx()
    tracer = rig.trace("--port", 443)
    send(CALL)
    wait_accepted(9000)
    with app.paused():
        send()
        assert wait_open(tracer, 2) == [
            IN_HANDLER + "paused by a stop signal",
            "queued for the app (app_backlog), paused by a stop signal"]


@long
@pytest.mark.parametrize("app", [stacks.gunicorn_sync, stacks.gunicorn_gthread, stacks.node,
                                 stacks.puma, stacks.go, stacks.uvicorn, stacks.python_asyncio])
def test_an_app_that_ends_tls_itself(rig, send, app):
    app(rig, 443, 4, tls=True)
    tracer = rig.trace("--port", 443)
    assert send().response().status == 200
    with Connection():
        send(f"sleep={HANG_MS}")
        assert wait_open(tracer) == [UNKNOWN]
        assert "event evt_" in shown(tracer)[0].request


@long
def test_a_blocked_loop_leaves_callbacks_unread(rig, send):
    node = stacks.node(rig, 443, tls=True, idle_ms=HANG_MS)
    tracer = rig.trace("--port", 443)
    with Connection() as ready, Connection(tls=False) as late:
        wait_accepted(443, 2)
        send(f"block={HANG_MS}")
        node.wait_until(lambda: "handling" in node.stderr, "the handler to start")
        ready.send(hangs.stripe())
        late.send(client_hello())
        assert sorted(wait_open(tracer, 3)) == [
            UNKNOWN, *[f"unread by the app (app_wait), behind {hangs.PATH}"] * 2]


@long
def test_mod_php(rig, send):
    callers.peers(rig)
    apache.start(rig, apache.MOD_PHP)
    tracer = rig.trace("--port", 443)
    send(CALL)
    # Session tickets that Apache writes after it has read the request hide its thread's sleeps.
    assert wait_open(tracer) in ([certain(SHOP)], [inferred(SHOP)])


@long
def test_before_the_entry_probe(rig, send):
    tracer = rig.trace_shop()
    send(f"before={HANG_MS}")
    assert wait_open(tracer) == ["in the app's framework (dispatch)"]


@long
def test_a_body_that_the_proxy_sends_from_a_file(rig, send):
    shop = rig.shop()
    rig.nginx()
    tracer = rig.trace("--port", 443)
    body = json.dumps({"id": "evt_large", "object": "event", "lines": "x" * 40000})
    with shop.paused():
        send(data=request(hangs.PATH, body, {"Stripe-Signature": "t=1,v1=5e"}))
        assert wait_open(tracer)[0].startswith("queued for the app (app_backlog)")


@long
def test_streams_of_one_http2_connection(rig):
    callers.peers(rig)
    stacks.gunicorn_gthread(rig, 8080)
    stacks.nginx(rig)
    tracer = rig.trace("--port", 443)
    with Http2Connection() as sender:
        for orders in CALL, "sleep=1", CALL:
            sender.start(f"{hangs.PATH}?{orders}")
        assert wait_open(tracer, 2) == [certain(SHOP)] * 2


def apache_proxy(rig):
    apache.start(rig, apache.proxy_http("127.0.0.1:8080"), http2=True)


@long
@pytest.mark.parametrize("proxy", [stacks.nginx, stacks.haproxy, stacks.caddy, apache_proxy])
def test_identical_callbacks_behind_a_proxy(rig, send, proxy):
    callers.peers(rig)
    stacks.gunicorn_gthread(rig, 8080, 8)
    proxy(rig)
    tracer = rig.trace("--port", 443)
    data = hangs.stripe(f"{hangs.PATH}?{CALL}")
    with contextlib.ExitStack() as stack:
        for sender in [stack.enter_context(Connection()) for _ in range(5)]:
            sender.send(data)
        assert wait_open(tracer, 5) == [certain(SHOP)] * 5


@long
def test_an_upstream_that_cannot_be_read(rig, send):
    unreadable.scgi(rig, 8080)
    rig.nginx(unreadable.scgi_pass(8080))
    tracer = rig.trace("--port", 443)
    for _ in range(3):
        send(f"sleep={HANG_MS}")
    assert wait_open(tracer, 3) == [UNKNOWN] * 3


@long
def test_tls_that_cannot_be_read(rig, send):
    stacks.tomcat(rig, 443, tls=True)
    tracer = rig.trace("--port", 443)
    for _ in range(2):
        assert send().response().status == 200
    send(f"sleep={HANG_MS}")
    assert wait_open(tracer) == [UNKNOWN]


@long
def test_held_in_the_proxy(rig, send):
    rig.shop()
    stacks.haproxy(rig, "127.0.0.1:8080 maxconn 1 check inter 100ms")
    tracer = rig.trace("--port", 443)
    send(f"sleep={HANG_MS}")
    time.sleep(0.1)
    send()
    assert wait_open(tracer, 2) == [UNKNOWN, "held in the proxy (proxy)"]


@long
def test_connecting_upstream(rig, send):
    add_rule(rig, "filter", "input", "tcp dport 8080 drop")
    rig.nginx()
    tracer = rig.trace("--port", 443)
    send()
    wait_connecting(8080)
    assert wait_open(tracer) == ["connecting upstream (connect), waiting for 127.0.0.1:8080"]


def client_hello():
    outgoing = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        tls_context().wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="shop").do_handshake()
    return outgoing.read()


def test_before_the_request_is_read(rig, send):
    rig.shop()
    nginx = rig.nginx()
    tracer = rig.trace("--port", 443)
    kept = send()
    assert kept.response().status == 200
    send(data=hangs.stripe()[:-5])
    wait_accepted(443, 2)
    with nginx.paused(), Connection(tls=False) as queued:
        kept.send(hangs.stripe())
        queued.send(client_hello())
        wait_unread(443, 2)
        assert wait_open(tracer, 3) == [
            "still being sent (upload)", "queued for the proxy (edge_backlog)",
            "unread by the proxy (edge_wait)"]
    assert kept.response().status == 200


@long
def test_a_handshake_that_its_sender_does_not_finish(rig):
    rig.nginx()
    tracer = rig.trace("--port", 443)
    with Connection(tls=False) as sender:
        sender.send(client_hello())
        assert wait_open(tracer) == ["in the TLS handshake (tls)"]


@long
def test_a_websocket_is_not_open(rig, send):
    upgrade = {"Upgrade": "websocket", "Connection": "Upgrade"}
    rig.shop(listen=8081)
    with socket.create_server(("127.0.0.1", 8080)) as listener:
        nginx = rig.nginx("proxy_pass http://127.0.0.1:8081;", server="""location /socket {
            proxy_pass http://127.0.0.1:8080; proxy_http_version 1.1;
            proxy_set_header Upgrade websocket; proxy_set_header Connection upgrade; }""")
        tracer = rig.trace("--port", 443, "--all-requests")
        sender = send(data=request("/socket", "", upgrade, method="GET"))
        with listener.accept()[0] as server:
            server.recv(4096)
            server.sendall(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n"
                           b"Connection: Upgrade\r\n\r\n")
            assert sender.response().status == 101
            send(f"sleep={HANG_MS}")
            wait_accepted(8081)
            with nginx.paused():
                sender.send(b"\x81\xfd" + bytes(129))
                time.sleep(2.6)
                assert wait_open(tracer) == [UNKNOWN]


@long
def test_a_handshake_that_the_server_does_not_finish(rig, send):
    rig.spawn("/usr/bin/python3", "-c", SLOW_HANDSHAKES, rig.files.cert,
              rig.files.key).wait_listening(443)
    tracer = rig.trace("--port", 443, "--path", hangs.PATH)
    with Connection(tls=False) as sender:
        sender.send(client_hello())
        assert wait_open(tracer) == ["in the TLS handshake (tls)"]


def node_with_tls(rig):
    stacks.node(rig, 443, tls=True, idle_ms=HANG_MS)


def with_app(proxy):
    def start(rig):
        stacks.node(rig, 8080)
        proxy(rig)
    return start


@pytest.mark.parametrize("is_recognised", [pytest.param(True, marks=long), False])
@pytest.mark.parametrize("start", [
    pytest.param(with_app(stacks.nginx), id="nginx"),
    pytest.param(with_app(stacks.haproxy), id="haproxy", marks=long),
    pytest.param(with_app(stacks.caddy), id="caddy", marks=long),
    pytest.param(with_app(apache_proxy), id="apache", marks=long),
    pytest.param(node_with_tls, id="node", marks=long)])
def test_other_traffic_is_not_open(rig, send, start, is_recognised):
    start(rig)
    tracer = rig.trace("--port", 443)
    assert send(data=None if is_recognised else request("/cart")).response().status == 200
    send(data=request("/events?stream=1", "", method="GET")).response(head_only=True)
    send(data=request("/chat?stream=1")).response(head_only=True)
    send(data=request(f"/poll?sleep={HANG_MS}", "", method="GET"))
    send(data=request(f"/checkout?sleep={HANG_MS}", headers={"Sec-Fetch-Site": "same-origin"}))
    send(data=b"POST /webhooks/stripe HTTP/1.1\r\nHost: a head that never ends")
    with contextlib.ExitStack() as stack:
        stack.enter_context(socket.create_connection(("127.0.0.1", 443)))
        for version in ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3:
            stack.enter_context(Connection(tls=False)).handshake(context=tls_context(version))
        if is_recognised:
            for hello in client_hello(), client_hello()[:100]:
                stack.enter_context(Connection(tls=False)).send(hello)
        if start is not node_with_tls:
            stack.enter_context(Http2Connection())
        # Once a later callback is shown, all the others have been open for longer.
        send(f"sleep={HANG_MS}")
        tracer.wait_until(lambda: any("event evt_" in each.request for each in shown(tracer)),
                          "the callback")
        assert [each.state for each in shown(tracer)] == [UNKNOWN]


def answered_in_odd_ways(send):
    """Each connection is left open after its answer."""
    large = json.dumps({"id": "evt_large", "object": "event", "lines": "x" * 200000})
    signed = {"Stripe-Signature": "t=1,v1=5e"}
    for data in [
            hangs.stripe(), hangs.stripe(f"{hangs.PATH}?size=600000"),
            hangs.stripe(f"{hangs.PATH}?pieces=3&status=500"), request(hangs.PATH, large, signed),
            request("/denied", large[:30000], signed), request("/", "", method="OPTIONS"),
            request(hangs.PATH, chunked(b'{"id":', b'"evt_1"}'),
                    signed | {"Transfer-Encoding": "chunked"})]:
        send(data=data).response()
    send(data=request("/", "", method="HEAD")).response(head_only=True)
    expecting = send(data=request(hangs.PATH, headers=signed | {"Expect": "100-continue"}))
    while expecting.response().status == 100:
        pass


def with_shop(proxy):
    def start(rig):
        rig.shop(threads=32)
        proxy(rig)
    return start


@long
@pytest.mark.parametrize("start", [
    *map(with_shop, [stacks.nginx, stacks.haproxy, stacks.caddy, apache_proxy]), node_with_tls,
    lambda rig: stacks.go(rig, 443, tls=True), lambda rig: stacks.puma(rig, 443, tls=True),
    lambda rig: stacks.uvicorn(rig, 443, tls=True), lambda rig: stacks.tomcat(rig, 443, tls=True),
], ids=["nginx", "haproxy", "caddy", "apache", "node", "go", "puma", "uvicorn", "tomcat"])
def test_nothing_stays_open_after_its_answer(rig, send, start):
    start(rig)
    older = send()
    assert older.response().status == 200
    tracer = rig.trace("--port", 443, "--all-requests")
    # Some servers close an idle connection sooner than a trace can start.
    with contextlib.suppress(ConnectionError):
        older.send(hangs.stripe())
        assert older.response().status == 200
    answered_in_odd_ways(send)
    time.sleep(0.6)
    send(f"sleep={HANG_MS}")
    assert wait_open(tracer) == [UNKNOWN]
    time.sleep(0.6)
    assert len(shown(tracer)) == 1
