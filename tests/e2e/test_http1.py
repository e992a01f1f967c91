"""HTTP/1 as senders and proxies really frame it."""
import json
import random
import time

import pytest
from harness import (DELAY_MS, DELAY_S, HOLD_MS, Connection, assert_delay, assert_fields,
                     assert_joined, chunked, post, request, wait_accepted)

CHUNKED = {"Transfer-Encoding": "chunked"}
KEPT_UPSTREAM = {
    "http": "upstream shop { server 127.0.0.1:8080; keepalive 16; }",
    "location": "proxy_pass http://shop; proxy_http_version 1.1; proxy_set_header Connection '';",
}


@pytest.fixture(params=[443, 8080], ids=["through_nginx", "no_proxy"])
def port(request):
    return request.param


@pytest.fixture
def tracer(rig, port):
    shop = rig.shop()
    rig.nginx(server="proxy_set_header Upgrade $http_upgrade; proxy_http_version 1.1;")
    return rig.trace("--port", port, "--entry", shop.entry, "--id", "json:id")


def assert_answered(tracer, paths):
    records = tracer.finish(len(paths))
    assert [record["path"] for record in records] == paths
    for record in records:
        assert_fields(record, outcome="answered", answered_by="app", entry="usdt")
    return records


@pytest.mark.vm
def test_keep_alive_on_both_sides(rig):
    shop = rig.shop()
    tracer = rig.trace_shop(shop=shop, **KEPT_UPSTREAM)
    with Connection() as connection:
        with shop.paused():
            connection.send(request("/first"))
            time.sleep(DELAY_S)
        connection.response()
        time.sleep(DELAY_S)
        connection.post(f"/second?sleep={DELAY_MS}")
    first, second = tracer.finish(2)
    assert_delay(first, "app_backlog")
    assert_delay(second, "handler")
    assert_joined(second, tls_at=None, arrived_at=second["first_byte_at"], peer=first["peer"])
    assert_fields(second["ms"], tcp=None, edge_backlog=None, tls=None, connect=None,
                  app_backlog=None)


@pytest.mark.vm
def test_connections_older_than_the_attach(rig):
    shop = rig.shop()
    rig.nginx(**KEPT_UPSTREAM)
    with Connection() as connection:
        connection.post("/before")
        tracer = rig.trace("--port", 443, "--entry", shop.entry)
        connection.post(f"/after?sleep={DELAY_MS}")
    [record] = tracer.finish(1)
    assert_joined(record, path="/after", peer=connection.peer, entry="usdt")
    assert_delay(record, "handler")
    assert_fields(record["ms"], tcp=None, tls=None, app_backlog=None)


def test_request_half_sent_before_the_attach_makes_no_phantom(rig):
    rig.shop()
    decoy = request("/decoy", "")
    with Connection(8080) as connection:
        connection.send(request("/before", b"x" + decoy)[:-len(decoy) - 1])
        wait_accepted(8080)
        tracer = rig.trace("--port", 8080)
        connection.send(b"x" + decoy)
        connection.response()
        connection.post("/after?status=202")
    assert tracer.one("/after")["status"] == 202
    assert len(tracer.finish()) == 1


def test_versions_methods_and_bodiless_answers(tracer, port):
    post("/old", version="1.0", port=port)
    with Connection(port) as connection:
        connection.post("/head", "", method="HEAD")
        connection.post("/get", "", method="GET")
        connection.post("/empty", "")
        connection.post("/put?status=500", method="PUT")
    records = assert_answered(tracer, ["/old", "/head", "/get", "/empty", "/put"])
    assert [(each["protocol"], each["method"], each["status"]) for each in records] == [
        ("HTTP/1.0", "POST", 200), ("HTTP/1.1", "HEAD", 200), ("HTTP/1.1", "GET", 200),
        ("HTTP/1.1", "POST", 200), ("HTTP/1.1", "PUT", 500)]


def test_dribbled_then_pipelined(tracer, port):
    with Connection(port) as connection:
        dribbled = request("/dribbled", chunked(b'{"id": "e', b'vt_1"}'), CHUNKED)
        for start in range(0, len(dribbled), 3):
            connection.send(dribbled[start:start + 3])
            time.sleep(0.002)
        connection.response()
        connection.send(request(f"/a?status=201&sleep={DELAY_MS}") + request("/b?status=202")
                        + request("/c?status=203"))
        assert [connection.response().status for _ in range(3)] == [201, 202, 203]
    records = tracer.finish(4)
    assert [(each["path"], each["status"], each["answered_by"]) for each in records] == [
        ("/dribbled", 200, "app"), ("/a", 201, "app"), ("/b", 202, "app"), ("/c", 203, "app")]
    assert records[0]["event_id"] == "evt_1"
    assert records[1]["ms"]["handler"] + (records[1]["ms"]["dispatch"] or 0) > 0.9 * DELAY_MS
    for waiting in records[2:]:
        assert waiting["total_ms"] > 0.9 * DELAY_MS, waiting
        assert waiting["ms"]["upload"] < DELAY_MS / 2, waiting


