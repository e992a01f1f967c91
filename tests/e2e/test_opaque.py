"""Requests and tries whose bytes cannot be read are timed by the turns of those bytes."""
import json
import socket
import ssl
import time

import pytest

from harness import (DELAY_MS, DELAY_S, HOLD_MS, Connection, assert_delay, assert_fields, post,
                     request, stacks, unreadable)
from harness.http2 import Http2Connection
from harness.sender import tls_context

SLOW = f"/pay?sleep={DELAY_MS}"
VERSIONS = [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3]
long = pytest.mark.long


def assert_opaque(record, outcome="answered"):
    assert_fields(record, opaque=True, outcome=outcome, method=None, path=None, status=None,
                  acked=None, provider=None, event_id=None, is_callback=None)
    assert_fields(record["hops"][0], opaque=True, status=None)


def connect(version=None):
    return Connection(tls=False).handshake(context=tls_context(version))


def warm_tomcat(rig, port=443, **named):
    server = stacks.tomcat(rig, port, tls=True, **named)
    for version in VERSIONS:
        with Connection(port, tls=False).handshake(context=tls_context(version)) as sender:
            sender.post()
    return server


def by_arrival(records):
    return sorted(records, key=lambda record: record["arrived_at"])


def counted(tracer, **fields):
    return sum(each["count"] or 0 for each in tracer.records("unseen", **fields))


def curl(rig, *flags):
    return rig.run("curl", "-sk", "-o", "/dev/null", "-w", "%{http_version} ", *flags).stdout


def test_tomcat_ends_tls(rig):
    warm_tomcat(rig)
    tracer = rig.trace("--port", 443)
    for version in VERSIONS:
        connect(version).close()
        with connect(version) as sender:
            assert sender.post(body=bytes(100000)).status == sender.post(SLOW).status == 200
    records = by_arrival(tracer.finish(4))
    assert len(records) == 4
    for first, second in records[:2], records[2:]:
        assert_opaque(first)
        assert_opaque(second)
        assert_delay(second, "handler")
        assert first["ms"]["tls"] is not None and first["tls_at"] and second["tls_at"] is None
        assert second["handler_ms"]["blocked"] > DELAY_MS / 2
        assert_fields(second["hops"][0], reused=True, role="app", name="java")
    assert tracer.summary["unseen_connections"] == 0 and tracer.records("connection") == []


@long
@pytest.mark.parametrize("version", VERSIONS)
def test_senders_that_pause_ask_first_or_leave(rig, version):
    warm_tomcat(rig)
    older = connect(version)
    older.post()
    tracer = rig.trace("--port", 443)
    with older:
        assert older.post(SLOW).status == 200
    with connect(version) as first:
        first.post()  # shows what size the server's session tickets have
    with connect(version) as paused:
        whole = request(body=bytes(5000))
        paused.send(whole[:-2000])
        time.sleep(DELAY_S)
        paused.send(whole[-2000:])
        assert paused.response().status == 200
    with connect(version) as asking:
        asking.send(request(SLOW, bytes(500), {"Expect": "100-continue"})[:-500])
        assert asking.response().status == 100
        asking.send(bytes(500))
        assert asking.response().status == 200
    with connect(version) as leaving:
        leaving.send(request("/pay?sleep=5000"))
        time.sleep(DELAY_S)
    records = [each for each in by_arrival(tracer.finish(5)) if each["peer"] != first.peer]
    assert [each["peer"] for each in records] == [
        sender.peer for sender in (older, paused, asking, leaving)]
    for record, segment in zip(records, ["handler", "upload", "handler", "handler"]):
        assert_opaque(record, "sender_left" if record is records[-1] else "answered")
        assert_delay(record, segment)


@long
@pytest.mark.parametrize("version", VERSIONS)
def test_resumed_sessions_and_close_notify(rig, version):
    warm_tomcat(rig)
    tracer = rig.trace("--port", 443)
    context, session = tls_context(version), None
    for _ in range(3):
        with context.wrap_socket(socket.create_connection(("127.0.0.1", 443)),
                                 server_hostname="localhost", session=session) as sender:
            assert sender.session_reused == bool(session)
            sender.sendall(request(SLOW))
            assert sender.recv(4096).startswith(b"HTTP/1.1 200")
            session = sender.session
            sender.unwrap()
    records = tracer.finish(3)
    assert len(records) == 3 and tracer.summary["unseen_connections"] == 0
    for record in records:
        assert_opaque(record)
        assert_delay(record, "handler")


@long
def test_a_full_pool_is_a_queue(rig):
    tomcat = warm_tomcat(rig, workers=1)
    tracer = rig.trace("--port", 443)
    with connect() as kept:
        kept.post()
        rig.background(post, f"/export?sleep={HOLD_MS}")
        tomcat.wait_until(lambda: "handling /export" in tomcat.stderr, "the export to start")
        with Connection(tls=False) as fresh:
            waiting = rig.background(lambda: fresh.handshake().post())
            assert kept.post().status == waiting.result().status == 200
    tracer.finish(4)
    for sender in kept, fresh:
        assert_delay(by_arrival(tracer.records(peer=sender.peer))[-1], "app_wait", HOLD_MS * 0.8)


@long
def test_http2_and_streams_are_not_timed(rig):
    warm_tomcat(rig, http2=True)
    older = Http2Connection()
    older.post("/before")
    tracer = rig.trace("--port", 443)
    with older:
        assert older.post(SLOW) == 200
    with Http2Connection() as sender:
        streams = [sender.start(SLOW), sender.start("/pay")]
        assert [sender.status(stream) for stream in streams] == [200, 200]
    for flags in ["--tls-max", "1.2"], ["--tlsv1.3"]:
        assert curl(rig, *flags, "-d", "x" * 500, f"https://localhost{SLOW}") == "2 "
    with connect() as listener:
        listener.send(request("/events?stream=1"))
        tracer.wait_until(lambda: counted(tracer) == 5, "five connections to be counted")
    assert counted(tracer, reason="multiplexed") >= 4  # the older one may show only as that
    assert tracer.finish() == [] and tracer.summary["verdict"] == "cannot_see"
    assert "several requests at once" in " ".join(tracer.stderr.split())


