"""Each delay, injected into real nginx or the app behind it, lands in its own segment."""
import contextlib
import ssl
import time

import pytest
from harness import (DELAY_MS, DELAY_S, HOLD_MS, Connection, assert_delay, assert_fields,
                     assert_joined, far_host, post, request, wait_accepted, wait_connecting,
                     wait_for, wait_unread)
from harness.sender import tls_context

FAILOVER = "proxy_pass http://pair; proxy_next_upstream error timeout non_idempotent;"
PAIR = "upstream pair { server 127.0.0.1:8081; server 127.0.0.1:8080 backup; }"


def send_slowly(connection, path):
    whole = request(path)
    connection.send(whole[:-5])
    time.sleep(DELAY_S)
    connection.send(whole[-5:])
    assert connection.response().status == 200


def queue_behind_another(port):
    with Connection(port) as holder:
        holder.send(request(f"/holder?sleep={HOLD_MS}", version="1.0"))
        wait_accepted(8080)
        assert post("/queued", port=port).status == 200
        assert holder.response().status == 200


@pytest.mark.vm
def test_slow_handler_and_slow_work_before_the_probe(rig):
    tracer = rig.trace_shop()
    post(f"/handler?sleep={DELAY_MS}")
    post(f"/dispatch?before={DELAY_MS}")
    post(f"/last-write?tail={DELAY_MS}")
    assert_delay(tracer.one("/handler"), "handler")
    assert_delay(tracer.one("/dispatch"), "dispatch")
    assert_delay(tracer.one("/last-write"), "handler")
    for record in tracer.finish(3):
        assert_joined(record, entry="usdt")


@pytest.mark.parametrize("flags, segment", [
    pytest.param([], "app_backlog", marks=pytest.mark.vm), (["--pool"], "app_wait")])
def test_all_app_workers_busy(rig, flags, segment):
    tracer = rig.trace_shop(shop=rig.shop(*flags, threads=1))
    queue_behind_another(443)
    assert_delay(tracer.one("/queued"), segment)
    assert_delay(tracer.one("/holder"), "handler")


def test_rate_limit(rig):
    tracer = rig.trace_shop(
        http=f"limit_req_zone $server_port zone=all:1m rate={60000 // HOLD_MS}r/m;",
        server="limit_req zone=all burst=5;")
    with Connection() as connection:
        connection.post("/first")
        connection.post("/limited")
    assert_delay(tracer.one("/limited"), "proxy")


class TestStoppedProxy:
    @pytest.fixture(autouse=True)
    def start(self, rig):
        self.shop, self.nginx = rig.shop(), rig.nginx()
        self.tracer = rig.trace("--port", 443, "--entry", self.shop.entry)

    def test_before_accept(self, rig):
        with self.nginx.paused():
            sent = rig.background(post)
            wait_unread(443)
            time.sleep(DELAY_S)
        assert sent.result().status == 200
        assert_delay(self.tracer.one("/callback"), "edge_backlog")

    def test_with_the_client_hello_unread(self, rig):
        with Connection(tls=False) as connection:
            wait_accepted(443)
            with self.nginx.paused():
                shaken = rig.background(connection.handshake)
                wait_unread(443)
                time.sleep(DELAY_S)
            shaken.result().post()
        assert_delay(self.tracer.one("/callback"), "edge_wait")

    @pytest.mark.vm
    def test_on_a_kept_alive_connection(self):
        with Connection() as connection:
            connection.post("/first")
            with self.nginx.paused():
                connection.send(request("/second"))
                time.sleep(DELAY_S)
            assert connection.response().status == 200
        assert_delay(self.tracer.one("/second"), "edge_wait")

    def test_while_the_app_answers(self):
        with Connection() as connection:
            with contextlib.ExitStack() as until_answered:
                with self.shop.paused():
                    connection.send(request())
                    wait_unread(8080)
                    until_answered.enter_context(self.nginx.paused())
                wait_for(self.shop.served, "the shop to answer")
                time.sleep(DELAY_S)
            assert connection.response().status == 200
        assert_delay(self.tracer.one("/callback"), "reply")


@pytest.mark.vm
def test_slow_handshake_and_slow_body(rig):
    tracer = rig.trace_shop()
    for version in ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3:
        with Connection(tls=False) as connection:
            connection.handshake(DELAY_S, tls_context(version)).post(f"/{version.name}")
    with Connection() as connection:
        send_slowly(connection, "/body")
    assert_delay(tracer.one("/TLSv1_2"), "tls")
    assert_delay(tracer.one("/TLSv1_3"), "tls")
    assert_delay(tracer.one("/body"), "upload")


def test_slow_body_that_the_proxy_streams(rig):
    tracer = rig.trace_shop(server="proxy_request_buffering off; proxy_http_version 1.1;")
    with Connection() as connection:
        send_slowly(connection, "/body")
    record = tracer.one("/body")
    assert_joined(record)
    assert_delay(record, "upload")
    assert record["ms"]["app_backlog"] == 0, record


def test_body_that_lies_unread_is_not_the_senders_fault(rig):
    shop, nginx = rig.shop(), rig.nginx()
    tracer = rig.trace("--port", 443, "--entry", shop.entry)
    whole = request()
    with Connection() as connection:
        connection.send(whole[:-5])
        wait_accepted(443)
        with nginx.paused():
            connection.send(whole[-5:])
            time.sleep(DELAY_S)
        connection.response()
    # The first read may just precede the pause, or just follow it.
    assert_delay(tracer.one("/callback"), ("proxy", "edge_wait"))