def test_expect_100_continue(tracer, port):
    whole = request("/callback?status=201", "0123456789", {"Expect": "100-continue"})
    with Connection(port) as connection:
        connection.send(whole[:-10])
        assert connection.response().status == 100
        time.sleep(DELAY_S)
        connection.send(whole[-10:])
        assert connection.response().status == 201
    [record] = assert_answered(tracer, ["/callback"])
    assert record["status"] == 201
    assert_delay(record, "upload")


def test_waiting_for_our_100_continue_is_the_proxys(rig):
    tracer = rig.trace_shop(
        http=f"limit_req_zone $server_port zone=all:1m rate={60000 // HOLD_MS}r/m;",
        server="limit_req zone=all burst=5;")
    whole = request("/held", "0123456789", {"Expect": "100-continue"})
    with Connection() as connection:
        connection.post("/first")
        connection.send(whole[:-10])
        assert connection.response().status == 100
        connection.send(whole[-10:])
        connection.response()
    assert_delay(tracer.one("/held"), "proxy")


def test_large_bodies_leave_the_next_request_intact(tracer, port):
    body = json.dumps({"early": "x" * 50000, "id": "evt_across", "late": "y" * 1000000}).encode()
    cut = body.index(b"evt_across") + 4
    pieces = [body[:cut], *(body[at:at + 70000] for at in range(cut, len(body), 70000))]
    with Connection(port) as connection:
        connection.post("/chunked", chunked(*pieces), CHUNKED)
        connection.post("/spilled", json.dumps({"pad": "z" * 30000, "id": "evt_spilled"}))
        assert len(connection.post("/download?size=3000000").body) == 3000000
        connection.post("/next", '{"id": "evt_next"}')
    records = assert_answered(tracer, ["/chunked", "/spilled", "/download", "/next"])
    assert [each["event_id"] for each in records] == ["evt_across", "evt_spilled", None, "evt_next"]


def test_a_half_full_ring_keeps_the_start_of_each_message(tracer, port):
    with tracer.paused():
        with Connection(port) as connection:
            connection.post("/filler", "f" * 6000000)
        with Connection(port) as connection:
            for name in ("new", "kept"):
                connection.post(f"/{name}?size=40000", json.dumps({"pad": "z" * 60000, "id": name}))
    records = assert_answered(tracer, ["/filler", "/new", "/kept"])
    assert [each["event_id"] for each in records] == [None, "new", "kept"]
    assert tracer.summary["lost_events"] == 0


def test_sendfile_in_both_directions(rig):
    rig.write("file", "f" * 3000000)
    tracer = rig.trace_shop("--port", 80, listen=["443 ssl", 80],
                            server=f"sendfile on; location /file {{ root {rig.dir}; }}")
    with Connection(80) as connection:
        connection.post(f"/spilled?sleep={DELAY_MS}", "s" * 30000)
        assert len(connection.post("/file", "", method="GET").body) == 3000000
        connection.post("/next")
    spilled, file, following = tracer.finish(3)
    assert_joined(spilled)
    assert_delay(spilled, "handler")
    assert_fields(file, path="/file", status=200, outcome="answered", answered_by="edge")
    assert_joined(following, path="/next")


def test_websocket_and_bytes_that_are_not_http(tracer, port):
    with Connection(port) as connection:
        connection.send(random.Random(1).randbytes(2000))
    with Connection(port) as connection:
        upgrade = {"Upgrade": "websocket", "Connection": "upgrade"}
        assert connection.post("/socket", "", upgrade, method="GET").status == 101
        connection.send(request("/phantom"))
        assert b"/phantom" in connection.recv()
    post("/next", port=port)
    tracer.one("/next")
    assert [(each["path"], each["status"]) for each in tracer.finish()] == [
        ("/socket", 101), ("/next", 200)]


@pytest.mark.vm
def test_ipv6_and_dual_stack(rig):
    rig.shop(listen="[::]:8080")
    rig.nginx(listen="[::]:443 ssl ipv6only=off",
              server="location /six { proxy_pass http://[::1]:8080; }")
    tracer = rig.trace("--port", 443)
    peers = []
    for host in "::1", "127.0.0.1":
        for path in "/six", "/four":
            with Connection(host=host) as connection:
                connection.post(path)
                peers.append(connection.peer)
    for record, peer in zip(tracer.finish(4), peers, strict=True):
        assert_joined(record, peer=peer)
        assert record["ms"]["tcp"] is not None and record["ms"]["app_backlog"] is not None, record
        assert record["hops"][-1]["address"] == {"/six": "[::1]:8080", "/four": "127.0.0.1:8080"}[
            record["path"]]