@long
def test_an_offer_of_http2_that_is_declined(rig):
    warm_tomcat(rig)
    tracer = rig.trace("--port", 443)
    for flags in ["--tls-max", "1.2"], ["--tlsv1.3"]:
        assert curl(rig, *flags, "-d", "x" * 500, f"https://localhost{SLOW}") == "1.1 "
    for record in tracer.finish(2):
        assert_opaque(record)
        assert_delay(record, "handler")
    assert tracer.summary["unseen_connections"] == 0


def test_gnutls_and_what_the_commands_say(rig):
    unreadable.gnutls(rig)
    database = rig.dir / "trace.db"
    tracer = rig.trace("--port", 443, "--db", database, "--callbacks-only")
    narrowed = rig.trace("--port", 443, "--path", "/")
    sent_at = time.strftime("%FT%TZ", time.gmtime(time.time() + 1))
    time.sleep(1)
    for version in VERSIONS:
        with connect(version) as sender:
            assert sender.post("/", "", method="GET").status == 200
    for record in tracer.finish(2):
        assert_opaque(record)
    assert "timed from their TLS records" in tracer.stderr
    narrowed.wait(kind="unseen", reason="tls_unreadable")
    assert narrowed.finish() == [] and narrowed.summary["unseen_connections"] == 2

    def ask(*arguments):
        return json.loads(rig.hooklag(*arguments, "--json", database).stdout)

    [finding] = ask("diagnose")["findings"]
    assert finding["confidence"] != "high" and "encrypted records" in finding["evidence"]
    assert ask("diagnose", "--path", "/")["verdict"] == "cannot_see"
    log = rig.write("log.csv", f"event_id,sent_at\nevt_1,{sent_at}\n")
    assert "not_covered" in rig.hooklag("reconcile", database, "--deliveries", log).stdout


def assert_timed_behind_the_proxy(record, segment, *delay_ms):
    assert_fields(record, status=200, opaque=None, link="exact", answered_by="app")
    assert_fields(record["hops"][-1], opaque=True, role="app", result="answered")
    assert_delay(record, segment, *delay_ms)
    assert record["ms"]["remote"] is None


@pytest.mark.parametrize("is_unix", [False, pytest.param(True, marks=long)])
def test_scgi_behind_nginx(rig, is_unix):
    listen = rig.dir / "scgi.sock" if is_unix else 4000
    unreadable.scgi(rig, listen, workers=1)
    rig.nginx(unreadable.scgi_pass(listen), server="location /local { return 200; }")
    tracer = rig.trace("--port", 443)
    holder = rig.background(post, f"/export?sleep={HOLD_MS}")
    time.sleep(0.2)
    assert post("/local").status == post("/pay").status == holder.result().status == 200
    assert_timed_behind_the_proxy(tracer.one("/export"), "handler", HOLD_MS)
    assert_timed_behind_the_proxy(tracer.one("/pay"), "app_backlog")
    assert_fields(tracer.one("/pay"), held_by="/export")
    assert len(tracer.one("/local")["hops"]) == 1


@long
def test_scgi_that_outlasts_the_proxys_patience(rig):
    unreadable.scgi(rig, 4000)
    rig.nginx(unreadable.scgi_pass(4000) + f"scgi_read_timeout {DELAY_MS}ms;")
    tracer = rig.trace("--port", 443)
    assert post("/pay?sleep=3000").status == 504
    assert_delay(tracer.one("/pay"), "handler")
    assert_fields(tracer.one("/pay")["hops"][-1], opaque=True, result="abandoned")


@long
def test_scgi_tries_in_a_crowd_go_to_their_own_requests(rig):
    unreadable.scgi(rig, 4000, workers=16)
    rig.nginx(unreadable.scgi_pass(4000), listen=80)
    tracer = rig.trace("--port", 80)

    def send(sender):
        for turn in range(25):
            sleep_ms = (sender * 7 + turn * 13) % 60
            assert post(f"/{sleep_ms}?sleep={sleep_ms}", port=80).status == 200

    for each in [rig.background(send, sender) for sender in range(8)]:
        each.result()
    joined = [record for record in tracer.finish(200) if record["link"] == "exact"]
    print("JOINED", len(joined), len(tracer.records(link="ambiguous")))
    assert joined
    for record in joined:
        assert record["ms"]["handler"] >= int(record["path"][1:]), record


@long
@pytest.mark.parametrize("is_pooled", [False, True])
def test_tomcat_that_ends_tls_behind_nginx(rig, is_pooled):
    tomcat = warm_tomcat(rig, 8443, workers=1)
    pooling = 'proxy_http_version 1.1; proxy_set_header Connection "";' * is_pooled
    rig.nginx(f"proxy_pass https://app; {pooling}",
              http="upstream app { server 127.0.0.1:8443; keepalive 4; }")
    tracer = rig.trace("--port", 443)
    assert post("/first").status == 200
    holder = rig.background(post, f"/export?sleep={HOLD_MS}")
    tomcat.wait_until(lambda: "handling /export" in tomcat.stderr, "the export to start")
    assert post("/pay").status == holder.result().status == 200
    assert_timed_behind_the_proxy(tracer.one("/export"), "handler", HOLD_MS)
    assert_timed_behind_the_proxy(tracer.one("/pay"), "app_wait", HOLD_MS * 0.8)