def test_sender_slow_to_start_or_idle(rig):
    tracer = rig.trace_shop()
    with Connection() as idle, Connection(tls=False) as idle_before_hello:
        with Connection() as slow:
            time.sleep(0.6)
            slow.post("/slow")
        time.sleep(0.7)
        idle.post("/idle")
        idle_before_hello.handshake().post("/idle-before-hello")
    assert_delay(tracer.one("/slow"), "sender", 600)
    assert tracer.one("/slow")["idle_ms"] is None
    for record in tracer.one("/idle"), tracer.one("/idle-before-hello"):
        assert record["idle_ms"] > 1200 and record["total_ms"] < 500, record
    assert tracer.one("/idle")["arrived_at"] == tracer.one("/idle")["first_byte_at"]


def test_hung_first_upstream(rig):
    hung, healthy = rig.shop("--always", "sleep=60000", listen=8081), rig.shop()
    tracer = rig.trace_shop(shop=healthy, http=PAIR,
                            location=f"{FAILOVER} proxy_read_timeout {DELAY_MS}ms;")
    assert post().status == 200
    [record] = tracer.finish(1)
    assert_joined(record, entry="usdt")
    assert_delay(record, "failover")
    _, first, last = record["hops"]
    assert_fields(first, address="127.0.0.1:8081", result="abandoned", replied_at=None)
    assert_fields(last, address="127.0.0.1:8080", result="answered")
    assert first["pid"] in hung.children() and last["pid"] in healthy.children()


def test_dead_first_upstream(rig):
    tracer = rig.trace_shop(http=PAIR, location=FAILOVER)
    assert post(f"/callback?sleep={DELAY_MS}").status == 200
    [record] = tracer.finish(1)
    assert_joined(record)
    assert_delay(record, "handler")
    assert record["ms"]["failover"] is not None, record
    assert_fields(record["hops"][1], address="127.0.0.1:8081", result="refused", pid=None)


def test_upstream_that_drops_the_proxys_syn(rig):
    shop = rig.shop("--backlog", 0)
    tracer = rig.trace_shop(shop=shop)
    with shop.paused(), Connection(8080):
        sent = rig.background(post)
        wait_connecting(8080)
    assert sent.result().status == 200
    assert_delay(tracer.one("/callback"), "connect", 1000)


def test_upstream_on_another_host_is_remote(rig):
    far_host.start(rig, DELAY_S)
    rig.nginx(f"proxy_pass http://{far_host.ADDRESS};")
    tracer = rig.trace("--port", 443)
    assert post().status == 200
    [record] = tracer.finish(1)
    assert_delay(record, "remote")
    assert_fields(record, status=200, answered_by="app", received_at=None)
    assert_fields(record["ms"], app_backlog=None, app_wait=None, handler=None)
    assert_fields(record["hops"][-1], address=far_host.ADDRESS, pid=None, result="answered")


def test_what_lies_behind_a_second_proxy_s_tls_is_remote(rig):
    rig.shop()
    rig.nginx(listen="8443 ssl")
    rig.nginx("proxy_pass https://127.0.0.1:8443;")
    tracer = rig.trace("--port", 443)
    assert post(f"/callback?sleep={DELAY_MS}").status == 200
    [record] = tracer.finish(1)
    assert_delay(record, "remote")
    assert_fields(record, status=200, answered_by=None, received_at=None)
    assert_fields(record["hops"][-1], role="proxy", opaque=True)


class TestNoProxy:
    def test_handler_dispatch_and_upload(self, rig):
        shop = rig.shop()
        tracer = rig.trace("--port", 8080, "--entry", shop.entry)
        post(f"/handler?sleep={DELAY_MS}", port=8080)
        post(f"/dispatch?before={DELAY_MS}", port=8080)
        with Connection(8080) as connection:
            send_slowly(connection, "/upload")
        for record in tracer.finish(3):
            assert_delay(record, record["path"][1:])
            assert_fields(record, status=200, answered_by="app", link="none", tls_at=None)
            assert_fields(record["ms"], edge_backlog=None, tls=None, edge_wait=None, proxy=None,
                          failover=None, connect=None, remote=None, reply=None)
            assert [(hop["role"], hop["name"]) for hop in record["hops"]] == [("app", "shop")]

    @pytest.mark.parametrize("flags, segment", [([], "app_backlog"), (["--pool"], "app_wait")])
    def test_all_workers_busy(self, rig, flags, segment):
        rig.shop(*flags, threads=1)
        tracer = rig.trace("--port", 8080)
        queue_behind_another(8080)
        assert_delay(tracer.one("/queued"), segment)

    def test_proxy_given_the_role_of_app(self, rig):
        rig.shop()
        rig.nginx()
        tracer = rig.trace("--port", 443, "--role", "nginx=app")
        post(f"/handler?sleep={DELAY_MS}")
        with Connection(tls=False) as connection:
            connection.handshake(DELAY_S).post("/tls")
        for record in tracer.finish(2):
            assert_delay(record, record["path"][1:])
            assert [(hop["role"], hop["name"]) for hop in record["hops"]] == [("app", "nginx")]
